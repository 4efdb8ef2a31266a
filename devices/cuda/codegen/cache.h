/* The cache of compiled kernels on disk. It only saves time, so it never makes a caller fail. */
#ifndef RN_DEVICES_CUDA_CODEGEN_CACHE_H
#define RN_DEVICES_CUDA_CODEGEN_CACHE_H

#include "devices/backend.h"
#include "devices/cuda/codegen/compiler.h"

/* Returns false if the entry is missing or damaged. */
bool rn_cuda_cache_read(const rn_device_config *config, rn_fingerprint key, rn_cuda_image *out);
void rn_cuda_cache_write(const rn_device_config *config, rn_fingerprint key, rn_cuda_image image);
/* Brings the cache back within its bound. Call it after writing. */
void rn_cuda_cache_trim(const rn_device_config *config);

#endif
