/* The portable loops are plain C without branches, which the compiler vectorises. They serve the
 * many dtypes that the SIMD layer has no vectors of. This fills in their table. */
#ifndef RN_DEVICES_CPU_SIMD_PORTABLE_TABLE_H
#define RN_DEVICES_CPU_SIMD_PORTABLE_TABLE_H

#include "devices/cpu/compiler.h"

/* x86 has two tables, and keeps each small. A loop that AVX2 would hardly speed up is only in the
 * baseline, where a search goes on to. One that other loops can stand in for is only in the best.
 */
#ifdef FOR_AVX2
#define IN_BASELINE(...)
#define IN_AVX2(...) __VA_ARGS__
#else
#define IN_BASELINE(...) __VA_ARGS__
#define IN_AVX2(...)
#endif
#if defined(FOR_AVX2) || !defined(RN_CPU_X86_64)
#define IN_BEST(...) __VA_ARGS__
#else
#define IN_BEST(...)
#endif

#include "devices/cpu/simd/portable/casts.h"
#include "devices/cpu/simd/portable/copies.h"
#include "devices/cpu/simd/portable/keys.h"
#include "devices/cpu/simd/portable/lookups.h"
#include "devices/cpu/simd/portable/opcodes.h"

#define real float
#define NAME(name) name##_f32
#include "devices/cpu/simd/portable/fourier.h"

#define real double
#define NAME(name) name##_f64
#include "devices/cpu/simd/portable/fourier.h"

const rn_cpu_portable_loops PORTABLE_LOOPS = {
    .find = find_loop,
    .find_cast = find_cast,
    .copy = {copy_1, copy_2, copy_4, copy_8},
    .wrap_indices = wrap_indices,
    .blend = {blend_f32, blend_f64},
    .fourier_pass = {fourier_pass_f32, fourier_pass_f64},
    .make_keys = make_keys,
    .keep_greater = keep_greater,
    .count_greater = count_greater,
};

#endif
