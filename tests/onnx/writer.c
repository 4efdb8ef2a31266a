/* Writing small ONNX models. */
#include "tests/onnx/writer.h"

#include <stdlib.h>
#include <string.h>

#include "tensor/files/protobuf.h"
#include "tensor/tensor.h"

typedef wire word_writer(int field, const char *word);

static wire each_word(int field, const char *words, word_writer *write) {
    wire all = NOTHING;
    for (; *words; words += strspn(words, " ")) {
        int length = (int)strcspn(words, " ");
        all = WIRE(all, write(field, rn_label_printf("%.*s", length, words).text));
        words += length;
    }
    return all;
}

static wire as_name(int field, const char *word) {
    return wire_string(field, strcmp(word, "_") ? word : "");
}

static wire as_int(int field, const char *word) {
    return wire_int(field, strtoll(word, NULL, 10));
}

static wire as_info(int field, const char *word) {
    return wire_nested(field, wire_string(1, word));
}

static wire as_dim(int field, const char *word) {
    return wire_nested(field,
                       strchr("-0123456789", *word) ? as_int(1, word) : wire_string(2, word));
}

wire tensor(const char *name, const char *literal) {
    static const int codes[RN_BOOL + 1] = {
        [RN_F32] = FLOAT, [RN_U8] = UINT8, [RN_I32] = INT32, [RN_I64] = INT64, [RN_BOOL] = BOOL};
    rn_tensor *t = tensor_from(literal);
    wire proto = NOTHING;
    for (int axis = 0; axis < t->shape.rank; axis++)
        proto = WIRE(proto, wire_int(1, t->shape.dims[axis]));
    proto = WIRE(proto, wire_int(2, codes[t->dtype]), wire_string(8, name),
                 wire_bytes(9, t->data, rn_tensor_bytes(t)));
    rn_tensor_free(t);
    return proto;
}

static wire declaration(int field, const char *name, int dtype, const char *dims) {
    wire shape = dims ? wire_nested(2, each_word(1, dims, as_dim)) : NOTHING;
    return WIRE_MESSAGE(field, wire_string(1, name),
                        wire_nested(2, WIRE_MESSAGE(1, wire_int(1, dtype), shape)));
}

wire input(const char *name, int dtype, const char *dims) {
    return declaration(11, name, dtype, dims);
}

wire declared_output(const char *name, int dtype, const char *dims) {
    return declaration(12, name, dtype, dims);
}

wire outputs(const char *names) {
    return each_word(12, names, as_info);
}

wire initializer(const char *name, const char *literal) {
    return wire_nested(5, tensor(name, literal));
}

wire node(const char *op, const char *input_names, const char *output_names, wire attributes) {
    const char *colons = strstr(op, "::");
    return WIRE_MESSAGE(1, each_word(1, input_names, as_name), each_word(2, output_names, as_name),
                        wire_string(4, colons ? colons + 2 : op), attributes,
                        colons ? wire_bytes(7, op, (size_t)(colons - op)) : NOTHING);
}

static wire attribute(const char *name, int type, wire value) {
    return WIRE_MESSAGE(5, wire_string(1, name), value, wire_int(20, type));
}

wire int_attribute(const char *name, int64_t number) {
    return attribute(name, 2, wire_int(3, number));
}

wire ints_attribute(const char *name, const char *numbers) {
    return attribute(name, 7, each_word(8, numbers, as_int));
}

wire float_attribute(const char *name, float number) {
    return attribute(name, 1, wire_float(2, number));
}

wire string_attribute(const char *name, const char *text) {
    return attribute(name, 3, wire_string(4, text));
}

wire graph_attribute(const char *name, wire graph) {
    return attribute(name, 5, wire_nested(6, graph));
}

wire reference_attribute(const char *name, const char *referred) {
    return attribute(name, 1, wire_string(21, referred));
}

/* The same nested messages, under another field's number. */
static wire renumbered(int number, wire fields) {
    rn_proto file = {.start = fields.bytes};
    wire all = NOTHING;
    rn_message message = fields.size ? rn_proto_root(&file, fields.size) : (rn_message){0};
    for (rn_field field; rn_message_next(&message, &field);)
        all = WIRE(all, wire_bytes(number, field.body.at, rn_message_size(field.body)));
    return all;
}

wire function(const char *name, const char *input_names, const char *output_names, wire nodes,
              wire defaults) {
    return WIRE_MESSAGE(25, wire_string(1, name), each_word(4, input_names, as_name),
                        each_word(5, output_names, as_name), renumbered(7, nodes),
                        wire_string(10, "local"), renumbered(11, defaults));
}

wire model(int opset, wire graph) {
    return WIRE(wire_int(1, 10), wire_nested(7, graph), wire_nested(8, wire_int(2, opset)));
}

rn_status load_status(wire contents) {
    rn_graph *graph = NULL;
    rn_status status = rn_graph_load(wire_file(contents), &graph);
    rn_graph_free(graph);
    return status;
}

rn_graph *graph_from(wire contents) {
    rn_graph *graph = NULL;
    assert_ok(rn_graph_load(wire_file(contents), &graph));
    return graph;
}

rn_session *session_from(wire contents) {
    rn_graph *graph = graph_from(contents);
    rn_session *session = session_of(graph, "threads=1 disable=cuda");
    rn_graph_free(graph);
    return session;
}
