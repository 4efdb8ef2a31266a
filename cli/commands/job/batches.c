/* Running a job in batches: slicing its feeds along the first axis, and concatenating the
 * results. */
#include "cli/commands/job/batches.h"

#include <inttypes.h>
#include <string.h>

#include "cli/io/tensors.h"
#include "cli/ui/console.h"

typedef struct batcher {
    cli_job *job;
    cli_trace *trace;
    int64_t batch_size, rows;
    size_t lead;       /* the feed whose first axis is the batch dimension */
    bool *is_batched;  /* for each feed, whether it is sliced rather than passed whole */
    rn_feed *feeds;    /* the feeds of one batch */
    rn_fetch *fetches; /* the fetches of one batch, which are reused */
} batcher;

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
static int score_of(const batcher *b, size_t feed) {
    enum { NONE, FIXED_AT_BATCH_SIZE, OPEN, NAMED_BATCH, NAMED_IN_RESULT };
    const cli_job *job = b->job;
    const rn_value *value = job->fed[feed];
    if (!rn_tensor_rank(job->feeds[feed].tensor))
        return NONE;
    if (declared_rows(value) != RN_UNKNOWN)
        return declared_rows(value) == b->batch_size ? FIXED_AT_BATCH_SIZE : NONE;
    for (size_t i = 0; i < job->fetch_count; i++)
        if (same_name(rows_name(value), rows_name(job->fetched[i])))
            return NAMED_IN_RESULT;
    return same_name(rows_name(value), "batch") ? NAMED_BATCH : OPEN;
}

/* Among equal scores the feed with the most rows leads, so the order of the flags does not
 * matter. */
static cli_status choose_lead(batcher *b) {
    int best = 0;
    for (size_t i = 0; i < b->job->feed_count; i++) {
        int score = score_of(b, i);
        int64_t rows = cli_tensor_rows(b->job->feeds[i].tensor);
        if (score < best || (score == best && rows <= b->rows))
            continue;
        best = score;
        b->lead = i;
        b->rows = rows;
    }
    if (best)
        return CLI_DONE;
    return cli_fail("--batch needs a feed whose first size is left open, as in f32[n, 3]");
}

/* Returns whether the graph's declarations allow a value's first axis to be the lead feed's. */
static bool may_follow_lead(const batcher *b, const rn_value *value) {
    const rn_value *lead = b->job->fed[b->lead];
    if (declared_rows(value) != declared_rows(lead))
        return false;
    return !rows_name(value) || !rows_name(lead) || same_name(rows_name(value), rows_name(lead));
}

static cli_status choose_batched(batcher *b) {
    const cli_job *job = b->job;
    const rn_value *lead = job->fed[b->lead];
    for (size_t i = 0; i < job->feed_count; i++) {
        const rn_tensor *tensor = job->feeds[i].tensor;
        if (!rn_tensor_rank(tensor) || !may_follow_lead(b, job->fed[i]))
            continue;
        b->is_batched[i] = cli_tensor_rows(tensor) == b->rows;
        if (!b->is_batched[i] && same_name(rows_name(job->fed[i]), rows_name(lead)))
            return cli_fail("feed '%s' has %" PRId64 " rows and feed '%s' has %" PRId64
                            ", but both sizes are named '%s'",
                            job->feeds[b->lead].name, b->rows, job->feeds[i].name,
                            cli_tensor_rows(tensor), rows_name(lead));
    }
    if (declared_rows(lead) == RN_UNKNOWN || b->rows % b->batch_size == 0)
        return CLI_DONE;
    return cli_fail("'%s' is %s, so its %" PRId64 " rows must make whole batches",
                    job->feeds[b->lead].name, cli_value_type(lead).text, b->rows);
}

static cli_status refuse_result(const batcher *b, size_t fetch, const char *type) {
    return cli_fail("--batch cannot join '%s': it is %s, which is not one row of a fixed size for "
                    "each row of '%s'; fetch it without --batch",
                    b->job->fetches[fetch].name, type, b->job->feeds[b->lead].name);
}

static cli_status check_declared_results(const batcher *b) {
    const char *name = rows_name(b->job->fed[b->lead]);
    for (size_t i = 0; i < b->job->fetch_count; i++) {
        const rn_value *value = b->job->fetched[i];
        bool joinable = declared_rows(value) == RN_UNKNOWN && !rows_name(value);
        joinable = joinable || may_follow_lead(b, value);
        for (int axis = 1; axis < rn_value_rank(value); axis++)
            if (same_name(rn_value_dim_name(value, axis), name))
                joinable = false;
        if (!joinable)
            return refuse_result(b, i, cli_value_type(value).text);
    }
    return CLI_DONE;
}

static bool has_same_rows(const rn_tensor *a, const rn_tensor *b) {
    size_t later_axes = (size_t)rn_tensor_rank(a) - 1;
    return rn_tensor_rank(a) == rn_tensor_rank(b) &&
           memcmp(rn_tensor_dims(a) + 1, rn_tensor_dims(b) + 1, later_axes * sizeof(int64_t)) == 0;
}

static cli_status join(batcher *b, size_t fetch, int64_t first, int64_t rows) {
    const rn_tensor *part = b->fetches[fetch].tensor;
    rn_tensor **whole = &b->job->fetches[fetch].tensor;
    if (!rn_tensor_rank(part) || cli_tensor_rows(part) != rows ||
        (*whole && !has_same_rows(part, *whole))) {
        rn_label type = cli_tensor_type(part);
        rn_label_append(&type, " for %" PRId64 " row%s", rows, cli_plural((uint64_t)rows));
        return refuse_result(b, fetch, type.text);
    }
    if (!*whole)
        CLI_TRY(cli_tensor_create_rows(part, b->rows, whole));
    size_t row_bytes = cli_tensor_bytes(part) / (size_t)rows;
    memcpy((char *)rn_tensor_data(*whole) + (size_t)first * row_bytes, rn_tensor_data(part),
           cli_tensor_bytes(part));
    return CLI_DONE;
}

static cli_status run_batch(batcher *b, int64_t first, int64_t rows) {
    const cli_job *job = b->job;
    for (size_t i = 0; i < job->feed_count; i++) {
        if (!b->is_batched[i])
            continue;
        rn_tensor *view;
        CLI_TRY(cli_tensor_view_rows(job->feeds[i].tensor, first, rows, &view));
        if (first)
            rn_tensor_free((rn_tensor *)b->feeds[i].tensor);
        b->feeds[i].tensor = view;
    }
    if (cli_trace_run(b->trace, job->session, b->feeds, job->feed_count, b->fetches,
                      job->fetch_count))
        return cli_fail("rows %" PRId64 " to %" PRId64 ": %s", first, first + rows - 1,
                        rn_error_message());
    for (size_t i = 0; i < job->fetch_count; i++)
        CLI_TRY(join(b, i, first, rows));
    return CLI_DONE;
}

static cli_status run_all(batcher *b, bool quiet) {
    cli_job *job = b->job;
    if (b->batch_size)
        CLI_TRY(choose_lead(b));
    if (b->rows <= b->batch_size)
        return cli_check(cli_trace_run(b->trace, job->session, job->feeds, job->feed_count,
                                       job->fetches, job->fetch_count));
    CLI_TRY(choose_batched(b));
    CLI_TRY(check_declared_results(b));
    cli_progress progress = cli_progress_start("rows", b->rows, quiet);
    for (int64_t first = 0; first < b->rows; first += b->batch_size) {
        int64_t rows = RN_MIN(b->batch_size, b->rows - first);
        if (rows < b->batch_size)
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
                 .batch_size = batch_size,
                 .is_batched = cli_alloc(job->feed_count, sizeof *b.is_batched),
                 .feeds = cli_alloc(job->feed_count, sizeof *b.feeds),
                 .fetches = cli_alloc(job->fetch_count, sizeof *b.fetches)};
    memcpy(b.feeds, job->feeds, job->feed_count * sizeof *b.feeds);
    memcpy(b.fetches, job->fetches, job->fetch_count * sizeof *b.fetches);
    cli_status status = run_all(&b, quiet);
    for (size_t i = 0; i < job->feed_count; i++)
        if (b.feeds[i].tensor != job->feeds[i].tensor)
            rn_tensor_free((rn_tensor *)b.feeds[i].tensor);
    for (size_t i = 0; i < job->fetch_count; i++)
        rn_tensor_free(b.fetches[i].tensor);
    rn_free(b.is_batched);
    rn_free(b.feeds);
    rn_free(b.fetches);
    return status;
}

cli_status cli_find_batched_feeds(cli_job *job, int64_t batch_size, bool *out_is_batched,
                                  int64_t *out_rows) {
    batcher b = {.job = job, .batch_size = batch_size};
    b.is_batched = out_is_batched;
    CLI_TRY(choose_lead(&b));
    *out_rows = b.rows;
    return choose_batched(&b);
}
