/* A job's feeds, handed out a batch at a time, in their own order or a seeded one. */
#include "cli/commands/job/data.h"

#include <string.h>

cli_data cli_data_start(const rn_feed *feeds, size_t count) {
    cli_data data = {.whole = feeds,
                     .feed_count = count,
                     .axes = cli_alloc(count, sizeof *data.axes),
                     .feeds = cli_alloc(count + 1, sizeof *data.feeds),
                     .rows = 1};
    for (size_t i = 0; i < count; i++) {
        data.axes[i] = -1;
        data.feeds[i] = feeds[i];
    }
    return data;
}

static void drop_batch(cli_data *data, size_t feed) {
    if (data->feeds[feed].tensor != data->whole[feed].tensor)
        rn_tensor_free((rn_tensor *)data->feeds[feed].tensor);
    data->feeds[feed].tensor = data->whole[feed].tensor;
}

void cli_data_release(cli_data *data) {
    for (size_t i = 0; i < data->feed_count; i++)
        drop_batch(data, i);
    rn_free(data->axes);
    rn_free(data->feeds);
    rn_free(data->order);
}

/* This is SplitMix64. It must never change, because a checkpoint records a position in this
 * order. */
static uint64_t next_random(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* This is the inside-out form of the Fisher-Yates shuffle. */
void cli_data_shuffle(cli_data *data, uint64_t seed, int64_t epoch) {
    if (!data->order)
        data->order = cli_alloc((size_t)data->rows, sizeof *data->order);
    uint64_t state = next_random(&seed) + (uint64_t)epoch;
    state = next_random(&state);
    for (int64_t row = 0; row < data->rows; row++) {
        uint64_t place = next_random(&state) % (uint64_t)(row + 1);
        data->order[row] = data->order[place];
        data->order[place] = row;
    }
}

cli_status cli_rows_create(const rn_tensor *like, int axis, int64_t rows, rn_tensor **out) {
    int64_t dims[RN_MAX_RANK];
    memcpy(dims, rn_tensor_dims(like), (size_t)rn_tensor_rank(like) * sizeof *dims);
    dims[axis] = rows;
    return cli_check(rn_tensor_create(rn_tensor_dtype(like), rn_tensor_rank(like), dims, out));
}

void cli_rows_copy(rn_tensor *to, int64_t to_row, const rn_tensor *from, int64_t from_row, int axis,
                   int64_t rows) {
    const int64_t *dims = rn_tensor_dims(from);
    int64_t outer = 1, bytes = (int64_t)rn_dtype_size(rn_tensor_dtype(from));
    for (int i = 0; i < rn_tensor_rank(from); i++)
        *(i < axis ? &outer : &bytes) *= i == axis ? 1 : dims[i];
    for (int64_t i = 0; bytes && i < outer; i++)
        memcpy((char *)rn_tensor_data(to) + (i * rn_tensor_dims(to)[axis] + to_row) * bytes,
               (char *)rn_tensor_data(from) + (i * dims[axis] + from_row) * bytes,
               (size_t)(rows * bytes));
}

static cli_status load_feed(cli_data *data, size_t index, int64_t first, int64_t rows) {
    const rn_tensor *whole = data->whole[index].tensor;
    rn_tensor *batch = (rn_tensor *)data->feeds[index].tensor;
    int axis = data->axes[index];
    if (batch == whole || rn_tensor_dims(batch)[axis] != rows) {
        drop_batch(data, index);
        CLI_TRY(cli_rows_create(whole, axis, rows, &batch));
        data->feeds[index].tensor = batch;
    }
    for (int64_t i = 0; data->order && i < rows; i++)
        cli_rows_copy(batch, i, whole, data->order[first + i], axis, 1);
    if (!data->order)
        cli_rows_copy(batch, 0, whole, first, axis, rows);
    return CLI_DONE;
}

cli_status cli_data_load(cli_data *data, int64_t first, int64_t rows) {
    for (size_t i = 0; i < data->feed_count; i++)
        if (data->axes[i] >= 0)
            CLI_TRY(load_feed(data, i, first, rows));
    return CLI_DONE;
}
