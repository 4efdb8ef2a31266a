/* A program of which only a part sees new shapes is cut again, and gives the same results. */
#include "base/text.h"
#include "runtime/session.h"
#include "tests/support/session.h"

enum { LAYERS = 24, WIDTH = 4, STEPS = 8 };

/* Each layer appends to a history, and reads it back. `odd` is what layer 9 does with its own. */
static rn_session *decoder(const char *odd, const char *settings) {
    rn_text source = {0};
    rn_text_printf(&source, "input h0: i32[1, %d]; input past: i32[n, %d]; input at: i32[%d]\n",
                   WIDTH, WIDTH, LAYERS);
    for (int i = 0; i < LAYERS; i++)
        rn_text_printf(&source,
                       "new%d = ((h%d * %d + 1) %% 101 + h%d %% 7 * 3) %% 89\n"
                       "all%d = concat([past, new%d], 0); picked%d = gather(all%d, at[%d])\n"
                       "h%d = picked%d + %s(all%d * range(shape(all%d)[0])[:, none], 0, true)\n",
                       i, i, i + 2, i, i, i, i, i, i, i + 1, i, i == 9 ? odd : "reduce_sum", i, i);
    rn_text_printf(&source, "y = h%d; length = shape(all3)[0]; large = where(y > 300)\n", LAYERS);
    rn_session *session = session_for(source.chars, settings);
    rn_text_release(&source);
    return session;
}

/* Layer 17 reads its history at `index`. */
static const char *feeds_for(int length, int index) {
    static rn_text text;
    rn_text_release(&text);
    rn_text_printf(&text, "h0=[[1, 2, 3, %d]]; past=[", length);
    for (int i = 0; i < length; i++)
        rn_text_printf(&text, "[%d, 1, %d, 5], ", i, i * i);
    rn_text_printf(&text, "]; at=[");
    for (int i = 0; i < LAYERS; i++)
        rn_text_printf(&text, "%d, ", i == 17 ? index : i % (length + 1));
    rn_text_printf(&text, "]");
    return text.chars;
}

/* Gives how many compilations the last step took. */
static int check_steps(const char *odd, const char *fetches) {
    rn_session *session = decoder(odd, ""), *plain = decoder(odd, "optimize=false");
    int before = 0;
    for (int length = 1; length <= STEPS; length++) {
        before = session->resources.compilations;
        rn_tensor *got = fetched(session, feeds_for(length, 0), fetches);
        rn_tensor *wanted = fetched(plain, feeds_for(length, 0), fetches);
        require(rn_tensor_has_type(got, wanted->dtype, &wanted->shape));
        assert_memory_equal(got->data, wanted->data, rn_tensor_bytes(got));
        rn_tensor_free(got);
        rn_tensor_free(wanted);
    }
    require(session->cache.newest->program->changed_ops);
    int count = session->resources.compilations - before;
    rn_session_free(session);
    rn_session_free(plain);
    return count;
}

static void equal_layers_are_compiled_once(void **state) {
    assert_int_equal(check_steps("reduce_sum", "y"), 1);
}

static void a_layer_that_differs_is_compiled_by_itself(void **state) {
    assert_int_equal(check_steps("reduce_max", "y"), 2);
    assert_int_equal(check_steps("reduce_sum", "all5 y"), 2);
    check_steps("reduce_sum", "length y past");
}

static void a_duplicate_is_blamed_for_its_own_fault(void **state) {
    rn_session *session = decoder("reduce_sum", "");
    for (int length = 1; length <= STEPS; length++)
        assert_ok(run_status(session, feeds_for(length, 0), "y"));
    assert_fails(run_status(session, feeds_for(STEPS + 1, 50), "y"), RN_INVALID_ARGUMENT,
                 "'picked17'");
    assert_ok(run_status(session, feeds_for(2, 0), "y"));
    rn_session_free(session);
}

static void a_report_still_lists_every_op(void **state) {
    rn_session *session = decoder("reduce_sum", "");
    for (int length = 1; length <= STEPS; length++)
        assert_ok(run_status(session, feeds_for(length, 0), "y"));
    rn_report *report = explained(session, feeds_for(STEPS, 0), "y");
    assert_contains(placement_of(report, "picked17")->kernel, "gather");
    rn_report_free(report);
    rn_session_free(session);
}

/* The shape of `large` follows from data, which the two cuts keep in different slots. */
static void explaining_new_shapes_does_not_depend_on_the_cut(void **state) {
    rn_session *session = decoder("reduce_sum", "");
    for (int length = 1; length <= STEPS; length++)
        assert_ok(run_status(session, feeds_for(length, 0), "large"));
    require(session->cache.newest->program->changed_ops);
    rn_report *report = explained(session, feeds_for(STEPS + 1, 0), "large");
    rn_tensor *large = fetched(session, feeds_for(STEPS + 1, 0), "large");
    require(rn_tensor_bytes(large));
    assert_int_equal(rn_report_memory(report, 0)->fetch_bytes, rn_tensor_bytes(large));
    rn_tensor_free(large);
    rn_report_free(report);
    rn_session_free(session);
}

static void a_program_that_changes_throughout_is_left_whole(void **state) {
    /* Most of its ops are on scalars, as in a model that is quantised dynamically. */
    rn_session *session =
        session_for("input x: i32[n]; y = x; table = range(300)\n"
                    "for i in range(60) {\n"
                    "  y = gather(table, (y + (reduce_max(y) * 3 + i) % 7 // 2) % 11)\n"
                    "}",
                    "");
    static const char *const feeds[] = {"x=[1]", "x=[1, 2]", "x=[1, 2, 3]", "x=[1, 2, 3, 4]"};
    for (size_t i = 0; i < RN_COUNT(feeds); i++)
        assert_ok(run_status(session, feeds[i], "y"));
    assert_int_equal(session->cache.executables.count, 1);
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_layers_are_compiled_once),
        cmocka_unit_test(a_layer_that_differs_is_compiled_by_itself),
        cmocka_unit_test(a_duplicate_is_blamed_for_its_own_fault),
        cmocka_unit_test(a_report_still_lists_every_op),
        cmocka_unit_test(explaining_new_shapes_does_not_depend_on_the_cut),
        cmocka_unit_test(a_program_that_changes_throughout_is_left_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
