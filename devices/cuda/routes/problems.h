/* What the known-answer checks of products and convolutions are made of. */
#ifndef RN_DEVICES_CUDA_ROUTES_PROBLEMS_H
#define RN_DEVICES_CUDA_ROUTES_PROBLEMS_H

#include "ops/kernel.h"

/* clang-format off */

/* The fields of a descriptor for relu(product + bias + residual), with a result of that shape. */
#define RN_BIAS_RESIDUAL_RELU(type, a_count, b_count, rows, columns) \
    .input_count = 4, \
    .output_count = 1, \
    .operands = (const rn_operand[]){{type, a_count}, {type, b_count}, {type, columns}, \
                                     {type, (int64_t)(rows) * (columns)}, \
                                     {type, (int64_t)(rows) * (columns)}}, \
    .constant_inputs = 1U << 1, \
    .code_length = 8, \
    .code = (const rn_instr[]){{.opcode = RN_EW_LOAD, .dtype = (type)}, \
                               {.opcode = RN_EW_LOAD, .dtype = (type), .slot = 2}, \
                               {.opcode = RN_EW_ADD, .dtype = (type), .args = {0, 1}}, \
                               {.opcode = RN_EW_LOAD, .dtype = (type), .slot = 3}, \
                               {.opcode = RN_EW_ADD, .dtype = (type), .args = {2, 3}}, \
                               {.opcode = RN_EW_CONST, .dtype = (type)}, \
                               {.opcode = RN_EW_MAX, .dtype = (type), .args = {4, 5}}, \
                               {.opcode = RN_EW_STORE, .dtype = (type), .args = {6}}}, \
    .views = (const rn_view[]){{0}, {0}, {.strides = {0, 1}}, {.strides = {columns, 1}}}

/* The fields of one with two inputs and no epilogue. */
#define RN_TWO_FACTORS(type, a_count, b_count, result_count) \
    .input_count = 2, \
    .output_count = 1, \
    .operands = (const rn_operand[]){{type, a_count}, {type, b_count}, {type, result_count}}

/* clang-format on */

#endif
