/* Keeps each result of Winograd's method about as accurate as a plain sum.
 *
 * A plain sum's error is in proportion to S, the sum of |weight * input| over its window. The
 * transforms multiply every weight of a channel by every input of the window, and those products
 * cancel later, so their error is in proportion to P, the largest weight times the largest input.
 * Usually S is the larger. But a cell of 1e8 under a weight of 0 wipes out the rest of its window.
 *
 * So a result is kept only if S is at least P / MAX_GROWTH, and is otherwise summed directly. S is
 * seldom computed, since three ever dearer lower bounds settle nearly every case:
 *
 * 1. Few weights are tiny, so inputs that are spread over many cells cannot all lie under them. For
 *    any bar b, S >= b * (the sum of |input|) - (the largest input) * (the sum of max(b - |w|, 0)).
 * 2. S is at least the size of the result.
 * 3. S is at least the sum of its first few terms. */
#include "devices/cpu/conv/winograd_guard.h"

#include <math.h>

#include "devices/cpu/conv/windows.h"

/* At 32, the first bound settles most tiles of a trained ResNet-50 on a photograph. */
enum { MAX_GROWTH = 32 };

double rn_cpu_winograd_measure(const rn_cpu_isa *isa, float *spreads, float *limits,
                               rn_cpu_winograd_points filter, int64_t rows, int64_t columns) {
    /* The bar, as a fraction of the largest weight, that asks least of the inputs if the weights
     * are about normally distributed. */
    float fraction = 1 / sqrtf(2.0F * MAX_GROWTH * (float)rows);
    isa->winograd.measure_filter(limits, spreads, fraction, filter, rows, columns);
    double negligible = 0;
    for (int64_t i = 0; i < columns; i++) {
        float bar = fraction * limits[i], shortfall = spreads[i];
        limits[i] /= MAX_GROWTH;
        spreads[i] = bar > 0 ? (limits[i] + shortfall) / bar : 0;
        negligible += bar > 0 ? shortfall / bar : 0;
    }
    return negligible;
}

typedef struct window {
    const float *pixels[RN_CPU_WINOGRAD_TAPS];
    int64_t channels;
    float peak; /* its largest input, or negative until that is needed */
} window;

static float peak_of(window *w) {
    if (w->peak >= 0)
        return w->peak;
    w->peak = 0;
    for (int tap = 0; tap < RN_CPU_WINOGRAD_TAPS; tap++)
        for (int64_t c = 0; c < w->channels; c++)
            w->peak = RN_MAX(w->peak, fabsf(w->pixels[tap][c]));
    return w->peak;
}

/* Returns true as soon as S is seen to reach `enough`. Otherwise it gives the plain sum, and S. */
static bool sum_until(const window *w, const float *weights, int64_t stride, double enough,
                      double *sum, double *magnitude) {
    *sum = *magnitude = 0;
    for (int tap = 0; tap < RN_CPU_WINOGRAD_TAPS; tap++) {
        for (int64_t c = 0; c < w->channels; c++, weights += stride) {
            double term = (double)w->pixels[tap][c] * *weights;
            *sum += term;
            *magnitude += fabs(term);
            if (*magnitude >= enough)
                return true;
        }
    }
    return false;
}

/* The tile's peak only screens. The verdict uses the window's own, so that a result depends on
 * nothing outside its window. */
void rn_cpu_winograd_recheck(const rn_cpu_winograd_output *run, int64_t row, int64_t pixel,
                             int64_t channel, int lanes, float *sums) {
    const rn_cpu_winograd_guard *guard = run->context;
    window w = {.channels = guard->image->channels, .peak = -1};
    rn_cpu_list_pixels(w.pixels, guard->image, guard->cells, guard->zeros, guard->row + row,
                       guard->column + pixel, 3, 3);
    for (int i = 0; i < lanes; i++) {
        float limit = run->limits[channel + i], size = fabsf(sums[i]);
        float enough = limit * (w.peak < 0 ? run->sizes[pixel / 2].peak : w.peak);
        double sum, magnitude;
        if (!(size < enough) || sum_until(&w, guard->filter.data + channel + i,
                                          guard->filter.stride, enough, &sum, &magnitude))
            continue;
        if (RN_MAX(size, magnitude) < limit * peak_of(&w))
            sums[i] = (float)sum;
    }
}
