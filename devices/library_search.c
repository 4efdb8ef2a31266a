/* Finds every copy of a library, best first, and loads none. */
#include "devices/library_search.h"

#include <stdlib.h>
#include <string.h>

#include "base/platform/system.h"

/* ---- Patterns ---- */

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Puts cuda-12.10 before cuda-12.9. */
static int highest_version_first(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    for (; *a && *a == *b; a++)
        b++;
    size_t a_digits = 0, b_digits = 0;
    while (is_digit(a[a_digits]))
        a_digits++;
    while (is_digit(b[b_digits]))
        b_digits++;
    if (a_digits != b_digits)
        return a_digits > b_digits ? -1 : 1;
    return (unsigned char)*b - (unsigned char)*a;
}

rn_status rn_search_folder(const char *folder, const char *part, rn_arena *arena, rn_names *paths) {
    if (!strchr(part, '*'))
        return rn_names_add(paths, rn_path_join(arena, folder, part));
    rn_names names = {0};
    rn_status status = rn_folder_names(arena, folder, &names);
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, highest_version_first);
    for (size_t i = 0; !status && i < names.count; i++)
        if (rn_name_matches(names.items[i], part))
            status = rn_names_add(paths, rn_path_join(arena, folder, names.items[i]));
    rn_free(names.items);
    return status;
}

/* Replaces each of `paths` by what `part` names inside it. */
static rn_status descend(const char *part, rn_arena *arena, rn_names *paths) {
    rn_names deeper = {0};
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < paths->count; i++)
        status = rn_search_folder(paths->items[i], part, arena, &deeper);
    rn_free(paths->items);
    *paths = deeper;
    return status;
}

/* The first part of a pattern is a root, a variable or a relative folder. */
static rn_status start_paths(const char *part, rn_arena *arena, rn_names *paths) {
    if (*part != '$')
        return rn_names_add(paths, part);
    const char *list;
    RN_TRY(rn_system_variable(arena, part + 1, &list));
    return rn_path_split_list(arena, list, paths);
}

static rn_status expand_into_empty(const char *pattern, rn_arena *arena, rn_names *paths) {
    for (const char *at = pattern; *at; at += strspn(at, RN_PATH_SEPARATORS)) {
        size_t root = at == pattern ? rn_path_root_length(at) : 0;
        size_t length = root ? root : strcspn(at, RN_PATH_SEPARATORS);
        const char *part = rn_arena_printf(arena, "%.*s", (int)length, at);
        if (!part)
            return RN_OUT_OF_MEMORY;
        RN_TRY(at == pattern ? start_paths(part, arena, paths) : descend(part, arena, paths));
        at += length;
    }
    return RN_OK;
}

rn_status rn_search_expand(const char *pattern, rn_arena *arena, rn_names *paths) {
    rn_names all = {0};
    rn_status status = expand_into_empty(pattern, arena, &all);
    for (size_t i = 0; !status && i < all.count; i++)
        if (rn_path_is_absolute(all.items[i]))
            status = RN_PUSH(*paths, all.items[i]);
    rn_free(all.items);
    return status;
}

/* ---- Searching ---- */

typedef struct finder {
    const char *file, *root;
    rn_arena *arena;
    rn_names paths; /* the candidates from the place being searched */
    rn_library_files *found;
} finder;

static bool is_found(const finder *f, const rn_library_file *next) {
    for (size_t i = 0; i < f->found->count; i++) {
        const rn_library_file *old = &f->found->items[i];
        bool is_same = old->real_path && next->real_path ? !strcmp(old->real_path, next->real_path)
                                                         : !strcmp(old->path, next->path);
        if (is_same && !strcmp(rn_path_file_name(old->path), rn_path_file_name(next->path)))
            return true;
    }
    return false;
}

/* Adds those of f->paths that lead to a file not yet found. `are_listed` says that they come from
 * a folder's listing, so that one which leads nowhere is a broken link and is added too. */
static rn_status take_files(finder *f, const char *origin, bool are_listed) {
    for (size_t i = 0; i < f->paths.count; i++) {
        rn_library_file candidate = {.path = f->paths.items[i], .origin = origin};
        RN_TRY(rn_path_resolve(f->arena, candidate.path, &candidate.real_path));
        if ((candidate.real_path || are_listed) && !is_found(f, &candidate))
            RN_TRY(RN_PUSH(*f->found, candidate));
    }
    f->paths.count = 0;
    return RN_OK;
}

/* The same when f->paths holds folders, in each of which the file is looked for. */
static rn_status take_from_folders(finder *f, const char *origin) {
    RN_TRY(descend(f->file, f->arena, &f->paths));
    return take_files(f, origin, strchr(f->file, '*') != NULL);
}

static rn_status search_place(finder *f, const char *pattern) {
    const char *rooted =
        *pattern == '/' ? rn_arena_printf(f->arena, "%s%s", f->root, pattern) : pattern;
    if (!rooted)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_search_expand(rooted, f->arena, &f->paths));
    return take_from_folders(f, pattern);
}

/* Searches the system's folders, after any that f->paths already holds. */
static rn_status search_system(finder *f) {
    const char *origin = "the system's path";
    RN_TRY(rn_shared_system_paths(f->arena, f->root, f->file, &f->paths));
    if (!strchr(f->file, '*'))
        return take_files(f, origin, false);
    for (size_t i = 0; i < f->paths.count; i++)
        if (!(f->paths.items[i] = rn_path_folder(f->arena, f->paths.items[i])))
            return rn_out_of_memory();
    return take_from_folders(f, origin);
}

/* The option may name a relative folder. The current directory is still never searched. */
static rn_status search_only(finder *f, const char *list) {
    const char *current;
    RN_TRY(rn_path_resolve(f->arena, ".", &current));
    RN_TRY(rn_path_split_list(f->arena, list, &f->paths));
    size_t kept = 0;
    for (size_t i = 0; i < f->paths.count; i++) {
        const char *folder = f->paths.items[i];
        if (!rn_path_is_absolute(folder)) {
            RN_TRY(rn_path_resolve(f->arena, folder, &folder));
            if (!folder || (current && strcmp(folder, current) == 0))
                continue;
        }
        f->paths.items[kept++] = folder;
    }
    f->paths.count = kept;
    return take_from_folders(f, "library_path");
}

static rn_status search_usual(finder *f, const char *const *places) {
    /* A copy that is already loaded comes first, since a second would be linked to its companions.
     */
    RN_TRY(rn_shared_loaded_paths(f->arena, f->file, &f->paths));
    RN_TRY(take_files(f, RN_ALREADY_LOADED, false));
    if (!RN_WINDOWS)
        RN_TRY(search_place(f, "$" RN_SYSTEM_LIBRARY_VARIABLE));
    RN_TRY(rn_shared_program_paths(f->arena, f->file, &f->paths));
    RN_TRY(search_system(f));
    if (RN_WINDOWS)
        RN_TRY(search_place(f, "$" RN_SYSTEM_LIBRARY_VARIABLE));
    for (; places && *places; places++)
        RN_TRY(search_place(f, *places));
    return RN_OK;
}

rn_status rn_search_find(const rn_search *search, const char *file, rn_arena *arena,
                         rn_library_files *found) {
    finder f = {.file = file, .root = "", .arena = arena, .found = found};
    if (search->root)
        RN_TRY(rn_path_resolve(arena, search->root, &f.root));
    if (!f.root)
        f.root = search->root;
    else if (strcmp(f.root, "/") == 0)
        f.root = "";
    rn_status status = search->only_in       ? search_only(&f, search->only_in)
                       : search->system_only ? search_system(&f)
                                             : search_usual(&f, search->places);
    rn_free(f.paths.items);
    return status;
}

rn_status rn_search_match(const char *pattern, rn_arena *arena, rn_library_files *found) {
    finder f = {.file = rn_path_file_name(pattern), .root = "", .arena = arena, .found = found};
    const char *folder = rn_path_folder(arena, pattern);
    rn_status status = folder ? search_place(&f, folder) : rn_out_of_memory();
    rn_free(f.paths.items);
    return status;
}
