/* Custom ops for tests, all on f32:
 *
 *     power(x, n=2)                     x ** n, with a gradient; a negative x is an error
 *     Stats(x, weights=none, ...)       two results of different shapes, from every kind of
 * argument head(x, count)                    the first `count` elements, where that is a const
 * tensor careless(x)                       one element more, by a shape rule that ignores
 * RN_UNKNOWN */
#ifndef RN_TESTS_SUPPORT_CUSTOM_OPS_H
#define RN_TESTS_SUPPORT_CUSTOM_OPS_H

#include "tests/support/check.h"

enum { TEST_OP_COUNT = 4 };

rn_status add_test_op(rn_custom_ops *ops, int index);
rn_custom_ops *test_ops(void);

#endif
