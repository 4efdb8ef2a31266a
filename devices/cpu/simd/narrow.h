/* Decodes narrow weights in registers, and widens panels of them. narrow/loops.h shows their
 * layout, and narrow_rows.h multiplies by them as they are. */
#ifndef RN_DEVICES_CPU_SIMD_NARROW_H
#define RN_DEVICES_CPU_SIMD_NARROW_H

#include "devices/cpu/simd/vector.h"

#define NARROW_WIDTH ((int64_t)RN_CPU_NARROW_VECTORS * LANES)
#define EACH_HALF(v) EACH_OF(RN_CPU_NARROW_VECTORS, v)

/* How far ahead weights and their scales are prefetched, as was best on a Zen 3. */
enum { WORDS_AHEAD = 512, STREAMED_WORDS_AHEAD = 128, NUMBERS_PREFETCH_BYTES = 512 };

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
        RN_PREFETCH(words + i);
}

RN_CPU_INLINE vf load_numbers(rn_cpu_block_numbers numbers, int64_t at) {
    RN_PREFETCH((const char *)numbers.data + at * (numbers.is_f16 ? 2 : 4) +
                NUMBERS_PREFETCH_BYTES);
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
            prefetch_words(words + WORDS_AHEAD);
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

#define AS_WIDENING(format)                                                                   \
    static void widen_##format(const rn_cpu_narrow_panel *panel, float *to, int64_t stride) { \
        widen_panel(panel, to, stride, RN_CPU_##format);                                      \
    }

AS_WIDENING(2_BITS)
AS_WIDENING(4_BITS)
AS_WIDENING(8_BITS)

#ifdef ONLY_WIDENS_CODES
static const rn_cpu_narrow_loops narrow_loops[RN_CPU_NARROW_FORMATS] = {
    [RN_CPU_2_BITS] = {.widen = widen_2_BITS},
    [RN_CPU_4_BITS] = {.widen = widen_4_BITS},
    [RN_CPU_8_BITS] = {.widen = widen_8_BITS},
};
#else
#include "devices/cpu/simd/narrow_rows.h"
#endif

#endif
