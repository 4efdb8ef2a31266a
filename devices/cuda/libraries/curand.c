/* Random numbers on cuRAND's Philox generator, whose stream the CPU computes too. */
#include "devices/cuda/codegen/module.h"

typedef struct random_kernel {
    rn_cuda_kernel cuda;
    rn_cuda_jit wrap; /* of uniform numbers: from (0, 1] to [0, 1) */
} random_kernel;

static bool random_takes(int capability, const rn_kernel_desc *desc) {
    (void)capability;
    (void)desc;
    return true;
}

static rn_status load_wrap(random_kernel *random, int64_t count) {
    static const rn_instr one_to_zero[] = {
        {.opcode = RN_EW_LOAD, .dtype = RN_F32},
        {.opcode = RN_EW_FLOOR, .dtype = RN_F32},
        {.opcode = RN_EW_SUB, .dtype = RN_F32, .args = {0, 1}},
        {.opcode = RN_EW_STORE, .dtype = RN_F32, .args = {2}},
    };
    rn_kernel_desc desc = {.family = RN_MAP,
                           .input_count = 1,
                           .output_count = 1,
                           .operands = (rn_operand[]){{RN_F32, count}, {RN_F32, count}},
                           .code_length = (int)RN_COUNT(one_to_zero),
                           .code = one_to_zero,
                           .views = &(rn_view){.strides = {1}},
                           .map = {1, {count}}};
    return rn_cuda_jit_load(&random->wrap, random->cuda.gpu, &desc);
}

static rn_status random_prepare(rn_cuda_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    rn_distribution distribution = kernel->desc->distribution;
    int64_t count = kernel->desc->operands[1].count;
    kernel->base.name = "cuRAND Philox";
    /* Normals come only in pairs, so an odd count is made in the scratch. */
    if (distribution == RN_RANDOM_NORMAL && count % 2)
        kernel->base.scratch_bytes = (size_t)(count + 1) * sizeof(float);
    return distribution == RN_RANDOM_UNIFORM ? load_wrap((random_kernel *)kernel, count) : RN_OK;
}

static rn_status ensure_generator(rn_cuda_stream *stream) {
    const rn_cuda_api *api = stream->gpu->api;
    rn_curand_generator *generator;
    if (stream->curand)
        return RN_OK;
    RN_CUDA_TRY(api, curandCreateGenerator, &generator, RN_CURAND_RNG_PSEUDO_PHILOX4_32_10);
    rn_status status = RN_CUDA_CALL(api, curandSetStream, generator, stream->handle);
    if (status)
        api->curandDestroyGenerator(generator);
    else
        stream->curand = generator;
    return status;
}

static rn_status random_run(const rn_cuda_kernel *kernel, rn_cuda_stream *stream,
                            void *const *operands, void *scratch) {
    const rn_cuda_api *api = kernel->gpu->api;
    const uint64_t *seed_and_offset = operands[0];
    void *out = operands[1];
    size_t count = (size_t)kernel->desc->operands[1].count;
    RN_TRY(ensure_generator(stream));
    RN_CUDA_TRY(api, curandSetPseudoRandomGeneratorSeed, stream->curand, seed_and_offset[0]);
    RN_CUDA_TRY(api, curandSetGeneratorOffset, stream->curand, seed_and_offset[1]);
    if (kernel->desc->distribution == RN_RANDOM_BITS)
        return RN_CUDA_CALL(api, curandGenerate, stream->curand, out, count);
    if (kernel->desc->distribution == RN_RANDOM_UNIFORM) {
        RN_CUDA_TRY(api, curandGenerateUniform, stream->curand, out, count);
        return rn_cuda_jit_run(&((const random_kernel *)kernel)->wrap, kernel, stream,
                               (void *[]){out, out}, NULL);
    }
    void *pairs = count % 2 ? scratch : out;
    RN_CUDA_TRY(api, curandGenerateNormal, stream->curand, pairs, count + count % 2, 0, 1);
    return rn_cuda_stream_copy(stream, out, pairs, count * sizeof(float));
}

static void random_release(rn_cuda_kernel *kernel) {
    rn_cuda_jit_release(&((random_kernel *)kernel)->wrap);
}

const rn_cuda_engine rn_curand_engine = {.library = RN_CURAND,
                                         .kernel_size = sizeof(random_kernel),
                                         .needs_alignment = true,
                                         .takes = random_takes,
                                         .prepare = random_prepare,
                                         .run = random_run,
                                         .release = random_release};
