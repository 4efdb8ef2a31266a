/* What a step minimises and how that depends on the rows, as read from the graph. */
#ifndef CLI_COMMANDS_TRAIN_OBJECTIVE_H
#define CLI_COMMANDS_TRAIN_OBJECTIVE_H

#include "cli/common.h"

/* The value that was last differentiated on the way to `step`, or NULL if there is none. */
const rn_value *cli_objective_of(const rn_graph *graph, const rn_value *step);

/* Whether its first axis is left open, as that of a batch is. */
bool cli_has_rows(const rn_value *value);
/* Whether it is a reduce_sum over the rows, or a constant multiple of one. */
bool cli_is_sum_over_rows(const rn_value *value);

#endif
