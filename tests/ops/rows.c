/* Reads the rows of cli/commands/selftest/cases.c. */
#include "tests/ops/rows.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/dtype.h"
#include "tests/support/check.h"

/* In a gradient case the letter says it, and in a row the word after the colon. */
static rn_dtype declared_dtype(const char *at, rn_dtype dtype) {
    if (at[1] == '[')
        return *at == 'c' ? RN_BOOL : strchr("ik", *at) ? RN_I32 : dtype;
    at += strlen("x: ");
    return *at == 'T' ? dtype : rn_dtype_from_name(at, strcspn(at, "["));
}

row_inputs read_inputs(const char *declarations, rn_dtype dtype) {
    row_inputs inputs = {.count = 0};
    for (const char *at = declarations; *at && strncmp(at, "var ", 4) != 0; inputs.count++) {
        require(inputs.count < MOST_ROW_INPUTS);
        rn_type *type = &inputs.types[inputs.count];
        inputs.names[inputs.count][0] = *at;
        type->dtype = declared_dtype(at, dtype);
        char *end = strchr(at, '[');
        while (*end != ']' && end[1] != ']')
            type->shape.dims[type->shape.rank++] = strtoll(end + 1, &end, 10);
        at = end + strspn(end, "[]; ");
    }
    return inputs;
}

rn_label in_dtype(const char *text, rn_dtype dtype) {
    rn_label filled = {""};
    for (const char *at = text; *at; at++) {
        bool is_alone = at > text && !isalnum((unsigned char)at[-1]) && strchr(",)", at[1]);
        if (*at == 'T' && is_alone)
            rn_label_append(&filled, "%s", rn_dtype_name(dtype));
        else
            rn_label_append(&filled, "%c", *at);
    }
    return filled;
}

void append_results(rn_text *source, const char *expression, int results) {
    rn_text_printf(source, "r0");
    for (int i = 1; i < results; i++)
        rn_text_printf(source, ", r%d", i);
    rn_text_printf(source, " = %s\n", expression);
}

bool begins_with_op(const char *expression, const char *op) {
    return !strncmp(expression, op, strlen(op)) && expression[strlen(op)] == '(';
}
