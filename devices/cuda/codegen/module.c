/* JIT compilation: loads generated source onto a GPU as a module.
 *
 * A module is looked for among those already loaded, then in the cache on disk, and only then
 * compiled by NVRTC. */
#include "devices/cuda/codegen/module.h"

#include <string.h>

#include "base/platform/system.h"
#include "devices/cuda/codegen/cache.h"
#include "devices/cuda/codegen/dump.h"
#include "devices/cuda/lock.h"

typedef struct module {
    rn_fingerprint key;
    rn_cu_module *handle;
} module;

/* ---- Modules ---- */

static void add_text(rn_fingerprint *fingerprint, const char *text) {
    rn_fingerprint_add(fingerprint, text, strlen(text) + 1);
}

static rn_fingerprint key_of(const rn_cuda_gpu *gpu, const char *source, rn_cuda_target target) {
    const rn_library_attempt *compiler = gpu->backend->loader.libraries[RN_NVRTC].current;
    rn_fingerprint key = {0};
    add_text(&key, compiler->file.real_path);
    add_text(&key, compiler->version);
    rn_cuda_target_fingerprint(target, &key);
    add_text(&key, source);
    return key;
}

static void unload(const rn_cuda_gpu *gpu, const module *m) {
    rn_cuda_lock();
    gpu->api->cuModuleUnload(m->handle);
    rn_cuda_unlock(RN_OK);
}

/* An entry that the driver refuses is treated as missing, so it is compiled and written again. */
static bool load_cached(rn_cuda_gpu *gpu, module *m) {
    rn_cuda_image image;
    if (gpu->checking_library || !rn_cuda_cache_read(gpu->config, m->key, &image))
        return false;
    bool loaded = gpu->api->cuModuleLoadData(&m->handle, image.bytes) == 0;
    rn_free(image.bytes);
    return loaded;
}

static rn_status load_compiled(rn_cuda_gpu *gpu, const rn_cuda_jit *jit, rn_cuda_target target,
                               module *m) {
    rn_cuda_image image;
    double start = rn_system_seconds();
    RN_TRY(rn_cuda_compile(gpu->api, rn_text_chars(&jit->source), target, &image));
    rn_log(&gpu->config->logger, RN_LOG_DEBUG, "Compiled %s to %s for sm_%d in %d ms", jit->name,
           target.ptx ? "PTX" : "a cubin", target.capability,
           (int)(1e3 * (rn_system_seconds() - start)));
    rn_status status = RN_CUDA_CALL(gpu->api, cuModuleLoadData, &m->handle, image.bytes);
    if (!status && !gpu->checking_library)
        rn_cuda_cache_write(gpu->config, m->key, image);
    rn_free(image.bytes);
    return status;
}

static rn_status add_module(rn_cuda_gpu *gpu, const rn_cuda_jit *jit, rn_cuda_target target,
                            module *m) {
    if (!load_cached(gpu, m))
        RN_TRY(load_compiled(gpu, jit, target, m));
    rn_status status = rn_map_put(&gpu->modules, &m->key, sizeof m->key, m);
    if (status)
        unload(gpu, m);
    return status;
}

static rn_status find_module(rn_cuda_gpu *gpu, const rn_cuda_jit *jit, rn_cu_module **out) {
    rn_cuda_target target;
    RN_TRY(rn_cuda_choose_target(gpu->api, gpu->base.info.compute_capability, &target));
    rn_fingerprint key = key_of(gpu, rn_text_chars(&jit->source), target);
    module *m = rn_map_get(&gpu->modules, &key, sizeof key);
    if (!m) {
        m = rn_arena_copy(&gpu->backend->arena, &(module){key, NULL}, 1, sizeof *m);
        if (!m)
            return RN_OUT_OF_MEMORY;
        RN_TRY(add_module(gpu, jit, target, m));
    }
    *out = m->handle;
    return RN_OK;
}

void rn_cuda_modules_release(rn_cuda_gpu *gpu) {
    if (gpu->modules.count && rn_cuda_enter_to_release(gpu)) {
        for (size_t i = 0; i < gpu->modules.capacity; i++) {
            const rn_map_entry *entry = &gpu->modules.entries[i];
            if (entry->key)
                unload(gpu, entry->value);
        }
        rn_cuda_leave(gpu, RN_OK);
    }
    rn_map_release(&gpu->modules);
}

/* ---- JIT kernels ---- */

rn_status rn_cuda_jit_load(rn_cuda_kernel *kernel) {
    rn_cuda_gpu *gpu = kernel->gpu;
    rn_cuda_jit *jit = &kernel->jit;
    rn_cu_module *handle;
    RN_TRY(rn_cuda_generate(jit, kernel->route, &gpu->card, kernel->desc));
    if (gpu->config->dump && !gpu->checking)
        RN_TRY(rn_cuda_dump(gpu->config->dump, jit));
    RN_TRY(find_module(gpu, jit, &handle));
    rn_text_release(&jit->source);
    for (size_t i = 0; i < jit->launches.count; i++) {
        rn_cuda_launch *launch = &jit->launches.items[i];
        RN_CUDA_TRY(gpu->api, cuModuleGetFunction, &launch->function, handle, launch->entry);
    }
    return RN_OK;
}
