/* Feeds for training or validation, handed out a batch at a time in a seeded order. */
#include "cli/commands/train/data.h"

#include <string.h>

#include "cli/commands/job/batches.h"
#include "cli/io/tensors.h"

cli_status cli_data_open(cli_data *data, cli_job *job, int64_t batch_size) {
    size_t count = job->feed_count;
    *data = (cli_data){.whole = job->feeds,
                       .feed_count = count,
                       .is_batched = cli_alloc(count, sizeof *data->is_batched),
                       .feeds = cli_alloc(count, sizeof *data->feeds),
                       .rows = 1};
    if (batch_size)
        CLI_TRY(cli_find_batched_feeds(job, batch_size, data->is_batched, &data->rows));
    for (size_t i = 0; i < count; i++) {
        if (data->is_batched[i] && !data->rows)
            return cli_fail("feed '%s' has no rows", job->feeds[i].name);
        data->feeds[i] =
            (rn_feed){job->feeds[i].name, data->is_batched[i] ? NULL : job->feeds[i].tensor};
    }
    return CLI_DONE;
}

void cli_data_release(cli_data *data) {
    for (size_t i = 0; i < data->feed_count; i++)
        if (data->is_batched[i])
            rn_tensor_free((rn_tensor *)data->feeds[i].tensor);
    rn_free(data->is_batched);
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

static cli_status load_feed(cli_data *data, size_t index, int64_t first, int64_t rows) {
    const rn_tensor *whole = data->whole[index].tensor;
    rn_tensor *batch = (rn_tensor *)data->feeds[index].tensor;
    if (!batch || cli_tensor_rows(batch) != rows) {
        rn_tensor_free(batch);
        data->feeds[index].tensor = NULL;
        CLI_TRY(cli_tensor_create_rows(whole, rows, &batch));
        data->feeds[index].tensor = batch;
    }
    size_t row_bytes = cli_tensor_bytes(whole) / (size_t)data->rows;
    const char *from = rn_tensor_data(whole);
    char *to = rn_tensor_data(batch);
    for (int64_t i = first; row_bytes && i < first + rows; i++, to += row_bytes)
        memcpy(to, from + (size_t)(data->order ? data->order[i] : i) * row_bytes, row_bytes);
    return CLI_DONE;
}

cli_status cli_data_load(cli_data *data, int64_t first, int64_t rows) {
    for (size_t i = 0; i < data->feed_count; i++)
        if (data->is_batched[i])
            CLI_TRY(load_feed(data, i, first, rows));
    return CLI_DONE;
}
