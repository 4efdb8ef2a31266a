/* The option `dump`: writes each generated kernel's whole source to a file, for people to read. */
#include "devices/cuda/codegen/dump.h"

#include <string.h>

#include "base/platform/file.h"

/* The kernel "NVRTC pooling gradient" gives pooling-gradient-HASH.cu. */
static rn_label file_name(const rn_cuda_jit *jit) {
    rn_fingerprint hash = {0};
    rn_fingerprint_add(&hash, jit->source.chars, jit->source.length);
    rn_label name =
        rn_label_printf("%s-%016llx.cu", strchr(jit->name, ' ') + 1, (unsigned long long)hash.low);
    for (char *space = name.text; (space = strchr(space, ' '));)
        *space = '-';
    return name;
}

/* Many kernels of a plan have the same source, and reading a file is cheaper than syncing one. */
static bool file_holds(const char *path, rn_bytes source) {
    rn_blob *file;
    if (rn_blob_read(path, &file))
        return false;
    bool is_same = file->size == source.size && memcmp(file->bytes, source.data, source.size) == 0;
    rn_blob_release(file);
    return is_same;
}

static rn_status write_source(const char *folder, const rn_cuda_jit *jit, rn_arena *arena) {
    rn_bytes source = {jit->source.chars, jit->source.length};
    const char *path = rn_path_join(arena, folder, file_name(jit).text);
    if (!path)
        return rn_out_of_memory();
    if (file_holds(path, source))
        return RN_OK;
    RN_TRY(rn_folder_create(folder));
    return rn_file_replace(path, &source, 1);
}

rn_status rn_cuda_dump(const char *folder, const rn_cuda_jit *jit) {
    rn_arena arena = {0};
    rn_status status = write_source(folder, jit, &arena);
    rn_arena_release(&arena);
    return rn_annotate(status, "writing a kernel's source for the option 'dump'");
}
