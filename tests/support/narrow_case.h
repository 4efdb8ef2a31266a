/* Cases of RN_NARROW_MATMUL. Their sums are exact in f32, even if the input is rounded to 8 bits,
 * so a device must give just what the reference kernel does. */
#ifndef RN_TESTS_SUPPORT_NARROW_CASE_H
#define RN_TESTS_SUPPORT_NARROW_CASE_H

#include "tests/support/kernel_case.h"

/* `desc` comes from rn_narrow_product, and `dtype` is that of the input. */
void case_narrow(kernel_case *c, const rn_kernel_desc *desc, rn_dtype dtype, uint64_t seed);
/* Any format, and perhaps an epilogue. */
void case_random_narrow(kernel_case *c, uint64_t seed, int64_t most_rows);

#endif
