/* Rows by narrow weights that are never widened in memory. It is the second half of narrow.h.
 *
 * A zero point is not subtracted from each code. Within a group,
 *
 *     sum of x * (code - zero) * scale  =  (sum of x * code  -  zero * sum of x) * scale
 *
 * and the sums of x are found once, when a row is staged. */
#ifndef RN_DEVICES_CPU_SIMD_NARROW_ROWS_H
#define RN_DEVICES_CPU_SIMD_NARROW_ROWS_H

enum { NARROW_CHAINS = 4 }; /* of sums for each vector, to hide the latency of a multiply-add */

/* This must be inlined. GCC leaves the upper halves of the registers dirty after a call that passes
 * vectors, and a Zen then takes 100 cycles over the caller's next SSE instruction. */
RN_CPU_INLINE void store_narrow_row(float *out, int64_t columns, const vf *totals) {
    float lanes[NARROW_WIDTH], *to = columns >= NARROW_WIDTH ? out : lanes;
    EACH_HALF(v) vf_store(to + v * LANES, totals[v]);
    if (to != out)
        memcpy(out, lanes, (size_t)columns * sizeof *out);
}

/* Where one group of one panel is, and how many words ahead of it to prefetch. */
typedef struct group_place {
    const float *words;
    int64_t group, numbers, ahead;
} group_place;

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

RN_CPU_INLINE void add_float_group(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x,
                                   group_place at, rn_cpu_narrow_format format, vf *totals) {
    const int bits = bits_of(format), per_word = 32 / bits;
    const int chains = RN_MIN(per_word, NARROW_CHAINS);
    const float *values = (const float *)x.values + at.group * panel->group_size;
    const float *end = values + panel->group_size;
    vf sums[RN_CPU_NARROW_VECTORS][NARROW_CHAINS];
    EACH_HALF(v) EACH_OF(chains, i) sums[v][i] = vf_set(0);
    do {
        prefetch_words(at.words + at.ahead);
        EACH_OF(per_word, i) EACH_HALF(v) {
            vf *sum = &sums[v][i % chains];
            *sum = vf_fma(decode(format, at.words, v, i), vf_set(values[i]), *sum);
        }
        at.words += NARROW_WIDTH;
        values += per_word;
    } while (values < end);
    EACH_HALF(v) {
        vf sum = vf_add(sums[v][0], sums[v][1]);
        if (!has_codes(format)) {
            totals[v] = vf_add(totals[v], sum);
            continue;
        }
        int64_t lanes = at.numbers + v * LANES;
        sum = vf_add(sum, vf_add(sums[v][2], sums[v][3]));
        sum = vf_fma(negated_zero(panel, lanes, bits), vf_set(x.facts[at.group].sum), sum);
        totals[v] = vf_fma(sum, load_numbers(panel->scales, lanes), totals[v]);
    }
}

/* ---- Bytes by codes ----
 *
 * A plane of a word is the low or the high nibble of each of its four bytes. An 8-bit code is taken
 * as two nibbles, so that on no processor can a sum saturate.
 *
 * vf_add_byte_products(sums, nibbles, x) adds to each lane the products of its four nibbles and its
 * four signed bytes. The sums start as zero, take at most eight additions, and are in a form that
 * only vf_byte_products_total reads. That gives them as floats. */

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
    EACH_OF(2, plane) {
        vf codes = vf_and(plane ? vf_shift_right(word, 4) : word, vf_bits(0x0f0f0f0f));
        EACH_OF(rows, r) {
            vf *sum = &sums[bits == 8 ? 2 * r + plane : 2 * r];
            vf x = vf_set(bytes[r * stride + (bits == 8 ? 0 : plane)]);
            *sum = vf_add_byte_products(*sum, codes, x);
        }
    }
}

/* One group of `vectors` vectors of a panel by `rows` rows. A row's totals are side by side. */
RN_CPU_INLINE void add_byte_group(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x,
                                  group_place at, int vectors, int rows, int bits, vf *totals) {
    const int words_at_once = rows > 1 ? 1 : 2;
    int64_t quads = panel->group_size / 4;
    const float *bytes = (const float *)x.values + at.group * quads, *end = bytes + quads;
    vf sums[RN_CPU_NARROW_VECTORS][2 * RN_CPU_ROUNDED_ROWS];
    EACH_OF(vectors, j) EACH_OF(2 * rows, i) sums[j][i] = vf_set(0);
    do {
        EACH_OF(words_at_once, i) {
            prefetch_words(at.words + at.ahead);
            EACH_OF(vectors, j) {
                vf word = vf_load(at.words + j * LANES);
                add_word_products(sums[j], word, bytes, panel->groups * quads, rows, bits);
            }
            at.words += NARROW_WIDTH;
            bytes += 8 / bits;
        }
    } while (bytes < end);
    EACH_OF(vectors, j) {
        vf zero = negated_zero(panel, at.numbers + j * LANES, bits);
        vf scale = load_numbers(panel->scales, at.numbers + j * LANES);
        EACH_OF(rows, r) {
            const rn_cpu_group_facts *facts = &x.facts[r * panel->groups + at.group];
            vf sum = vf_byte_products_total(sums[j][2 * r]);
            if (bits == 8)
                sum = vf_fma(vf_byte_products_total(sums[j][2 * r + 1]), vf_set(16), sum);
            sum = vf_fma(zero, vf_set(facts->sum), sum);
            vf *total = &totals[r * vectors + j];
            *total = vf_fma(sum, vf_mul(scale, vf_set(facts->step)), *total);
        }
    }
}

/* ---- Walking through the panels ---- */

/* One row by a few panels. Near their ends it prefetches the starts of the next few. */
RN_CPU_INLINE void stream_panels(const rn_cpu_narrow_panel *source, rn_cpu_staged_rows x,
                                 float *out, rn_cpu_narrow_format format, bool is_rounded) {
    const rn_cpu_narrow_panel panel = *source;
    const int64_t panels = (panel.columns + NARROW_WIDTH - 1) / NARROW_WIDTH;
    const int64_t group_words = panel.group_size * bits_of(format) / 32 * NARROW_WIDTH;
    const int64_t ahead = RN_MAX(group_words, STREAMED_WORDS_AHEAD);
    vf totals[RN_CPU_STREAMED_PANELS][RN_CPU_NARROW_VECTORS];
    EACH_OF(RN_CPU_STREAMED_PANELS, i) EACH_HALF(v) totals[i][v] = vf_set(0);
    block_cursor block = {0};
    for (int64_t group = 0; group < panel.groups; group++) {
        group_place at = {(const float *)panel.words + group * group_words, group, block.at, ahead};
        if (group * group_words + ahead >= panel.words_apart)
            at.ahead += (panels - 1) * panel.words_apart;
        for (int64_t i = 0; i < panels; i++) {
            if (is_rounded)
                add_byte_group(&panel, x, at, RN_CPU_NARROW_VECTORS, 1, bits_of(format), totals[i]);
            else
                add_float_group(&panel, x, at, format, totals[i]);
            at.words += panel.words_apart;
            at.numbers += panel.numbers_apart;
        }
        next_group(&panel, &block);
    }
    for (int64_t i = 0; i < panels; i++)
        store_narrow_row(out + i * NARROW_WIDTH, panel.columns - i * NARROW_WIDTH, totals[i]);
}

/* A tile of several rows has registers for only one vector at a time. */
RN_CPU_INLINE void multiply_rounded_tile(const rn_cpu_narrow_panel *source, rn_cpu_staged_rows x,
                                         float *out, int64_t out_stride, int bits) {
    const rn_cpu_narrow_panel panel = *source;
    const int64_t group_words = panel.group_size * bits / 32 * NARROW_WIDTH;
    vf results[RN_CPU_ROUNDED_ROWS][RN_CPU_NARROW_VECTORS];
    for (int64_t v = 0; v < RN_CPU_NARROW_VECTORS; v++) {
        vf totals[RN_CPU_ROUNDED_ROWS];
        EACH_OF(RN_CPU_ROUNDED_ROWS, r) totals[r] = vf_set(0);
        block_cursor block = {0};
        for (int64_t group = 0; group < panel.groups; group++) {
            group_place at = {(const float *)panel.words + group * group_words + v * LANES, group,
                              block.at + v * LANES, WORDS_AHEAD};
            add_byte_group(&panel, x, at, 1, RN_CPU_ROUNDED_ROWS, bits, totals);
            next_group(&panel, &block);
        }
        EACH_OF(RN_CPU_ROUNDED_ROWS, r) results[r][v] = totals[r];
    }
    for (int r = 0; r < RN_CPU_ROUNDED_ROWS; r++)
        store_narrow_row(out + r * out_stride, panel.columns, results[r]);
}

/* ---- One copy of the loops for each format ---- */

#define AS_PRODUCT(name, call)                                                           \
    static void name(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows x, float *out, \
                     int64_t out_stride) {                                               \
        (void)out_stride;                                                                \
        call;                                                                            \
    }
#define AS_STAGING(name, how, bits)                                                                \
    static void name##_##bits(const rn_cpu_narrow_panel *panel, rn_cpu_staged_rows to, float *x) { \
        how(panel, to, x, RN_CPU_##bits##_BITS);                                                   \
    }
#define AS_ROW(format) \
    AS_PRODUCT(multiply_##format, stream_panels(panel, x, out, RN_CPU_##format, false))
#define AS_ROUNDED(bits)                                                                     \
    AS_STAGING(round, round_row, bits)                                                       \
    AS_PRODUCT(rounded_row_##bits, stream_panels(panel, x, out, RN_CPU_##bits##_BITS, true)) \
    AS_PRODUCT(rounded_tile_##bits, multiply_rounded_tile(panel, x, out, out_stride, bits))

AS_STAGING(stage, stage_row, 2)
AS_STAGING(stage, stage_row, 4)
AS_STAGING(stage, stage_row, 8)
AS_ROW(2_BITS)
AS_ROW(4_BITS)
AS_ROW(8_BITS)
AS_ROW(F16_WEIGHTS)
AS_ROW(BF16_WEIGHTS)
AS_WIDENING(F16_WEIGHTS)
AS_WIDENING(BF16_WEIGHTS)
AS_ROUNDED(4)
AS_ROUNDED(8)

#define FLOAT_ENTRIES(format) .multiply_row = multiply_##format, .widen = widen_##format
#define ROUNDED_ENTRIES(bits)                                          \
    .round = round_##bits, .multiply_rounded_row = rounded_row_##bits, \
    .multiply_rounded_tile = rounded_tile_##bits

static const rn_cpu_narrow_loops narrow_loops[RN_CPU_NARROW_FORMATS] = {
    [RN_CPU_2_BITS] = {FLOAT_ENTRIES(2_BITS), .stage = stage_2},
    [RN_CPU_4_BITS] = {FLOAT_ENTRIES(4_BITS), .stage = stage_4, ROUNDED_ENTRIES(4)},
    [RN_CPU_8_BITS] = {FLOAT_ENTRIES(8_BITS), .stage = stage_8, ROUNDED_ENTRIES(8)},
    [RN_CPU_F16_WEIGHTS] = {FLOAT_ENTRIES(F16_WEIGHTS)},
    [RN_CPU_BF16_WEIGHTS] = {FLOAT_ENTRIES(BF16_WEIGHTS)},
};

#endif
