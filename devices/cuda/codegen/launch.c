/* Launches the functions of generated code. */
#include "devices/cuda/codegen/module.h"

/* `buffers` comes with its fields for faults, and gets its addresses here. */
static rn_status start(const rn_cuda_launch *launch, rn_cuda_stream *stream, rn_buffers buffers,
                       void *const *operands, void *scratch) {
    for (int i = 0; i < launch->buffer_count; i++) {
        rn_cuda_buffer buffer = launch->buffers[i];
        buffers.at[i] = buffer.in_scratch ? (char *)scratch + buffer.at : operands[buffer.at];
    }
    /* The driver reads only as many of these as the function has parameters. */
    void *arguments[] = {&buffers, launch->params, launch->programs[0], launch->programs[1]};
    return RN_CUDA_CALL(stream->gpu->api, cuLaunchKernel, launch->function, launch->blocks, 1, 1,
                        launch->threads, 1, 1, launch->shared_bytes, stream->handle, arguments,
                        NULL);
}

rn_status rn_cuda_jit_launch(const rn_cuda_launch *launch, rn_cuda_stream *stream,
                             void *const *operands) {
    return start(launch, stream, (rn_buffers){0}, operands, NULL);
}

rn_status rn_cuda_jit_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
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

const rn_cuda_engine rn_nvrtc_engine = {.kernel_size = sizeof(rn_cuda_kernel),
                                        .run = rn_cuda_jit_run};
