/* Instantiates the templates that f64 and f32 share: their maths, their elementwise loops and their
 * loops along an axis. In a template,
 *
 *     real, vreal   are the number and its vector, which has WIDTH lanes
 *     V(add)        is vf_add or vd_add, and NAME(sum) is sum_f32 or sum_f64
 *     ALL(x)        is a vector with x in every lane
 *     PICK(a, b)    is a for f32, and b for f64
 *     FUNCTION      declares a function that f32 inlines for speed, and f64 shares for size */
#ifndef RN_DEVICES_CPU_SIMD_REALS_H
#define RN_DEVICES_CPU_SIMD_REALS_H

#include <float.h>

#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/simd/polynomials.h"
#include "devices/cpu/simd/vector.h"

#define real PICK(float, double)
#define vreal PICK(vf, vd)
#define V(operation) PICK(vf_##operation, vd_##operation)
#define NAME(function) PICK(function##_f32, function##_f64)
#define WIDTH (PICK(LANES, LANES / 2))
#define ALL(x) V(set)((real)(x))
#ifdef ONLY_COMMON_FUNCTIONS
#define FUNCTION RN_CPU_INLINE
#else
#define FUNCTION PICK(RN_CPU_INLINE, RN_CPU_NOINLINE)
#endif

#define PICK(single, twice) twice
#include "devices/cpu/simd/maths.h"

#include "devices/cpu/simd/elementwise.h"
#include "devices/cpu/simd/reduction.h"
#undef PICK

#define PICK(single, twice) single
#define FOR_F32
#include "devices/cpu/simd/maths.h"

#include "devices/cpu/simd/elementwise.h"
#include "devices/cpu/simd/reduction.h"
#undef PICK
#undef FOR_F32

#undef real
#undef vreal
#undef V
#undef NAME
#undef WIDTH
#undef ALL
#undef FUNCTION

#endif
