/* 8-bit dot products on AVX-512 VNNI. plain.c says what each operation means. */
#include "devices/cpu/integer/isa.h"

#ifdef RN_CPU_X86_64
#include <immintrin.h>

#ifndef ISA /* the tests compile this file again under another name, over emulated intrinsics */
#define ISA rn_cpu_integer_avx512_vnni
#endif
#define ISA_NAME "AVX-512 VNNI"
#define LANES 16
#define PANEL_VECTORS 2
#define SIGNED_ACTIVATIONS false
#define SHORT_PARTIALS false

typedef __m512i vi;

#define vi_set _mm512_set1_epi32
#define vi_load _mm512_loadu_si512
#define vi_store _mm512_storeu_si512
#define vi_add _mm512_add_epi32
#define vi_dot _mm512_dpbusd_epi32
#define vi_total(partial) (partial)

#include "devices/cpu/simd/integer/kernels.h"
#endif
