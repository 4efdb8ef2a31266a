/* The public calls that build a graph. The graph keeps their first error. */
#include <stdio.h>
#include <string.h>

#include "base/platform/float_mode.h"
#include "graph/dsl/dsl.h"
#include "graph/names.h"
#include "graph/op_table.h"

static rn_status missing(const char *argument) {
    return rn_fail(RN_INVALID_ARGUMENT, "'%s' is NULL", argument);
}

static rn_status check_value(const rn_graph *graph, const rn_value *value, const char *argument) {
    if (!value)
        return missing(argument);
    if (rn_port_of(value)->node->graph == graph)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT, "the value '%s' belongs to another graph", value->name);
}

/* Starts a call. Returns false if an earlier call has failed, so that this one must do nothing. */
static bool begin(rn_graph *graph, const char *name) {
    if (rn_graph_status(graph))
        return false;
    graph->prefix = name;
    return true;
}

/* Ends a call: commits its nodes, or else keeps its error. */
static bool end(rn_graph *graph, const char *function, rn_status status) {
    if (!status)
        status = rn_graph_commit(graph);
    rn_graph_close_files(graph);
    if (status) {
        if (graph->prefix)
            rn_prefix_error("%s \"%.200s\"", function, graph->prefix);
        else
            rn_prefix_error("%s", function);
        snprintf(graph->error, sizeof graph->error, "%s", rn_error_message());
    }
    graph->prefix = NULL;
    graph->builder.status = status;
    return !status;
}

rn_status rn_graph_status(const rn_graph *graph) {
    RN_REQUIRE(graph);
    return graph->builder.status ? rn_fail(graph->builder.status, "%s", graph->error) : RN_OK;
}

/* ---- Values ---- */

static rn_status check_name(const char *name) {
    const char *colon = strrchr(name, ':');
    if (!*name)
        return rn_fail(RN_INVALID_ARGUMENT, "a name cannot be empty");
    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        return rn_fail(RN_INVALID_ARGUMENT, "a name cannot end like \":0\", which picks a result");
    return RN_OK;
}

static rn_status name_results(rn_graph *graph, const char *name, rn_results results) {
    RN_TRY(graph->builder.status);
    if (!name)
        return RN_OK;
    RN_TRY(check_name(name));
    for (int i = 0; i < results.count; i++) {
        const rn_value **value = &results.values[i];
        /* An op may return an existing value, whose names can no longer change. */
        if ((*value)->name)
            *value = RN_CALL(&graph->builder, identity, RN_VAL(*value));
        RN_TRY(graph->builder.status);
        const char *result_name = rn_result_name(&graph->arena, name, (size_t)i);
        if (!result_name)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_graph_name(graph, *value, result_name));
    }
    return RN_OK;
}

static const rn_value *end_with(rn_graph *graph, const char *function, rn_status status,
                                rn_results results) {
    if (!status)
        status = name_results(graph, graph->prefix, results);
    return end(graph, function, status) && results.values ? results.values[0] : NULL;
}

const rn_value *rn_graph_input(rn_graph *graph, const char *name, const char *type) {
    if (!begin(graph, name))
        return NULL;
    rn_type parsed;
    rn_status status = type ? rn_dsl_read_type(graph, type, &parsed) : missing("type");
    const rn_value *value = status ? NULL : rn_graph_add_input(graph, &parsed);
    return end_with(graph, __func__, status, (rn_results){.values = &value, .count = 1});
}

const rn_value *rn_graph_constant(rn_graph *graph, const char *name, const rn_tensor *tensor) {
    if (!begin(graph, name))
        return NULL;
    rn_status status = tensor ? rn_tensor_require_host(tensor) : missing("tensor");
    const rn_value *value =
        status ? NULL
               : rn_constant_value(&graph->builder, tensor->dtype, &tensor->shape, tensor->data);
    return end_with(graph, __func__, status, (rn_results){.values = &value, .count = 1});
}

const rn_value *rn_graph_variable(rn_graph *graph, const char *name, const rn_value *initial) {
    if (!begin(graph, name))
        return NULL;
    rn_status status = check_value(graph, initial, "initial");
    const rn_value *value = status ? NULL : rn_graph_add_variable(graph, initial);
    return end_with(graph, __func__, status, (rn_results){.values = &value, .count = 1});
}

static rn_status find_op(const rn_graph *graph, const char *name, const rn_op_def **out) {
    if (!name)
        return missing("op");
    *out = rn_graph_find_op(graph, name);
    if (*out)
        return RN_OK;
    rn_guess guess = {.typo = name};
    rn_op_offer_names(graph, &guess);
    return rn_fail(RN_NOT_FOUND, "unknown op '%.200s'%s", name, rn_guess_hint(&guess).text);
}

static rn_status apply(rn_graph *graph, const char *name, const rn_value *const *inputs,
                       size_t input_count, const char *attributes, rn_results *out) {
    const rn_op_def *op = NULL;
    RN_TRY(find_op(graph, name, &op));
    if (input_count && !inputs)
        return missing("inputs");
    for (size_t i = 0; i < input_count; i++)
        if (inputs[i])
            RN_TRY(check_value(graph, inputs[i], "inputs"));
        else
            return missing(rn_label_printf("inputs[%zu]", i).text);
    rn_term terms[RN_MAX_PARAMS];
    size_t count = 0;
    for (size_t used = 0; used < input_count; count++) {
        const rn_param *param = &op->params[count];
        if (!param->name)
            return rn_fail(RN_INVALID_ARGUMENT, "%s takes at most %zu inputs, not %zu", op->name,
                           count, input_count);
        bool list_must_follow = param[1].kind == RN_PARAM_TENSORS && !param[1].default_value;
        bool is_list = param->kind == RN_PARAM_TENSORS && !list_must_follow;
        terms[count] = is_list ? RN_VALS(inputs + used, input_count - used) : RN_VAL(inputs[used]);
        used = is_list ? input_count : used + 1;
    }
    return rn_dsl_apply(graph, op, terms, count, attributes ? attributes : "", out);
}

const rn_value *rn_graph_op(rn_graph *graph, const char *name, const char *op,
                            const rn_value *const *inputs, size_t input_count,
                            const char *attributes) {
    if (!begin(graph, name))
        return NULL;
    rn_results results = {0};
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = apply(graph, op, inputs, input_count, attributes, &results);
    const rn_value *first = end_with(graph, __func__, status, results);
    rn_float_mode_leave(&host, status);
    return first;
}

/* ---- Outputs and scopes ---- */

void rn_graph_output(rn_graph *graph, const rn_value *value) {
    if (!begin(graph, NULL))
        return;
    rn_status status = check_value(graph, value, "value");
    end(graph, __func__, status ? status : rn_graph_add_output(graph, value));
}

void rn_graph_push_device(rn_graph *graph, const char *device) {
    if (begin(graph, NULL))
        end(graph, __func__, rn_graph_enter_device(graph, device));
}

void rn_graph_push_colocation(rn_graph *graph, const rn_value *value) {
    if (!begin(graph, NULL))
        return;
    rn_status status = check_value(graph, value, "value");
    end(graph, __func__, status ? status : rn_graph_enter_colocation(graph, value));
}

void rn_graph_pop_device(rn_graph *graph) {
    if (begin(graph, NULL))
        end(graph, __func__, rn_graph_leave_scope(graph));
}
