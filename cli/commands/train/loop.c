/* The training loop: steps, epochs, validation, and stopping cleanly. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/platform/system.h"
#include "cli/commands/train/trainer.h"
#include "cli/io/interruption.h"

static bool is_interrupted(const cli_trainer *t) {
    return t->was_cancelled || t->is_interrupted;
}

static int64_t rows_in_batch(const cli_trainer *t, const cli_data *data, int64_t first) {
    return t->batch_size ? RN_MIN(t->batch_size, data->rows - first) : data->rows;
}

static double number_of(const rn_tensor *scalar) {
    const void *data = rn_tensor_data(scalar);
    return rn_tensor_dtype(scalar) == RN_F64 ? *(const double *)data : *(const float *)data;
}

static cli_status run_session(cli_trainer *t, const cli_data *data) {
    rn_session *session = t->job.session;
    bool validates = data == &t->validation;
    size_t count = data->feed_count + (t->share != NULL);
    data->feeds[data->feed_count] = (rn_feed){RN_SHARE, t->share};
    cli_cancel_if_overdue(t->may_cancel ? session : NULL);
    rn_status status =
        validates ? rn_session_evaluate(session, data->feeds, count, t->fetches, t->metric_count)
                  : rn_session_run(session, data->feeds, count, t->fetches, t->fetch_count);
    cli_cancel_if_overdue(NULL);
    t->was_cancelled = status == RN_CANCELLED;
    if (!status || t->was_cancelled)
        return CLI_DONE;
    if (validates)
        return cli_fail("validation: %s", rn_error_message());
    return cli_fail("step %" PRId64 ": %s", t->position.steps + 1, rn_error_message());
}

/* Runs this rank's share of a batch, and leaves the whole batch's metrics in `values`. A batch that
 * has too few rows to go round is run whole by every rank. */
static cli_status run_batch(cli_trainer *t, cli_data *data, int64_t first, int64_t rows) {
    int64_t rank = t->group.rank, even = rows / t->group.size, odd = rows % t->group.size;
    int64_t own = even ? even + (rank < odd) : rows;
    int64_t skipped = even ? rank * even + RN_MIN(rank, odd) : 0;
    CLI_TRY(cli_data_load(data, first + skipped, own));
    if (t->share)
        memcpy(rn_tensor_data(t->share), (int64_t[]){skipped, own, rows}, 3 * sizeof(int64_t));
    CLI_TRY(run_session(t, data));
    if (t->was_cancelled)
        return CLI_DONE;
    for (size_t i = 0; i < t->metric_count; i++)
        t->values[i] = number_of(t->fetches[i].tensor);
    /* All ranks must stop at one step, also if only one has seen the signal or the NaN. */
    double news[] = {cli_was_interrupted(),
                     t->has_loss && !isfinite(t->values[0]) ? t->values[0] : 0};
    CLI_TRY(cli_group_sum(&t->group, news, RN_COUNT(news)));
    t->is_interrupted = news[0] > 0;
    if (!isfinite(news[1]))
        t->values[0] = news[1];
    return CLI_DONE;
}

static void add_to_mean(cli_mean *mean, double value, int64_t rows) {
    mean->total += value * (double)rows;
    mean->rows += (double)rows;
}

/* Handles a failure that every rank has seen. Only rank 0 reports it. */
static cli_status fail_together(const cli_trainer *t, const char *message) {
    if (!t->group.rank) {
        cli_say(RN_LOG_ERROR, "%s%s", message, cli_trainer_checkpoint_note(t).text);
        (void)cli_report_plot(t);
    }
    cli_group_finish(&t->group);
    return CLI_FAILED;
}

static cli_status check_step(const cli_trainer *t) {
    if (!t->has_loss || isfinite(t->values[0]))
        return CLI_DONE;
    rn_label message = rn_label_printf(
        "'%.60s' is %s at step %" PRId64 ", in epoch %" PRId64
        ", so training has stopped. Lower the learning rate, or look for NaN in the data",
        t->metrics[0].name, isnan(t->values[0]) ? "NaN" : "infinite", t->position.steps + 1,
        t->position.epochs + 1);
    return fail_together(t, message.text);
}

static cli_status take_step(cli_trainer *t) {
    int64_t rows = rows_in_batch(t, &t->training, t->position.row);
    if (rows < t->batch_size)
        cli_wipe_line(); /* planning for a new shape may log */
    CLI_TRY(run_batch(t, &t->training, t->position.row, rows));
    if (t->was_cancelled)
        return CLI_DONE;
    CLI_TRY(check_step(t));
    t->position.row += rows;
    t->position.steps++;
    for (size_t i = 0; i < t->metric_count; i++)
        add_to_mean(&t->metrics[i].training, t->values[i], rows);
    if (t->has_loss)
        cli_curve_add(&t->training_curve, (cli_point){(double)t->position.steps, t->values[0]});
    if (t->has_loss && t->progress.visible)
        t->progress_unit = rn_label_printf("steps, loss %.4g", cli_mean_of(t->metrics[0].training));
    return CLI_DONE;
}

/* An interrupted validation is left unfinished, and a resumed run repeats it. */
static cli_status validate(cli_trainer *t, bool *out_finished) {
    int64_t first = 0;
    for (size_t i = 0; i < t->metric_count; i++)
        t->metrics[i].validation = (cli_mean){0};
    for (int64_t rows; first < t->validation.rows && !is_interrupted(t); first += rows) {
        rows = rows_in_batch(t, &t->validation, first);
        CLI_TRY(run_batch(t, &t->validation, first, rows));
        if (t->was_cancelled)
            break;
        for (size_t i = 0; i < t->metric_count; i++)
            add_to_mean(&t->metrics[i].validation, t->values[i], rows);
    }
    *out_finished = first == t->validation.rows;
    if (!first || !*out_finished)
        return CLI_DONE;
    double loss = cli_mean_of(t->metrics[0].validation);
    if (isfinite(loss))
        cli_curve_add(&t->validation_curve, (cli_point){(double)t->position.steps, loss});
    return CLI_DONE;
}

/* The table is written before the checkpoint, so that a kill between them loses no row. */
static cli_status record_epoch(cli_trainer *t, double seconds) {
    bool changed = true;
    if (t->checkpoint || t->position.epochs == 1 || t->position.epochs == t->epochs)
        CLI_TRY(cli_trainer_check_variables(t, &changed));
    if (!changed && t->position.epochs == 1 && t->saved_steps < 0)
        cli_say(RN_LOG_WARNING, "an epoch changed no variable; does --step name the update?");
    CLI_TRY(cli_report_epoch(t));
    for (size_t i = 0; i < t->metric_count; i++)
        t->metrics[i].training = (cli_mean){0};
    if (t->checkpoint)
        CLI_TRY(cli_trainer_save(t));
    const double worth_saying = 0.5;
    bool was_slow = seconds >= worth_saying, lost_stdout = cli_flush_stdout() != 0;
    if (was_slow && !t->call.quiet)
        cli_say(RN_LOG_INFO, "epoch %" PRId64 " took %.2f s", t->position.epochs, seconds);
    if (was_slow || lost_stdout)
        CLI_TRY(cli_report_plot(t));
    return lost_stdout ? CLI_FAILED : CLI_DONE; /* main prints the cause */
}

static cli_status run_epoch(cli_trainer *t, int64_t first_step, bool *out_finished) {
    double started = rn_system_seconds();
    *out_finished = false;
    /* One batch of all the rows may meet values that are in the rows' own order. */
    if (t->shuffles && (t->batch_size < t->training.rows || t->position.row))
        cli_data_shuffle(&t->training, t->position.seed, t->position.epochs);
    while (t->position.row < t->training.rows) {
        if (is_interrupted(t) || t->position.steps >= t->max_steps)
            return CLI_DONE;
        CLI_TRY(take_step(t));
        cli_progress_update(&t->progress, t->position.steps - first_step);
    }
    cli_wipe_line();
    /* Ranks on different devices round differently, and would drift apart. */
    CLI_TRY(cli_check(rn_session_broadcast(t->job.session)));
    CLI_TRY(validate(t, out_finished));
    if (!*out_finished)
        return CLI_DONE;
    t->position.epochs++;
    t->position.row = 0;
    return t->group.rank ? CLI_DONE : record_epoch(t, rn_system_seconds() - started);
}

static cli_status stop_early(cli_trainer *t) {
    CLI_TRY(cli_trainer_check_variables(t, &(bool){false}));
    if (t->checkpoint && t->saved_steps != t->position.steps)
        CLI_TRY(cli_trainer_save(t));
    if (t->call.quiet)
        return CLI_DONE;
    rn_label line = rn_label_printf(
        "%s after step %" PRId64, is_interrupted(t) ? "interrupted" : "stopped", t->position.steps);
    if (t->has_loss && t->metrics[0].training.rows > 0)
        rn_label_append(&line, ", with a mean loss of %.6g in this epoch",
                        cli_mean_of(t->metrics[0].training));
    if (t->checkpoint)
        cli_say(RN_LOG_INFO, "%s; saved to %s", line.text, t->checkpoint);
    else
        cli_say(RN_LOG_INFO, "%s", line.text);
    return CLI_DONE;
}

static int64_t count_steps_left(const cli_trainer *t) {
    double batch = (double)rows_in_batch(t, &t->training, 0), rows = (double)t->training.rows;
    double steps = ceil((rows - (double)t->position.row) / batch) +
                   ceil(rows / batch) * (double)(t->epochs - t->position.epochs - 1);
    return RN_MIN((int64_t)fmin(steps, 0x1p62), t->max_steps - t->position.steps);
}

static bool has_loop(const rn_graph *graph) {
    const rn_value *value;
    for (size_t i = 0; (value = rn_graph_at(graph, RN_NODES, i)); i++)
        if (strcmp(rn_value_op(value), "while_loop") == 0)
            return true;
    return false;
}

cli_status cli_trainer_run(cli_trainer *t) {
    int64_t first_step = t->position.steps;
    t->progress_unit = rn_label_printf("steps");
    t->progress = cli_progress_start(t->progress_unit.text, count_steps_left(t), t->call.quiet);
    /* A step without a loop is sure to end, so it is never cancelled: a cancelled step has still
     * consumed random numbers. Under mpirun no step is cancelled, because the other ranks would
     * wait for it. */
    t->may_cancel = t->group.size == 1 && has_loop(t->job.graph);
    cli_catch_interruptions();
    bool finished = true;
    while (finished && t->position.epochs < t->epochs)
        CLI_TRY(run_epoch(t, first_step, &finished));
    cli_progress_finish(&t->progress);
    if (!t->group.rank) {
        if (!finished)
            CLI_TRY(stop_early(t));
        else if (t->checkpoint && t->saved_steps < 0)
            CLI_TRY(cli_trainer_save(t));
        CLI_TRY(cli_report_plot(t));
        if (!t->checkpoint && !t->call.quiet)
            cli_say(RN_LOG_INFO, "the variables were not saved; --checkpoint FILE keeps them");
    }
    cli_group_finish(&t->group);
    if (!finished && is_interrupted(t))
        cli_end_as_interrupted();
    return CLI_DONE;
}
