/* Where the fetches of a job go: to the screen, or to .npy, CSV and safetensors files. */
#include "cli/commands/job/results.h"

#include <string.h>

#include "base/hash.h"
#include "cli/io/decimal.h"
#include "cli/io/escape.h"
#include "cli/io/files.h"
#include "cli/io/output.h"
#include "cli/ui/console.h"
#include "cli/ui/print.h"

/* Links the fetches that go to one file, however they spell its path. */
typedef struct sharing {
    size_t first, last; /* the last is kept only by the first */
    size_t next;        /* 0 after the last */
} sharing;

static sharing *share_files(const cli_job *job) {
    sharing *shares = cli_alloc(job->fetch_count, sizeof *shares);
    rn_arena arena = {0};
    rn_map firsts = {0};
    for (size_t i = 0; i < job->fetch_count; i++) {
        if (!job->files[i])
            continue;
        const char *path = cli_path_resolve(&arena, job->files[i]);
        sharing *first = rn_map_get(&firsts, path, strlen(path));
        shares[i] = (sharing){first ? first->first : i, i, 0};
        if (first) {
            shares[first->last].next = i;
            first->last = i;
        } else if (rn_map_put(&firsts, path, strlen(path), &shares[i])) {
            cli_out_of_memory();
        }
    }
    rn_map_release(&firsts);
    rn_arena_release(&arena);
    return shares;
}

/* NumPy has no bf16, and f32 holds it exactly. */
static cli_status save_npy(cli_job *job, size_t fetch, const sharing *shares) {
    (void)shares;
    rn_tensor **tensor = &job->fetches[fetch].tensor;
    if (rn_tensor_dtype(*tensor) == RN_BF16)
        CLI_TRY(cli_tensor_convert(tensor, RN_F32, job->files[fetch]));
    return cli_check(rn_tensor_save_npy(job->files[fetch], *tensor));
}

/* Writes one line for each index of the first axis. */
static cli_status format_csv(const rn_tensor *tensor, rn_text *text) {
    size_t count = rn_tensor_count(tensor);
    size_t width = count ? count / (size_t)cli_tensor_rows(tensor) : 0;
    cli_scalar *row = cli_alloc(width, sizeof *row);
    cli_status status = CLI_DONE;
    cli_text_reserve(text, 0);
    for (size_t first = 0; first < count && !status; first += width) {
        status = cli_tensor_read(tensor, first, width, row);
        for (size_t i = 0; i < width; i++) {
            rn_label number = cli_scalar_label(row[i], rn_tensor_dtype(tensor));
            cli_text_append(text, number.text, strlen(number.text));
            cli_text_append(text, i + 1 < width ? "," : "\n", 1);
        }
    }
    rn_free(row);
    return status;
}

static cli_status save_csv(cli_job *job, size_t fetch, const sharing *shares) {
    (void)shares;
    const char *path = job->files[fetch];
    rn_text text = {0};
    cli_status status = format_csv(job->fetches[fetch].tensor, &text);
    if (!status)
        status = cli_output_save(path, &text);
    rn_text_release(&text);
    return status;
}

/* Several fetches may name one file. The first of them writes them all. */
static cli_status save_safetensors(cli_job *job, size_t fetch, const sharing *shares) {
    if (shares[fetch].first != fetch)
        return CLI_DONE;
    size_t count = 1;
    for (size_t i = shares[fetch].next; i; i = shares[i].next)
        count++;
    const char **names = cli_alloc(count, sizeof *names);
    const rn_tensor **tensors = cli_alloc(count, sizeof *tensors);
    for (size_t at = 0, i = fetch; at < count; at++) {
        names[at] = job->fetches[i].name;
        tensors[at] = job->fetches[i].tensor;
        i = shares[i].next;
    }
    rn_status status = rn_tensor_save_safetensors(job->files[fetch], names, tensors, count);
    rn_free(names);
    rn_free(tensors);
    return cli_check(status);
}

typedef struct file_format {
    const char *extension;
    cli_status (*save)(cli_job *job, size_t fetch, const sharing *shares);
    bool holds_several;
} file_format;

static const file_format formats[] = {
    {".npy", save_npy, false},
    {".csv", save_csv, false},
    {".safetensors", save_safetensors, true},
};

static const file_format *format_of(const char *path) {
    const char *extension = cli_is_stdout(path) ? ".csv" : strrchr(path, '.');
    for (size_t i = 0; extension && i < RN_COUNT(formats); i++)
        if (rn_equal_ignoring_case(extension, formats[i].extension))
            return &formats[i];
    return NULL;
}

/* `names` gets those of the fetches that share a file with `first`. */
static cli_status check_sharing(const cli_job *job, size_t first, const sharing *shares,
                                rn_map *names) {
    const char *path = job->files[first];
    size_t i = first;
    do {
        const char *name = job->fetches[i].name;
        if (rn_map_get(names, name, strlen(name)))
            return cli_misuse("'%s' is fetched to %s twice", name, job->files[i]);
        if (i != first && !format_of(path)->holds_several)
            return cli_misuse("'%s' and '%s' are both fetched to %s; only a .safetensors file "
                              "holds several tensors",
                              job->fetches[first].name, name, job->files[i]);
        if (rn_map_put(names, name, strlen(name), &job->fetches[i]))
            cli_out_of_memory();
        i = shares[i].next;
    } while (i);
    return CLI_DONE;
}

static cli_status check_destination(const cli_job *job, const cli_call *call, size_t fetch,
                                    const sharing *shares) {
    const char *path = job->files[fetch], *name = job->fetches[fetch].name;
    const file_format *format = format_of(path);
    if (!format)
        return cli_misuse("--fetch %s=%s: the file's name must end in .npy, .csv or .safetensors",
                          name, path);
    if (cli_is_stdout(path) || shares[fetch].first != fetch)
        return CLI_DONE;
    rn_map names = {0};
    cli_status status = check_sharing(job, fetch, shares, &names);
    rn_map_release(&names);
    CLI_TRY(status);
    CLI_TRY(cli_output_protect_model(call, job->graph, "fetch", path));
    return cli_output_check(path);
}

cli_status cli_results_check(const cli_job *job, const cli_call *call) {
    sharing *shares = share_files(job);
    cli_status status = CLI_DONE;
    for (size_t i = 0; !status && i < job->fetch_count; i++)
        if (job->files[i])
            status = check_destination(job, call, i, shares);
    rn_free(shares);
    return status;
}

static cli_status deliver(cli_job *job, size_t index, const sharing *shares, bool quiet) {
    const rn_fetch *fetch = &job->fetches[index];
    const char *path = job->files[index];
    if (!path) {
        rn_text name = {0};
        cli_escape(&name, CLI_TERMINAL, fetch->name);
        cli_print_styled(stdout, CLI_BOLD, name.chars);
        rn_text_release(&name);
        printf(": %s\n", cli_tensor_type(fetch->tensor).text);
        return cli_print_tensor(fetch->tensor);
    }
    CLI_TRY(format_of(path)->save(job, index, shares));
    if (!quiet && !cli_is_stdout(path))
        cli_say(RN_LOG_INFO, "wrote %s, %s, to %s", fetch->name,
                cli_tensor_type(fetch->tensor).text, path);
    return CLI_DONE;
}

cli_status cli_results_deliver(cli_job *job, bool quiet) {
    sharing *shares = share_files(job);
    cli_status status = CLI_DONE;
    for (size_t i = 0; !status && i < job->fetch_count; i++)
        status = deliver(job, i, shares, quiet);
    rn_free(shares);
    return status;
}
