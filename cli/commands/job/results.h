/* Where the fetches of a job go: to the screen, or to .npy, CSV and safetensors files. */
#ifndef CLI_COMMANDS_JOB_RESULTS_H
#define CLI_COMMANDS_JOB_RESULTS_H

#include "cli/commands/job/job.h"

/* Rejects a file that has an unknown extension or cannot be written. Call it before any work is
 * done. */
cli_status cli_results_check(const cli_job *job, const cli_call *call);
cli_status cli_results_deliver(cli_job *job, bool quiet);

#endif
