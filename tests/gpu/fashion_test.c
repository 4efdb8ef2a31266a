/* The clothing classifier gives TensorFlow's logits whichever libraries are missing or old, and
 * only the ops that need a missing one leave the GPU. */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/gpu/scene.h"

enum { CUBLAS = 1, CUDNN = 2, CURAND = 4, NVRTC = 8, SUBSETS = 16, PATH_SIZE = 4096 };

static const char *const files[] = {"libcublas.so.13", "libcudnn.so.9", "libcurand.so.10",
                                    "libnvrtc.so.13"};

static const char *device_without(unsigned missing, unsigned needed) {
    return missing & needed ? CPU_0 : GPU_0;
}

static void check_classifier(unsigned missing) {
    scene s;
    rn_tensor *images, *logits;
    scene_load(&s, RUNNEL_SOURCE_DIR "/examples/fashion/model.rnl", "", 1);
    assert_ok(rn_tensor_load(RUNNEL_SOURCE_DIR "/tests/gpu/fashion_images.npy", NULL, &images));
    assert_ok(
        rn_tensor_load(RUNNEL_SOURCE_DIR "/tests/examples/tensorflow_logits.npy", NULL, &logits));
    rn_tensor_free((rn_tensor *)s.feeds[0].tensor);
    s.feeds[0].tensor = images;

    assert_ok(scene_run(&s));
    assert_int_equal(rn_tensor_count(s.fetches[0].tensor), 32 * 10);
    require(tensor_is_close(s.fetches[0].tensor, rn_tensor_data(logits)));
    assert_placed(&s, "matmul", device_without(missing, CUBLAS));
    /* cuDNN stands in where the direct kernel, or patches and a product, lack a library. */
    assert_placed(&s, "a/h/conv2d", device_without(missing, missing & CUDNN ? NVRTC : 0));
    assert_placed(&s, "b/h/conv2d", device_without(missing, missing & CUDNN ? NVRTC | CUBLAS : 0));
    assert_placed(&s, "max_pool", device_without(missing, NVRTC));
    assert_placed(&s, "relu", device_without(missing, NVRTC));
    assert_placed(&s, "argmax", device_without(missing, NVRTC));
    /* What the report says is what the doubles saw. */
    doubles_counts counts = doubles_count();
    assert_int_equal(counts.launches > 0, !(missing & NVRTC));
    assert_int_equal(counts.library_work > 0, (missing & (CUBLAS | CUDNN)) != (CUBLAS | CUDNN));
    assert_int_equal(s.warnings[0] != 0, (missing & (CUBLAS | NVRTC)) != 0);
    rn_tensor_free(logits);
    scene_close(&s);
}

/* The classifier draws no random numbers. */
static void check_every_library(unsigned missing) {
    scene s;
    scene_open(&s, every_library, "", 2);
    assert_runs_as_on_cpu(&s, every_library, 2);
    assert_placed(&s, "noise", device_without(missing, CURAND));
    for (size_t i = 0; i < COUNT(files); i++)
        if (missing >> i & 1)
            assert_contains(s.warnings, files[i]);
    scene_close(&s);
}

/* Links, or unlinks again, all of the install but the missing libraries. */
static void mirror_install(const char *install, const char *folder, unsigned missing, bool link) {
    DIR *listing = opendir(install);
    require(listing);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        bool wanted = entry->d_name[0] != '.';
        for (size_t i = 0; i < COUNT(files); i++)
            if (missing >> i & 1 && strcmp(entry->d_name, files[i]) == 0)
                wanted = false;
        char from[PATH_SIZE], to[PATH_SIZE];
        snprintf(from, sizeof from, "%s/%s", install, entry->d_name);
        snprintf(to, sizeof to, "%s/%s", folder, entry->d_name);
        if (wanted)
            require((link ? symlink(from, to) : unlink(to)) == 0);
    }
    closedir(listing);
}

static void test_without(void **state) {
    unsigned missing = *(unsigned *)*state;
    const char *install = use_doubles("13");
    char folder[] = DOUBLES_DIR "/partial-XXXXXX";
    require(mkdtemp(folder));
    mirror_install(install, folder, missing, true);
    setenv("RUNNEL_LIBRARY_PATH", folder, 1);
    check_classifier(missing);
    check_every_library(missing);
    assert_all_returned();
    mirror_install(install, folder, missing, false);
    rmdir(folder);
}

static void test_on_release(void **state) {
    use_doubles(*state);
    check_classifier(0);
    check_every_library(0);
    assert_all_returned();
}

int main(void) {
    static unsigned subsets[SUBSETS];
    static char names[SUBSETS][96];
    struct CMUnitTest tests[SUBSETS + 2] = {
        [SUBSETS] = {.name = "on CUDA 11.2 with cuDNN 8",
                     .test_func = test_on_release,
                     .initial_state = "11.2"},
        {.name = "on CUDA 12", .test_func = test_on_release, .initial_state = "12"}};
    for (unsigned missing = 0; missing < SUBSETS; missing++) {
        int length =
            snprintf(names[missing], sizeof *names, "without%s", missing ? "" : " nothing");
        for (size_t i = 0; i < COUNT(files); i++)
            if (missing >> i & 1)
                length += snprintf(names[missing] + length, sizeof *names - (size_t)length, " %s",
                                   files[i]);
        subsets[missing] = missing;
        tests[missing] = (struct CMUnitTest){
            .name = names[missing], .test_func = test_without, .initial_state = &subsets[missing]};
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
