/* Tells the weights of a frozen model from its other constants, by what reads them. */
#include "graph/export/export.h"

#include "ops/table.h"

enum note {
    VARIES = 1,  /* it depends on more than constants */
    LEARNED = 2, /* it comes after a layer, so it is no part of the inputs' preparation */
    WEIGHT = 4,  /* it is a weight, or made from some */
    STATISTIC = 8
};

#define LAYERS "matmul|einsum|conv2d|conv2d_transpose|depthwise_conv2d"

typedef struct search {
    uint8_t *notes; /* for each port */
} search;

static uint8_t *note_of(const search *s, const rn_value *value) {
    return &s->notes[rn_port_of(value)->id];
}

static bool is_among(const char *name, const char *names) {
    return rn_choice_index(names, name) >= 0;
}

static bool is_vector(const rn_shape *shape) {
    int long_axes = 0;
    for (int axis = 0; axis < shape->rank; axis++) long_axes += shape->dims[axis] != 1;
    return shape->rank != 0 && long_axes <= 1;
}

static bool is_layer(const rn_call *call) {
    return is_among(call->op->name, LAYERS) ||
           (call->op == &rn_op_gather && rn_call_tensor(call, 0)->shape.rank == 2 &&
            rn_dtype_in(call->dtype, RN_FLOATS));
}

static void note_dependence(const search *s, const rn_node *node) {
    unsigned note = node->kind == RN_NODE_CONSTANT || node->kind == RN_NODE_OP ? 0 : VARIES;
    if (node->kind == RN_NODE_PARAMETER || node->regions) note = VARIES | LEARNED;
    for (int p = 0; node->kind == RN_NODE_OP && node->call.op->params[p].name; p++)
        for (int i = 0; i < node->call.args[p].tensor_count; i++)
            note |= *note_of(s, node->call.args[p].tensors[i]);
    if (node->kind == RN_NODE_OP &&
        (node->call.op->flags & RN_DRAWS || node->call.op == &rn_op_unsupported))
        note |= VARIES;
    if (node->kind == RN_NODE_OP && note & VARIES && is_layer(&node->call)) note |= LEARNED;
    for (int i = 0; i < node->result_count; i++) s->notes[node->results[i].id] = (uint8_t)note;
}

/* What a constant is to an op that reads it beside the data. */
static unsigned role_beside_data(const rn_call *call, int p, const rn_value *value, unsigned note) {
    const char *param = call->op->params[p].name;
    if (is_layer(call) || (call->op == &rn_op_bias_add && p)) return WEIGHT;
    if (call->op == &rn_op_batch_normalization || call->op == &rn_op_layer_norm)
        return is_among(param, "mean|variance") ? STATISTIC : WEIGHT;
    bool is_affine = call->op == &rn_op_add || call->op == &rn_op_multiply;
    return is_affine && note & LEARNED && is_vector(&value->shape) ? WEIGHT : 0;
}

/* What it is to an op on constants alone, whose result has that role. Batch norm that is spelt out
 * gives `gamma * rsqrt(variance + epsilon)` and `beta - mean * that`, so a role passes through
 * neither a root nor the second term of a difference. */
static unsigned role_among_constants(const rn_call *call, int p, unsigned role) {
    if (call->op == &rn_op_stop_gradient) return STATISTIC;
    if (call->op->flags & RN_MOVES_DATA || call->op == &rn_op_cast) return role;
    bool passes = call->op == &rn_op_add || call->op == &rn_op_multiply ||
                  (!p && (call->op == &rn_op_subtract || call->op == &rn_op_divide));
    return passes ? role : 0;
}

static void pass_roles_back(const search *s, const rn_node *node) {
    const rn_call *call = &node->call;
    unsigned note = 0;
    for (int i = 0; i < node->result_count; i++) note |= s->notes[node->results[i].id];
    for (int p = 0; call->op->params[p].name; p++) {
        for (int i = 0; rn_param_is_tensor(&call->op->params[p]) && i < call->args[p].tensor_count;
             i++) {
            const rn_value *value = call->args[p].tensors[i];
            if (*note_of(s, value) & VARIES) continue;
            *note_of(s, value) |= (uint8_t)(note & VARIES ? role_beside_data(call, p, value, note)
                                                          : role_among_constants(call, p, note));
        }
    }
}

rn_status rn_export_mark_weights(rn_export *e) {
    const rn_graph *graph = e->graph;
    search s = {RN_NEW(&e->arena, uint8_t, graph->ports.count)};
    if (!s.notes) return RN_OUT_OF_MEMORY;
    for (size_t id = 0; id < graph->nodes.count; id++) note_dependence(&s, e->units[id].node);
    size_t found = 0;
    for (size_t id = graph->nodes.count; id--;) {
        const rn_node *node = e->units[id].node;
        const rn_value *value = &node->results->value;
        unsigned note = *note_of(&s, value);
        if (node->kind == RN_NODE_OP) pass_roles_back(&s, node);
        if (node->kind != RN_NODE_CONSTANT || !(note & WEIGHT) || note & STATISTIC ||
            !value->shape.rank || !rn_shape_count(&value->shape) ||
            !rn_dtype_in(value->dtype, RN_FLOATS))
            continue;
        rn_outline_of(e, value)->becomes_variable = true;
        found++;
    }
    return found || graph->variables.count
               ? RN_OK
               : rn_fail(
                     RN_NOT_FOUND,
                     "none of the graph's constants is a weight of a layer; name those to train");
}
