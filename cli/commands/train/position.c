/* The position that `runnel train` stores in a checkpoint, as text with one line for each key and
 * its numbers. Later releases may add keys, so unknown ones are ignored. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/train/trainer.h"

#define FIRST_LINE "runnel train\n"

static void write_curve(rn_text *text, const char *key, const cli_curve *curve) {
    cli_text_printf(text, "%s %" PRId64, key, curve->samples);
    for (size_t i = 0; i < cli_curve_length(curve); i++)
        cli_text_printf(text, " %.17g %.17g", curve->points[i].step, curve->points[i].loss);
    cli_text_printf(text, "\n");
}

static int64_t batch_of(const cli_trainer *t) {
    return t->batch_size ? RN_MIN(t->batch_size, t->training.rows) : 0;
}

cli_status cli_trainer_save(cli_trainer *t) {
    const cli_position *position = &t->position;
    rn_text text = {0};
    cli_text_printf(&text,
                    FIRST_LINE "epochs %" PRId64 "\nsteps %" PRId64 "\nrow %" PRId64
                               "\nrows %" PRId64 "\nshuffle %d\nseed %" PRIu64 "\n",
                    position->epochs, position->steps, position->row, t->training.rows, t->shuffles,
                    position->seed);
    cli_text_printf(&text, "batch %" PRId64 "\ndata %" PRIu32 "\n", batch_of(t), t->checksum);
    for (const cli_metric *metric = t->metrics; metric < t->metrics + t->metric_count; metric++)
        if (metric->training.rows > 0)
            cli_text_printf(&text, "mean:%s %.17g %.17g\n", metric->name, metric->training.total,
                            metric->training.rows);
    write_curve(&text, "training_curve", &t->training_curve);
    write_curve(&text, "validation_curve", &t->validation_curve);
    rn_status status = rn_session_save(t->job.session, t->checkpoint, text.chars);
    rn_text_release(&text);
    if (status)
        return cli_fail("%s%s", rn_error_message(), cli_trainer_checkpoint_note(t).text);
    t->saved_steps = position->steps;
    return CLI_DONE;
}

typedef struct reader {
    const char *text;
    char *at;
    bool failed;
} reader;

/* Moves to the numbers of the line whose key is `prefix` and then `name`. */
static bool find_line(reader *r, const char *prefix, const char *name) {
    rn_text key = {0};
    cli_text_printf(&key, "\n%s%s ", prefix, name);
    r->at = strstr(r->text, key.chars);
    if (r->at)
        r->at += key.length;
    rn_text_release(&key);
    return r->at != NULL;
}

static uint64_t read_whole(reader *r, const char *key, uint64_t most) {
    char *start = find_line(r, key, "") ? r->at : NULL;
    uint64_t number = start ? strtoull(start, &r->at, 10) : 0;
    r->failed |= r->at == start || number > most;
    return r->failed ? 0 : number;
}

static int64_t read_count(reader *r, const char *key) {
    return (int64_t)read_whole(r, key, INT64_MAX / 2);
}

static double read_real(reader *r) {
    char *start = r->at;
    double number = strtod(start, &r->at);
    r->failed |= r->at == start;
    return number;
}

static void read_curve(reader *r, const char *key, cli_curve *curve) {
    curve->samples = read_count(r, key);
    for (size_t i = 0; i < cli_curve_length(curve); i++) {
        curve->points[i].step = read_real(r);
        curve->points[i].loss = read_real(r);
        r->failed |= !isfinite(curve->points[i].step) || !isfinite(curve->points[i].loss);
    }
}

/* Another seed would be passed over, since the random state is the checkpoint's. */
static cli_status check_seed(const cli_trainer *t, uint64_t given) {
    if (!t->has_seed || given == t->position.seed)
        return CLI_DONE;
    return cli_fail("%s was trained with the seed %" PRIu64 ", not %" PRIu64 "; leave out --seed "
                    "to resume it, or start afresh from it with --weights",
                    t->checkpoint, t->position.seed, given);
}

/* Says what is not as it was, or nothing. Release 0.1.0 recorded neither of these. */
static rn_label find_change(const cli_trainer *t, reader *r) {
    if (find_line(r, "data", "") && read_whole(r, "data", UINT32_MAX) != t->checksum)
        return rn_label_printf("on other data");
    int64_t batch = find_line(r, "batch", "") ? read_count(r, "batch") : batch_of(t);
    if (batch == batch_of(t))
        return (rn_label){""};
    return batch ? rn_label_printf("with --batch %" PRId64, batch)
                 : rn_label_printf("without --batch");
}

static cli_status check_change(const cli_trainer *t, const char *change) {
    if (*change && t->position.row)
        return cli_fail("%s stopped within an epoch %s; finish that epoch as it began, or start "
                        "afresh from it with --weights",
                        t->checkpoint, change);
    if (*change && t->position.steps)
        cli_say(RN_LOG_WARNING, "%s has so far been trained %s", t->checkpoint, change);
    return CLI_DONE;
}

static cli_status read_position(cli_trainer *t, reader *r) {
    cli_position *position = &t->position;
    uint64_t seed = position->seed;
    position->epochs = read_count(r, "epochs");
    position->steps = read_count(r, "steps");
    position->row = read_count(r, "row");
    position->seed = read_whole(r, "seed", UINT64_MAX);
    int64_t rows = read_count(r, "rows");
    bool shuffled = read_whole(r, "shuffle", 1);
    for (cli_metric *metric = t->metrics; metric < t->metrics + t->metric_count; metric++) {
        if (!find_line(r, "mean:", metric->name))
            continue;
        metric->training.total = read_real(r);
        metric->training.rows = read_real(r);
    }
    read_curve(r, "training_curve", &t->training_curve);
    read_curve(r, "validation_curve", &t->validation_curve);
    rn_label change = find_change(t, r);
    if (r->failed || position->row > rows)
        return cli_fail("%s: its position in the data is damaged", t->checkpoint);
    CLI_TRY(check_seed(t, seed));
    if (!position->row || (rows == t->training.rows && shuffled == t->shuffles))
        return check_change(t, change.text);
    return cli_fail("%s stopped at row %" PRId64 " of %" PRId64
                    " %s rows, and this run has %" PRId64
                    " %s rows; finish that epoch on the same data, or start afresh from it with "
                    "--weights",
                    t->checkpoint, position->row, rows, shuffled ? "shuffled" : "unshuffled",
                    t->training.rows, t->shuffles ? "shuffled" : "unshuffled");
}

cli_status cli_trainer_resume(cli_trainer *t) {
    reader r = {0};
    CLI_TRY(cli_check(rn_session_restore(t->job.session, t->checkpoint, &r.text)));
    if (!r.text)
        return cli_fail("%s holds plain weights, which a checkpoint would overwrite; to start from "
                        "them, give it to --weights and name another --checkpoint",
                        t->checkpoint);
    if (strncmp(r.text, FIRST_LINE, strlen(FIRST_LINE)) == 0)
        CLI_TRY(read_position(t, &r));
    t->saved_steps = t->position.steps;
    if (t->call.quiet)
        return CLI_DONE;
    if (t->position.epochs >= t->epochs)
        cli_say(RN_LOG_INFO, "%s has already reached epoch %" PRId64 "; raise --epochs to go on",
                t->checkpoint, t->position.epochs);
    else
        cli_say(RN_LOG_INFO, "resuming from %s after step %" PRId64 ", in epoch %" PRId64,
                t->checkpoint, t->position.steps, t->position.epochs + 1);
    return CLI_DONE;
}
