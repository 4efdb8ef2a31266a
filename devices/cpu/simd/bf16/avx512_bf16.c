/* Products of bf16 on AVX-512 BF16's VDPBF16PS. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_AVX512_BF16
#include <immintrin.h>

#ifndef ISA /* the tests compile this file again under another name, over emulated intrinsics */
#define ISA rn_cpu_pairs_avx512
#endif
#define LANES 16

typedef __m512 vf;

#define vf_zero() _mm512_set1_ps(0)
#define vf_add _mm512_add_ps
#define vf_store _mm512_storeu_ps

RN_CPU_INLINE vf vf_add_pair_products(vf sums, const uint32_t *weights, uint32_t pair) {
    union {
        __m512i words;
        __m512bh halves;
    } a = {_mm512_loadu_si512(weights)}, b = {_mm512_set1_epi32((int)pair)};
    return _mm512_dpbf16_ps(sums, a.halves, b.halves);
}

#include "devices/cpu/simd/bf16/kernels.h"
#endif
