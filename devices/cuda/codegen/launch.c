/* Launches the functions of generated code.
 *
 * From capability 9.0, a kernel may start before the one ahead of it has ended (programmatic
 * dependent launch). That hides its start-up, and gains 5 to 30% at batch 1 on an H100. Each of our
 * kernels calls after_previous_kernel() before it touches what the other may be using. */
#include "devices/cuda/codegen/module.h"

static bool may_overlap(const rn_cuda_stream *stream) {
    return stream->follows_kernel &&
           (stream->is_checking_overlap ||
            atomic_load(&stream->gpu->verdicts[RN_CUDA_OVERLAP]) == RN_CUDA_PASSED);
}

static rn_status start_early(const rn_cuda_launch *launch, const rn_cuda_stream *stream,
                             void **arguments) {
    rn_cu_attribute early = {RN_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
    const rn_cu_launch config = {.grid = {launch->blocks, 1, 1},
                                 .block = {launch->threads, 1, 1},
                                 .shared_bytes = launch->shared_bytes,
                                 .stream = stream->handle,
                                 .attributes = &early,
                                 .attribute_count = 1};
    return RN_CUDA_CALL(stream->gpu->api, cuLaunchKernelEx, (const rn_cu_launch_config *)&config,
                        launch->function, arguments, NULL);
}

/* `buffers` comes with its fields for faults, and gets its addresses here. */
static rn_status start(const rn_cuda_launch *launch, rn_cuda_stream *stream, rn_buffers buffers,
                       void *const *operands, void *scratch) {
    for (int i = 0; i < launch->buffer_count; i++) {
        rn_cuda_buffer buffer = launch->buffers[i];
        buffers.at[i] = buffer.in_scratch ? (char *)scratch + buffer.at : operands[buffer.at];
    }
    /* The driver reads only as many of these as the function has parameters. */
    void *arguments[] = {&buffers, launch->params, launch->programs[0], launch->programs[1]};
    if (may_overlap(stream))
        return start_early(launch, stream, arguments);
    stream->follows_kernel = true;
    return RN_CUDA_CALL(stream->gpu->api, cuLaunchKernel, launch->function, launch->blocks, 1, 1,
                        launch->threads, 1, 1, launch->shared_bytes, stream->handle, arguments,
                        NULL);
}

rn_status rn_cuda_jit_launch(const rn_cuda_launch *launch, rn_cuda_stream *stream,
                             void *const *operands) {
    return start(launch, stream, (rn_buffers){0}, operands, NULL);
}

/* Starts all of kernel->jit's launches in turn. There are none if it was not loaded. */
static rn_status run_launches(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                              void *const *operands, void *scratch) {
    const rn_cuda_jit *jit = &kernel->jit;
    rn_buffers buffers = {0};
    if (jit->can_fault)
        RN_TRY(rn_cuda_faults_watch(stream, &kernel->base, &buffers));
    for (size_t i = 0; i < jit->launches.count; i++)
        RN_TRY(start(&jit->launches.items[i], stream, buffers, operands, scratch));
    return RN_OK;
}

/* ---- The engine for all that the libraries do not take ---- */

const rn_cuda_engine rn_nvrtc_engine = {.kernel_size = sizeof(rn_cuda_kernel), .run = run_launches};
