/* The routes of matrix products. */
#include <limits.h>

#include "devices/cuda/engine.h"
#include "devices/cuda/libraries/gemm.h"

static bool gemm_takes(const rn_cuda_card *card, const rn_kernel_desc *desc) {
    const rn_matmul_desc *p = &desc->matmul;
    rn_dtype dtype = desc->operands[0].dtype;
    if (desc->code_length || (dtype == RN_BF16 && card->capability < RN_CUDA_AMPERE))
        return false;
    /* cuBLAS takes ints. None is negative, so their bitwise OR fits only if all of them do. */
    return rn_dtype_in(dtype, RN_FLOATS) &&
           (p->m | p->n | p->k | p->a.leading | p->b.leading) <= INT_MAX;
}

static void outline_gemm(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel) {
    rn_gemm_batches batches = rn_gemm_batches_of(&desc->matmul);
    kernel->launches = rn_shape_count(&batches.calls);
    if (card->tf32 && desc->operands[0].dtype == RN_F32)
        kernel->name = "cuBLAS gemm (TF32)";
}

const rn_cuda_route rn_cuda_gemm_route = {.name = "cuBLAS gemm",
                                          .takes = gemm_takes,
                                          .needs = RN_LIBRARY_CUBLAS,
                                          .engine = &rn_cublas_engine,
                                          .outline = outline_gemm};

static const rn_cuda_route tiled = RN_CUDA_GENERATED("matmul", rn_cuda_generate_matmul);

rn_cuda_routes rn_cuda_matmul_routes = {&rn_cuda_gemm_route, &tiled, NULL};
