/* Building the regions of a conditional or a loop, and the node that owns them. */
#include "graph/control.h"

#include "ops/call.h"
#include "ops/rules.h"
#include "ops/table.h"

static rn_label type_label(const rn_graph *graph, const rn_value *value) {
    return rn_type_label(value->dtype, &value->shape, graph->builder.dim_names);
}

static rn_status check_predicate(const rn_graph *graph, const rn_value *value, const char *what) {
    bool may_be_single = true;
    for (int axis = 0; axis < value->shape.rank; axis++)
        may_be_single &= value->shape.dims[axis] == 1 || value->shape.dims[axis] < 0;
    if (value->dtype == RN_BOOL && may_be_single)
        return RN_OK;
    return rn_refuse("%s must be one bool, not %s", what, type_label(graph, value).text);
}

/* ---- Regions ---- */

rn_status rn_graph_add_parameter(rn_graph *graph, int position, const rn_value *initial,
                                 const rn_shape *shape, const rn_value **out) {
    rn_node *node = NULL;
    RN_TRY(rn_shape_check_size(initial->dtype, shape));
    RN_TRY(
        rn_graph_add_node(graph, RN_NODE_PARAMETER, &(rn_type){initial->dtype, *shape}, 1, &node));
    node->position = position;
    node->results->is_list = rn_port_of(initial)->is_list;
    *out = &node->results->value;
    return RN_OK;
}

static rn_status add_parameters(rn_graph *graph, rn_region *region, const rn_loop *loop) {
    const rn_value **parameters = rn_new_values(&graph->builder, loop->count);
    if (!parameters)
        return graph->builder.status;
    for (int i = 0; i < loop->count; i++) {
        const rn_value *initial = loop->initial[i];
        const rn_shape *shape = loop->shapes ? &loop->shapes[i] : &initial->shape;
        RN_TRY(rn_graph_add_parameter(graph, i, initial, shape, &parameters[i]));
    }
    region->parameters = (rn_values){parameters, loop->count};
    return RN_OK;
}

static rn_status fill_region(rn_graph *graph, rn_region *region, rn_region_builder *build,
                             void *context, int count) {
    const rn_value **results = rn_new_values(&graph->builder, count);
    if (!results)
        return graph->builder.status;
    RN_TRY(build(graph, context, region->parameters.items, results));
    RN_TRY(graph->builder.status);
    graph->region = region;
    for (int i = 0; i < count; i++) {
        if (!results[i])
            return rn_refuse("a body gives no result %d", i);
        RN_TRY(rn_graph_check_visible(graph, results[i]));
    }
    region->results = (rn_values){results, count};
    return RN_OK;
}

rn_status rn_graph_open_region(rn_graph *graph, rn_region *region) {
    rn_region *outer = graph->region;
    *region = (rn_region){.parent = outer, .depth = outer ? outer->depth + 1 : 1};
    if (region->depth > RN_MAX_REGION_DEPTH)
        return rn_fail(RN_LIMIT_EXCEEDED, "conditionals and loops nest past the limit of %d",
                       RN_MAX_REGION_DEPTH);
    graph->region = region;
    return RN_OK;
}

/* Builds one region, and then reopens the one around it. `loop` is NULL for a branch. */
static rn_status build_region(rn_graph *graph, rn_region *region, const rn_loop *loop,
                              rn_region_builder *build, void *context, int count) {
    RN_TRY(rn_graph_open_region(graph, region));
    size_t scope_count = graph->scopes.count;
    const char *prefix = graph->prefix;
    rn_status status = loop ? add_parameters(graph, region, loop) : RN_OK;
    if (!status)
        status = fill_region(graph, region, build, context, count);
    graph->region = region->parent;
    graph->prefix = prefix;
    graph->scopes.count = RN_MIN(graph->scopes.count, scope_count);
    return status;
}

/* ---- The node that owns the regions ---- */

typedef struct capturing {
    rn_graph *graph;
    const rn_region *regions; /* the owner's two */
    rn_value_list values;
} capturing;

static rn_status capture(capturing *c, const rn_region *region, rn_values values) {
    for (int i = 0; i < values.count; i++) {
        const rn_port *port = rn_port_of(values.items[i]);
        rn_port_record *record = &c->graph->ports.items[port->id];
        if (port->node->region == region || record->captured_by == c->regions)
            continue;
        record->captured_by = c->regions;
        RN_TRY(RN_PUSH(c->values, values.items[i]));
    }
    return RN_OK;
}

/* Free-variable analysis: lists each value that the region reads from outside, once. */
static rn_status find_captures(capturing *c, const rn_region *region) {
    for (const rn_node *node = region->first; node; node = node->next)
        for (int p = 0; node->kind == RN_NODE_OP && node->call.op->params[p].name; p++)
            RN_TRY(capture(c, region, rn_call_values(&node->call, p)));
    return capture(c, region, region->results);
}

static rn_status bind_owner(rn_graph *graph, const rn_op_def *op, rn_term first,
                            const rn_region *regions, rn_call *out) {
    capturing c = {.graph = graph, .regions = regions};
    rn_status status = find_captures(&c, &regions[0]);
    if (!status)
        status = find_captures(&c, &regions[1]);
    rn_term captures = c.values.count ? RN_VALS(c.values.items, c.values.count) : RN_NONE;
    if (!status)
        status = rn_call_bind(&graph->builder, op, RN_TERMS(first, captures), out);
    rn_free(c.values.items);
    return status;
}

/* The most specific shape that describes both. */
static rn_shape common_shape(const rn_shape *a, const rn_shape *b) {
    if (a->rank != b->rank)
        return (rn_shape){.rank = RN_UNKNOWN};
    rn_shape common = *a;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            common.dims[axis] = RN_UNKNOWN;
    return common;
}

/* Adds the cond or the loop, whose result i may be either ones[i] or others[i]. */
static rn_status add_owner(rn_graph *graph, const rn_call *call, rn_region *regions, rn_values ones,
                           rn_values others, const rn_value **out) {
    rn_type *types = rn_zalloc_array((size_t)ones.count, sizeof *types);
    if (!types)
        return rn_out_of_memory();
    for (int i = 0; i < ones.count; i++)
        types[i] = (rn_type){ones.items[i]->dtype,
                             common_shape(&ones.items[i]->shape, &others.items[i]->shape)};
    rn_call counted = *call;
    counted.result_count = ones.count;
    rn_node *node = NULL;
    rn_status status = rn_graph_add_call(graph, &counted, types, &node);
    rn_free(types);
    if (status)
        return status;
    node->regions = regions;
    regions[0].owner = regions[1].owner = node;
    for (int i = 0; i < ones.count; i++) {
        node->results[i].is_list =
            rn_port_of(ones.items[i])->is_list || rn_port_of(others.items[i])->is_list;
        out[i] = &node->results[i].value;
    }
    return RN_OK;
}

/* ---- Conditionals ---- */

rn_status rn_graph_join_branches(rn_graph *graph, const rn_value *predicate, rn_region *branches,
                                 const rn_value **out) {
    rn_values ones = branches[RN_THEN].results, others = branches[RN_ELSE].results;
    if (ones.count < 1)
        return rn_refuse("cond: the branches must give at least one result");
    RN_TRY(check_predicate(graph, predicate, "cond: the predicate"));
    for (int i = 0; i < ones.count; i++)
        if (ones.items[i]->dtype != others.items[i]->dtype)
            return rn_refuse("cond: result %d is %s in the true branch, but %s in the false one", i,
                             type_label(graph, ones.items[i]).text,
                             type_label(graph, others.items[i]).text);
    rn_call call;
    RN_TRY(bind_owner(graph, &rn_op_cond, RN_VAL(predicate), branches, &call));
    return add_owner(graph, &call, branches, ones, others, out);
}

static rn_status add_cond(rn_graph *graph, const rn_value *predicate,
                          rn_region_builder *const *builders, void *context, int count,
                          const rn_value **out) {
    rn_region *branches = RN_NEW(&graph->arena, rn_region, 2);
    if (!branches)
        return RN_OUT_OF_MEMORY;
    for (int side = 0; side < 2; side++)
        RN_TRY(build_region(graph, &branches[side], NULL, builders[side], context, count));
    return rn_graph_join_branches(graph, predicate, branches, out);
}

rn_status rn_graph_add_cond(rn_graph *graph, const rn_value *predicate,
                            rn_region_builder *build_then, rn_region_builder *build_else,
                            void *context, int count, const rn_value **out) {
    rn_region_builder *const builders[] = {[RN_THEN] = build_then, [RN_ELSE] = build_else};
    if (!graph->builder.status)
        rn_builder_check(&graph->builder,
                         add_cond(graph, predicate, builders, context, count, out));
    return graph->builder.status;
}

/* ---- Loops ---- */

static rn_status check_variables(const rn_graph *graph, rn_values variables,
                                 const rn_value *const *values, const char *source) {
    for (int i = 0; i < variables.count; i++) {
        const rn_value *variable = variables.items[i];
        bool same_dtype = variable->dtype == values[i]->dtype;
        if (same_dtype && rn_shapes_may_agree(&variable->shape, &values[i]->shape))
            continue;
        return rn_refuse("while_loop: loop variable %d is %s, but %s %s%s", i,
                         type_label(graph, variable).text, source,
                         type_label(graph, values[i]).text,
                         same_dtype ? "; a size may change where shape_invariants has -1" : "");
    }
    return RN_OK;
}

rn_status rn_graph_join_loop(rn_graph *graph, rn_values initial, rn_region *regions,
                             const rn_value **out) {
    const rn_region *body = &regions[RN_BODY];
    RN_TRY(check_variables(graph, body->parameters, body->results.items, "the body gives"));
    rn_call call;
    RN_TRY(bind_owner(graph, &rn_op_while_loop, RN_VALS(initial.items, initial.count), regions,
                      &call));
    return add_owner(graph, &call, regions, body->parameters, body->parameters, out);
}

static rn_status add_loop(rn_graph *graph, const rn_loop *loop, const rn_value **out) {
    if (loop->count < 1)
        return rn_refuse("while_loop: there must be at least one loop variable");
    rn_region *regions = RN_NEW(&graph->arena, rn_region, 2);
    if (!regions)
        return RN_OUT_OF_MEMORY;
    rn_region *test = &regions[RN_TEST], *body = &regions[RN_BODY];
    RN_TRY(build_region(graph, test, loop, loop->test, loop->context, 1));
    RN_TRY(check_variables(graph, test->parameters, loop->initial, "it starts as"));
    RN_TRY(check_predicate(graph, test->results.items[0], "while_loop: the result of cond"));
    RN_TRY(build_region(graph, body, loop, loop->body, loop->context, loop->count));
    return rn_graph_join_loop(graph, (rn_values){loop->initial, loop->count}, regions, out);
}

rn_status rn_graph_add_loop(rn_graph *graph, const rn_loop *loop, const rn_value **out) {
    if (!graph->builder.status)
        rn_builder_check(&graph->builder, add_loop(graph, loop, out));
    return graph->builder.status;
}
