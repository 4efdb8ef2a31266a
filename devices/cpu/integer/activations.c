/* Stages a block of activations for the microkernel, and multiplies it exactly.
 *
 * With VNNI or SDOT there is little to do. AVX2 has only vpmaddubsw, which adds two products in 16
 * bits, and saturates: 255 * 127 twice does not fit. Two products of activations up to 127 always
 * do, and most activations lie within 64 of their zero point. So they are clipped to such a range,
 * and the few that were outside it, the outliers, are mended afterwards:
 *
 *     activations, with a zero point of 120    118  131  250   97
 *     less a base of 56, and clipped            62   75  127   41     a dense product
 *     outliers                                            67          a sparse one
 *
 * Seven bits also leave room to add several steps in 16 bits before they are widened, which is
 * faster even than the saturating product. packing.c works out how many from the weights.
 *
 * A block with more outliers gets the widest range in which these weights cannot saturate, often
 * about 180, and shorter runs. One with very many is split into its high and low four bits instead,
 * which takes two products. */
#include <limits.h>

#include "devices/cpu/integer/gemm.h"
#include "devices/cpu/integer/requantize.h"

enum {
    /* On a Zen 3, mending one activation in so many takes as long as the wide range's shorter runs,
     * and as a second product. */
    NARROW_RARITY = 64,
    OUTLIER_RARITY = 7,
    MIN_WIDE_CEILING = 144, /* a lower one has nearly as many outliers as the narrow range */
    RECIPROCAL_BITS = 52,   /* enough for an exact quotient of any position in a block */
    NIBBLE_BITS = 4,
    NIBBLE_RUN = 8 /* quads: 2 * 8 * 15 * 128 fits in 16 bits */
};

static const rn_cpu_integer_isa *isa_of(const rn_cpu_call *call) {
    return ((const rn_cpu_kernel *)call->kernel)->cpu->integer_isa;
}

static rn_dtype dtype_of(const rn_cpu_call *call) {
    return ((const rn_cpu_kernel *)call->kernel)->desc->operands[RN_INTEGER_A].dtype;
}

rn_status rn_cpu_activations_reserve(rn_cpu_kernel *kernel, int64_t rows, int64_t k,
                                     rn_cpu_activation_buffers *out) {
    int64_t quads = rn_cpu_divide_up(k, RN_CPU_QUAD);
    size_t bytes = (size_t)(rows * quads * RN_CPU_QUAD);
    *out = (rn_cpu_activation_buffers){.k = k, .quads = quads};
    out->gathered = rn_cpu_reserve_workspace(kernel, bytes + RN_CPU_WINDOW_SLACK);
    out->row_sums = rn_cpu_reserve_workspace(kernel, (size_t)rows * sizeof(uint32_t));
    bool clips = kernel->cpu->integer_isa->clip != NULL;
    out->planes = rn_cpu_reserve_workspace(kernel, clips ? 2 * bytes : bytes);
    if (!clips)
        return RN_OK;
    size_t most = bytes / OUTLIER_RARITY;
    out->positions = rn_cpu_reserve_workspace(kernel, (most + RN_CPU_CACHE_LINE) * sizeof(int32_t));
    out->outliers = rn_cpu_reserve_workspace(kernel, most * sizeof(rn_cpu_outlier));
    uint8_t *runs = RN_NEW(&kernel->arena, uint8_t, quads / NIBBLE_RUN + 1);
    if (!runs)
        return RN_OUT_OF_MEMORY;
    for (int64_t i = 0; i < quads; i += NIBBLE_RUN)
        runs[i / NIBBLE_RUN] = (uint8_t)RN_MIN(quads - i, NIBBLE_RUN);
    out->nibble_run_lengths = runs;
    return RN_OK;
}

/* Clips to a range about the zero point. Returns false if more than one in `rarity` lie outside. */
static bool clip_block(const rn_cpu_call *call, const rn_cpu_activation_buffers *buffers,
                       uint8_t flip, int ceiling, int rarity, rn_cpu_activations *a) {
    int64_t depth = buffers->quads * RN_CPU_QUAD, most = a->rows * depth / rarity;
    int base = RN_MIN(RN_MAX(a->zero - ceiling / 2, 0), UINT8_MAX - ceiling);
    const uint8_t *raw = a->raw;
    uint8_t *plane = (uint8_t *)call->workspace + buffers->planes;
    int32_t *positions = (void *)(call->workspace + buffers->positions);
    rn_cpu_clipping how = {flip, (uint8_t)base, (uint8_t)ceiling};
    int64_t found = isa_of(call)->clip(plane, raw, a->rows, depth, how, positions, most);
    if (found > most)
        return false;
    rn_cpu_outlier *outliers = (void *)(call->workspace + buffers->outliers);
    int64_t reciprocal = rn_cpu_divide_up(INT64_C(1) << RECIPROCAL_BITS, depth);
    for (int64_t i = 0; i < found; i++) {
        int64_t at = positions[i], row = at * reciprocal >> RECIPROCAL_BITS;
        uint32_t k = (uint32_t)(at - row * depth);
        outliers[i] = (rn_cpu_outlier){.quad = k / RN_CPU_QUAD,
                                       .pick = 1 << k % RN_CPU_QUAD * CHAR_BIT,
                                       .row = (int16_t)row,
                                       .excess = (int16_t)((raw[at] ^ flip) - base - plane[at])};
    }
    a->outlier_count = found;
    a->zero -= base;
    return true;
}

static bool clip_to_either_range(const rn_cpu_call *call, const rn_cpu_activation_buffers *buffers,
                                 uint8_t flip, int wide_ceiling, rn_cpu_activations *a) {
    if (wide_ceiling < MIN_WIDE_CEILING)
        return clip_block(call, buffers, flip, RN_CPU_NARROW_CEILING, OUTLIER_RARITY, a);
    /* A few rows are multiplied one by one, and gain nothing from longer runs. */
    if (a->range == RN_CPU_NARROW_RANGE && a->rows >= RN_CPU_TILE_ROWS &&
        clip_block(call, buffers, flip, RN_CPU_NARROW_CEILING, NARROW_RARITY, a))
        return true;
    a->range = RN_CPU_WIDE_RANGE;
    return clip_block(call, buffers, flip, wide_ceiling, OUTLIER_RARITY, a);
}

void rn_cpu_activations_stage(const rn_cpu_call *call, const rn_cpu_activation_buffers *buffers,
                              int wide_ceiling, rn_cpu_activations *a) {
    const rn_cpu_integer_isa *isa = isa_of(call);
    const uint8_t *raw = a->raw;
    uint8_t flip = (dtype_of(call) == RN_I8) != isa->has_signed_activations ? RN_CPU_SIGN_BIT : 0;
    uint8_t zero = *(const uint8_t *)call->operands[RN_INTEGER_A_ZERO] ^ flip;
    uint8_t *plane = (uint8_t *)call->workspace + buffers->planes;
    int64_t count = a->rows * buffers->quads * RN_CPU_QUAD;
    a->zero = rn_cpu_byte_at(&zero, isa->has_signed_activations ? RN_I8 : RN_U8, 0);
    a->plane = isa->clip || flip ? plane : raw;
    if (!isa->clip && flip) {
        RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) {
            plane[i] = raw[i] ^ flip;
        }
    } else if (isa->clip && !clip_to_either_range(call, buffers, flip, wide_ceiling, a)) {
        RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) {
            plane[i] = raw[i] & ((1 << NIBBLE_BITS) - 1);
            plane[count + i] = (uint8_t)((raw[i] ^ flip) >> NIBBLE_BITS);
        }
        a->nibbles = plane + count;
    }
}

static void multiply_nibbles(const rn_cpu_integer_isa *isa, rn_cpu_integer_block block,
                             const rn_cpu_activations *a) {
    block.a = a->nibbles;
    isa->multiply(&block);
    int64_t width = block.panels * isa->panel_width;
    for (int64_t i = 0; i < block.rows; i++) {
        uint32_t *sums = (uint32_t *)block.sums + i * RN_CPU_SUM_COLUMNS;
        for (int64_t j = 0; j < width; j++)
            sums[j] <<= NIBBLE_BITS;
    }
    block.a = a->plane;
    block.accumulate = true;
    isa->multiply(&block);
}

void rn_cpu_activations_multiply(const rn_cpu_call *call, const rn_cpu_activation_buffers *buffers,
                                 const rn_cpu_activations *a, rn_cpu_integer_panels b,
                                 int64_t panels, int32_t *sums) {
    const rn_cpu_integer_isa *isa = isa_of(call);
    const rn_cpu_integer_block first = {.rows = a->rows,
                                        .quads = buffers->quads,
                                        .panels = a->rows < RN_CPU_TILE_ROWS ? panels : 1,
                                        .a = a->plane,
                                        .b = b.weights,
                                        .sums = sums};
    for (int64_t i = 0; i < panels; i += first.panels) {
        rn_cpu_integer_block block = first;
        block.b += i * block.quads * RN_CPU_QUAD * isa->panel_width;
        block.sums += i * isa->panel_width;
        if (a->nibbles) {
            block.run_lengths = buffers->nibble_run_lengths;
            multiply_nibbles(isa, block, a);
        } else {
            block.run_lengths =
                isa->clip ? b.run_lengths + (i * RN_CPU_RANGES + a->range) * block.quads : NULL;
            isa->multiply(&block);
        }
    }
    if (a->outlier_count)
        isa->add_outliers(&first, panels, (const void *)(call->workspace + buffers->outliers),
                          a->outlier_count);
}

const uint32_t *rn_cpu_activations_row_sums(const rn_cpu_call *call,
                                            const rn_cpu_activation_buffers *buffers,
                                            rn_cpu_activations *a) {
    uint32_t *sums = (void *)(call->workspace + buffers->row_sums);
    uint8_t flip = dtype_of(call) == RN_I8 ? RN_CPU_SIGN_BIT : 0;
    uint32_t zero = *(const uint8_t *)call->operands[RN_INTEGER_A_ZERO] ^ flip;
    for (int64_t i = 0; !a->has_row_sums && i < a->rows; i++) {
        const uint8_t *row = a->raw + i * buffers->quads * RN_CPU_QUAD;
        uint32_t sum = 0;
        for (int64_t k = 0; k < buffers->k; k++)
            sum += (uint8_t)(row[k] ^ flip);
        sums[i] = sum - (uint32_t)buffers->k * zero;
    }
    a->has_row_sums = true;
    return sums;
}
