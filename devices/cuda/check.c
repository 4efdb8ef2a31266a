/* Known-answer checks of the libraries and of our Philox kernel. That a library opens proves
 * little, so each must compute a tiny problem on the GPU and agree with the reference kernels. */
#include "devices/cuda/check.h"

#include "devices/cuda/codegen/compiler.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/known_answer.h"

/* ---- The problems ---- */

typedef struct test {
    const rn_cuda_route *route;
    const char *what;
    rn_cuda_problem problem;
    int launches;
} test;

static const rn_kernel_desc product = {
    .family = RN_MATMUL,
    .input_count = 2,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F32, 6}, {RN_F32, 12}, {RN_F32, 8}},
    .matmul = {.m = 2, .n = 4, .k = 3, .a = {.leading = 3}, .b = {.leading = 4}}};

#define WINDOW_2_OVER_3 \
    { .input = 3, .output = 2, .size = 2, .stride = 1, .dilation = 1 }
static const rn_kernel_desc convolution = {
    .family = RN_CONV,
    .input_count = 2,
    .output_count = 1,
    .operands = (const rn_operand[]){{RN_F32, 18}, {RN_F32, 24}, {RN_F32, 12}},
    .image = {1, 2, 3, 1, WINDOW_2_OVER_3, WINDOW_2_OVER_3, false}};

static const rn_kernel_desc random_bits = {.family = RN_RANDOM,
                                           .input_count = 1,
                                           .output_count = 1,
                                           .operands =
                                               (const rn_operand[]){{RN_U64, 2}, {RN_U32, 9}},
                                           .distribution = RN_RANDOM_BITS};

static const rn_kernel_desc square = {
    .family = RN_MAP,
    .input_count = 1,
    .output_count = 1,
    .operands =
        (const rn_operand[]){{RN_F32, RN_CUDA_PROBE_ELEMENTS}, {RN_F32, RN_CUDA_PROBE_ELEMENTS}},
    .code_length = 3,
    .code = (const rn_instr[]){{.opcode = RN_EW_LOAD, .dtype = RN_F32},
                               {.opcode = RN_EW_MUL, .dtype = RN_F32},
                               {.opcode = RN_EW_STORE, .dtype = RN_F32, .args = {1}}},
    .views = (const rn_view[]){{.strides = {1}}},
    .map = {1, {RN_CUDA_PROBE_ELEMENTS}}};

static const test library_tests[] = {
    {&rn_cuda_gemm_route, "a matrix product", {.desc = &product}, 1},
    {&rn_cuda_cudnn_conv_route, "a convolution", {.desc = &convolution}, 1},
    {&rn_cuda_curand_route, "random numbers", {.desc = &random_bits}, 1},
    {&rn_cuda_elementwise_route, "a compiled kernel", {.desc = &square}, 1},
};

/* ---- Running one ---- */

/* Libraries report a lack of memory under many error codes, so a message says how much is free. */
static rn_label memory_note(rn_cuda_gpu *gpu) {
    size_t free_bytes, total;
    if (!rn_cuda_enter_to_release(gpu))
        return (rn_label){""};
    bool known = gpu->api->cuMemGetInfo_v2(&free_bytes, &total) == 0;
    rn_cuda_leave(gpu, RN_OK);
    return known ? rn_label_printf(", with %s free", rn_bytes_label(free_bytes).text)
                 : (rn_label){""};
}

static rn_status run_test(rn_cuda_gpu *gpu, const test *t) {
    gpu->checking_library = true;
    rn_status status = rn_cuda_try_problem(gpu, t->route, &t->problem, t->launches);
    gpu->checking_library = false;
    /* A library that has failed is unloaded, so none of its handles may outlive the test. */
    rn_cuda_setup_stream_release(gpu);
    return rn_annotate(status, "trying %s on %s%s", t->what, gpu->base.info.name,
                       memory_note(gpu).text);
}

/* ---- Libraries ---- */

static rn_status check_on(rn_cuda_gpu *gpu, rn_cuda_component component) {
    if (component == RN_DRIVER) {
        RN_TRY(rn_cuda_enter(gpu));
        return rn_cuda_leave(gpu, RN_OK);
    }
    int capability = gpu->base.info.compute_capability;
    int least = gpu->backend->loader.min_capability[component];
    if (capability < least)
        return rn_fail(RN_UNAVAILABLE,
                       "this version needs compute capability %d.%d, and %s has %d.%d", least / 10,
                       least % 10, gpu->base.info.description, capability / 10, capability % 10);
    for (size_t i = 0; i < RN_COUNT(library_tests); i++)
        if (library_tests[i].route->needs >> component & 1)
            RN_TRY(run_test(gpu, &library_tests[i]));
    return RN_OK;
}

rn_status rn_cuda_check_library(void *context, rn_cuda_component component) {
    rn_cuda_backend *backend = context;
    int count = backend->base.device_count;
    if (count == 0)
        return component == RN_NVRTC ? rn_cuda_compiler_check(&backend->loader.api) : RN_OK;
    rn_status status = RN_UNAVAILABLE;
    for (int i = 0; status && i < count; i++) {
        rn_cuda_gpu *gpu =
            (rn_cuda_gpu *)backend->base.devices[(backend->first_to_check + i) % count];
        status = check_on(gpu, component);
        gpu->checked[component] = !status;
    }
    return status;
}

static const char *find_refusal(rn_cuda_gpu *gpu, rn_cuda_component component) {
    rn_cuda_backend *backend = gpu->backend;
    backend->first_to_check = gpu->base.gpu;
    if (!rn_cuda_loader_open(&backend->loader, component))
        return rn_cuda_absence(backend, component);
    if (gpu->checked[component] || check_on(gpu, component) == RN_OK)
        return NULL;
    rn_prefix_error("%s does not work on %s", rn_cuda_installs[component].title,
                    gpu->base.info.name);
    const char *refusal = rn_cuda_keep(backend, rn_error_message());
    rn_log(&gpu->config->logger, RN_LOG_WARNING, "%s", refusal);
    return refusal;
}

const char *rn_cuda_refusal(rn_cuda_gpu *gpu, rn_cuda_component component) {
    if (rn_cuda_is_forked())
        return "this process was forked after its parent had started CUDA";
    /* The driver is checked first, so that a library is not blamed when the GPU gives no context,
     * as when another process holds it. */
    const char *refusal = component == RN_DRIVER ? NULL : rn_cuda_refusal(gpu, RN_DRIVER);
    if (refusal)
        return refusal;
    if (!gpu->checked[component])
        gpu->refusals[component] = find_refusal(gpu, component);
    gpu->checked[component] = true;
    return gpu->refusals[component];
}

/* ---- Fast paths ---- */

void rn_cuda_warn_turned_off(const rn_cuda_gpu *gpu, const char *name) {
    rn_log(&gpu->config->logger, RN_LOG_WARNING,
           "%s is turned off on %s, as it failed its check: %s", name, gpu->base.info.name,
           rn_error_message());
}

rn_cuda_verdict rn_cuda_check_once(rn_cuda_gpu *gpu, rn_cuda_fast_path path, rn_cuda_check *check) {
    static const char *const names[RN_CUDA_FAST_PATHS] = {
        [RN_CUDA_REPLAY] = "Replay as a CUDA graph",
        [RN_CUDA_ZERO_COPY] = "Zero-copy access to pinned memory",
        [RN_CUDA_OVERLAP] = "Overlapping of launches",
        [RN_CUDA_PHILOX] = "The Philox kernel"};
    int verdict = atomic_load(&gpu->verdicts[path]);
    if (verdict != RN_CUDA_UNCHECKED ||
        !atomic_compare_exchange_strong(&gpu->verdicts[path], &verdict, RN_CUDA_BEING_CHECKED))
        return (rn_cuda_verdict)verdict;
    verdict = check(gpu) ? RN_CUDA_FAILED : RN_CUDA_PASSED;
    atomic_store(&gpu->verdicts[path], verdict);
    if (verdict == RN_CUDA_FAILED)
        rn_cuda_warn_turned_off(gpu, names[path]);
    return (rn_cuda_verdict)verdict;
}

/* A random kernel's first launch is cuRAND's, and its second is ours. */
rn_status rn_cuda_check_philox(rn_cuda_gpu *gpu) {
    rn_kernel_desc desc = random_bits;
    rn_operand floats[] = {desc.operands[0], {RN_F32, desc.operands[1].count}};
    test draws = {&rn_cuda_philox_route, "random numbers", {.desc = &desc}, 2};
    RN_TRY(run_test(gpu, &draws));
    desc.operands = floats;
    desc.distribution = RN_RANDOM_UNIFORM;
    RN_TRY(run_test(gpu, &draws));
    desc.distribution = RN_RANDOM_NORMAL;
    draws.problem.tolerance = 1e-5; /* a GPU rounds its normals differently from the CPU */
    return run_test(gpu, &draws);
}

rn_status rn_cuda_prepare_probe(rn_cuda_gpu *gpu) {
    if (gpu->zero_copy_probe)
        return RN_OK;
    const char *refusal = rn_cuda_refusal(gpu, RN_NVRTC);
    if (refusal)
        return rn_fail(RN_UNAVAILABLE, "%s", refusal);
    gpu->checking = true;
    rn_status status =
        rn_cuda_prepare_on(&rn_cuda_elementwise_route, gpu, &square, NULL, &gpu->zero_copy_probe);
    gpu->checking = false;
    return status;
}
