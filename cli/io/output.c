/* Checking and writing the output files that flags name. The path "-" means stdout. */
#include "cli/io/output.h"

#include <string.h>

#include "base/platform/file.h"
#include "cli/commands/job/job.h"
#include "cli/io/files.h"
#include "cli/ui/console.h"

bool cli_is_stdout(const char *path) {
    return strcmp(path, "-") == 0;
}

cli_status cli_output_check(const char *path) {
    int error = cli_is_stdout(path) ? 0 : cli_path_check_writable(path);
    return error ? cli_fail("cannot write %s: %s", path, strerror(error)) : CLI_DONE;
}

static bool clash(const char *path, const char *other) {
    return cli_paths_are_one_file(path, other) && cli_path_kind_of(path) != CLI_DEVICE;
}

static cli_status refuse_overwriting(const char *flag, const char *path, const char *other_flag) {
    return cli_misuse("--%s would overwrite %s, the file of --%s", flag, path, other_flag);
}

/* Returns whether `path` is the file in some NAME=FILE value of that flag, or with `in_part` in
 * some NAME=FILE:PART. */
static bool is_assigned(const cli_call *call, const char *flag, const char *path, bool in_part) {
    bool found = false;
    const char *text;
    for (size_t i = 0; !found && (text = cli_value_at(call, flag, i)); i++) {
        char *file = cli_job_file_of(text);
        found = clash(path, file) &&
                (!in_part || strcmp(text + strlen(text) - strlen(file), file) != 0);
        rn_free(file);
    }
    return found;
}

cli_status cli_output_protect_model(const cli_call *call, const rn_graph *graph, const char *flag,
                                    const char *path) {
    static const char *const others[] = {"checkpoint", "weights"};
    if (clash(path, call->operands[0]))
        return cli_misuse("--%s would overwrite %s, which is the model", flag, path);
    if (rn_graph_reads_file(graph, path))
        return cli_misuse("--%s would overwrite %s, which the model reads", flag, path);
    /* A result may take the place of a whole feed, as a state does from one run to the next. */
    if (is_assigned(call, "feed", path, true))
        return cli_misuse("--%s would overwrite all of %s, of which --feed reads a part", flag,
                          path);
    for (size_t i = 0; i < RN_COUNT(others); i++)
        if (strcmp(flag, others[i]) != 0 && clash(path, cli_value(call, others[i])))
            return refuse_overwriting(flag, path, others[i]);
    return CLI_DONE;
}

cli_status cli_output_check_flags(const cli_call *call, const rn_graph *graph,
                                  const char *const *flags, size_t count) {
    static const char *const assigning[] = {"feed", "validate", "fetch"};
    for (size_t i = 0; i < count; i++) {
        const char *flag = flags[i], *path = cli_value(call, flag);
        if (!path || cli_is_stdout(path))
            continue;
        if (!*path)
            return cli_misuse("--%s needs a file", flag);
        for (size_t j = i + 1; j < count; j++)
            if (clash(path, cli_value(call, flags[j])))
                return cli_misuse("--%s and --%s are both %s", flag, flags[j], path);
        for (size_t j = 0; j < RN_COUNT(assigning); j++)
            if (is_assigned(call, assigning[j], path, false))
                return refuse_overwriting(flag, path, assigning[j]);
        CLI_TRY(cli_output_protect_model(call, graph, flag, path));
        CLI_TRY(cli_output_check(path));
    }
    return CLI_DONE;
}

cli_status cli_output_save(const char *path, rn_text *text) {
    cli_status status = CLI_DONE;
    if (!cli_is_stdout(path))
        status = cli_check(rn_file_replace(path, &(rn_bytes){text->chars, text->length}, 1));
    else if (fwrite(text->chars, 1, text->length, stdout) < text->length)
        cli_flush_stdout();
    rn_text_release(text);
    return status;
}
