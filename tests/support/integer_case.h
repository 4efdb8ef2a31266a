/* Seeded cases of the kernels in quantised models. A device must give the reference's bits. */
#ifndef RN_TESTS_SUPPORT_INTEGER_CASE_H
#define RN_TESTS_SUPPORT_INTEGER_CASE_H

#include "tests/support/kernel_case.h"

/* These have any signedness and zero points, extreme bytes, and most often an epilogue. */
void case_integer_product(kernel_case *c, uint64_t seed);
void case_integer_conv(kernel_case *c, uint64_t seed);
void case_integer_depthwise(kernel_case *c, uint64_t seed);
/* A map that quantises, dequantises or adds bytes. */
void case_requantizing_map(kernel_case *c, uint64_t seed);
/* A max pool of u8 or i8. */
void case_byte_pool(kernel_case *c, uint64_t seed);

#endif
