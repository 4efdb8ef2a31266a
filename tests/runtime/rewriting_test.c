/* The rewriting rules: which kernels are left, and that they give what the graph as written does.
 */
#include <string.h>

#include "tests/support/ir_dump.h"
#include "tests/support/rewrite_cases.h"

static void each_case_leaves_its_kernels(void **state) {
    (void)state;
    for (const rewrite_case *c = rewrite_cases; c->source; c++) {
        rn_session *session = check_rewrite_case(c, dumping_to("rewriting.dump", ""));
        const char *kernels = steps_after("schedule");
        if (strcmp(kernels, c->kernels) != 0)
            fail_test("%s\nleaves \"%s\", not \"%s\"", c->source, kernels, c->kernels);
        rn_session_free(session);
    }
}

static void values_within_a_formula_can_be_fed_and_fetched(void **state) {
    (void)state;
    rn_session *session = session_for("input x: f32[1, 2]; turned = transpose(x)\n"
                                      "back = transpose(relu(turned))\n"
                                      "product = back @ [[1.0, 2], [3, 4]]; y = product * [2, 3]",
                                      "");
    assert_gives(session, "x=[[1.0, -1]]", "y", "[[2, 6]]");
    assert_gives(session, "x=[[1.0, -1]]", "product y", "[[1, 2]]");
    assert_gives(session, "x=[[1.0, -1]]", "turned y", "[[1], [-1]]");
    assert_gives(session, "product=[[5.0, 7]]", "y", "[[10, 21]]");
    rn_session_free(session);
}

static void reports_say_what_became_of_each_op(void **state) {
    (void)state;
    rn_session *session = session_for("input x: f32[2, 2]; product = x @ [[1.0, 2], [3, 4]]\n"
                                      "there = transpose(product); scaled = there * [[2.0], [3]]\n"
                                      "back = transpose(scaled); y = cumsum(back)",
                                      "");
    rn_report *report = explained(session, "x=[[1.0, 2], [3, 4]]", "y");
    assert_contains(placement_of(report, "product")->kernel, "gemm, fused into 'scaled'");
    assert_contains(placement_of(report, "scaled")->kernel, "gemm");
    assert_contains(placement_of(report, "there")->kernel, "cancelled");
    assert_contains(placement_of(report, "back")->kernel, "cancelled");
    rn_report_free(report);
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_case_leaves_its_kernels),
        cmocka_unit_test(values_within_a_formula_can_be_fed_and_fetched),
        cmocka_unit_test(reports_say_what_became_of_each_op),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
