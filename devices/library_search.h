/* Finds every copy of a library, best first, and loads none. */
#ifndef RN_DEVICES_LIBRARY_SEARCH_H
#define RN_DEVICES_LIBRARY_SEARCH_H

#include "base/platform/library.h"

/* Where to look. The current directory is never searched: a variable's empty and relative entries
 * are passed over. */
#define RN_ALREADY_LOADED "this process" /* the origin of a copy that is loaded already */

typedef struct rn_search {
    /* Folders, separated as in PATH, to search and then no others. If NULL, a copy that is already
     * loaded comes first, then the system's path, then `places`. */
    const char *only_in;
    /* Patterns for folders, ending with NULL; or NULL. One may start with a $VARIABLE that lists
     * folders, and each later part may hold one '*', which tries the highest version first. */
    const char *const *places;
    /* The folder that stands for "/" in the system's path and in `places`; or NULL. */
    const char *root;
    bool system_only; /* without `only_in`, nothing is searched but Windows' System32 */
} rn_search;

typedef struct rn_library_file {
    const char *path;      /* absolute, and ends in the name that was asked for */
    const char *real_path; /* with links followed; no two candidates of one name share one */
    const char *origin;    /* what led to it: "library_path", "$CUDA_HOME/lib64" */
} rn_library_file;

typedef RN_LIST(rn_library_file) rn_library_files;

/* Adds the files called `file`. Strings come from the arena. If `file` holds a '*', links that lead
 * nowhere are added too, with no real_path. */
rn_status rn_search_find(const rn_search *search, const char *file, rn_arena *arena,
                         rn_library_files *found);
/* Likewise for the files that match a whole path, written as those of `places` are. */
rn_status rn_search_match(const char *pattern, rn_arena *arena, rn_library_files *found);
/* Adds the paths that a pattern such as those of `places` stands for. They need not exist. */
rn_status rn_search_expand(const char *pattern, rn_arena *arena, rn_names *paths);
/* Likewise for one part of a pattern, inside `folder`. */
rn_status rn_search_folder(const char *folder, const char *part, rn_arena *arena, rn_names *paths);

#endif
