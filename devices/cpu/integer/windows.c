/* im2col for bytes, a block of pixels at a time. The f32 convolution reads its windows in place,
 * but bytes are cheap to copy, and dense rows give the microkernel whole quads. */
#include <string.h>

#include "devices/cpu/integer/gemm.h"

/* Most runs are short, as the 9 bytes of three pixels of a photograph are. Copying whole pieces is
 * then faster than a call. What it writes beyond the run, the next one overwrites. */
RN_CPU_INLINE void copy_run(uint8_t *to, const uint8_t *from, int64_t count, const uint8_t *end) {
    if (count <= RN_CPU_WINDOW_SLACK && end - from >= RN_CPU_WINDOW_SLACK)
        memcpy(to, from, RN_CPU_WINDOW_SLACK);
    else
        memcpy(to, from, (size_t)count);
}

typedef struct source {
    const rn_image_desc *d;
    const uint8_t *end; /* of the images */
    int64_t channels;   /* of a group */
    uint8_t zero;
} source;

/* One row of a window that starts at column x of `line`, or lies in the padding if that is NULL. */
static void gather_taps(const source *s, const uint8_t *line, int64_t x, uint8_t *to) {
    const rn_window *w = &s->d->columns;
    for (int64_t j = 0; j < w->size; j++) {
        int64_t column = x + j * w->dilation;
        if (line && column >= 0 && column < w->input)
            copy_run(to + j * s->channels, line + column * s->d->channels, s->channels, s->end);
        else
            memset(to + j * s->channels, s->zero, (size_t)s->channels);
    }
}

RN_CPU_INLINE void gather_window(const source *s, const rn_image_desc *d, const uint8_t *image,
                                 int64_t y, int64_t x, uint8_t *to) {
    int64_t run = d->columns.size * s->channels, width = d->columns.input * d->channels;
    bool is_one_run = d->groups == 1 && d->columns.dilation == 1 && x >= 0 &&
                      x + d->columns.size <= d->columns.input;
    for (int64_t i = 0; i < d->rows.size; i++) {
        int64_t row = y + i * d->rows.dilation;
        const uint8_t *line = row >= 0 && row < d->rows.input ? image + row * width : NULL;
        if (line && is_one_run)
            copy_run(to + i * run, line + x * d->channels, run, s->end);
        else
            gather_taps(s, line, x, to + i * run);
    }
}

void rn_cpu_gather_windows(const rn_image_desc *image_desc, const uint8_t *images, uint8_t zero,
                           int64_t group, int64_t pixel, int64_t count, uint8_t *to,
                           int64_t stride) {
    const rn_image_desc d = *image_desc; /* which no store of a byte can then change */
    int64_t image_size = d.rows.input * d.columns.input * d.channels;
    const source s = {image_desc, images + d.batch * image_size, d.channels / d.groups, zero};
    int64_t k = d.rows.size * d.columns.size * s.channels;
    for (int64_t end = pixel + count; pixel < end;) {
        int64_t line = pixel / d.columns.output, first = pixel % d.columns.output;
        int64_t columns = RN_MIN(d.columns.output - first, end - pixel);
        int64_t y = line % d.rows.output * d.rows.stride - d.rows.pad_before;
        const uint8_t *image = images + line / d.rows.output * image_size + group * s.channels;
        for (int64_t column = first; column < first + columns; column++) {
            gather_window(&s, &d, image, y, column * d.columns.stride - d.columns.pad_before, to);
            memset(to + k, zero, RN_CPU_QUAD);
            to += stride;
        }
        pixel += columns;
    }
}
