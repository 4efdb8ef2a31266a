/* JIT compilation: loads generated source onto a GPU as a module.
 *
 * A module is looked for among those already loaded, then in the cache on disk, and only then
 * compiled by NVRTC. Those that a plan lacks are gathered in a batch, and compiled in parallel. */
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

/* Takes ownership of a module that has just been loaded. */
static rn_status keep(rn_cuda_gpu *gpu, module loaded) {
    module *m = rn_arena_copy(&gpu->backend->arena, &loaded, 1, sizeof *m);
    rn_status status = m ? rn_map_put(&gpu->modules, &m->key, sizeof m->key, m) : RN_OUT_OF_MEMORY;
    if (status)
        unload(gpu, &loaded);
    return status;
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

/* ---- Batches ---- */

typedef struct rn_cuda_missing {
    rn_fingerprint key;
    const char *name;
} missing;

static rn_status add_missing(rn_cuda_batch *batch, const rn_cuda_jit *jit, rn_fingerprint key) {
    missing *m = RN_NEW(&batch->arena, missing, 1);
    const char *name = rn_arena_printf(&batch->arena, "%s", jit->name);
    const char *source = rn_arena_printf(&batch->arena, "%s", rn_text_chars(&jit->source));
    if (!m || !name || !source)
        return RN_OUT_OF_MEMORY;
    *m = (missing){key, name};
    RN_TRY(rn_map_put(&batch->by_key, &m->key, sizeof m->key, m));
    RN_TRY(RN_PUSH(batch->missing, m));
    return RN_PUSH(batch->compilations, (rn_cuda_compilation){.source = source});
}

rn_status rn_cuda_batch_add(rn_cuda_batch *batch, const rn_cuda_jit *jit, rn_fingerprint *out_key) {
    rn_cuda_gpu *gpu = batch->gpu;
    if (!batch->target.capability)
        RN_TRY(rn_cuda_choose_target(gpu->api, gpu->base.info.compute_capability, &batch->target));
    module m = {.key = key_of(gpu, rn_text_chars(&jit->source), batch->target)};
    *out_key = m.key;
    if (rn_map_get(&gpu->modules, &m.key, sizeof m.key) ||
        rn_map_get(&batch->by_key, &m.key, sizeof m.key))
        return RN_OK;
    return load_cached(gpu, &m) ? keep(gpu, m) : add_missing(batch, jit, m.key);
}

static rn_status load_compiled(const rn_cuda_batch *batch, size_t index) {
    rn_cuda_gpu *gpu = batch->gpu;
    const rn_cuda_compilation *compiled = &batch->compilations.items[index];
    module m = {.key = batch->missing.items[index]->key};
    rn_log(&gpu->config->logger, RN_LOG_DEBUG, "Compiled %s to %s for sm_%d in %d ms",
           batch->missing.items[index]->name, batch->target.ptx ? "PTX" : "a cubin",
           batch->target.capability, (int)(1e3 * compiled->seconds));
    /* A check that ran while the batch was being gathered may have needed the same module. */
    if (rn_map_get(&gpu->modules, &m.key, sizeof m.key))
        return RN_OK;
    RN_CUDA_TRY(gpu->api, cuModuleLoadData, &m.handle, compiled->image.bytes);
    if (!gpu->checking_library)
        rn_cuda_cache_write(gpu->config, m.key, compiled->image);
    return keep(gpu, m);
}

static rn_status compile_and_load(rn_cuda_batch *batch) {
    const rn_cuda_gpu *gpu = batch->gpu;
    int threads = gpu->config->threads ? gpu->config->threads : rn_system_processors();
    RN_TRY(rn_cuda_compile_all(gpu->api, batch->target, threads, batch->compilations.items,
                               batch->compilations.count));
    for (size_t i = 0; i < batch->compilations.count; i++)
        RN_TRY(load_compiled(batch, i));
    if (!gpu->checking_library)
        rn_cuda_cache_trim(gpu->config);
    return RN_OK;
}

rn_status rn_cuda_batch_finish(rn_cuda_batch *batch, rn_status status) {
    if (!status && batch->compilations.count)
        status = compile_and_load(batch);
    for (size_t i = 0; i < batch->compilations.count; i++)
        rn_free(batch->compilations.items[i].image.bytes);
    rn_free(batch->compilations.items);
    rn_free(batch->missing.items);
    rn_map_release(&batch->by_key);
    rn_arena_release(&batch->arena);
    return status;
}

static rn_status find_module(rn_cuda_gpu *gpu, const rn_cuda_jit *jit, rn_cu_module **out) {
    rn_cuda_batch batch = {.gpu = gpu};
    rn_fingerprint key;
    RN_TRY(rn_cuda_batch_finish(&batch, rn_cuda_batch_add(&batch, jit, &key)));
    *out = ((const module *)rn_map_get(&gpu->modules, &key, sizeof key))->handle;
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
