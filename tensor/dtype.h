/* Sets of dtypes, and loading, storing and casting one element. */
#ifndef RN_TENSOR_DTYPE_H
#define RN_TENSOR_DTYPE_H

#include "base/text.h"

/* A set of dtypes is a bit mask. */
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

/* Accepts "f32" and NumPy's "float32". Returns RN_NO_DTYPE for an unknown name. */
rn_dtype rn_dtype_from_name(const char *name, size_t length);

/* Describes a set in words, such as "floats, i32 or i64". */
rn_label rn_dtypes_label(unsigned set);

/* One element, widened to 64 bits. Floats use f, signed integers i, and unsigned ones and bool
 * u. */
typedef union rn_scalar {
    double f;
    int64_t i;
    uint64_t u;
} rn_scalar;

rn_scalar rn_scalar_load(rn_dtype dtype, const void *data, int64_t index);
/* Floats round to nearest even and integers wrap. */
void rn_scalar_store(rn_dtype dtype, void *data, int64_t index, rn_scalar value);
/* Converts as the op `cast` does. From a float to an integer it saturates, and NaN becomes 0.
 * Between integers it wraps. To bool, anything but zero is true. The result is rounded only
 * once. */
rn_scalar rn_scalar_cast(rn_scalar value, rn_dtype from, rn_dtype to);
/* Returns whether `to` holds the value exactly. A float dtype always counts as holding it. */
bool rn_scalar_fits(rn_scalar value, rn_dtype from, rn_dtype to);
rn_label rn_scalar_label(rn_scalar value, rn_dtype dtype);

#endif
