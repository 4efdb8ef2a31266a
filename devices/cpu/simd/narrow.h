/* Products by narrow weights, which are decoded in registers. narrow/loops.h shows their layout.
 *
 * A zero point is not subtracted from each code. Within a group,
 *
 *     sum of x * (code - zero) * scale  =  (sum of x * code  -  zero * sum of x) * scale
 *
 * and the sums of x are found once, when a row is staged. */
#ifndef RN_DEVICES_CPU_SIMD_NARROW_H
#define RN_DEVICES_CPU_SIMD_NARROW_H

#include "devices/cpu/simd/vector.h"

#define NARROW_WIDTH ((int64_t)RN_CPU_NARROW_VECTORS * LANES)
#define EACH_HALF(v) EACH_OF(RN_CPU_NARROW_VECTORS, v)

enum {
    NARROW_CHAINS = 4, /* of sums for each vector, to hide the latency of a multiply-add */
    NARROW_PREFETCH_BYTES = 2048
};

RN_CPU_INLINE bool has_codes(rn_cpu_narrow_format format) {
    return format <= RN_CPU_8_BITS;
}

RN_CPU_INLINE int bits_of(rn_cpu_narrow_format format) {
    return has_codes(format) ? 2 << format : 16;
}

/* Shifting each code down would be one operation in four. So all but the highest of a word are only
 * masked, and this undoes their places. */
RN_CPU_INLINE float code_factor(rn_cpu_narrow_format format, int64_t i) {
    int64_t place = i * bits_of(format);
    return has_codes(format) && place + bits_of(format) < 32 ? 1.0F / (float)(1U << place) : 1;
}

/* Weight i of each word in vector v: a half, or a code divided by its code_factor. */
RN_CPU_INLINE vf decode(rn_cpu_narrow_format format, const float *words, int64_t v, int64_t i) {
    if (format == RN_CPU_F16_WEIGHTS)
        return vf_load_f16((const uint16_t *)words + i * NARROW_WIDTH + v * LANES);
    vf word = vf_load(words + v * LANES);
    if (format == RN_CPU_BF16_WEIGHTS)
        return i ? vf_and(word, vf_bits(0xffff0000)) : vf_shift_left(word, 16);
    int bits = bits_of(format);
    if ((i + 1) * bits < 32)
        return vf_from_int(vf_and(word, vf_bits(((1U << bits) - 1) << i * bits)));
    if (bits == 8)
        return vf_from_int(vf_shift_right(word, 24));
    return vf_from_int(bits == 4 ? vf_shift_right(word, 28) : vf_shift_right(word, 30));
}

RN_CPU_INLINE void prefetch_words(const float *words) {
    for (int64_t i = 0; i < NARROW_WIDTH; i += RN_CPU_CACHE_LINE / (int64_t)sizeof *words)
        RN_PREFETCH((const char *)(words + i) + NARROW_PREFETCH_BYTES);
}

RN_CPU_INLINE vf load_numbers(rn_cpu_block_numbers numbers, int64_t at) {
    return numbers.is_f16 ? vf_load_f16((const uint16_t *)numbers.data + at)
                          : vf_load((const float *)numbers.data + at);
}

/* Follows the groups of a panel through its blocks. */
typedef struct block_cursor {
    int64_t at, groups_done;
} block_cursor;

RN_CPU_INLINE void next_group(const rn_cpu_narrow_panel *panel, block_cursor *block) {
    if (++block->groups_done == panel->groups_per_block)
        *block = (block_cursor){block->at + NARROW_WIDTH, 0};
}

RN_CPU_INLINE vf negated_zero(const rn_cpu_narrow_panel *panel, int64_t at, int bits) {
    return panel->zero_points.data ? vf_neg(load_numbers(panel->zero_points, at))
                                   : vf_set(-(float)(1 << (bits - 1)));
}

RN_CPU_NOINLINE void store_narrow_row(float *out, int columns, const vf *totals) {
    for (int64_t v = 0; v * LANES < columns; v++)
        vf_store_some(out + v * LANES, (int)RN_MIN(columns - v * LANES, LANES), totals[v]);
}

/* ---- Floats by weights ---- */

RN_CPU_INLINE void stage_row(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to,
                             const float *row, rn_cpu_narrow_format format) {
    float factors[RN_CPU_SHORT_GROUP], *values = to.values;
    EACH_OF(RN_CPU_SHORT_GROUP, i) factors[i] = code_factor(format, i % (32 / bits_of(format)));
    for (int64_t group = 0, i = 0; group < panel->groups; group++) {
        vf sum = vf_set(0);
        for (int64_t end = i + panel->group_size; i < end; i += LANES) {
            vf x = vf_load(row + i);
            sum = vf_add(sum, x);
            vf_store(values + i, vf_mul(x, vf_load(factors + i % RN_CPU_SHORT_GROUP)));
        }
        to.facts[group].sum = (float)vsum_total(vsum_add(vsum_set(0), sum));
    }
}

RN_CPU_INLINE void multiply_narrow_row(const rn_cpu_narrow_panel *source, rn_cpu_staged_rows x,
                                       float *out, rn_cpu_narrow_format format) {
    const rn_cpu_narrow_panel panel = *source;
    const int bits = bits_of(format), per_word = 32 / bits,
              chains = RN_MIN(per_word, NARROW_CHAINS);
    const float *words = panel.words, *values = x.values;
    vf totals[RN_CPU_NARROW_VECTORS] = {vf_set(0), vf_set(0)};
    block_cursor block = {0};
    for (int64_t group = 0; group < panel.groups; group++) {
        vf sums[RN_CPU_NARROW_VECTORS][NARROW_CHAINS];
        EACH_HALF(v) EACH_OF(chains, i) sums[v][i] = vf_set(0);
        const float *end = values + panel.group_size;
        do {
            prefetch_words(words);
            EACH_OF(per_word, i) EACH_HALF(v) {
                vf *sum = &sums[v][i % chains];
                *sum = vf_fma(decode(format, words, v, i), vf_set(values[i]), *sum);
            }
            words += NARROW_WIDTH;
            values += per_word;
        } while (values < end);
        EACH_HALF(v) {
            vf sum = vf_add(sums[v][0], sums[v][1]);
            if (!has_codes(format)) {
                totals[v] = vf_add(totals[v], sum);
                continue;
            }
            int64_t at = block.at + v * LANES;
            sum = vf_add(sum, vf_add(sums[v][2], sums[v][3]));
            sum = vf_fma(negated_zero(&panel, at, bits), vf_set(x.facts[group].sum), sum);
            totals[v] = vf_fma(sum, load_numbers(panel.scales, at), totals[v]);
        }
        next_group(&panel, &block);
    }
    store_narrow_row(out, panel.columns, (const vf[]){totals[0], totals[1]});
}

RN_CPU_INLINE void widen_panel(const rn_cpu_narrow_panel *source, float *to, int64_t stride,
                               rn_cpu_narrow_format format) {
    const rn_cpu_narrow_panel panel = *source;
    const int bits = bits_of(format), per_word = 32 / bits;
    const float *words = panel.words;
    block_cursor block = {0, panel.groups_into_block};
    for (int64_t group = 0; group < panel.groups; group++) {
        vf zeros[RN_CPU_NARROW_VECTORS], scales[RN_CPU_NARROW_VECTORS];
        EACH_HALF(v) {
            int64_t at = block.at + v * LANES;
            zeros[v] = has_codes(format) ? negated_zero(&panel, at, bits) : vf_set(0);
            scales[v] = has_codes(format) ? load_numbers(panel.scales, at) : vf_set(1);
        }
        for (int64_t k = 0; k < panel.group_size; k += per_word, words += NARROW_WIDTH) {
            prefetch_words(words);
            EACH_OF(per_word, i) {
                EACH_HALF(v) {
                    vf w = decode(format, words, v, i);
                    if (has_codes(format))
                        w = vf_mul(vf_fma(w, vf_set(code_factor(format, i)), zeros[v]), scales[v]);
                    vf_store(to + v * LANES, w);
                }
                to += stride;
            }
        }
        next_group(&panel, &block);
    }
}

/* ---- Bytes by codes ----
 *
 * A plane of a word is the same field of each of its four bytes. An 8-bit code is taken as two
 * nibbles, so that on no processor can a sum saturate. */

/* Rounds `count` floats to multiples of one step, which it gives. Each is left with its integer in
 * the low byte, by adding a number whose last place is 1. */
RN_CPU_NOINLINE void round_block(float *x, int64_t count, int64_t group_size,
                                 rn_cpu_group_facts *facts) {
    const vf shifter = vf_set(0x1.8p23F);
    vf peaks = vf_set(0);
    for (int64_t i = 0; i < count; i += LANES)
        peaks = vf_maximum(peaks, vf_abs(vf_load(x + i)));
    float peak = vf_first(vf_spread_maximum(peaks));
    vf factor = vf_set(peak > 0x1p-120F ? INT8_MAX / peak : 0);
    for (int64_t i = 0; i < count; facts++) {
        vf sum = vf_set(0);
        for (int64_t end = i + group_size; i < end; i += LANES) {
            vf rounded = vf_round(vf_mul(vf_load(x + i), factor));
            sum = vf_add(sum, rounded);
            vf_store(x + i, vf_add(rounded, shifter));
        }
        *facts = (rn_cpu_group_facts){(float)vsum_total(vsum_add(vsum_set(0), sum)),
                                      peak * (1.0F / INT8_MAX)};
    }
}

/* The bytes that meet one plane of a word lie together. */
RN_CPU_INLINE void round_row(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to, float *row,
                             rn_cpu_narrow_format format) {
    const int planes = 8 / bits_of(format);
    int64_t size = panel->group_size;
    for (int64_t group = 0; group < panel->groups; group += panel->groups_per_block)
        round_block(row + group * size,
                    RN_MIN(panel->groups - group, panel->groups_per_block) * size, size,
                    to.facts + group);
    uint32_t *words = to.values;
    for (const float *end = row + panel->groups * size; row < end; row += 4 * planes) {
        EACH_OF(planes, plane) {
            uint32_t word = 0;
            EACH_OF(4, i) word |= (rn_f32_bits(row[i * planes + plane]) & 0xff) << 8 * i;
            *words++ = word;
        }
    }
}

/* Adds one word of codes times `rows` rows of bytes to the sums, which for 8 bits come in pairs. */
RN_CPU_INLINE void add_word_products(vf *sums, vf word, const float *bytes, int64_t stride,
                                     int rows, int bits) {
    vf mask = vf_bits(bits == 2 ? 0x03030303 : 0x0f0f0f0f);
    const int planes = bits == 2 ? 4 : 2;
    EACH_OF(planes, plane) {
        vf codes = vf_and(word, mask);
        word = bits == 2 ? vf_shift_right(word, 2) : vf_shift_right(word, 4);
        EACH_OF(rows, r) {
            vf *sum = &sums[bits == 8 ? 2 * r + plane : 2 * r];
            vf x = vf_set(bytes[r * stride + (bits == 8 ? 0 : plane)]);
            *sum = vf_add_byte_products(*sum, codes, x);
        }
    }
}

/* One group of `vectors` vectors of a panel, from `v` on, by `rows` rows. */
RN_CPU_INLINE void add_group(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x, int64_t group,
                             int64_t at, int64_t v, int vectors, int rows, int bits,
                             vf totals[][RN_CPU_NARROW_VECTORS]) {
    int64_t quads = panel->group_size / 4;
    const float *bytes = (const float *)x.values + group * quads, *end = bytes + quads;
    const float *words = (const float *)panel->words + group * quads * (bits * NARROW_WIDTH / 8);
    vf sums[RN_CPU_NARROW_VECTORS][2 * RN_CPU_ROUNDED_ROWS];
    EACH_OF(vectors, j) EACH_OF(2 * rows, i) sums[j][i] = vf_set(0);
    do {
        prefetch_words(words);
        EACH_OF(vectors, j) {
            vf word = vf_load(words + (v + j) * LANES);
            add_word_products(sums[j], word, bytes, panel->groups * quads, rows, bits);
        }
        words += NARROW_WIDTH;
        bytes += 8 / bits;
    } while (bytes < end);
    EACH_OF(vectors, j) {
        vf zero = negated_zero(panel, at + (v + j) * LANES, bits);
        vf scale = load_numbers(panel->scales, at + (v + j) * LANES);
        EACH_OF(rows, r) {
            const rn_cpu_group_facts *facts = &x.facts[r * panel->groups + group];
            vf sum = vf_byte_products_total(sums[j][2 * r]);
            if (bits == 8)
                sum = vf_fma(vf_byte_products_total(sums[j][2 * r + 1]), vf_set(16), sum);
            sum = vf_fma(zero, vf_set(facts->sum), sum);
            totals[r][v + j] = vf_fma(sum, vf_mul(scale, vf_set(facts->step)), totals[r][v + j]);
        }
    }
}

/* A tile of several rows of 8 bits has registers for only one vector at a time. */
RN_CPU_INLINE void multiply_rounded(const rn_cpu_narrow_panel *source, rn_cpu_staged_rows x,
                                    float *out, int64_t out_stride, int rows, int bits) {
    const rn_cpu_narrow_panel panel = *source;
    const int vectors = rows > 1 && bits == 8 ? 1 : RN_CPU_NARROW_VECTORS;
    vf totals[RN_CPU_ROUNDED_ROWS][RN_CPU_NARROW_VECTORS];
    EACH_OF(rows, r) EACH_HALF(v) totals[r][v] = vf_set(0);
    block_cursor block = {0};
    for (int64_t group = 0; group < panel.groups; group++) {
        for (int64_t v = 0; v < RN_CPU_NARROW_VECTORS; v += vectors)
            add_group(&panel, x, group, block.at, v, vectors, rows, bits, totals);
        next_group(&panel, &block);
    }
    for (int r = 0; r < rows; r++)
        store_narrow_row(out + r * out_stride, panel.columns, totals[r]);
}

/* ---- One copy of the loops for each format ---- */

#define AS_PRODUCT(name, call)                                                           \
    static void name(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x, float *out, \
                     int64_t out_stride) {                                               \
        (void)out_stride;                                                                \
        call;                                                                            \
    }
#define FLOAT_LOOPS(format)                                                                   \
    AS_PRODUCT(multiply_##format, multiply_narrow_row(panel, x, out, RN_CPU_##format))        \
    static void widen_##format(const rn_cpu_narrow_panel *panel, float *to, int64_t stride) { \
        widen_panel(panel, to, stride, RN_CPU_##format);                                      \
    }
#define CODE_LOOPS(bits)                                                                          \
    FLOAT_LOOPS(bits##_BITS)                                                                      \
    AS_PRODUCT(rounded_row_##bits, multiply_rounded(panel, x, out, out_stride, 1, bits))          \
    AS_PRODUCT(rounded_tile_##bits,                                                               \
               multiply_rounded(panel, x, out, out_stride, RN_CPU_ROUNDED_ROWS, bits))            \
    static void stage_##bits(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to, float *x) { \
        stage_row(panel, to, x, RN_CPU_##bits##_BITS);                                            \
    }                                                                                             \
    static void round_##bits(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to, float *x) { \
        round_row(panel, to, x, RN_CPU_##bits##_BITS);                                            \
    }

CODE_LOOPS(2)
CODE_LOOPS(4)
CODE_LOOPS(8)
FLOAT_LOOPS(F16_WEIGHTS)
FLOAT_LOOPS(BF16_WEIGHTS)

#define FLOAT_ENTRIES(format) .multiply_row = multiply_##format, .widen = widen_##format
#define CODE_ENTRIES(bits)                                                    \
    FLOAT_ENTRIES(bits##_BITS), .stage = stage_##bits, .round = round_##bits, \
                                .multiply_rounded_row = rounded_row_##bits,   \
                                .multiply_rounded_tile = rounded_tile_##bits

static const rn_cpu_narrow_loops narrow_loops[RN_CPU_NARROW_FORMATS] = {
    [RN_CPU_2_BITS] = {CODE_ENTRIES(2)},
    [RN_CPU_4_BITS] = {CODE_ENTRIES(4)},
    [RN_CPU_8_BITS] = {CODE_ENTRIES(8)},
    [RN_CPU_F16_WEIGHTS] = {FLOAT_ENTRIES(F16_WEIGHTS)},
    [RN_CPU_BF16_WEIGHTS] = {FLOAT_ENTRIES(BF16_WEIGHTS)},
};

#endif
