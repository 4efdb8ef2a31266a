/* The table of cases of `runnel selftest`, their inputs, and judging their results. */
#ifndef CLI_COMMANDS_SELFTEST_CASES_H
#define CLI_COMMANDS_SELFTEST_CASES_H

#include "cli/common.h"

/* In both strings, T stands for the dtype under test and F for the path of a tensor file. */
typedef struct selftest_case {
    /* In the graph language. It begins with a call of the op that it tests. */
    const char *expression;
    /* "x: T[3, 17]; var v = ones([2], T)". A name is one letter, which picks an input's values:
     * p and q are positive, u is within (-1, 1), i is 0, 1 or 2, s includes NaN, infinities and the
     * ends of an integer's range, and the others are small numbers of either sign. */
    const char *declarations;
    int results;      /* if there is more than one */
    double tolerance; /* where the op is less accurate than its dtype */
    bool cpu_only;    /* GPUs decline the op */
    /* Inputs and the first result that they should give, from an outside source, with T as f32:
     * "x: f32[2] 1 2; y: f32[] 3 => f32[2] 4 5". Only tests/ops reads it. */
    const char *example;
} selftest_case;

extern const selftest_case selftest_cases[];
extern const size_t selftest_case_count;

/* Seeded values for an input of a case. */
cli_status selftest_make_input(const rn_value *input, uint64_t seed, rn_tensor **out);
/* Leaves `difference` empty if the two agree. Floats may be off by their dtype's tolerance, or by
 * `tolerance` if that is more. */
cli_status selftest_compare(const rn_tensor *got, const rn_tensor *wanted, double tolerance,
                            rn_label *difference);

#endif
