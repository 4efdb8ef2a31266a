/* Variables and random streams, and runs from many threads. */
#include <pthread.h>
#include <string.h>

#include "tests/support/session.h"

static void reads_see_the_start_of_the_run(void **state) {
    (void)state;
    rn_session *session = session_for("var a = [1, 2]; var b = a * 10\n"
                                      "to_a = assign(a, b); to_b = assign(b, a)\n"
                                      "seen = to_a * 0 + a",
                                      "");
    assert_gives(session, "", "seen to_b", "[1, 2]");
    assert_gives(session, "", "a", "[10, 20]");
    assert_gives(session, "", "b", "[1, 2]");
    rn_session_free(session);
}

static void updates_of_one_variable_add_up(void **state) {
    (void)state;
    rn_session *session =
        session_for("var v = 0; one = assign_add(v, 1); ten = assign_add(v, 10)", "");
    assert_gives(session, "", "ten one", "11");
    assert_gives(session, "", "one", "12");
    assert_gives(session, "", "v", "12");
    assert_gives(session, "v=100", "v", "100");
    assert_gives(session, "", "v", "12");
    rn_session_free(session);
}

static void an_initial_value_does_not_depend_on_when_it_is_needed(void **state) {
    (void)state;
    const char *source = "noise = random_uniform([3], seed=5); var a = noise; var b = a + 1\n"
                         "wipe = assign(a, a * 0); same = reduce_all(b == noise + 1)";
    rn_session *session = session_for(source, "");
    assert_ok(run_status(session, "", "wipe"));
    assert_gives(session, "", "same", "true");
    rn_session_free(session);
}

static void a_failed_or_explained_run_changes_no_variable(void **state) {
    (void)state;
    rn_session *session = session_for("input d: i32; input any: i32[?]; var v = [1, 2]\n"
                                      "step = assign_add(v, [1, 1]); q = step // d\n"
                                      "late = where(step > 0)[:, 0] // cast(d, i64)\n"
                                      "set = assign(v, any)",
                                      "");
    assert_fails(run_status(session, "d=0", "q"), RN_INVALID_ARGUMENT, "division by zero");
    assert_fails(run_status(session, "d=0", "late"), RN_INVALID_ARGUMENT, "division by zero");
    assert_fails(run_status(session, "any=[1, 2, 3]", "set"), RN_INVALID_ARGUMENT, "[3]");
    rn_report_free(explained(session, "d=1", "late"));
    assert_gives(session, "", "v", "[1, 2]");
    assert_gives(session, "d=1", "q", "[2, 3]");
    rn_session_free(session);
}

static bool draws_agree(rn_session *a, const char *a_name, rn_session *b, const char *b_name) {
    rn_tensor *first = fetched(a, "", a_name), *second = fetched(b, "", b_name);
    bool agree = !memcmp(rn_tensor_data(first), rn_tensor_data(second), 4 * sizeof(float));
    rn_tensor_free(first);
    rn_tensor_free(second);
    return agree;
}

static void seeds_decide_the_numbers(void **state) {
    (void)state;
    const char *source =
        "own = random_uniform([4], seed=1); tail = random_uniform([8], seed=1)[4:]\n"
        "a = random_uniform([4]); b = random_uniform([4]); zero = reduce_all(a == b)";
    rn_session *one = session_for(source, "seed=7"), *twin = session_for(source, "seed=7");
    rn_session *loose = session_for(source, ""), *other = session_for(source, "");
    assert_true(draws_agree(one, "own", loose, "own"));
    assert_true(draws_agree(one, "own", twin, "tail")); /* a second run goes on along the stream */
    assert_true(draws_agree(one, "a", twin, "a"));
    assert_false(draws_agree(one, "a", one, "a"));
    assert_false(draws_agree(loose, "a", other, "a"));
    assert_gives(twin, "", "zero", "false"); /* equal calls are not merged */
    rn_session *all[] = {one, twin, loose, other};
    for (size_t i = 0; i < 4; i++)
        rn_session_free(all[i]);
}

enum { THREADS = 4, RUNS = 300, MOST_ROWS = 90 };

typedef struct worker {
    pthread_t thread;
    rn_session *session;
    uint64_t seed;
    int mistakes;
} worker;

/* Changes shape and program all the time, with more shapes than the cache holds. */
static void *work(void *argument) {
    worker *w = argument;
    int32_t ones[MOST_ROWS];
    for (int i = 0; i < MOST_ROWS; i++)
        ones[i] = 1;
    rn_fetch sum = {"sum", NULL}, gap = {"gap", NULL}, steps[] = {{"up_a", NULL}, {"up_b", NULL}};
    for (int i = 0; i < RUNS; i++) {
        int64_t rows = random_between(&w->seed, 1, MOST_ROWS);
        rn_tensor *x = NULL;
        w->mistakes += rn_tensor_wrap(RN_I32, 1, &rows, ones, &x) ||
                       rn_session_run(w->session, &(rn_feed){"x", x}, 1, &sum, 1) ||
                       *(int32_t *)rn_tensor_data(sum.tensor) != 3 * rows ||
                       rn_session_run(w->session, NULL, 0, steps, 2) ||
                       rn_session_run(w->session, NULL, 0, &gap, 1) ||
                       *(int32_t *)rn_tensor_data(gap.tensor) != 0;
        rn_tensor_free(x);
    }
    rn_tensor *results[] = {sum.tensor, gap.tensor, steps[0].tensor, steps[1].tensor};
    for (size_t i = 0; i < 4; i++)
        rn_tensor_free(results[i]);
    return NULL;
}

static void many_threads_share_a_session(void **state) {
    (void)state;
    rn_session *session = session_for("input x: i32[n]; sum = reduce_sum(cumsum(x * 3)[-1])\n"
                                      "var a = 0; var b = 0; gap = a - b\n"
                                      "up_a = assign_add(a, 1); up_b = assign_add(b, 1)",
                                      "");
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.session = session, .seed = (uint64_t)i};
        require(!pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(workers[i].mistakes, 0);
    assert_gives(session, "", "a", "4 * 300");
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_see_the_start_of_the_run),
        cmocka_unit_test(updates_of_one_variable_add_up),
        cmocka_unit_test(an_initial_value_does_not_depend_on_when_it_is_needed),
        cmocka_unit_test(a_failed_or_explained_run_changes_no_variable),
        cmocka_unit_test(seeds_decide_the_numbers),
        cmocka_unit_test(many_threads_share_a_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
