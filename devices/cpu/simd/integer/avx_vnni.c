/* 8-bit dot products on AVX-VNNI. plain.c says what each operation means. */
#include "devices/cpu/integer/isa.h"

#ifdef RN_CPU_AVX_VNNI
#include "devices/cpu/simd/integer/avx.h"

#ifndef ISA /* the tests compile this file again under another name, over emulated intrinsics */
#define ISA rn_cpu_integer_avx_vnni
#endif
#define ISA_NAME "AVX-VNNI"
#define SHORT_PARTIALS false

#define vi_dot _mm256_dpbusd_avx_epi32
#define vi_total(partial) (partial)

#include "devices/cpu/simd/integer/kernels.h"
#endif
