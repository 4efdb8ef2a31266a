/* The generator Philox4x32-10 of ops/philox.h, vectorised across its blocks. */
#ifndef RN_DEVICES_CPU_SIMD_RANDOM_H
#define RN_DEVICES_CPU_SIMD_RANDOM_H

#include "devices/cpu/simd/reals.h"
#include "ops/philox.h"

enum { DRAWN_BLOCKS = 32 };

/* Word w of block i is at [w][i], so that the compiler can vectorise across the blocks. */
typedef union drawn_words {
    uint32_t bits[4][DRAWN_BLOCKS];
    float reals[4][DRAWN_BLOCKS];
} drawn_words;

/* Computes what rn_philox_block does, for many blocks. The loop over the blocks is the
 * inner one. */
static void draw_words(drawn_words *words, uint64_t seed, uint64_t first) {
    uint32_t *c0 = words->bits[0], *c1 = words->bits[1], *c2 = words->bits[2], *c3 = words->bits[3];
    for (uint64_t i = 0; i < DRAWN_BLOCKS; i++) {
        uint64_t block = (first + i) % (UINT64_C(1) << 62);
        c0[i] = (uint32_t)(block >> 16);
        c1[i] = (uint32_t)(block >> 48);
        c2[i] = (uint32_t)(block & 0xffff);
        c3[i] = 0;
    }
    uint32_t key0 = (uint32_t)seed, key1 = (uint32_t)(seed >> 32);
    for (int round = 0; round < 10; round++, key0 += 0x9E3779B9U, key1 += 0xBB67AE85U)
        for (int i = 0; i < DRAWN_BLOCKS; i++) {
            uint32_t a = c0[i], b = c2[i];
            c0[i] = (uint32_t)(UINT64_C(0xCD9E8D57) * b >> 32) ^ c1[i] ^ key0;
            c2[i] = (uint32_t)(UINT64_C(0xD2511F53) * a >> 32) ^ c3[i] ^ key1;
            c1[i] = 0xCD9E8D57U * b;
            c3[i] = 0xD2511F53U * a;
        }
}

/* The Box-Muller transform: replaces words w and w + 1 with a pair of normal numbers. */
static void make_normals(drawn_words *words, int w) {
    float *first = words->reals[w], *second = words->reals[w + 1];
    for (int i = 0; i < DRAWN_BLOCKS; i++) {
        first[i] = rn_philox_fraction(words->bits[w][i]);
        second[i] = rn_philox_fraction(words->bits[w + 1][i]) * 6.2831855F;
    }
    for (int i = 0; i < DRAWN_BLOCKS; i += LANES) {
        vf radius = vf_sqrt(vf_mul(vf_set(-2), vf_log(vf_load(first + i))));
        vf angle = vf_load(second + i);
        vf_store(first + i, vf_mul(radius, vf_shifted_sine(angle, 0)));
        vf_store(second + i, vf_mul(radius, vf_shifted_sine(angle, 1)));
    }
}

static void draw_blocks(rn_distribution distribution, void *out, uint64_t seed, uint64_t first,
                        int64_t count) {
    for (int64_t done = 0; done < count; done += DRAWN_BLOCKS) {
        drawn_words words;
        draw_words(&words, seed, first + (uint64_t)done);
        for (int w = 0; w < 4 && distribution == RN_RANDOM_UNIFORM; w++)
            for (int i = 0; i < DRAWN_BLOCKS; i++)
                words.reals[w][i] = rn_philox_uniform(words.bits[w][i]);
        for (int w = 0; w < 4 && distribution == RN_RANDOM_NORMAL; w += 2)
            make_normals(&words, w);
        for (int64_t i = 0; i < RN_MIN(count - done, DRAWN_BLOCKS); i++)
            for (int w = 0; w < 4; w++)
                ((uint32_t *)out)[4 * (done + i) + w] = words.bits[w][i];
    }
}

#endif
