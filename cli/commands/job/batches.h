/* Running a job in batches: cutting its feeds along their rows, and joining the results. */
#ifndef CLI_COMMANDS_JOB_BATCHES_H
#define CLI_COMMANDS_JOB_BATCHES_H

#include "cli/commands/job/data.h"
#include "cli/io/trace.h"

/* Leaves the joined results in the job's fetches, or fails if they could differ from those of one
 * run. A `batch_size` of 0 makes one run with the feeds whole. */
cli_status cli_run_in_batches(cli_job *job, int64_t batch_size, cli_trace *trace, bool quiet);

typedef struct cli_batching {
    int64_t size;
    const rn_fetch *fetches;
    size_t fetch_count;
    int *fetch_axes; /* gets the axis along which each is joined; NULL if they need not be */
} cli_batching;

/* Finds which feeds are cut into batches, along which axes, and how many rows they have. */
cli_status cli_find_rows(const cli_job *job, const cli_batching *batching, cli_data *data);

#endif
