/* runnel bench: the time of a run and of each op, and the memory they take. */
#include <stdlib.h>

#include "base/platform/system.h"
#include "cli/commands/job/placeholders.h"
#include "cli/io/interruption.h"
#include "cli/io/system.h"
#include "cli/io/tensors.h"
#include "cli/ui/console.h"
#include "cli/ui/tracks.h"

/* Without --runs, it times a second's worth of runs, within these bounds. A quarter as many more
 * are profiled. */
enum { FEWEST_RUNS = 5, MOST_RUNS = 200000, MOST_PROFILES = 101 };
/* For a model with more than MOST_LISTED ops, only the slowest are listed. */
enum { MOST_LISTED = 100, SLOWEST_LISTED = 30 };

typedef struct bench {
    cli_job job;
    double first_run, median, *times;
    size_t runs;
    rn_report *report;  /* of the last profiled run */
    double *step_times; /* the median for each op, then for each copy */
    size_t op_count, copy_count;
} bench;

/* An interrupted run is not a failure, and its time is not used. */
static cli_status time_run(cli_job *job, double *seconds) {
    if (cli_was_interrupted())
        return CLI_DONE;
    double start = rn_system_seconds();
    rn_status status =
        rn_session_run(job->session, job->feeds, job->feed_count, job->fetches, job->fetch_count);
    *seconds = rn_system_seconds() - start;
    return status == RN_CANCELLED ? CLI_DONE : cli_check(status);
}

static int compare_times(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double sort_for_median(double *times, size_t count) {
    qsort(times, count, sizeof *times, compare_times);
    return (times[(count - 1) / 2] + times[count / 2]) / 2;
}

static cli_status time_runs(bench *b, int64_t runs, bool quiet) {
    CLI_TRY(time_run(&b->job, &b->first_run));
    double warm = 0;
    CLI_TRY(time_run(&b->job, &warm));
    if (!runs)
        runs = warm * MOST_RUNS < 1 ? MOST_RUNS : RN_MAX((int64_t)(1 / warm), FEWEST_RUNS);
    b->times = cli_alloc((size_t)runs, sizeof *b->times);
    cli_progress progress = cli_progress_start("runs", runs, quiet);
    while (b->runs < (size_t)runs) {
        CLI_TRY(time_run(&b->job, &b->times[b->runs]));
        if (cli_was_interrupted())
            break;
        cli_progress_update(&progress, (int64_t)++b->runs);
    }
    cli_progress_finish(&progress);
    if (b->runs)
        b->median = sort_for_median(b->times, b->runs);
    return CLI_DONE;
}

static double step_seconds(const bench *b, size_t step) {
    const rn_placement_info *op = step < b->op_count ? rn_report_placement(b->report, step) : NULL;
    const rn_copy_info *copy = op ? NULL : rn_report_copy(b->report, step - b->op_count);
    if (op)
        return op->seconds;
    return copy ? copy->seconds : 0;
}

static cli_status profile_once(bench *b) {
    const cli_job *job = &b->job;
    rn_report_free(b->report);
    return cli_check(rn_session_profile(job->session, job->feeds, job->feed_count, job->fetches,
                                        job->fetch_count, &b->report));
}

static cli_status profile(bench *b) {
    CLI_TRY(profile_once(b));
    while (rn_report_placement(b->report, b->op_count))
        b->op_count++;
    while (rn_report_copy(b->report, b->copy_count))
        b->copy_count++;
    size_t steps = b->op_count + b->copy_count, count = RN_MIN(b->runs / 4 + 1, MOST_PROFILES);
    b->step_times = cli_alloc(steps * count, sizeof *b->step_times);
    for (size_t i = 0; i < count; i++) {
        if (i)
            CLI_TRY(profile_once(b));
        for (size_t step = 0; step < steps; step++)
            b->step_times[step * count + i] = step_seconds(b, step);
    }
    for (size_t step = 0; step < steps; step++)
        b->step_times[step] = sort_for_median(b->step_times + step * count, count);
    return CLI_DONE;
}

static void add_pair(cli_grid *grid, const char *name, const char *value) {
    cli_grid_add(grid, "%s", name);
    cli_grid_add(grid, "%s", value);
}

static void print_runs(const bench *b) {
    cli_grid grid = {.alignment = "ll"};
    if (b->job.feed_count)
        cli_print_heading("Feeds", true);
    for (size_t i = 0; i < b->job.feed_count; i++)
        add_pair(&grid, b->job.feeds[i].name, cli_tensor_type(b->job.feeds[i].tensor).text);
    cli_grid_flush(&grid);

    rn_label title = rn_label_printf("Time per run, of %zu run%s", b->runs, cli_plural(b->runs));
    if (cli_is_simulated(b->job.session))
        rn_label_append(&title, ", measured with the CPU doing the simulated GPUs' work");
    cli_print_heading(title.text, !b->job.feed_count);
    rn_label rate = rn_seconds_label(b->median);
    if (b->median > 0)
        rn_label_append(&rate, " (%.*f runs a second)", b->median > 0.01, 1 / b->median);
    add_pair(&grid, "median", rate.text);
    add_pair(&grid, "fastest", rn_seconds_label(b->times[0]).text);
    add_pair(&grid, "slowest", rn_seconds_label(b->times[b->runs - 1]).text);
    add_pair(&grid, "first, with planning", rn_seconds_label(b->first_run).text);
    cli_grid_flush(&grid);
}

/* An op that was folded or fused has no time of its own, and its kernel says so. */
static void add_time(cli_grid *grid, double seconds, double total) {
    if (seconds <= 0)
        add_pair(grid, "", "");
    else
        add_pair(grid, rn_seconds_label(seconds).text,
                 rn_label_printf("%.1f%%", 100 * seconds / total).text);
}

static void add_step(cli_grid *grid, const bench *b, size_t step, double total) {
    const rn_placement_info *op = step < b->op_count ? rn_report_placement(b->report, step) : NULL;
    const rn_copy_info *copy = op ? NULL : rn_report_copy(b->report, step - b->op_count);
    if (op || copy)
        add_time(grid, b->step_times[step], total);
    if (op) {
        add_pair(grid, op->name, op->op);
        add_pair(grid, op->device, op->kernel);
    } else if (copy) {
        add_pair(grid, copy->tensor, "(copy)");
        cli_grid_add(grid, "%s", copy->to);
        cli_grid_add(grid, "%s from %s", rn_bytes_label(copy->bytes).text, copy->from);
    }
}

/* Each item points to a step's time. */
static int compare_slowest_first(const void *left, const void *right) {
    const double *a = *(const double *const *)left, *b = *(const double *const *)right;
    return *a != *b ? compare_times(b, a) : (a > b) - (a < b);
}

static void print_steps(const bench *b, bool lists_all) {
    size_t count = b->op_count + b->copy_count;
    size_t shown = lists_all || count <= MOST_LISTED ? count : SLOWEST_LISTED;
    const double **order = cli_alloc(count, sizeof *order);
    double total = 0, rest = 0;
    for (size_t i = 0; i < count; i++) {
        order[i] = &b->step_times[i];
        total += b->step_times[i];
    }
    if (shown < count)
        qsort(order, count, sizeof *order, compare_slowest_first);
    cli_print_heading(
        rn_report_timing(b->report)->modelled ? "Time per op, modelled" : "Time per op", false);
    cli_grid grid = {.alignment = "rrllll"};
    cli_grid_add_row(&grid, "median|share|node|op|device|kernel");
    for (size_t i = 0; i < shown; i++)
        add_step(&grid, b, (size_t)(order[i] - b->step_times), total);
    for (size_t i = shown; i < count; i++)
        rest += *order[i];
    if (shown < count) {
        add_time(&grid, rest, total);
        cli_grid_add(&grid, "%zu more, which --all lists", count - shown);
        cli_grid_add_row(&grid, "||");
    }
    cli_grid_flush(&grid);
    rn_free(order);
}

static void print_memory(const bench *b) {
    cli_print_heading(cli_is_simulated(b->job.session) ? "Memory, with simulated GPUs" : "Memory",
                      false);
    cli_grid grid = {.alignment = "ll"};
    const rn_memory_info *memory;
    for (size_t i = 0; (memory = rn_report_memory(b->report, i)); i++) {
        cli_grid_add(&grid, "%s", memory->device);
        cli_grid_add(&grid, "%s for a run's intermediate results, %s held by the session",
                     rn_bytes_label(memory->working_bytes).text,
                     rn_bytes_label(memory->held_bytes).text);
    }
    cli_grid_add(&grid, "whole process");
    cli_grid_add(&grid, "%s resident at its peak", rn_bytes_label(cli_peak_memory()).text);
    cli_grid_flush(&grid);
}

static cli_status measure(bench *b, const cli_call *call) {
    int64_t runs = 0;
    CLI_TRY(cli_count(call, "runs", 1, &runs));
    CLI_TRY(cli_job_open(&b->job, call));
    for (size_t i = 0; i < b->job.fetch_count; i++)
        if (b->job.files[i])
            return cli_misuse("'bench' saves nothing, so --fetch takes only NAME");
    CLI_TRY(cli_job_start(&b->job, call));
    CLI_TRY(cli_add_placeholders(&b->job, call));
    cli_begin_cancellable(b->job.session);
    cli_status status = time_runs(b, runs, call->quiet);
    if (!status && b->runs)
        print_runs(b);
    cli_flush_stdout();
    cli_end_cancellable();
    CLI_TRY(status);
    CLI_TRY(profile(b));
    print_steps(b, cli_is_set(call, "all"));
    print_memory(b);
    return CLI_DONE;
}

static cli_status run(const cli_call *call) {
    bench b = {0};
    cli_status status = measure(&b, call);
    rn_report_free(b.report);
    rn_free(b.step_times);
    rn_free(b.times);
    cli_job_release(&b.job);
    return status;
}

static const cli_flag flags[] = {
    {"fetch", "NAME", "Compute that value (default: the model's outputs)"},
    {"runs", "N", "How many runs to time (default: about a second's worth)"},
    {"all", NULL, "List every op in order (default: of over 100, the 30 slowest)"},
    CLI_PLACEHOLDER_FLAGS,
    CLI_FEED_FLAGS,
    {0},
};

const cli_command cli_bench = {
    .name = "bench",
    .operands = "MODEL",
    .summary = "Measure the time per run and per op, and the memory",
    .details = "Inputs that are not fed are made up.\n\n  runnel bench model.rnl --dim batch=256",
    .flags = flags,
    .takes_options = true,
    .run = run,
};
