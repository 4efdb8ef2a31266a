/* Small graphs for the rewriting rules, with the kernels that each leaves on the CPU. */
#ifndef RN_TESTS_SUPPORT_REWRITE_CASES_H
#define RN_TESTS_SUPPORT_REWRITE_CASES_H

#include "tests/support/session.h"

typedef struct rewrite_case {
    const char *source;
    const char *kernels; /* as steps_after gives them */
} rewrite_case;

/* Ended by one with no source. */
extern const rewrite_case rewrite_cases[];

/* Checks the result against that of the graph as written, on the reference kernels. Gives the
 * session that ran it with those settings, which the caller frees. */
rn_session *check_rewrite_case(const rewrite_case *c, const char *settings);

#endif
