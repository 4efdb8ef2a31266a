/* Whether a library works on a GPU. Opening proves little, so each must give a known answer. */
#include "devices/cuda/codegen/compiler.h"
#include "devices/cuda/engine.h"
#include "ops/reference.h"

/* ---- The questions, whose answers come from the reference kernels ---- */

enum { MOST_ELEMENTS = RN_CUDA_ALIGNMENT / sizeof(float), MOST_OPERANDS = 3 };

typedef struct question {
    const rn_cuda_engine *engine;
    const char *what;
    rn_kernel_desc desc;
} question;

/* clang-format off */
#define WINDOW_2_OVER_3 {.input = 3, .output = 2, .size = 2, .stride = 1, .dilation = 1}
static const question questions[] = {
    {&rn_cublas_engine, "a matrix product", {
        .family = RN_MATMUL, .input_count = 2, .output_count = 1, .operands = (const rn_operand[]){{RN_F32, 6}, {RN_F32, 12}, {RN_F32, 8}},
        .matmul = {.m = 2, .n = 4, .k = 3, .a = {.leading = 3}, .b = {.leading = 4}}}},
    {&rn_cudnn_conv_engine, "a convolution", {
        .family = RN_CONV, .input_count = 2, .output_count = 1, .operands = (const rn_operand[]){{RN_F32, 18}, {RN_F32, 24}, {RN_F32, 12}},
        .image = {1, 2, 3, 1, WINDOW_2_OVER_3, WINDOW_2_OVER_3, false}}},
    {&rn_curand_engine, "random numbers", {
        .family = RN_RANDOM, .input_count = 1, .output_count = 1, .operands = (const rn_operand[]){{RN_U64, 2}, {RN_U32, 9}},
        .distribution = RN_RANDOM_BITS}},
    {&rn_nvrtc_engine, "a compiled kernel", {
        .family = RN_MAP, .input_count = 1, .output_count = 1, .operands = (const rn_operand[]){{RN_F32, 5}, {RN_F32, 5}}, .code_length = 3,
        .code = (const rn_instr[]){{.opcode = RN_EW_LOAD, .dtype = RN_F32},
                                   {.opcode = RN_EW_MUL, .dtype = RN_F32},
                                   {.opcode = RN_EW_STORE, .dtype = RN_F32, .args = {1}}},
        .views = (const rn_view[]){{.strides = {1}}}, .map = {1, {5}}}},
};
/* clang-format on */

/* Every operand has a slot of its own, on the host and on the GPU. */
typedef struct trial {
    const question *question;
    float host[MOST_OPERANDS][MOST_ELEMENTS], answer[MOST_ELEMENTS];
    uint64_t seed_and_offset[2];
    rn_kernel *kernel;
    void *memory; /* the slots, then the scratch */
} trial;

static void point_at_slots(trial *t, char *slots, void **operands) {
    for (size_t i = 0; i < MOST_OPERANDS; i++)
        operands[i] = slots + i * sizeof t->host[0];
    if (t->question->desc.family == RN_RANDOM)
        operands[0] = t->seed_and_offset;
}

static rn_status ask_gpu(rn_cuda_gpu *gpu, trial *t) {
    const rn_kernel_desc *desc = &t->question->desc;
    rn_cuda_stream *stream;
    void *operands[MOST_OPERANDS];
    const rn_kernel *culprit;
    RN_TRY(rn_cuda_prepare_on(t->question->engine, gpu, desc, NULL, &t->kernel));
    RN_TRY(rn_cuda_setup_stream(gpu, &stream));
    /* Not counted against the session's limit, which must not make a library look broken. */
    RN_TRY(
        gpu->base.vtable->alloc(&gpu->base, sizeof t->host + t->kernel->scratch_bytes, &t->memory));
    point_at_slots(t, t->memory, operands);
    RN_TRY(rn_cuda_upload(&stream->base, t->memory, t->host, sizeof t->host));
    RN_TRY(
        t->kernel->launch(t->kernel, &stream->base, operands, (char *)t->memory + sizeof t->host));
    RN_TRY(rn_cuda_download(&stream->base, t->answer, operands[desc->input_count],
                            rn_cuda_operand_bytes(desc, desc->input_count)));
    return rn_cuda_wait(&stream->base, &culprit);
}

static rn_status compare(trial *t) {
    const rn_kernel_desc *desc = &t->question->desc;
    const rn_operand *output = &desc->operands[desc->input_count];
    void *operands[MOST_OPERANDS];
    point_at_slots(t, (char *)t->host, operands);
    RN_TRY(rn_reference_run(desc, operands));
    for (int64_t i = 0; i < output->count; i++) {
        rn_scalar got = rn_scalar_load(output->dtype, t->answer, i);
        rn_scalar wanted = rn_scalar_load(output->dtype, operands[desc->input_count], i);
        if (output->dtype == RN_F32 ? got.f != wanted.f : got.u != wanted.u)
            return rn_fail(RN_DEVICE_ERROR, "it gave a wrong answer");
    }
    return RN_OK;
}

/* Too little memory makes libraries fail in many words, so the message says how much there is. */
static rn_label memory_note(rn_cuda_gpu *gpu) {
    size_t free_bytes, total;
    if (!rn_cuda_enter_to_release(gpu))
        return (rn_label){""};
    bool known = gpu->api->cuMemGetInfo_v2(&free_bytes, &total) == 0;
    rn_cuda_leave(gpu, RN_OK);
    return known ? rn_label_printf(", with %s free", rn_bytes_label(free_bytes).text)
                 : (rn_label){""};
}

static rn_status ask(rn_cuda_gpu *gpu, const question *q) {
    trial t = {.question = q, .seed_and_offset = {0x123456789abcdefU, 6}};
    /* Small whole numbers, whose sums of products are exact even in TF32. */
    for (size_t i = 0; i < (size_t)MOST_OPERANDS * MOST_ELEMENTS; i++)
        t.host[i / MOST_ELEMENTS][i % MOST_ELEMENTS] = (float)(i * 5 % 11) - 4;
    gpu->checking = true;
    rn_status status = ask_gpu(gpu, &t);
    gpu->checking = false;
    /* Nothing of the library may be left, as it is unloaded if it has failed. */
    rn_cuda_setup_stream_release(gpu);
    if (t.memory)
        gpu->base.vtable->free(&gpu->base, t.memory);
    if (t.kernel)
        t.kernel->destroy(t.kernel);
    if (!status)
        status = compare(&t);
    return rn_annotate(status, "trying %s on %s%s", q->what, gpu->base.info.name,
                       memory_note(gpu).text);
}

/* ---- Verdicts ---- */

static rn_status check_on(rn_cuda_gpu *gpu, rn_cuda_part part) {
    if (part == RN_DRIVER) {
        RN_TRY(rn_cuda_enter(gpu));
        return rn_cuda_leave(gpu, RN_OK);
    }
    int capability = gpu->base.info.compute_capability,
        least = gpu->backend->loader.least_capability[part];
    if (capability < least)
        return rn_fail(RN_UNAVAILABLE,
                       "this version needs compute capability %d.%d, and %s has %d.%d", least / 10,
                       least % 10, gpu->base.info.description, capability / 10, capability % 10);
    for (size_t i = 0; i < RN_COUNT(questions); i++)
        if (questions[i].engine->library == part)
            RN_TRY(ask(gpu, &questions[i]));
    return RN_OK;
}

rn_status rn_cuda_check_library(void *context, rn_cuda_part part) {
    rn_cuda_backend *backend = context;
    int count = backend->base.device_count;
    if (count == 0)
        return part == RN_NVRTC ? rn_cuda_compiler_check(&backend->loader.api) : RN_OK;
    rn_status status = RN_UNAVAILABLE;
    for (int i = 0; status && i < count; i++) {
        rn_cuda_gpu *gpu =
            (rn_cuda_gpu *)backend->base.devices[(backend->first_to_check + i) % count];
        status = check_on(gpu, part);
        gpu->checked[part] = !status;
    }
    return status;
}

static const char *find_refusal(rn_cuda_gpu *gpu, rn_cuda_part part) {
    rn_cuda_backend *backend = gpu->backend;
    backend->first_to_check = gpu->base.gpu;
    if (!rn_cuda_loader_open(&backend->loader, part))
        return rn_cuda_absence(backend, part);
    if (gpu->checked[part] || check_on(gpu, part) == RN_OK)
        return NULL;
    rn_prefix_error("%s does not work on %s", rn_cuda_installs[part].title, gpu->base.info.name);
    const char *refusal = rn_cuda_keep(backend, rn_error_message());
    rn_log(&gpu->config->logger, RN_LOG_WARNING, "%s", refusal);
    return refusal;
}

const char *rn_cuda_refusal(rn_cuda_gpu *gpu, rn_cuda_part part) {
    if (rn_cuda_is_forked())
        return "this process was forked after its parent had started CUDA";
    /* A GPU that gives no context, such as one held by another process, is no library's fault. */
    const char *refusal = part == RN_DRIVER ? NULL : rn_cuda_refusal(gpu, RN_DRIVER);
    if (refusal)
        return refusal;
    if (!gpu->checked[part])
        gpu->refusals[part] = find_refusal(gpu, part);
    gpu->checked[part] = true;
    return gpu->refusals[part];
}
