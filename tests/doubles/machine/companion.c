/* Finds the libraries that cuBLAS, cuDNN and NVRTC load on their own. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/machine/call.h"
#include "tests/doubles/release.h"

static void *open_in(const char *folder, size_t length, const char *name, int flags) {
    char *path = dbl_format("%.*s/%s", (int)length, folder, name);
    void *library = dlopen(path, RTLD_NOW | flags);
    free(path);
    return library;
}

static void *open_beside(const void *neighbour, const char *name, int flags) {
    Dl_info info;
    const char *slash = neighbour && dladdr(neighbour, &info) ? strrchr(info.dli_fname, '/') : NULL;
    return slash ? open_in(info.dli_fname, (size_t)(slash - info.dli_fname), name, flags) : NULL;
}

static void *open_companion(const char *name, const void *neighbour) {
    /* A process of tests may have loaded two releases whose files have the same names. */
    void *library = open_beside(neighbour, name, RTLD_NOLOAD);
    if (!library)
        library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    for (const char *folder = getenv("LD_LIBRARY_PATH"); !library && folder && *folder;) {
        size_t length = strcspn(folder, ":");
        library = open_in(folder, length, name, 0);
        folder += length + (folder[length] == ':');
    }
    return library ? library : open_beside(neighbour, name, 0);
}

const dbl_release *dbl_companion(const char *name, const void *neighbour) {
    static dbl_release found;
    void *library = open_companion(name, neighbour);
    if (!library)
        return NULL;
    const dbl_release *(*release)(void) = dlsym(library, "dbl_exported_release");
    if (release)
        found = *release();
    dlclose(library);
    return release ? &found : NULL;
}
