/* The op `gradients`, through which users call automatic differentiation. */
#include "graph/op_table.h"
#include "graph/training/autodiff.h"
#include "ops/gradient.h"

enum { YS, XS, GRAD_YS };

static void build_gradients(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_values ys = rn_call_values(call, YS), xs = rn_call_values(call, XS);
    rn_values seeds = rn_call_values(call, GRAD_YS);
    const rn_value *stacked = NULL;
    /* For a lone y, a list such as [1, 0] is the elements of one tensor. */
    if (!call->args[YS].is_list && seeds.count > 1) {
        stacked = RN_CALL(b, stack, rn_arg_term(call, GRAD_YS));
        seeds = (rn_values){&stacked, 1};
    }
    if (b->status)
        return;
    if (seeds.count && seeds.count != ys.count)
        b->status = rn_refuse("'ys' has %d tensors, and 'grad_ys' has %d", ys.count, seeds.count);
    else
        rn_builder_check(b, rn_graph_differentiate(rn_graph_of(b), ys, seeds.items, xs, out));
    for (int i = 0; i < xs.count; i++)
        if (!out[i])
            out[i] = RN_UNARY(b, zeros_like, xs.items[i]);
}

const rn_op_def rn_op_gradients = {
    .name = "gradients",
    .summary =
        "The gradient of the sum of the ys, each weighted by its grad_ys, for each of the xs; "
        "zeros for one that they do not depend on. Each may be a list or one tensor.",
    .params = RN_PARAMS(RN_FLOAT_LIST("ys", NULL, 0), RN_FLOAT_LIST("xs", NULL, RN_RESULT_EACH),
                        RN_FLOAT_LIST("grad_ys", "none", 0)),
    .results = "list",
    .build = build_gradients,
};
