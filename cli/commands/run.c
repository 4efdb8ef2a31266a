/* runnel run: computes the fetches of a model from its feeds. */

#include "cli/commands/job/batches.h"
#include "cli/commands/job/placeholders.h"
#include "cli/commands/job/results.h"
#include "cli/io/interruption.h"
#include "cli/io/output.h"

static cli_status restore(cli_job *job, const cli_call *call) {
    const char *checkpoint = cli_value(call, "checkpoint"), *weights = cli_value(call, "weights");
    if (!checkpoint && !weights)
        return CLI_DONE;
    CLI_TRY(cli_check(checkpoint ? rn_session_restore(job->session, checkpoint, NULL)
                                 : rn_session_restore_weights(job->session, weights)));
    return cli_job_feed_mode(job, false);
}

static cli_status run_job(cli_job *job, const cli_call *call, int64_t batch_size,
                          cli_trace *trace) {
    CLI_TRY(cli_job_open(job, call));
    CLI_TRY(cli_results_check(job, call));
    CLI_TRY(cli_output_check_flags(call, job->graph, &(const char *){"trace"}, 1));
    CLI_TRY(cli_job_start(job, call));
    CLI_TRY(restore(job, call));
    if (cli_is_set(call, "make-up"))
        CLI_TRY(cli_add_placeholders(job, call));
    cli_begin_cancellable(job->session);
    cli_status status = cli_run_in_batches(job, batch_size, trace, call->quiet);
    cli_end_cancellable();
    CLI_TRY(status);
    CLI_TRY(cli_results_deliver(job, call->quiet));
    return cli_trace_save(trace, job->session, call->quiet);
}

static cli_status run(const cli_call *call) {
    int64_t batch_size = 0;
    CLI_TRY(cli_count(call, "batch", 1, &batch_size));
    if (cli_value(call, "checkpoint") && cli_value(call, "weights"))
        return cli_misuse("give --checkpoint or --weights, not both");
    if ((cli_value(call, "dim") || cli_value(call, "shape")) && !cli_is_set(call, "make-up"))
        return cli_misuse("--dim and --shape are for inputs that are made up, so add --make-up");
    cli_job job;
    cli_trace trace = {.path = cli_value(call, "trace")};
    cli_status status = run_job(&job, call, batch_size, &trace);
    rn_text_release(&trace.json.text);
    cli_job_release(&job);
    return status;
}

static const cli_flag flags[] = {
    {"fetch", "NAME[=FILE]", "Print a value or save it (default: print the model's outputs)"},
    {"batch", "N", "Walk the feeds N rows at a time, and join the results"},
    {"checkpoint", "FILE", "Restore the variables and the random state first"},
    {"weights", "FILE", "Likewise, but without an optimiser's state or the random state"},
    {"trace", "FILE", "Write a timeline of the run, which Perfetto opens"},
    {"make-up", NULL, "Make up the inputs that are not fed, to try a model without data"},
    {"dim", "NAME=N", "With --make-up, the size of a named dimension (default: 1)"},
    {"shape", "NAME=N,...", "With --make-up, the shape of that value"},
    CLI_FEED_FLAGS,
    {0},
};

const cli_command cli_run = {
    .name = "run",
    .operands = "MODEL",
    .summary = "Run a model, and print or save its results",
    .details =
        "--feed and --fetch may be repeated, and take any named value.\n"
        "A feed's file is .npy, .npz, safetensors, TensorProto, IDX, PNG, JPEG or a text table,\n"
        "gzipped or not, and '-' is stdin. A fetch's file is .npy, .csv or .safetensors, and '-'\n"
        "is CSV on stdout. FILE:PART picks a tensor by name, or a table's columns: 1..3,5 or "
        "a,b.\n\n"
        "  runnel run model.rnl --feed 'x=[[1, 2]]'\n"
        "  runnel run model.rnl --feed x=data.csv --batch 250 --fetch y=out.npy",
    .flags = flags,
    .takes_options = true,
    .run = run,
};
