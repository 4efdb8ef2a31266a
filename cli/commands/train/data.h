/* Feeds for training or validation, handed out a batch at a time in a seeded order. */
#ifndef CLI_COMMANDS_TRAIN_DATA_H
#define CLI_COMMANDS_TRAIN_DATA_H

#include "cli/commands/job/job.h"

typedef struct cli_data {
    const rn_feed *whole;
    size_t feed_count;
    bool *is_batched; /* for each feed, whether it is sliced rather than passed whole */
    rn_feed *feeds;   /* the batch that was loaded last */
    int64_t rows;     /* 1 if no feed is batched */
    int64_t *order;
} cli_data;

/* Borrows the job's feeds. A `batch_size` of 0 passes all whole. Release it even after a
 * failure. */
cli_status cli_data_open(cli_data *data, cli_job *job, int64_t batch_size);
void cli_data_release(cli_data *data);

/* The order depends on nothing but these two numbers and the number of rows. */
void cli_data_shuffle(cli_data *data, uint64_t seed, int64_t epoch);
/* Fills `feeds` with rows from position `first` of the order. It allocates only when `rows`
 * changes. */
cli_status cli_data_load(cli_data *data, int64_t first, int64_t rows);

#endif
