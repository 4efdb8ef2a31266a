/* Dynamic loss scaling: the backward pass starts from a large number in place of 1, and the
 * gradients are divided by it. The number is halved when a gradient overflows, and doubled after a
 * streak of steps in which none does. */
#include "graph/training/loss_scale.h"

#include "ops/formula.h"

/* A scale of 0 or infinity could never recover. These are f16's smallest number, and a number that
 * leaves half of f32's exponents to the gradients. */
#define LEAST_SCALE 0x1p-24
#define MOST_SCALE 0x1p64

const rn_value *rn_all_finite(rn_builder *b, rn_values tensors) {
    const rn_value *all = NULL;
    for (int i = 0; i < tensors.count; i++) {
        const rn_value *one = RN_UNARY(b, reduce_all, RN_UNARY(b, is_finite, tensors.items[i]));
        all = i ? RN_BINARY(b, logical_and, all, one) : one;
    }
    return all;
}

const rn_value *rn_unscale(rn_builder *b, const rn_value *gradient, const rn_value *scale) {
    const rn_value *wide = rn_widen(b, gradient);
    return wide ? rn_div(b, wide, rn_cast(b, scale, wide->dtype)) : NULL;
}

void rn_adjust_loss_scale(rn_builder *b, const rn_value *scale, const rn_value *streak,
                          const rn_value *is_finite, rn_term period, const rn_value **out_updates) {
    if (period.kind == RN_TERM_VALUE)
        period.value = rn_cast(b, period.value, RN_I64);
    const rn_value *longer = rn_only_where(b, is_finite, rn_plus(b, streak, 1));
    const rn_value *goes_on = RN_CALL(b, less, RN_VAL(longer), period);
    const rn_value *grown = RN_CALL(b, minimum, RN_VAL(rn_times(b, scale, 2)), RN_REAL(MOST_SCALE));
    const rn_value *shrunk =
        RN_CALL(b, maximum, RN_VAL(rn_times(b, scale, 0.5)), RN_REAL(LEAST_SCALE));
    const rn_value *next = rn_select(b, is_finite, rn_select(b, goes_on, scale, grown), shrunk);
    out_updates[0] = RN_BINARY(b, assign, scale, next);
    out_updates[1] = RN_BINARY(b, assign, streak, rn_only_where(b, goes_on, longer));
}
