/* Shorthands for writing one op in terms of others. */
#include "ops/formula.h"

const rn_value *rn_neg(rn_builder *b, const rn_value *x) {
    return RN_UNARY(b, negative, x);
}

const rn_value *rn_add(rn_builder *b, const rn_value *x, const rn_value *y) {
    return RN_BINARY(b, add, x, y);
}

const rn_value *rn_sub(rn_builder *b, const rn_value *x, const rn_value *y) {
    return RN_BINARY(b, subtract, x, y);
}

const rn_value *rn_mul(rn_builder *b, const rn_value *x, const rn_value *y) {
    return RN_BINARY(b, multiply, x, y);
}

const rn_value *rn_div(rn_builder *b, const rn_value *x, const rn_value *y) {
    return RN_BINARY(b, divide, x, y);
}

const rn_value *rn_select(rn_builder *b, const rn_value *condition, const rn_value *if_true,
                          const rn_value *if_false) {
    return RN_CALL(b, select, RN_VAL(condition), RN_VAL(if_true), RN_VAL(if_false));
}

const rn_value *rn_cast(rn_builder *b, const rn_value *x, rn_dtype dtype) {
    return !x || x->dtype == dtype ? x : RN_CALL(b, cast, RN_VAL(x), RN_TYPE(dtype));
}

const rn_value *rn_widen(rn_builder *b, const rn_value *x) {
    return x && rn_dtype_in(x->dtype, RN_HALVES) ? rn_cast(b, x, RN_F32) : x;
}

static const rn_value *scalar(rn_builder *b, rn_scalar number, rn_dtype from, rn_dtype to) {
    _Alignas(rn_scalar) unsigned char element[sizeof(rn_scalar)];
    rn_scalar_store(to, element, 0, rn_scalar_cast(number, from, to));
    return rn_constant_value(b, to, &(rn_shape){0}, element);
}

const rn_value *rn_real(rn_builder *b, rn_dtype dtype, double number) {
    return scalar(b, (rn_scalar){.f = number}, RN_F64, dtype);
}

const rn_value *rn_integer(rn_builder *b, rn_dtype dtype, int64_t number) {
    return scalar(b, (rn_scalar){.i = number}, RN_I64, dtype);
}

const rn_value *rn_like(rn_builder *b, const rn_value *like, double number) {
    return like ? rn_real(b, like->dtype, number) : NULL;
}

const rn_value *rn_real_arg(rn_builder *b, const rn_call *call, int param, rn_dtype dtype) {
    const rn_value *x = rn_call_tensor(call, param);
    if (!x)
        return rn_real(b, dtype, call->args[param].real);
    if (x->shape.rank != 0)
        x = RN_CALL(b, reshape, RN_VAL(x), RN_INTS(x->shape.dims, 0));
    return rn_cast(b, RN_UNARY(b, stop_gradient, x), dtype);
}

const rn_value *rn_times(rn_builder *b, const rn_value *x, double factor) {
    return factor == 1 ? x : rn_mul(b, x, rn_like(b, x, factor));
}

const rn_value *rn_plus(rn_builder *b, const rn_value *x, double term) {
    return rn_add(b, x, rn_like(b, x, term));
}

const rn_value *rn_one_minus(rn_builder *b, const rn_value *x) {
    return rn_sub(b, rn_like(b, x, 1), x);
}

const rn_value *rn_only_where(rn_builder *b, const rn_value *condition, const rn_value *x) {
    return rn_select(b, condition, x, rn_like(b, x, 0));
}

bool rn_is_known_number(const rn_value *x) {
    return x->data && !x->symbols && rn_shape_count(&x->shape) == 1;
}

bool rn_is_number(const rn_value *x, double number) {
    if (!rn_is_known_number(x))
        return false;
    return rn_scalar_cast(rn_scalar_load(x->dtype, x->data, 0), x->dtype, RN_F64).f == number;
}
