/* Instantiates every vector loop for one instruction set, and fills in its rn_cpu_isa table. The
 * set's own file, such as avx2.c, defines its vector operations and then includes this. */
#ifndef RN_DEVICES_CPU_SIMD_KERNELS_H
#define RN_DEVICES_CPU_SIMD_KERNELS_H

#include "devices/cpu/simd/attention.h"
#include "devices/cpu/simd/byte_depthwise.h"
#include "devices/cpu/simd/depthwise.h"
#include "devices/cpu/simd/dot.h"
#include "devices/cpu/simd/narrow.h"
#include "devices/cpu/simd/pooling.h"
#include "devices/cpu/simd/random.h"
#include "devices/cpu/simd/reals.h"
#include "devices/cpu/simd/requantize.h"
#include "devices/cpu/simd/transpose.h"
#include "devices/cpu/simd/winograd.h"

#define real float
#define vreal vf
#define V(operation) vf_##operation
#define NAME(function) function##_f32
#define WIDTH LANES
#define FOR_F32
#include "devices/cpu/simd/gemm.h"

#define real double
#define vreal vd
#define V(operation) vd_##operation
#define NAME(function) function##_f64
#define WIDTH (LANES / 2)
#include "devices/cpu/simd/gemm.h"

#ifdef __AVX2__
#define PORTABLE_LOOPS rn_cpu_portable_avx2
#else
#define PORTABLE_LOOPS rn_cpu_portable_baseline
#endif

enum { TILE_COLUMNS = PANEL_VECTORS * LANES };

const rn_cpu_isa ISA = {
    .name = ISA_NAME,
    .vector_bits = 32 * LANES,
    .f32 = {F32_LOOPS},
    .f64 = {F64_LOOPS},
    .to_f32 = {[RN_F16] = from_f16, [RN_BF16] = from_bf16},
    .from_f32 = {[RN_F16] = to_f16, [RN_BF16] = to_bf16},
    .portable = &PORTABLE_LOOPS,
#ifdef __AVX512F__
    .narrower = &rn_cpu_isa_avx2,
#endif
    .f32_gemm = {.lanes = LANES,
                 .tile_columns = TILE_COLUMNS,
                 .multiply = multiply_f32,
                 .multiply_depthwise = multiply_depthwise_f32,
                 .multiply_dots = multiply_dots,
                 .pack = pack_f32},
    .f64_gemm = {.lanes = LANES / 2,
                 .tile_columns = TILE_COLUMNS / 2,
                 .multiply = multiply_f64,
                 .pack = pack_f64},
    .narrow = narrow_loops,
    .winograd = {.transform_input = winograd_input,
                 .measure_input = winograd_measure_input,
                 .measure_filter = winograd_measure_filter,
                 .transform_filter = winograd_filter,
                 .transform_output = winograd_output},
    .depthwise = depthwise,
    .byte_depthwise = byte_depthwise,
    .requantize = requantize,
    .subtract_products = subtract_products,
    .transpose = transpose,
    .reduce_row = {reduce_row_f32, reduce_row_f64},
    .add_rows = add_rows,
    .find_not_less = find_not_less,
    .normalize = {normalize_f32, normalize_f64},
    .scale_row = scale_row,
    .online_softmax = online_softmax,
    .score_keys = score_keys,
    .pool = pool,
    .pool_grad = pool_grad,
    .random = draw_blocks,
};

#endif
