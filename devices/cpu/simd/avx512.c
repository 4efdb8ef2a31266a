/* The portable SIMD layer on AVX-512. plain.c says what each operation means. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_X86_64
#include <immintrin.h>

#ifndef ISA /* the tests compile this file again under another name, over emulated intrinsics */
#define ISA rn_cpu_isa_avx512
#endif
#define ISA_NAME "AVX-512"
#define LANES 16
#define PANEL_VECTORS 4
#define ONLY_COMMON_FUNCTIONS /* To keep the library small, the others are AVX2's. */

typedef __m512 vf;
typedef __m512d vd;
typedef __mmask16 vmask;

#define vf_set _mm512_set1_ps
#define vf_load _mm512_loadu_ps
#define vf_store _mm512_storeu_ps
#define vf_add _mm512_add_ps
#define vf_sub _mm512_sub_ps
#define vf_mul _mm512_mul_ps
#define vf_div _mm512_div_ps
#define vf_fma _mm512_fmadd_ps
#define vf_sqrt _mm512_sqrt_ps
#define vf_max _mm512_max_ps
#define vf_min _mm512_min_ps
#define vf_and _mm512_and_ps
#define vf_or _mm512_or_ps
#define vf_xor _mm512_xor_ps

#define vd_set _mm512_set1_pd
#define vd_load _mm512_loadu_pd
#define vd_store _mm512_storeu_pd
#define vd_add _mm512_add_pd
#define vd_sub _mm512_sub_pd
#define vd_mul _mm512_mul_pd
#define vd_div _mm512_div_pd
#define vd_fma _mm512_fmadd_pd
#define vd_sqrt _mm512_sqrt_pd
#define vd_max _mm512_max_pd
#define vd_min _mm512_min_pd
#define vd_total _mm512_reduce_add_pd

#define AS_BITS _mm512_castps_si512
#define AS_FLOATS _mm512_castsi512_ps

RN_CPU_INLINE vmask first_lanes(int count) {
    return (vmask)((1U << count) - 1);
}

RN_CPU_INLINE vf vf_load_part(const float *p, int count, vf rest) {
    return _mm512_mask_loadu_ps(rest, first_lanes(count), p);
}

RN_CPU_INLINE void vf_store_part(float *p, int count, vf a) {
    _mm512_mask_storeu_ps(p, first_lanes(count), a);
}

RN_CPU_INLINE vd vd_load_part(const double *p, int count, vd rest) {
    return _mm512_mask_loadu_pd(rest, (__mmask8)first_lanes(count), p);
}

RN_CPU_INLINE void vd_store_part(double *p, int count, vd a) {
    _mm512_mask_storeu_pd(p, (__mmask8)first_lanes(count), a);
}

RN_CPU_INLINE vf vf_floor(vf a) {
    return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEG_INF);
}
RN_CPU_INLINE vf vf_ceil(vf a) {
    return _mm512_roundscale_ps(a, _MM_FROUND_TO_POS_INF);
}
RN_CPU_INLINE vf vf_round(vf a) {
    return _mm512_roundscale_ps(a, _MM_FROUND_TO_NEAREST_INT);
}

RN_CPU_INLINE vmask vf_less(vf a, vf b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}
RN_CPU_INLINE vmask vf_is_nan(vf a) {
    return _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q);
}
RN_CPU_INLINE bool vmask_all(vmask m) {
    return m == 0xffff;
}
RN_CPU_INLINE vf vf_select(vmask m, vf if_true, vf if_false) {
    return _mm512_mask_blend_ps(m, if_false, if_true);
}

RN_CPU_INLINE vf vf_add_bits(vf a, vf b) {
    return AS_FLOATS(_mm512_add_epi32(AS_BITS(a), AS_BITS(b)));
}
RN_CPU_INLINE vf vf_sub_bits(vf a, vf b) {
    return AS_FLOATS(_mm512_sub_epi32(AS_BITS(a), AS_BITS(b)));
}
#define vf_shift_left(a, count) AS_FLOATS(_mm512_slli_epi32(AS_BITS(a), count))
#define vf_shift_right(a, count) AS_FLOATS(_mm512_srli_epi32(AS_BITS(a), count))

#define vf_as_vd _mm512_castps_pd
#define vd_as_vf _mm512_castpd_ps
/* A mask of doubles has its eight spare bits set, for vmask_all. */
#define vd_less(a, b) ((vmask)(0xff00 | _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ)))
#define vd_is_nan(a) ((vmask)(0xff00 | _mm512_cmp_pd_mask(a, a, _CMP_UNORD_Q)))
#define vd_select(m, if_true, if_false) _mm512_mask_blend_pd((__mmask8)(m), if_false, if_true)
#define vd_shift_left(a, count) vf_as_vd(AS_FLOATS(_mm512_slli_epi64(AS_BITS(vd_as_vf(a)), count)))
#define vd_shift_right(a, count) vf_as_vd(AS_FLOATS(_mm512_srli_epi64(AS_BITS(vd_as_vf(a)), count)))

/* The permutations for the two zips. Indices from 16 up pick lanes of b. */
static const int32_t zipped_lanes[2][LANES] = {
    {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23},
    {8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31},
};

RN_CPU_INLINE vf vf_zip_low(vf a, vf b) {
    return _mm512_permutex2var_ps(a, _mm512_loadu_si512(zipped_lanes[0]), b);
}

RN_CPU_INLINE vf vf_zip_high(vf a, vf b) {
    return _mm512_permutex2var_ps(a, _mm512_loadu_si512(zipped_lanes[1]), b);
}

RN_CPU_INLINE vd vf_widen_low(vf a) {
    return _mm512_cvtps_pd(_mm512_castps512_ps256(a));
}
RN_CPU_INLINE vd vf_widen_high(vf a) {
    return _mm512_cvtps_pd(_mm512_extractf32x8_ps(a, 1));
}
RN_CPU_INLINE vf vd_narrow(vd low, vd high) {
    vf widened = _mm512_castps256_ps512(_mm512_cvtpd_ps(low));
    return _mm512_insertf32x8(widened, _mm512_cvtpd_ps(high), 1);
}

RN_CPU_INLINE vf vf_from_int(vf a) {
    return _mm512_cvtepi32_ps(AS_BITS(a));
}
RN_CPU_INLINE vf vf_add_byte_products(vf sums, vf codes, vf x) {
    return AS_FLOATS(
        _mm512_add_epi16(AS_BITS(sums), _mm512_maddubs_epi16(AS_BITS(codes), AS_BITS(x))));
}
RN_CPU_INLINE vf vf_byte_products_total(vf sums) {
    return _mm512_cvtepi32_ps(_mm512_madd_epi16(AS_BITS(sums), _mm512_set1_epi16(1)));
}

RN_CPU_INLINE vf vf_to_int(vf a) {
    return AS_FLOATS(_mm512_cvttps_epi32(a));
}
RN_CPU_INLINE vf vf_load_u8(const uint8_t *p) {
    return AS_FLOATS(_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)p)));
}
RN_CPU_INLINE vf vf_load_i8(const uint8_t *p) {
    return AS_FLOATS(_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)p)));
}
RN_CPU_INLINE void vf_store_bytes(uint8_t *p, vf a, vf b) {
    _mm_storeu_si128((void *)p, _mm512_cvtepi32_epi8(AS_BITS(a)));
    _mm_storeu_si128((void *)(p + LANES), _mm512_cvtepi32_epi8(AS_BITS(b)));
}

RN_CPU_INLINE vf vf_load_f16(const uint16_t *p) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)p));
}

RN_CPU_INLINE void vf_store_f16(uint16_t *p, vf a) {
    _mm256_storeu_si256((void *)p, _mm512_maskz_cvtps_ph(0xffff, a, _MM_FROUND_TO_NEAREST_INT));
}

#include "devices/cpu/simd/kernels.h"
#endif
