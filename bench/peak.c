/* Prints the operations that one processor does in a second, at its best: on floats, or with the
 * argument int8 on bytes, whose products are summed in 32 bits. */
#include <stdio.h>
#include <string.h>

#include "bench/clock.h"

/* Enough separate sums to keep every multiply-add unit busy, and few enough to stay in registers.
 */
enum { SUMS = 12, STEPS = 1 << 20, TRIES = 20 };

typedef double timed_loop(void);

static volatile float source = 0.5F, sink;

/* `update` is a statement that changes sums[i] with `x`, by so many operations for each lane. */
#define DEFINE_LOOP(name, features, bytes, operations, update)              \
    features static double name(void) {                                     \
        typedef float vector __attribute__((vector_size(bytes)));           \
        vector sums[SUMS], x = (vector){0} + source;                        \
        for (int i = 0; i < SUMS; i++)                                      \
            sums[i] = x + (float)i;                                         \
        for (int step = 0; step < STEPS; step++) {                          \
            _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) update; \
        }                                                                   \
        for (int i = 0; i < SUMS; i++)                                      \
            sink = sums[i][0] + sums[i][(bytes) / 4 - 1];                   \
        return (double)(operations)*SUMS * STEPS * (bytes) / sizeof(float); \
    }

#define MULTIPLY_ADD sums[i] = sums[i] * x + x

DEFINE_LOOP(narrow_loop, , 16, 2, MULTIPLY_ADD)

#ifdef __x86_64__
#include <cpuid.h>

#define AVX2 __attribute__((target("avx2,fma")))
#define AVX512 __attribute__((target("avx512f")))
#define INSTRUCTIONS(text) __asm__ volatile(text : "+x"(sums[i]) : "x"(x) : "xmm15")

DEFINE_LOOP(avx2_loop, AVX2, 32, 2, MULTIPLY_ADD)
DEFINE_LOOP(avx512_loop, AVX512, 64, 2, MULTIPLY_ADD)
/* Without VNNI, this is the usual sequence, although it can saturate. */
DEFINE_LOOP(avx2_bytes, AVX2, 32, 8,
            INSTRUCTIONS("vpmaddubsw %1, %1, %%ymm15; vpmaddwd %1, %%ymm15, %%ymm15;"
                         "vpaddd %%ymm15, %0, %0"))
DEFINE_LOOP(avx_vnni_bytes, AVX2, 32, 8, INSTRUCTIONS("%{vex%} vpdpbusd %1, %1, %0"))
DEFINE_LOOP(avx512_vnni_bytes, AVX512, 64, 8, INSTRUCTIONS("vpdpbusd %1, %1, %0"))

static timed_loop *float_loop(void) {
    if (__builtin_cpu_supports("avx512f"))
        return avx512_loop;
    return __builtin_cpu_supports("avx2") ? avx2_loop : narrow_loop;
}

static timed_loop *byte_loop(void) {
    enum { AVX_VNNI = 1 << 4 };
    unsigned eax, ebx, ecx, edx;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vnni"))
        return avx512_vnni_bytes;
    if (__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & AVX_VNNI)
        return avx_vnni_bytes;
    return __builtin_cpu_supports("avx2") ? avx2_bytes : NULL;
}
#else
static timed_loop *float_loop(void) {
    return narrow_loop;
}

static timed_loop *byte_loop(void) {
    return NULL;
}
#endif

/* It prints 0 if it has no loop over bytes for this processor. */
int main(int argc, char **argv) {
    timed_loop *loop = argc > 1 && strcmp(argv[1], "int8") == 0 ? byte_loop() : float_loop();
    double best = 0;
    for (int i = 0; loop && i < TRIES; i++) {
        double start = now(), operations = loop(), rate = operations / (now() - start);
        if (rate > best)
            best = rate;
    }
    printf("%.6e\n", best);
    return 0;
}
