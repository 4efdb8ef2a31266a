/* Running a job in batches: slicing its feeds along the first axis, and concatenating the
 * results. */
#ifndef CLI_COMMANDS_JOB_BATCHES_H
#define CLI_COMMANDS_JOB_BATCHES_H

#include "cli/commands/job/job.h"
#include "cli/io/trace.h"

/* Leaves the concatenated results in the job's fetches. Each must have one row for each input row.
 * A `batch_size` of 0 makes one run with the feeds whole. */
cli_status cli_run_in_batches(cli_job *job, int64_t batch_size, cli_trace *trace, bool quiet);
/* Finds which feeds are sliced into batches rather than passed whole, and how many rows those
 * have. */
cli_status cli_find_batched_feeds(cli_job *job, int64_t batch_size, bool *out_is_batched,
                                  int64_t *out_rows);

#endif
