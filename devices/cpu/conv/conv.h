/* The direct convolution's kernel. Winograd's method and the input gradient build on it. */
#ifndef RN_DEVICES_CPU_CONV_CONV_H
#define RN_DEVICES_CPU_CONV_CONV_H

#include "devices/cpu/conv/windows.h"
#include "devices/cpu/gemm/gemm.h"

typedef struct rn_cpu_conv_kernel {
    rn_cpu_kernel base;
    rn_cpu_gemm gemm;
    rn_cpu_windows windows;
    int64_t column_blocks;
} rn_cpu_conv_kernel;

_Static_assert(sizeof(rn_cpu_staging) <= RN_CPU_CACHE_LINE, "it must fit in a thread's state");

/* The direct convolution among a kernel and its inner kernels, or NULL if there is none. */
rn_cpu_conv_kernel *rn_cpu_conv_find_direct(rn_kernel *kernel);
/* Whether fusing a 2x2 max pool into the convolution is faster than two kernels, and
 * as accurate. */
bool rn_cpu_conv_can_pool(rn_cpu *cpu, const rn_kernel_desc *desc);

#endif
