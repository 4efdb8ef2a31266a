/* Seeded random graphs, optimised against unoptimised. */
#include "tests/support/random_graph.h"

static void check_graphs(uint64_t first_seed, const char *settings) {
    for (uint64_t seed = 0; seed < (full_run() ? 5000U : 200U); seed++) {
        int length = 8 + (int)(seed % 17);
        check_random_graph(&general_graphs, first_seed + seed, length, 0, settings);
        if (seed % 2)
            check_random_graph(&imported_networks, first_seed + seed, length, 0, settings);
    }
}

static void optimised_on_the_fastest_kernels(void **state) {
    (void)state;
    check_graphs(0, "");
}

static void optimised_on_the_reference_kernels(void **state) {
    (void)state;
    check_graphs(100000, "cpu_kernels=reference");
}

static void fused_but_not_folded(void **state) {
    (void)state;
    check_graphs(200000, "constant_folding=false");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(optimised_on_the_fastest_kernels),
        cmocka_unit_test(optimised_on_the_reference_kernels),
        cmocka_unit_test(fused_but_not_folded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
