/* The operations on 256-bit vectors that AVX2 and AVX-VNNI share. */
#ifndef RN_DEVICES_CPU_SIMD_INTEGER_AVX_H
#define RN_DEVICES_CPU_SIMD_INTEGER_AVX_H

#include <immintrin.h>

#define LANES 8
#define PANEL_VECTORS 2
#define SIGNED_ACTIVATIONS false

typedef __m256i vi;

#define vi_set _mm256_set1_epi32
#define vi_add _mm256_add_epi32
#define vi_load(p) _mm256_loadu_si256((const void *)(p))
#define vi_store(p, a) _mm256_storeu_si256((void *)(p), a)

#endif
