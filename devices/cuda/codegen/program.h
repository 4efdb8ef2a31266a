/* Prints elementwise code as a CUDA struct: a map's program, a prologue or an epilogue.
 *
 * The struct's data are the shape, the strides and the constants. It is an argument of the kernel,
 * so one compiled kernel serves every size. Its functions work on V points at once:
 *
 *     Values<V>                       packs of what is loaded and stored, and `core`
 *     load(b, point, column, values)  reads the inputs, and does no arithmetic on them
 *     compute(b, values)              runs the code
 *     store(b, point, values)         writes the outputs, which for a prologue may be none
 *     is_aligned(b)                   whether the operands' addresses allow V above 1
 *
 * `core`, of the type `Core`, is what a prologue hands to its kernel, or an epilogue gets from it.
 * kernels/vectors.cu wraps these as read_input and write_results. */
#ifndef RN_DEVICES_CUDA_CODEGEN_PROGRAM_H
#define RN_DEVICES_CUDA_CODEGEN_PROGRAM_H

#include "devices/cuda/codegen/codegen.h"

/* How a kernel will call a program. */
typedef struct rn_cuda_calling {
    int width; /* the V of its calls, which may also use any lesser power of two */
    /* If the kernel knows each point's remainder by this number anyway, such as its channel, a bias
     * is found with no division. With 0, the `column` of the calls is ignored. */
    int64_t columns;
} rn_cuda_calling;

/* Each of these prints a struct, and makes it the next argument of the launches that are added
 * afterwards, following their buffers and their params. A descriptor with no prologue gets one that
 * just loads input 0, and one with no epilogue gets one that just stores output 0. These two have
 * the operands that they access as vectors aligned for that, whatever the caller passes. */
rn_status rn_cuda_emit_prologue(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                                rn_cuda_calling calling); /* struct Prologue */
rn_status rn_cuda_emit_epilogue(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                                rn_cuda_calling calling); /* struct Epilogue */
/* This also defines map_pack, which runs it. The kernel must itself ask `is_aligned`. The source
 * depends on no size, but for which inputs can be read as vectors. */
rn_status rn_cuda_emit_map(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                           int width); /* struct Program */

#endif
