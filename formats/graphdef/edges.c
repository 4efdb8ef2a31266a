/* Resolves the names of each node's inputs to edges. */
#include <string.h>

#include "formats/graphdef/table.h"

enum { NODE_INPUT = 3, FUNCTION_RESULT = 4, FUNCTION_CONTROL_RESULT = 6, KEY = 1, VALUE = 2 };

typedef struct linking {
    rn_tf_file *file;
    rn_tf_body *body;
    const rn_map *names;
} linking;

/* In a function an input is written "node:output:k", where `output` is the op's own name for it. */
static int64_t named_port(const rn_tf_node *node, const char *output, int64_t k) {
    if (node->callee) {
        const int *position = rn_map_get(&node->callee->ports, output, strlen(output));
        return position ? *position + k : -1;
    }
    /* An unknown op's output names cannot be matched to ports, so each reader gets its own
     * stand-in. */
    if (!node->rule)
        return node->used_ports;
    int first = node->custom ? rn_custom_result_index(node->custom, output)
                             : rn_tf_output_position(node->op, output);
    return first < 0 ? -1 : first + k;
}

/* Gives the port that `suffix`, the text after "node:", names, or a negative number if none. */
static int64_t read_port(const linking *l, const rn_tf_node *node, char *suffix) {
    uint64_t k = 0;
    char *digits = strchr(suffix, ':');
    if (digits)
        *digits++ = '\0';
    else if (*suffix >= '0' && *suffix <= '9')
        digits = suffix;
    if (digits && (!rn_parse_unsigned(digits, strlen(digits), &k) || k > RN_TF_MAX_PORT))
        return -1;
    if (digits == suffix)
        return (int64_t)k;
    return l->body->name ? named_port(node, suffix, (int64_t)k) : -1;
}

static bool is_control(rn_message input) {
    return rn_message_size(input) && *input.at == '^';
}

static rn_status link_input(const linking *l, rn_tf_node *reader, int index, rn_message input,
                            bool carries_data) {
    if (is_control(input))
        input.at++;
    char *name = (char *)rn_message_text(&l->file->arena, input);
    rn_tf_use *use = RN_NEW(&l->file->arena, rn_tf_use, 1);
    if (!name || !use)
        return RN_OUT_OF_MEMORY;
    size_t length = strcspn(name, ":");
    rn_tf_node *node = rn_map_get(l->names, name, length);
    if (!node)
        return rn_fail(RN_BAD_FILE, "it reads '%.200s', and there is no such node", name);
    int64_t port = name[length] ? read_port(l, node, name + length + 1) : 0;
    if (port < 0 || port > RN_TF_MAX_PORT || (port && node->kind == RN_TF_ARGUMENT))
        return rn_fail(RN_BAD_FILE, "it reads '%.200s', and there is no such output", name);
    reader->inputs[index] = (rn_tf_edge){node, carries_data ? (int)port : RN_TF_CONTROL};
    if (carries_data)
        node->used_ports = RN_MAX(node->used_ports, (int)port + 1);
    *use = (rn_tf_use){reader, index, node->uses};
    node->uses = use;
    return RN_OK;
}

static rn_status reserve_inputs(const linking *l, rn_tf_node *node, size_t count) {
    if (count > RN_TF_MAX_PORT)
        return rn_fail(RN_LIMIT_EXCEEDED, "it passes the limit of %d inputs", RN_TF_MAX_PORT);
    node->inputs = RN_NEW(&l->file->arena, rn_tf_edge, count);
    return node->inputs ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status link_some(const linking *l, rn_tf_node *node, bool carries_data) {
    rn_message inputs = node->definition;
    for (rn_field field; rn_message_seek(&inputs, NODE_INPUT, &field);) {
        rn_message input = rn_field_body(&field);
        if (is_control(input) != carries_data)
            RN_TRY(link_input(l, node, node->input_count++, input, carries_data));
    }
    return RN_OK;
}

static rn_status link_node(const linking *l, rn_tf_node *node) {
    RN_TRY(reserve_inputs(l, node, rn_message_count(node->definition, NODE_INPUT)));
    RN_TRY(link_some(l, node, true));
    node->data_count = node->input_count;
    return link_some(l, node, false);
}

static rn_status link_results(const linking *l) {
    rn_tf_body *function = l->body;
    rn_tf_node *node = function->returning = RN_NEW(&l->file->arena, rn_tf_node, 1);
    if (!node)
        return RN_OUT_OF_MEMORY;
    rn_message results = function->definition, controls = function->definition;
    RN_TRY(reserve_inputs(
        l, node, function->ports.count + rn_message_count(controls, FUNCTION_CONTROL_RESULT)));
    node->name = function->name;
    node->op = "";
    node->input_count = node->data_count = (int)function->ports.count;
    for (rn_field field; rn_message_seek(&results, FUNCTION_RESULT, &field);) {
        rn_message entry = rn_field_body(&field), key = rn_message_body(entry, KEY);
        const int *position =
            key.at ? rn_map_get(&function->ports, key.at, rn_message_size(key)) : NULL;
        if (position && !node->inputs[*position].node)
            RN_TRY(link_input(l, node, *position, rn_message_body(entry, VALUE), true));
    }
    for (int i = 0; i < node->data_count; i++)
        if (!node->inputs[i].node)
            return rn_fail(RN_BAD_FILE, "number %d is missing", i);
    for (rn_field field; rn_message_seek(&controls, FUNCTION_CONTROL_RESULT, &field);)
        RN_TRY(link_input(l, node, node->input_count++,
                          rn_message_body(rn_field_body(&field), VALUE), false));
    return RN_OK;
}

rn_status rn_tf_link(rn_tf_file *file, rn_tf_body *body, const rn_map *names) {
    const linking l = {file, body, names};
    for (size_t i = body->argument_count; i < body->node_count; i++) {
        rn_status status = link_node(&l, &body->nodes[i]);
        RN_TRY(rn_annotate(status, "node '%.200s'", body->nodes[i].name));
    }
    rn_status status = body->name ? link_results(&l) : RN_OK;
    return rn_annotate(status, "its results");
}
