/* The epilogue of a product, applied to a block of the result while that is still in the cache. */
#ifndef RN_DEVICES_CPU_GEMM_EPILOGUE_H
#define RN_DEVICES_CPU_GEMM_EPILOGUE_H

#include "devices/cpu/elementwise/program.h"

/* Some rows and columns of the result. */
typedef struct rn_cpu_rect {
    int64_t row, rows, column, columns;
} rn_cpu_rect;

typedef struct rn_cpu_epilogue {
    int64_t columns; /* of the whole result */
    /* What is left to the microkernels: the inputs that are added, or 0, and the clamp. */
    int bias, residual;
    rn_cpu_bias_clamp finish;
    rn_cpu_program *program; /* the rest, or NULL */
    bool reads_only_product;
    rn_cpu_loop *loop; /* the whole program, if it is one function of the product */
    size_t tile;       /* or else room for short rows of the product, in the workspace */
} rn_cpu_epilogue;

/* Takes the start of the kernel's workspace. `microkernels` says that they compute the product. */
rn_status rn_cpu_epilogue_prepare(rn_cpu_kernel *kernel, int64_t columns, bool microkernels,
                                  rn_cpu_epilogue *out);
/* The microkernels' part, from the element that is `at` in the result and in that column. */
static inline void rn_cpu_epilogue_bias_clamp(const rn_cpu_epilogue *epilogue,
                                              const rn_cpu_call *call, int64_t at, int64_t column,
                                              size_t size, rn_cpu_bias_clamp *out) {
    const rn_view *views = ((const rn_cpu_kernel *)call->kernel)->desc->views;
    int bias = epilogue->bias, residual = epilogue->residual;
    *out = epilogue->finish;
    if (bias)
        out->bias = rn_cpu_element(call->operands[bias], views[bias].offset + column, size);
    if (residual)
        out->residual = rn_cpu_element(call->operands[residual], views[residual].offset + at, size);
}

/* Runs the program, if there is one, on products that are in the output. */
rn_fault rn_cpu_epilogue_run(const rn_cpu_epilogue *epilogue, const rn_cpu_call *call,
                             const rn_cpu_rect *region);

#endif
