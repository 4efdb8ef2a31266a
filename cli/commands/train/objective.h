/* How the loss of a step depends on the rows of a batch, as read from the graph. */
#ifndef CLI_COMMANDS_TRAIN_OBJECTIVE_H
#define CLI_COMMANDS_TRAIN_OBJECTIVE_H

#include "cli/common.h"

/* Whether its first axis is left open, as that of a batch is. */
bool cli_has_rows(const rn_value *value);
/* Whether it is a reduce_sum over the rows, or a constant multiple of one. */
bool cli_is_sum_over_rows(const rn_value *value);

#endif
