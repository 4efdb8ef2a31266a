/* The AVX-512 intrinsics that the kernels use, lane by lane in plain C, so that those kernels can
 * be tested on any processor. */
#ifndef RN_TESTS_CPU_EMULATED_IMMINTRIN_H
#define RN_TESTS_CPU_EMULATED_IMMINTRIN_H

#include <math.h>

#include "tensor/half.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are Intel's. */

#define VECTOR(name, type, count) \
    typedef struct {              \
        type lane[count];         \
    } name

VECTOR(__m512, float, 16);
VECTOR(__m512d, double, 8);
VECTOR(__m512i, uint32_t, 16);
VECTOR(__m256, float, 8);
VECTOR(__m256i, uint16_t, 16);
VECTOR(__m128i, uint8_t, 16);
typedef uint16_t __mmask16;
typedef uint8_t __mmask8;

enum { _MM_FROUND_TO_NEAREST_INT, _MM_FROUND_TO_NEG_INF, _MM_FROUND_TO_POS_INF };
enum { _CMP_UNORD_Q = 3, _CMP_LT_OQ = 17 };

/* Defines a function that returns `expression` in each lane i. */
#define LANEWISE(type, signature, expression)                            \
    static type signature {                                              \
        type result;                                                     \
        for (size_t i = 0; i < sizeof result / sizeof *result.lane; i++) \
            result.lane[i] = (expression);                               \
        return result;                                                   \
    }

#define A a.lane[i]
#define B b.lane[i]
#define ON (k >> i & 1)

#define ARITHMETIC(v, kind, real, mask, f)                                           \
    LANEWISE(v, _mm512_set1_##kind(real x), x)                                       \
    LANEWISE(v, _mm512_loadu_##kind(const real *p), p[i])                            \
    LANEWISE(v, _mm512_mask_loadu_##kind(v a, mask k, const real *p), ON ? p[i] : A) \
    LANEWISE(v, _mm512_add_##kind(v a, v b), A + B)                                  \
    LANEWISE(v, _mm512_sub_##kind(v a, v b), A - B)                                  \
    LANEWISE(v, _mm512_mul_##kind(v a, v b), (A)*B)                                  \
    LANEWISE(v, _mm512_div_##kind(v a, v b), A / B)                                  \
    LANEWISE(v, _mm512_fmadd_##kind(v a, v b, v c), fma##f(A, B, c.lane[i]))         \
    LANEWISE(v, _mm512_sqrt_##kind(v a), sqrt##f(A))                                 \
    LANEWISE(v, _mm512_max_##kind(v a, v b), A > B ? A : B)                          \
    LANEWISE(v, _mm512_min_##kind(v a, v b), A < B ? A : B)                          \
    static void _mm512_storeu_##kind(real *p, v a) {                                 \
        memcpy(p, &a, sizeof a);                                                     \
    }                                                                                \
    static void _mm512_mask_storeu_##kind(real *p, mask k, v a) {                    \
        for (size_t i = 0; i < sizeof a / sizeof *p; i++)                            \
            if (ON)                                                                  \
                p[i] = A;                                                            \
    }

ARITHMETIC(__m512, ps, float, __mmask16, f)
ARITHMETIC(__m512d, pd, double, __mmask8, )

#define BITWISE(name, operator)                \
    LANEWISE(__m512, name(__m512 a, __m512 b), \
             rn_f32_from_bits(rn_f32_bits(A) operator rn_f32_bits(B)))

BITWISE(_mm512_and_ps, &)
BITWISE(_mm512_or_ps, |)
BITWISE(_mm512_xor_ps, ^)

LANEWISE(__m512i, _mm512_castps_si512(__m512 a), rn_f32_bits(A))
LANEWISE(__m512, _mm512_castsi512_ps(__m512i a), rn_f32_from_bits(A))
LANEWISE(__m512i, _mm512_loadu_si512(const void *p), ((const uint32_t *)p)[i])
LANEWISE(__m512i, _mm512_add_epi32(__m512i a, __m512i b), A + B)
LANEWISE(__m512i, _mm512_sub_epi32(__m512i a, __m512i b), A - B)
LANEWISE(__m512i, _mm512_slli_epi32(__m512i a, unsigned count), A << count)
LANEWISE(__m512i, _mm512_srli_epi32(__m512i a, unsigned count), A >> count)

/* The two 16-bit halves of a lane, and its bytes. */
#define HALVES(low, high) ((uint16_t)(low) | (uint32_t)(uint16_t)(high) << 16)
#define LOW(x) ((int16_t)(x))
#define HIGH(x) ((int16_t)((x) >> 16))
#define BYTE_PRODUCT(j) ((uint8_t)(A >> 8 * (j)) * (int8_t)(B >> 8 * (j)))

static int saturated(int x) {
    return x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x;
}

LANEWISE(__m512i, _mm512_set1_epi16(int16_t x), HALVES(x, x))
LANEWISE(__m512i, _mm512_add_epi16(__m512i a, __m512i b),
         HALVES(LOW(A) + LOW(B), HIGH(A) + HIGH(B)))
LANEWISE(__m512i, _mm512_madd_epi16(__m512i a, __m512i b),
         (uint32_t)(LOW(A) * LOW(B)) + (uint32_t)(HIGH(A) * HIGH(B)))
LANEWISE(__m512i, _mm512_maddubs_epi16(__m512i a, __m512i b),
         HALVES(saturated(BYTE_PRODUCT(0) + BYTE_PRODUCT(1)),
                saturated(BYTE_PRODUCT(2) + BYTE_PRODUCT(3))))
LANEWISE(__m512, _mm512_cvtepi32_ps(__m512i a), (float)(int32_t)A)

typedef __m512i __m512bh;

/* The bf16 in the high half of a word, of which a subnormal counts as zero. */
static float high_bf16(uint32_t word) {
    return word & 0x7f800000 ? rn_f32_from_bits(word & 0xffff0000) : 0;
}

LANEWISE(__m512, _mm512_dpbf16_ps(__m512 sums, __m512bh a, __m512bh b),
         fmaf(high_bf16(A << 16), high_bf16(B << 16),
              fmaf(high_bf16(A), high_bf16(B), sums.lane[i])))

LANEWISE(__m512, _mm512_roundscale_ps(__m512 a, int mode),
         mode == _MM_FROUND_TO_NEG_INF   ? floorf(A)
         : mode == _MM_FROUND_TO_POS_INF ? ceilf(A)
                                         : nearbyintf(A))
LANEWISE(__m512, _mm512_mask_blend_ps(__mmask16 k, __m512 a, __m512 b), ON ? B : A)
LANEWISE(__m512, _mm512_permutex2var_ps(__m512 a, __m512i index, __m512 b),
         (index.lane[i] & 16 ? b : a).lane[index.lane[i] & 15])

LANEWISE(__m256, _mm512_extractf32x8_ps(__m512 a, size_t half), a.lane[8 * half + i])
LANEWISE(__m256, _mm512_castps512_ps256(__m512 a), A)
/* The real one leaves the high lanes undefined. */
LANEWISE(__m512, _mm512_castps256_ps512(__m256 a), i < 8 ? A : NAN)
LANEWISE(__m512, _mm512_insertf32x8(__m512 a, __m256 b, size_t half),
         i / 8 == half ? b.lane[i % 8] : A)
LANEWISE(__m512d, _mm512_cvtps_pd(__m256 a), A)
LANEWISE(__m256, _mm512_cvtpd_ps(__m512d a), (float)A)

LANEWISE(__m256i, _mm256_loadu_si256(const void *p), ((const uint16_t *)p)[i])
LANEWISE(__m512, _mm512_cvtph_ps(__m256i a), rn_f16_to_f32(A))
LANEWISE(__m256i, _mm512_maskz_cvtps_ph(__mmask16 k, __m512 a, int mode),
         ON &&mode == _MM_FROUND_TO_NEAREST_INT ? rn_f32_to_f16(A) : 0)

static void _mm256_storeu_si256(void *p, __m256i a) {
    memcpy(p, &a, sizeof a);
}

LANEWISE(__m128i, _mm_loadu_si128(const void *p), ((const uint8_t *)p)[i])
LANEWISE(__m512i, _mm512_cvtepu8_epi32(__m128i a), A)
LANEWISE(__m512i, _mm512_cvtepi8_epi32(__m128i a), (uint32_t)(int8_t)A)
LANEWISE(__m128i, _mm512_cvtepi32_epi8(__m512i a), (uint8_t)A)
LANEWISE(__m512i, _mm512_cvttps_epi32(__m512 a),
         fabsf(A) < 0x1p31F ? (uint32_t)(int32_t)A : 0x80000000)
LANEWISE(__m512i, _mm512_set1_epi32(int32_t x), (uint32_t)x)
LANEWISE(__m512i, _mm512_dpbusd_epi32(__m512i sums, __m512i a, __m512i b),
         sums.lane[i] +
             (uint32_t)(BYTE_PRODUCT(0) + BYTE_PRODUCT(1) + BYTE_PRODUCT(2) + BYTE_PRODUCT(3)))

static void _mm_storeu_si128(void *p, __m128i a) {
    memcpy(p, &a, sizeof a);
}

static void _mm512_storeu_si512(void *p, __m512i a) {
    memcpy(p, &a, sizeof a);
}

/* AVX-VNNI's operations are the low halves of AVX-512's. */
static __m512i doubled(__m256i a) {
    __m512i wide = {0};
    memcpy(&wide, &a, sizeof a);
    return wide;
}

static __m256i halved(__m512i a) {
    __m256i half;
    memcpy(&half, &a, sizeof half);
    return half;
}

#define _mm256_set1_epi32(x) halved(_mm512_set1_epi32(x))
#define _mm256_add_epi32(a, b) halved(_mm512_add_epi32(doubled(a), doubled(b)))
#define _mm256_dpbusd_avx_epi32(sums, a, b) \
    halved(_mm512_dpbusd_epi32(doubled(sums), doubled(a), doubled(b)))

static __mmask16 _mm512_cmp_ps_mask(__m512 a, __m512 b, int predicate) {
    unsigned k = 0;
    for (int i = 0; i < 16; i++)
        k |= (predicate == _CMP_LT_OQ ? A < B : isunordered(A, B)) << i;
    return (__mmask16)k;
}

static __mmask8 _mm512_cmp_pd_mask(__m512d a, __m512d b, int predicate) {
    unsigned k = 0;
    for (int i = 0; i < 8; i++)
        k |= (predicate == _CMP_LT_OQ ? A < B : isunordered(A, B)) << i;
    return (__mmask8)k;
}

LANEWISE(__m512d, _mm512_mask_blend_pd(__mmask8 k, __m512d a, __m512d b), ON ? B : A)

typedef union {
    __m512 floats;
    __m512d doubles;
} either_vector;

#define _mm512_castps_pd(a) ((either_vector){.floats = (a)}.doubles)
#define _mm512_castpd_ps(a) ((either_vector){.doubles = (a)}.floats)
#define PAIR (a.lane[i & ~1U] | (uint64_t)a.lane[i | 1] << 32)
LANEWISE(__m512i, _mm512_slli_epi64(__m512i a, unsigned count),
         (uint32_t)(PAIR << count >> i % 2 * 32))
LANEWISE(__m512i, _mm512_srli_epi64(__m512i a, unsigned count),
         (uint32_t)(PAIR >> count >> i % 2 * 32))

static double _mm512_reduce_add_pd(__m512d a) {
    for (int half = 4; half > 0; half /= 2)
        for (int i = 0; i < half; i++)
            A += a.lane[half + i];
    return a.lane[0];
}

/* NOLINTEND(bugprone-reserved-identifier) */

#endif
