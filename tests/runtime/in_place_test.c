/* Variables that are updated in part: in place where that can be, and with the same meaning. */
#include <stdio.h>

#include "tensor/tensor.h"
#include "tests/control/ways.h"
#include "tests/support/ir_dump.h"

#define TABLE                                        \
    "input at: i32[n, 1]; input rows: f32[n, 2]\n"   \
    "var table = reshape(range(16.0), [8, 2]) / 2\n" \
    "firsts = table[:, 0]\n"
#define WHOLE "[[0.0, 0.5], [1, 1.5], [2, 2.5], [3, 3.5], [4, 4.5], [5, 5.5], [6, 6.5], [7, 7.5]]"
#define AT_FIRST "[0, 1, 2, 3, 4, 5, 6, 7]"
#define FEEDS "at=[[1], [6], [1]]; rows=[[10.0, 0], [20, 0], [30, 0]]"
#define UPDATE "new = assign(table, tensor_scatter_nd_update(table, at, rows))\n"
#define UPDATED "[0, 30, 2, 3, 4, 5, 20, 7]"

static int scatters_in_place(const char *source, const char *feeds, const char *fetches) {
    rn_session *session = session_for(source, dumping_to("in_place_dump", ""));
    /* The first plan is the variable's initial value, unless it is given one. */
    rn_tensor *value = tensor_from(WHOLE);
    assert_ok(rn_session_set_variable(session, "table", value));
    assert_ok(run_status(session, feeds, fetches));
    rn_tensor_free(value);
    rn_session_free(session);
    return count_occurrences(ir_after("schedule"), " in place, ") / 2; /* each has its undoing */
}

static void every_way_of_scattering_is_in_place(void **state) {
    static const struct {
        const char *value, *firsts;
        int scatters;
    } cases[] = {
        {"tensor_scatter_nd_update(table, at, rows)", UPDATED, 1},
        {"tensor_scatter_nd_add(table, at, rows)", "[0, 41, 2, 3, 4, 5, 26, 7]", 1},
        {"tensor_scatter_nd_mul(table, at, rows)", "[0, 300, 2, 3, 4, 5, 120, 7]", 1},
        {"tensor_scatter_nd_max(table, [[7]], rows[:1])", "[0, 1, 2, 3, 4, 5, 6, 10]", 1},
        {"scatter_elements(table, tile(at, [1, 2]), rows)", UPDATED, 1},
        {"reshape(tensor_scatter_nd_update(reshape(table, [16]), at * 2, rows[:, 0]), [8, 2])",
         UPDATED, 1},
        {"tensor_scatter_nd_add(tensor_scatter_nd_update(table, at, rows), at[:1], rows[:1])",
         "[0, 40, 2, 3, 4, 5, 20, 7]", 2},
        {"tensor_scatter_nd_update(table * 1.5, at, rows)", "[0, 30, 3, 4.5, 6, 7.5, 20, 10.5]", 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char source[512];
        snprintf(source, sizeof source,
                 TABLE "new = assign(table, %s); step = new[:, 0]\n"
                       "bad = gather(step, 8 + at[0, 0])",
                 cases[i].value);
        assert_int_equal(scatters_in_place(source, FEEDS, "step"), cases[i].scatters);
        IN_EVERY_WAY(source, REFUSES(FEEDS, "bad", "9"), GIVES("", "firsts", AT_FIRST),
                     GIVES(FEEDS, "step", cases[i].firsts), REFUSES(FEEDS, "bad", "9"),
                     GIVES("", "firsts", cases[i].firsts));
    }
}

static void reads_see_the_old_value_wherever_they_stand(void **state) {
    static const struct {
        const char *result, *wanted;
        int scatters;
    } cases[] = {
        {"reduce_sum(table[:, 0])", "28", 1},
        {"reduce_sum(new[:, 0]) * 100 + reduce_sum(table[:, 0])", "7128", 1},
        {"reduce_sum(new - table)", "35", 0},
        {"table", WHOLE, 0},
        {"reduce_sum(table[:cast(new[1, 0], i32) - 28, 0])", "1", 0},
        {"cond(new[1, 0] > 0, old, zero)", "1", -1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char source[512];
        snprintf(source, sizeof source,
                 TABLE UPDATE "def old() { return table[1, 0] }; def zero() { return 0.0 }\n"
                              "y = with_dependencies(%s, new)",
                 cases[i].result);
        if (cases[i].scatters >= 0)
            assert_int_equal(scatters_in_place(source, FEEDS, "y"), cases[i].scatters);
        IN_EVERY_WAY(source, GIVES(FEEDS, "y", cases[i].wanted), GIVES("", "firsts", UPDATED));
    }
}

static void variables_may_be_updated_from_each_other(void **state) {
    IN_EVERY_WAY("var a = [1, 2, 3]; var b = [4, 5, 6]\n"
                 "to_a = assign(a, tensor_scatter_nd_update(a, [[0]], b[:1]))\n"
                 "to_b = assign(b, tensor_scatter_nd_update(b, [[0]], a[:1]))\n"
                 "both = concat([a, b])",
                 GIVES("", "to_a to_b", "[4, 2, 3]"), GIVES("", "both", "[4, 2, 3, 1, 5, 6]"));
}

static void evaluate_and_explain(rn_session *session, const char *name) {
    rn_tensor *at = tensor_from("[[1]]"), *rows = tensor_from("[[9.0, 9]]");
    rn_fetch fetch = {name, NULL};
    assert_ok(rn_session_evaluate(session, (rn_feed[]){{"at", at}, {"rows", rows}}, 2, &fetch, 1));
    assert_tensor(fetch.tensor, "9");
    rn_tensor_free(fetch.tensor);
    rn_tensor_free(at);
    rn_tensor_free(rows);
    rn_report_free(explained(session, FEEDS, name));
}

static void a_run_that_does_not_commit_changes_nothing(void **state) {
    IN_EVERY_WAY(TABLE UPDATE "y = new[1, 0]\n"
                              "later = reduce_sum(ones([cast(y, i32)]))\n"
                              "checked = with_dependencies(y, assert(later < 0, 'refused'))",
                 evaluate_and_explain(session, "y"), evaluate_and_explain(session, "later"),
                 REFUSES(FEEDS, "checked", "refused"),
                 REFUSES("at=[[2], [8]]; rows=[[1.0, 1], [1, 1]]", "y", "8"),
                 GIVES("", "firsts", AT_FIRST), GIVES(FEEDS, "later", "30"),
                 /* What the last run has logged must not be played back. */
                 REFUSES("at=[[9], [1], [1]]; rows=[[0.0, 0], [0, 0], [0, 0]]", "y", "9"),
                 GIVES("", "firsts", UPDATED));
}

static void run_out_of_time(rn_session *session) {
    rn_cancel_token *token;
    assert_ok(rn_cancel_token_create(0.02, &token));
    assert_int_equal(rn_session_run_until(session, NULL, 0, &(rn_fetch){"y", NULL}, 1, token),
                     RN_DEADLINE_EXCEEDED);
    rn_cancel_token_free(token);
}

static void a_cancelled_run_changes_nothing(void **state) {
    IN_EVERY_WAY("var v = [1, 2, 3]; def positive(x) { return x > 0 }\n"
                 "new = assign(v, tensor_scatter_nd_update(v, [[0]], [7]))\n"
                 "y = while_loop(positive, identity, [new[0]])",
                 run_out_of_time(session), GIVES("", "v", "[1, 2, 3]"));
}

/* The limit has room for the table, but not for two. */
static void there_is_no_second_buffer(void **state) {
    static const char source[] =
        "input at: i32[n, 1]; var table = zeros([1024, 1024])\n"
        "new = assign(table, tensor_scatter_nd_add(table, at, ones([shape(at)[0], 1024])))\n"
        "y = gather(new, 5)[0]";
    rn_session *session = session_for(source, "memory_limit=6MiB");
    GIVES("at=[[5], [5]]", "y", "2");
    GIVES("at=[[5]]", "y", "3");
    rn_session_free(session);
}

static void check_sparse_update(const char *dtype, const char *update, bool is_sparse) {
    static const char feeds[] = "at=[5, 300, 5, 0]";
    char source[512];
    snprintf(source, sizeof source,
             "input at: i32[4]; var table = cast(sin(reshape(range(65536.0), [1024, 64])), %s)\n"
             "rows = gather(table, at) * 3; loss = reduce_sum(rows * rows)\n"
             "y = with_dependencies(loss, %s)",
             dtype, update);
    rn_tensor *tables[2];
    for (int i = 0; i < 2; i++) {
        rn_session *session = session_for(source, i ? "optimize=false" : "");
        assert_ok(run_status(session, feeds, "y"));
        REFUSES("at=[5, 300, 1024, 0]", "y", "1024");
        assert_ok(run_status(session, feeds, "y"));
        assert_ok(rn_session_get_variable(session, "table", &tables[i]));
        rn_report *report = explained(session, feeds, "y");
        bool is_small = rn_report_memory(report, 0)->working_bytes < 65536;
        assert_int_equal(is_small, is_sparse && !i);
        rn_report_free(report);
        rn_session_free(session);
    }
    assert_memory_equal(rn_tensor_data(tables[0]), rn_tensor_data(tables[1]),
                        rn_tensor_bytes(tables[1]));
    rn_tensor_free(tables[0]);
    rn_tensor_free(tables[1]);
}

static void a_dense_update_of_a_few_rows_touches_only_those(void **state) {
    check_sparse_update("f32", "sgd(loss)", true);
    check_sparse_update("f16", "sgd(loss)", true);
    check_sparse_update("f32", "assign(table, table - 0.1 * gradients(loss, table))", true);
    check_sparse_update("f32", "assign_add(table, scatter_nd(at[:, none], rows, [1024, 64]))",
                        true);
    check_sparse_update("bf16", "assign(table, tensor_scatter_nd_add(table, at[:, none], rows))",
                        true);
    check_sparse_update("f32", "assign(table, table * 0.5 - gradients(loss, table))", false);
    check_sparse_update("f32", "assign(table, gradients(loss, table) - table)", false);
    check_sparse_update("f32", "assign_add(table, unsorted_segment_sum(rows, at - 1, 1024))",
                        false);
    check_sparse_update("f32", "sgd(loss, momentum=0.9)", false);
}

static void whole_and_partial_updates_take_turns(void **state) {
    IN_EVERY_WAY(TABLE UPDATE "y = new[:, 0]; double = assign_add(table, table)[:, 0]",
                 GIVES(FEEDS, "y", UPDATED), GIVES("", "double", "[0, 60, 4, 6, 8, 10, 40, 14]"),
                 GIVES(FEEDS, "y", "[0, 30, 4, 6, 8, 10, 20, 14]"),
                 GIVES(FEEDS, "y double", "[0, 30, 4, 6, 8, 10, 20, 14]"),
                 GIVES("", "firsts", "[0, 60, 8, 12, 16, 20, 40, 28]"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_scattering_is_in_place),
        cmocka_unit_test(reads_see_the_old_value_wherever_they_stand),
        cmocka_unit_test(variables_may_be_updated_from_each_other),
        cmocka_unit_test(a_run_that_does_not_commit_changes_nothing),
        cmocka_unit_test(a_cancelled_run_changes_nothing),
        cmocka_unit_test(there_is_no_second_buffer),
        cmocka_unit_test(a_dense_update_of_a_few_rows_touches_only_those),
        cmocka_unit_test(whole_and_partial_updates_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
