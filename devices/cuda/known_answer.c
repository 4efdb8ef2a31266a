/* Known-answer tests: solves a small problem on a GPU, and compares with the reference kernels. */
#include "devices/cuda/known_answer.h"

#include <math.h>
#include <string.h>

#include "devices/cuda/check.h"
#include "devices/cuda/engine.h"
#include "ops/reference.h"

/* The operands lie one after another, in the same way on the host and on the GPU. */
typedef struct trial {
    const rn_kernel_desc *desc;
    size_t offsets[RN_CUDA_BUFFERS], bytes;
    char *given, *wanted, *got; /* the operands before, and after the reference and the GPU */
    char *memory;               /* on the GPU: the operands, and then the scratch */
    rn_constant constants[RN_MAX_MAP_INPUTS];
    rn_kernel *kernel;
} trial;

/* Small whole numbers, whose sums of products are exact even in TF32. No integer is negative. */
static void fill_input(trial *t, int input) {
    const rn_operand *operand = &t->desc->operands[input];
    uint32_t state = (uint32_t)input + 1;
    bool holds_codes = t->desc->family == RN_NARROW_MATMUL && operand->dtype == RN_U8;
    for (int64_t i = 0; i < operand->count; i++) {
        state = state * 1664525 + 1013904223; /* the generator of Numerical Recipes */
        rn_scalar number = {.i = (state >> 16) % (holds_codes ? 256 : 9)};
        if (rn_dtype_in(operand->dtype, RN_FLOATS))
            number.i -= 4;
        rn_scalar_store(operand->dtype, t->given + t->offsets[input], i,
                        rn_scalar_cast(number, RN_I64, operand->dtype));
    }
    /* The seed and offset of a draw. The seed uses both of its halves, and the offset is even. */
    if (t->desc->family == RN_RANDOM && input == 0)
        memcpy(t->given, (uint64_t[]){0x123456789abcdefU, 6}, 2 * sizeof(uint64_t));
}

static rn_status pose(trial *t, const rn_cuda_problem *problem) {
    for (int i = 0; i < rn_kernel_operand_count(t->desc); i++) {
        t->offsets[i] = t->bytes;
        t->bytes += rn_align_up(rn_cuda_operand_bytes(t->desc, i), RN_CUDA_ALIGNMENT);
    }
    t->given = rn_zalloc_array(3, t->bytes);
    if (!t->given)
        return rn_out_of_memory();
    t->wanted = t->given + t->bytes;
    t->got = t->wanted + t->bytes;
    void *operands[RN_CUDA_BUFFERS];
    for (int i = 0; i < rn_kernel_operand_count(t->desc); i++) {
        bool is_input = i < t->desc->input_count;
        if (is_input)
            fill_input(t, i);
        operands[i] = (is_input ? t->given : t->wanted) + t->offsets[i];
    }
    return problem->solve ? problem->solve(t->desc, operands) : rn_reference_run(t->desc, operands);
}

static rn_status prepare(rn_cuda_gpu *gpu, const rn_cuda_route *route, trial *t) {
    rn_constant *constants[RN_MAX_MAP_INPUTS] = {0};
    for (int i = 0; i < t->desc->input_count; i++) {
        t->constants[i].data = t->given + t->offsets[i];
        t->constants[i].bytes = rn_cuda_operand_bytes(t->desc, i);
        constants[i] = t->desc->constant_inputs >> i & 1 ? &t->constants[i] : NULL;
    }
    gpu->checking = true;
    rn_status status = rn_cuda_prepare_on(route, gpu, t->desc, constants, &t->kernel);
    gpu->checking = false;
    RN_TRY(status);
    /* This is not counted against the session's limit, which must not make a route look broken. */
    void *memory;
    RN_TRY(gpu->base.vtable->alloc(&gpu->base, t->bytes + t->kernel->scratch_bytes, &memory));
    t->memory = memory;
    return RN_OK;
}

static rn_status enqueue(trial *t, rn_stream *stream) {
    void *operands[RN_CUDA_BUFFERS];
    for (int i = 0; i < rn_kernel_operand_count(t->desc); i++) {
        char *base = rn_kernel_host_inputs(t->desc) >> i & 1 ? t->given : t->memory;
        operands[i] = t->kernel->absorbed_inputs >> i & 1 ? NULL : base + t->offsets[i];
    }
    RN_TRY(rn_cuda_upload(stream, t->memory, t->given, t->bytes));
    RN_TRY(t->kernel->launch(t->kernel, stream, operands, t->memory + t->bytes));
    for (int i = t->desc->input_count; i < rn_kernel_operand_count(t->desc); i++)
        RN_TRY(rn_cuda_download(stream, t->got + t->offsets[i], operands[i],
                                rn_cuda_operand_bytes(t->desc, i)));
    return RN_OK;
}

static rn_status compare(const trial *t, int output, double tolerance) {
    const rn_operand *operand = &t->desc->operands[output];
    for (int64_t i = 0; i < operand->count; i++) {
        rn_scalar got = rn_scalar_load(operand->dtype, t->got + t->offsets[output], i);
        rn_scalar wanted = rn_scalar_load(operand->dtype, t->wanted + t->offsets[output], i);
        bool agrees = rn_dtype_in(operand->dtype, RN_FLOATS)
                          ? fabs(got.f - wanted.f) <= tolerance * (1 + fabs(wanted.f))
                          : got.u == wanted.u;
        if (!agrees)
            return rn_fail(RN_DEVICE_ERROR, "it gave a wrong answer");
    }
    return RN_OK;
}

static rn_status solve(rn_cuda_gpu *gpu, trial *t, double tolerance) {
    rn_cuda_stream *stream;
    const rn_kernel *culprit;
    RN_TRY(rn_cuda_setup_stream(gpu, &stream));
    rn_status status = enqueue(t, &stream->base);
    if (!status)
        status = rn_cuda_wait(&stream->base, &culprit);
    /* Work that is still queued must not outlive the memory that it uses. */
    if (status)
        rn_cuda_setup_stream_release(gpu);
    for (int i = t->desc->input_count; !status && i < rn_kernel_operand_count(t->desc); i++)
        status = compare(t, i, tolerance);
    return status;
}

rn_status rn_cuda_try_problem(rn_cuda_gpu *gpu, const rn_cuda_route *route,
                              const rn_cuda_problem *problem, int launches) {
    trial t = {.desc = problem->desc};
    rn_status status = pose(&t, problem);
    if (!status)
        status = prepare(gpu, route, &t);
    for (int i = 0; !status && i < launches; i++)
        status = solve(gpu, &t, problem->tolerance);
    if (t.memory)
        gpu->base.vtable->free(&gpu->base, t.memory);
    if (t.kernel)
        t.kernel->destroy(t.kernel);
    for (int i = 0; i < t.desc->input_count; i++)
        rn_constant_release(&t.constants[i]);
    rn_free(t.given);
    return status;
}

/* ---- The checks of routes ---- */

static rn_status run_check(rn_cuda_gpu *gpu, const rn_cuda_route *route) {
    const rn_cuda_route_check *check = route->check;
    const rn_kernel_desc *descs[RN_COUNT(check->problems)];
    size_t count = 0;
    for (; count < RN_COUNT(descs) && check->problems[count].desc; count++)
        descs[count] = check->problems[count].desc;
    rn_cuda_precompile_on(route, gpu, descs, count);
    for (size_t i = 0; i < count; i++)
        RN_TRY(rn_cuda_try_problem(gpu, route, &check->problems[i], 1));
    return RN_OK;
}

static const rn_cuda_route_verdict *find_verdict(const rn_cuda_gpu *gpu,
                                                 const rn_cuda_route_check *check) {
    for (size_t i = 0; i < gpu->route_verdicts.count; i++)
        if (gpu->route_verdicts.items[i].check == check)
            return &gpu->route_verdicts.items[i];
    return NULL;
}

bool rn_cuda_route_awaits_check(const rn_cuda_gpu *gpu, const rn_cuda_route *route) {
    return route->check && !gpu->card.is_plain && !find_verdict(gpu, route->check);
}

bool rn_cuda_route_passes(rn_cuda_gpu *gpu, const rn_cuda_route *route) {
    if (!route->check || gpu->card.is_plain)
        return !route->check;
    const rn_cuda_route_verdict *known = find_verdict(gpu, route->check);
    if (known)
        return known->passed;
    rn_status status = run_check(gpu, route);
    if (status)
        rn_cuda_warn_turned_off(gpu, route->check->name);
    /* A lack of memory says nothing about the route, so the check will be tried again. */
    rn_cuda_route_verdict verdict = {route->check, !status};
    return status != RN_OUT_OF_MEMORY && !RN_PUSH(gpu->route_verdicts, verdict) && verdict.passed;
}
