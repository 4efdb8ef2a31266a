/* The layer of 8-bit dot products, in plain C. This file also defines what each operation means on
 * the other instruction sets. vi is a vector of LANES lanes, each an i32 or a quad of bytes. */
#include <string.h>

#include "devices/cpu/integer/isa.h"

#define ISA rn_cpu_integer_plain
#define ISA_NAME "plain C"
#define LANES 4
#define PANEL_VECTORS 1 /* in each row of the register tile */
/* Whether the first factor of vi_dot is signed, like the second. */
#define SIGNED_ACTIVATIONS false
/* Whether a partial sum is two halves of 16 bits, each for two bytes of the quad. The caller must
 * then see to it that they do not overflow. */
#define SHORT_PARTIALS false

typedef struct vi {
    uint32_t lane[LANES];
} vi;

RN_CPU_INLINE vi vi_set(int32_t x) {
    vi a;
    for (int i = 0; i < LANES; i++)
        a.lane[i] = (uint32_t)x;
    return a;
}

RN_CPU_INLINE vi vi_load(const void *p) {
    vi a;
    memcpy(&a, p, sizeof a);
    return a;
}

RN_CPU_INLINE void vi_store(void *p, vi a) {
    memcpy(p, &a, sizeof a);
}

RN_CPU_INLINE vi vi_add(vi a, vi b) {
    for (int i = 0; i < LANES; i++)
        a.lane[i] += b.lane[i];
    return a;
}

/* Adds the dot product of two quads to the partial sum in each lane. vi_set(0) starts one. */
RN_CPU_NOINLINE vi vi_dot(vi partial, vi a, vi b) {
    uint8_t left[sizeof a];
    int8_t right[sizeof b];
    int16_t products[sizeof a];
    memcpy(left, &a, sizeof a);
    memcpy(right, &b, sizeof b);
    for (size_t i = 0; i < sizeof a; i++)
        products[i] = (int16_t)(left[i] * right[i]);
    for (size_t i = 0; i < LANES; i++) {
        const int16_t *quad = products + RN_CPU_QUAD * i;
        partial.lane[i] += (uint32_t)(quad[0] + quad[1] + quad[2] + quad[3]);
    }
    return partial;
}

/* The partial sums as i32. */
RN_CPU_INLINE vi vi_total(vi partial) {
    return partial;
}

#include "devices/cpu/simd/integer/kernels.h"
