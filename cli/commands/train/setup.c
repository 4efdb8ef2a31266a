/* From the flags of `runnel train` to a session, its data and its metrics. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/crc32.h"
#include "cli/commands/job/batches.h"
#include "cli/commands/train/trainer.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "cli/io/tensors.h"

static cli_status read_flags(cli_trainer *t) {
    const cli_call *call = &t->call;
    CLI_TRY(cli_count(call, "batch", 1, &t->batch_size));
    CLI_TRY(cli_count(call, "epochs", 0, &t->epochs));
    CLI_TRY(cli_count(call, "max-steps", 0, &t->max_steps));
    t->shuffles = !cli_value(call, "shuffle") || cli_is_set(call, "shuffle");
    t->checkpoint = cli_value(call, "checkpoint");
    if (!cli_value(call, "step"))
        return cli_misuse("'train' needs --step NAME, the value that updates the variables");
    const char *text;
    for (size_t i = 0; (text = cli_value_at(call, "fetch", i)); i++)
        if (strchr(text, '='))
            return cli_misuse("--fetch takes a name, not '%s'; --metrics FILE saves them all",
                              text);
    return cli_check_assignments(call, "validate");
}

static cli_status check_files(const cli_call *call, const rn_graph *graph) {
    static const char *const flags[] = {"checkpoint", "metrics", "plot"};
    for (size_t i = 0; i < RN_COUNT(flags); i++) {
        const char *path = cli_value(call, flags[i]);
        if (path && cli_is_stdout(path))
            return cli_misuse("--%s needs a file", flags[i]);
    }
    return cli_output_check_flags(call, graph, flags, RN_COUNT(flags));
}

/* A metric that is not a float scalar is averaged in the graph, so that a step fetches only one
 * number. */
static cli_status add_metric(cli_trainer *t, const char *flag, const char *name) {
    rn_graph *graph = t->job.graph;
    const rn_value *value;
    CLI_TRY(cli_check_in(flag, rn_graph_find(graph, name, &value)));
    for (size_t i = 0; i < t->metric_count; i++)
        if (strcmp(t->metrics[i].name, name) == 0)
            return CLI_DONE;
    t->metrics[t->metric_count++] = (cli_metric){.name = name};
    rn_dtype dtype = rn_value_dtype(value);
    if (dtype != RN_F32 && dtype != RN_F64)
        value = rn_graph_op(graph, NULL, "cast", &value, 1, "dtype=f64");
    if (rn_value_rank(value))
        value = rn_graph_op(graph, NULL, "reduce_mean", &value, 1, NULL);
    t->fetches[t->fetch_count++].name = rn_value_name(value);
    return cli_check_in(flag, rn_graph_status(graph));
}

/* That of the first step which has one. Unknown names are reported later. */
static const rn_value *find_objective(const cli_trainer *t) {
    const rn_value *step, *objective = NULL;
    const char *name;
    for (size_t i = 0; !objective && (name = cli_value_at(&t->call, "step", i)); i++)
        if (!rn_graph_find(t->job.graph, name, &step))
            objective = rn_value_objective(step);
    return objective;
}

static const char *loss_name(const cli_trainer *t, const rn_value *objective) {
    const rn_value *value;
    if (cli_value(&t->call, "loss"))
        return cli_value(&t->call, "loss");
    if (!rn_graph_find(t->job.graph, "loss", &value))
        return "loss";
    return objective ? rn_value_name(objective) : cli_value_at(&t->call, "fetch", 0);
}

static cli_status choose_fetches(cli_trainer *t) {
    const cli_call *call = &t->call;
    size_t room = 1 + cli_value_count(call, "fetch");
    t->metrics = cli_alloc(room, sizeof *t->metrics);
    t->values = cli_alloc(room, sizeof *t->values);
    t->fetches = cli_alloc(room + cli_value_count(call, "step"), sizeof *t->fetches);
    const char *name = loss_name(t, find_objective(t));
    t->has_loss = name != NULL;
    if (name)
        CLI_TRY(add_metric(t, "--loss", name));
    for (size_t i = 0; (name = cli_value_at(call, "fetch", i)); i++)
        CLI_TRY(add_metric(t, "--fetch", name));
    for (size_t i = 0; (name = cli_value_at(call, "step", i)); i++) {
        const rn_value *step;
        CLI_TRY(cli_check_in("--step", rn_graph_find(t->job.graph, name, &step)));
        t->fetches[t->fetch_count++].name = name;
    }
    if (!rn_graph_count(t->job.graph, RN_VARIABLES))
        return cli_fail("%s has no variables to train; declare them with 'var'", call->operands[0]);
    if (t->has_loss)
        return CLI_DONE;
    if (cli_value(call, "plot") || cli_value(call, "validate"))
        return cli_fail("%s has no value named 'loss'; name it with --loss", call->operands[0]);
    if (!t->group.rank)
        cli_say(RN_LOG_WARNING,
                "no value is named 'loss', so none is watched; name it with --loss");
    return CLI_DONE;
}

static cli_status replace_feed(cli_trainer *t, const char *assignment) {
    const cli_job *job = &t->job;
    const rn_value *value;
    CLI_TRY(cli_job_find(job, "validate", assignment, &value));
    size_t feed = 0;
    while (feed < job->feed_count && job->fed[feed] != value)
        feed++;
    if (feed == job->feed_count)
        return cli_fail("--validate replaces a feed, and '%s' has none", rn_value_name(value));
    if (t->validation_feeds[feed].tensor != job->feeds[feed].tensor)
        return cli_fail("--validate gives '%s' twice", rn_value_name(value));
    rn_tensor *tensor = NULL;
    cli_status read = cli_job_read(job, &t->call, assignment, feed, &tensor);
    t->validation_feeds[feed].tensor = tensor;
    return read;
}

/* Checks that the feeds which are cut have one number of rows, and at least one. */
static cli_status count_rows(cli_data *data) {
    const char *first = NULL;
    for (size_t i = 0; i < data->feed_count; i++) {
        const rn_feed *feed = &data->whole[i];
        int axis = data->axes[i];
        if (axis < 0)
            continue;
        int64_t rows = axis < rn_tensor_rank(feed->tensor) ? rn_tensor_dims(feed->tensor)[axis] : 0;
        if (!rows)
            return cli_fail("feed '%s' has no rows", feed->name);
        if (first && rows != data->rows)
            return cli_fail("feed '%s' has %" PRId64 " rows and feed '%s' has %" PRId64
                            ", but both sizes are named or used alike",
                            first, data->rows, feed->name, rows);
        first = feed->name;
        data->rows = rows;
    }
    return CLI_DONE;
}

/* Validation uses the feeds of training, except for those that --validate replaces. */
static cli_status open_validation(cli_trainer *t) {
    cli_job job = t->job;
    t->validation_feeds = cli_alloc(job.feed_count, sizeof *job.feeds);
    memcpy(t->validation_feeds, job.feeds, job.feed_count * sizeof *job.feeds);
    const char *text;
    for (size_t i = 0; (text = cli_value_at(&t->call, "validate", i)); i++)
        CLI_TRY(replace_feed(t, text));
    for (size_t i = 0; i < job.feed_count; i++) {
        if (t->validation_feeds[i].tensor != job.feeds[i].tensor)
            continue;
        if (job.fed[i] == cli_job_mode(&job))
            CLI_TRY(replace_feed(t, CLI_MODE_INPUT "=false"));
        if (t->training.axes[i] >= 0)
            return cli_fail("validation needs its own rows of '%s': add --validate %s=FILE",
                            job.feeds[i].name, job.feeds[i].name);
    }
    t->validation = cli_data_start(t->validation_feeds, job.feed_count);
    memcpy(t->validation.axes, t->training.axes, job.feed_count * sizeof *t->training.axes);
    return count_rows(&t->validation);
}

/* Training should be reproducible by default, so here the seed defaults to 0. */
static cli_status choose_seed(cli_trainer *t) {
    const char *seed = cli_option(&t->call, "seed");
    t->position.seed = strtoull(seed, NULL, 10);
    t->has_seed = *seed;
    return *seed ? CLI_DONE : cli_check(rn_options_set(t->call.options, "seed", "0"));
}

/* Scalars, such as a rate of learning, are settings and not data. The order of the flags does not
 * count. */
static uint32_t checksum_of_data(const cli_job *job) {
    uint32_t sum = 0;
    for (size_t i = 0; i < job->feed_count; i++) {
        const rn_tensor *tensor = job->feeds[i].tensor;
        const char *name = rn_value_name(job->fed[i]);
        const rn_bytes parts[] = {{(const uint8_t *)name, strlen(name)},
                                  {rn_tensor_data(tensor), cli_tensor_bytes(tensor)}};
        sum += rn_tensor_rank(tensor) ? rn_crc32(parts, RN_COUNT(parts)) : 0;
    }
    return sum;
}

static cli_status open_data(cli_trainer *t) {
    cli_job *job = &t->job;
    CLI_TRY(cli_job_read_feeds(job, &t->call));
    CLI_TRY(cli_job_feed_mode(job, true));
    t->training = cli_data_start(job->feeds, job->feed_count);
    if (t->batch_size)
        CLI_TRY(cli_find_rows(job, &(cli_batching){t->batch_size, t->fetches, t->fetch_count, NULL},
                              &t->training));
    CLI_TRY(count_rows(&t->training));
    if (t->checkpoint || t->group.size > 1)
        t->checksum = checksum_of_data(job);
    return cli_value(&t->call, "validate") ? open_validation(t) : CLI_DONE;
}

/* With several ranks, the session runs a copy of the graph that is made for shares of a batch. */
static cli_status create_session(cli_trainer *t) {
    cli_job *job = &t->job;
    if (t->group.size == 1)
        return cli_check(rn_session_create(job->graph, t->call.options, &job->session));
    if (t->training.is_fixed)
        return cli_fail("several ranks need the size of a batch left open, as in f32[n, 3]");
    rn_graph *sharded = NULL;
    if (rn_graph_shard(job->graph, job->feeds, t->training.axes, job->feed_count, t->fetches,
                       t->fetch_count, t->group.rank, t->group.size, &sharded))
        return cli_fail("%d ranks would not train the model of one process: %s", t->group.size,
                        rn_error_message());
    rn_status status = rn_session_create(sharded, t->call.options, &job->session);
    rn_graph_free(sharded);
    return cli_check(status ? status : rn_tensor_create(RN_I64, 1, &(int64_t){3}, &t->share));
}

/* Only rank 0 touches files, and the others start from what it found. */
static cli_status find_start(cli_trainer *t) {
    const char *weights = cli_value(&t->call, "weights");
    rn_session *session = t->job.session;
    if (!t->group.rank) {
        if (t->checkpoint && cli_path_exists(t->checkpoint))
            CLI_TRY(cli_trainer_resume(t));
        else if (weights)
            CLI_TRY(cli_check(rn_session_restore_weights(session, weights)));
        CLI_TRY(cli_trainer_check_variables(t, &(bool){false}));
        CLI_TRY(cli_report_open(t));
    }
    CLI_TRY(cli_check(rn_session_broadcast(session)));
    return cli_group_broadcast(&t->group, &t->position, sizeof t->position);
}

/* Ranks that took different numbers of steps would wait for each other for ever. */
static cli_status check_ranks_agree(const cli_trainer *t) {
    int64_t own[] = {
        t->training.rows, t->validation.rows,       t->batch_size, t->epochs, t->max_steps,
        t->shuffles,      (int64_t)t->metric_count, t->checksum};
    int64_t first[RN_COUNT(own)];
    memcpy(first, own, sizeof own);
    CLI_TRY(cli_group_broadcast(&t->group, first, sizeof first));
    if (memcmp(first, own, sizeof own) == 0)
        return CLI_DONE;
    return cli_fail("rank %d has other flags or other data than rank 0; each rank needs "
                    "all of the data",
                    t->group.rank);
}

cli_status cli_trainer_open(cli_trainer *t, const cli_call *call) {
    *t = (cli_trainer){.call = *call, .epochs = 1, .max_steps = INT64_MAX, .saved_steps = -1};
    CLI_TRY(read_flags(t));
    CLI_TRY(cli_group_start(&t->group, &t->call));
    if (t->group.size > 1 && !t->batch_size)
        return cli_misuse("several ranks need --batch, the rows that they share out");
    CLI_TRY(choose_seed(t));
    CLI_TRY(cli_job_open(&t->job, &t->call));
    if (!t->group.rank)
        CLI_TRY(check_files(call, t->job.graph));
    CLI_TRY(choose_fetches(t));
    CLI_TRY(open_data(t));
    CLI_TRY(create_session(t));
    CLI_TRY(check_ranks_agree(t));
    CLI_TRY(cli_group_join(&t->group, t->job.session));
    return find_start(t);
}

void cli_trainer_release(cli_trainer *t) {
    if (t->table)
        fclose(t->table);
    cli_data_release(&t->training);
    cli_data_release(&t->validation);
    for (size_t i = 0; t->validation_feeds && i < t->job.feed_count; i++)
        if (t->validation_feeds[i].tensor != t->job.feeds[i].tensor)
            rn_tensor_free((rn_tensor *)t->validation_feeds[i].tensor);
    for (size_t i = 0; i < t->fetch_count; i++)
        rn_tensor_free(t->fetches[i].tensor);
    rn_tensor_free(t->share);
    rn_free(t->validation_feeds);
    rn_free(t->metrics);
    rn_free(t->fetches);
    rn_free(t->values);
    rn_free(t->health.was_finite);
    cli_job_release(&t->job);
}
