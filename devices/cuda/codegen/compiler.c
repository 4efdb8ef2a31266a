/* Compiles CUDA source with NVRTC, which needs no GPU. */
#include "devices/cuda/codegen/compiler.h"

#include <limits.h>
#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "base/platform/shield.h"
#include "base/platform/system.h"
#include "base/platform/thread.h"
#include "base/text.h"

#define STANDARD "--std=c++14"
/* A fused multiply-add rounds once where the CPU rounds twice, so fusion would change results. */
#define NO_CONTRACTION "--fmad=false"

static rn_label architecture_option(rn_cuda_target target) {
    return rn_label_printf("--gpu-architecture=%s_%d", target.ptx ? "compute" : "sm",
                           target.capability);
}

void rn_cuda_target_fingerprint(rn_cuda_target target, rn_fingerprint *fingerprint) {
    rn_label options = architecture_option(target);
    rn_label_append(&options, " " STANDARD " " NO_CONTRACTION);
    rn_fingerprint_add(fingerprint, options.text, strlen(options.text));
}

rn_status rn_cuda_choose_target(const rn_cuda_api *api, int capability, rn_cuda_target *out) {
    int count = 0, best = 0;
    RN_CUDA_TRY(api, nvrtcGetNumSupportedArchs, &count);
    int *known = rn_zalloc_array((size_t)count, sizeof *known);
    if (!known)
        return rn_out_of_memory();
    rn_status status = RN_CUDA_CALL(api, nvrtcGetSupportedArchs, known);
    for (int i = 0; !status && i < count; i++)
        if (known[i] <= capability && known[i] > best)
            best = known[i];
    rn_free(known);
    *out = (rn_cuda_target){best, best != capability};
    if (status || best)
        return status;
    return rn_fail(RN_UNAVAILABLE, "this NVRTC no longer compiles for compute capability %d.%d",
                   capability / 10, capability % 10);
}

static void add_log(const rn_cuda_api *api, rn_nvrtc_program *program) {
    size_t size = 0;
    if (api->nvrtcGetProgramLogSize(program, &size) != 0 || size <= 1)
        return;
    char *log = rn_zalloc(size + 1);
    if (log && api->nvrtcGetProgramLog(program, log) == 0) {
        for (char *end = log; (end = strchr(end, '\n'));)
            *end = ' '; /* the message must fit on one line of the log */
        rn_set_error("%s: %s", rn_error_message(), log);
    }
    rn_free(log);
}

static rn_status build(const rn_cuda_api *api, rn_nvrtc_program *program, rn_cuda_target target,
                       rn_cuda_image *image) {
    int major = 0, minor = 0;
    RN_CUDA_TRY(api, nvrtcVersion, &major, &minor);
    /* From 12.9 NVRTC has a cache of its own, which we turn off as it would initialise the driver.
     */
    bool has_cache = 100 * major + minor >= 1209;
    rn_label architecture = architecture_option(target);
    const char *const options[] = {architecture.text, STANDARD, NO_CONTRACTION, "--no-cache"};
    /* NVRTC would take over SIGINT and SIGTERM, raise the process's stack limit, and before 12.6.2
     * leave this thread in the "C" locale. */
    void *shield = rn_shield_raise((rn_function *)api->nvrtcCompileProgram);
    rn_status status = RN_CUDA_CALL(api, nvrtcCompileProgram, program,
                                    (int)RN_COUNT(options) - !has_cache, options);
    rn_shield_lower(shield);
    if (status) {
        add_log(api, program);
        return status;
    }
    if (target.ptx)
        RN_CUDA_TRY(api, nvrtcGetPTXSize, program, &image->size);
    else
        RN_CUDA_TRY(api, nvrtcGetCUBINSize, program, &image->size);
    image->bytes = rn_alloc(image->size);
    if (!image->bytes)
        return rn_out_of_memory();
    return target.ptx ? RN_CUDA_CALL(api, nvrtcGetPTX, program, image->bytes)
                      : RN_CUDA_CALL(api, nvrtcGetCUBIN, program, image->bytes);
}

rn_status rn_cuda_compile(const rn_cuda_api *api, const char *source, rn_cuda_target target,
                          rn_cuda_image *out) {
    rn_nvrtc_program *program = NULL;
    rn_cuda_image image = {0};
    *out = image;
    RN_CUDA_TRY(api, nvrtcCreateProgram, &program, source, "runnel.cu", 0, NULL, NULL);
    rn_status status = build(api, program, target, &image);
    api->nvrtcDestroyProgram(&program);
    if (status)
        rn_free(image.bytes);
    else
        *out = image;
    return status;
}

/* ---- Several at once ---- */

typedef struct work_queue {
    const rn_cuda_api *api;
    rn_cuda_target target;
    rn_cuda_compilation *items;
    size_t count;
    atomic_size_t next;
    atomic_int status; /* of the first failure, after which no more are begun */
    char error[RN_MESSAGE_SIZE];
} work_queue;

static void compile_queued(void *context) {
    work_queue *queue = context;
    for (size_t i; !queue->status && (i = queue->next++) < queue->count;) {
        rn_cuda_compilation *item = &queue->items[i];
        double start = rn_system_seconds();
        rn_status status = rn_cuda_compile(queue->api, item->source, queue->target, &item->image);
        item->seconds = rn_system_seconds() - start;
        if (status && atomic_compare_exchange_strong(&queue->status, &(int){RN_OK}, (int)status))
            memcpy(queue->error, rn_error_message(), strlen(rn_error_message()) + 1);
    }
}

rn_status rn_cuda_compile_all(const rn_cuda_api *api, rn_cuda_target target, int threads,
                              rn_cuda_compilation *items, size_t count) {
    /* Each compilation takes tens of megabytes, and a model has only a few dozen kernels. */
    rn_thread helpers[15];
    work_queue queue = {.api = api, .target = target, .items = items, .count = count};
    size_t started = 0;
    while (started < RN_COUNT(helpers) && started + 1 < RN_MIN(count, (size_t)threads) &&
           rn_thread_start(&helpers[started], compile_queued, &queue) == RN_OK)
        started++;
    compile_queued(&queue);
    while (started)
        rn_thread_join(&helpers[--started]);
    return queue.status ? rn_fail((rn_status)queue.status, "%s", queue.error) : RN_OK;
}

rn_status rn_cuda_compiler_check(const rn_cuda_api *api) {
    rn_cuda_target newest;
    rn_cuda_image image;
    RN_TRY(rn_cuda_choose_target(api, INT_MAX, &newest));
    RN_TRY(rn_cuda_compile(api, "extern \"C\" __global__ void nothing(int unused) {}\n", newest,
                           &image));
    rn_free(image.bytes);
    return RN_OK;
}
