/* The op `print`. */
#include "tests/support/session.h"

static const char *const settings[] = {"log=info", "log=info sim_gpus=1 disable=none"};

static void it_logs_in_every_run(void **state) {
    for (size_t i = 0; i < 2; i++) {
        rn_session *session =
            session_for("input x: f32[n]; h = x * 2\n"
                        "with device('GPU') { y = print(h, summarize=2) + print(1.5, '100%s') + "
                        "print(1.5, '100%s') }\n"
                        "slope = gradients(reduce_sum(print(x * x, 'square')), x)",
                        settings[i]);
        for (int run = 1; run <= 4; run++) {
            assert_gives(session, "x=[1.0, 2, 3]", "y", "[5, 7, 9]");
            assert_int_equal(count_occurrences(session_log(), "h: f32[3] [2, 4, ...]"), run);
            assert_int_equal(count_occurrences(session_log(), "100%s: f32[] 1.5"), 2 * run);
        }
        rn_report_free(explained(session, "x=[1.0, 2, 3]", "y"));
        assert_int_equal(count_occurrences(session_log(), "h: f32[3]"), 4);
        assert_gives(session, "x=[1.0, 2]", "slope", "[2, 4]");
        rn_session_free(session);
    }
}

static void it_logs_at_every_step(void **state) {
    for (size_t i = 0; i < 2; i++) {
        rn_session *session = session_for(
            "def more(i, h) { return i < 3 }\n"
            "def step(i, h) { return print(i, 'i') + 1, print(h, 'h') * print(2.0, 'two') }\n"
            "with device('GPU') { _, y = while_loop(more, step, [0, [1.0]]) }",
            settings[i]);
        assert_gives(session, "", "y", "[8]");
        assert_contains(session_log(), "i: i32[] 2");
        assert_contains(session_log(), "h: f32[1] [4]");
        assert_int_equal(count_occurrences(session_log(), "two: f32[] 2"), 3);
        rn_session_free(session);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_logs_in_every_run),
                                       cmocka_unit_test(it_logs_at_every_step)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
