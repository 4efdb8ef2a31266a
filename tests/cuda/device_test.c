/* A GPU's streams, memory, faults and kernel cache, on the doubles. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/platform/library.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/loader/install.h"
#include "tests/cuda/folder.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

static rig r;

/* A case on the GPU. Each operand has a slot of its own, and the scratch comes last. */
enum { SLOT = 4096, JOB_BYTES = 64 * SLOT };

typedef struct job {
    kernel_case c;
    rn_kernel *kernel;
    void *memory;
} job;

static rn_status job_prepare(job *j) {
    j->kernel = NULL;
    RN_TRY(rn_device_alloc(r.gpu, JOB_BYTES, &j->memory));
    return r.gpu->vtable->prepare(r.gpu, &j->c.desc, (rn_constant *[]){NULL, NULL}, &j->kernel);
}

static rn_status job_launch(job *j, rn_stream *stream) {
    void *operands[4];
    for (size_t i = 0; i < RN_COUNT(operands); i++)
        operands[i] = (char *)j->memory + i * SLOT;
    for (int i = 0; i < j->c.desc.input_count; i++) {
        size_t bytes = (size_t)j->c.operands[i].count * rn_dtype_size(j->c.operands[i].dtype);
        if (rn_kernel_host_inputs(&j->c.desc) >> i & 1)
            operands[i] = j->c.inputs[i];
        else
            RN_TRY(r.gpu->vtable->upload(stream, operands[i], j->c.inputs[i], bytes));
    }
    return j->kernel->launch(j->kernel, stream, operands, operands[3]);
}

static void job_release(job *j) {
    if (j->kernel)
        j->kernel->destroy(j->kernel);
    rn_device_free(r.gpu, j->memory, JOB_BYTES);
    case_release(&j->c);
}

static rn_stream *new_stream(void) {
    rn_stream *stream;
    assert_ok(r.gpu->vtable->stream_create(r.gpu, &stream));
    return stream;
}

static rn_status finish(rn_stream *stream) {
    const rn_kernel *culprit = NULL;
    return r.gpu->vtable->wait(stream, &culprit);
}

/* One job for each library. */
static void describe_jobs(job *jobs) {
    case_map(&jobs[0].c, RN_F32, RN_EW_ADD, (rn_scalar){.f = 1}, 100);
    case_matmul(&jobs[1].c, RN_F32, 3, 4, 5);
    case_image(&jobs[2].c, RN_CONV, RN_F32);
    case_draw(&jobs[3].c, RN_RANDOM_NORMAL, 7);
}

/* ---- Streams and memory ---- */

static void a_steady_run_allocates_nothing_and_waits_once(void **state) {
    job jobs[4];
    rig_open_doubles(&r, "13");
    describe_jobs(jobs);
    rn_stream *stream = new_stream();
    for (size_t i = 0; i < RN_COUNT(jobs); i++)
        assert_ok(job_prepare(&jobs[i]));
    for (int round = 0; round < 2; round++) {
        doubles_reset_counts();
        for (size_t i = 0; i < RN_COUNT(jobs); i++)
            assert_ok(job_launch(&jobs[i], stream));
        assert_ok(finish(stream));
    }
    doubles_counts counts = doubles_count();
    assert_int_equal(counts.allocations + counts.compilations + counts.downloads, 0);
    assert_int_equal(counts.launches, 2); /* the map, and the second draw */
    assert_int_equal(counts.library_waits, 0);
    assert_int_equal(counts.waits, 1);
    for (size_t i = 0; i < RN_COUNT(jobs); i++)
        job_release(&jobs[i]);
    r.gpu->vtable->stream_destroy(stream);
    assert_int_equal(atomic_load(&r.gpu->memory_used), 0);
    rig_close(&r);
    assert_int_equal(doubles_count().live_objects, 0);
}

static void copies_work_with_and_without_pinned_memory(void **state) {
    enum { BYTES = 300000 };
    static char sent[BYTES], received[BYTES];
    for (int pinned = 0; pinned < 2; pinned++) {
        void *memory;
        rig_open_doubles(&r, "13");
        if (!pinned)
            doubles_set("FAIL", "cuMemHostAlloc:1+");
        const rn_device_vtable *v = r.gpu->vtable;
        rn_stream *stream = new_stream();
        assert_ok(rn_device_alloc(r.gpu, 2 * BYTES, &memory));
        memset(sent, 'a' + pinned, BYTES);
        assert_ok(v->upload(stream, memory, sent, BYTES));
        memset(sent, 0, BYTES); /* the upload has finished with it */
        assert_ok(v->copy(stream, (char *)memory + BYTES, memory, BYTES));
        assert_ok(v->download(stream, received, (char *)memory + BYTES, BYTES));
        assert_ok(finish(stream));
        memset(sent, 'a' + pinned, BYTES);
        assert_memory_equal(received, sent, BYTES);
        rn_device_free(r.gpu, memory, 2 * BYTES);
        v->stream_destroy(stream);
        rig_close(&r);
    }
}

/* Chunks that have become too small must not use up the limit of 64 MiB. */
static void growing_copies_stay_staged(void **state) {
    static const size_t sizes[] = {31 << 20, 34 << 20};
    static char host[34 << 20];
    void *memory;
    rig_open_doubles(&r, "13");
    rn_stream *stream = new_stream();
    assert_ok(rn_device_alloc(r.gpu, sizeof host, &memory));
    for (size_t i = 0; i < RN_COUNT(sizes); i++) {
        assert_ok(r.gpu->vtable->upload(stream, memory, host, sizes[i]));
        assert_ok(finish(stream));
    }
    assert_int_equal(doubles_count().waits, RN_COUNT(sizes));
    rn_device_free(r.gpu, memory, sizeof host);
    r.gpu->vtable->stream_destroy(stream);
    rig_close(&r);
}

static void memory_has_limits(void **state) {
    void *memory;
    rig_init(&r, use_doubles("13"));
    r.config.gpu_memory_limit = 100;
    rig_open(&r);
    assert_fails(rn_device_alloc(r.gpu, 101, &memory), RN_OUT_OF_MEMORY, "limit");
    for (size_t component = 0; component < RN_CUDA_COMPONENTS; component++)
        assert_string_equal(r.backend->library(r.backend, component)->status, "ok");
    doubles_set("FAIL", "cuMemAlloc=2");
    assert_fails(rn_device_alloc(r.gpu, 100, &memory), RN_OUT_OF_MEMORY,
                 "cuMemAlloc_v2 failed with CUDA_ERROR_OUT_OF_MEMORY (2)");
    rig_close(&r);
}

/* ---- Failures ---- */

static void a_fault_names_its_kernel_and_is_then_forgotten(void **state) {
    job sound, faulty;
    const rn_kernel *culprit = NULL;
    rig_open_doubles(&r, "13");
    case_map(&sound.c, RN_I32, RN_EW_DIV, (rn_scalar){.i = 3}, 300);
    case_map(&faulty.c, RN_I32, RN_EW_DIV, (rn_scalar){.i = 0}, 300);
    assert_ok(job_prepare(&sound));
    assert_ok(job_prepare(&faulty));
    rn_stream *stream = new_stream();
    assert_ok(job_launch(&sound, stream));
    assert_ok(job_launch(&faulty, stream));
    assert_ok(job_launch(&sound, stream));
    assert_fails(r.gpu->vtable->wait(stream, &culprit), RN_INVALID_ARGUMENT, "division by zero");
    assert_ptr_equal(culprit, faulty.kernel);
    assert_ok(job_launch(&sound, stream));
    assert_ok(finish(stream));
    r.gpu->vtable->stream_destroy(stream);
    job_release(&sound);
    job_release(&faulty);
    rig_close(&r);
}

static void a_late_failure_is_blamed_on_a_lone_launch(void **state) {
    job j;
    const rn_kernel *culprit = NULL;
    rig_open_doubles(&r, "13");
    case_matmul(&j.c, RN_F32, 2, 2, 2);
    assert_ok(job_prepare(&j));
    rn_stream *stream = new_stream();
    assert_ok(job_launch(&j, stream));
    doubles_set("FAIL", "cuStreamSynchronize:1=999");
    assert_fails(r.gpu->vtable->wait(stream, &culprit), RN_DEVICE_ERROR,
                 "cuStreamSynchronize failed with CUDA_ERROR_UNKNOWN");
    assert_ptr_equal(culprit, j.kernel);
    r.gpu->vtable->stream_destroy(stream);
    job_release(&j);
    rig_close(&r);
}

static void a_bad_index_is_quoted(void **state) {
    job j;
    rig_open_doubles(&r, "13");
    case_begin(&j.c, RN_GATHER, 1);
    j.c.desc.gather = (rn_gather_desc){1, 1, 3, 2, {5}, 1, true};
    case_add_input(&j.c, RN_F32, 10, VALUES_UNIT);
    case_add_input(&j.c, RN_I64, 3, VALUES_COARSE);
    case_add_output(&j.c, RN_F32, 6);
    memcpy(j.c.inputs[1], (int64_t[]){-5, INT64_C(1) << 32, 4}, 3 * sizeof(int64_t));
    rn_stream *stream = new_stream();
    assert_ok(job_prepare(&j));
    assert_ok(job_launch(&j, stream));
    assert_fails(finish(stream), RN_INVALID_ARGUMENT,
                 "index 4294967296 is out of range for an axis of size 5");
    r.gpu->vtable->stream_destroy(stream);
    job_release(&j);
    rig_close(&r);
}

/* ---- Compiled kernels ---- */

/* The plain route has no check, whose kernel would be compiled and cached too. */
static rn_status prepare_plainly(rn_device *device, const rn_kernel_desc *desc,
                                 rn_constant *const *constants, rn_kernel **out) {
    return rn_cuda_prepare_on(&rn_cuda_elementwise_route, (rn_cuda_gpu *)device, desc, constants,
                              out);
}

/* How many times NVRTC ran for a map. Its own check is done first, and not counted. */
static int64_t compilations_for(int64_t count, double constant) {
    kernel_case c;
    r.backend->library(r.backend, RN_NVRTC);
    doubles_reset_counts();
    case_map(&c, RN_F32, RN_EW_ADD, (rn_scalar){.f = constant}, count);
    c.prepare = prepare_plainly;
    require(check_case(r.gpu, &c).supported);
    case_release(&c);
    return doubles_count().compilations;
}

static int64_t compilations_with_cache(const char *cache_dir, const char *capability) {
    rig_init(&r, use_doubles("13"));
    doubles_set("CAPABILITY", capability);
    r.config.cache_dir = (char *)cache_dir;
    rig_open(&r);
    int64_t compilations = compilations_for(10, 1);
    rig_close(&r);
    return compilations;
}

static void new_sizes_and_constants_compile_nothing(void **state) {
    rig_open_doubles(&r, "13");
    assert_int_equal(compilations_for(1, 1), 1);
    assert_int_equal(compilations_for(5000, -2.5), 0);
    rig_close(&r);
}

static void a_gpu_newer_than_nvrtc_runs_ptx(void **state) {
    assert_int_equal(compilations_with_cache("off", "990"), 1);
    assert_contains(r.log, "to PTX");
}

static rn_label only_entry(const char *folder) {
    rn_arena arena = {0};
    rn_names names = {0};
    assert_ok(rn_folder_names(&arena, folder, &names));
    require(names.count == 1);
    rn_label path = rn_label_printf("%s/%s", folder, names.items[0]);
    rn_free(names.items);
    rn_arena_release(&arena);
    return path;
}

static void the_disk_cache_is_used_and_repaired(void **state) {
    const char *cache = "deep/cache";
    assert_int_equal(compilations_with_cache(cache, "86"), 1);
    assert_int_equal(compilations_with_cache(cache, "86"), 0);
    rn_label entry = only_entry(cache);
    for (int damage = 0; damage < 3; damage++) {
        if (damage == 0)
            folder_patch(entry.text, 100, 0xa5);
        else
            require(truncate(entry.text, damage == 1 ? 50 : 0) == 0);
        assert_int_equal(compilations_with_cache(cache, "86"), 1);
        assert_contains(r.log, "which is damaged");
        assert_int_equal(compilations_with_cache(cache, "86"), 0);
    }
    assert_int_equal(compilations_with_cache(cache, "90"), 1);
}

static void the_cache_has_a_default_and_may_be_unusable(void **state) {
    setenv("XDG_CACHE_HOME", folder_path("xdg"), 1);
    assert_int_equal(compilations_with_cache(NULL, "86"), 1);
    assert_contains(only_entry("xdg/runnel").text, ".kernel");
    assert_int_equal(compilations_with_cache("off", "86"), 1);
    assert_int_not_equal(access("off", F_OK), 0);
    folder_write("file", "", 0);
    assert_int_equal(compilations_with_cache("file/cache", "86"), 1);
    assert_contains(r.log, "info: A compiled kernel is not cached");
}

static void a_large_allocation_leaves_the_libraries_room(void **state) {
    enum { MIB = 1 << 20 };
    void *memory;
    rig_init(&r, use_doubles("13"));
    doubles_set("MEMORY", "67108864");
    rig_open(&r);
    assert_fails(rn_device_alloc(r.gpu, 63 * MIB, &memory), RN_OUT_OF_MEMORY, "libraries need 2");
    assert_ok(rn_device_alloc(r.gpu, 61 * MIB, &memory));
    rn_device_free(r.gpu, memory, 61 * MIB);
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_allocation_leaves_the_libraries_room),
        cmocka_unit_test(a_steady_run_allocates_nothing_and_waits_once),
        cmocka_unit_test(copies_work_with_and_without_pinned_memory),
        cmocka_unit_test(growing_copies_stay_staged),
        cmocka_unit_test(memory_has_limits),
        cmocka_unit_test(a_fault_names_its_kernel_and_is_then_forgotten),
        cmocka_unit_test(a_late_failure_is_blamed_on_a_lone_launch),
        cmocka_unit_test(a_bad_index_is_quoted),
        cmocka_unit_test(new_sizes_and_constants_compile_nothing),
        cmocka_unit_test(a_gpu_newer_than_nvrtc_runs_ptx),
        FOLDER_TEST(the_disk_cache_is_used_and_repaired),
        FOLDER_TEST(the_cache_has_a_default_and_may_be_unusable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
