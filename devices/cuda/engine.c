/* Dispatch: chooses the engine for a descriptor, and wraps every engine's kernels alike. */
#include "devices/cuda/engine.h"

#include "devices/cuda/check.h"
#include "devices/cuda/codegen/module.h"
#include "devices/cuda/needs.h"
#include "ops/view.h"

const void *rn_cuda_one(rn_dtype dtype) {
    static const double wide = 1;
    static const float narrow = 1;
    return dtype == RN_F64 ? (const void *)&wide : &narrow;
}

const void *rn_cuda_zero(rn_dtype dtype) {
    static const double wide = 0;
    static const float narrow = 0;
    return dtype == RN_F64 ? (const void *)&wide : &narrow;
}

/* ---- The driver's own engine: a contiguous copy ---- */

static bool copy_takes(int capability, const rn_kernel_desc *desc) {
    (void)capability;
    if (!rn_kernel_is_move(desc))
        return false;
    rn_view from_start = desc->views[desc->code[0].slot];
    from_start.offset = 0;
    return rn_view_is_dense(&from_start, &desc->map);
}

static rn_status copy_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    kernel->base.name = "CUDA copy";
    return RN_OK;
}

static rn_status copy_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch) {
    (void)scratch;
    const rn_kernel_desc *desc = kernel->desc;
    int input = desc->code[0].slot, output = desc->input_count;
    size_t offset = (size_t)desc->views[input].offset * rn_dtype_size(desc->operands[input].dtype);
    return rn_cuda_stream_copy(stream, operands[output], (const char *)operands[input] + offset,
                               rn_cuda_operand_bytes(desc, output));
}

static const rn_cuda_engine copy_engine = {.library = RN_DRIVER,
                                           .kernel_size = sizeof(rn_cuda_kernel),
                                           .takes = copy_takes,
                                           .prepare = copy_prepare,
                                           .run = copy_run};

/* ---- Choosing ---- */

/* Work that these engines do not take goes to NVRTC. If one takes it but its library is missing,
 * the work is refused, so that a broken install is reported rather than hidden by a slow kernel. */
static const rn_cuda_engine *const first_choices[RN_FAMILY_COUNT] = {
    [RN_MAP] = &copy_engine,
    [RN_MATMUL] = &rn_cublas_engine,
    [RN_CONV] = &rn_cudnn_conv_engine,
    [RN_POOL] = &rn_cudnn_pool_engine,
    [RN_RANDOM] = &rn_curand_engine,
    [RN_CONV_INPUT_GRAD] = &rn_cudnn_conv_engine,
    [RN_CONV_FILTER_GRAD] = &rn_cudnn_conv_engine,
    [RN_POOL_GRAD] = &rn_cudnn_pool_engine,
};

rn_cuda_needs rn_cuda_needs_of(int capability, const rn_kernel_desc *desc) {
    if (desc->family != RN_MAP && desc->code_length)
        return (rn_cuda_needs){.refusal = "cuBLAS and cuDNN take no epilogue"};
    if (desc->family == RN_SUPPRESS)
        return (rn_cuda_needs){.refusal = "non-max suppression runs only on the CPU"};
    if (desc->family == RN_ATTENTION)
        return (rn_cuda_needs){.refusal = "there is no CUDA kernel for a whole attention"};
    const rn_cuda_engine *engine = first_choices[desc->family];
    rn_cuda_component runner =
        engine && engine->takes(capability, desc) ? engine->library : RN_NVRTC;
    /* cuRAND's uniform numbers include 1, and it takes a kernel to turn that into 0. */
    bool is_uniform = desc->family == RN_RANDOM && desc->distribution == RN_RANDOM_UNIFORM;
    /* cuDNN's maximum is corrected by a generated kernel, and repeated draws use our Philox. */
    bool is_max_pool = desc->family == RN_POOL && !desc->image.average;
    return (rn_cuda_needs){.runner = runner,
                           .helper = is_uniform ? RN_NVRTC : RN_DRIVER,
                           .uses_jit =
                               runner == RN_NVRTC || is_max_pool || desc->family == RN_RANDOM};
}

/* Returns why there is no engine, or NULL. */
static const char *choose(rn_cuda_gpu *gpu, const rn_kernel_desc *desc,
                          const rn_cuda_engine **out) {
    rn_cuda_needs needs = rn_cuda_needs_of(gpu->base.info.compute_capability, desc);
    const char *refusal = needs.refusal ? needs.refusal : rn_cuda_refusal(gpu, needs.runner);
    if (!refusal)
        refusal = rn_cuda_refusal(gpu, needs.helper);
    if (refusal)
        return refusal;
    *out = needs.runner == RN_NVRTC ? &rn_nvrtc_engine : first_choices[desc->family];
    if (!(*out)->confirms || (*out)->confirms(gpu, desc))
        return NULL;
    *out = &rn_nvrtc_engine;
    return rn_cuda_refusal(gpu, RN_NVRTC);
}

bool rn_cuda_supports(rn_device *device, const rn_kernel_desc *desc, const char **out_reason) {
    const rn_cuda_engine *engine;
    *out_reason = choose((rn_cuda_gpu *)device, desc, &engine);
    return !*out_reason;
}

rn_status rn_cuda_prepare(rn_device *device, const rn_kernel_desc *desc,
                          rn_constant *const *constants, rn_kernel **out) {
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    const rn_cuda_engine *engine;
    *out = NULL;
    const char *refusal = choose(gpu, desc, &engine);
    if (refusal)
        return rn_fail(RN_UNAVAILABLE, "%s", refusal);
    bool uses_jit = engine == &rn_nvrtc_engine ||
                    rn_cuda_needs_of(device->info.compute_capability, desc).uses_jit;
    bool with_jit = uses_jit && !rn_cuda_refusal(gpu, RN_NVRTC);
    return rn_cuda_prepare_on(engine, gpu, desc, constants, with_jit, out);
}

/* ---- Misaligned operands ---- */

/* cuDNN and cuRAND may use vector loads without looking at the address. An operand that is not
 * aligned for those, such as a slice of the caller's tensor, goes through a bounce buffer. */
enum { VECTOR_BYTES = 16, MAX_ALIGNED_OPERANDS = 3 };

/* How much of the bounce buffer an operand takes, which is 0 if it can be used where it is. */
static size_t bounce_bytes(const rn_kernel_desc *desc, void *const *operands, int i) {
    bool is_on_host = rn_kernel_host_inputs(desc) >> i & 1;
    if (is_on_host || rn_cuda_address(operands[i]) % VECTOR_BYTES == 0)
        return 0;
    return rn_align_up(rn_cuda_operand_bytes(desc, i), RN_CUDA_ALIGNMENT);
}

rn_status rn_cuda_reserve_realignment(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                                      void *const *operands) {
    size_t total = 0;
    for (int i = 0; kernel->engine->needs_alignment && i <= kernel->desc->input_count; i++)
        total += bounce_bytes(kernel->desc, operands, i);
    return rn_cuda_stream_reserve_bounce(stream, total);
}

static rn_status run_aligned(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                             void *const *operands, void *scratch) {
    const rn_kernel_desc *desc = kernel->desc;
    int output = desc->input_count;
    void *aligned[MAX_ALIGNED_OPERANDS] = {0};
    size_t used = 0;
    RN_TRY(rn_cuda_reserve_realignment(kernel, stream, operands));
    for (int i = 0; i <= output; i++) {
        size_t bytes = bounce_bytes(desc, operands, i);
        aligned[i] = bytes ? (char *)stream->bounce + used : operands[i];
        used += bytes;
        if (i < output)
            RN_TRY(rn_cuda_stream_copy(stream, aligned[i], operands[i],
                                       rn_cuda_operand_bytes(desc, i)));
    }
    RN_TRY(kernel->engine->run(kernel, stream, aligned, scratch));
    return rn_cuda_stream_copy(stream, operands[output], aligned[output],
                               rn_cuda_operand_bytes(desc, output));
}

/* ---- Kernels ---- */

static rn_status launch_kernel(const rn_kernel *base, rn_stream *queue, void *const *operands,
                               void *scratch) {
    const rn_cuda_kernel *kernel = (const rn_cuda_kernel *)base;
    rn_cuda_stream *stream = (rn_cuda_stream *)queue;
    RN_TRY(rn_cuda_enter(kernel->gpu));
    stream->launches++;
    stream->last_launched = base;
    rn_status status = kernel->engine->needs_alignment
                           ? run_aligned(kernel, stream, operands, scratch)
                           : kernel->engine->run(kernel, stream, operands, scratch);
    return rn_cuda_leave(kernel->gpu, status);
}

static void destroy_kernel(rn_kernel *base) {
    rn_cuda_kernel *kernel = (rn_cuda_kernel *)base;
    if (kernel->engine->release)
        kernel->engine->release(kernel);
    rn_cuda_jit_release(&kernel->jit);
    rn_free(kernel);
}

static rn_status fill_kernel(rn_cuda_kernel *kernel, rn_constant *const *constants, bool with_jit) {
    if (with_jit)
        RN_TRY(rn_cuda_jit_load(kernel));
    return kernel->engine->prepare(kernel, constants);
}

rn_status rn_cuda_prepare_on(const rn_cuda_engine *engine, rn_cuda_gpu *gpu,
                             const rn_kernel_desc *desc, rn_constant *const *constants,
                             bool with_jit, rn_kernel **out) {
    *out = NULL;
    rn_cuda_kernel *kernel = rn_zalloc(engine->kernel_size);
    if (!kernel)
        return rn_out_of_memory();
    *kernel = (rn_cuda_kernel){.base = {.launch = launch_kernel, .destroy = destroy_kernel},
                               .engine = engine,
                               .gpu = gpu,
                               .desc = desc};
    rn_status status = rn_cuda_enter(gpu);
    if (!status)
        status = rn_cuda_leave(gpu, fill_kernel(kernel, constants, with_jit));
    if (status)
        destroy_kernel(&kernel->base);
    else
        *out = &kernel->base;
    return status;
}
