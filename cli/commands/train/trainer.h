/* One run of `runnel train`, which the files of this folder share. */
#ifndef CLI_COMMANDS_TRAIN_TRAINER_H
#define CLI_COMMANDS_TRAIN_TRAINER_H

#include "base/hash.h"
#include "cli/commands/train/curve.h"
#include "cli/commands/train/data.h"
#include "cli/commands/train/group.h"
#include "cli/ui/console.h"

/* How far training has come. */
typedef struct cli_reached {
    int64_t epochs, steps; /* that are finished */
    int64_t row;           /* of this epoch's order: the next to train on */
    uint64_t seed;         /* of that order */
} cli_reached;

/* A mean over batches, each weighted by its rows. */
typedef struct cli_mean {
    double total, rows;
} cli_mean;

typedef struct cli_metric {
    const char *name;
    bool is_sum; /* over the rows of a batch, so that the ranks' values add up */
    cli_mean training, validation;
} cli_metric;

/* What the variables were at the start. */
typedef struct cli_health {
    bool *was_finite;
    rn_fingerprint digest;
} cli_health;

typedef struct cli_trainer {
    cli_call call;
    int64_t batch_size; /* of all ranks together; 0 for all of the data */
    int64_t epochs, max_steps;
    bool shuffles;
    const char *checkpoint;

    cli_job job;
    cli_group group;
    cli_data training, validation;
    rn_feed *validation_feeds; /* NULL if there is no validation */
    cli_metric *metrics;
    size_t metric_count, fetch_count;
    bool has_loss;       /* which is then the first metric */
    bool sums_gradients; /* over the rows, so that the ranks' gradients add up */
    rn_fetch *fetches;   /* a scalar for each metric, and then the steps */
    double *values; /* each metric of the last batch, and then how many ranks were interrupted */

    bool may_cancel, was_cancelled; /* a step or a validation that outlasts Ctrl-C */
    cli_reached place;
    cli_curve training_curve, validation_curve;
    int64_t saved_steps; /* what the checkpoint holds; -1 if there is none */
    cli_health health;
    FILE *table;
    cli_progress progress;
    rn_label progress_unit;
} cli_trainer;

/* setup.c: from the flags to a session that is ready to step. Release it even after a failure. */
cli_status cli_trainer_open(cli_trainer *t, const cli_call *call);
void cli_trainer_release(cli_trainer *t);

/* loop.c */
cli_status cli_trainer_run(cli_trainer *t);

/* position.c: the checkpoint, with all that makes a resumed run the same as an unbroken one. */
cli_status cli_trainer_save(cli_trainer *t);
cli_status cli_trainer_resume(cli_trainer *t);

/* health.c: the first call notes how the variables start. Later ones fail if one has stopped being
 * finite, and say whether any has changed. */
cli_status cli_trainer_check_variables(cli_trainer *t, bool *out_changed);
/* ". The checkpoint still holds step 600", to end the message of a failure. */
rn_label cli_trainer_fallback(const cli_trainer *t);

/* report.c: the line for each epoch, the table of metrics and the plot. */
cli_status cli_report_open(cli_trainer *t);
cli_status cli_report_epoch(const cli_trainer *t);
cli_status cli_report_plot(const cli_trainer *t);

static inline double cli_mean_of(cli_mean mean) {
    return mean.total / mean.rows;
}

#endif
