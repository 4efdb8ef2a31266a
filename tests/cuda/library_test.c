/* Finding, inspecting and opening any library. It needs nothing of CUDA. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "devices/library.h"
#include "tests/cuda/folder.h"
#include "tests/cuda/rig.h"
#include "tests/support/check.h"

#define FILE_NAME "libsample.so.1"

static rig r; /* for its log */
static rn_library library;
static int (*answer)(void);

static rn_status accept_symbol(void *name, rn_library *tried) {
    rn_library_set_version(tried, "%d.%d", 1, 2);
    return rn_library_bind(tried, &(rn_symbol){name, 0}, 1, &answer);
}

static rn_library_request request_for(rn_search search) {
    static const char *const files[] = {FILE_NAME, "libsample.so.0", NULL};
    rig_init(&r, NULL);
    rn_library_release(&library);
    return (rn_library_request){.name = "sample",
                                .files = files,
                                .search = search,
                                .accept = accept_symbol,
                                .context = "sample_answer",
                                .logger = &r.config.logger,
                                .missing_level = RN_LOG_INFO,
                                .broken_level = RN_LOG_WARNING};
}

static bool open_in(const char *folders) {
    rn_library_request request = request_for((rn_search){.only_in = folders});
    return rn_library_open(&library, &request);
}

static void put_sample(const char *name) {
    folder_copy(name, SAMPLE_LIBRARY, SIZE_MAX);
}

/* The folders where a file is found, from the test's own on, as "a b ". */
static rn_label found_in(rn_search search, const char *file) {
    rn_arena arena = {0};
    rn_library_files found = {0};
    rn_label folders = {""};
    assert_ok(rn_search_find(&search, file, &arena, &found));
    for (size_t i = 0; i < found.count; i++)
        rn_label_append(&folders, "%s ",
                        rn_path_folder(&arena, found.items[i].path + strlen(folder_path("x")) - 1));
    rn_free(found.items);
    rn_arena_release(&arena);
    return folders;
}

/* ---- Inspecting ---- */

static void flawed_files_are_told_apart(void **state) {
    folder_write("empty", "", 0);
    folder_write("text", "INPUT(libcuda.so.1)\n", 20);
    folder_copy("header", SAMPLE_LIBRARY, 30);
    folder_copy("cut", SAMPLE_LIBRARY, 5000);
    put_sample("class");
    folder_patch("class", EI_CLASS, sizeof(void *) == 8 ? ELFCLASS32 : ELFCLASS64);
    put_sample("machine");
    folder_patch("machine", offsetof(Elf64_Ehdr, e_machine), EM_SPARCV9);
    put_sample("object");
    folder_patch("object", offsetof(Elf64_Ehdr, e_type), ET_REL);
    require(mkfifo("pipe", 0600) == 0);
    static const struct {
        const char *name;
        rn_shared_flaw flaw;
    } rows[] = {{SAMPLE_LIBRARY, RN_SHARED_SOUND},   {"nothing", RN_SHARED_UNREADABLE},
                {"empty", RN_SHARED_EMPTY},          {"text", RN_SHARED_NOT_A_LIBRARY},
                {"object", RN_SHARED_NOT_A_LIBRARY}, {"pipe", RN_SHARED_NOT_A_LIBRARY},
                {".", RN_SHARED_NOT_A_LIBRARY},      {"header", RN_SHARED_TRUNCATED},
                {"cut", RN_SHARED_TRUNCATED},        {"class", RN_SHARED_WRONG_CLASS},
                {"machine", RN_SHARED_WRONG_MACHINE}};
    for (size_t i = 0; i < RN_COUNT(rows); i++)
        assert_int_equal(rn_shared_inspect(rows[i].name), rows[i].flaw);
}

static void no_truncation_kills_the_process(void **state) {
    struct stat whole;
    int refused = 0;
    require(stat(SAMPLE_LIBRARY, &whole) == 0);
    for (off_t size = 0; size < whole.st_size; size += 1 + whole.st_size / 40) {
        const char *folder = folder_path(rn_label_printf("%ld", (long)size).text);
        folder_copy(rn_label_printf("%s/" FILE_NAME, folder).text, SAMPLE_LIBRARY, (size_t)size);
        if (open_in(folder))
            assert_int_equal(answer(), 42);
        else
            refused++;
    }
    assert_true(refused > 5);
}

/* ---- Searching ---- */

static void places_are_searched_in_order(void **state) {
    static const char *const places[] = {"$TEST_HOME/lib64", "$TEST_UNSET/lib",
                                         "$TEST_ROOT/cuda-*/lib", "$TEST_ROOT/link", NULL};
    static const char *const folders[] = {"cuda-9.2/lib", "cuda-12.10/lib", "cuda-12.9/lib",
                                          "home/lib64",   "second",         "first",
                                          "other/lib"};
    for (size_t i = 0; i < RN_COUNT(folders); i++)
        put_sample(rn_label_printf("%s/libplaces.so", folders[i]).text);
    require(symlink("first", "link") == 0);
    setenv("TEST_ROOT", folder_path(""), 1);
    setenv("TEST_HOME", folder_path("home"), 1);
    setenv("LD_LIBRARY_PATH",
           rn_label_printf("%s:%s", folder_path("first"), folder_path("second")).text, 1);
    assert_string_equal(found_in((rn_search){.places = places}, "libplaces.so").text,
                        "first second home/lib64 cuda-12.10/lib cuda-12.9/lib cuda-9.2/lib ");
    assert_string_equal(
        found_in((rn_search){folder_path("other/lib"), places}, "libplaces.so").text, "other/lib ");
}

static void the_current_directory_is_never_searched(void **state) {
    static const char *const places[] = {"$TEST_HOME/lib", "$TEST_HOME", NULL};
    put_sample("libhere.so");
    put_sample("lib/libhere.so");
    setenv("LD_LIBRARY_PATH", ":.:lib::./lib:", 1);
    setenv("TEST_HOME", ".", 1);
    assert_string_equal(found_in((rn_search){.places = places}, "libhere.so").text, "");
    assert_string_equal(found_in((rn_search){.only_in = ""}, "libhere.so").text, "");
    assert_string_equal(found_in((rn_search){.only_in = ":.::lib/..:lib"}, "libhere.so").text,
                        "lib ");
}

static void a_loaded_copy_comes_first(void **state) {
    rn_shared *shared;
    put_sample("loaded/libtwice.so");
    put_sample("path/libtwice.so");
    setenv("LD_LIBRARY_PATH", folder_path("path"), 1);
    assert_ok(rn_shared_load(folder_path("loaded/libtwice.so"), &shared));
    assert_string_equal(found_in((rn_search){0}, "libtwice.so").text, "loaded path ");
    rn_shared_unload(shared);
}

/* ---- Opening ---- */

static void the_first_copy_that_works_is_opened(void **state) {
    folder_write("a/" FILE_NAME, "", 0);
    put_sample("a/libsample.so.0");
    put_sample("b/" FILE_NAME);
    assert_true(open_in("a:b"));
    assert_int_equal(answer(), 42);
    assert_string_equal(library.info.status, "ok");
    assert_string_equal(library.info.path, folder_path("b/" FILE_NAME));
    assert_string_equal(library.info.version, "1.2");
    assert_int_equal(library.attempts.count, 3);
    assert_int_equal(library.attempts.items[0].flaw, RN_SHARED_EMPTY);
    assert_int_equal(library.attempts.items[2].stage, RN_STAGE_SHADOWED);
    assert_contains(r.log, "info: Could not load dynamic library '" FILE_NAME "'");
    assert_contains(r.log, rn_label_printf("info: Successfully opened dynamic library " FILE_NAME
                                           " (%s, version 1.2)",
                                           library.info.path)
                               .text);
}

static void failures_keep_their_reasons(void **state) {
    assert_false(open_in("a"));
    assert_string_equal(library.info.status, "missing");
    assert_contains(r.log, "info: Could not load dynamic library '" FILE_NAME "': no " FILE_NAME
                           " or libsample.so.0 in library_path (a)");

    folder_write("a/" FILE_NAME, "", 0);
    put_sample("b/" FILE_NAME);
    rn_library_request request = request_for((rn_search){.only_in = "a:b"});
    request.context = "no_such_symbol";
    assert_false(rn_library_open(&library, &request));
    assert_string_equal(library.info.status, "broken");
    assert_string_equal(library.info.path, folder_path("b/" FILE_NAME));
    assert_string_equal(library.info.reason, "it lacks the symbol no_such_symbol");
    assert_contains(r.log, "warning: Could not load");

    request = request_for((rn_search){.only_in = "b"});
    request.disabled = true;
    assert_false(rn_library_open(&library, &request));
    assert_string_equal(library.info.status, "disabled");
}

static void a_last_resort_comes_last_and_need_not_be_a_file(void **state) {
    put_sample("a/" FILE_NAME);
    rn_library_request request = request_for((rn_search){.only_in = "a"});
    request.last_resort = "libresolv.so.2"; /* which only the system's loader can find */
    request.context = "ns_initparse";       /* which the sample lacks */
    assert_true(rn_library_open(&library, &request));
    assert_string_equal(library.info.next->path, folder_path("a/" FILE_NAME));
    assert_string_equal(library.info.path, "libresolv.so.2");
}

static void no_driver_is_quiet_and_opens_nothing_else(void **state) {
    rig_init(&r, folder_path(""));
    rig_open(&r);
    assert_int_equal(r.backend->device_count, 0);
    assert_contains(r.backend->absence, "the CUDA driver is missing: no libcuda.so.1");
    assert_contains(r.log, "info: Could not load dynamic library 'libcuda.so.1'");
    assert_ptr_equal(strchr(r.log, '\n'), r.log + strlen(r.log) - 1);
    static const char *const names[] = {"cuda", "cublas", "cudnn", "curand", "nvrtc"};
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        assert_string_equal(r.backend->library(r.backend, i)->name, names[i]);
        assert_string_equal(r.backend->library(r.backend, i)->status, "missing");
    }
    assert_null(r.backend->library(r.backend, RN_COUNT(names)));
    assert_null(strstr(r.log, "warning"));
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(flawed_files_are_told_apart),
        FOLDER_TEST(no_truncation_kills_the_process),
        FOLDER_TEST(places_are_searched_in_order),
        FOLDER_TEST(the_current_directory_is_never_searched),
        FOLDER_TEST(a_loaded_copy_comes_first),
        FOLDER_TEST(the_first_copy_that_works_is_opened),
        FOLDER_TEST(failures_keep_their_reasons),
        FOLDER_TEST(a_last_resort_comes_last_and_need_not_be_a_file),
        FOLDER_TEST(no_driver_is_quiet_and_opens_nothing_else),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rn_library_release(&library);
    return failures;
}
