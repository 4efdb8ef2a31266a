/* Checking the paths that a user names, and reading and appending to files through stdio. */
#include "cli/io/files.h"

#include <errno.h>
#include <string.h>

#include "base/platform/file.h"
#include "base/platform/system.h"
#include "cli/io/native.h"

bool cli_path_exists(const char *path) {
    return cli_path_kind_of(path) != CLI_ABSENT;
}

static const char *folder_of(rn_arena *arena, const char *path) {
    const char *folder = cli_require(rn_path_folder(arena, path));
    return *folder ? folder : ".";
}

static const char *resolve_existing(rn_arena *arena, const char *path) {
    const char *resolved;
    if (rn_path_resolve(arena, path, &resolved))
        cli_out_of_memory();
    return resolved;
}

const char *cli_path_resolve(rn_arena *arena, const char *path) {
    const char *resolved = resolve_existing(arena, path);
    if (resolved)
        return resolved;
    const char *folder = resolve_existing(arena, folder_of(arena, path));
    return folder ? cli_require(rn_path_join(arena, folder, rn_path_file_name(path))) : path;
}

bool cli_paths_are_one_file(const char *a, const char *b) {
    rn_arena arena = {0};
    bool same = a && b && strcmp(cli_path_resolve(&arena, a), cli_path_resolve(&arena, b)) == 0;
    rn_arena_release(&arena);
    return same;
}

/* A file is replaced by a rename, so its folder must be writable too. */
int cli_path_check_writable(const char *path) {
    cli_path_kind kind = cli_path_kind_of(path);
    if (kind == CLI_FOLDER)
        return EISDIR;
    if (kind == CLI_ABSENT ? errno != ENOENT : !cli_native_may_write(path, false))
        return errno;
    if (kind == CLI_DEVICE)
        return 0;
    rn_arena arena = {0};
    const char *folder = folder_of(&arena, cli_path_resolve(&arena, path));
    int error = cli_native_may_write(folder, true) ? 0 : errno;
    rn_folder_clear_temporaries(folder);
    rn_arena_release(&arena);
    return error;
}

cli_status cli_read_file(const char *path, rn_text *bytes) {
    enum { CHUNK = 1 << 16 };
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rb");
    if (!file)
        return cli_fail("cannot read %s: %s", path, strerror(errno));
    rn_file_stamp stamp;
    if (!is_stdin && rn_file_stamp_of(path, &stamp) && stamp.size < rn_system_memory()) {
        size_t room = (size_t)stamp.size + CHUNK;
        rn_system_prefer_large_pages(cli_text_reserve(bytes, room), room);
    }
    for (size_t got = CHUNK; got == CHUNK; rn_text_commit(bytes, got))
        got = fread(cli_text_reserve(bytes, CHUNK), 1, CHUNK, file);
    int error = ferror(file) ? errno : 0;
    if (!is_stdin)
        fclose(file);
    return error ? cli_fail("cannot read %s: %s", path, strerror(error)) : CLI_DONE;
}

int cli_file_append(FILE *file, const void *bytes, size_t size) {
    long before = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    int error = fwrite(bytes, 1, size, file) == size ? 0 : errno;
    if (error && before >= 0)
        cli_native_truncate(file, before);
    return error;
}
