/* runnel place: where each op of a run would go, why, and what it would cost. */
#include "cli/commands/job/placeholders.h"
#include "cli/commands/place/scene.h"
#include "cli/io/output.h"

typedef void writer(const cli_scene *scene, rn_text *out);

static const struct {
    const char *flag;
    writer *write;
} pictures[] = {{"dot", cli_scene_write_dot}, {"html", cli_scene_write_page}};

static cli_status check_stdout(const cli_call *call, bool *out_is_taken) {
    int users = cli_is_set(call, "json");
    for (size_t i = 0; i < RN_COUNT(pictures); i++) {
        const char *path = cli_value(call, pictures[i].flag);
        users += path && cli_is_stdout(path);
    }
    *out_is_taken = users > 0;
    return users > 1 ? cli_misuse("only one of --json, --dot and --html can go to stdout")
                     : CLI_DONE;
}

static cli_status check_files(const cli_call *call, const rn_graph *graph) {
    const char *names[RN_COUNT(pictures)];
    for (size_t i = 0; i < RN_COUNT(pictures); i++)
        names[i] = pictures[i].flag;
    return cli_output_check_flags(call, graph, names, RN_COUNT(names));
}

static cli_status save(const cli_scene *scene, writer *write, const char *path) {
    rn_text text = {0};
    write(scene, &text);
    return cli_output_save(path, &text);
}

static cli_status show(const cli_scene *scene, const cli_call *call, bool with_tables) {
    for (size_t i = 0; i < RN_COUNT(pictures); i++) {
        const char *path = cli_value(call, pictures[i].flag);
        if (path)
            CLI_TRY(save(scene, pictures[i].write, path));
    }
    if (with_tables)
        cli_scene_print_tables(scene);
    return cli_is_set(call, "json") ? save(scene, cli_scene_write_json, "-") : CLI_DONE;
}

/* Puts a tensor of the first GPU in the place of *tensor, with its data if it has any. A fetch has
 * no tensor yet. */
static cli_status move_to_gpu(rn_session *session, rn_tensor **tensor) {
    rn_tensor *old = *tensor;
    rn_status status;
    if (rn_tensor_data(old)) {
        status = rn_tensor_create_on(session, "/GPU:0", RN_U8, 1, (const int64_t[]){0}, tensor);
        status = status ? status : rn_tensor_copy(*tensor, old);
    } else {
        status = rn_tensor_create_meta(old ? rn_tensor_dtype(old) : RN_U8, rn_tensor_rank(old),
                                       rn_tensor_dims(old), 0, tensor);
    }
    rn_tensor_free(old);
    return cli_check_in("--resident", status);
}

static cli_status make_resident(cli_job *job) {
    if (!rn_session_device(job->session, 0, 1))
        return cli_fail("--resident needs a GPU, and there is none; --sim-gpus gives one");
    for (size_t i = 0; i < job->feed_count; i++) {
        rn_tensor *tensor = (rn_tensor *)job->feeds[i].tensor;
        cli_status status = move_to_gpu(job->session, &tensor);
        job->feeds[i].tensor = tensor;
        CLI_TRY(status);
    }
    for (size_t i = 0; i < job->fetch_count; i++)
        CLI_TRY(move_to_gpu(job->session, &job->fetches[i].tensor));
    return CLI_DONE;
}

static cli_status explain(cli_job *job, const cli_call *call, rn_report **out) {
    CLI_TRY(cli_job_open(job, call));
    CLI_TRY(check_files(call, job->graph));
    for (size_t i = 0; i < job->fetch_count; i++)
        if (job->files[i])
            return cli_misuse("'place' runs nothing, so --fetch takes only NAME");
    /* It shows a steady run, by which time a GPU that is worth starting has been started. */
    if (!*cli_option(call, "defer_gpu_start"))
        CLI_TRY(cli_check(rn_options_set(call->options, "defer_gpu_start", "false")));
    CLI_TRY(cli_job_start(job, call));
    CLI_TRY(cli_add_placeholders(job, call));
    if (cli_is_set(call, "resident"))
        CLI_TRY(make_resident(job));
    return cli_check(rn_session_explain(job->session, job->feeds, job->feed_count, job->fetches,
                                        job->fetch_count, out));
}

/* Plans again with the options of --versus, and shows the scene with that one beside it. */
static cli_status show_versus(cli_scene *scene, const cli_call *call, bool with_tables) {
    rn_label label = {""};
    CLI_TRY(cli_set_versus_options(call, &scene->label, &label));
    cli_job job;
    rn_report *report = NULL;
    cli_status status = explain(&job, call, &report);
    if (!status) {
        cli_scene other = cli_scene_of(scene->title, job.session, report);
        other.label = label;
        cli_scene both = *scene;
        both.versus = &other;
        status = show(&both, call, with_tables);
        cli_scene_release(&other);
    }
    rn_report_free(report);
    cli_job_release(&job);
    return status;
}

static cli_status place(const cli_call *call) {
    bool stdout_is_taken = false;
    CLI_TRY(check_stdout(call, &stdout_is_taken));
    CLI_TRY(cli_check_assignments(call, "versus"));
    if (cli_value(call, "versus") && !cli_value(call, "html"))
        return cli_misuse("--versus is shown on a page, so it needs --html");
    cli_job job;
    rn_report *report = NULL;
    cli_status status = explain(&job, call, &report);
    if (!status) {
        cli_scene scene = cli_scene_of(call->operands[0], job.session, report);
        status = cli_value(call, "versus") ? show_versus(&scene, call, !stdout_is_taken)
                                           : show(&scene, call, !stdout_is_taken);
        cli_scene_release(&scene);
    }
    rn_report_free(report);
    cli_job_release(&job);
    return status;
}

static const cli_flag flags[] = {
    {"json", NULL, "Print JSON in place of the tables"},
    {"dot", "FILE", "Write the graph for Graphviz"},
    {"html", "FILE", "Write a web page with the graph, the reasons and a timeline"},
    {"versus", "OPTION=VALUE", "On that page, compare with the placement that this option gives"},
    {"fetch", "NAME", "Plan for that value (default: the model's outputs)"},
    {"resident", NULL, "Take the feeds and fetches to be on the first GPU"},
    CLI_PLACEHOLDER_FLAGS,
    CLI_FEED_FLAGS,
    {0},
};

const cli_command cli_place = {
    .name = "place",
    .operands = "MODEL",
    .summary = "Show where each op goes and why, and the copies between devices",
    .details = "Inputs that are not fed are made up, and times are modelled. FILE may be '-'.\n\n"
               "  runnel place model.rnl --sim-gpus 1 --dim batch=256 --html placement.html",
    .flags = flags,
    .takes_options = true,
    .only_plans = true,
    .run = place,
};
