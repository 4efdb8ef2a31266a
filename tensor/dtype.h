/* What each dtype is, and how one element is read, written and converted. */
#ifndef RN_TENSOR_DTYPE_H
#define RN_TENSOR_DTYPE_H

#include "base/text.h"

/* Sets of dtypes. */
#define RN_ONLY(dtype) (1U << (dtype))
#define RN_HALVES (RN_ONLY(RN_F16) | RN_ONLY(RN_BF16))
#define RN_FLOATS (RN_HALVES | RN_ONLY(RN_F32) | RN_ONLY(RN_F64))
#define RN_SIGNED (RN_ONLY(RN_I8) | RN_ONLY(RN_I16) | RN_ONLY(RN_I32) | RN_ONLY(RN_I64))
#define RN_UNSIGNED (RN_ONLY(RN_U8) | RN_ONLY(RN_U16) | RN_ONLY(RN_U32) | RN_ONLY(RN_U64))
#define RN_INTEGERS (RN_SIGNED | RN_UNSIGNED)
#define RN_NUMBERS (RN_FLOATS | RN_INTEGERS)
#define RN_BOOLS RN_ONLY(RN_BOOL)
#define RN_ANY_DTYPE (RN_NUMBERS | RN_BOOLS)

static inline bool rn_dtype_in(rn_dtype dtype, unsigned set) {
    return (unsigned)dtype <= RN_BOOL && (RN_ONLY(dtype) & set) != 0;
}

/* Takes "f32" and NumPy's "float32". RN_NO_DTYPE for anything else. */
rn_dtype rn_dtype_from_name(const char *name, size_t length);

/* A set in words: "floats, i32 or i64". */
rn_label rn_dtypes_label(unsigned set);

/* One element, widened: floats in f, signed integers in i, unsigned ones and bool in u. */
typedef union rn_scalar {
    double f;
    int64_t i;
    uint64_t u;
} rn_scalar;

rn_scalar rn_scalar_load(rn_dtype dtype, const void *data, int64_t index);
/* Floats round to nearest even and integers wrap. */
void rn_scalar_store(rn_dtype dtype, void *data, int64_t index, rn_scalar value);
/* The op `cast`: a float saturates to an integer, and NaN gives 0; integers wrap; all but zero is
 * true. The result is a value of `to`, rounded once. */
rn_scalar rn_scalar_cast(rn_scalar value, rn_dtype from, rn_dtype to);
/* Whether an integer or bool dtype holds the value exactly. True for every float dtype. */
bool rn_scalar_fits(rn_scalar value, rn_dtype from, rn_dtype to);
rn_label rn_scalar_label(rn_scalar value, rn_dtype dtype);

#endif
