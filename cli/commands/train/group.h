/* The process group of data-parallel training. Without a launcher, it is this process alone. */
#ifndef CLI_COMMANDS_TRAIN_GROUP_H
#define CLI_COMMANDS_TRAIN_GROUP_H

#include "cli/commands/train/mpi/plugin.h"
#include "cli/ui/command.h"

typedef struct cli_group {
    const cli_mpi *mpi; /* NULL when alone */
    int rank, size;
} cli_group;

/* Gives this rank its GPU and its threads, and silences all but rank 0. Call it before any session
 * exists. */
cli_status cli_group_start(cli_group *group, cli_call *call);
cli_status cli_group_join(cli_group *group, rn_session *session);
/* These three are collective: every rank must call them at the same point. */
cli_status cli_group_sum(const cli_group *group, double *numbers, size_t count);
cli_status cli_group_broadcast(const cli_group *group, void *data, size_t bytes);
/* A rank that fails on its own exits without calling this, which makes mpirun end the others. */
void cli_group_finish(const cli_group *group);

#endif
