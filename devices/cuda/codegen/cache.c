/* The cache of compiled kernels on disk: a file for each, named by a hash of what was compiled.
 * It is bounded by size. Reading an entry touches it, and the least recently used go first. */
#include "devices/cuda/codegen/cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/platform/library.h"
#include "base/platform/system.h"

/* A file is this header and then the image. The checksum covers the key too, so an entry that has
 * been renamed counts as damaged. */
typedef struct header {
    char magic[16];
    rn_fingerprint checksum;
} header;

static header header_of(rn_fingerprint key, const void *image, size_t size) {
    header made = {"runnel kernel 1", key};
    rn_fingerprint_add_int(&made.checksum, (int64_t)size);
    rn_fingerprint_add(&made.checksum, image, size);
    return made;
}

/* Returns NULL if there is to be no cache. */
static const char *cache_folder(const rn_device_config *config, rn_arena *arena) {
    static const struct {
        const char *variable, *below;
    } homes[] = {
        {"XDG_CACHE_HOME", "runnel"}, {"HOME", ".cache/runnel"}, {"LOCALAPPDATA", "runnel"}};
    if (config->cache_dir)
        return strcmp(config->cache_dir, "off") == 0 ? NULL : config->cache_dir;
    for (size_t i = 0; i < RN_COUNT(homes); i++) {
        const char *home;
        if (rn_system_variable(arena, homes[i].variable, &home))
            return NULL;
        if (home && rn_path_is_absolute(home))
            return rn_path_join(arena, home, homes[i].below);
    }
    return NULL;
}

static const char *entry_path(const char *folder, rn_fingerprint key, rn_arena *arena) {
    rn_label name = rn_label_printf("%016llx%016llx.kernel", (unsigned long long)key.high,
                                    (unsigned long long)key.low);
    return folder ? rn_path_join(arena, folder, name.text) : NULL;
}

static bool is_sound(const rn_blob *entry, rn_fingerprint key) {
    if (entry->size <= sizeof(header))
        return false;
    header wanted = header_of(key, entry->bytes + sizeof wanted, entry->size - sizeof wanted);
    return memcmp(entry->bytes, &wanted, sizeof wanted) == 0;
}

bool rn_cuda_cache_read(const rn_device_config *config, rn_fingerprint key, rn_cuda_image *out) {
    rn_arena arena = {0};
    const char *path = entry_path(cache_folder(config, &arena), key, &arena);
    rn_blob *entry = NULL;
    *out = (rn_cuda_image){0};
    if (path && rn_blob_read(path, &entry) == RN_OK) {
        if (is_sound(entry, key)) {
            out->size = entry->size - sizeof(header);
            out->bytes = rn_alloc(out->size);
            if (out->bytes)
                memcpy(out->bytes, entry->bytes + sizeof(header), out->size);
            rn_file_touch(path);
        } else {
            rn_log(&config->logger, RN_LOG_INFO, "Rebuilding %s, which is damaged", path);
        }
        rn_blob_release(entry);
    }
    rn_arena_release(&arena);
    return out->bytes != NULL;
}

void rn_cuda_cache_write(const rn_device_config *config, rn_fingerprint key, rn_cuda_image image) {
    rn_arena arena = {0};
    const char *folder = cache_folder(config, &arena), *path = entry_path(folder, key, &arena);
    header head = header_of(key, image.bytes, image.size);
    rn_bytes parts[] = {{&head, sizeof head}, {image.bytes, image.size}};
    if (path && (rn_folder_create(folder) || rn_file_replace(path, parts, RN_COUNT(parts))))
        rn_log(&config->logger, RN_LOG_INFO, "A compiled kernel is not cached: %s",
               rn_error_message());
    rn_arena_release(&arena);
}

/* ---- Trimming ---- */

/* A kernel takes tens of kilobytes, so this is room for some thousands. */
enum { MAX_CACHE_BYTES = 128 << 20, DISK_BLOCK = 4096 };

typedef struct entry_file {
    const char *path;
    rn_file_stamp stamp;
} entry_file;

typedef RN_LIST(entry_file) entry_files;

/* The folder is the user's choice, and may hold other files. */
static bool is_entry_name(const char *name) {
    size_t digits = strspn(name, "0123456789abcdef");
    return digits == 2 * sizeof(rn_fingerprint) && strcmp(name + digits, ".kernel") == 0;
}

static rn_status list_entries(const char *folder, rn_arena *arena, entry_files *entries) {
    rn_names names = {0};
    rn_status status = rn_folder_names(arena, folder, &names);
    for (size_t i = 0; !status && i < names.count; i++) {
        entry_file entry = {.path = rn_path_join(arena, folder, names.items[i])};
        if (entry.path && is_entry_name(names.items[i]) &&
            rn_file_stamp_of(entry.path, &entry.stamp))
            status = RN_PUSH(*entries, entry);
    }
    rn_free(names.items);
    return status;
}

static int newest_first(const void *left, const void *right) {
    const entry_file *a = left, *b = right;
    return (a->stamp.modified < b->stamp.modified) - (a->stamp.modified > b->stamp.modified);
}

void rn_cuda_cache_trim(const rn_device_config *config) {
    rn_arena arena = {0};
    entry_files entries = {0};
    const char *folder = cache_folder(config, &arena);
    if (folder && list_entries(folder, &arena, &entries) == RN_OK && entries.count) {
        qsort(entries.items, entries.count, sizeof *entries.items, newest_first);
        uint64_t total = 0;
        for (size_t i = 0; i < entries.count; i++) {
            total += rn_align_up((size_t)entries.items[i].stamp.size, DISK_BLOCK);
            if (total > MAX_CACHE_BYTES)
                rn_file_remove(entries.items[i].path);
        }
    }
    rn_free(entries.items);
    rn_arena_release(&arena);
}
