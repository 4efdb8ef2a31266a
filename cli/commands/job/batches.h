/* Running a job in batches: cutting its feeds along their rows, and joining the results. */
#ifndef CLI_COMMANDS_JOB_BATCHES_H
#define CLI_COMMANDS_JOB_BATCHES_H

#include "cli/commands/job/data.h"
#include "cli/io/trace.h"

/* Leaves the joined results in the job's fetches, or fails if they could differ from those of one
 * run. A `batch_size` of 0 makes one run with the feeds whole. */
cli_status cli_run_in_batches(cli_job *job, int64_t batch_size, cli_trace *trace, bool quiet);
/* Sets `axes` and `rows` by what the model declares of its feeds. Unless the size is fixed,
 * rn_graph_find_rows then finds the feeds that must be cut along with those. */
cli_status cli_find_declared_rows(const cli_job *job, int64_t batch_size, cli_data *data);

#endif
