/* 8-bit dot products on NEON, from widening multiplications. plain.c says what each
 * operation means. */
#include "devices/cpu/integer/isa.h"

#ifdef RN_CPU_ARM64
#include "devices/cpu/simd/integer/neon.h"

#define ISA rn_cpu_integer_neon
#define ISA_NAME "NEON"

RN_CPU_INLINE vi vi_dot(vi partial, vi a, vi b) {
    int16x8_t low = vmull_s8(vget_low_s8(AS_BYTES(a)), vget_low_s8(AS_BYTES(b)));
    int16x8_t high = vmull_high_s8(AS_BYTES(a), AS_BYTES(b));
    return vi_add(partial, vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(high)));
}

#include "devices/cpu/simd/integer/kernels.h"
#endif
