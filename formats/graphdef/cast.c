/* TensorFlow's Cast, where it differs from runnel's. */
#include "formats/graphdef/table.h"
#include "ops/formula.h"
#include "tensor/dtype.h"

/* How many elements TensorFlow 2.19 converts at once on x86-64, found by casting 1 to 1,001 of
 * them. Those are clipped to a narrow integer, and the ones that are left over wrap round. */
static int64_t vector_length(rn_dtype from) {
    return from == RN_F32 ? 32 : from == RN_F64 ? 16 : 8;
}

static bool fills_vectors(const rn_value *x) {
    int64_t length = vector_length(x->dtype), known = 1;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] >= 0)
            known = known * (x->shape.dims[axis] % length) % length;
    return !known;
}

/* TensorFlow leaves a float that does not fit to the processor, and models come to rely on what
 * x86-64 gives. runnel's own `cast` saturates. */
static rn_term to_integer(rn_tf_call *c, const rn_value *x, rn_dtype dtype) {
    rn_term wide = RN_VAL(rn_widen(c->b, x));
    bool is_long = rn_dtype_size(dtype) == 8 || dtype == RN_U32;
    rn_term whole = rn_eval_def(&c->scope, dtype == RN_U64 ? "converted_to_u64" : "converted",
                                RN_TERMS(wide, RN_TYPE(is_long ? RN_I64 : RN_I32)));
    if (rn_dtype_size(dtype) >= 4)
        return RN_VAL(rn_cast(c->b, rn_eval_tensor(&c->scope, whole), dtype));
    rn_term length = fills_vectors(x) ? RN_NONE : RN_INT(vector_length(x->dtype));
    return rn_eval_def(&c->scope, "narrowed", RN_TERMS(whole, RN_TYPE(dtype), length));
}

/* With the attribute "Truncate", a float that was rounded away from zero is moved back by one unit
 * in the last place. */
static rn_term to_float(rn_tf_call *c, const rn_value *x, rn_dtype dtype) {
    rn_term y = RN_VAL(RN_CALL(c->b, cast, RN_VAL(x), RN_TYPE(dtype)));
    if (!rn_tf_number(c, "Truncate", 0) || rn_dtype_size(dtype) >= rn_dtype_size(x->dtype))
        return y;
    int precision = dtype == RN_F32 ? 24 : dtype == RN_F16 ? 11 : 8;
    return rn_eval_def(&c->scope, "truncated", RN_TERMS(RN_VAL(x), y, RN_INT(precision)));
}

void rn_tf_build_cast(rn_tf_call *c) {
    const rn_value *x = rn_tf_input(c, 0);
    rn_dtype dtype = rn_tf_dtype(rn_tf_number(c, "DstT", 0));
    if (!x || !dtype || dtype == RN_BOOL || !rn_dtype_in(x->dtype, RN_FLOATS))
        rn_tf_give(c, RN_CALL(c->b, cast, RN_VAL(x), rn_tf_term(c, "DstT")));
    else if (rn_dtype_in(dtype, RN_INTEGERS))
        rn_tf_give_term(c, to_integer(c, x, dtype));
    else
        rn_tf_give_term(c, to_float(c, x, dtype));
}
