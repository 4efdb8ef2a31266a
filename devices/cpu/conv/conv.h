/* The direct convolution, whose packed filter Winograd's method also reads. */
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

_Static_assert(sizeof(rn_cpu_staging) <= RN_CPU_CACHE_LINE, "it is a thread's thread_state");

/* The kernel itself or its inner one, if either is a direct convolution; or else NULL. */
rn_cpu_conv_kernel *rn_cpu_conv_find_direct(rn_kernel *kernel);
/* Whether a convolution that is pooled is faster than the two kernels, and as accurate. */
bool rn_cpu_conv_can_pool(rn_cpu *cpu, const rn_kernel_desc *desc);

#endif
