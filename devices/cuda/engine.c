/* Dispatch: finds the route for a descriptor, and wraps every engine's kernels alike. */
#include "devices/cuda/engine.h"

#include "devices/cuda/check.h"
#include "devices/cuda/codegen/module.h"
#include "devices/cuda/known_answer.h"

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

static rn_status copy_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                          void *const *operands, void *scratch) {
    (void)scratch;
    const rn_kernel_desc *desc = kernel->desc;
    int input = desc->code[0].slot, output = desc->input_count;
    return rn_cuda_stream_copy(stream, operands[output], rn_cuda_viewed(desc, operands, input),
                               rn_cuda_operand_bytes(desc, output));
}

const rn_cuda_engine rn_cuda_copy_engine = {.kernel_size = sizeof(rn_cuda_kernel), .run = copy_run};

/* ---- Choosing ---- */

static const char *library_refusal(rn_device *device, rn_cuda_component component) {
    return rn_cuda_refusal((rn_cuda_gpu *)device, component);
}

static bool confirms(rn_device *device, const rn_cuda_route *route, const rn_kernel_desc *desc) {
    const rn_cuda_engine *engine = route->engine;
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    if (!route->has_plain_form && !rn_cuda_route_passes(gpu, route))
        return false;
    return !engine || !engine->confirms || engine->confirms(gpu, desc);
}

const rn_cuda_inquiry rn_cuda_gpu_inquiry = {library_refusal, confirms};

/* Returns why there is no route, or NULL. */
static const char *choose(rn_device *device, const rn_kernel_desc *desc,
                          const rn_cuda_route **out) {
    return rn_cuda_choose_route(device, &((rn_cuda_gpu *)device)->card, &rn_cuda_gpu_inquiry, desc,
                                out);
}

bool rn_cuda_supports(rn_device *device, const rn_kernel_desc *desc, const char **out_reason) {
    const rn_cuda_route *route;
    *out_reason = choose(device, desc, &route);
    return !*out_reason;
}

/* ---- Misaligned operands ---- */

/* The libraries use vector accesses without looking at the address, and so do those of our kernels
 * that have no scalar form. An operand that is not aligned for them, such as a slice of the
 * caller's tensor, goes through a bounce buffer. That also keeps a sum's order the same at any
 * address. */
static uint32_t aligned_operands(const rn_cuda_kernel *kernel) {
    uint32_t operands = kernel->engine->needs_alignment ? UINT32_MAX : kernel->jit.aligned_operands;
    return operands & ~rn_kernel_host_inputs(kernel->desc);
}

/* How much of the bounce buffer an operand takes, which is 0 if it can be used where it is. */
static size_t bounce_bytes(const rn_cuda_kernel *kernel, void *const *operands, int i) {
    if (!(aligned_operands(kernel) >> i & 1) ||
        rn_cuda_address(operands[i]) % RN_CUDA_VECTOR_BYTES == 0)
        return 0;
    return rn_align_up(rn_cuda_operand_bytes(kernel->desc, i), RN_CUDA_ALIGNMENT);
}

rn_status rn_cuda_reserve_realignment(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                                      void *const *operands) {
    int count = aligned_operands(kernel) ? rn_kernel_operand_count(kernel->desc) : 0;
    size_t total = 0;
    for (int i = 0; i < count; i++)
        total += bounce_bytes(kernel, operands, i);
    return rn_cuda_stream_reserve_bounce(stream, total);
}

static rn_status run_aligned(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                             void *const *operands, void *scratch) {
    const rn_kernel_desc *desc = kernel->desc;
    void *aligned[RN_CUDA_BUFFERS] = {0};
    size_t used = 0;
    RN_TRY(rn_cuda_reserve_realignment(kernel, stream, operands));
    for (int i = 0; i < rn_kernel_operand_count(desc); i++) {
        size_t bytes = bounce_bytes(kernel, operands, i);
        aligned[i] = bytes ? (char *)stream->bounce + used : operands[i];
        used += bytes;
        if (i < desc->input_count)
            RN_TRY(rn_cuda_stream_copy(stream, aligned[i], operands[i],
                                       rn_cuda_operand_bytes(desc, i)));
    }
    RN_TRY(kernel->engine->run(kernel, stream, aligned, scratch));
    for (int i = desc->input_count; i < rn_kernel_operand_count(desc); i++)
        RN_TRY(
            rn_cuda_stream_copy(stream, operands[i], aligned[i], rn_cuda_operand_bytes(desc, i)));
    return RN_OK;
}

/* ---- Kernels ---- */

static rn_status launch_kernel(const rn_kernel *base, rn_stream *queue, void *const *operands,
                               void *scratch) {
    const rn_cuda_kernel *kernel = (const rn_cuda_kernel *)base;
    rn_cuda_stream *stream = (rn_cuda_stream *)queue;
    RN_TRY(rn_cuda_enter(kernel->gpu));
    stream->launches++;
    stream->last_launched = base;
    rn_status status = aligned_operands(kernel)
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

static rn_status fill_kernel(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    if (kernel->route->generate)
        RN_TRY(rn_cuda_jit_load(kernel));
    rn_cuda_outline(kernel->route, &kernel->gpu->card, kernel->desc, &kernel->jit, &kernel->base);
    return kernel->engine->prepare ? kernel->engine->prepare(kernel, constants) : RN_OK;
}

static rn_status prepare_form(const rn_cuda_route *route, bool has_passed, rn_cuda_gpu *gpu,
                              const rn_kernel_desc *desc, rn_constant *const *constants,
                              rn_kernel **out) {
    const rn_cuda_engine *engine = route->engine ? route->engine : &rn_nvrtc_engine;
    *out = NULL;
    rn_cuda_kernel *kernel = rn_zalloc(engine->kernel_size);
    if (!kernel)
        return rn_out_of_memory();
    *kernel = (rn_cuda_kernel){.base = {.launch = launch_kernel, .destroy = destroy_kernel},
                               .route = route,
                               .engine = engine,
                               .gpu = gpu,
                               .desc = desc,
                               .jit = {.has_failed_check = !has_passed}};
    rn_status status = rn_cuda_enter(gpu);
    if (!status)
        status = rn_cuda_leave(gpu, fill_kernel(kernel, constants));
    if (status)
        destroy_kernel(&kernel->base);
    else
        *out = &kernel->base;
    return status;
}

rn_status rn_cuda_prepare_on(const rn_cuda_route *route, rn_cuda_gpu *gpu,
                             const rn_kernel_desc *desc, rn_constant *const *constants,
                             rn_kernel **out) {
    return prepare_form(route, true, gpu, desc, constants, out);
}

rn_status rn_cuda_prepare(rn_device *device, const rn_kernel_desc *desc,
                          rn_constant *const *constants, rn_kernel **out) {
    const rn_cuda_route *route;
    *out = NULL;
    const char *refusal = choose(device, desc, &route);
    if (refusal)
        return rn_fail(RN_UNAVAILABLE, "%s", refusal);
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    return prepare_form(route, rn_cuda_route_passes(gpu, route), gpu, desc, constants, out);
}

/* ---- Compiling ahead ---- */

static rn_status add_source(rn_cuda_batch *batch, const rn_cuda_route *route, bool has_passed,
                            const rn_kernel_desc *desc) {
    if (!route->generate)
        return RN_OK;
    rn_cuda_jit jit = {.has_failed_check = !has_passed};
    rn_status status = rn_cuda_generate(&jit, route, &batch->gpu->card, desc);
    if (!status)
        status = rn_cuda_batch_add(batch, &jit, &(rn_fingerprint){0});
    rn_cuda_jit_release(&jit);
    return status;
}

/* A check that is still to run is expected to pass, and its kernels are compiled with the rest. */
static rn_status add_to_batch(rn_cuda_batch *batch, const rn_cuda_route *route,
                              const rn_kernel_desc *desc) {
    if (route)
        return add_source(batch, route, true, desc);
    if (choose(&batch->gpu->base, desc, &route))
        return RN_OK;
    if (!rn_cuda_route_awaits_check(batch->gpu, route))
        return add_source(batch, route, rn_cuda_route_passes(batch->gpu, route), desc);
    const rn_cuda_route_check *check = route->check;
    for (size_t i = 0; i < RN_COUNT(check->problems) && check->problems[i].desc; i++)
        RN_TRY(add_source(batch, route, true, check->problems[i].desc));
    return add_source(batch, route, true, desc);
}

void rn_cuda_precompile_on(const rn_cuda_route *route, rn_cuda_gpu *gpu,
                           const rn_kernel_desc *const *descs, size_t count) {
    rn_cuda_batch batch = {.gpu = gpu};
    if (count < 2 || rn_cuda_enter(gpu))
        return;
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < count; i++)
        status = add_to_batch(&batch, route, descs[i]);
    rn_cuda_leave(gpu, rn_cuda_batch_finish(&batch, status));
}

void rn_cuda_precompile(rn_device *device, const rn_kernel_desc *const *descs, size_t count) {
    rn_cuda_precompile_on(NULL, (rn_cuda_gpu *)device, descs, count);
}
