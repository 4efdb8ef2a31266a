/* 8-bit dot products on AVX2, whose vpmaddubsw gives sums of only 16 bits, and the two loops that
 * keep those exact. plain.c says what each operation means. */
#include "devices/cpu/integer/isa.h"

#ifdef RN_CPU_X86_64
#include "devices/cpu/simd/integer/avx.h"

#define ISA rn_cpu_integer_avx2
#define ISA_NAME "AVX2"
#define SHORT_PARTIALS true

/* Given intrinsics, GCC does all of a tile's multiplications first, and keeps each partial sum once
 * for each type of lane. It then runs out of registers, which costs a quarter of the speed. */
#ifdef __GNUC__
#define INSTRUCTION(name, mnemonic, intrinsic)                                    \
    RN_CPU_INLINE vi name(vi a, vi b) {                                           \
        vi result;                                                                \
        __asm__ volatile(mnemonic " %2, %1, %0" : "=x"(result) : "x"(a), "x"(b)); \
        return result;                                                            \
    }
#else
#define INSTRUCTION(name, mnemonic, intrinsic) \
    RN_CPU_INLINE vi name(vi a, vi b) {        \
        return intrinsic(a, b);                \
    }
#endif

INSTRUCTION(multiply_bytes, "vpmaddubsw", _mm256_maddubs_epi16)
INSTRUCTION(multiply_halves, "vpmaddwd", _mm256_madd_epi16)
INSTRUCTION(add_halves, "vpaddw", _mm256_add_epi16)

#define vi_first_dot multiply_bytes
#define vi_dot(partial, a, b) add_halves(partial, multiply_bytes(a, b))
#define vi_total(partial) multiply_halves(partial, _mm256_set1_epi16(1))

/* Clips one vector, and returns a bit for each byte that was outside the range. The range is half
 * of all bytes, so those are the differences that have wrapped to a negative number. */
RN_CPU_INLINE uint64_t clip_vector(uint8_t *to, const uint8_t *from, vi flip, vi base) {
    vi x = _mm256_xor_si256(vi_load(from), flip);
    vi_store(to, _mm256_min_epu8(_mm256_subs_epu8(x, base), _mm256_set1_epi8(RN_CPU_CLIPPED_MAX)));
    return (uint32_t)_mm256_movemask_epi8(_mm256_sub_epi8(x, base));
}

/* Lists the bits that are set. A branch for each would often be mispredicted, so it writes four
 * positions at a time, of which the last may be spare. */
RN_CPU_INLINE int64_t list_bits(int32_t *positions, int64_t start, uint64_t bits) {
    int64_t count = _mm_popcnt_u64(bits);
    do {
        RN_CPU_UNROLL for (int i = 0; i < 4; i++) {
            *positions++ = (int32_t)(start + (int64_t)_tzcnt_u64(bits));
            bits &= bits - 1;
        }
    } while (bits);
    return count;
}

static int64_t clip(uint8_t *to, const uint8_t *from, int64_t count, uint8_t flip, uint8_t base,
                    int32_t *positions, int64_t most) {
    const int64_t half = sizeof(vi);
    vi flips = _mm256_set1_epi8((char)flip), bases = _mm256_set1_epi8((char)base);
    int64_t found = 0, i = 0;
    for (; i + 2 * half <= count && found <= most; i += 2 * half) {
        uint64_t low = clip_vector(to + i, from + i, flips, bases);
        uint64_t high = clip_vector(to + i + half, from + i + half, flips, bases);
        found += list_bits(positions + found, i, low | high << half);
    }
    for (; i < count && found <= most; i++) {
        int x = (from[i] ^ flip) - base;
        to[i] = (uint8_t)RN_MIN(RN_MAX(x, 0), RN_CPU_CLIPPED_MAX);
        positions[found] = (int32_t)i;
        found += to[i] != x;
    }
    return found;
}

/* A quad that has a single 1 picks the outlier's weights out of theirs. */
static void add_outliers(const rn_cpu_integer_block *block, int64_t panels,
                         const rn_cpu_outlier *outliers, int64_t count) {
    const int64_t step = PANEL_VECTORS * sizeof(vi), panel_bytes = block->quads * step;
    const int8_t *weights = block->b;
    int32_t *first_sum = block->sums;
    for (const rn_cpu_outlier *outlier = outliers; outlier < outliers + count; outlier++) {
        uint32_t k = (uint32_t)outlier->k;
        vi pick = vi_set(1 << k % RN_CPU_QUAD * 8);
        vi excess = _mm256_set1_epi16((short)outlier->excess);
        const int8_t *b = weights + k / RN_CPU_QUAD * step;
        int32_t *sums = first_sum + (int64_t)outlier->row * RN_CPU_SUM_COLUMNS;
        for (int64_t panel = 0; panel < panels; panel++)
            RN_CPU_UNROLL for (size_t v = 0; v < PANEL_VECTORS; v++) {
                vi picked =
                    _mm256_maddubs_epi16(pick, vi_load(b + panel * panel_bytes + v * sizeof(vi)));
                vi_store(sums, vi_add(vi_load(sums), _mm256_madd_epi16(picked, excess)));
                sums += LANES;
            }
    }
}

#include "devices/cpu/simd/integer/kernels.h"
#endif
