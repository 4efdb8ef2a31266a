/* The host's floating-point mode, locale and signals change no result, and are left as they were.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "tensor/tensor.h"
#include "tests/support/session.h"

#ifdef __x86_64__
#include <xmmintrin.h>
enum { FLUSH_TO_ZERO = 0x8040 };
static void start_flushing(void) {
    _mm_setcsr(_mm_getcsr() | FLUSH_TO_ZERO);
}
static bool is_flushing(void) {
    return _mm_getcsr() & FLUSH_TO_ZERO;
}
#else
static void start_flushing(void) {
    skip_because("this test sets that mode only on x86-64");
}
static bool is_flushing(void) {
    return false;
}
#endif

/* It rounds, underflows, overflows and divides by zero: at load, when planned, and on the pool. */
static const char source[] =
    "input x: f32[3]\n"
    "var v = constant([0.1, 1e-40, 3e38]) / 0.3\n"
    "wide = broadcast_to(x, [200000, 3]) + random_uniform([200000, 1]) * 0\n"
    "y = concat([v, reshape(exp(wide) / 3 + 1 / wide, [-1]), x * 0.7])\n"
    "z = reshape(wide * 0.7, [-1])\n";

static void add_tensor(rn_fingerprint *all, rn_tensor *tensor) {
    rn_fingerprint_add(all, tensor->data, rn_tensor_bytes(tensor));
    rn_tensor_free(tensor);
}

/* Makes each kind of call that computes, and gives the bits of all that comes of them. */
static rn_fingerprint use_everything(void) {
    rn_fingerprint all = {0};
    rn_graph *graph;
    rn_tensor *precise, *x, *variable;
    rn_report *report;
    assert_ok(rn_graph_parse(source, &graph));
    rn_graph_op(graph, "w", "divide", NULL, 0, "x=0.1, y=[0.3, 0]");
    assert_ok(rn_graph_save(graph, "settings.rnl"));
    rn_graph_free(graph);
    assert_ok(rn_graph_load("settings.rnl", &graph));
    remove("settings.rnl");
    rn_session *session = session_of(graph, "threads=2 memory_limit=0.3G");
    rn_graph_free(graph);
    assert_ok(rn_session_get_variable(session, "v", &variable));
    assert_ok(rn_tensor_parse("[0.1, 1e-41, 0]", RN_F64, &precise));
    assert_ok(rn_tensor_convert(precise, RN_F32, &x));
    rn_fetch fetches[] = {{"y", NULL}, {"z", NULL}, {"w", NULL}};
    assert_ok(rn_session_profile(session, &(rn_feed){"x", x}, 1, fetches, 3, &report));
    assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, fetches, 3));
    rn_tensor *results[] = {variable,          precise,           x,
                            fetches[0].tensor, fetches[1].tensor, fetches[2].tensor};
    for (size_t i = 0; i < RN_COUNT(results); i++)
        add_tensor(&all, results[i]);
    rn_report_free(report);
    rn_session_free(session);
    return all;
}

static rn_fingerprint usual;

static int find_usual_results(void **state) {
    usual = use_everything();
    return 0;
}

static int restore_defaults(void **state) {
    setlocale(LC_ALL, "C");
    return fesetenv(FE_DFL_ENV);
}

static void under_each_rounding(void **state) {
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (size_t i = 0; i < RN_COUNT(modes); i++) {
        require(!fesetround(modes[i]));
        assert_true(rn_fingerprint_equal(use_everything(), usual));
        assert_int_equal(fegetround(), modes[i]);
    }
}

static void with_tiny_numbers_flushed(void **state) {
    start_flushing();
    assert_true(rn_fingerprint_equal(use_everything(), usual));
    assert_true(is_flushing());
}

static void with_exceptions_trapped(void **state) {
    feclearexcept(FE_ALL_EXCEPT);
    if (feenableexcept(FE_ALL_EXCEPT) < 0)
        skip_because("this processor cannot trap exceptions");
    rn_fingerprint results = use_everything();
    assert_int_equal(fedisableexcept(FE_ALL_EXCEPT), FE_ALL_EXCEPT);
    assert_true(rn_fingerprint_equal(results, usual));
}

static void exception_flags_are_left_alone(void **state) {
    feclearexcept(FE_ALL_EXCEPT);
    use_everything();
    assert_int_equal(fetestexcept(FE_ALL_EXCEPT), 0);
    feraiseexcept(FE_INVALID);
    use_everything();
    assert_int_equal(fetestexcept(FE_ALL_EXCEPT), FE_INVALID);
}

/* One has a decimal comma, and in the other the capital of i is not I. */
static void in_other_locales(void **state) {
    static const char *const locales[] = {"de_DE.UTF-8", "tr_TR.UTF-8"};
    for (size_t i = 0; i < RN_COUNT(locales); i++) {
        if (!setlocale(LC_ALL, locales[i]))
            skip_because("Debian's locales-all is not installed");
        assert_true(rn_fingerprint_equal(use_everything(), usual));
        assert_string_equal(setlocale(LC_ALL, NULL), locales[i]);
    }
}

static rn_fingerprint signal_state(void) {
    rn_fingerprint all = {0};
    sigset_t blocked, pending;
    require(!sigprocmask(SIG_BLOCK, NULL, &blocked) && !sigpending(&pending));
    for (int number = 1; number < SIGRTMIN - 2; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        rn_fingerprint_add(&all, &action.sa_handler, sizeof action.sa_handler);
        rn_fingerprint_add_int(&all,
                               2 * sigismember(&blocked, number) + sigismember(&pending, number));
    }
    return all;
}

static void signals_are_left_alone(void **state) {
    rn_fingerprint before = signal_state();
    use_everything();
    assert_true(rn_fingerprint_equal(signal_state(), before));
}

static void a_failed_write_raises_no_signal(void **state) {
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    rn_fingerprint before = signal_state();
    rn_tensor *tensor;
    assert_ok(rn_tensor_create(RN_F32, 1, (int64_t[]){1 << 20}, &tensor));

    struct rlimit normal;
    require(!getrlimit(RLIMIT_FSIZE, &normal));
    require(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, normal.rlim_max}));
    rn_status status = rn_tensor_save_npy("too-large.npy", tensor);
    require(!setrlimit(RLIMIT_FSIZE, &normal));
    assert_fails(status, RN_IO_ERROR, "too-large.npy");

    FILE *reader = popen("head -c 1 >/dev/null", "w"); /* NOLINT(cert-env33-c) */
    require(reader);
    assert_fails(rn_tensor_save_npy(rn_label_printf("/dev/fd/%d", fileno(reader)).text, tensor),
                 RN_IO_ERROR, "cannot write");
    rn_tensor_free(tensor);

    /* The log, to a stderr that nobody reads any more. */
    rn_graph *graph;
    rn_session *session;
    int real_stderr = dup(STDERR_FILENO);
    assert_ok(rn_graph_parse("with device('/GPU:7') { y = random_uniform([]) }", &graph));
    assert_ok(rn_session_create(graph, NULL, &session));
    dup2(fileno(reader), STDERR_FILENO);
    status = run_status(session, "", "y");
    bool has_logged = ferror(stderr);
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    assert_ok(status);
    assert_true(has_logged);
    pclose(reader);
    rn_session_free(session);
    rn_graph_free(graph);
    assert_true(rn_fingerprint_equal(signal_state(), before));
}

#define TEST(name) cmocka_unit_test_teardown(name, restore_defaults)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(under_each_rounding),
                                       TEST(with_tiny_numbers_flushed),
                                       TEST(with_exceptions_trapped),
                                       TEST(exception_flags_are_left_alone),
                                       TEST(in_other_locales),
                                       TEST(signals_are_left_alone),
                                       TEST(a_failed_write_raises_no_signal)};
    return cmocka_run_group_tests(tests, find_usual_results, NULL);
}
