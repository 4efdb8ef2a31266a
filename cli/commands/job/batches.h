/* Running a job on its feeds some rows at a time. */
#ifndef CLI_COMMANDS_JOB_BATCHES_H
#define CLI_COMMANDS_JOB_BATCHES_H

#include "cli/commands/job/job.h"
#include "cli/io/trace.h"

/* Leaves the joined results in the job's fetches. Each must have a row per input row. A
 * `batch_size` of 0 makes one run of all the feeds as they are. */
cli_status cli_run_in_batches(cli_job *job, int64_t batch_size, cli_trace *trace, bool quiet);
/* Says for each feed whether batches cut it up, as against pass it whole, and how many rows those
 * that they cut have. */
cli_status cli_find_walked_feeds(cli_job *job, int64_t batch_size, bool *out_walked,
                                 int64_t *out_rows);

#endif
