/* Control flow as a session sees it: threads, cancelling, memory and reports. */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "base/platform/thread.h"
#include "base/text.h"
#include "tests/control/ways.h"

static const char summing[] =
    "input n: i32[]; var total = 0\n"
    "def more(i, list) { return i != n }\n"
    "def note(i, list) { return i + 1, tensor_list_set_item(list, i, i * i) }\n"
    "_, squares = while_loop(more, note, [0, tensor_list()])\n"
    "sum = reduce_sum(tensor_list_stack(squares, i32, []))\n"
    "def spin(i, unused) { return (i + 1) % 100, unused }\n"
    "last, _ = while_loop(more, spin, [0, 0])\n"
    "early = assign_add(total, 1)\n"
    "step = with_dependencies(last, early)\n"
    "def always(x) { return true }\n"
    "forever = while_loop(always, identity, [n])";

typedef struct worker {
    rn_session *session;
    const char *fetch;
    const rn_cancel_token *token;
    int32_t n, result;
    rn_status status;
    atomic_bool is_done;
} worker;

static void run_once(void *context) {
    worker *w = context;
    rn_tensor *n = NULL, *result = NULL;
    w->status = rn_tensor_wrap(RN_I32, 0, NULL, &w->n, &n);
    if (!w->status)
        w->status = rn_tensor_wrap(RN_I32, 0, NULL, &w->result, &result);
    if (!w->status)
        w->status = rn_session_run_until(w->session, &(rn_feed){"n", n}, 1,
                                         &(rn_fetch){w->fetch, result}, 1, w->token);
    rn_tensor_free(n);
    rn_tensor_free(result);
    w->is_done = true;
}

static void run_often(void *context) {
    const worker *w = context;
    for (int i = 0; i < 50; i++) {
        run_once(context);
        if (w->status || w->result != (w->n - 1) * w->n * (2 * w->n - 1) / 6)
            return;
    }
}

static void threads_have_lists_of_their_own(void **state) {
    enum { THREADS = 4 };
    rn_session *session = session_for(summing, "threads=1");
    worker workers[THREADS] = {{.n = 100}, {.n = 200}, {.n = 300}, {.n = 10}};
    const int32_t sums[THREADS] = {328350, 2646700, 8955050, 285};
    rn_thread threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].session = session;
        workers[i].fetch = "sum";
        assert_ok(rn_thread_start(&threads[i], run_often, &workers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        rn_thread_join(&threads[i]);
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(workers[i].status, RN_OK);
        assert_int_equal(workers[i].result, sums[i]);
    }
    rn_session_free(session);
}

static void get_variable(void *context) {
    worker *w = context;
    rn_tensor *value;
    w->status = rn_session_get_variable(w->session, w->fetch, &value);
    rn_tensor_free(value);
    w->is_done = true;
}

static void save(void *context) {
    worker *w = context;
    w->status = rn_session_save(w->session, "never-written.safetensors", NULL);
    w->is_done = true;
}

static void check_cancelled(rn_session *session, void (*call)(void *), const char *fetch) {
    worker endless = {.session = session, .fetch = fetch, .n = -1};
    rn_thread thread;
    assert_ok(rn_thread_start(&thread, call, &endless));
    for (; !endless.is_done; rn_thread_yield())
        rn_session_cancel(session);
    rn_thread_join(&thread);
    assert_int_equal(endless.status, RN_CANCELLED);
}

static void a_cancelled_run_changes_nothing(void **state) {
    rn_session_cancel(NULL);
    IN_EVERY_WAY(summing, check_cancelled(session, run_once, "step"),
                 check_cancelled(session, run_once, "forever"), GIVES("", "total", "0"),
                 rn_session_cancel(session), GIVES("n=7", "step", "7"), GIVES("", "total", "1"));
}

static rn_status run_for(rn_session *session, const char *fetch, int32_t n, double seconds) {
    rn_cancel_token *token;
    assert_ok(rn_cancel_token_create(seconds, &token));
    worker w = {.session = session, .fetch = fetch, .n = n, .token = token};
    run_once(&w);
    rn_cancel_token_free(token);
    return w.status;
}

static void a_deadline_stops_a_run_and_changes_nothing(void **state) {
    IN_EVERY_WAY(summing,
                 assert_int_equal(run_for(session, "step", -1, 0.01), RN_DEADLINE_EXCEEDED),
                 assert_int_equal(run_for(session, "early", 0, 0), RN_DEADLINE_EXCEEDED),
                 GIVES("", "total", "0"), assert_ok(run_for(session, "step", 7, 1e6)),
                 GIVES("n=7", "step", "7"), GIVES("", "total", "2"));
    rn_cancel_token *token;
    assert_int_equal(rn_cancel_token_create(NAN, &token), RN_INVALID_ARGUMENT);
    assert_null(token);
    rn_cancel_token_cancel(NULL);
}

static void start_endless(worker *w, rn_cancel_token **token, rn_thread *thread) {
    assert_ok(rn_cancel_token_create(INFINITY, token));
    w->token = *token;
    w->n = -1;
    assert_ok(rn_thread_start(thread, run_once, w));
}

static void a_token_stops_only_its_own_runs(void **state) {
    rn_session *session = session_for(summing, "threads=1");
    worker runs[] = {{.session = session, .fetch = "forever"},
                     {.session = session, .fetch = "step"}};
    rn_cancel_token *tokens[2];
    rn_thread threads[2];
    for (int i = 0; i < 2; i++)
        start_endless(&runs[i], &tokens[i], &threads[i]);
    /* From some moment on the second holds the variables, and others then give up waiting. */
    rn_status status;
    int additions = 0;
    while ((status = run_for(session, "early", 0, 0.02)) == RN_OK)
        additions++;
    assert_int_equal(status, RN_DEADLINE_EXCEEDED);
    while ((status = run_for(session, "total", 0, 0.02)) == RN_OK)
        rn_thread_yield();
    assert_int_equal(status, RN_DEADLINE_EXCEEDED);
    for (int i = 0; i < 2; i++) {
        assert_ok(run_for(session, "sum", 10, INFINITY));
        assert_false(runs[i].is_done);
        rn_cancel_token_cancel(tokens[i]);
        rn_thread_join(&threads[i]);
        assert_int_equal(runs[i].status, RN_CANCELLED);
    }
    worker late = {.session = session, .fetch = "sum", .n = 3, .token = tokens[0]};
    run_once(&late);
    assert_int_equal(late.status, RN_CANCELLED);
    worker reader = {.session = session, .fetch = "total", .result = -1};
    run_once(&reader);
    assert_int_equal(reader.result, additions);
    for (int i = 0; i < 2; i++)
        rn_cancel_token_free(tokens[i]);
    rn_session_free(session);
}

static void an_endless_initial_value_is_cancelled_in_any_call(void **state) {
    IN_EVERY_WAY("input n: i32[]; var sound = 3\n"
                 "def always(x) { return true }\n"
                 "var endless = while_loop(always, identity, [1])",
                 check_cancelled(session, run_once, "endless"),
                 check_cancelled(session, get_variable, "endless"),
                 check_cancelled(session, save, NULL), GIVES("", "sound", "3"));
}

static rn_report *profiled(rn_session *session, const char *fed, const char *literal,
                           const char *name) {
    rn_tensor *tensor = tensor_from(literal);
    rn_fetch fetch = {name, NULL};
    rn_report *report;
    assert_ok(rn_session_profile(session, &(rn_feed){fed, tensor}, 1, &fetch, 1, &report));
    rn_tensor_free(tensor);
    rn_tensor_free(fetch.tensor);
    return report;
}

static uint64_t held_after(const char *source, const char *n) {
    rn_session *session = session_for(source, "threads=1");
    rn_report *report = profiled(session, "n", n, "y");
    uint64_t held = rn_report_memory(report, 0)->held_bytes;
    rn_report_free(report);
    rn_session_free(session);
    return held;
}

enum { TENSOR_BYTES = 4 * 65536 };

static void memory_does_not_grow_with_steps_or_conds(void **state) {
    const char *loop = "input n: i32[]\n"
                       "def more(i, x) { return i < n }\n"
                       "def body(i, x) { return i + 1, tanh(x) }\n"
                       "_, y = while_loop(more, body, [0, random_uniform([65536])])";
    assert_in_range(held_after(loop, "100"), 2 * TENSOR_BYTES, 4 * TENSOR_BYTES);
    rn_text layers = {0};
    rn_text_printf(&layers, "input n: i32[]\nx0 = random_uniform([65536])\n");
    for (int i = 0; i < 50; i++)
        rn_text_printf(&layers, "x%d = cond(n > %d, tanh, sin, x%d) + x%d\n", i + 1, i, i, i);
    rn_text_printf(&layers, "y = x50");
    assert_in_range(held_after(rn_text_chars(&layers), "25"), 2 * TENSOR_BYTES, 5 * TENSOR_BYTES);
    rn_text_release(&layers);
}

static void a_loop_keeps_only_the_items_that_can_be_read(void **state) {
#define LOOP_OVER_A_LIST(next)                                                \
    "input n: i32[]\n"                                                        \
    "def more(i, list) { return i < n }\n"                                    \
    "def body(i, list) { item = fill([65536], i); return i + 1, " next " }\n" \
    "_, list = while_loop(more, body, [0, tensor_list()])\n"                  \
    "y = tensor_list_length(list)"
    static const char *const sources[] = {
        LOOP_OVER_A_LIST("tensor_list_set_item(list, 0, item)"),
        LOOP_OVER_A_LIST("tensor_list_set_item(tensor_list(), 0, item)"),
        LOOP_OVER_A_LIST("tensor_list_from_tensor(item)")};
    for (size_t i = 0; i < RN_COUNT(sources); i++)
        assert_in_range(held_after(sources[i], "100"), TENSOR_BYTES, 6 * TENSOR_BYTES);
}

/* The modelled time of an op before a loop of three steps, as a multiple of that with one. */
static double times_computed(const char *table) {
    rn_text source = {0};
    rn_text_printf(&source,
                   "input n: i32[?]; table = sin(%s)\n"
                   "def more(i, sum) { return i < n[0] }\n"
                   "def body(i, sum) { return i + 1, sum + gather(table, i) }\n"
                   "_, y = while_loop(more, body, [0, 0.0])",
                   table);
    rn_session *session = session_for(rn_text_chars(&source), "sim_gpus=1 disable=none");
    rn_report *one = explained(session, "n=[1]", "y"), *three = explained(session, "n=[3]", "y");
    double ratio = placement_of(three, "table")->seconds / placement_of(one, "table")->seconds;
    rn_report_free(one);
    rn_report_free(three);
    rn_session_free(session);
    rn_text_release(&source);
    return ratio;
}

static void a_constant_too_large_to_fold_is_computed_before_the_loop(void **state) {
    assert_float_equal(times_computed("cast(range(4200000), f32)"), 1, 0.01);
    assert_float_equal(times_computed("cast(range(4200000 * size(n)), f32)"), 1, 0.01);
}

static const char recurrent[] =
    "input n: i32[]\n"
    "def more(i, h, w) { return i < n }\n"
    "def cell(i, h, w) {\n"
    "  turned = transpose(w)\n"
    "  with device('GPU:1') { next = h @ turned }\n"
    "  return i + 1, cond(i < 0, exp, tanh, next), identity(w)\n"
    "}\n"
    "_, y, _ = while_loop(more, cell, [0, ones([1, 2]), [[1.0, 2], [3, 4]]])";

static int count_listed(const rn_report *report, const char *name) {
    int count = 0;
    for (size_t i = 0; rn_report_placement(report, i); i++)
        count += !strcmp(rn_report_placement(report, i)->name, name);
    return count;
}

static void a_report_lists_a_body_once_with_the_time_of_every_step(void **state) {
    rn_session *session = session_for(recurrent, "sim_gpus=2 disable=none");
    rn_report *one = explained(session, "n=1", "y"), *ten = profiled(session, "n", "10", "y");
    const rn_placement_info *product = placement_of(ten, "y/cell/next");
    assert_int_equal(count_listed(ten, "y/cell/next"), 1);
    assert_string_equal(product->device, "/device:GPU:1");
    assert_float_equal(product->seconds * 1e6, 10e6 * placement_of(one, "y/cell/next")->seconds,
                       0.01);
    assert_string_equal(placement_of(ten, "y/cell/add")->device, "/device:CPU:0");
    assert_contains(placement_of(ten, "y/cell/turned")->kernel, "worked out while planning");
    assert_contains(placement_of(ten, "y/cell/exp")->kernel, "not reached");
    rn_report_free(one);
    rn_report_free(ten);
    rn_session_free(session);
}

static void a_long_constant_chain_serves_every_segment(void **state) {
    rn_text source = {0};
    rn_text_printf(&source, "input n: i32[]\nk = constant(-298)");
    for (int i = 0; i < 300; i++)
        rn_text_printf(&source, " + 1");
    rn_text_printf(&source, "\ny = cond(n > 0, abs, negative, fill([k], n)) * k");
    IN_EVERY_WAY(rn_text_chars(&source), GIVES("n=-3", "y", "[6, 6]"));
    rn_text_release(&source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_have_lists_of_their_own),
        cmocka_unit_test(a_cancelled_run_changes_nothing),
        cmocka_unit_test(a_deadline_stops_a_run_and_changes_nothing),
        cmocka_unit_test(a_token_stops_only_its_own_runs),
        cmocka_unit_test(an_endless_initial_value_is_cancelled_in_any_call),
        cmocka_unit_test(memory_does_not_grow_with_steps_or_conds),
        cmocka_unit_test(a_loop_keeps_only_the_items_that_can_be_read),
        cmocka_unit_test(a_constant_too_large_to_fold_is_computed_before_the_loop),
        cmocka_unit_test(a_report_lists_a_body_once_with_the_time_of_every_step),
        cmocka_unit_test(a_long_constant_chain_serves_every_segment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
