/* Running a job on its feeds some rows at a time. */
#include "cli/commands/job/batches.h"

#include <inttypes.h>
#include <string.h>

#include "cli/io/tensors.h"
#include "cli/ui/console.h"

typedef struct walk {
    cli_job *job;
    cli_trace *trace;
    int64_t batch_size, rows;
    size_t lead;       /* the feed whose first axis is the batch dimension */
    bool *walked;      /* for each feed: whether it is cut up, as against passed whole */
    rn_feed *feeds;    /* of one batch */
    rn_fetch *fetches; /* likewise, and reused */
} walk;

/* RN_UNKNOWN where the rank is; 0 for a scalar. */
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

/* How surely a feed's first axis is the batch dimension; 0 if it cannot be. */
static int claim_of(const walk *w, size_t feed) {
    enum { NONE, FIXED_AT_BATCH_SIZE, OPEN, NAMED_BATCH, NAMED_IN_RESULT };
    const cli_job *job = w->job;
    const rn_value *value = job->fed[feed];
    if (!rn_tensor_rank(job->feeds[feed].tensor))
        return NONE;
    if (declared_rows(value) != RN_UNKNOWN)
        return declared_rows(value) == w->batch_size ? FIXED_AT_BATCH_SIZE : NONE;
    for (size_t i = 0; i < job->fetch_count; i++)
        if (same_name(rows_name(value), rows_name(job->fetched[i])))
            return NAMED_IN_RESULT;
    return same_name(rows_name(value), "batch") ? NAMED_BATCH : OPEN;
}

/* Among equal claims, the feed with the most rows leads, so the order of flags does not matter. */
static cli_status choose_lead(walk *w) {
    int best = 0;
    for (size_t i = 0; i < w->job->feed_count; i++) {
        int claim = claim_of(w, i);
        int64_t rows = cli_tensor_rows(w->job->feeds[i].tensor);
        if (claim < best || (claim == best && rows <= w->rows))
            continue;
        best = claim;
        w->lead = i;
        w->rows = rows;
    }
    if (best)
        return CLI_DONE;
    return cli_fail("--batch needs a feed whose first size is left open, as in f32[n, 3]");
}

/* Whether a value's first axis may be the lead's, going by what the graph declares. */
static bool may_follow_lead(const walk *w, const rn_value *value) {
    const rn_value *lead = w->job->fed[w->lead];
    if (declared_rows(value) != declared_rows(lead))
        return false;
    return !rows_name(value) || !rows_name(lead) || same_name(rows_name(value), rows_name(lead));
}

static cli_status choose_walked(walk *w) {
    const cli_job *job = w->job;
    const rn_value *lead = job->fed[w->lead];
    for (size_t i = 0; i < job->feed_count; i++) {
        const rn_tensor *tensor = job->feeds[i].tensor;
        if (!rn_tensor_rank(tensor) || !may_follow_lead(w, job->fed[i]))
            continue;
        w->walked[i] = cli_tensor_rows(tensor) == w->rows;
        if (!w->walked[i] && same_name(rows_name(job->fed[i]), rows_name(lead)))
            return cli_fail("feed '%s' has %" PRId64 " rows and feed '%s' has %" PRId64
                            ", but both sizes are named '%s'",
                            job->feeds[w->lead].name, w->rows, job->feeds[i].name,
                            cli_tensor_rows(tensor), rows_name(lead));
    }
    if (declared_rows(lead) == RN_UNKNOWN || w->rows % w->batch_size == 0)
        return CLI_DONE;
    return cli_fail("'%s' is %s, so its %" PRId64 " rows must make whole batches",
                    job->feeds[w->lead].name, cli_value_type(lead).text, w->rows);
}

static cli_status refuse_result(const walk *w, size_t fetch, const char *type) {
    return cli_fail("--batch cannot join '%s': it is %s, which is not one row of a fixed size for "
                    "each row of '%s'; fetch it without --batch",
                    w->job->fetches[fetch].name, type, w->job->feeds[w->lead].name);
}

static cli_status check_declared_results(const walk *w) {
    const char *name = rows_name(w->job->fed[w->lead]);
    for (size_t i = 0; i < w->job->fetch_count; i++) {
        const rn_value *value = w->job->fetched[i];
        bool joinable = declared_rows(value) == RN_UNKNOWN && !rows_name(value);
        joinable = joinable || may_follow_lead(w, value);
        for (int axis = 1; axis < rn_value_rank(value); axis++)
            if (same_name(rn_value_dim_name(value, axis), name))
                joinable = false;
        if (!joinable)
            return refuse_result(w, i, cli_value_type(value).text);
    }
    return CLI_DONE;
}

static bool has_same_rows(const rn_tensor *a, const rn_tensor *b) {
    size_t later_axes = (size_t)rn_tensor_rank(a) - 1;
    return rn_tensor_rank(a) == rn_tensor_rank(b) &&
           memcmp(rn_tensor_dims(a) + 1, rn_tensor_dims(b) + 1, later_axes * sizeof(int64_t)) == 0;
}

static cli_status join(walk *w, size_t fetch, int64_t first, int64_t rows) {
    const rn_tensor *part = w->fetches[fetch].tensor;
    rn_tensor **whole = &w->job->fetches[fetch].tensor;
    if (!rn_tensor_rank(part) || cli_tensor_rows(part) != rows ||
        (*whole && !has_same_rows(part, *whole))) {
        rn_label type = cli_tensor_type(part);
        rn_label_append(&type, " for %" PRId64 " row%s", rows, cli_plural((uint64_t)rows));
        return refuse_result(w, fetch, type.text);
    }
    if (!*whole)
        CLI_TRY(cli_tensor_create_rows(part, w->rows, whole));
    size_t row_bytes = cli_tensor_bytes(part) / (size_t)rows;
    memcpy((char *)rn_tensor_data(*whole) + (size_t)first * row_bytes, rn_tensor_data(part),
           cli_tensor_bytes(part));
    return CLI_DONE;
}

static cli_status run_batch(walk *w, int64_t first, int64_t rows) {
    const cli_job *job = w->job;
    for (size_t i = 0; i < job->feed_count; i++) {
        if (!w->walked[i])
            continue;
        rn_tensor *view;
        CLI_TRY(cli_tensor_view_rows(job->feeds[i].tensor, first, rows, &view));
        if (first)
            rn_tensor_free((rn_tensor *)w->feeds[i].tensor);
        w->feeds[i].tensor = view;
    }
    if (cli_trace_run(w->trace, job->session, w->feeds, job->feed_count, w->fetches,
                      job->fetch_count))
        return cli_fail("rows %" PRId64 " to %" PRId64 ": %s", first, first + rows - 1,
                        rn_error_message());
    for (size_t i = 0; i < job->fetch_count; i++)
        CLI_TRY(join(w, i, first, rows));
    return CLI_DONE;
}

static cli_status run_all(walk *w, bool quiet) {
    cli_job *job = w->job;
    if (w->batch_size)
        CLI_TRY(choose_lead(w));
    if (w->rows <= w->batch_size)
        return cli_check(cli_trace_run(w->trace, job->session, job->feeds, job->feed_count,
                                       job->fetches, job->fetch_count));
    CLI_TRY(choose_walked(w));
    CLI_TRY(check_declared_results(w));
    cli_progress progress = cli_progress_start("rows", w->rows, quiet);
    for (int64_t first = 0; first < w->rows; first += w->batch_size) {
        int64_t rows = RN_MIN(w->batch_size, w->rows - first);
        if (rows < w->batch_size)
            cli_wipe_line(); /* planning for a new shape may log */
        CLI_TRY(run_batch(w, first, rows));
        cli_progress_update(&progress, first + rows);
    }
    cli_progress_finish(&progress);
    return CLI_DONE;
}

cli_status cli_run_in_batches(cli_job *job, int64_t batch_size, cli_trace *trace, bool quiet) {
    walk w = {.job = job,
              .trace = trace,
              .batch_size = batch_size,
              .walked = cli_alloc(job->feed_count, sizeof *w.walked),
              .feeds = cli_alloc(job->feed_count, sizeof *w.feeds),
              .fetches = cli_alloc(job->fetch_count, sizeof *w.fetches)};
    memcpy(w.feeds, job->feeds, job->feed_count * sizeof *w.feeds);
    memcpy(w.fetches, job->fetches, job->fetch_count * sizeof *w.fetches);
    cli_status status = run_all(&w, quiet);
    for (size_t i = 0; i < job->feed_count; i++)
        if (w.feeds[i].tensor != job->feeds[i].tensor)
            rn_tensor_free((rn_tensor *)w.feeds[i].tensor);
    for (size_t i = 0; i < job->fetch_count; i++)
        rn_tensor_free(w.fetches[i].tensor);
    rn_free(w.walked);
    rn_free(w.feeds);
    rn_free(w.fetches);
    return status;
}

cli_status cli_find_walked_feeds(cli_job *job, int64_t batch_size, bool *out_walked,
                                 int64_t *out_rows) {
    walk w = {.job = job, .batch_size = batch_size};
    w.walked = out_walked;
    CLI_TRY(choose_lead(&w));
    *out_rows = w.rows;
    return choose_walked(&w);
}
