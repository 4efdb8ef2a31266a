/* Tells the weights of a frozen model from its other constants, by a dataflow analysis of what
 * reads them. A forward pass finds what depends on the data, and a backward pass gives constants
 * roles. */
#include "graph/training/trainable.h"

#include <string.h>

#include "graph/training/backward.h"

/* The flags of a port. The first three propagate forward, and the others backward. */
enum {
    VARIES = 1,      /* it depends on more than constants */
    AFTER_LAYER = 2, /* it comes after a layer, so it is not preprocessing of the inputs */
    AWAITS_BIAS = 4, /* it is the result of a layer, at most rearranged */
    WEIGHT = 8,      /* it is a weight, or made from some */
    STATISTIC = 16,  /* it is a mean or a variance of batch norm */
};

static uint8_t *flags_of(uint8_t *port_flags, const rn_value *value) {
    return &port_flags[rn_port_of(value)->id];
}

static bool is_among(const char *name, const char *names) {
    return rn_choice_index(names, name) >= 0;
}

static bool is_vector(const rn_shape *shape) {
    int long_axes = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        long_axes += shape->dims[axis] != 1;
    return shape->rank != 0 && long_axes <= 1;
}

static bool is_layer(const rn_call *call) {
    return is_among(call->op->name, "matmul|einsum|conv1d|conv2d|conv3d|conv2d_transpose|"
                                    "conv3d_transpose|depthwise_conv2d") ||
           (call->op == &rn_op_gather && rn_call_tensor(call, 0)->shape.rank == 2 &&
            rn_dtype_in(call->dtype, RN_FLOATS));
}

/* The initial value of a loop variable that never changes, as TensorFlow passes weights; or NULL.
 */
static const rn_value *invariant_source(const rn_node *node) {
    const rn_node *loop = node->kind == RN_NODE_PARAMETER ? node->region->owner : NULL;
    return loop && rn_keeps_variable(loop, node->position) ? rn_parameter_initial(node) : NULL;
}

static unsigned dependence_of(uint8_t *port_flags, const rn_node *node) {
    const rn_call *call = &node->call;
    if (invariant_source(node))
        return *flags_of(port_flags, invariant_source(node));
    if (node->kind != RN_NODE_OP)
        return node->kind == RN_NODE_CONSTANT ? 0 : VARIES;
    if (node->regions)
        return VARIES | AFTER_LAYER;
    unsigned flags = call->op->flags & RN_DRAWS || call->op == &rn_op_unsupported ? VARIES : 0;
    bool reads_constant = false;
    for (int p = 0; call->op->params[p].name; p++) {
        for (int i = 0; i < call->args[p].tensor_count; i++) {
            unsigned read = *flags_of(port_flags, call->args[p].tensors[i]);
            flags |= read;
            reads_constant |= !(read & VARIES) && rn_param_is_tensor(&call->op->params[p]);
        }
    }
    if (flags & VARIES && reads_constant && is_layer(call))
        return VARIES | AFTER_LAYER | AWAITS_BIAS;
    bool rearranges = call->op->flags & RN_MOVES_DATA || call->op == &rn_op_bias_add;
    return rearranges ? flags : flags & (VARIES | AFTER_LAYER);
}

/* The role of a constant that an op reads together with the data. `result` has the op's flags. */
static unsigned role_beside_data(uint8_t *port_flags, const rn_call *call, int p, unsigned result) {
    if (is_layer(call) || (call->op == &rn_op_bias_add && p))
        return WEIGHT;
    if (call->op == &rn_op_batch_normalization || call->op == &rn_op_layer_norm ||
        call->op == &rn_op_rms_norm)
        return is_among(call->op->params[p].name, "mean|variance") ? STATISTIC : WEIGHT;
    if (call->op == &rn_op_add && *flags_of(port_flags, rn_call_tensor(call, !p)) & AWAITS_BIAS)
        return WEIGHT;
    bool is_affine = call->op == &rn_op_add || call->op == &rn_op_multiply;
    return is_affine && result & AFTER_LAYER && is_vector(&rn_call_tensor(call, p)->shape) ? WEIGHT
                                                                                           : 0;
}

/* The role of an argument of an op on constants alone, whose result has `role`. Batch norm that is
 * spelt out gives `gamma * rsqrt(variance + epsilon)` and `beta - mean * that`, so a role passes
 * through neither a square root nor the second term of a difference. */
static unsigned role_among_constants(const rn_call *call, int p, unsigned role) {
    const char *op = call->op->name;
    if (call->op == &rn_op_stop_gradient)
        return STATISTIC;
    bool passes = call->op->flags & RN_MOVES_DATA || is_among(op, "cast|add|add_n|multiply") ||
                  (!p && is_among(op, "subtract|divide"));
    return passes ? role & (WEIGHT | STATISTIC) : 0;
}

static void propagate_roles(uint8_t *port_flags, const rn_node *node) {
    const rn_call *call = &node->call;
    unsigned result = 0;
    for (int i = 0; i < node->result_count; i++)
        result |= port_flags[node->results[i].id];
    for (int p = 0; call->op->params[p].name; p++) {
        const rn_param *param = &call->op->params[p];
        if (!rn_param_is_tensor(param) || param->flags & RN_SHAPE_ONLY)
            continue;
        for (int i = 0; i < call->args[p].tensor_count; i++) {
            const rn_value *value = call->args[p].tensors[i];
            if (!rn_dtype_in(value->dtype, RN_FLOATS))
                continue;
            unsigned flags = *flags_of(port_flags, value);
            if (!(flags & VARIES))
                flags |= result & VARIES ? role_beside_data(port_flags, call, p, result)
                                         : role_among_constants(call, p, result);
            *flags_of(port_flags, value) = (uint8_t)flags;
        }
    }
}

static rn_status list_weights(const rn_graph *graph, uint8_t *port_flags, rn_value_list *out) {
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const rn_node *node = graph->nodes.items[id].node;
        memset(&port_flags[node->results->id], (int)dependence_of(port_flags, node),
               (size_t)node->result_count);
    }
    for (size_t id = graph->nodes.count; id--;) {
        const rn_node *node = graph->nodes.items[id].node;
        const rn_value *value = &node->results->value;
        if (node->kind == RN_NODE_OP && !node->regions)
            propagate_roles(port_flags, node);
        if (invariant_source(node))
            *flags_of(port_flags, invariant_source(node)) |= *flags_of(port_flags, value);
        if (node->kind == RN_NODE_CONSTANT && *flags_of(port_flags, value) == WEIGHT &&
            value->shape.rank && rn_shape_count(&value->shape))
            RN_TRY(RN_PUSH(*out, value));
    }
    return RN_OK;
}

rn_status rn_graph_find_weights(const rn_graph *graph, rn_value_list *out) {
    uint8_t *port_flags = rn_zalloc_array(graph->ports.count, sizeof *port_flags);
    if (!port_flags)
        return rn_out_of_memory();
    rn_status status = list_weights(graph, port_flags, out);
    rn_free(port_flags);
    if (status || out->count || graph->variables.count)
        return status;
    return rn_fail(RN_NOT_FOUND, "no constant of the graph is the weight of a layer");
}
