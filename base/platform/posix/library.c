/* Finding and loading shared libraries on POSIX systems. */
#define _GNU_SOURCE /* dl_iterate_phdr */
#include "base/platform/library.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#ifdef __ELF__
#include <link.h>
#elif defined(__APPLE__)
#include <mach-o/dyld.h>
#endif

#include "base/platform/posix/signals.h"

bool rn_path_is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

rn_status rn_folder_names(rn_arena *arena, const char *folder, rn_names *names) {
    DIR *listing = opendir(folder);
    if (!listing)
        return RN_OK;
    rn_status status = RN_OK;
    for (const struct dirent *entry; !status && (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            status = rn_names_add(names, rn_arena_printf(arena, "%s", entry->d_name));
    closedir(listing);
    return status;
}

rn_status rn_path_resolve(rn_arena *arena, const char *path, const char **out) {
    *out = NULL;
    char *resolved = realpath(path, NULL);
    if (!resolved)
        return errno == ENOMEM ? rn_out_of_memory() : RN_OK;
    *out = rn_arena_printf(arena, "%s", resolved);
    free(resolved);
    return *out ? RN_OK : RN_OUT_OF_MEMORY;
}

/* A search for the paths that end in one file name. */
typedef struct path_search {
    rn_arena *arena;
    const char *root, *file;
    rn_names *paths;
} path_search;

static rn_status add_if_matching(const path_search *search, const char *path) {
    if (!rn_path_is_absolute(path) || !rn_name_matches(rn_path_file_name(path), search->file))
        return RN_OK;
    return rn_names_add(search->paths, rn_arena_printf(search->arena, "%s%s", search->root, path));
}

#ifdef __ELF__
static int add_loaded(struct dl_phdr_info *object, size_t size, void *search) {
    (void)size;
    return object->dlpi_name ? (int)add_if_matching(search, object->dlpi_name) : 0;
}
#endif

rn_status rn_shared_loaded_paths(rn_arena *arena, const char *file, rn_names *paths) {
    path_search search = {arena, "", file, paths};
#ifdef __ELF__
    return (rn_status)dl_iterate_phdr(add_loaded, &search);
#elif defined(__APPLE__)
    const char *path;
    for (uint32_t i = 0; (path = _dyld_get_image_name(i)); i++)
        RN_TRY(add_if_matching(&search, path));
    return RN_OK;
#else
    (void)search;
    return RN_OK;
#endif
}

rn_status rn_shared_program_paths(rn_arena *arena, const char *file, rn_names *paths) {
    (void)arena;
    (void)file;
    (void)paths;
    return RN_OK;
}

/* Every version of glibc's ld.so.cache stores its paths as C strings after a table of numbers, so
 * scanning for strings is enough. */
static rn_status add_cached(const path_search *search, const rn_blob *cache) {
    const char *at = (const char *)cache->bytes, *end = at + cache->size;
    for (const char *stop; at < end && (stop = memchr(at, '\0', (size_t)(end - at))); at = stop + 1)
        RN_TRY(add_if_matching(search, at));
    return RN_OK;
}

static const char *const default_folders[] = {
#if defined(__x86_64__)
    "/usr/lib/x86_64-linux-gnu",
#elif defined(__aarch64__)
    "/usr/lib/aarch64-linux-gnu",
#endif
    "/usr/lib64",
    "/lib64",
    "/usr/lib",
    "/lib",
    "/usr/local/lib"};

rn_status rn_shared_system_paths(rn_arena *arena, const char *root, const char *file,
                                 rn_names *paths) {
    const path_search search = {arena, root, file, paths};
    const char *cache_path = rn_arena_printf(arena, "%s/etc/ld.so.cache", root);
    if (!cache_path)
        return RN_OUT_OF_MEMORY;
    rn_blob *cache = NULL;
    rn_status status = rn_blob_read(cache_path, &cache);
    if (!status) {
        status = add_cached(&search, cache);
        rn_blob_release(cache);
    }
    if (status == RN_OUT_OF_MEMORY)
        return status;
    for (size_t i = 0; i < RN_COUNT(default_folders); i++) {
        const char *path = rn_path_join(arena, default_folders[i], file);
        if (!path)
            return rn_out_of_memory();
        RN_TRY(add_if_matching(&search, path));
    }
    return RN_OK;
}

rn_status rn_shared_load(const char *path, rn_shared **out) {
    sigset_t previous = rn_posix_block_signals(); /* OpenBLAS starts threads as it loads */
    /* With lazy binding, an undefined symbol would end the process later instead of failing
     * here. */
    *out = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (*out)
        return RN_OK;
    const char *reason = dlerror();
    return rn_fail(RN_UNAVAILABLE, "%s", reason ? reason : "the system's loader refused it");
}

rn_function *rn_shared_function(rn_shared *shared, const char *name) {
    void *address = dlsym(shared, name);
    rn_function *function;
    memcpy(&function, &address, sizeof function);
    return function;
}

void rn_shared_unload(rn_shared *shared) {
    if (shared)
        dlclose(shared);
}
