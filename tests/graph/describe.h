/* Graphs and tensors as short strings, so that tests can be rows of text. */
#ifndef RN_TESTS_GRAPH_DESCRIBE_H
#define RN_TESTS_GRAPH_DESCRIBE_H

#include "base/text.h"
#include "tests/support/check.h"

typedef struct description {
    char text[1024];
} description;

/* These two fail the test where the call does. */
rn_graph *parsed(const char *source);
const rn_value *value_named(const rn_graph *graph, const char *name);

/* "f32[n, ?, 3]" */
description type_of(const rn_value *value);
/* "x y/add y" */
description names_in(const rn_graph *graph, rn_graph_list list);
/* "i32[2] 1 2" */
description contents_of(const rn_tensor *tensor);
/* Fails the test, and shows `context`, unless the strings are equal. */
void expect_text(const char *context, const char *got, const char *wanted);

#endif
