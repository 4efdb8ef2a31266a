/* A job is a model with its feeds and fetches, as the flags --feed and --fetch give them. */
#include "cli/commands/job/job.h"

#include <string.h>

#include "cli/io/files.h"
#include "cli/io/table/cells.h"

cli_status cli_check_assignments(const cli_call *call, const char *flag) {
    const char *text;
    for (size_t i = 0; (text = cli_value_at(call, flag, i)); i++) {
        const char *equals = *text ? strchr(text + 1, '=') : NULL;
        if (!equals || !equals[1])
            return cli_misuse("--%s takes NAME=VALUE, not '%s'", flag, text);
    }
    return CLI_DONE;
}

static cli_status read_picture_hints(const cli_call *call, cli_picture_hints *hints) {
    *hints = (cli_picture_hints){cli_value(call, "pixels"), cli_is_set(call, "crop")};
    if (!hints->scale || cli_pixel_scale_parse(hints->scale, &(cli_pixel_scale){0}))
        return CLI_DONE;
    return cli_misuse("--pixels is a range such as 0..255 or -1..1, or imagenet; not '%s'",
                      hints->scale);
}

static cli_status read_hints(const cli_call *call, cli_table_hints *hints) {
    *hints = (cli_table_hints){.skip_lines = CLI_GUESS,
                               .skips_empty_rows = cli_is_set(call, "skip-empty-rows")};
    const char *mark = cli_value(call, "decimal");
    if (mark && !cli_is_among(mark, "point|.|comma|,"))
        return cli_misuse("--decimal is point or comma, not '%s'", mark);
    if (mark)
        hints->decimal_mark = cli_is_among(mark, "point|.") ? '.' : ',';
    return cli_count(call, "skip-lines", 0, &hints->skip_lines);
}

static size_t longest_name(const cli_job *job, const char *text, size_t most) {
    char *name = cli_copy(text, most), *equals;
    const rn_value *value;
    while ((equals = strrchr(name, '=')) && rn_graph_find(job->graph, name, &value))
        *equals = '\0';
    size_t length = strlen(name);
    rn_free(name);
    return length;
}

static bool is_literal(const char *text) {
    if (cli_cell_is_number(text, (cli_notation){'.', false}, NULL))
        return true;
    return text[strspn(text, " \t\n")] == '[' && !cli_path_exists(text);
}

/* A failed lookup searches the whole graph for a suggestion, which is slow. So a part that is
 * plainly a VALUE is never tried as a name. */
size_t cli_job_name_length(const cli_job *job, const char *text) {
    const char *equals = strrchr(text, '=');
    bool has_value = equals && (is_literal(equals + 1) || cli_path_exists(equals + 1));
    return longest_name(job, text, has_value ? (size_t)(equals - text) : strlen(text));
}

static char *name_in(const cli_job *job, const char *text) {
    return cli_copy(text, cli_job_name_length(job, text));
}

cli_status cli_job_find(const cli_job *job, const char *flag, const char *text,
                        const rn_value **out) {
    char *name = name_in(job, text);
    bool has_value = text[strlen(name)] && text[strlen(name) + 1];
    rn_status status = rn_graph_find(job->graph, name, out);
    rn_free(name);
    CLI_TRY(cli_check_in(cli_flag_label(flag).text, status));
    return has_value ? CLI_DONE : cli_misuse("--%s takes NAME=VALUE, not '%s'", flag, text);
}

static cli_status find_feeds(cli_job *job, const cli_call *call) {
    size_t count = cli_value_count(call, "feed");
    size_t room = count + cli_value_count(call, "shape") + rn_graph_count(job->graph, RN_INPUTS);
    job->feeds = cli_alloc(room, sizeof *job->feeds);
    job->fed = cli_alloc(room, sizeof *job->fed);
    job->column_names = cli_alloc(room, sizeof *job->column_names);
    job->feed_count = count;
    for (size_t i = 0; i < count; i++) {
        job->feeds[i].name = name_in(job, cli_value_at(call, "feed", i));
        CLI_TRY(cli_job_find(job, "feed", cli_value_at(call, "feed", i), &job->fed[i]));
    }
    return CLI_DONE;
}

static bool any_name_has_equals(const rn_graph *graph) {
    const rn_value *value;
    for (size_t i = 0; (value = rn_graph_at(graph, RN_NODES, i)); i++)
        if (strchr(rn_value_name(value), '='))
            return true;
    return false;
}

/* A look-up that fails searches the whole graph for a suggestion, which is too slow for each of
 * thousands of fetches. So the usual reading, that the first "=" ends the name, is tried first. */
static size_t fetch_name_length(const cli_job *job, const char *text, bool may_have_equals) {
    size_t first = strcspn(text, "=");
    char *name = cli_copy(text, first);
    const rn_value *value;
    bool is_found = !may_have_equals && rn_graph_find(job->graph, name, &value) == RN_OK;
    rn_free(name);
    return is_found ? first : longest_name(job, text, strlen(text));
}

static cli_status find_fetches(cli_job *job, const cli_call *call) {
    size_t asked = cli_value_count(call, "fetch");
    job->fetch_count = asked ? asked : rn_graph_count(job->graph, RN_OUTPUTS);
    job->fetches = cli_alloc(job->fetch_count, sizeof *job->fetches);
    job->fetched = cli_alloc(job->fetch_count, sizeof *job->fetched);
    job->files = cli_alloc(job->fetch_count, sizeof *job->files);
    bool may_have_equals = any_name_has_equals(job->graph);
    for (size_t i = 0; i < job->fetch_count; i++) {
        const char *text = asked ? cli_value_at(call, "fetch", i)
                                 : rn_value_name(rn_graph_at(job->graph, RN_OUTPUTS, i));
        size_t length = fetch_name_length(job, text, may_have_equals);
        if (!length || (text[length] && !text[length + 1]))
            return cli_misuse("--fetch takes NAME or NAME=FILE, not '%s'", text);
        const char *name = job->fetches[i].name = cli_copy(text, length);
        job->files[i] = text[length] ? text + length + 1 : NULL;
        CLI_TRY(cli_check_in("--fetch", cli_model_find_fetch(job->graph, name, &job->fetched[i])));
    }
    if (job->fetch_count)
        return CLI_DONE;
    return cli_fail("%s has no outputs; name a value with --fetch", call->operands[0]);
}

cli_status cli_job_open(cli_job *job, const cli_call *call) {
    *job = (cli_job){0};
    CLI_TRY(cli_check_assignments(call, "feed"));
    CLI_TRY(read_picture_hints(call, &job->picture_hints));
    CLI_TRY(read_hints(call, &job->hints));
    CLI_TRY(cli_check(cli_model_load(call, &job->graph)));
    CLI_TRY(find_feeds(job, call));
    return find_fetches(job, call);
}

/* Splits FILE:NAME at the colon that leaves an existing file, and returns NAME or NULL. */
static const char *cut_member(char *path) {
    if (cli_path_exists(path))
        return NULL;
    for (char *colon = path; (colon = strchr(colon, ':')); *colon++ = ':') {
        *colon = '\0';
        if (cli_path_exists(path))
            return colon + 1;
    }
    return NULL;
}

char *cli_job_file_of(const char *assignment) {
    for (const char *at = assignment; (at = strchr(at, '=')) && !is_literal(++at);) {
        char *path = cli_copy(at, strlen(at));
        cut_member(path);
        if (cli_path_exists(path) || !strchr(at, '='))
            return path;
        rn_free(path);
    }
    return NULL;
}

cli_status cli_job_read(const cli_job *job, const cli_call *call, const char *assignment,
                        size_t feed, rn_tensor **out) {
    const rn_value *target = job->fed[feed];
    const char *text = assignment + cli_job_name_length(job, assignment) + 1;
    rn_label context = rn_label_printf("feed '%.*s'", (int)(text - 1 - assignment), assignment);
    if (is_literal(text))
        return cli_check_in(context.text, rn_tensor_parse(text, rn_value_dtype(target), out));
    if (strchr(text, ',') && !text[strspn(text, "0123456789+-.e, ")] && !cli_path_exists(text))
        return cli_fail("%s: a list needs brackets: [%s]", context.text, text);
    char *path = cli_copy(text, strlen(text));
    cli_source source = {.path = path,
                         .member = cut_member(path),
                         .target = target,
                         .hints = job->hints,
                         .picture_hints = job->picture_hints,
                         .quiet = call->quiet,
                         .column_names = &job->column_names[feed]};
    cli_status status = cli_source_read(&source, out);
    rn_free(path);
    return status;
}

cli_status cli_job_read_feeds(cli_job *job, const cli_call *call) {
    for (size_t i = 0; i < job->feed_count; i++) {
        rn_tensor *tensor = NULL;
        cli_status status = cli_job_read(job, call, cli_value_at(call, "feed", i), i, &tensor);
        job->feeds[i].tensor = tensor;
        CLI_TRY(status);
    }
    return CLI_DONE;
}

cli_status cli_job_start(cli_job *job, const cli_call *call) {
    CLI_TRY(cli_job_read_feeds(job, call));
    return cli_check(rn_session_create(job->graph, call->options, &job->session));
}

const rn_tensor *cli_job_feed_of(const cli_job *job, const rn_value *value) {
    for (size_t i = 0; i < job->feed_count; i++)
        if (job->fed[i] == value)
            return job->feeds[i].tensor;
    return NULL;
}

void cli_job_add_feed(cli_job *job, const rn_value *input, const rn_tensor *tensor) {
    const char *name = rn_value_name(input);
    job->fed[job->feed_count] = input;
    job->feeds[job->feed_count++] = (rn_feed){cli_copy(name, strlen(name)), tensor};
}

const rn_value *cli_job_mode(const cli_job *job) {
    const rn_value *input;
    for (size_t i = 0; (input = rn_graph_at(job->graph, RN_INPUTS, i)); i++)
        if (strcmp(rn_value_name(input), CLI_MODE_INPUT) == 0 && rn_value_dtype(input) == RN_BOOL &&
            rn_value_rank(input) <= 0)
            return input;
    return NULL;
}

cli_status cli_job_feed_mode(cli_job *job, bool is_training) {
    const rn_value *mode = cli_job_mode(job);
    if (!mode || cli_job_feed_of(job, mode))
        return CLI_DONE;
    rn_tensor *flag;
    CLI_TRY(cli_check(rn_tensor_parse(is_training ? "true" : "false", RN_BOOL, &flag)));
    cli_job_add_feed(job, mode, flag);
    return CLI_DONE;
}

void cli_job_release(cli_job *job) {
    for (size_t i = 0; i < job->feed_count; i++) {
        rn_text_release(&job->column_names[i]);
        rn_free((char *)job->feeds[i].name);
        rn_tensor_free((rn_tensor *)job->feeds[i].tensor);
    }
    for (size_t i = 0; i < job->fetch_count; i++) {
        rn_free((char *)job->fetches[i].name);
        rn_tensor_free(job->fetches[i].tensor);
    }
    rn_free(job->feeds);
    rn_free(job->fed);
    rn_free(job->column_names);
    rn_free(job->fetches);
    rn_free(job->fetched);
    rn_free(job->files);
    rn_session_free(job->session);
    rn_graph_free(job->graph);
}
