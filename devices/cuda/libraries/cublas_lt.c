/* The engine for what cuBLASLt multiplies: products with a bias, a residual and a relu, and
 * convolutions and their gradients as routes/as_product.h turns them into products. */
#include "devices/cuda/codegen/module.h"
#include "devices/cuda/libraries/filter.h"
#include "devices/cuda/libraries/lt_product.h"
#include "devices/cuda/routes/as_product.h"
#include "ops/epilogue.h"

/* The engine's operands are aligned to this, which is all that tensor cores ask for. */
enum { ALIGNMENT = 16 };

typedef struct lt_kernel {
    rn_cuda_kernel cuda;
    rn_cuda_product product;
    rn_bias_clamp epilogue;
    /* Where each operand starts, and how far that moves from one slice to the next, in bytes. */
    int64_t starts[RN_LT_OPERANDS], steps[RN_LT_OPERANDS];
    rn_lt_product slice, last_slice; /* the first is empty if there is only one */
    void *filter;                    /* a constant filter, transposed once; or NULL */
    size_t workspace_at;             /* in the scratch, after the patches or the weights */
} lt_kernel;

static bool sums_pixels(const lt_kernel *lt) {
    return lt->cuda.desc->family == RN_CONV_FILTER_GRAD;
}

/* ---- Preparing ---- */

/* Tensor cores were measured with each output's weights together, and f32 with the filter as it is.
 */
static bool wants_transposed_filter(const lt_kernel *lt) {
    const rn_kernel_desc *desc = lt->cuda.desc;
    rn_dtype dtype = desc->operands[0].dtype;
    return desc->family == RN_CONV && desc->constant_inputs >> 1 & 1 &&
           desc->operands[1].count <= INT32_MAX &&
           (rn_dtype_in(dtype, RN_HALVES) || (dtype == RN_F32 && lt->cuda.gpu->card.tf32));
}

static void lay_out(lt_kernel *lt) {
    const rn_kernel_desc *desc = lt->cuda.desc;
    const rn_matmul_desc *whole = &lt->product.whole;
    int64_t size = (int64_t)rn_dtype_size(desc->operands[0].dtype);
    int64_t slice_bytes = lt->product.slices > 1 ? lt->product.slice_pixels * whole->n * size : 0;
    lt->starts[RN_LT_A] = whole->a.batches.offset * size;
    lt->starts[RN_LT_B] = whole->b.batches.offset * size;
    if (lt->epilogue.bias)
        lt->starts[RN_LT_BIAS] = desc->views[lt->epilogue.bias].offset * size;
    if (lt->epilogue.residual)
        lt->starts[RN_LT_RESIDUAL] = desc->views[lt->epilogue.residual].offset * size;
    if (sums_pixels(lt))
        lt->steps[RN_LT_B] = slice_bytes;
    else
        lt->steps[RN_LT_RESIDUAL] = lt->steps[RN_LT_RESULT] = slice_bytes;
}

static rn_status choose_algorithms(lt_kernel *lt) {
    const rn_kernel_desc *desc = lt->cuda.desc;
    rn_cuda_gpu *gpu = lt->cuda.gpu;
    lt->product = rn_cuda_as_product(&gpu->card, desc);
    rn_match_bias_relu(desc, &lt->epilogue);
    lay_out(lt);
    rn_lt_problem problem = {.dtype = desc->operands[0].dtype,
                             .sizes = lt->product.whole,
                             .has_bias = lt->epilogue.bias,
                             .has_relu = lt->epilogue.has_low};
    for (int i = 0; i < RN_LT_OPERANDS; i++) {
        int64_t bits = lt->starts[i] | lt->steps[i] | ALIGNMENT;
        problem.alignments[i] = (uint32_t)(bits & -bits);
    }
    if (wants_transposed_filter(lt))
        problem.sizes.b = (rn_matrix){.leading = problem.sizes.k, .transposed = true};
    int64_t *pixels = sums_pixels(lt) ? &problem.sizes.k : &problem.sizes.m;
    int64_t last_pixels = *pixels - (lt->product.slices - 1) * lt->product.slice_pixels;
    if (lt->product.slices > 1) {
        *pixels = lt->product.slice_pixels;
        RN_TRY(rn_lt_product_prepare(&lt->slice, gpu, &problem));
    }
    *pixels = last_pixels;
    return rn_lt_product_prepare(&lt->last_slice, gpu, &problem);
}

static void lt_release(rn_cuda_kernel *kernel) {
    lt_kernel *lt = (lt_kernel *)kernel;
    rn_lt_product_release(&lt->slice, kernel->gpu->api);
    rn_lt_product_release(&lt->last_slice, kernel->gpu->api);
}

/* Only a lack of algorithms is a no. Any other failure will happen again in `prepare`, which
 * reports it. */
static bool lt_confirms(rn_cuda_gpu *gpu, const rn_kernel_desc *desc) {
    lt_kernel trial = {.cuda = {.gpu = gpu, .desc = desc}};
    rn_status status = rn_cuda_enter(gpu);
    if (!status)
        status = rn_cuda_leave(gpu, choose_algorithms(&trial));
    lt_release(&trial.cuda);
    return status != RN_UNSUPPORTED;
}

static rn_status lt_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    lt_kernel *lt = (lt_kernel *)kernel;
    RN_TRY(choose_algorithms(lt));
    lt->workspace_at = kernel->base.scratch_bytes;
    kernel->base.scratch_bytes +=
        RN_MAX(lt->slice.choice.workspace_bytes, lt->last_slice.choice.workspace_bytes);
    if (!wants_transposed_filter(lt))
        return RN_OK;
    const rn_image_desc *image = &kernel->desc->image;
    int channels = (int)image->channels;
    const int ohwi[] = {(int)lt->product.whole.k, 1, (int)image->columns.size * channels, channels};
    return rn_cuda_keep_filter(kernel, constants[1], ohwi, &lt->filter);
}

/* ---- Running ---- */

static rn_status widen_weights(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                               void *const *operands, void *scratch) {
    void *buffers[RN_NARROW_ZERO_POINTS + 1] = {scratch};
    for (int i = RN_NARROW_WEIGHTS; i < rn_core_input_count(kernel->desc); i++)
        buffers[i] = operands[i];
    return rn_cuda_jit_launch(kernel->jit.launches.items, stream, buffers);
}

static rn_status run_slice(lt_kernel *lt, rn_cuda_stream *stream, void *const *operands,
                           void *scratch, int64_t slice) {
    void *at[RN_LT_OPERANDS] = {
        [RN_LT_A] = lt->product.has_patches ? scratch : operands[0],
        [RN_LT_B] = lt->filter ? lt->filter : operands[1],
        [RN_LT_RESIDUAL] = lt->epilogue.residual ? operands[lt->epilogue.residual] : NULL,
        [RN_LT_RESULT] = operands[lt->cuda.desc->input_count],
        [RN_LT_BIAS] = lt->epilogue.bias ? operands[lt->epilogue.bias] : NULL};
    if (lt->cuda.desc->family == RN_NARROW_MATMUL) {
        at[RN_LT_B] = scratch;
        RN_TRY(widen_weights(&lt->cuda, stream, operands, scratch));
    }
    for (int i = 0; i < RN_LT_OPERANDS; i++)
        if (at[i])
            at[i] = (char *)at[i] + lt->starts[i] + slice * lt->steps[i];
    if (sums_pixels(lt) && slice)
        at[RN_LT_RESIDUAL] = at[RN_LT_RESULT];
    if (lt->product.has_patches)
        RN_TRY(rn_cuda_jit_launch(&lt->cuda.jit.launches.items[slice], stream,
                                  (void *[]){operands[0], scratch}));
    return rn_lt_product_run(slice + 1 < lt->product.slices ? &lt->slice : &lt->last_slice, stream,
                             at, scratch ? (char *)scratch + lt->workspace_at : NULL);
}

static rn_status lt_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream, void *const *operands,
                        void *scratch) {
    lt_kernel *lt = (lt_kernel *)kernel;
    for (int64_t slice = 0; slice < lt->product.slices; slice++)
        RN_TRY(run_slice(lt, stream, operands, scratch, slice));
    return RN_OK;
}

const rn_cuda_engine rn_cublas_lt_engine = {.kernel_size = sizeof(lt_kernel),
                                            .needs_alignment = true,
                                            .confirms = lt_confirms,
                                            .prepare = lt_prepare,
                                            .run = lt_run,
                                            .release = lt_release};
