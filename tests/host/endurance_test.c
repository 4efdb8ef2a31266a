/* Memory, threads and files stay level however long runnel is used, or however often it is loaded.
 */
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/platform/library.h"
#include "tests/host/workload.h"
#include "tests/support/session.h"

enum { HEAP_SLACK = 64 << 10, RESIDENT_SLACK = 2 << 20 }; /* bytes */

typedef struct usage {
    size_t heap, resident, threads, files;
} usage;

static size_t count_entries(const char *folder) {
    rn_arena arena = {0};
    rn_names names = {0};
    assert_ok(rn_folder_names(&arena, folder, &names));
    rn_free(names.items);
    rn_arena_release(&arena);
    return names.count;
}

static usage measure(void) {
    char line[128], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    require(file && fgets(line, sizeof line, file) && !fclose(file) && strtoul(line, &rest, 10));
    struct mallinfo2 heap = mallinfo2();
    return (usage){heap.uordblks + heap.hblkhd, strtoul(rest, NULL, 10) * 4096,
                   count_entries("/proc/self/task"), count_entries("/proc/self/fd")};
}

static void assert_level(usage before) {
    usage after = measure();
    print_message("heap %zu to %zu bytes, resident %zu to %zu\n", before.heap, after.heap,
                  before.resident, after.resident);
    assert_true(after.heap <= before.heap + HEAP_SLACK);
    assert_true(after.resident <= before.resident + RESIDENT_SLACK);
    assert_true(after.threads <= before.threads);
    assert_int_equal(after.files, before.files);
}

static void need_plain_heap(void) {
#ifdef SANITIZED
    skip_because("a sanitizer keeps freed memory");
#endif
}

#define CALL(name) ((__typeof__(name) *)dlsym(library, #name))

static void load_use_and_unload(void) {
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    require(library);
    rn_graph *graph;
    rn_options *options;
    rn_session *session;
    rn_fetch y = {"y", NULL};
    require(!CALL(rn_graph_parse)("y = reduce_max(floor(random_uniform([400000]) + 2))", &graph));
    require(!CALL(rn_options_create)(&options) && !CALL(rn_options_set)(options, "threads", "2"));
    require(!CALL(rn_session_create)(graph, options, &session));
    require(!CALL(rn_session_run)(session, NULL, 0, &y, 1));
    require(*(float *)CALL(rn_tensor_data)(y.tensor) >= 2);
    require(CALL(rn_options_set)(options, "threads", "few")); /* which keeps a message */
    CALL(rn_tensor_free)(y.tensor);
    CALL(rn_session_free)(session);
    CALL(rn_options_free)(options);
    CALL(rn_graph_free)(graph);
    require(!dlclose(library) && !dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
}

static void loading_a_thousand_times(void **state) {
    need_plain_heap();
    for (int i = 0; i < 10; i++)
        load_use_and_unload();
    usage before = measure();
    for (int i = 0; i < 1000; i++)
        load_use_and_unload();
    assert_level(before);
}

/* Each pair of sizes comes once, so no cache can hold them all. */
static void run_with_new_shapes(rn_session *session, int64_t first, int64_t end) {
    enum { LONGEST = 1100 };
    static float zeros[LONGEST];
    rn_fetch y = {"y", NULL};
    for (int64_t i = first; i < end; i++) {
        int64_t a_size = 1 + i % 1000, b_size = 1 + i / 1000;
        rn_tensor *a, *b;
        assert_ok(rn_tensor_wrap(RN_F32, 1, &a_size, zeros, &a));
        assert_ok(rn_tensor_wrap(RN_F32, 1, &b_size, zeros, &b));
        assert_ok(rn_session_run(session, (rn_feed[]){{"a", a}, {"b", b}}, 2, &y, 1));
        require(*(float *)rn_tensor_data(y.tensor) == (float)(a_size + b_size));
        rn_tensor_free(a);
        rn_tensor_free(b);
    }
    rn_tensor_free(y.tensor);
}

static void a_million_runs_with_changing_shapes(void **state) {
    enum { WARM_UP = 2000 };
    need_plain_heap();
    rn_session *session = session_for("input a: f32[n]; input b: f32[m]\n"
                                      "y = reduce_sum(a + ones(shape(a))) + reduce_sum(exp(b))",
                                      "threads=2");
    run_with_new_shapes(session, 0, WARM_UP);
    usage before = measure();
    run_with_new_shapes(session, WARM_UP, WARM_UP + (full_run() ? 1000000 : 20000));
    assert_level(before);
    rn_session_free(session);
}

static void many_sessions_one_after_another(void **state) {
    need_plain_heap();
    usage before = {0};
    for (int i = 0; i < 200; i++) {
        if (i == 20)
            before = measure();
        rn_session *session = session_for(workload_source, "threads=2 blas=openblas");
        assert_ok(run_workload(session, 100, true));
        rn_session_free(session);
    }
    assert_level(before);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loading_a_thousand_times),
                                       cmocka_unit_test(a_million_runs_with_changing_shapes),
                                       cmocka_unit_test(many_sessions_one_after_another)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
