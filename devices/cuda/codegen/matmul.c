/* Generates our own matrix products: that of a few rows, and the tiled ones. */
#include "devices/cuda/codegen/product.h"
#include "devices/cuda/codegen/program.h"
#include "devices/cuda/routes/as_product.h"
#include "ops/view.h"

/* ---- Runs of weights ---- */

static bool has_codes(const rn_kernel_desc *desc) {
    return desc->family == RN_NARROW_MATMUL && desc->narrow.block_size;
}

/* The most weights in a run, up to `most`, for which each run is aligned, and `extent` is whole
 * runs. A run of codes is at least a byte. */
static int run_length(const rn_kernel_desc *desc, int most, int64_t extent) {
    if (!has_codes(desc))
        return rn_cuda_width_dividing(most, extent);
    int per_byte = 8 / desc->narrow.bits;
    /* A power of two divides all of these if it divides their bitwise OR. */
    extent |= most | desc->narrow.block_size | desc->operands[1].count / desc->matmul.n * per_byte;
    return RN_MAX((int)(extent & -extent), per_byte);
}

/* Emits kernels/weights.cu, for runs of that length. */
static rn_weights_params emit_runs(rn_cuda_jit *jit, const rn_kernel_desc *desc,
                                   const rn_matmul_desc *product, int length) {
    rn_weights_params params = {.offset = product->b.batches.offset,
                                .leading = product->n > 1 ? product->b.leading : 0};
    rn_dtype stored = desc->operands[1].dtype;
    int bits = has_codes(desc) ? desc->narrow.bits : 0;
    if (bits) {
        stored = length * bits >= 32 ? RN_U32 : RN_U8;
        params.leading = desc->operands[1].count / product->n / (int64_t)rn_dtype_size(stored);
        params.blocks = rn_narrow_blocks(desc);
        params.block_size = rn_cuda_divider(desc->narrow.block_size);
    }
    rn_cuda_emit_products(jit, desc->operands[0].dtype);
    rn_text_printf(&jit->source,
                   "#define BITS %d\ntypedef %s Stored;\nenum { V = %d, HAS_ZERO_POINTS = %d };\n",
                   bits, rn_cuda_type_name(stored), length, bits && desc->narrow.has_zero_points);
    rn_cuda_emit(jit, rn_cuda_weights_source);
    return params;
}

rn_status rn_cuda_generate_widening(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    enum { RUN = 8 }; /* so that a thread stores at most two vectors */
    const rn_matmul_desc *product = &desc->matmul;
    int length = run_length(desc, RUN, product->k);
    int64_t runs = rn_cuda_tiles(product->k, length);
    rn_widen_params params = {.count = product->n * runs,
                              .k = product->k,
                              .runs = rn_cuda_divider(runs),
                              .weights = emit_runs(jit, desc, product, length)};
    rn_cuda_emit(jit, rn_cuda_widen_source);
    rn_cuda_add_scratch(jit, product->n * product->k, rn_dtype_size(desc->operands[0].dtype));
    rn_cuda_launch launch = rn_cuda_launch_over("widen_weights", desc);
    launch.buffer_count = rn_core_input_count(desc);
    return rn_cuda_add_threads(jit, launch, params.count, &params, sizeof params);
}

/* ---- A few rows ---- */

/* A lane holds at most this many runs at once, which are 48 registers, or half as many runs of
 * codes with their scales. A run of codes is no longer than was measured, in 4 bits, on an H100. */
enum { MAX_ITEMS = 12, MAX_RUN = 32 };

rn_status rn_cuda_generate_gemv(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    rn_matmul_desc product = rn_cuda_as_product(&jit->card, desc).whole;
    rn_gemv_params params = {.rows = product.m,
                             .n = product.n,
                             .k = product.k,
                             .x_offset = product.a.batches.offset,
                             .x_leading = product.m > 1 ? product.a.leading : 0};
    int most = has_codes(desc) ? RN_MIN(8 * RN_CUDA_VECTOR_BYTES / desc->narrow.bits, MAX_RUN)
                               : rn_cuda_vector_width(jit, desc->operands + 1, 1);
    int width = run_length(desc, most,
                           params.k | params.x_offset | params.x_leading |
                               product.b.batches.offset | (product.n > 1 ? product.b.leading : 0));
    int64_t vectors = rn_cuda_tiles(product.k, (int64_t)RN_CUDA_WARP * width);
    int64_t items =
        rn_cuda_tiles(vectors, rn_cuda_tiles(vectors, has_codes(desc) ? MAX_ITEMS / 2 : MAX_ITEMS));
    params.weights = emit_runs(jit, desc, &product, width);
    rn_text_printf(&jit->source, "enum { ITEMS = %d };\n", (int)items);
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
                               .a_row_step = rn_matrix_row_stride(a),
                               .a_column_step = rn_matrix_column_stride(a),
                               .b_row_step = rn_matrix_row_stride(b),
                               .b_column_step = rn_matrix_column_stride(b),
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
