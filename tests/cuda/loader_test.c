/* The CUDA loader on sound and broken installs, made from the doubles. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/cuda/loader/install.h"
#include "tests/cuda/folder.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

/* NVIDIA's libraries leak when they are unloaded, which is not for this test to find. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define CHECKS_LEAKS
#endif
#endif
#if defined(CHECKS_LEAKS) || defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#define IGNORING_LEAKS(call) (__lsan_disable(), (call), __lsan_enable())
#else
#define IGNORING_LEAKS(call) (call)
#endif

static rig r;

static const rn_library_info *library(rn_cuda_component component) {
    return r.backend->library(r.backend, component);
}

static void expect_status(rn_cuda_component component, const char *status, const char *reason) {
    const rn_library_info *info = library(component);
    if (strcmp(info->status, status) != 0)
        fail_test("%s is %s:\n%s", info->name, info->status, r.log);
    assert_contains(info->reason, reason);
}

static void open_in(const char *folders) {
    rig_init(&r, folders);
    rig_open(&r);
}

/* Why the GPU refuses a small case of a family, or "". */
static const char *refusal(rn_device *gpu, rn_family family) {
    kernel_case c;
    const char *reason = NULL;
    if (family == RN_MAP)
        case_map(&c, RN_F32, RN_EW_ADD, (rn_scalar){.f = 1}, 4);
    else if (family == RN_MATMUL)
        case_matmul(&c, RN_F32, 2, 3, 4);
    else if (family == RN_RANDOM)
        case_draw(&c, RN_RANDOM_NORMAL, 5);
    else
        case_image(&c, family, RN_F32);
    if (gpu->vtable->supports(gpu, &c.desc, &reason))
        require(check_case(gpu, &c).supported);
    case_release(&c);
    return reason ? reason : "";
}

/* ---- Sound installs ---- */

static void each_release_opens_and_is_logged(void **state) {
    static const struct {
        const char *release, *versions[RN_CUDA_COMPONENTS];
    } rows[] = {{"11.2", {"11.2", "11.4.1", "8.1.1", "10.2.3", "11.2"}},
                {"12", {"12.4", "12.4.5", "9.1.0", "10.3.5", "12.4"}},
                {"13", {"13.0", "13.1.0", "9.19.0", "10.4.0", "13.0"}}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rig_open_doubles(&r, rows[i].release);
        for (rn_cuda_component component = 0; component < RN_CUDA_COMPONENTS; component++) {
            expect_status(component, "ok", "");
            assert_string_equal(library(component)->version, rows[i].versions[component]);
            assert_contains(r.log, rn_label_printf("Successfully opened dynamic library %s (",
                                                   rn_path_file_name(library(component)->path))
                                       .text);
        }
        assert_contains(r.log, "PCI bus id 0000:01:00.0, compute capability");
        assert_contains(r.log, "Adding visible GPU devices: 0\n");
        assert_null(strstr(r.log, "warning"));
        rig_close(&r);
    }
}

static void libraries_open_on_first_need(void **state) {
    rig_open_doubles(&r, "13");
    assert_int_equal(doubles_count().live_objects, 0); /* not even a context */
    assert_null(strstr(r.log, "libcublas"));
    assert_string_equal(refusal(r.gpu, RN_MATMUL), "");
    assert_string_equal(refusal(r.gpu, RN_CONV), "");
    assert_contains(r.log, "libcublas.so.13");
    assert_null(strstr(r.log, "libnvrtc"));
    assert_null(strstr(r.log, "libcurand"));
    rig_close(&r);
}

static bool is_loaded(const char *name) {
    void *handle = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    return handle && dlclose(handle) == 0;
}

/* cuDNN asks for it by name, which finds a copy outside the linker's path only once it is loaded.
 */
static void cudnn_finds_the_nvrtc_of_its_toolkit(void **state) {
    for (int disabled = 1; disabled >= 0; disabled--) {
        rig_init(&r, use_doubles("12"));
        r.config.disabled = disabled ? RN_LIBRARY_NVRTC : 0;
        rig_open(&r);
        expect_status(RN_CUDNN, "ok", "");
        assert_int_equal(is_loaded("libnvrtc.so.12"), !disabled);
        assert_int_equal(is_loaded("libnvrtc-builtins.so.12.4"), !disabled);
        rig_close(&r);
    }
}

static void a_missing_library_moves_only_its_ops(void **state) {
    static const struct {
        rn_family family;
        rn_cuda_component needs;
        const char *reason;
    } rows[] = {{RN_MATMUL, RN_CUBLAS, "cuBLAS is disabled"},
                {RN_CONV, RN_CUDNN, "cuDNN is disabled"},
                {RN_POOL, RN_NVRTC, "NVRTC is disabled"},
                {RN_RANDOM, RN_CURAND, "cuRAND is disabled"},
                {RN_MAP, RN_NVRTC, "NVRTC is disabled"}};
    for (rn_cuda_component component = RN_CUBLAS; component < RN_CUDA_COMPONENTS; component++) {
        rig_init(&r, use_doubles("13"));
        r.config.disabled = 1U << component;
        rig_open(&r);
        for (size_t i = 0; i < RN_COUNT(rows); i++) {
            if (rows[i].needs == component)
                assert_contains(refusal(r.gpu, rows[i].family), rows[i].reason);
            else
                assert_string_equal(refusal(r.gpu, rows[i].family), "");
        }
        rig_close(&r);
    }
}

static void the_set_suits_the_driver_and_the_gpu(void **state) {
    static const struct {
        const char *key, *value;
    } reasons_for_12[] = {{"DRIVER", "12040"}, {"CAPABILITY", "61"}};
    folder_copy_all("new", use_doubles("13"));
    folder_copy_all("old", use_doubles("12"));
    for (size_t i = 0; i < RN_COUNT(reasons_for_12); i++) {
        use_doubles("13");
        doubles_set(reasons_for_12[i].key, reasons_for_12[i].value);
        open_in("new:old");
        for (rn_cuda_component component = RN_CUBLAS; component < RN_CUDA_COMPONENTS; component++) {
            expect_status(component, "ok", "");
            assert_contains(library(component)->path, "/old/");
        }
        rig_close(&r);
        open_in("new");
        for (rn_cuda_component component = RN_CUBLAS; component < RN_CUDA_COMPONENTS; component++)
            expect_status(component, "broken",
                          i == 0 ? "the driver supports only CUDA 12.4"
                                 : "needs compute capability 7.5");
        rig_close(&r);
    }
}

/* ---- Drivers and GPUs ---- */

static void a_driver_that_fails_says_why(void **state) {
    static const struct {
        const char *key, *value, *status, *absence;
    } rows[] = {{"FAIL", "cuDriverGetVersion=34", "broken", "the toolkit's stub"},
                {"FAIL", "cuInit=803", "broken", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH (803)"},
                {"DRIVER", "10010", "broken", "it supports CUDA 10.1"},
                {"GPUS", "0", "ok", "the CUDA driver finds no GPU"},
                {"CAPABILITY", "35", "ok", "is too old: it has compute capability 3.5"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        const char *folder = use_doubles("12");
        doubles_set(rows[i].key, rows[i].value);
        open_in(folder);
        assert_int_equal(r.backend->device_count, 0);
        assert_contains(r.backend->absence, rows[i].absence);
        assert_null(strstr(r.log, "libcublas"));
        expect_status(RN_DRIVER, rows[i].status, "");
        expect_status(RN_CUBLAS, "ok", "");
        rig_close(&r);
    }
}

static void a_stub_does_not_hide_the_driver(void **state) {
    folder_copy_all("stubs", use_doubles("13"));
    folder_copy_all("real", use_doubles("13"));
    doubles_set("FAIL", "cuDriverGetVersion:1=34");
    open_in("stubs:real");
    assert_contains(library(RN_DRIVER)->path, "/real/");
    assert_int_equal(r.backend->device_count, 1);
    rig_close(&r);
}

static void each_gpu_is_judged_alone(void **state) {
    const char *folder = use_doubles("13");
    doubles_set("GPUS", "3");
    doubles_set("CAPABILITY", "35,61,86");
    open_in(folder);
    assert_int_equal(r.backend->device_count, 2);
    assert_contains(r.log, "warning: Skipping device 0");
    assert_contains(r.log, "Adding visible GPU devices: 1, 2\n");
    assert_int_equal(r.backend->devices[1]->ordinal, 2);
    assert_string_equal(r.backend->devices[1]->info.name, "/device:GPU:1");
    assert_contains(
        refusal(r.backend->devices[0], RN_MATMUL),
        "cuBLAS does not work on /device:GPU:0: this version needs compute capability 7.5");
    assert_string_equal(refusal(r.backend->devices[1], RN_MATMUL), "");
    rig_close(&r);
}

static void a_gpu_without_a_context_blames_no_library(void **state) {
    rig_open_doubles(&r, "13");
    doubles_set("FAIL", "cuDevicePrimaryCtxRetain:1=46");
    assert_contains(refusal(r.gpu, RN_MATMUL), "CUDA_ERROR_DEVICE_UNAVAILABLE");
    assert_null(strstr(r.log, "libcublas"));
    rig_close(&r);
}

static bool child_gets_no_gpu(void) {
    void *memory;
    rn_backend *backend;
    if (rn_device_alloc(r.gpu, 16, &memory) != RN_UNAVAILABLE ||
        !strstr(rn_error_message(), "fork"))
        return false;
    if (rn_cuda_open(&r.config, &backend))
        return false;
    rig_close(&r);
    return backend->device_count == 0 && strstr(backend->absence, "forked");
}

static void a_forked_child_gets_no_gpu(void **state) {
    rig_open_doubles(&r, "13");
    assert_string_equal(refusal(r.gpu, RN_MATMUL), "");
    pid_t child = fork();
    if (child == 0)
        _exit(!child_gets_no_gpu());
    int status = -1;
    require(child > 0 && waitpid(child, &status, 0) == child);
    assert_int_equal(status, 0);
    assert_string_equal(refusal(r.gpu, RN_MATMUL), "");
    rig_close(&r);
}

/* ---- Broken installs ---- */

enum { REMOVED = -1, FOREIGN = -2 };

static void a_broken_file_costs_only_its_library(void **state) {
    static const struct {
        const char *file;
        long size; /* to cut it to, or what else to do */
        rn_cuda_component component;
        const char *reason;
    } rows[] = {
        {"libcublas.so.13", 0, RN_CUBLAS, "the file is empty"},
        {"libcurand.so.10", 5000, RN_CURAND, "the file is truncated"},
        {"libnvrtc.so.13", FOREIGN, RN_NVRTC, "it lacks the symbol nvrtcVersion"},
        {"libnvrtc-builtins.so.13.0", 5000, RN_NVRTC,
         "libnvrtc-builtins.so.13.0: the file is truncated"},
        {"libcudnn_graph.so.9", REMOVED, RN_CUDNN, "there is no libcudnn_graph.so.9 beside it"},
        {"libcudnn_cnn.so.9", 5000, RN_CUDNN, "libcudnn_cnn.so.9: the file is truncated"},
        {"libcudnn_engines_precompiled.so.9", REMOVED, RN_CUDNN, "libcudnn_engines_precompiled"},
    };
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_label folder = rn_label_printf("%zu", i),
                 file = rn_label_printf("%zu/%s", i, rows[i].file);
        folder_copy_all(folder.text, use_doubles("13"));
        if (rows[i].size == REMOVED)
            folder_remove(file.text);
        else if (rows[i].size == FOREIGN)
            folder_copy(file.text, SAMPLE_LIBRARY, SIZE_MAX);
        else
            require(truncate(file.text, rows[i].size) == 0);
        open_in(folder.text);
        for (rn_cuda_component component = 0; component < RN_CUDA_COMPONENTS; component++)
            if (component == rows[i].component)
                expect_status(component, "broken", rows[i].reason);
            else
                expect_status(component, "ok", "");
        assert_contains(r.log, "warning: Could not load dynamic library 'lib");
        rig_close(&r);
    }
}

static void a_renamed_file_and_a_lone_cudnn_are_refused(void **state) {
    folder_copy_all("cuda", use_doubles("13"));
    folder_remove("cuda/libcublasLt.so.13");
    folder_copy("cuda/libnvrtc.so.13", rn_label_printf("%s/libnvrtc.so.12", use_doubles("12")).text,
                SIZE_MAX);
    open_in("cuda");
    expect_status(RN_NVRTC, "broken", "it is really version 12.4");
    expect_status(RN_CUDNN, "broken", "it needs libcublasLt.so.13");
    rig_close(&r);
}

/* It would abort the process at the first gradient. */
static void cudnn_8_without_its_training_parts_is_refused(void **state) {
    folder_copy_all("cuda", use_doubles("11.2"));
    folder_remove("cuda/libcudnn_cnn_train.so.8");
    open_in("cuda");
    expect_status(RN_CUDNN, "broken", "there is no libcudnn_cnn_train.so.8 beside it");
    rig_close(&r);
}

/* NVIDIA's own libraries cannot work on this driver, and must say so without a crash. */
static void real_libraries_fail_their_checks_on_a_false_driver(void **state) {
    rn_label folders = rn_label_printf("%s", folder_path(""));
    folder_copy("libcuda.so.1", rn_label_printf("%s/libcuda.so.1", use_doubles("13")).text,
                SIZE_MAX);
    rn_label_append(&folders, ":/usr/local/cuda/lib64");
    open_in(folders.text);
    for (rn_cuda_component component = RN_CUBLAS; component < RN_CUDA_COMPONENTS; component++)
        IGNORING_LEAKS(assert_string_not_equal(library(component)->status, "ok"));
    bool missing = strcmp(library(RN_NVRTC)->status, "missing") == 0;
    rig_close(&r);
    if (missing)
        skip_because("there is no toolkit in /usr/local/cuda");
}

static void a_wrong_answer_counts_as_broken(void **state) {
    for (rn_cuda_component wrong = RN_CUBLAS; wrong < RN_CUDA_COMPONENTS; wrong++) {
        rig_open_doubles(&r, "13");
        doubles_set("WRONG", rn_cuda_installs[wrong].name);
        for (rn_cuda_component component = 0; component < RN_CUDA_COMPONENTS; component++)
            if (component == wrong)
                expect_status(component, "broken", "it gave a wrong answer");
            else
                expect_status(component, "ok", "");
        rig_close(&r);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_release_opens_and_is_logged),
        cmocka_unit_test(libraries_open_on_first_need),
        cmocka_unit_test(cudnn_finds_the_nvrtc_of_its_toolkit),
        cmocka_unit_test(a_missing_library_moves_only_its_ops),
        FOLDER_TEST(the_set_suits_the_driver_and_the_gpu),
        cmocka_unit_test(a_driver_that_fails_says_why),
        FOLDER_TEST(a_stub_does_not_hide_the_driver),
        cmocka_unit_test(each_gpu_is_judged_alone),
        cmocka_unit_test(a_gpu_without_a_context_blames_no_library),
        cmocka_unit_test(a_forked_child_gets_no_gpu),
        FOLDER_TEST(a_broken_file_costs_only_its_library),
        FOLDER_TEST(a_renamed_file_and_a_lone_cudnn_are_refused),
        FOLDER_TEST(cudnn_8_without_its_training_parts_is_refused),
        FOLDER_TEST(real_libraries_fail_their_checks_on_a_false_driver),
        cmocka_unit_test(a_wrong_answer_counts_as_broken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
