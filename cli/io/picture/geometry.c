/* Turning a picture upright, and resizing it. */
#include <math.h>
#include <string.h>

#include "cli/io/picture/picture.h"

static void replace(cli_picture *picture, uint16_t *samples, int width, int height) {
    rn_aligned_free(picture->samples);
    picture->samples = samples;
    picture->width = width;
    picture->height = height;
}

void cli_picture_orient(cli_picture *picture, size_t code) {
    if (code < 2 || code > 8)
        return;
    /* The stored picture is mirrored along these axes, and then from 5 on transposed. */
    bool across = code == 2 || code == 3 || code >= 7,
         down = code == 3 || code == 4 || code == 6 || code == 7;
    size_t width = (size_t)picture->width, height = (size_t)picture->height;
    uint16_t *turned = cli_picture_samples(width * height);
    for (size_t i = 0; i < width * height; i++) {
        size_t x = across ? width - 1 - i % width : i % width;
        size_t y = down ? height - 1 - i / width : i / width;
        memcpy(turned + CLI_RGBA * (code < 5 ? y * width + x : x * height + y),
               picture->samples + CLI_RGBA * i, CLI_RGBA * sizeof *turned);
    }
    replace(picture, turned, (int)(code < 5 ? width : height), (int)(code < 5 ? height : width));
}

/* The pixels of a row that make one resampled pixel. Their weights add up to 1. */
typedef struct taps {
    size_t first, count;
    double *weights;
} taps;

/* The filter is a triangle, whose `reach` is widened when shrinking, against aliasing. The op
 * `resize` has the same filter, but cannot centre it on a span of fractional width. */
static taps make_taps(rn_arena *arena, double centre, double reach, size_t width) {
    taps t = {.first = (size_t)fmax(centre - reach + 0.5, 0)};
    t.count = RN_MIN((size_t)(centre + reach + 0.5), width) - t.first;
    t.weights = cli_require(RN_NEW(arena, double, t.count));
    double total = 0;
    for (size_t i = 0; i < t.count; i++) {
        t.weights[i] = reach - fabs((double)(t.first + i) + 0.5 - centre);
        total += t.weights[i];
    }
    for (size_t i = 0; i < t.count; i++)
        t.weights[i] /= total;
    return t;
}

static void apply_taps(const taps *t, const uint16_t *row, uint16_t *out) {
    const uint16_t *pixels = row + CLI_RGBA * t->first;
    double sums[CLI_RGBA] = {0};
    for (size_t i = 0; i < t->count; i++)
        for (size_t c = 0; c < CLI_RGBA; c++)
            sums[c] += t->weights[i] * pixels[CLI_RGBA * i + c];
    for (size_t c = 0; c < CLI_RGBA; c++)
        out[c] = (uint16_t)(sums[c] + 0.5);
}

/* Resamples the middle `span` pixels of each row to `size`, and transposes the picture, so that a
 * second call does the columns. */
static void resample_and_transpose(cli_picture *picture, double span, int size) {
    size_t width = (size_t)picture->width, height = (size_t)picture->height, count = (size_t)size;
    rn_arena arena = {0};
    taps *all = cli_require(RN_NEW(&arena, taps, count));
    double step = span / size, start = ((double)width - span) / 2;
    for (int x = 0; x < size; x++)
        all[x] = make_taps(&arena, start + (x + 0.5) * step, fmax(step, 1), width);
    uint16_t *out = cli_picture_samples(count * height);
    for (size_t y = 0; y < height; y++)
        for (size_t x = 0; x < count; x++)
            apply_taps(&all[x], picture->samples + CLI_RGBA * y * width,
                       out + CLI_RGBA * (x * height + y));
    rn_arena_release(&arena);
    replace(picture, out, picture->height, size);
}

void cli_picture_resize(cli_picture *picture, int width, int height, bool crops) {
    if (width == picture->width && height == picture->height)
        return;
    double across = picture->width, down = picture->height;
    double step = fmin(across / width, down / height);
    resample_and_transpose(picture, crops ? step * width : across, width);
    resample_and_transpose(picture, crops ? step * height : down, height);
}
