/* Generates our own matrix products: that of a few rows, and the tiled ones. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/codegen/program.h"
#include "devices/cuda/routes/as_product.h"

/* ---- A few rows ---- */

/* A lane holds at most this many vectors of weights at once, which are 48 registers. */
enum { MAX_ITEMS = 12 };

rn_status rn_cuda_generate_gemv(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_matmul_desc product = rn_cuda_as_product(&jit->card, desc).whole;
    rn_gemv_params params = {.rows = product.m,
                             .n = product.n,
                             .k = product.k,
                             .x_offset = product.a.batches.offset,
                             .x_leading = product.m > 1 ? product.a.leading : 0,
                             .weights_offset = product.b.batches.offset,
                             .weights_leading = product.n > 1 ? product.b.leading : 0};
    /* A power of two divides all of these if it divides their bitwise OR. */
    int width = rn_cuda_width_dividing(rn_cuda_vector_width(jit, desc->operands, 1),
                                       params.k | params.x_offset | params.x_leading |
                                           params.weights_offset | params.weights_leading);
    int64_t vectors = rn_cuda_tiles(product.k, (int64_t)RN_CUDA_WARP * width);
    int64_t items = rn_cuda_tiles(vectors, rn_cuda_tiles(vectors, MAX_ITEMS));
    rn_cuda_emit_products(jit, desc->operands[0].dtype);
    rn_text_printf(&jit->source, "enum { V = %d, ITEMS = %d };\n", width, (int)items);
    RN_TRY(rn_cuda_emit_epilogue(jit, desc, (rn_cuda_calling){1, product.n}));
    rn_cuda_emit(jit, rn_cuda_gemv_source);
    jit->aligned_operands |= width > 1 ? 1U << 0 | 1U << 1 : 0;
    rn_cuda_launch launch = rn_cuda_launch_over("multiply_rows", desc);
    launch.threads = RN_CUDA_SMALL_BLOCK;
    return rn_cuda_add_threads(jit, launch, product.n * RN_CUDA_WARP, &params, sizeof params);
}

/* ---- Tiles ---- */

rn_matmul_params rn_cuda_tile_params(const rn_cuda_jit *jit, const rn_kernel_desc *desc, int side) {
    rn_matmul_desc product = rn_cuda_as_product(&jit->card, desc).whole;
    const rn_matrix *a = &product.a, *b = &product.b;
    rn_matmul_params params = {.batch = rn_cuda_walk(&product.batch),
                               .batches = {rn_cuda_strides(&a->batches, product.batch.rank),
                                           rn_cuda_strides(&b->batches, product.batch.rank)},
                               .m = product.m,
                               .n = product.n,
                               .k = product.k,
                               .a_row_step = a->transposed ? 1 : a->leading,
                               .a_column_step = a->transposed ? a->leading : 1,
                               .b_row_step = b->transposed ? 1 : b->leading,
                               .b_column_step = b->transposed ? b->leading : 1,
                               .row_tiles = rn_cuda_divider(rn_cuda_tiles(product.m, side)),
                               .column_tiles = rn_cuda_divider(rn_cuda_tiles(product.n, side))};
    params.tiles = params.batch.count * params.row_tiles.by * params.column_tiles.by;
    return params;
}

static rn_status add_tiles(rn_cuda_jit *jit, const rn_kernel_desc *desc, const char *entry,
                           int side) {
    rn_matmul_params params = rn_cuda_tile_params(jit, desc, side);
    return rn_cuda_add_launch(jit, rn_cuda_launch_over(entry, desc), params.tiles, &params,
                              sizeof params);
}

rn_status rn_cuda_generate_matmul(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_cuda_emit_type(jit, desc->operands[0].dtype);
    rn_cuda_emit(jit, rn_cuda_matmul_source);
    return add_tiles(jit, desc, "multiply_tiles", RN_CUDA_MATMUL_TILE);
}

/* Integers wrap, so the low bits of a 32-bit sum are right for every narrower type. */
rn_status rn_cuda_generate_gemm(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_dtype dtype = desc->operands[0].dtype;
    const char *word = rn_dtype_size(dtype) == sizeof(uint64_t) ? "u64" : "u32";
    rn_cuda_emit_products(jit, dtype);
    rn_text_printf(&jit->source, "typedef %s Sum;\n",
                   rn_dtype_in(dtype, RN_FLOATS) ? "Wide" : word);
    rn_cuda_emit(jit, rn_cuda_tiles_source);
    rn_cuda_emit(jit, rn_cuda_gemm_source);
    return add_tiles(jit, desc, "multiply_blocks", RN_CUDA_GEMM_TILE);
}
