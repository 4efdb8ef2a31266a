/* The part of what the command line asks of the operating system that is alike on all of them. */
#include "cli/io/system.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/io/native.h"

/* ---- Interruptions ---- */

static atomic_int caught_signal;
static atomic_llong caught_at;
static _Atomic(rn_session *) session_to_cancel;
static atomic_bool cancels_at_once;

static void cancel(int unused) {
    (void)unused;
    rn_session_cancel(session_to_cancel);
}

/* One request may arrive twice, for the process and for its group. */
static void note_signal(int number) {
    const long long patience_seconds = 2;
    long long now = time(NULL);
    bool is_first = !atomic_exchange(&caught_signal, number);
    if (is_first)
        caught_at = now;
    if (cancels_at_once)
        cancel(0);
    if (is_first)
        cli_native_delay(cancel); /* also for a run that was just about to start */
    else if (caught_at && now - caught_at >= patience_seconds)
        cli_native_end_by(number);
}

void cli_catch_interruptions(void) {
    cli_native_catch(note_signal);
}

void cli_cancel_if_overdue(rn_session *session) {
    session_to_cancel = session;
}

void cli_begin_cancellable(rn_session *session) {
    session_to_cancel = session;
    cancels_at_once = true;
    cli_catch_interruptions();
}

void cli_end_cancellable(void) {
    cli_native_catch(NULL);
    session_to_cancel = NULL;
    if (caught_signal)
        cli_end_as_interrupted();
}

bool cli_interruption(void) {
    return caught_signal != 0;
}

void cli_end_as_interrupted(void) {
    fflush(NULL);
    cli_native_end_by(caught_signal ? caught_signal : SIGINT);
}

/* ---- Paths ---- */

bool cli_is_separator(char c) {
    return c && strchr(CLI_PATH_SEPARATORS, c);
}

bool cli_path_is_absolute(const char *path) {
    bool has_drive = CLI_WINDOWS && path[0] && path[1] == ':';
    return cli_is_separator(path[has_drive ? 2 : 0]);
}

const char *cli_path_file_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !cli_is_separator(name[-1]) && !(CLI_WINDOWS && name[-1] == ':'))
        name--;
    return name;
}

bool cli_path_exists(const char *path) {
    return cli_path_kind_of(path) != CLI_ABSENT;
}

bool cli_path_is_file(const char *path) {
    return cli_path_kind_of(path) == CLI_FILE;
}

/* The caller frees it. */
static char *beside(const char *path, const char *name) {
    cli_text joined = {0};
    cli_text_printf(&joined, "%.*s%s", (int)(cli_path_file_name(path) - path), path, name);
    return joined.chars;
}

char *cli_path_resolve(const char *path) {
    char *existing = cli_native_resolve(path);
    if (existing)
        return existing;
    char *folder = beside(path, "."), *resolved = cli_native_resolve(folder);
    cli_text joined = {0};
    if (resolved)
        cli_text_printf(&joined, "%s%.*s%s", resolved, *cli_path_file_name(resolved) != '\0',
                        CLI_PATH_SEPARATORS, cli_path_file_name(path));
    else
        cli_text_printf(&joined, "%s", path);
    free(folder);
    free(resolved);
    return joined.chars;
}

bool cli_paths_are_one_file(const char *a, const char *b) {
    if (!a || !b)
        return false;
    char *first = cli_path_resolve(a), *second = cli_path_resolve(b);
    bool same = strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

const void *cli_plugin_find(const char *path, const char *symbol, cli_label *out_reason) {
    char *program = cli_path_resolve(cli_native_program()), *plugin = beside(program, path);
    cli_text reason = {0};
    /* Global, because a library that it needs may open plugins of its own. */
    void *library = cli_library_open(cli_path_exists(plugin) ? plugin : cli_path_file_name(plugin),
                                     true, &reason);
    const void *found = library ? cli_library_symbol(library, symbol) : NULL;
    if (library)
        cli_text_printf(&reason, "%s lacks the symbol %s", path, symbol);
    if (!found)
        *out_reason = cli_label_printf("%s", reason.chars);
    free(reason.chars);
    free(plugin);
    free(program);
    return found;
}

/* ---- Writing ---- */

int cli_path_check_writable(const char *path) {
    cli_path_kind kind = cli_path_kind_of(path);
    if (kind == CLI_FOLDER)
        return EISDIR;
    if (kind == CLI_ABSENT ? errno != ENOENT : !cli_native_may_write(path, false))
        return errno;
    if (kind == CLI_DEVICE)
        return 0;
    char *target = cli_path_resolve(path), *folder = beside(target, ".");
    int error = cli_native_may_write(folder, true) ? 0 : errno;
    free(target);
    free(folder);
    return error;
}

static int write_and_close(FILE *file, const void *bytes, size_t size, bool sync) {
    if (!file)
        return errno;
    bool written = fwrite(bytes, 1, size, file) == size && fflush(file) == 0 &&
                   (!sync || cli_native_sync(file));
    int error = written ? 0 : errno;
    return fclose(file) != 0 && !error ? errno : error;
}

int cli_file_append(FILE *file, const void *bytes, size_t size) {
    long before = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    int error = fwrite(bytes, 1, size, file) == size ? 0 : errno;
    if (error && before >= 0)
        cli_native_truncate(file, before);
    return error;
}

int cli_file_replace(const char *path, const void *bytes, size_t size) {
    if (cli_path_exists(path) && !cli_path_is_file(path))
        return write_and_close(fopen(path, "wb"), bytes, size, false);

    cli_label name =
        cli_label_printf(".runnel-%ld-%.0f.tmp", cli_process_id(), cli_seconds() * 1e6);
    char *target = cli_path_resolve(path), *draft = beside(target, name.text);
    FILE *file = cli_native_create(draft, target);
    bool created = file != NULL;
    int error = write_and_close(file, bytes, size, true);
    if (!error && !cli_native_rename(draft, target))
        error = errno;
    if (error && created)
        remove(draft);
    free(draft);
    free(target);
    return error;
}
