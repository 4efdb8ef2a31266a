/* The child of a fork computes, or is told why it cannot. It never hangs. */
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/platform/thread.h"
#include "tests/host/workload.h"
#include "tests/support/session.h"

enum { RAN = 0, REFUSED = 10, WRONG = 11, PATIENCE_SECONDS = 60 };

static const char *const settings[] = {"threads=2", "threads=2 blas=openblas",
                                       "sim_gpus=1 disable=none"};

static int use_in_child(rn_session *inherited, const char *setting) {
    alarm(PATIENCE_SECONDS);
    rn_tensor *runs = NULL;
    rn_status status = run_workload(inherited, 201, true);
    bool refused = status == RN_UNAVAILABLE && strstr(rn_error_message(), "forked");
    if ((status && !refused) || rn_session_get_variable(inherited, "runs", &runs) != status)
        return WRONG;
    rn_session_free(inherited);
    rn_session *own = session_for(workload_source, setting);
    if (run_workload(own, 200, true))
        return WRONG;
    rn_session_free(own);
    return refused ? REFUSED : RAN;
}

static int outcome_of_fork(rn_session *session, const char *setting) {
    pid_t child = fork();
    if (!child)
        _exit(use_in_child(session, setting));
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child);
    if (!WIFEXITED(status))
        fail_test("with %s, the child died of signal %d", setting, WTERMSIG(status));
    return WEXITSTATUS(status);
}

static void an_idle_session_works_on_both_sides(void **state) {
    for (size_t i = 0; i < RN_COUNT(settings); i++) {
        rn_session *session = session_for(workload_source, settings[i]);
        assert_ok(run_workload(session, 200, true));
        assert_int_equal(outcome_of_fork(session, settings[i]), RAN);
        assert_ok(run_workload(session, 200, true));
        rn_session_free(session);
    }
}

static atomic_bool should_stop;
static atomic_int finished_runs;

static void keep_busy(void *session) {
    for (int64_t rows = 0; !should_stop; rows++)
        finished_runs += !run_workload(session, 100 + rows % 100, rows % 2);
}

static void a_busy_session_is_refused_and_a_new_one_works(void **state) {
#ifdef SANITIZED
    skip_because("the sanitizers' runtime may hang after a fork among threads");
#endif
    int refusals = 0;
    for (size_t i = 0; i < RN_COUNT(settings); i++) {
        rn_session *session = session_for(workload_source, settings[i]);
        rn_thread thread;
        should_stop = false;
        finished_runs = 0;
        assert_ok(rn_thread_start(&thread, keep_busy, session));
        while (!finished_runs)
            rn_thread_yield();
        for (int round = 0; round < (full_run() ? 100 : 10); round++) {
            int outcome = outcome_of_fork(session, settings[i]);
            require(outcome == RAN || outcome == REFUSED);
            refusals += outcome == REFUSED;
        }
        should_stop = true;
        rn_thread_join(&thread);
        rn_session_free(session);
    }
    assert_true(refusals > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_session_works_on_both_sides),
        cmocka_unit_test(a_busy_session_is_refused_and_a_new_one_works)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
