/* Instantiates the loops over 8-bit dot products for one instruction set, and fills in its table.
 * The set's own file, such as avx2.c, defines its vector operations and then includes this. */
#ifndef RN_DEVICES_CPU_SIMD_INTEGER_KERNELS_H
#define RN_DEVICES_CPU_SIMD_INTEGER_KERNELS_H

#include "devices/cpu/simd/integer/gemm.h"

const rn_cpu_integer_isa ISA = {
    .name = ISA_NAME,
    .panel_width = PANEL_WIDTH,
    .has_signed_activations = SIGNED_ACTIVATIONS,
    .multiply = multiply,
#if SHORT_PARTIALS
    .clip = clip,
    .add_outliers = add_outliers,
#endif
};

#endif
