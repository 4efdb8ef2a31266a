/* Random numbers from the Philox stream that the CPU computes too: by cuRAND, or by our own kernel.
 *
 * Giving cuRAND a seed or an offset waits for the whole GPU, and cannot be captured in a graph. So
 * cuRAND makes only a kernel's first draw, which for an initial value is its only one, and
 * kernels/philox.cu makes the rest. Without NVRTC, cuRAND makes them all. A draw with an epilogue
 * is always ours. */
#include "devices/cuda/check.h"
#include "devices/cuda/codegen/module.h"
#include "devices/cuda/lock.h"

typedef struct random_kernel {
    rn_cuda_kernel cuda;
    bool has_philox;
    atomic_bool has_drawn;
} random_kernel;

static rn_status random_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    /* The check's own kernels come through here while it is running, and must use our Philox. */
    ((random_kernel *)kernel)->has_philox =
        kernel->jit.launches.count &&
        rn_cuda_check_once(kernel->gpu, RN_CUDA_PHILOX, rn_cuda_check_philox) != RN_CUDA_FAILED;
    return RN_OK;
}

static bool random_can_be_captured(const rn_cuda_kernel *kernel) {
    return ((const random_kernel *)kernel)->has_philox;
}

static rn_status generate(const rn_cuda_stream *stream, rn_distribution distribution,
                          const uint64_t *seed_and_offset, void *out, size_t count) {
    const rn_cuda_api *api = stream->gpu->api;
    RN_CUDA_TRY(api, curandSetPseudoRandomGeneratorSeed, stream->curand, seed_and_offset[0]);
    RN_CUDA_TRY(api, curandSetGeneratorOffset, stream->curand, seed_and_offset[1]);
    if (distribution == RN_RANDOM_BITS)
        return RN_CUDA_CALL(api, curandGenerate, stream->curand, out, count);
    if (distribution == RN_RANDOM_UNIFORM)
        return RN_CUDA_CALL(api, curandGenerateUniform, stream->curand, out, count);
    return RN_CUDA_CALL(api, curandGenerateNormal, stream->curand, out, count + count % 2, 0, 1);
}

static rn_status draw_by_curand(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                                void *const *operands, void *scratch) {
    rn_distribution distribution = kernel->desc->distribution;
    size_t count = (size_t)kernel->desc->operands[1].count;
    void *drawn = kernel->base.scratch_bytes ? scratch : operands[1];
    RN_TRY(rn_cuda_use_curand(stream));
    rn_cuda_lock();
    RN_TRY(rn_cuda_unlock(generate(stream, distribution, operands[0], drawn, count)));
    if (distribution == RN_RANDOM_UNIFORM)
        return rn_cuda_jit_launch(&kernel->jit.launches.items[RN_CUDA_LAUNCH_WRAP_ONES], stream,
                                  operands);
    return rn_cuda_stream_copy(stream, operands[1], drawn, count * sizeof(float));
}

/* In a capture, the seed and offset are in pinned memory that each replay rewrites. Otherwise they
 * are in ordinary host memory, which the kernel cannot read, so they go in its arguments. */
static rn_status draw_by_philox(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                                void *const *operands, void *scratch) {
    (void)scratch;
    rn_cuda_launch launch = kernel->jit.launches.items[RN_CUDA_LAUNCH_PHILOX];
    if (stream->is_capturing)
        return rn_cuda_jit_launch(&launch, stream, operands);
    const uint64_t *seed_and_offset = operands[0];
    rn_random_params params = *(const rn_random_params *)launch.params;
    params.seed_and_offset[0] = seed_and_offset[0];
    params.seed_and_offset[1] = seed_and_offset[1];
    launch.params = &params;
    void *on_gpu[RN_CUDA_BUFFERS] = {NULL};
    for (int i = 1; i < launch.buffer_count; i++)
        on_gpu[i] = operands[i];
    return rn_cuda_jit_launch(&launch, stream, on_gpu);
}

static rn_status random_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                            void *const *operands, void *scratch) {
    random_kernel *random = (random_kernel *)kernel;
    /* A capture always follows a plain launch, so it never reaches cuRAND. */
    if (random->has_philox && atomic_exchange(&random->has_drawn, true))
        return draw_by_philox(kernel, stream, operands, scratch);
    return draw_by_curand(kernel, stream, operands, scratch);
}

const rn_cuda_engine rn_curand_engine = {.kernel_size = sizeof(random_kernel),
                                         .needs_alignment = true,
                                         .prepare = random_prepare,
                                         .run = random_run,
                                         .can_be_captured = random_can_be_captured};

const rn_cuda_engine rn_cuda_philox_engine = {.kernel_size = sizeof(rn_cuda_kernel),
                                              .run = draw_by_philox};
