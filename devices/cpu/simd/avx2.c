/* The portable SIMD layer on AVX2 with FMA and F16C. plain.c says what each operation means. */
#include "devices/cpu/isa.h"

#ifdef RN_CPU_X86_64
#include <immintrin.h>

#define ISA rn_cpu_isa_avx2
#define ISA_NAME "AVX2"
#define LANES 8
#define PANEL_VECTORS 2

typedef __m256 vf;
typedef __m256d vd;
typedef __m256 vmask;

#define vf_set _mm256_set1_ps
#define vf_load _mm256_loadu_ps
#define vf_store _mm256_storeu_ps
#define vf_add _mm256_add_ps
#define vf_sub _mm256_sub_ps
#define vf_mul _mm256_mul_ps
#define vf_div _mm256_div_ps
#define vf_fma _mm256_fmadd_ps
#define vf_sqrt _mm256_sqrt_ps
#define vf_max _mm256_max_ps
#define vf_min _mm256_min_ps
#define vf_and _mm256_and_ps
#define vf_or _mm256_or_ps
#define vf_xor _mm256_xor_ps

#define vd_set _mm256_set1_pd
#define vd_load _mm256_loadu_pd
#define vd_store _mm256_storeu_pd
#define vd_add _mm256_add_pd
#define vd_sub _mm256_sub_pd
#define vd_mul _mm256_mul_pd
#define vd_div _mm256_div_pd
#define vd_fma _mm256_fmadd_pd
#define vd_sqrt _mm256_sqrt_pd
#define vd_max _mm256_max_pd
#define vd_min _mm256_min_pd

#define AS_BITS _mm256_castps_si256
#define AS_FLOATS _mm256_castsi256_ps

RN_CPU_INLINE __m256i first_lanes(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

RN_CPU_INLINE vf vf_load_part(const float *p, int count, vf rest) {
    __m256i mask = first_lanes(count);
    return _mm256_blendv_ps(rest, _mm256_maskload_ps(p, mask), AS_FLOATS(mask));
}

/* Stores in pieces, because a masked store is slow on AMD, and so is a load that follows one. */
RN_CPU_INLINE void vf_store_part(float *p, int count, vf a) {
    __m128 rest = _mm256_castps256_ps128(a);
    if (count & 4) {
        _mm_storeu_ps(p, rest);
        rest = _mm256_extractf128_ps(a, 1);
    }
    if (count & 2) {
        _mm_storeu_si64(p + (count & 4), _mm_castps_si128(rest));
        rest = _mm_movehl_ps(rest, rest);
    }
    if (count & 1)
        _mm_store_ss(p + (count & 6), rest);
}

RN_CPU_INLINE vd vd_load_part(const double *p, int count, vd rest) {
    return _mm256_castps_pd(vf_load_part((const float *)p, 2 * count, _mm256_castpd_ps(rest)));
}

RN_CPU_INLINE void vd_store_part(double *p, int count, vd a) {
    vf_store_part((float *)p, 2 * count, _mm256_castpd_ps(a));
}

RN_CPU_INLINE vf vf_floor(vf a) {
    return _mm256_round_ps(a, _MM_FROUND_TO_NEG_INF);
}
RN_CPU_INLINE vf vf_ceil(vf a) {
    return _mm256_round_ps(a, _MM_FROUND_TO_POS_INF);
}
RN_CPU_INLINE vf vf_round(vf a) {
    return _mm256_round_ps(a, _MM_FROUND_TO_NEAREST_INT);
}

RN_CPU_INLINE vmask vf_less(vf a, vf b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}
RN_CPU_INLINE vmask vf_is_nan(vf a) {
    return _mm256_cmp_ps(a, a, _CMP_UNORD_Q);
}
RN_CPU_INLINE bool vmask_all(vmask m) {
    return _mm256_movemask_ps(m) == 0xff;
}
RN_CPU_INLINE vf vf_select(vmask m, vf if_true, vf if_false) {
    return _mm256_blendv_ps(if_false, if_true, m);
}

RN_CPU_INLINE vf vf_add_bits(vf a, vf b) {
    return AS_FLOATS(_mm256_add_epi32(AS_BITS(a), AS_BITS(b)));
}
RN_CPU_INLINE vf vf_sub_bits(vf a, vf b) {
    return AS_FLOATS(_mm256_sub_epi32(AS_BITS(a), AS_BITS(b)));
}
#define vf_shift_left(a, count) AS_FLOATS(_mm256_slli_epi32(AS_BITS(a), count))
#define vf_shift_right(a, count) AS_FLOATS(_mm256_srli_epi32(AS_BITS(a), count))

#define vf_as_vd _mm256_castps_pd
#define vd_as_vf _mm256_castpd_ps
#define vd_less(a, b) vd_as_vf(_mm256_cmp_pd(a, b, _CMP_LT_OQ))
#define vd_is_nan(a) vd_as_vf(_mm256_cmp_pd(a, a, _CMP_UNORD_Q))
#define vd_select(m, if_true, if_false) _mm256_blendv_pd(if_false, if_true, vf_as_vd(m))
#define vd_shift_left(a, count) vf_as_vd(AS_FLOATS(_mm256_slli_epi64(AS_BITS(vd_as_vf(a)), count)))
#define vd_shift_right(a, count) vf_as_vd(AS_FLOATS(_mm256_srli_epi64(AS_BITS(vd_as_vf(a)), count)))

RN_CPU_INLINE vf vf_zip_low(vf a, vf b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

RN_CPU_INLINE vf vf_zip_high(vf a, vf b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

RN_CPU_INLINE vd vf_widen_low(vf a) {
    return _mm256_cvtps_pd(_mm256_castps256_ps128(a));
}
RN_CPU_INLINE vd vf_widen_high(vf a) {
    return _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1));
}
RN_CPU_INLINE vf vd_narrow(vd low, vd high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

RN_CPU_INLINE double vd_total(vd a) {
    __m128d pair = _mm_add_pd(_mm256_castpd256_pd128(a), _mm256_extractf128_pd(a, 1));
    return _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)));
}

RN_CPU_INLINE vf vf_from_int(vf a) {
    return _mm256_cvtepi32_ps(AS_BITS(a));
}
RN_CPU_INLINE vf vf_add_byte_products(vf sums, vf codes, vf x) {
    return AS_FLOATS(
        _mm256_add_epi16(AS_BITS(sums), _mm256_maddubs_epi16(AS_BITS(codes), AS_BITS(x))));
}
RN_CPU_INLINE vf vf_byte_products_total(vf sums) {
    return _mm256_cvtepi32_ps(_mm256_madd_epi16(AS_BITS(sums), _mm256_set1_epi16(1)));
}

RN_CPU_INLINE vf vf_to_int(vf a) {
    return AS_FLOATS(_mm256_cvttps_epi32(a));
}
RN_CPU_INLINE vf vf_load_u8(const uint8_t *p) {
    return AS_FLOATS(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p)));
}
RN_CPU_INLINE vf vf_load_i8(const uint8_t *p) {
    return AS_FLOATS(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)p)));
}

/* Packing works within each half of the register, and leaves four bytes of a and of b in both. */
RN_CPU_INLINE void vf_store_bytes(uint8_t *p, vf a, vf b) {
    const __m256i even_bytes = _mm256_set1_epi64x(0x0e0c0a0806040200);
    __m256i bytes = _mm256_shuffle_epi8(_mm256_packs_epi32(AS_BITS(a), AS_BITS(b)), even_bytes);
    _mm_storeu_si128((void *)p, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes),
                                                   _mm256_extracti128_si256(bytes, 1)));
}

RN_CPU_INLINE vf vf_load_f16(const uint16_t *p) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)p));
}

RN_CPU_INLINE void vf_store_f16(uint16_t *p, vf a) {
    _mm_storeu_si128((void *)p, _mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}

#include "devices/cpu/simd/kernels.h"
#endif
