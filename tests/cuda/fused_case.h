/* Cases for the kernels that take prologues and epilogues. */
#ifndef RN_TESTS_CUDA_FUSED_CASE_H
#define RN_TESTS_CUDA_FUSED_CASE_H

#include "tests/support/kernel_case.h"

/* The inputs of these hold a few small numbers, so that sums are exact in any order. */
void case_axis(kernel_case *c, rn_family family, rn_dtype dtype, rn_axis_desc axis);
/* An RN_POOL, its RN_POOL_GRAD, or a depthwise RN_CONV. */
void case_windows(kernel_case *c, rn_family family, rn_dtype dtype, rn_image_desc image);
/* Square windows over square images, with SAME padding. */
rn_image_desc square_windows(int64_t batch, int64_t side, int64_t channels, int64_t size,
                             int64_t stride);

/* Each of these fuses `opcode` of a value and one more input into the kernel, as the compiler
 * would. That input repeats every `period` elements. Epilogues must come first. */
void case_fuse_after(kernel_case *c, rn_opcode opcode, int64_t period);
void case_fuse_before(kernel_case *c, rn_opcode opcode, int64_t period, bool keeps);

#endif
