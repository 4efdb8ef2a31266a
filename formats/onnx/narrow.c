/* ONNX Runtime's product by weights of a few bits. Its defs are in narrow.rnl. */
#include "formats/onnx/expansion.h"

/* What g_idx, which names the block of each of the input's columns, does to the blocks. GPTQ's
 * "act order" only reorders the columns, so its weights can stay narrow. */
typedef enum grouping { IN_ORDER, REORDERED, SCATTERED } grouping;

enum { ACCURACY_OF_8_BITS = 4 };

static grouping grouping_of(rn_onnx_call *n, int64_t k, int64_t block_size) {
    const rn_value *g_idx = rn_onnx_tensor_argument(n, "g_idx");
    if (!g_idx)
        return IN_ORDER;
    if (!g_idx->data || g_idx->dtype != RN_I32 || rn_shape_count(&g_idx->shape) < k)
        return SCATTERED;
    int64_t blocks = (k - 1) / block_size + 1, *counts = RN_NEW(n->b->arena, int64_t, blocks);
    if (!rn_builder_check(n->b, counts ? RN_OK : RN_OUT_OF_MEMORY) || !counts)
        return SCATTERED;
    grouping found = IN_ORDER;
    for (int64_t i = 0; i < k; i++) {
        int64_t block = rn_scalar_load(RN_I32, g_idx->data, i).i;
        if (block < 0 || block >= blocks ||
            ++counts[block] > RN_MIN(block_size, k - block * block_size))
            return SCATTERED;
        if (block != i / block_size)
            found = REORDERED;
    }
    return found;
}

/* The attribute only allows it. Where ONNX Runtime never rounds, a model has not been tried so. */
static bool rounds_input(rn_onnx_call *n, int64_t bits) {
    const rn_value *zero_points = rn_onnx_tensor_argument(n, "zero_points");
    return rn_onnx_int(n, "accuracy_level") == ACCURACY_OF_8_BITS && bits > 2 &&
           (!zero_points || zero_points->dtype == RN_U8) && !rn_onnx_tensor_argument(n, "g_idx");
}

static rn_term build_matmul_n_bits(rn_onnx_call *n) {
    int64_t k = rn_onnx_int(n, "K"), columns = rn_onnx_int(n, "N"), bits = rn_onnx_int(n, "bits");
    int64_t block_size = rn_onnx_int(n, "block_size");
    if (bits != 2 && bits != 4 && bits != 8)
        rn_onnx_refuse(n, "'bits' must be 2, 4 or 8, not %lld", (long long)bits);
    if (k < 1 || columns < 1 || k > INT32_MAX || columns > INT32_MAX)
        rn_onnx_refuse(n, "'K' and 'N' must be from 1 to %d", INT32_MAX);
    if (block_size < 16 || block_size > INT32_MAX || block_size & (block_size - 1))
        rn_onnx_refuse(n, "'block_size' must be a power of two, of at least 16, not %lld",
                       (long long)block_size);
    if (rn_onnx_int(n, "weight_prepacked"))
        rn_onnx_lack(n, "weights that were prepacked for one of ONNX Runtime's own kernels");
    if (n->b->status)
        return RN_NONE;
    bool rounds = rounds_input(n, bits);
    return rn_eval_def(&n->scope, "block_product",
                       RN_TERMS(rn_onnx_argument(n, "a"), rn_onnx_argument(n, "b"),
                                rn_onnx_argument(n, "scales"), rn_onnx_argument(n, "zero_points"),
                                rn_onnx_argument(n, "g_idx"), rn_onnx_argument(n, "bias"),
                                RN_INT(k), RN_INT(columns), RN_INT(bits), RN_INT(block_size),
                                RN_FLAG(rounds), RN_INT(grouping_of(n, k, block_size))));
}

const rn_onnx_op rn_onnx_narrow_ops[] = {
    {.signature = "MatMulNBits(a, b, scales, zero_points=none, g_idx=none, bias=none, K=0, N=0,"
                  "bits=4, block_size=0, accuracy_level=0, weight_prepacked=0)",
     .build = build_matmul_n_bits},
    {0}};
