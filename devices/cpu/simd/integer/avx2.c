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
RN_CPU_INLINE vi vi_first_dot(vi a, vi b) {
    vi partial;
    __asm__ volatile("vpmaddubsw %2, %1, %0" : "=x"(partial) : "x"(a), "x"(b));
    return partial;
}
RN_CPU_INLINE vi vi_dot(vi partial, vi a, vi b) {
    __asm__ volatile("vpaddw %1, %0, %0" : "+x"(partial) : "x"(vi_first_dot(a, b)));
    return partial;
}
RN_CPU_INLINE vi vi_total(vi partial) {
    __asm__ volatile("vpmaddwd %1, %0, %0" : "+x"(partial) : "xm"(_mm256_set1_epi16(1)));
    return partial;
}
#else
#define vi_first_dot _mm256_maddubs_epi16
#define vi_dot(partial, a, b) _mm256_add_epi16(partial, vi_first_dot(a, b))
#define vi_total(partial) _mm256_madd_epi16(partial, _mm256_set1_epi16(1))
#endif

/* Clips one vector, and returns a bit for each byte that was inside the range. */
RN_CPU_INLINE uint64_t clip_vector(uint8_t *to, const uint8_t *from, rn_cpu_clipping how) {
    vi x = _mm256_xor_si256(vi_load(from), _mm256_set1_epi8((char)how.flip));
    vi base = _mm256_set1_epi8((char)how.base);
    vi clipped = _mm256_min_epu8(_mm256_subs_epu8(x, base), _mm256_set1_epi8((char)how.ceiling));
    vi_store(to, clipped);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_add_epi8(clipped, base), x));
}

/* Lists the bits that are set. A branch for each would often be mispredicted, so it writes four
 * positions at a time, of which the last may be spare. They are volatile so that the compiler
 * does not gather them into a vector, which is slower. */
RN_CPU_INLINE int64_t list_bits(volatile int32_t *positions, int64_t start, uint64_t bits) {
    int64_t count = _mm_popcnt_u64(bits);
    do {
        RN_CPU_UNROLL for (int i = 0; i < 4; i++) {
            *positions++ = (int32_t)(start + (int64_t)_tzcnt_u64(bits));
            bits &= bits - 1;
        }
    } while (bits);
    return count;
}

/* It goes down the rows a cache line at a time. Outliers that follow each other in the list then
 * meet the same weights, and add to different sums. */
static int64_t clip(uint8_t *to, const uint8_t *from, int64_t rows, int64_t depth,
                    rn_cpu_clipping how, int32_t *positions, int64_t most) {
    const int64_t half = sizeof(vi), line = 2 * half, count = rows * depth;
    int64_t found = 0, whole = count / line * line, step = RN_MAX(depth / line, 1) * line;
    for (int64_t first = 0; first < step; first += line)
        for (int64_t i = first; i < whole && found <= most; i += step) {
            uint64_t low = clip_vector(to + i, from + i, how);
            uint64_t high = clip_vector(to + i + half, from + i + half, how);
            found += list_bits(positions + found, i, ~(low | high << half));
        }
    for (int64_t i = whole; i < count && found <= most; i++) {
        int x = (from[i] ^ how.flip) - how.base;
        to[i] = (uint8_t)RN_MIN(RN_MAX(x, 0), how.ceiling);
        positions[found] = (int32_t)i;
        found += to[i] != x;
    }
    return found;
}

RN_CPU_INLINE void add_outliers_to(const rn_cpu_integer_block block, int64_t panels,
                                   const rn_cpu_outlier *outliers, int64_t count) {
    const int64_t step = PANEL_VECTORS * sizeof(vi);
    for (const rn_cpu_outlier *outlier = outliers; outlier < outliers + count; outlier++) {
        vi pick = vi_set(outlier->pick), excess = _mm256_set1_epi16(outlier->excess);
        const int8_t *b = block.b + outlier->quad * step;
        int32_t *sums = block.sums + (int64_t)outlier->row * RN_CPU_SUM_COLUMNS;
        RN_CPU_UNROLL for (int64_t v = 0; v < panels * PANEL_VECTORS; v++) {
            const int8_t *panel = b + v / PANEL_VECTORS * block.quads * step;
            vi weights = vi_load(panel + v % PANEL_VECTORS * LANES * RN_CPU_QUAD);
            vi products = _mm256_madd_epi16(_mm256_maddubs_epi16(pick, weights), excess);
            vi_store(sums + v * LANES, vi_add(vi_load(sums + v * LANES), products));
        }
    }
}

static void add_outliers(const rn_cpu_integer_block *block, int64_t panels,
                         const rn_cpu_outlier *outliers, int64_t count) {
    if (panels == 4)
        add_outliers_to(*block, 4, outliers, count);
    else if (panels == 3)
        add_outliers_to(*block, 3, outliers, count);
    else if (panels == 2)
        add_outliers_to(*block, 2, outliers, count);
    else
        add_outliers_to(*block, 1, outliers, count);
}

#include "devices/cpu/simd/integer/kernels.h"
#endif
