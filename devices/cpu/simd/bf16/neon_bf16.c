/* Products of bf16 on Arm's BFDOT. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_NEON_BF16
#include <arm_neon.h>

#define ISA rn_cpu_pairs_neon
#define LANES 4

typedef float32x4_t vf;

#define vf_zero() vdupq_n_f32(0)
#define vf_add vaddq_f32
#define vf_store vst1q_f32

RN_CPU_INLINE vf vf_add_pair_products(vf sums, const uint32_t *weights, uint32_t pair) {
    return vbfdotq_f32(sums, vreinterpretq_bf16_u32(vld1q_u32(weights)),
                       vreinterpretq_bf16_u32(vdupq_n_u32(pair)));
}

#include "devices/cpu/simd/bf16/kernels.h"
#endif
