/* The epilogue: elementwise work that is fused into a GEMM, and done while a block is in
 * the cache. */
#ifndef RN_DEVICES_CPU_GEMM_EPILOGUE_H
#define RN_DEVICES_CPU_GEMM_EPILOGUE_H

#include "devices/cpu/elementwise/program.h"

/* A rectangle of the result, which is seen as one matrix. */
typedef struct rn_cpu_rect {
    int64_t row, rows, column, columns;
} rn_cpu_rect;

typedef struct rn_cpu_epilogue {
    int64_t columns; /* of the whole result */
    /* The part that the microkernel applies in registers. */
    int bias, residual; /* the kernel's inputs that are added, or 0 for none */
    rn_cpu_bias_clamp bias_clamp;
    /* The part that runs afterwards, on the stored block. */
    rn_cpu_program *program; /* NULL if there is none */
    bool reads_only_product;
    rn_cpu_loop *loop; /* the whole program, if that is one unary function of the product */
    size_t row_buffer; /* in the workspace, for gathering short rows into one chunk */
} rn_cpu_epilogue;

/* Prepares the kernel's epilogue, and takes the start of its workspace. `can_fuse` says that the
 * product comes from a microkernel that can apply a bias and a clamp. */
rn_status rn_cpu_epilogue_prepare(rn_cpu_kernel *kernel, int64_t columns, bool can_fuse,
                                  rn_cpu_epilogue *out);
/* Gives the microkernel its bias and clamp for a block. The block's first element is the `at`th of
 * the result, and lies in `column`. */
static inline void rn_cpu_epilogue_bias_clamp(const rn_cpu_epilogue *epilogue,
                                              const rn_cpu_call *call, int64_t at, int64_t column,
                                              size_t size, rn_cpu_bias_clamp *out) {
    const rn_view *views = ((const rn_cpu_kernel *)call->kernel)->desc->views;
    int bias = epilogue->bias, residual = epilogue->residual;
    *out = epilogue->bias_clamp;
    if (bias)
        out->bias = rn_cpu_element(call->operands[bias], views[bias].offset + column, size);
    if (residual)
        out->residual = rn_cpu_element(call->operands[residual], views[residual].offset + at, size);
}

/* Runs the program, if there is one, in place on a rectangle of the output. */
rn_fault rn_cpu_epilogue_run(const rn_cpu_epilogue *epilogue, const rn_cpu_call *call,
                             const rn_cpu_rect *rect);

#endif
