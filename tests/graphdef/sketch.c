/* Small GraphDefs written as text. */
#include "tests/graphdef/sketch.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tensor/tensor.h"

static const wire nothing = {0};

/* Cuts the next part off `*rest`; NULL after the last. */
static char *next_part(char **rest, const char *separators) {
    char *part = *rest + strspn(*rest, separators), *end = part + strcspn(part, separators);
    *rest = end + (*end != '\0');
    *end = '\0';
    return *part ? part : NULL;
}

/* TensorFlow's code, or -1. */
static int dtype_code(const char *name) {
    return rn_choice_index("-|f32|f64|i32|u8|i16|i8|string|complex|i64|bool|-|-|-|bf16|-|-|u16|-|"
                           "f16|resource|variant|u32|u64",
                           name);
}

static wire shape_of(const char *dims) {
    rn_label copy = rn_label_printf("%s", dims);
    wire shape = nothing;
    for (char *rest = copy.text, *dim; (dim = next_part(&rest, "<,>")) != NULL;)
        shape = WIRE(shape, WIRE_MESSAGE(2, wire_int(1, strtoll(dim, NULL, 10))));
    return shape;
}

static wire tensor_of(const char *literal) {
    if (!strncmp(literal, "string:", 7))
        return WIRE(wire_int(1, 7), wire_string(8, literal + 7));
    rn_tensor *tensor = tensor_from(literal);
    wire shape = nothing;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        shape = WIRE(shape, WIRE_MESSAGE(2, wire_int(1, tensor->shape.dims[axis])));
    wire fields = WIRE(wire_int(1, dtype_code(rn_dtype_name(tensor->dtype))), wire_nested(2, shape),
                       wire_bytes(4, tensor->data, rn_tensor_bytes(tensor)));
    rn_tensor_free(tensor);
    return fields;
}

static wire scalar_of(const char *text) {
    if (*text == '\'')
        return wire_bytes(2, text + 1, strlen(text) - 2);
    return strchr(text, '.') ? wire_float(4, strtof(text, NULL))
                             : wire_int(3, strtoll(text, NULL, 10));
}

static wire list_of(char *text) {
    char kind = *text;
    wire items = nothing;
    for (char *item; (item = next_part(&text, "&[{,}]")) != NULL;)
        items = WIRE(items, kind == '&'   ? WIRE_MESSAGE(9, wire_string(1, item))
                            : kind == '{' ? wire_int(6, dtype_code(item))
                                          : scalar_of(item));
    return wire_nested(1, items);
}

static wire value_of(char *text) {
    if (*text == '[' || *text == '{' || !strncmp(text, "&[", 2))
        return list_of(text);
    if (*text == '\'')
        return scalar_of(text);
    if (*text == '<')
        return wire_nested(7, shape_of(text));
    if (*text == '&')
        return WIRE_MESSAGE(10, wire_string(1, text + 1));
    if (*text == '$')
        return wire_string(9, text + 1);
    if (*text == '@')
        return WIRE_MESSAGE(1, wire_string(2, rn_label_printf("loc:%s", text).text));
    if (strchr(text, ':'))
        return wire_nested(8, tensor_of(text));
    if (dtype_code(text) > 0)
        return wire_int(6, dtype_code(text));
    if (*text == 't' || *text == 'f')
        return wire_int(5, *text == 't');
    return scalar_of(text);
}

static wire entry(int field, const char *key, wire value) {
    return WIRE_MESSAGE(field, wire_string(1, key), value);
}

static wire node_of(const char *name, char *words) {
    wire node = WIRE(wire_string(1, name), wire_string(2, next_part(&words, " ")));
    for (char *word; (word = next_part(&words, " ")) != NULL;) {
        if (strchr(word, '=')) {
            const char *key = next_part(&word, "=");
            node = WIRE(node, entry(5, key, wire_nested(2, value_of(word))));
        } else {
            node = WIRE(node, wire_string(*word == '/' ? 4 : 3, word));
        }
    }
    return node;
}

static wire heading_of(char *words) {
    wire signature = wire_string(1, next_part(&words, " ")), results = nothing;
    for (char *word; (word = next_part(&words, " ")) != NULL;) {
        if (*word == '^') {
            results = WIRE(results, entry(6, word + 1, wire_string(2, word + 1)));
        } else if (strchr(word, '=')) {
            const char *key = next_part(&word, "=");
            signature = WIRE(signature, WIRE_MESSAGE(3, wire_string(1, key)));
            results = WIRE(results, entry(4, key, wire_string(2, word)));
        } else {
            signature = WIRE(signature, WIRE_MESSAGE(2, wire_string(1, word)));
        }
    }
    return WIRE(wire_nested(1, signature), results);
}

wire sketch(const char *text) {
    char *copy = malloc(strlen(text) + 1);
    wire *parts = calloc((size_t)count_occurrences(text, ";") + 2, sizeof *parts);
    require(copy && parts);
    memcpy(copy, text, strlen(text) + 1);
    size_t count = 0;
    int64_t version = 2000;
    wire function = nothing;
    for (char *rest = copy, *words; (words = next_part(&rest, ";")) != NULL;) {
        const char *first = next_part(&words, " ");
        if (!first)
            continue;
        if (!strcmp(first, "version"))
            version = strtoll(words, NULL, 10);
        else if (!strcmp(first, "def"))
            function = heading_of(words);
        else if (!function.size)
            parts[count++] = wire_nested(1, node_of(first, words));
        else if (strcmp(first, "end") != 0)
            function = WIRE(function, wire_nested(3, node_of(first, words)));
        else {
            parts[count++] = WIRE_MESSAGE(2, wire_nested(1, function));
            function = nothing;
        }
    }
    parts[count++] = WIRE_MESSAGE(4, wire_int(1, version));
    wire file = wire_join(parts, count);
    free(parts);
    free(copy);
    return file;
}

wire sketch_constant(int dtype, const char *dims, wire fields) {
    wire tensor = WIRE_MESSAGE(8, wire_int(1, dtype), wire_nested(2, shape_of(dims)), fields);
    return WIRE_MESSAGE(1, wire_string(1, "c"), wire_string(2, "Const"),
                        entry(5, "value", wire_nested(2, tensor)));
}

rn_status load_status(wire file) {
    rn_graph *graph = NULL;
    rn_status status = rn_graph_load(wire_file(file), &graph);
    rn_graph_free(graph);
    return status;
}

rn_graph *graph_from(wire file) {
    rn_graph *graph = NULL;
    assert_ok(rn_graph_load(wire_file(file), &graph));
    return graph;
}

static rn_session *last_session;

static void free_last_session(void) {
    rn_session_free(last_session);
}

rn_session *session_from(wire file, const char *settings) {
    rn_graph *graph = graph_from(file);
    rn_session *session = session_of(graph, settings);
    rn_graph_free(graph);
    if (!last_session)
        require(atexit(free_last_session) == 0);
    free_last_session();
    return last_session = session;
}

rn_session *sketched(const char *text) {
    return session_from(sketch(text), "disable=cuda");
}
