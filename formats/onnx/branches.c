/* ONNX's If, which becomes a cond, or just one of its branches where the other cannot run. */
#include "graph/control.h"

#include "formats/onnx/expansion.h"

typedef struct branches {
    rn_onnx_call *n;
    const rn_value **firsts; /* what the branch that came first gave, before it was packed */
    /* If a branch has a node that is wrong for its operands: the error, and which branch. */
    const char *fault;
    bool fault_is_in_then;
} branches;

static rn_status import_branch(rn_onnx_call *n, bool is_then, const rn_value **out) {
    return rn_onnx_import_subgraph(n->node, is_then ? "then_branch" : "else_branch", (rn_values){0},
                                   n->node->output_count, out);
}

static rn_status build_branch(branches *all, bool is_then, const rn_value **out) {
    rn_onnx_node *node = all->n->node;
    const char *earlier_fault = node->doubts.fault;
    RN_TRY(import_branch(all->n, is_then, out));
    if (node->doubts.fault && !earlier_fault) {
        all->fault = node->doubts.fault;
        all->fault_is_in_then = is_then;
        return rn_fail(RN_INVALID_ARGUMENT, "%s", all->fault);
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!all->firsts[i])
            all->firsts[i] = out[i];
        out[i] = rn_onnx_to_list(all->n, out[i], all->firsts[i]);
    }
    return all->n->b->status;
}

static rn_status build_then(rn_graph *graph, void *all, const rn_value *const *variables,
                            const rn_value **out) {
    (void)graph;
    (void)variables;
    return build_branch(all, true, out);
}

static rn_status build_else(rn_graph *graph, void *all, const rn_value *const *variables,
                            const rn_value **out) {
    (void)graph;
    (void)variables;
    return build_branch(all, false, out);
}

/* Gives the sound branch, and a check that the condition chooses it. */
static void keep_sound_branch(const branches *all, const rn_value *condition,
                              const rn_value **results) {
    rn_onnx_call *n = all->n;
    n->node->doubts.fault = NULL;
    n->b->status = RN_OK;
    n->b->status = import_branch(n, !all->fault_is_in_then, results);
    if (all->fault_is_in_then)
        condition = RN_UNARY(n->b, logical_not, condition);
    const rn_value *check = RN_CALL(n->b, assert, RN_VAL(condition), RN_STRING(all->fault));
    for (int i = 0; !n->b->status && i < n->node->output_count; i++) {
        const rn_value *x = results[i], *packed = rn_onnx_to_list(n, x, x);
        packed = RN_CALL(n->b, with_dependencies, RN_VAL(packed), RN_VALS(&check, 1));
        results[i] = rn_onnx_from_list(n, packed, x, x);
    }
}

static void build_cond(rn_onnx_call *n, const rn_value *condition, const rn_value **results) {
    int count = n->node->output_count;
    branches all = {.n = n, .firsts = rn_new_values(n->b, count)};
    if (!all.firsts)
        return;
    rn_graph_add_cond(rn_graph_of(n->b), condition, build_then, build_else, &all, count, results);
    for (int i = 0; !n->b->status && i < count; i++)
        results[i] = rn_onnx_from_list(n, results[i], all.firsts[i], all.firsts[i]);
    if (all.fault && n->b->status == RN_INVALID_ARGUMENT)
        keep_sound_branch(&all, condition, results);
}

/* A branch may be wrong for the shapes that the model declares, and is then never taken. If the
 * condition is known at load, as one on shapes is, the other branch is not even imported. */
rn_term rn_onnx_branch(rn_onnx_call *n) {
    const rn_value *condition = rn_onnx_tensor_argument(n, "condition");
    int count = n->node->output_count;
    const rn_value **results = rn_new_values(n->b, count);
    if (!results || !condition)
        return RN_NONE;
    if (rn_onnx_assume_number(n, condition, "chosen the branch of an If"))
        n->b->status = import_branch(n, !rn_is_number(condition, 0), results);
    else if (count)
        build_cond(n, condition, results);
    return RN_VALS(results, count);
}
