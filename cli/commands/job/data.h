/* A job's feeds, handed out a batch at a time, in their own order or a seeded one. */
#ifndef CLI_COMMANDS_JOB_DATA_H
#define CLI_COMMANDS_JOB_DATA_H

#include "cli/commands/job/job.h"

typedef struct cli_data {
    const rn_feed *whole;
    size_t feed_count;
    int *axes;      /* for each feed, the axis of its rows, or -1 if it is passed whole */
    rn_feed *feeds; /* the batch that was loaded last, with room for one more feed */
    int64_t rows;   /* 1 if no feed has any */
    bool is_fixed;  /* the model declares the size of a batch, so it cannot take the whole */
    int64_t *order;
} cli_data;

/* Borrows the feeds, and passes all whole until `axes` says otherwise. */
cli_data cli_data_start(const rn_feed *feeds, size_t count);
void cli_data_release(cli_data *data);

/* The order depends on nothing but these two numbers and the number of rows. */
void cli_data_shuffle(cli_data *data, uint64_t seed, int64_t epoch);
/* Fills `feeds` with rows from position `first` of the order. It allocates only when `rows`
 * changes. */
cli_status cli_data_load(cli_data *data, int64_t first, int64_t rows);

/* Creates a tensor of zeros that has the type of `like`, but another size along one axis. */
cli_status cli_rows_create(const rn_tensor *like, int axis, int64_t rows, rn_tensor **out);
/* Copies rows between tensors whose other sizes agree. */
void cli_rows_copy(rn_tensor *to, int64_t to_row, const rn_tensor *from, int64_t from_row, int axis,
                   int64_t rows);

#endif
