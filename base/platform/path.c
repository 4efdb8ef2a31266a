/* Manipulating paths as text, in this system's notation. Nothing here touches a file. */
#include <string.h>

#include "base/platform/native.h"
#include "base/platform/system.h"

static bool is_separator(char c) {
    return c && strchr(RN_PATH_SEPARATORS, c);
}

static size_t past_part(const char *path, size_t at) {
    at += strcspn(path + at, RN_PATH_SEPARATORS);
    return at + (path[at] != '\0');
}

size_t rn_path_root_length(const char *path) {
    if (RN_WINDOWS && path[0] && path[1] == ':')
        return 2 + (size_t)is_separator(path[2]);
    if (RN_WINDOWS && is_separator(path[0]) && is_separator(path[1]))
        return past_part(path, past_part(path, 2));
    return is_separator(path[0]);
}

/* "C:x" has a root but is not absolute, because it starts at the drive's current folder. */
bool rn_path_is_absolute(const char *path) {
    return is_separator(path[0]) || rn_path_root_length(path) > strlen("C:");
}

char *rn_path_join(rn_arena *arena, const char *folder, const char *path) {
    if (!*folder || rn_path_root_length(path))
        return rn_arena_printf(arena, "%s", path);
    int gap = *rn_path_file_name(folder) != '\0';
    return rn_arena_printf(arena, "%s%.*s%s", folder, gap, RN_PATH_SEPARATORS, path);
}

char *rn_path_folder(rn_arena *arena, const char *path) {
    size_t length = (size_t)(rn_path_file_name(path) - path);
    if (length > rn_path_root_length(path))
        length--;
    return rn_arena_printf(arena, "%.*s", (int)length, path);
}

const char *rn_path_file_name(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !is_separator(name[-1]) && !(RN_WINDOWS && name[-1] == ':'))
        name--;
    return name;
}

char *rn_path_temporary(rn_arena *arena, const char *path) {
    return rn_arena_printf(arena, "%.*s.runnel-%llx.tmp", (int)(rn_path_file_name(path) - path),
                           path, (unsigned long long)rn_system_entropy());
}

rn_status rn_path_split_list(rn_arena *arena, const char *list, rn_names *entries) {
    while (list && *list) {
        size_t length = strcspn(list, RN_WINDOWS ? ";" : ":");
        size_t quotes = RN_WINDOWS && length > 2 && list[0] == '"' && list[length - 1] == '"';
        if (length)
            RN_TRY(rn_names_add(entries, rn_arena_printf(arena, "%.*s", (int)(length - 2 * quotes),
                                                         list + quotes)));
        list += length + (list[length] != '\0');
    }
    return RN_OK;
}

rn_status rn_names_add(rn_names *names, const char *name) {
    if (!name)
        return rn_out_of_memory();
    return RN_PUSH(*names, name);
}

static int fold_case(char c) {
    return RN_WINDOWS && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool same_start(const char *a, const char *b, size_t length) {
    while (length && fold_case(a[length - 1]) == fold_case(b[length - 1]))
        length--;
    return !length;
}

bool rn_name_matches(const char *name, const char *pattern) {
    size_t head = strcspn(pattern, "*"), length = strlen(name);
    if (!pattern[head])
        return length == head && same_start(name, pattern, head);
    size_t tail = strlen(pattern + head + 1);
    return length >= head + tail && same_start(name, pattern, head) &&
           same_start(name + length - tail, pattern + head + 1, tail);
}
