/* The option `dump`: writes each generated kernel's whole source to a file, for people to read. */
#ifndef RN_DEVICES_CUDA_CODEGEN_DUMP_H
#define RN_DEVICES_CUDA_CODEGEN_DUMP_H

#include "devices/cuda/codegen/codegen.h"

/* Writes FOLDER/NAME-HASH.cu, such as elementwise-0123456789abcdef.cu, and creates the folder. The
 * hash is that of the source, so kernels that differ only in their sizes share a file. */
rn_status rn_cuda_dump(const char *folder, const rn_cuda_jit *jit);

#endif
