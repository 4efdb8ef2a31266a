/* Compiles CUDA source with NVRTC, which needs no GPU. */
#ifndef RN_DEVICES_CUDA_CODEGEN_COMPILER_H
#define RN_DEVICES_CUDA_CODEGEN_COMPILER_H

#include "base/hash.h"
#include "devices/cuda/loader/call.h"

/* What to compile for. A cubin is best, since a driver refuses PTX from an NVRTC newer than itself.
 * PTX is used only for a GPU that is newer than NVRTC, whose driver must then be newer too. */
typedef struct rn_cuda_target {
    int capability;
    bool ptx;
} rn_cuda_target;

/* What cuModuleLoadData takes. Release it with rn_free(image.bytes). */
typedef struct rn_cuda_image {
    char *bytes;
    size_t size;
} rn_cuda_image;

rn_status rn_cuda_choose_target(const rn_cuda_api *api, int capability, rn_cuda_target *out);
/* Adds the options that NVRTC would be given. */
void rn_cuda_target_fingerprint(rn_cuda_target target, rn_fingerprint *fingerprint);
/* A failure carries the compiler's log. */
rn_status rn_cuda_compile(const rn_cuda_api *api, const char *source, rn_cuda_target target,
                          rn_cuda_image *out);

typedef struct rn_cuda_compilation {
    const char *source;
    rn_cuda_image image; /* empty unless it was compiled */
    double seconds;
} rn_cuda_compilation;

/* Compiles on up to that many threads, the caller's included, and stops at the first failure. The
 * caller releases the images in any case. */
rn_status rn_cuda_compile_all(const rn_cuda_api *api, rn_cuda_target target, int threads,
                              rn_cuda_compilation *items, size_t count);

/* Compiles an empty kernel. */
rn_status rn_cuda_compiler_check(const rn_cuda_api *api);

#endif
