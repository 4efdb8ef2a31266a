/* Philox4x32-10 (Salmon et al., 2011), in the order and with the conversions that cuRAND uses. */
#ifndef RN_OPS_PHILOX_H
#define RN_OPS_PHILOX_H

#include <math.h>
#include <stdint.h>

/* Words 4 * block to 4 * block + 3 of the stream. cuRAND interleaves 65536 subsequences, so the low
 * 16 bits of `block` pick the subsequence and the rest count within it. */
static inline void rn_philox_block(uint64_t seed, uint64_t block, uint32_t out_words[4]) {
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    uint32_t c0 = (uint32_t)(block >> 16), c1 = (uint32_t)(block >> 48);
    uint32_t c2 = (uint32_t)(block & 0xffff), c3 = 0;
    for (int round = 0; round < 10; round++) {
        uint64_t low = UINT64_C(0xD2511F53) * c0, high = UINT64_C(0xCD9E8D57) * c2;
        c0 = (uint32_t)(high >> 32) ^ c1 ^ key0;
        c1 = (uint32_t)high;
        c2 = (uint32_t)(low >> 32) ^ c3 ^ key1;
        c3 = (uint32_t)low;
        key0 += 0x9E3779B9U;
        key1 += 0xBB67AE85U;
    }
    out_words[0] = c0;
    out_words[1] = c1;
    out_words[2] = c2;
    out_words[3] = c3;
}

/* Converts a word to a float in (0, 1], as curandGenerateUniform does. */
static inline float rn_philox_fraction(uint32_t word) {
    return (float)word * 0x1p-32F + 0x1p-33F;
}

/* Converts a word to a float in [0, 1). */
static inline float rn_philox_uniform(uint32_t word) {
    float fraction = rn_philox_fraction(word);
    return fraction < 1 ? fraction : 0;
}

/* Converts the words at an even position and the next to two normal numbers, by the Box-Muller
 * transform. */
static inline void rn_philox_normals(const uint32_t words[2], float out_normals[2]) {
    const float unit = 0x1p-32F * 6.2831855F;
    float radius = sqrtf(-2 * logf(rn_philox_fraction(words[0])));
    float angle = (float)words[1] * unit + unit / 2;
    out_normals[0] = radius * sinf(angle);
    out_normals[1] = radius * cosf(angle);
}

#endif
