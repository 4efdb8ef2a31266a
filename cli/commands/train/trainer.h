/* The state of one `runnel train` command, for all the files of this folder. */
#ifndef CLI_COMMANDS_TRAIN_TRAINER_H
#define CLI_COMMANDS_TRAIN_TRAINER_H

#include "base/hash.h"
#include "cli/commands/job/data.h"
#include "cli/commands/train/curve.h"
#include "cli/commands/train/group.h"
#include "cli/ui/console.h"

/* How far training has come. */
typedef struct cli_position {
    int64_t epochs, steps; /* how many are finished */
    int64_t row;           /* the next row to train on, in this epoch's order */
    uint64_t seed;         /* the seed of the shuffle */
} cli_position;

/* A mean over batches, each weighted by its rows. */
typedef struct cli_mean {
    double total, rows;
} cli_mean;

typedef struct cli_metric {
    const char *name;
    cli_mean training, validation;
} cli_metric;

/* What the variables were at the start. */
typedef struct cli_health {
    bool *was_finite;
    rn_fingerprint digest;
} cli_health;

typedef struct cli_trainer {
    cli_call call;
    int64_t batch_size; /* for all ranks together; 0 means all of the data */
    int64_t epochs, max_steps;
    bool shuffles;
    const char *checkpoint;

    cli_job job;
    cli_group group;
    cli_data training, validation;
    rn_feed *validation_feeds; /* NULL if there is no validation */
    cli_metric *metrics;
    size_t metric_count, fetch_count;
    bool has_loss;     /* if so, the loss is the first metric */
    rn_fetch *fetches; /* a scalar for each metric, and then the steps */
    double *values;    /* each metric of the last batch */
    rn_tensor *share;  /* the feed RN_SHARE, if there are several ranks */
    uint32_t checksum; /* of the training data, if there is a checkpoint or there are ranks */
    bool has_seed;     /* the user gave one */

    bool is_interrupted;            /* some rank was, by the end of the last batch */
    bool may_cancel, was_cancelled; /* whether Ctrl-C may cancel a long step, and whether it did */
    cli_position position;
    cli_curve training_curve, validation_curve;
    int64_t saved_steps; /* the steps in the checkpoint, or -1 if there is none */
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

/* position.c: the checkpoint, which holds all that a resumed run needs to match an unbroken one. */
cli_status cli_trainer_save(cli_trainer *t);
cli_status cli_trainer_resume(cli_trainer *t);

/* health.c: the first call records how the variables start. A later one fails if a variable has
 * stopped being finite, and finds whether any has changed. */
cli_status cli_trainer_check_variables(cli_trainer *t, bool *out_changed);
/* Returns an ending for an error message, such as ". The checkpoint still holds step 600". */
rn_label cli_trainer_checkpoint_note(const cli_trainer *t);

/* report.c: the line for each epoch, the table of metrics and the plot. */
cli_status cli_report_open(cli_trainer *t);
cli_status cli_report_epoch(const cli_trainer *t);
cli_status cli_report_plot(const cli_trainer *t);

static inline double cli_mean_of(cli_mean mean) {
    return mean.total / mean.rows;
}

#endif
