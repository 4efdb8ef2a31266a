/* Sorting nodes topologically. ONNX asks for that order, but not every writer keeps it. */
#include "formats/onnx/model.h"
#include "formats/topological_sort.h"

typedef struct sorting sorting;

typedef struct vertex {
    rn_vertex base;
    rn_message node;
    const sorting *sorting;
    size_t next_read, end_of_reads; /* in sorting->reads */
} vertex;

struct sorting {
    rn_map producers;        /* from a name to its vertex */
    RN_LIST(vertex *) reads; /* the producers that each vertex reads, also from its subgraphs */
};

/* The names that a subgraph defines, which hide those outside it. */
typedef struct hidden {
    rn_map names;
    const struct hidden *outer;
    int depth;
} hidden;

static rn_status note_read(sorting *s, const hidden *inside, rn_message name) {
    vertex *producer = rn_message_size(name) ? rn_onnx_map_get(&s->producers, name) : NULL;
    for (; producer && inside; inside = inside->outer)
        if (rn_onnx_map_get(&inside->names, name))
            return RN_OK;
    return producer ? RN_PUSH(s->reads, producer) : RN_OK;
}

static rn_status note_outputs(rn_map *names, rn_message node, void *mark) {
    for (rn_field output; rn_message_seek(&node, NODE_OUTPUT, &output);)
        RN_TRY(rn_onnx_map_put(names, rn_field_body(&output), mark));
    return RN_OK;
}

static rn_status hide_names(hidden *inside, rn_message graph) {
    for (rn_field field; rn_message_next(&graph, &field);) {
        uint32_t name = field.number == GRAPH_INPUT         ? INFO_NAME
                        : field.number == GRAPH_INITIALIZER ? RN_TENSOR_PROTO_NAME
                                                            : 0;
        if (name)
            RN_TRY(rn_onnx_map_put(&inside->names, rn_message_body(rn_field_body(&field), name),
                                   inside));
        if (field.number == GRAPH_NODE)
            RN_TRY(note_outputs(&inside->names, rn_field_body(&field), inside));
    }
    return RN_OK;
}

static rn_status note_reads(sorting *s, const hidden *inside, rn_message node);

static rn_status note_subgraph(sorting *s, const hidden *outer, rn_message graph) {
    hidden inside = {.outer = outer, .depth = outer ? outer->depth + 1 : 1};
    if (inside.depth > RN_ONNX_MAX_DEPTH)
        return rn_onnx_too_deep();
    rn_status status = hide_names(&inside, graph);
    for (rn_field field; !status && rn_message_next(&graph, &field);) {
        if (field.number == GRAPH_NODE)
            status = note_reads(s, &inside, rn_field_body(&field));
        if (field.number == GRAPH_OUTPUT)
            status = note_read(s, &inside, rn_message_body(rn_field_body(&field), INFO_NAME));
    }
    rn_map_release(&inside.names);
    return status;
}

static rn_status note_reads(sorting *s, const hidden *inside, rn_message node) {
    for (rn_field field; rn_message_next(&node, &field);) {
        if (field.number == NODE_INPUT)
            RN_TRY(note_read(s, inside, rn_field_body(&field)));
        if (field.number != NODE_ATTRIBUTE)
            continue;
        rn_message graph = rn_message_body(rn_field_body(&field), ATTRIBUTE_GRAPH);
        if (graph.at)
            RN_TRY(note_subgraph(s, inside, graph));
    }
    return RN_OK;
}

static rn_vertex *next_input(rn_vertex *base) {
    vertex *v = (vertex *)base;
    return v->next_read < v->end_of_reads ? &v->sorting->reads.items[v->next_read++]->base : NULL;
}

static void append(void *sorted, rn_vertex *v) {
    rn_onnx_nodes *nodes = sorted;
    nodes->items[nodes->count++] = ((vertex *)v)->node;
}

static rn_status sort(sorting *s, vertex *vertices, size_t count, rn_onnx_nodes *out) {
    for (vertex *v = vertices; v < vertices + count; v++)
        RN_TRY(note_outputs(&s->producers, v->node, v));
    for (vertex *v = vertices; v < vertices + count; v++) {
        v->sorting = s;
        v->next_read = s->reads.count;
        RN_TRY(note_reads(s, NULL, v->node));
        v->end_of_reads = s->reads.count;
    }
    *out = (rn_onnx_nodes){.items = rn_zalloc_array(count, sizeof *out->items)};
    if (!out->items)
        return rn_out_of_memory();
    rn_topological_sort search = {.next_input = next_input, .append = append, .sorted = out};
    for (vertex *v = vertices; v < vertices + count; v++)
        rn_topological_visit(&search, &v->base);
    if (!search.on_cycle)
        return RN_OK;
    rn_message output = rn_message_body(((const vertex *)search.on_cycle)->node, NODE_OUTPUT);
    return rn_fail(RN_BAD_FILE, "the graph has a cycle, through the node that gives '%s'",
                   rn_onnx_label(output).text);
}

rn_status rn_onnx_order(rn_message message, uint32_t field, rn_onnx_nodes *out) {
    size_t count = rn_message_count(message, field);
    if (count > RN_MAX_NODES)
        return rn_fail(RN_LIMIT_EXCEEDED, "the graph passes the limit of %d nodes", RN_MAX_NODES);
    vertex *vertices = rn_zalloc_array(count, sizeof *vertices);
    if (!vertices)
        return rn_out_of_memory();
    rn_field node;
    for (size_t i = 0; i < count && rn_message_seek(&message, field, &node); i++)
        vertices[i].node = rn_field_body(&node);
    sorting s = {0};
    rn_status status = sort(&s, vertices, count, out);
    rn_map_release(&s.producers);
    rn_free(s.reads.items);
    rn_free(vertices);
    return status;
}
