/* Shared libraries: where the system keeps them, whether a file is one, and loading it. */
#ifndef RN_BASE_PLATFORM_LIBRARY_H
#define RN_BASE_PLATFORM_LIBRARY_H

#include "base/platform/file.h"

/* ---- Searching and inspecting, which load nothing ---- */

/* The environment variable that holds the system's search path for libraries. */
#if defined(_WIN32)
#define RN_SYSTEM_LIBRARY_VARIABLE "PATH"
#elif defined(__APPLE__)
#define RN_SYSTEM_LIBRARY_VARIABLE "DYLD_LIBRARY_PATH"
#else
#define RN_SYSTEM_LIBRARY_VARIABLE "LD_LIBRARY_PATH"
#endif

/* Returns whether the path leads to a regular file, and not to a folder, a device or a pipe. */
bool rn_path_is_file(const char *path);

/* The next four append to a list, and allocate its strings in the arena. `file` may be a pattern,
 * as in rn_name_matches. */

/* Lists a folder, without its hidden entries. A folder that cannot be read counts as empty. */
rn_status rn_folder_names(rn_arena *arena, const char *folder, rn_names *names);
/* Lists the paths of the libraries named `file` that this process has already loaded. */
rn_status rn_shared_loaded_paths(rn_arena *arena, const char *file, rn_names *paths);
/* Lists where the system would look for `file` for this program in particular. That is the
 * program's folder on Windows, and nowhere on POSIX. */
rn_status rn_shared_program_paths(rn_arena *arena, const char *file, rn_names *paths);
/* Lists where a system installed under `root` would look for `file` by default. `root` is "" for
 * the running system. The files need not exist. */
rn_status rn_shared_system_paths(rn_arena *arena, const char *root, const char *file,
                                 rn_names *paths);
/* Sets *out to the absolute path with every link followed, or to NULL if nothing is there. */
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

/* Checks a file's headers before it is loaded. The system's loader reports some of these flaws
 * misleadingly, and crashes on a truncated file. */
rn_shared_flaw rn_shared_inspect(const char *path);
/* Describes a flaw, such as "the file is empty". */
const char *rn_shared_flaw_text(rn_shared_flaw flaw);

/* ---- Loading ---- */

typedef struct rn_shared rn_shared;
typedef void rn_function(void);

/* An absolute `path` keeps the system from searching. If a dependency is missing, the error names
 * it. */
rn_status rn_shared_load(const char *path, rn_shared **out);
/* Returns NULL if there is no such symbol. */
rn_function *rn_shared_function(rn_shared *shared, const char *name);
void rn_shared_unload(rn_shared *shared);

#endif
