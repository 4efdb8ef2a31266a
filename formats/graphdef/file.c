/* Reading the nodes of a GraphDef, and those of each function when it is first called. */
#include "formats/graphdef/file.h"

#include <string.h>

#include "formats/graphdef/table.h"

enum { GRAPH_NODE = 1, GRAPH_LIBRARY = 2, GRAPH_VERSIONS = 4 };
enum { PRODUCER = 1, LIBRARY_FUNCTION = 1, FUNCTION_SIGNATURE = 1, FUNCTION_NODE = 3 };
enum { NAME = 1, SIGNATURE_INPUT = 2, SIGNATURE_OUTPUT = 3 };
enum { NODE_OP = 2, NODE_DEVICE = 4, NODE_ATTRIBUTE = 5 };
enum { LEAST_ALLOWANCE = 500000, BYTES_FOR_MORE = 16 };

static const struct {
    char op[17];
    uint8_t kind, least_inputs;
} kinds[] = {{"Const", RN_TF_CONST, 0},
             {"Identity", RN_TF_IDENTITY, 1},
             {"NoOp", RN_TF_NO_OP, 0},
             {"Switch", RN_TF_SWITCH, 2},
             {"_SwitchN", RN_TF_SWITCH_N, 2},
             {"Enter", RN_TF_ENTER, 1},
             {"Merge", RN_TF_MERGE, 1},
             {"Exit", RN_TF_EXIT, 1},
             {"NextIteration", RN_TF_NEXT_ITERATION, 1},
             {"LoopCond", RN_TF_LOOP_COND, 1}};

static size_t offset_of(const rn_tf_file *file, rn_message message) {
    size_t offset = (uintptr_t)message.at - (uintptr_t)file->proto.start;
    return offset <= file->proto.size ? offset : 0; /* a merged message is not in the file */
}

rn_status rn_tf_charge_work(rn_tf_file *file, size_t work) {
    if (work > file->work_budget)
        return rn_fail(
            RN_LIMIT_EXCEEDED,
            "the graph's outputs, calls and loops expand to far more than the size of the file");
    file->work_budget -= work;
    return RN_OK;
}

static rn_status read_text(rn_tf_file *file, rn_message message, uint32_t number,
                           const char **out) {
    *out = rn_message_text(&file->arena, rn_message_body(message, number));
    return *out ? rn_proto_status(&file->proto) : RN_OUT_OF_MEMORY;
}

static rn_status add_node(rn_tf_file *file, rn_tf_body *body, rn_map *names,
                          const rn_field *field) {
    rn_tf_node *node = &body->nodes[body->node_count];
    *node = (rn_tf_node){
        .definition = rn_field_body(field), .index = body->node_count++, .op = "", .device = ""};
    RN_TRY(read_text(file, node->definition, NAME, &node->name));
    size_t length = strlen(node->name);
    /* A name with a colon would be mistaken for another node's output. */
    if (!length || memchr(node->name, ':', length))
        return rn_fail(RN_BAD_FILE, "the node at offset %zu has no valid name",
                       offset_of(file, node->definition));
    if (rn_map_get(names, node->name, length))
        return rn_fail(RN_BAD_FILE, "two nodes are named '%.200s'", node->name);
    return rn_map_put(names, node->name, length, node);
}

static rn_status read_op(rn_tf_file *file, rn_tf_node *node) {
    RN_TRY(read_text(file, node->definition, NODE_OP, &node->op));
    RN_TRY(read_text(file, node->definition, NODE_DEVICE, &node->device));
    if (!*node->op)
        return rn_fail(RN_BAD_FILE, "it has no op");
    node->rule = rn_map_get(&file->rules, node->op, strlen(node->op));
    if (!node->rule)
        node->callee = rn_map_get(&file->functions, node->op, strlen(node->op));
    if (!node->rule && !node->callee)
        node->custom = rn_custom_find(file->custom_ops, node->op);
    if (node->custom)
        node->rule = &rn_tf_custom_rule;
    return rn_tf_read_attributes(file, node->definition, NODE_ATTRIBUTE, &node->attributes);
}

static rn_status read_nodes(rn_tf_file *file, rn_tf_body *body, rn_map *names) {
    uint32_t number = body->name ? FUNCTION_NODE : GRAPH_NODE;
    rn_message arguments = body->signature, nodes = body->definition;
    size_t count = rn_message_count(arguments, SIGNATURE_INPUT) + rn_message_count(nodes, number);
    RN_TRY(rn_proto_status(&file->proto));
    if (count > RN_MAX_NODES)
        return rn_fail(RN_LIMIT_EXCEEDED, "the graph passes the limit of %d nodes", RN_MAX_NODES);
    body->nodes = RN_NEW(&file->arena, rn_tf_node, count);
    if (!body->nodes)
        return RN_OUT_OF_MEMORY;
    for (rn_field field; rn_message_seek(&arguments, SIGNATURE_INPUT, &field);) {
        RN_TRY(add_node(file, body, names, &field));
        body->nodes[body->argument_count++].kind = RN_TF_ARGUMENT;
    }
    for (rn_field field; rn_message_seek(&nodes, number, &field);) {
        RN_TRY(add_node(file, body, names, &field));
        rn_tf_node *node = &body->nodes[body->node_count - 1];
        rn_status status = read_op(file, node);
        RN_TRY(rn_annotate(status, "node '%.200s'", node->name));
    }
    return RN_OK;
}

static rn_status find_kind(rn_tf_node *node) {
    /* RefSwitch, RefEnter and so on are the same ops for a reference to a variable. */
    const char *op = node->op + (node->rule && !strncmp(node->op, "Ref", 3) ? 3 : 0);
    for (size_t i = 0; i < RN_COUNT(kinds); i++) {
        if (strcmp(op, kinds[i].op) != 0)
            continue;
        node->kind = (rn_tf_kind)kinds[i].kind;
        if (node->data_count < kinds[i].least_inputs)
            return rn_fail(RN_BAD_FILE, "node '%.200s': %s has too few inputs", node->name,
                           node->op);
    }
    return RN_OK;
}

static rn_status parse(rn_tf_file *file, rn_tf_body *body, rn_map *names) {
    RN_TRY(read_nodes(file, body, names));
    RN_TRY(rn_tf_link(file, body, names));
    for (size_t i = 0; i < body->node_count; i++)
        RN_TRY(find_kind(&body->nodes[i]));
    rn_tf_find_groups(body, names);
    return rn_proto_status(&file->proto);
}

rn_status rn_tf_plan_body(rn_tf_file *file, rn_tf_body *body) {
    RN_TRY(rn_tf_sort_body(file, body));
    RN_TRY(rn_tf_find_gates(body));
    RN_TRY(rn_tf_find_blocks(file, body));
    return rn_proto_status(&file->proto);
}

rn_status rn_tf_parse_body(rn_tf_file *file, rn_tf_body *body) {
    if (body->is_parsed)
        return RN_OK;
    body->is_parsed = true;
    rn_map names = {0};
    rn_status status = parse(file, body, &names);
    rn_map_release(&names);
    if (!status)
        status = rn_tf_plan_body(file, body);
    if (file->proto.damage)
        status = rn_proto_status(&file->proto);
    return rn_annotate(status, "function '%.200s'", body->name);
}

static rn_status index_results(rn_tf_file *file, rn_tf_body *function) {
    rn_message results = function->signature;
    int count = 0;
    for (rn_field field;
         count < RN_TF_MAX_PORT && rn_message_seek(&results, SIGNATURE_OUTPUT, &field); count++) {
        const char *name = NULL;
        RN_TRY(read_text(file, rn_field_body(&field), NAME, &name));
        int *position = rn_arena_copy(&file->arena, &count, 1, sizeof count);
        if (!position)
            return RN_OUT_OF_MEMORY;
        if (rn_map_get(&function->ports, name, strlen(name)))
            return rn_fail(RN_BAD_FILE, "function '%.200s' has two results named '%.200s'",
                           function->name, name);
        RN_TRY(rn_map_put(&function->ports, name, strlen(name), position));
    }
    return RN_OK;
}

static rn_status index_library(rn_tf_file *file, rn_message library) {
    for (rn_field field; rn_message_seek(&library, LIBRARY_FUNCTION, &field);) {
        rn_tf_body *function = RN_NEW(&file->arena, rn_tf_body, 1);
        if (!function)
            return RN_OUT_OF_MEMORY;
        function->definition = rn_field_body(&field);
        function->signature = rn_message_body(function->definition, FUNCTION_SIGNATURE);
        RN_TRY(read_text(file, function->signature, NAME, &function->name));
        size_t length = strlen(function->name);
        if (!length)
            return rn_fail(RN_BAD_FILE, "the function at offset %zu has no name",
                           offset_of(file, function->definition));
        /* A file that was merged from several graphs may define a function more than once. */
        if (rn_map_get(&file->functions, function->name, length))
            continue;
        RN_TRY(rn_map_put(&file->functions, function->name, length, function));
        RN_TRY(index_results(file, function));
    }
    return RN_OK;
}

rn_tf_body *rn_tf_function(const rn_tf_file *file, rn_message reference) {
    rn_message name = rn_message_body(reference, NAME);
    return name.at ? rn_map_get(&file->functions, name.at, rn_message_size(name)) : NULL;
}

rn_status rn_tf_read_graph(rn_tf_file *file, rn_message graph) {
    file->main.definition = graph;
    file->producer = rn_message_int(rn_message_body(graph, GRAPH_VERSIONS), PRODUCER);
    RN_TRY(rn_tf_index_rules(&file->rules));
    for (rn_field field; rn_message_seek(&graph, GRAPH_LIBRARY, &field);)
        RN_TRY(index_library(file, rn_field_body(&field)));
    RN_TRY(parse(file, &file->main, &file->names));
    return file->main.node_count ? RN_OK : rn_fail(RN_BAD_FILE, "the graph has no nodes");
}

void rn_tf_file_open(rn_tf_file *file, const rn_blob *blob) {
    *file = (rn_tf_file){.proto = {.start = blob->bytes, .arena = &file->arena},
                         .work_budget = LEAST_ALLOWANCE + blob->size / BYTES_FOR_MORE};
    file->root = rn_proto_root(&file->proto, blob->size);
}

void rn_tf_file_release(rn_tf_file *file) {
    for (size_t i = 0; i < file->functions.capacity; i++)
        if (file->functions.entries[i].key)
            rn_map_release(&((rn_tf_body *)file->functions.entries[i].value)->ports);
    rn_map_release(&file->names);
    rn_map_release(&file->functions);
    rn_map_release(&file->rules);
    rn_arena_release(&file->arena);
}
