/* Turning a picture upright, and resizing it. */
#include <math.h>
#include <string.h>

#include "cli/io/picture/picture.h"

static void replace(cli_picture *picture, uint16_t *samples, int width, int height) {
    rn_free(picture->samples);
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
    uint16_t *turned = cli_alloc(width * height, CLI_RGBA * sizeof *turned);
    for (size_t i = 0; i < width * height; i++) {
        size_t x = across ? width - 1 - i % width : i % width;
        size_t y = down ? height - 1 - i / width : i / width;
        memcpy(turned + CLI_RGBA * (code < 5 ? y * width + x : x * height + y),
               picture->samples + CLI_RGBA * i, CLI_RGBA * sizeof *turned);
    }
    replace(picture, turned, (int)(code < 5 ? width : height), (int)(code < 5 ? height : width));
}

/* Resamples the middle `span` pixels of each row to `size`, and transposes the picture, so that a
 * second call does the columns. The filter is a triangle, which is widened when shrinking, against
 * aliasing. The op `resize` has the same filter, but cannot centre it on a span of fractional
 * width. */
static void resample_and_transpose(cli_picture *picture, double span, int size) {
    size_t width = (size_t)picture->width, height = (size_t)picture->height;
    uint16_t *out = cli_alloc((size_t)size * height, CLI_RGBA * sizeof *out), *to = out;
    double step = span / size, reach = fmax(step, 1);
    for (int i = 0; i < size; i++) {
        double centre = ((double)width - span) / 2 + (i + 0.5) * step;
        size_t first = (size_t)fmax(centre - reach + 0.5, 0);
        size_t end = RN_MIN((size_t)(centre + reach + 0.5), width);
        for (size_t y = 0; y < height; y++) {
            double sums[CLI_RGBA] = {0}, total = 0;
            for (size_t x = first; x < end; x++) {
                double weight = reach - fabs((double)x + 0.5 - centre);
                const uint16_t *pixel = picture->samples + CLI_RGBA * (y * width + x);
                for (int c = 0; c < CLI_RGBA; c++)
                    sums[c] += weight * pixel[c];
                total += weight;
            }
            for (int c = 0; c < CLI_RGBA; c++)
                *to++ = (uint16_t)(sums[c] / total + 0.5);
        }
    }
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
