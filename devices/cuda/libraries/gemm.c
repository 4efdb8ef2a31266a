/* What cuBLAS and cuBLASLt are told about a product, worked out with no GPU. */
#include "devices/cuda/libraries/gemm.h"

#include <limits.h>

#include "devices/cuda/loader/install.h"
#include "ops/view.h"

enum { A = RN_GEMM_A, B = RN_GEMM_B, C = RN_GEMM_C, MATRICES };

/* The two large sizes are those that cuBLAS's manual recommends, before Hopper and from it. The
 * manual also warns that calls may fail with less than the minimum. */
enum { WORKSPACE = 4 << 20, HOPPER_WORKSPACE = 32 << 20, MIN_WORKSPACE = 16 << 10 };
/* On a small card it takes at most half of the headroom that gpu.c keeps for the libraries. */
enum { WORKSPACE_DIVISOR = 64 };

size_t rn_gemm_workspace_bytes(const rn_cuda_card *card) {
    size_t bytes = (size_t)RN_MIN(card->capability >= RN_CUDA_HOPPER ? HOPPER_WORKSPACE : WORKSPACE,
                                  card->memory_limit / WORKSPACE_DIVISOR);
    return bytes - bytes % MIN_WORKSPACE;
}

rn_cu_enum rn_gemm_type(rn_dtype dtype) {
    static const rn_cu_enum types[] = {[RN_F16] = RN_CUDA_R_16F,
                                       [RN_BF16] = RN_CUDA_R_16BF,
                                       [RN_F32] = RN_CUDA_R_32F,
                                       [RN_F64] = RN_CUDA_R_64F};
    return types[dtype];
}

rn_cu_enum rn_gemm_compute_type(const rn_cuda_card *card, rn_dtype dtype) {
    if (dtype == RN_F32 && card->tf32)
        return RN_CUBLAS_COMPUTE_32F_FAST_TF32;
    return dtype == RN_F64 ? RN_CUBLAS_COMPUTE_64F : RN_CUBLAS_COMPUTE_32F;
}

bool rn_gemm_takes(const rn_cuda_card *card, rn_dtype dtype, const rn_matmul_desc *p) {
    if (dtype == RN_BF16 && card->capability < RN_CUDA_AMPERE)
        return false;
    /* cuBLAS takes ints. None is negative, so their bitwise OR fits only if all of them do. */
    return rn_dtype_in(dtype, RN_FLOATS) &&
           (p->m | p->n | p->k | p->a.leading | p->b.leading) <= INT_MAX;
}

/* Gives cuBLAS the longest batch axis without negative strides, which it does not promise to take.
 */
static void batch_longest_axis(rn_gemm_batches *gemm) {
    int best = -1;
    gemm->count = 1;
    for (int axis = 0; axis < gemm->calls.rank; axis++) {
        int64_t size = gemm->calls.dims[axis];
        bool forward = gemm->views[A].strides[axis] >= 0 && gemm->views[B].strides[axis] >= 0;
        if (forward && size > gemm->count && size <= INT_MAX) {
            best = axis;
            gemm->count = (int)size;
        }
    }
    if (best < 0)
        return;
    for (int i = 0; i < MATRICES; i++)
        gemm->strides[i] = gemm->views[i].strides[best];
    gemm->calls.dims[best] = 1;
}

rn_gemm_batches rn_gemm_batches_of(const rn_matmul_desc *product) {
    rn_matmul_desc folded = *product;
    rn_matmul_fold_batch(&folded, INT_MAX);
    rn_gemm_batches batches = {
        .m = (int)folded.m,
        .calls = folded.batch,
        .views = {folded.a.batches, folded.b.batches, rn_view_dense(&folded.batch)}};
    for (int axis = 0; axis < folded.batch.rank; axis++)
        batches.views[C].strides[axis] *= folded.m * folded.n;
    batch_longest_axis(&batches);
    return batches;
}
