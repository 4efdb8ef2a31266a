/* The portable loops that read through tables: those of gathers, scatters and resampling. */
#ifndef RN_DEVICES_CPU_SIMD_PORTABLE_LOOKUPS_H
#define RN_DEVICES_CPU_SIMD_PORTABLE_LOOKUPS_H

#include "devices/cpu/isa.h"
#include "devices/cpu/movement/resample.h"

static bool wrap_indices(int64_t *out, const int64_t *indices, int64_t count, int64_t length,
                         int64_t wrap, int64_t least) {
    int64_t outside = 0;
    RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) {
        int64_t index = indices[i] + (indices[i] < 0 ? wrap : 0);
        outside |= (index < least) | (index >= length);
        out[i] = index;
    }
    return !outside;
}

/* A wide cell is vectorised along its width, with its first two taps in one pass. */
#define BLEND(name, real)                                                                       \
    static void name(void *result, const void *input, const rn_cpu_taps *taps) {                \
        const rn_cpu_taps t = *taps;                                                            \
        const real *x = input, *weights = t.weights;                                            \
        real *out = result;                                                                     \
        for (int64_t cell = 0; cell < t.cells; cell++, out += t.width) {                        \
            const real *first = x + t.sources[cell] * t.step, a = weights[cell];                \
            if (t.count == 1) {                                                                 \
                RN_CPU_INDEPENDENT for (int64_t j = 0; j < t.width; j++) out[j] = first[j] * a; \
                continue;                                                                       \
            }                                                                                   \
            const real *second = x + t.sources[t.stride + cell] * t.step;                       \
            const real b = weights[t.stride + cell];                                            \
            if (t.width == 1)                                                                   \
                *out = *first * a + *second * b;                                                \
            else                                                                                \
                RN_CPU_INDEPENDENT for (int64_t j = 0; j < t.width; j++) {                      \
                    out[j] = first[j] * a + second[j] * b;                                      \
                }                                                                               \
        }                                                                                       \
        for (int64_t tap = 2; tap < t.count; tap++) {                                           \
            out = result;                                                                       \
            for (int64_t at = tap * t.stride; at < tap * t.stride + t.cells;                    \
                 at++, out += t.width) {                                                        \
                const real *more = x + t.sources[at] * t.step, c = weights[at];                 \
                if (t.width == 1)                                                               \
                    *out += *more * c;                                                          \
                else                                                                            \
                    RN_CPU_INDEPENDENT for (int64_t j = 0; j < t.width; j++) out[j] +=          \
                        more[j] * c;                                                            \
            }                                                                                   \
        }                                                                                       \
    }

BLEND(blend_f32, float)
BLEND(blend_f64, double)

#endif
