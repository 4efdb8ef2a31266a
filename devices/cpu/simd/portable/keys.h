/* The portable loops that make and compare the keys of argmax, top-k and sorting. */
#ifndef RN_DEVICES_CPU_SIMD_PORTABLE_KEYS_H
#define RN_DEVICES_CPU_SIMD_PORTABLE_KEYS_H

#include "devices/cpu/reduction/keys.h"

static void make_keys(int64_t *keys, int64_t count, const rn_cpu_key_format *format) {
    const rn_cpu_key_format f = *format;
    if (f.infinity)
        for (int64_t i = 0; i < count; i++)
            keys[i] = rn_cpu_float_key(&f, keys[i]);
    else if (f.flip)
        for (int64_t i = 0; i < count; i++)
            keys[i] ^= f.flip;
}

static void keep_greater(int64_t *best, int64_t *places, const int64_t *keys, int64_t count,
                         int64_t line) {
    RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) {
        int64_t is_greater = -(int64_t)(keys[i] > best[i]); /* as a mask, which needs no branch */
        places[i] ^= (places[i] ^ line) & is_greater;
        best[i] ^= (best[i] ^ keys[i]) & is_greater;
    }
}

static void count_greater(int64_t *ranks, const int64_t *keys, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        int64_t greater = 0;
        for (int64_t j = 0; j < (count + 3) / 4 * 4; j++)
            greater += keys[j] > keys[i];
        ranks[i] = greater;
    }
}

#endif
