/* Shorthands for writing one op in terms of others. They work on any builder, and like its own
 * functions they pass NULL on after a failure. */
#ifndef RN_OPS_FORMULA_H
#define RN_OPS_FORMULA_H

#include "ops/builder.h"
#include "ops/table.h"

#define RN_UNARY(b, op, x) RN_CALL(b, op, RN_VAL(x))
#define RN_BINARY(b, op, x, y) RN_CALL(b, op, RN_VAL(x), RN_VAL(y))

const rn_value *rn_neg(rn_builder *b, const rn_value *x);
const rn_value *rn_add(rn_builder *b, const rn_value *x, const rn_value *y);
const rn_value *rn_sub(rn_builder *b, const rn_value *x, const rn_value *y);
const rn_value *rn_mul(rn_builder *b, const rn_value *x, const rn_value *y);
const rn_value *rn_div(rn_builder *b, const rn_value *x, const rn_value *y);
const rn_value *rn_select(rn_builder *b, const rn_value *condition, const rn_value *if_true,
                          const rn_value *if_false);
/* Gives `x` itself if it has that dtype. */
const rn_value *rn_cast(rn_builder *b, const rn_value *x, rn_dtype dtype);
/* Converts f16 and bf16 to f32, so that a formula of several steps is rounded only at its end. */
const rn_value *rn_widen(rn_builder *b, const rn_value *x);

/* A scalar constant, converted as `cast` would. */
const rn_value *rn_real(rn_builder *b, rn_dtype dtype, double number);
const rn_value *rn_integer(rn_builder *b, rn_dtype dtype, int64_t number);
/* A scalar constant in the dtype of `like`. */
const rn_value *rn_like(rn_builder *b, const rn_value *like, double number);
/* A REAL argument as a scalar, through which no gradient passes. */
const rn_value *rn_real_arg(rn_builder *b, const rn_call *call, int param, rn_dtype dtype);

/* x * factor, x + term, 1 - x, and x where the condition holds but 0 elsewhere. */
const rn_value *rn_times(rn_builder *b, const rn_value *x, double factor);
const rn_value *rn_plus(rn_builder *b, const rn_value *x, double term);
const rn_value *rn_one_minus(rn_builder *b, const rn_value *x);
const rn_value *rn_only_where(rn_builder *b, const rn_value *condition, const rn_value *x);

/* Whether `x` is one element whose value is known. */
bool rn_is_known_number(const rn_value *x);
/* Whether `x` is one element that is known to equal `number`. */
bool rn_is_number(const rn_value *x, double number);

#endif
