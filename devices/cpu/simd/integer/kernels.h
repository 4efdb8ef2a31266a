/* Instantiates the loops over 8-bit dot products for one instruction set, and fills in its table.
 * The set's own file, such as avx2.c, defines its vector operations and then includes this. */
#ifndef RN_DEVICES_CPU_SIMD_INTEGER_KERNELS_H
#define RN_DEVICES_CPU_SIMD_INTEGER_KERNELS_H

#include "devices/cpu/simd/integer/gemm.h"

#if !SHORT_PARTIALS
#define CLIP NULL
#define ADD_OUTLIERS NULL
#else
#define CLIP clip
#define ADD_OUTLIERS add_outliers
#endif

const rn_cpu_integer_isa ISA = {
    .name = ISA_NAME,
    .panel_width = PANEL_WIDTH,
    .has_signed_activations = SIGNED_ACTIVATIONS,
    .multiply = multiply,
    .clip = CLIP,
    .add_outliers = ADD_OUTLIERS,
};

#endif
