/* Prints the floating-point operations that one processor does in a second, at its best. */
#include <stdio.h>

#include "bench/clock.h"

/* Enough separate sums to keep every multiply-add unit busy, and few enough to stay in registers.
 */
enum { SUMS = 12, STEPS = 1 << 20, TRIES = 20 };

static volatile float source = 0.5F, sink;

#define DEFINE_LOOP(name, bytes)                                              \
    static double name(void) {                                                \
        typedef float vector __attribute__((vector_size(bytes)));             \
        vector sums[SUMS], half = (vector){0} + source;                       \
        for (int i = 0; i < SUMS; i++)                                        \
            sums[i] = half + (float)i;                                        \
        for (int step = 0; step < STEPS; step++) {                            \
            _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) sums[i] = \
                sums[i] * half + half;                                        \
        }                                                                     \
        for (int i = 0; i < SUMS; i++)                                        \
            sink = sums[i][0] + sums[i][(bytes) / 4 - 1];                     \
        return 2.0 * SUMS * STEPS * (bytes) / sizeof(float);                  \
    }

DEFINE_LOOP(narrow_loop, 16)
#ifdef __x86_64__
__attribute__((target("avx2,fma"))) DEFINE_LOOP(avx2_loop, 32) __attribute__((target("avx512f")))
DEFINE_LOOP(avx512_loop, 64)
#endif

    int main(void) {
    double (*loop)(void) = narrow_loop, best = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        loop = avx2_loop;
    if (__builtin_cpu_supports("avx512f"))
        loop = avx512_loop;
#endif
    for (int i = 0; i < TRIES; i++) {
        double start = now(), operations = loop(), rate = operations / (now() - start);
        if (rate > best)
            best = rate;
    }
    printf("%.6e\n", best);
    return 0;
}
