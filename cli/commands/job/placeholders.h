/* Synthetic feeds, for commands that need a model's shapes but no data. */
#ifndef CLI_COMMANDS_JOB_PLACEHOLDERS_H
#define CLI_COMMANDS_JOB_PLACEHOLDERS_H

#include "cli/commands/job/job.h"

// clang-format off
#define CLI_PLACEHOLDER_FLAGS                                                         \
    {"dim", "NAME=N", "The size of a named dimension in made-up inputs (default: 1)"}, \
    {"batch", "N", "The size of their first dimension, where it is open"},           \
    {"shape", "NAME=N,...", "Make up that value, which may be an inner one, in that shape"}
// clang-format on

/* Feeds what --shape names, and then every input that has no feed, if its rank is known. */
cli_status cli_add_placeholders(cli_job *job, const cli_call *call);

#endif
