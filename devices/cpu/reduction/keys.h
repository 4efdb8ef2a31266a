/* Order-preserving keys. Argmax, top-k and sorting turn their elements into i64 keys, so that one
 * code path serves every dtype. A better element has a greater key. NaN has the greatest, and the
 * two zeros have the same. */
#ifndef RN_DEVICES_CPU_REDUCTION_KEYS_H
#define RN_DEVICES_CPU_REDUCTION_KEYS_H

#include <string.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/elementwise/loops.h"

typedef struct rn_cpu_key_format {
    size_t size;       /* of an element */
    rn_cpu_cast widen; /* to an integer's value, or a float's bits */
    int64_t magnitude; /* the bits of a float but for its sign */
    int64_t infinity;  /* the bits of infinity, or 0 for integers */
    int64_t flip;      /* has all the low bits set if the least is wanted */
} rn_cpu_key_format;

/* The base of the kernels that use keys. */
typedef struct rn_cpu_keyed_kernel {
    rn_cpu_kernel base;
    rn_cpu_key_format format;
    bool is_f32;
} rn_cpu_keyed_kernel;

void rn_cpu_describe_keys(rn_cpu_kernel *base, bool wants_least);
/* Gives the keys of `count` elements of x, from `first` on. */
void rn_cpu_load_keys(const rn_cpu_keyed_kernel *kernel, int64_t *keys, const void *x,
                      int64_t first, int64_t count);

/* A float's key is its magnitude with its sign. The mask negates without a branch. */
RN_CPU_INLINE int64_t rn_cpu_float_key(const rn_cpu_key_format *format, int64_t bits) {
    int64_t magnitude = bits & format->magnitude, negative = -(int64_t)(bits != magnitude);
    int64_t key = ((magnitude ^ negative) - negative) ^ format->flip;
    return magnitude > format->infinity ? format->infinity + 1 : key;
}

#endif
