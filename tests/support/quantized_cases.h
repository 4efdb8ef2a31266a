/* Small quantised graphs, with the kernels that each leaves on the CPU. */
#ifndef RN_TESTS_SUPPORT_QUANTIZED_CASES_H
#define RN_TESTS_SUPPORT_QUANTIZED_CASES_H

#include "tests/support/rewrite_cases.h"

extern const rewrite_case quantized_cases[];
extern const size_t quantized_case_count;

/* As check_rewrite_case, with the defs that these cases share. */
rn_session *check_quantized_case(const rewrite_case *c, const char *settings);

#endif
