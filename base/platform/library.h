/* Shared libraries: where the system keeps them, whether a file is one, and loading it. */
#ifndef RN_BASE_PLATFORM_LIBRARY_H
#define RN_BASE_PLATFORM_LIBRARY_H

#include "base/platform/file.h"

/* ---- Looking, which loads nothing ---- */

/* The variable that lists folders for the system to search. */
#if defined(_WIN32)
#define RN_SYSTEM_LIBRARY_VARIABLE "PATH"
#elif defined(__APPLE__)
#define RN_SYSTEM_LIBRARY_VARIABLE "DYLD_LIBRARY_PATH"
#else
#define RN_SYSTEM_LIBRARY_VARIABLE "LD_LIBRARY_PATH"
#endif

/* Whether it leads to a regular file, which can be read to its end. */
bool rn_path_is_file(const char *path);

/* These add to a list, with strings from the arena. A `file` may be a pattern. */

/* The names in a folder, but for hidden ones. A folder that cannot be read has none. */
rn_status rn_folder_names(rn_arena *arena, const char *folder, rn_names *names);
/* The paths of the libraries called `file` that this process has loaded. */
rn_status rn_shared_loaded_paths(rn_arena *arena, const char *file, rn_names *paths);
/* Where the system would look for `file` on this program's account: on Windows, beside it. */
rn_status rn_shared_program_paths(rn_arena *arena, const char *file, rn_names *paths);
/* Where a system installed under `root`, which is "" for this one, would look for `file` among its
 * own. The files need not exist. */
rn_status rn_shared_system_paths(rn_arena *arena, const char *root, const char *file,
                                 rn_names *paths);
/* The absolute path with every link followed, or NULL in *out if nothing is there. */
rn_status rn_path_resolve(rn_arena *arena, const char *path, const char **out);

typedef enum rn_shared_flaw {
    RN_SHARED_SOUND,
    RN_SHARED_UNREADABLE,
    RN_SHARED_EMPTY,
    RN_SHARED_NOT_A_LIBRARY,
    RN_SHARED_WRONG_CLASS, /* 32-bit in a 64-bit process, or the reverse */
    RN_SHARED_WRONG_MACHINE,
    RN_SHARED_TRUNCATED
} rn_shared_flaw;

/* Reads the file's headers. The system's loader misnames some of these flaws, and is killed by the
 * last. */
rn_shared_flaw rn_shared_inspect(const char *path);
/* "the file is empty" and so on. */
const char *rn_shared_flaw_text(rn_shared_flaw flaw);

/* ---- Loading ---- */

typedef struct rn_shared rn_shared;
typedef void rn_function(void);

/* `path` is absolute, so that nothing is searched. A failure names a dependency that is missing. */
rn_status rn_shared_load(const char *path, rn_shared **out);
/* NULL if there is no such symbol. */
rn_function *rn_shared_function(rn_shared *shared, const char *name);
void rn_shared_unload(rn_shared *shared);

#endif
