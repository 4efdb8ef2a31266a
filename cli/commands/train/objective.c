/* What a step minimises and how that depends on the rows, as read from the graph. */
#include "cli/commands/train/objective.h"

#include <stdlib.h>
#include <string.h>

static bool is_op(const rn_value *value, const char *op) {
    return strcmp(rn_value_op(value), op) == 0;
}

/* A gradient of y starts as ones_like(y). The rules of ops use ones_like only on gradients. */
static bool is_seed(const rn_value *value) {
    return is_op(value, "ones_like") && strstr(rn_value_name(value), "_grad/ones_like") &&
           !strstr(rn_value_name(rn_value_input(value, 0)), "_grad/");
}

static size_t index_of(const rn_value *value, const rn_value *const *values, size_t count) {
    size_t i = 0;
    while (i < count && values[i] != value)
        i++;
    return i;
}

const rn_value *cli_objective_of(const rn_graph *graph, const rn_value *step) {
    size_t left = rn_graph_count(graph, RN_NODES), count = 0;
    const rn_value **needed = cli_alloc(left, sizeof(const rn_value *)), *objective = NULL;
    needed[count++] = step;
    while (count && left && !objective) {
        const rn_value *value = rn_graph_at(graph, RN_NODES, --left), *input;
        size_t place = index_of(value, needed, count);
        if (place == count)
            continue;
        needed[place] = needed[--count];
        if (is_op(value, "variable"))
            continue; /* how it starts is no part of a step */
        if (is_seed(value))
            objective = rn_value_input(value, 0);
        for (size_t i = 0; (input = rn_value_input(value, i)); i++)
            if (index_of(input, needed, count) == count)
                needed[count++] = input;
    }
    rn_free(needed);
    return objective;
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
