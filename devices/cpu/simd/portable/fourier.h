/* The portable loops of the fast Fourier transform: a radix-4 butterfly, and a plain sum for any
 * other radix. This is a template, which table.h includes for f32 and for f64. */
#include "devices/cpu/reduction/fourier.h"

#define WIDTH ((int)(RN_CPU_FOURIER_LINE_BYTES / sizeof(real)))

typedef struct NAME(point) {
    real re[WIDTH], im[WIDTH];
} NAME(point);

RN_CPU_INLINE void NAME(store_turned)(NAME(point) * to, int i, real re, real im, const real *root) {
    to->re[i] = re * root[0] - im * root[1];
    to->im[i] = re * root[1] + im * root[0];
}

static void NAME(radix_4)(NAME(point) * out, const NAME(point) * x,
                          const rn_cpu_fourier_pass *pass) {
    const real *roots = pass->roots;
    int64_t m = pass->length / 4, done = pass->done;
    /* The opposite sign turns the other way, which swaps the second and the fourth. */
    int64_t second = pass->sign < 0 ? m : 3 * m, fourth = 4 * m - second;
    for (int64_t at = 0; at < m; at += done, out += 3 * done) {
        const real w[3][2] = {{roots[2 * at], roots[2 * at + 1]},
                              {roots[4 * at], roots[4 * at + 1]},
                              {roots[6 * at], roots[6 * at + 1]}};
        for (const NAME(point) *end = x + done; x < end; x++, out++)
            RN_CPU_INDEPENDENT for (int i = 0; i < WIDTH; i++) {
                const NAME(point) *b = x + second, *c = x + 2 * m, *d = x + fourth;
                real sum_re = x->re[i] + c->re[i], sum_im = x->im[i] + c->im[i];
                real gap_re = x->re[i] - c->re[i], gap_im = x->im[i] - c->im[i];
                real odd_re = b->re[i] + d->re[i], odd_im = b->im[i] + d->im[i];
                real turned_re = b->im[i] - d->im[i], turned_im = d->re[i] - b->re[i];
                out->re[i] = sum_re + odd_re;
                out->im[i] = sum_im + odd_im;
                NAME(store_turned)(out + done, i, gap_re + turned_re, gap_im + turned_im, w[0]);
                NAME(store_turned)(out + 2 * done, i, sum_re - odd_re, sum_im - odd_im, w[1]);
                NAME(store_turned)(out + 3 * done, i, gap_re - turned_re, gap_im - turned_im, w[2]);
            }
    }
}

/* Adds x times a root to each of `count` points, or stores that. */
RN_CPU_INLINE void NAME(add_turned)(NAME(point) * out, const NAME(point) * x, int64_t count,
                                    const real *root, bool adds) {
    const real re = root[0], im = root[1];
    for (int64_t q = 0; q < count; q++)
        RN_CPU_INDEPENDENT for (int i = 0; i < WIDTH; i++) {
            real a = x[q].re[i] * re - x[q].im[i] * im, b = x[q].re[i] * im + x[q].im[i] * re;
            out[q].re[i] = adds ? out[q].re[i] + a : a;
            out[q].im[i] = adds ? out[q].im[i] + b : b;
        }
}

static void NAME(fourier_pass)(void *result, const void *input, const rn_cpu_fourier_pass *pass) {
    NAME(point) *out = result;
    const NAME(point) *x = input;
    const real *roots = pass->roots;
    const int64_t length = pass->length, radix = pass->radix, m = length / radix, done = pass->done;
    if (radix == 4) {
        NAME(radix_4)(out, x, pass);
        return;
    }
    for (int64_t at = 0; at < m; at += done)
        for (int64_t u = 0; u < radix; u++, out += done) {
            int64_t power = u * at;
            NAME(add_turned)(out, x + at, done, roots + 2 * power, false);
            for (int64_t t = 1; t < radix; t++) {
                power += u * m - (power + u * m >= length ? length : 0);
                NAME(add_turned)(out, x + at + t * m, done, roots + 2 * power, true);
            }
        }
}

#undef real
#undef NAME
#undef WIDTH
