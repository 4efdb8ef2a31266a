/* rn_library_find: the loader's search and its look at each file, with nothing loaded. */
#include <string.h>

#include "base/library_headers.h"
#include "base/platform/file.h"
#include "devices/cuda/loader/loader.h"
#include "runtime/resources/options.h"

static bool is_dll(const char *path) {
    const char *ending = strrchr(path, '.');
    return ending && rn_equal_ignoring_case(ending, ".dll");
}

static rn_status describe(const rn_library_file *file, rn_arena *arena, rn_file_info *info) {
    *info = (rn_file_info){file->path, file->real_path, file->origin, "", "", ""};
    if (!file->real_path) {
        info->real_path = "";
        info->flaw = "the file is a link that leads nowhere";
        return RN_OK;
    }
    rn_shared_flaw flaw = rn_shared_inspect(file->path);
    rn_library_headers headers = {"", ""};
    rn_blob *blob = NULL;
    rn_status status = RN_OK;
    if (rn_path_is_file(file->path) && rn_blob_map(file->path, &blob) == RN_OK) {
        if (is_dll(file->path))
            flaw = rn_dll_inspect(blob->bytes, blob->size);
        status = rn_library_headers_read(blob->bytes, blob->size, arena, &headers);
        rn_blob_release(blob);
    }
    if (flaw)
        info->flaw = rn_shared_flaw_text(flaw);
    info->own_name = headers.own_name;
    info->needs = headers.needs;
    return status;
}

static rn_status find(const rn_device_config *config, const char *pattern, rn_arena *arena,
                      rn_library_files *found) {
    if (strpbrk(pattern, RN_PATH_SEPARATORS))
        return rn_search_match(pattern, arena, found);
    bool is_driver = rn_name_matches(rn_cuda_installs[RN_DRIVER].files[0].name, pattern);
    rn_search search = rn_cuda_search(config, is_driver ? RN_DRIVER : RN_CUBLAS);
    return rn_search_find(&search, pattern, arena, found);
}

rn_status rn_library_find(const rn_options *options, const char *pattern,
                          rn_file_callback *callback, void *context) {
    RN_REQUIRE(pattern);
    RN_REQUIRE(callback);
    rn_options *resolved;
    RN_TRY(rn_options_resolve(options, &resolved));
    rn_arena arena = {0};
    rn_library_files found = {0};
    rn_status status = find(&resolved->devices, pattern, &arena, &found);
    for (size_t i = 0; !status && i < found.count; i++) {
        rn_file_info info;
        status = describe(&found.items[i], &arena, &info);
        if (!status)
            callback(context, &info);
    }
    rn_free(found.items);
    rn_arena_release(&arena);
    rn_options_free(resolved);
    return status;
}
