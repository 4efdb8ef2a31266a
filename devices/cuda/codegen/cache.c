/* The cache of compiled kernels on disk: a file for each, named by a hash of what was compiled. */
#include "devices/cuda/codegen/cache.h"

#include <string.h>

#include "base/platform/file.h"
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
