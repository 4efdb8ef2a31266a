/* Many threads on one session, and on many. scripts/test --threads runs this under TSan. */
#include <string.h>

#include "base/platform/thread.h"
#include "base/text.h"
#include "tests/host/workload.h"
#include "tests/support/session.h"

enum { THREADS = 6, ROUNDS = 40 };

static const char *const settings[][2] = {
    {"blas", "auto"}, {"blas", "openblas"}, {"sim_gpus", "1"}};

typedef struct caller {
    rn_thread thread;
    const rn_graph *graph;
    rn_session *session;
    int number;
    rn_label failure;
} caller;

static bool note(caller *c, rn_status status) {
    if (status)
        c->failure = rn_label_printf("status %d: %s", status, rn_error_message());
    return !status;
}

static rn_status open_session(const rn_graph *graph, size_t variant, rn_session **out) {
    const char *const *setting = settings[variant % RN_COUNT(settings)];
    rn_options *options = NULL;
    RN_TRY(rn_options_create(&options));
    rn_options_set(options, "threads", "3");
    rn_options_set(options, "log", "off");
    rn_options_set(options, setting[0], setting[1]);
    if (!strcmp(setting[0], "sim_gpus"))
        rn_options_set(options, "disable", "none");
    rn_status status = rn_session_create(graph, options, out);
    rn_options_free(options);
    return status;
}

static void run_all(void (*work)(void *), const rn_graph *graph, rn_session *session) {
    caller callers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        callers[i] = (caller){.graph = graph, .session = session, .number = i};
        assert_ok(rn_thread_start(&callers[i].thread, work, &callers[i]));
    }
    for (int i = 0; i < THREADS; i++)
        rn_thread_join(&callers[i].thread);
    for (int i = 0; i < THREADS; i++)
        assert_string_equal(callers[i].failure.text, "");
}

/* There are more shapes than a session keeps plans for, so plans are freed as others run. */
static void share_a_session(void *context) {
    caller *c = context;
    for (int round = 0; round < ROUNDS; round++) {
        rn_tensor *runs = NULL;
        rn_report *report = NULL;
        note(c, run_workload(c->session, 1 + (round * 7 + c->number * 13) % 150, round % 2));
        if (round % 8)
            continue;
        note(c, rn_session_get_variable(c->session, "runs", &runs));
        note(c, rn_session_explain(c->session, NULL, 0, &(rn_fetch){"step", NULL}, 1, &report));
        rn_session_library(c->session, (size_t)c->number);
        rn_report_free(report);
        rn_tensor_free(runs);
    }
}

static void many_threads_on_one_session(void **state) {
    for (size_t variant = 0; variant < RN_COUNT(settings); variant++) {
        rn_session *session = NULL;
        assert_ok(open_session(*state, variant, &session));
        run_all(share_a_session, *state, session);
        assert_gives(session, "", "runs", rn_label_printf("%d", THREADS * ROUNDS / 2).text);
        rn_session_free(session);
    }
}

static void use_own_sessions(void *context) {
    caller *c = context;
    for (size_t round = 0; round < 6; round++) {
        rn_session *session = NULL;
        if (rn_graph_count(c->graph, RN_OUTPUTS) != 3)
            note(c, RN_INTERNAL);
        if (note(c, open_session(c->graph, round + (size_t)c->number, &session)))
            note(c, run_workload(session, 100, true));
        rn_session_free(session);
    }
}

static void many_sessions_of_one_graph(void **state) {
    run_all(use_own_sessions, *state, NULL);
}

static void run_or_cancel(void *context) {
    caller *c = context;
    for (int round = 0; round < ROUNDS; round++) {
        rn_status status = run_workload(c->session, 30, false);
        if (status != RN_CANCELLED)
            note(c, status);
        if (!c->number)
            rn_session_cancel(c->session);
    }
}

static void cancelling_while_others_run(void **state) {
    rn_session *session = NULL;
    assert_ok(open_session(*state, 0, &session));
    run_all(run_or_cancel, *state, session);
    assert_ok(run_workload(session, 30, true));
    rn_session_free(session);
}

static int parse(void **state) {
    return (int)rn_graph_parse(workload_source, (rn_graph **)state);
}

static int free_graph(void **state) {
    rn_graph_free(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(many_sessions_of_one_graph),
                                       cmocka_unit_test(many_threads_on_one_session),
                                       cmocka_unit_test(cancelling_while_others_run)};
    return cmocka_run_group_tests(tests, parse, free_graph);
}
