/* Runs an expression of the graph language, and checks its result against one written as text.
 *
 * A tensor is written "f32[2, 2] 1 -0.5 nan inf", and an input "x: " and then a tensor. An expected
 * error is "error: " and a part of its message. */
#ifndef RN_TESTS_OPS_EXPRESSION_H
#define RN_TESTS_OPS_EXPRESSION_H

#include "tensor/tensor.h"
#include "tests/support/session.h"

enum { MOST_INPUTS = 24 };

typedef struct expression_case {
    const char *expression, *expected;
    const char *inputs[MOST_INPUTS + 1];
} expression_case;

/* Checks it four ways: on the reference kernels, unoptimised and then optimised, when they take
 * composite ops whole; on the tuned kernels; and on those after saving it as source and loading it
 * again. In the last two each input size n is a dimension named "size_n". The shape that is known
 * at load must fit the result. */
void check_expression(const expression_case *c);

#define CHECK_EXPRESSIONS(cases)                             \
    for (size_t case_ = 0; case_ < RN_COUNT(cases); case_++) \
    check_expression(&(cases)[case_])

/* Floats may be off by a few units in their last place. */
void check_result(const char *context, const rn_tensor *got, const char *expected);
/* "f32[batch, ?]", as it is known at load. */
rn_label value_type(const rn_value *value);

#endif
