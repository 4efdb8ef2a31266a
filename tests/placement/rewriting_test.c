/* The rewriting rules on the CUDA doubles. */
#include "tests/doubles/use.h"
#include "tests/support/rewrite_cases.h"

static void rewritten_kernels_give_the_graphs_results(void **state) {
    (void)state;
    use_doubles("13");
    for (const rewrite_case *c = rewrite_cases; c->source; c++) {
        if (!full_run() && (c - rewrite_cases) % 4 != 1)
            continue;
        rn_session_free(check_rewrite_case(c, "soft_placement=false log_device_placement=true"));
        assert_contains(session_log(), "/device:GPU:0");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(rewritten_kernels_give_the_graphs_results)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
