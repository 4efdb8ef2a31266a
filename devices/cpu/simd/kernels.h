/* Makes an instruction set's table of loops. Its file includes this after its vector operations. */
#ifndef RN_DEVICES_CPU_SIMD_KERNELS_H
#define RN_DEVICES_CPU_SIMD_KERNELS_H

#include "devices/cpu/simd/axis.h"
#include "devices/cpu/simd/depthwise.h"
#include "devices/cpu/simd/dot.h"
#include "devices/cpu/simd/elementwise.h"
#include "devices/cpu/simd/layout.h"
#include "devices/cpu/simd/random.h"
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

#define AS_LOOP_ENTRY(opcode, how) [RN_EW_##opcode] = loop_##opcode,

const rn_cpu_isa ISA = {
    .name = ISA_NAME,
    .vector_bits = 32 * LANES,
    .f32 = {[RN_EW_SELECT] = loop_SELECT,
            UNARY_OPCODES(AS_LOOP_ENTRY) BINARY_OPCODES(AS_LOOP_ENTRY)
                COMPARISON_OPCODES(AS_LOOP_ENTRY)},
    .to_f32 = {[RN_F16] = from_f16,
               [RN_BF16] = from_bf16,
               [RN_F64] = from_f64,
               [RN_I32] = from_i32,
               [RN_U8] = from_u8,
               [RN_BOOL] = from_bool},
    .from_f32 = {[RN_F16] = to_f16,
                 [RN_BF16] = to_bf16,
                 [RN_F64] = to_f64,
                 [RN_I32] = to_i32,
                 [RN_U8] = to_u8,
                 [RN_BOOL] = to_bool},
    .f32_gemm = {LANES, PANEL_VECTORS *LANES, multiply_f32, multiply_depthwise_f32, multiply_dots,
                 pack_f32},
    .f64_gemm = {LANES / 2, PANEL_VECTORS *LANES / 2, multiply_f64, NULL, NULL, pack_f64},
    .winograd = {points_of_cells, points_of_filter, pixels_of_points},
    .depthwise = depthwise,
    .transpose = transpose,
    .reduce_row = reduce_row,
    .add_rows = add_rows,
    .find_not_less = find_not_less,
    .normalize = normalize,
    .pool = pool,
    .pool_grad = pool_grad,
    .random = draw_blocks,
};

#endif
