/* The operations that NEON has with or without its dot product. */
#ifndef RN_DEVICES_CPU_SIMD_INTEGER_NEON_H
#define RN_DEVICES_CPU_SIMD_INTEGER_NEON_H

#include <arm_neon.h>

#define LANES 4
#define PANEL_VECTORS 4
#define SIGNED_ACTIVATIONS true
#define SHORT_PARTIALS false

typedef int32x4_t vi;

#define AS_BYTES vreinterpretq_s8_s32

#define vi_set vdupq_n_s32
#define vi_load(p) vreinterpretq_s32_s8(vld1q_s8((const void *)(p)))
#define vi_store(p, a) vst1q_s8((void *)(p), AS_BYTES(a))
#define vi_total(partial) (partial)

/* Unsigned lanes wrap, where the overflow of signed ones would be undefined. */
RN_CPU_INLINE vi vi_add(vi a, vi b) {
    return vreinterpretq_s32_u32(vaddq_u32(vreinterpretq_u32_s32(a), vreinterpretq_u32_s32(b)));
}

#endif
