/* A scratch folder in which a test lays out an install. */
#define _XOPEN_SOURCE 700 /* nftw */
#include "tests/cuda/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/platform/library.h"
#include "tests/support/check.h"

static rn_arena arena;
static const char *root;

int folder_set_up(void **state) {
    const char *temporary = getenv("TMPDIR");
    char *made = rn_path_join(&arena, temporary ? temporary : "/tmp", "runnel-cuda-XXXXXX");
    if (!made || !mkdtemp(made) || rn_path_resolve(&arena, made, &root))
        return -1;
    return chdir(root);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return remove(path);
}

int folder_tear_down(void **state) {
    int failed = chdir("/") || nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    rn_arena_release(&arena);
    return -failed;
}

const char *folder_path(const char *name) {
    const char *path = rn_path_join(&arena, root, name);
    require(path);
    return path;
}

void folder_write(const char *name, const void *bytes, size_t size) {
    const char *path = folder_path(name);
    assert_ok(rn_folder_create(rn_path_folder(&arena, path)));
    unlink(path); /* it may be loaded */
    FILE *file = fopen(path, "wb");
    require(file);
    bool written = fwrite(bytes, 1, size, file) == size;
    require(fclose(file) == 0 && written);
}

void folder_copy(const char *name, const char *from, size_t most) {
    rn_blob *blob;
    assert_ok(rn_blob_read(from, &blob));
    folder_write(name, blob->bytes, RN_MIN(most, blob->size));
    rn_blob_release(blob);
}

void folder_copy_all(const char *name, const char *from) {
    rn_names files = {0};
    assert_ok(rn_folder_names(&arena, from, &files));
    for (size_t i = 0; i < files.count; i++)
        folder_copy(rn_path_join(&arena, name, files.items[i]),
                    rn_path_join(&arena, from, files.items[i]), SIZE_MAX);
    rn_free(files.items);
}

void folder_patch(const char *name, long offset, int byte) {
    FILE *file = fopen(folder_path(name), "r+b");
    require(file);
    bool written = fseek(file, offset, SEEK_SET) == 0 && fputc(byte, file) == byte;
    require(fclose(file) == 0 && written);
}

void folder_remove(const char *name) {
    require(unlink(folder_path(name)) == 0);
}
