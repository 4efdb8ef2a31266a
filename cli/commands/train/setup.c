/* From the flags of `runnel train` to a session, its data and its metrics. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/train/objective.h"
#include "cli/commands/train/trainer.h"
#include "cli/io/files.h"
#include "cli/io/output.h"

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
    t->metrics[t->metric_count++] =
        (cli_metric){.name = name, .is_sum = cli_is_sum_over_rows(value)};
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
    t->values = cli_alloc(room + 1, sizeof *t->values);
    t->fetches = cli_alloc(room + cli_value_count(call, "step"), sizeof *t->fetches);
    const rn_value *objective = find_objective(t);
    const char *name = loss_name(t, objective);
    t->has_loss = name != NULL;
    if (name)
        CLI_TRY(add_metric(t, "--loss", name));
    t->sums_gradients = objective ? cli_has_rows(objective) || cli_is_sum_over_rows(objective)
                                  : t->has_loss && t->metrics[0].is_sum;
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
    cli_status read = cli_job_read(job, &t->call, assignment, value, &tensor);
    t->validation_feeds[feed].tensor = tensor;
    return read;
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
        if (t->training.is_batched[i])
            return cli_fail("validation needs its own rows of '%s': add --validate %s=FILE",
                            job.feeds[i].name, job.feeds[i].name);
    }
    job.feeds = t->validation_feeds;
    return cli_data_open(&t->validation, &job, t->batch_size);
}

/* Training should be reproducible by default, so here the seed defaults to 0. */
static cli_status choose_seed(cli_trainer *t) {
    const char *seed = cli_option(&t->call, "seed");
    t->position.seed = strtoull(seed, NULL, 10);
    return *seed ? CLI_DONE : cli_check(rn_options_set(t->call.options, "seed", "0"));
}

static cli_status open_data(cli_trainer *t) {
    CLI_TRY(cli_job_feed_mode(&t->job, true));
    CLI_TRY(cli_data_open(&t->training, &t->job, t->batch_size));
    return cli_value(&t->call, "validate") ? open_validation(t) : CLI_DONE;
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
    int64_t own[] = {t->training.rows, t->validation.rows, t->batch_size,           t->epochs,
                     t->max_steps,     t->shuffles,        (int64_t)t->metric_count};
    int64_t first[RN_COUNT(own)];
    memcpy(first, own, sizeof own);
    CLI_TRY(cli_group_broadcast(&t->group, first, sizeof first));
    if (memcmp(first, own, sizeof own) == 0)
        return CLI_DONE;
    return cli_fail(
        "rank %d has other flags or another number of rows than rank 0; each rank needs "
        "all of the data",
        t->group.rank);
}

cli_status cli_trainer_open(cli_trainer *t, const cli_call *call) {
    *t = (cli_trainer){.call = *call, .epochs = 1, .max_steps = INT64_MAX, .saved_steps = -1};
    CLI_TRY(read_flags(t));
    CLI_TRY(cli_group_start(&t->group, &t->call));
    if (t->group.size > 1 && !t->batch_size)
        return cli_misuse("under mpirun 'train' needs --batch, the rows that the ranks share out");
    CLI_TRY(choose_seed(t));
    CLI_TRY(cli_job_open(&t->job, &t->call));
    if (!t->group.rank)
        CLI_TRY(check_files(call, t->job.graph));
    CLI_TRY(choose_fetches(t));
    CLI_TRY(cli_job_start(&t->job, &t->call));
    CLI_TRY(open_data(t));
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
    rn_free(t->validation_feeds);
    rn_free(t->metrics);
    rn_free(t->fetches);
    rn_free(t->values);
    rn_free(t->health.was_finite);
    cli_job_release(&t->job);
}
