/* Reads the rows of cli/commands/selftest/cases.c, so that one row serves every test of an op. */
#ifndef RN_TESTS_OPS_ROWS_H
#define RN_TESTS_OPS_ROWS_H

#include "cli/commands/selftest/cases.h"
#include "tensor/shape.h"

enum { MOST_ROW_INPUTS = 6 };

typedef struct row_inputs {
    char names[MOST_ROW_INPUTS][2];
    rn_type types[MOST_ROW_INPUTS];
    size_t count;
} row_inputs;

/* Of a row's declarations, up to its variables, or of a gradient case. T stands for `dtype`. */
row_inputs read_inputs(const char *declarations, rn_dtype dtype);
/* With the dtype in place of each T. */
rn_label in_dtype(const char *text, rn_dtype dtype);
/* Adds the statement that binds r0, r1 and so on to the expression's results. */
void append_results(rn_text *source, const char *expression, int results);
bool begins_with_op(const char *expression, const char *op);

#endif
