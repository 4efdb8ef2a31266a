/* Reductions over the rows of all ranks, built from those over a rank's own and all_reduce, as
 * synchronised batch norm builds its statistics. Numbers travel as f64, so counts stay exact. */
#include "graph/rows/reductions.h"

#include "ops/gradient.h"

enum { INPUT, AXIS, KEEPDIMS, MOST_SUMS = 2 };

/* Replaces each value by its sum over the shares, as f64, in one exchange. all_reduce gives a mean,
 * whose rounding is undone for integers. */
static void sum_all(const rn_ranks *r, const rn_value **values, int count) {
    rn_builder *b = r->b;
    const rn_value *wide[MOST_SUMS];
    for (int i = 0; i < count; i++)
        wide[i] = rn_cast(b, values[i], RN_F64);
    rn_results means = rn_apply(b, &rn_op_all_reduce, RN_TERMS(RN_VALS(wide, count)));
    for (int i = 0; means.values && i < count; i++) {
        const rn_value *sum = rn_mul(b, means.values[i], r->shares);
        bool is_real = values[i] && rn_dtype_in(values[i]->dtype, RN_FLOATS);
        values[i] = is_real ? sum : RN_UNARY(b, round, sum);
    }
}

const rn_value *rn_sum_across_ranks(const rn_ranks *r, const rn_value *value) {
    rn_dtype dtype = value ? value->dtype : RN_NO_DTYPE;
    sum_all(r, &value, 1);
    return rn_cast(r->b, value, dtype);
}

static const rn_value *reduce(const rn_ranks *r, const rn_call *call, const rn_op_def *op,
                              const rn_value *x, rn_term keepdims) {
    return rn_apply_first(r->b, op, RN_TERMS(RN_VAL(x), rn_arg_term(call, AXIS), keepdims));
}

static const rn_value *size_of(rn_builder *b, const rn_value *x) {
    return RN_CALL(b, size, RN_VAL(x), RN_TYPE(RN_I64));
}

/* These three keep the reduced axes, and work in at least f32. */
static const rn_value *sum_of(const rn_ranks *r, const rn_call *call, const rn_value *x) {
    return rn_sum_across_ranks(r, reduce(r, call, &rn_op_reduce_sum, x, RN_FLAG(true)));
}

static const rn_value *mean_of(const rn_ranks *r, const rn_call *call, const rn_value *x) {
    rn_builder *b = r->b;
    if (!x)
        return NULL;
    const rn_value *wide = rn_dtype_in(x->dtype, RN_FLOATS) ? x : rn_cast(b, x, RN_I64);
    const rn_value *sum = reduce(r, call, &rn_op_reduce_sum, wide, RN_FLAG(true));
    const rn_value *both[] = {sum, size_of(b, x)};
    sum_all(r, both, 2);
    const rn_value *count = rn_div(b, both[1], rn_cast(b, size_of(b, sum), RN_F64));
    return rn_cast(b, rn_div(b, both[0], count), x->dtype);
}

/* An all-gather, by summing tensors that each hold one rank's result among zeros, and then the same
 * reduction over the ranks. */
static const rn_value *extreme_of(const rn_ranks *r, const rn_call *call, const rn_op_def *op,
                                  const rn_value *x) {
    rn_builder *b = r->b;
    const rn_value *own = reduce(r, call, op, x, RN_FLAG(true));
    const rn_value *flat = RN_CALL(b, reshape, RN_VAL(own), RN_INTS(((int64_t[]){1, -1}), 2));
    const int64_t paddings[] = {r->rank, r->count - 1 - r->rank, 0, 0};
    const rn_value *placed =
        RN_CALL(b, pad, RN_VAL(rn_cast(b, flat, RN_F64)), RN_INTS(paddings, 4));
    const rn_value *all = rn_times(b, RN_UNARY(b, all_reduce, placed), r->count);
    if (!all)
        return NULL;
    all =
        rn_cast(b, rn_dtype_in(own->dtype, RN_FLOATS) ? all : RN_UNARY(b, round, all), own->dtype);
    const rn_value *result = rn_apply_first(b, op, RN_TERMS(RN_VAL(all), RN_INT(0)));
    return RN_CALL(b, reshape, RN_VAL(result), RN_VAL(RN_UNARY(b, shape, own)));
}

typedef void reducer(const rn_ranks *r, const rn_call *call, const rn_value *x,
                     const rn_value **out);

static void build_sum(const rn_ranks *r, const rn_call *call, const rn_value *x,
                      const rn_value **out) {
    bool counts = call->op == &rn_op_count_nonzero;
    *out = sum_of(r, call, counts ? rn_cast(r->b, rn_cast(r->b, x, RN_BOOL), RN_I64) : x);
}

static void build_mean(const rn_ranks *r, const rn_call *call, const rn_value *x,
                       const rn_value **out) {
    *out = mean_of(r, call, x);
}

/* `moments` has two results, and the others only the last of them. */
static void build_spread(const rn_ranks *r, const rn_call *call, const rn_value *x,
                         const rn_value **out) {
    *out = mean_of(r, call, x);
    const rn_value *variance = mean_of(r, call, RN_BINARY(r->b, squared_difference, x, *out));
    if (call->op == &rn_op_reduce_std) {
        /* As in the op itself, equal elements have the gradient 0. */
        const rn_value *is_zero = RN_BINARY(r->b, equal, variance, rn_like(r->b, x, 0));
        const rn_value *safe = rn_select(r->b, is_zero, rn_like(r->b, x, 1), variance);
        variance = rn_select(r->b, is_zero, rn_like(r->b, x, 0), RN_UNARY(r->b, sqrt, safe));
    }
    out[call->result_count - 1] = variance;
}

static void build_extreme(const rn_ranks *r, const rn_call *call, const rn_value *x,
                          const rn_value **out) {
    *out = extreme_of(r, call, call->op, x);
}

static void build_logsumexp(const rn_ranks *r, const rn_call *call, const rn_value *x,
                            const rn_value **out) {
    rn_builder *b = r->b;
    const rn_value *most = extreme_of(r, call, &rn_op_reduce_max, RN_UNARY(b, stop_gradient, x));
    const rn_value *shift = rn_only_where(b, RN_UNARY(b, is_finite, most), most);
    const rn_value *sum = sum_of(r, call, RN_UNARY(b, exp, rn_sub(b, x, shift)));
    *out = rn_add(b, RN_UNARY(b, log, sum), shift);
}

static reducer *reducer_of(const rn_op_def *op) {
    static const struct {
        const rn_op_def *op;
        reducer *build;
    } reducers[] = {
        {&rn_op_reduce_sum, build_sum},
        {&rn_op_count_nonzero, build_sum},
        {&rn_op_reduce_mean, build_mean},
        {&rn_op_moments, build_spread},
        {&rn_op_reduce_std, build_spread},
        {&rn_op_reduce_variance, build_spread},
        {&rn_op_reduce_max, build_extreme},
        {&rn_op_reduce_min, build_extreme},
        {&rn_op_reduce_all, build_extreme},
        {&rn_op_reduce_any, build_extreme},
        {&rn_op_reduce_logsumexp, build_logsumexp},
    };
    for (size_t i = 0; i < RN_COUNT(reducers); i++)
        if (reducers[i].op == op)
            return reducers[i].build;
    return NULL;
}

bool rn_can_reduce_across_ranks(const rn_op_def *op) {
    return reducer_of(op) != NULL;
}

/* The reduced axes now have size 1, so a sum over them only drops them, unless they are kept. */
void rn_reduce_across_ranks(const rn_ranks *r, const rn_call *call, const rn_value **out) {
    reducer_of(call->op)(r, call, rn_widen(r->b, rn_call_tensor(call, INPUT)), out);
    for (int i = 0; i < call->result_count && !r->b->status; i++) {
        const rn_op_def *op = out[i]->dtype == RN_BOOL ? &rn_op_reduce_any : &rn_op_reduce_sum;
        out[i] = reduce(r, call, op, out[i], rn_arg_term(call, KEEPDIMS));
    }
}
