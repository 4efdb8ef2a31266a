/* What NVIDIA's real compiler makes of a generated kernel. */
#ifndef RN_TESTS_CUDA_MACHINE_CODE_H
#define RN_TESTS_CUDA_MACHINE_CODE_H

#include "devices/cuda/codegen/compiler.h"

/* The greatest of each figure over the module's kernels. */
typedef struct machine_code {
    int registers;
    int stack_bytes;             /* spills, and arrays that could not stay in registers */
    int load_bytes, store_bytes; /* the widest accesses to global memory */
    bool uses_f64;
} machine_code;

/* Compiles to a cubin for the registers and the stack, and to PTX for the instructions. */
machine_code inspect_source(const rn_cuda_api *api, const char *source, int capability);

#endif
