/* Models that carry their own feeds and results. */
#include "tests/onnx/carried.h"

#include "formats/onnx/model.h"
#include "tests/onnx/writer.h"

/* Fields of TypeProto, and of SequenceProto and OptionalProto, which hold the data. */
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_OPTIONAL = 9, ELEMENT_TYPE = 1 };
enum { HELD_TENSOR = 3, HELD_SEQUENCE = 5 };

static wire copy_of(rn_message message) {
    return wire_raw(message.at, rn_message_size(message));
}

static rn_message held_type(rn_message type, uint32_t container) {
    return rn_message_body(rn_message_body(type, container), ELEMENT_TYPE);
}

static rn_message element_of(rn_message optional) {
    rn_message held = rn_message_body(optional, HELD_TENSOR);
    return held.at ? held : rn_message_body(optional, HELD_SEQUENCE);
}

static wire carrying(const char *kind, const char *name, wire proto) {
    return WIRE_MESSAGE(
        GRAPH_INITIALIZER, proto,
        wire_string(RN_TENSOR_PROTO_NAME, rn_label_printf("%s:%s", kind, name).text));
}

static wire fed_tensor(const char *name, rn_message type, rn_message data) {
    return WIRE(WIRE_MESSAGE(GRAPH_INPUT, wire_string(INFO_NAME, name),
                             wire_nested(INFO_TYPE, copy_of(type))),
                carrying("feed", name, copy_of(data)));
}

static wire fed_plain(const char *name, rn_message type, rn_message data) {
    rn_message item_type = held_type(type, TYPE_SEQUENCE);
    if (!item_type.at)
        return fed_tensor(name, type, data);
    wire all = NOTHING;
    int dtype = (int)rn_message_int(rn_message_body(item_type, TYPE_TENSOR), ELEMENT_TYPE);
    rn_label items = {""};
    int count = 0;
    for (rn_field item; rn_message_seek(&data, HELD_TENSOR, &item); count++) {
        rn_label item_name = rn_label_printf("%s.%d", name, count);
        all = WIRE(all, input(item_name.text, dtype, NULL),
                   carrying("feed", item_name.text, copy_of(item.body)));
        rn_label_append(&items, "%s ", item_name.text);
    }
    return count ? WIRE(all, node("SequenceConstruct", items.text, name, NOTHING))
                 : node("SequenceEmpty", "", name, int_attribute("dtype", dtype));
}

static wire fed(const char *name, rn_message type, rn_message data) {
    enum { ATTRIBUTE_TYPE_PROTO = 14 };
    rn_message element_type = held_type(type, TYPE_OPTIONAL);
    if (!element_type.at)
        return fed_plain(name, type, data);
    if (!element_of(data).at)
        return node("Optional", "", name,
                    WIRE_MESSAGE(NODE_ATTRIBUTE, wire_string(ATTRIBUTE_NAME, "type"),
                                 wire_nested(ATTRIBUTE_TYPE_PROTO, copy_of(element_type))));
    rn_label element = rn_label_printf("%s.element", name);
    return WIRE(fed_plain(element.text, element_type, element_of(data)),
                node("Optional", element.text, name, NOTHING));
}

static wire expected_tensor(const char *name, wire proto) {
    return WIRE(outputs(name), carrying("expected", name, proto));
}

static wire expected_answer(const char *op, const char *name, const char *literal) {
    rn_label answer = rn_label_printf("%s.%s", name, op);
    return WIRE(node(op, name, answer.text, NOTHING),
                expected_tensor(answer.text, tensor("", literal)));
}

static wire expected_plain(const char *name, rn_message type, rn_message data) {
    if (!held_type(type, TYPE_SEQUENCE).at)
        return expected_tensor(name, copy_of(data));
    wire all = NOTHING;
    int count = 0;
    for (rn_field item; rn_message_seek(&data, HELD_TENSOR, &item); count++) {
        rn_label at = rn_label_printf("%s.at%d", name, count);
        rn_label item_name = rn_label_printf("%s.%d", name, count);
        all = WIRE(all, initializer(at.text, rn_label_printf("i64:%d", count).text),
                   node("SequenceAt", rn_label_printf("%s %s", name, at.text).text, item_name.text,
                        NOTHING),
                   expected_tensor(item_name.text, copy_of(item.body)));
    }
    return WIRE(all,
                expected_answer("SequenceLength", name, rn_label_printf("i64:%d", count).text));
}

static wire expected(const char *name, rn_message type, rn_message data) {
    rn_message element_type = held_type(type, TYPE_OPTIONAL);
    if (!element_type.at)
        return expected_plain(name, type, data);
    if (!element_of(data).at)
        return expected_answer("OptionalHasElement", name, "false");
    rn_label element = rn_label_printf("%s.element", name);
    return WIRE(expected_answer("OptionalHasElement", name, "true"),
                node("OptionalGetElement", name, element.text, NOTHING),
                expected_plain(element.text, element_type, element_of(data)));
}

/* The message lasts as long as the arena. */
static rn_message read_message(rn_arena *arena, const char *path) {
    rn_blob *blob = NULL;
    assert_ok(rn_blob_read(path, &blob));
    rn_proto *file = RN_NEW(arena, rn_proto, 1);
    require(file);
    *file = (rn_proto){.start = rn_arena_copy(arena, blob->bytes, blob->size, 1), .arena = arena};
    rn_message message = rn_proto_root(file, blob->size);
    rn_blob_release(blob);
    return message;
}

static bool has_containers(rn_message graph) {
    for (rn_field field; rn_message_next(&graph, &field);)
        if ((field.number == GRAPH_INPUT || field.number == GRAPH_OUTPUT) &&
            !rn_message_count(rn_message_body(field.body, INFO_TYPE), TYPE_TENSOR))
            return true;
    return false;
}

static wire carried_graph(rn_arena *arena, const char *folder, rn_message graph) {
    wire all = NOTHING;
    int counts[2] = {0, 0};
    for (rn_field field; rn_message_next(&graph, &field);) {
        bool is_output = field.number == GRAPH_OUTPUT;
        if (!is_output && field.number != GRAPH_INPUT) {
            all = WIRE(all, wire_nested((int)field.number, copy_of(field.body)));
            continue;
        }
        rn_message data = read_message(
            arena, rn_arena_printf(arena, "%s/test_data_set_0/%s_%d.pb", folder,
                                   is_output ? "output" : "input", counts[is_output]++));
        const char *name = rn_message_text(arena, rn_message_body(field.body, INFO_NAME));
        all = WIRE(
            all, (is_output ? expected : fed)(name, rn_message_body(field.body, INFO_TYPE), data));
    }
    return all;
}

wire with_containers_carried(const char *folder) {
    rn_arena arena = {0};
    rn_message proto = read_message(&arena, rn_path_join(&arena, folder, "model.onnx"));
    rn_message graph = rn_message_body(proto, MODEL_GRAPH);
    wire made = NOTHING;
    if (has_containers(graph))
        made =
            model((int)rn_onnx_opset(proto, MODEL_OPSET, 1), carried_graph(&arena, folder, graph));
    rn_arena_release(&arena);
    return made;
}
