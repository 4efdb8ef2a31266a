/* How the loss of a step depends on the rows of a batch, as read from the graph. */
#include "cli/commands/train/objective.h"

#include <string.h>

static bool is_op(const rn_value *value, const char *op) {
    return strcmp(rn_value_op(value), op) == 0;
}

bool cli_has_rows(const rn_value *value) {
    return rn_value_rank(value) != 0 && rn_value_dim(value, 0) == RN_UNKNOWN;
}

/* The value that it is a constant multiple of, or NULL. */
static const rn_value *unscaled(const rn_value *value) {
    const rn_value *x = rn_value_input(value, 0), *y = rn_value_input(value, 1);
    if (is_op(value, "negative") || is_op(value, "identity"))
        return x;
    if (is_op(value, "multiply") && is_op(x, "constant"))
        return y;
    return (is_op(value, "multiply") || is_op(value, "divide")) && is_op(y, "constant") ? x : NULL;
}

bool cli_is_sum_over_rows(const rn_value *value) {
    while (unscaled(value))
        value = unscaled(value);
    return is_op(value, "reduce_sum") && rn_value_rank(value) == 0 &&
           cli_has_rows(rn_value_input(value, 0));
}
