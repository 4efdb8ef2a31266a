/* Running a job in batches: cutting its feeds along their rows, and joining the results. */
#include "cli/commands/job/batches.h"

#include <inttypes.h>
#include <string.h>

#include "cli/io/tensors.h"
#include "cli/ui/console.h"

/* ---- Which feeds are declared to hold rows ---- */

/* Returns the declared size of the first axis. It is RN_UNKNOWN for an unknown rank, and 0 for a
 * scalar. */
static int64_t declared_rows(const rn_value *value) {
    if (rn_value_rank(value) == RN_UNKNOWN)
        return RN_UNKNOWN;
    return rn_value_rank(value) ? rn_value_dim(value, 0) : 0;
}

static const char *rows_name(const rn_value *value) {
    return rn_value_rank(value) > 0 ? rn_value_dim_name(value, 0) : NULL;
}

static bool same_name(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

/* Scores the evidence that a feed's first axis is the batch dimension. 0 means that it cannot
 * be. */
static int score_of(const cli_job *job, size_t feed, int64_t batch_size) {
    enum { NONE, FIXED_AT_BATCH_SIZE, OPEN, NAMED_BATCH, NAMED_IN_RESULT };
    const rn_value *value = job->fed[feed];
    if (!rn_tensor_rank(job->feeds[feed].tensor))
        return NONE;
    if (declared_rows(value) != RN_UNKNOWN)
        return declared_rows(value) == batch_size ? FIXED_AT_BATCH_SIZE : NONE;
    for (size_t i = 0; i < job->fetch_count; i++)
        if (same_name(rows_name(value), rows_name(job->fetched[i])))
            return NAMED_IN_RESULT;
    return same_name(rows_name(value), "batch") ? NAMED_BATCH : OPEN;
}

/* Returns the best feed that has not been tried, or the number of feeds. Among equal scores the one
 * with the most rows leads, so the order of the flags does not matter. */
static size_t next_lead(const cli_job *job, int64_t batch_size, const bool *is_tried) {
    size_t lead = job->feed_count;
    int best = 0;
    for (size_t i = 0; i < job->feed_count; i++) {
        int score = is_tried[i] ? 0 : score_of(job, i, batch_size);
        if (!score || score < best ||
            (score == best &&
             cli_tensor_rows(job->feeds[i].tensor) <= cli_tensor_rows(job->feeds[lead].tensor)))
            continue;
        best = score;
        lead = i;
    }
    return lead;
}

/* Returns the axis of a feed that has the name of the lead's first, or -1. */
static int axis_named_like(const cli_job *job, size_t feed, size_t lead) {
    for (int axis = 0; axis < rn_tensor_rank(job->feeds[feed].tensor); axis++)
        if (same_name(rn_value_dim_name(job->fed[feed], axis), rows_name(job->fed[lead])))
            return axis;
    return -1;
}

static bool is_as_long(const cli_job *job, size_t feed, const cli_data *data) {
    const rn_tensor *tensor = job->feeds[feed].tensor;
    return rn_tensor_rank(tensor) && cli_tensor_rows(tensor) == data->rows;
}

static cli_status follow_lead(const cli_job *job, size_t lead, int64_t batch_size, cli_data *data) {
    size_t fixed = 0;
    data->rows = cli_tensor_rows(job->feeds[lead].tensor);
    for (size_t i = 0; i < job->feed_count; i++) {
        bool has_to_be_cut = i == lead || (data->rows != batch_size && is_as_long(job, i, data));
        if (declared_rows(job->fed[i]) == batch_size && has_to_be_cut) {
            data->is_fixed = true;
            fixed = i;
        }
    }
    for (size_t i = 0; i < job->feed_count; i++) {
        int64_t declared = declared_rows(job->fed[i]);
        int axis = data->axes[i] = axis_named_like(job, i, lead);
        bool may_follow = data->is_fixed ? declared == RN_UNKNOWN || declared == batch_size
                                         : declared == RN_UNKNOWN && !rows_name(job->fed[i]);
        if (axis < 0 && may_follow && is_as_long(job, i, data))
            data->axes[i] = 0;
        if (axis >= 0 && rn_tensor_dims(job->feeds[i].tensor)[axis] != data->rows)
            return cli_fail("feed '%s' has %" PRId64 " rows and feed '%s' has %" PRId64
                            ", but both sizes are named '%s'",
                            job->feeds[lead].name, data->rows, job->feeds[i].name,
                            rn_tensor_dims(job->feeds[i].tensor)[axis], rows_name(job->fed[lead]));
    }
    if (!data->is_fixed || data->rows % batch_size == 0)
        return CLI_DONE;
    return cli_fail("'%s' is %s, so its %" PRId64 " rows must make whole batches",
                    job->feeds[fixed].name, cli_value_type(job->fed[fixed]).text, data->rows);
}

/* ---- Which of those the model lets be cut ---- */

static bool cuts_every_feed(const cli_data *data) {
    for (size_t i = 0; i < data->feed_count; i++)
        if (data->axes[i] < 0 && rn_tensor_rank(data->whole[i].tensor))
            return false;
    return true;
}

/* Some models leave their first size open, yet are built for one row, and cannot take the whole.
 * Those are run a row at a time, and if that fails too, the run says why. */
static rn_status ask_model(const cli_job *job, const cli_batching *batching, cli_data *data) {
    if (data->is_fixed || (batching->fetch_axes && data->rows <= batching->size))
        return RN_OK;
    rn_status status =
        rn_graph_find_rows(job->graph, job->feeds, data->axes, job->feed_count, batching->fetches,
                           batching->fetch_axes, batching->fetch_count);
    bool takes_one_row = status == RN_INVALID_ARGUMENT && batching->fetch_axes &&
                         batching->size == 1 && cuts_every_feed(data);
    return takes_one_row ? RN_OK : status;
}

/* The likeliest feed may turn out to be something else, such as a table that the rows look up. Then
 * the others are tried, and it is the first refusal that is reported. */
static cli_status try_leads(const cli_job *job, const cli_batching *batching, cli_data *data,
                            bool *is_tried, rn_text *refusal) {
    for (size_t lead; (lead = next_lead(job, batching->size, is_tried)) < job->feed_count;) {
        is_tried[lead] = true;
        bool cuts_nothing =
            batching->fetch_axes && cli_tensor_rows(job->feeds[lead].tensor) <= batching->size;
        if (refusal->length && (cuts_nothing || declared_rows(job->fed[lead]) != RN_UNKNOWN))
            continue;
        CLI_TRY(follow_lead(job, lead, batching->size, data));
        for (size_t i = 0; i < job->feed_count; i++)
            is_tried[i] |= data->axes[i] >= 0;
        rn_status status = ask_model(job, batching, data);
        if (!status || (status != RN_UNSUPPORTED && !refusal->length))
            return cli_check(status);
        if (!refusal->length)
            cli_text_printf(refusal, "%s", rn_error_message());
    }
    if (!refusal->length)
        return cli_fail("--batch needs a feed whose first size is left open, as in f32[n, 3]");
    if (batching->fetch_axes)
        return cli_fail("--batch %s; fetch it without --batch", refusal->chars);
    return cli_fail("--batch cannot cut the feeds: %s", refusal->chars);
}

cli_status cli_find_rows(const cli_job *job, const cli_batching *batching, cli_data *data) {
    bool *is_tried = cli_alloc(job->feed_count, sizeof *is_tried);
    rn_text refusal = {0};
    cli_status status = try_leads(job, batching, data, is_tried, &refusal);
    rn_text_release(&refusal);
    rn_free(is_tried);
    return status;
}

/* ---- Running them ---- */

typedef struct batcher {
    cli_job *job;
    cli_trace *trace;
    cli_data data;
    rn_fetch *fetches; /* those of one batch, which are reused */
    int *axes;         /* for each fetch, the axis of its rows */
} batcher;

static bool can_join(const rn_tensor *part, const rn_tensor *whole, int axis, int64_t rows) {
    int rank = rn_tensor_rank(part);
    bool can = rank > axis && rn_tensor_dims(part)[axis] == rows &&
               (!whole || rn_tensor_rank(whole) == rank);
    for (int i = 0; can && whole && i < rank; i++)
        can = i == axis || rn_tensor_dims(part)[i] == rn_tensor_dims(whole)[i];
    return can;
}

static cli_status join(batcher *b, size_t fetch, int64_t first, int64_t rows) {
    const rn_tensor *part = b->fetches[fetch].tensor;
    rn_tensor **whole = &b->job->fetches[fetch].tensor;
    int axis = b->axes[fetch];
    if (!can_join(part, *whole, axis, rows))
        return cli_fail("--batch cannot join '%s': it is %s for %" PRId64 " row%s, which is not "
                        "one row of a fixed size for each; fetch it without --batch",
                        b->fetches[fetch].name, cli_tensor_type(part).text, rows,
                        cli_plural((uint64_t)rows));
    if (!*whole)
        CLI_TRY(cli_rows_create(part, axis, b->data.rows, whole));
    cli_rows_copy(*whole, first, part, 0, axis, rows);
    return CLI_DONE;
}

static cli_status run_batch(batcher *b, int64_t first, int64_t rows) {
    const cli_job *job = b->job;
    CLI_TRY(cli_data_load(&b->data, first, rows));
    if (cli_trace_run(b->trace, job->session, b->data.feeds, job->feed_count, b->fetches,
                      job->fetch_count))
        return cli_fail("rows %" PRId64 " to %" PRId64 ": %s", first, first + rows - 1,
                        rn_error_message());
    for (size_t i = 0; i < job->fetch_count; i++)
        CLI_TRY(join(b, i, first, rows));
    return CLI_DONE;
}

static cli_status run_all(batcher *b, int64_t batch_size, bool quiet) {
    cli_job *job = b->job;
    if (batch_size)
        CLI_TRY(cli_find_rows(
            job, &(cli_batching){batch_size, job->fetches, job->fetch_count, b->axes}, &b->data));
    if (!batch_size || b->data.rows <= batch_size)
        return cli_check(cli_trace_run(b->trace, job->session, job->feeds, job->feed_count,
                                       job->fetches, job->fetch_count));
    cli_progress progress = cli_progress_start("rows", b->data.rows, quiet);
    for (int64_t first = 0; first < b->data.rows; first += batch_size) {
        int64_t rows = RN_MIN(batch_size, b->data.rows - first);
        if (rows < batch_size)
            cli_wipe_line(); /* planning for a new shape may log */
        CLI_TRY(run_batch(b, first, rows));
        cli_progress_update(&progress, first + rows);
    }
    cli_progress_finish(&progress);
    return CLI_DONE;
}

cli_status cli_run_in_batches(cli_job *job, int64_t batch_size, cli_trace *trace, bool quiet) {
    batcher b = {.job = job,
                 .trace = trace,
                 .data = cli_data_start(job->feeds, job->feed_count),
                 .fetches = cli_alloc(job->fetch_count, sizeof *b.fetches),
                 .axes = cli_alloc(job->fetch_count, sizeof *b.axes)};
    memcpy(b.fetches, job->fetches, job->fetch_count * sizeof *b.fetches);
    cli_status status = run_all(&b, batch_size, quiet);
    for (size_t i = 0; i < job->fetch_count; i++)
        rn_tensor_free(b.fetches[i].tensor);
    cli_data_release(&b.data);
    rn_free(b.fetches);
    rn_free(b.axes);
    return status;
}
