/* Reference convolution and pooling, and their gradients. */
#include <math.h>

#include "ops/reference/families.h"

/* Along one axis, taps [first, end) of a window fall inside the image; tap 0 is at `origin`. */
typedef struct taps {
    int64_t origin, first, end;
} taps;

/* The part of the input that one output pixel reads. */
typedef struct patch {
    const rn_image_desc *image;
    int64_t batch;
    taps rows, columns;
} patch;

/* The first tap at or after `cell`. */
static int64_t tap_reaching(const rn_window *window, int64_t origin, int64_t cell) {
    if (cell <= origin)
        return 0;
    return RN_MIN(window->size, (cell - origin - 1) / window->dilation + 1);
}

static taps taps_of(const rn_window *window, int64_t output) {
    int64_t origin = output * window->stride - window->pad_before;
    return (taps){origin, tap_reaching(window, origin, 0),
                  tap_reaching(window, origin, window->input)};
}

static int64_t pixel_count(const rn_image_desc *image) {
    return image->batch * image->rows.output * image->columns.output;
}

static patch patch_of(const rn_image_desc *image, int64_t pixel) {
    int64_t line = pixel / image->columns.output;
    return (patch){image, line / image->rows.output,
                   taps_of(&image->rows, line % image->rows.output),
                   taps_of(&image->columns, pixel % image->columns.output)};
}

/* Where channel 0 of tap (i, j) is in the input. */
static int64_t tap_position(const patch *p, int64_t i, int64_t j) {
    const rn_image_desc *image = p->image;
    int64_t y = p->rows.origin + i * image->rows.dilation;
    int64_t x = p->columns.origin + j * image->columns.dilation;
    return ((p->batch * image->rows.input + y) * image->columns.input + x) * image->channels;
}

static rn_scalar convolve(const rn_kernel_desc *desc, void *const *operands, const patch *p,
                          int64_t out_channel) {
    const rn_image_desc *image = p->image;
    int64_t depth = image->channels / image->groups;
    int64_t group = out_channel / (image->out_channels / image->groups);
    rn_scalar sum = {0};
    for (int64_t i = p->rows.first; i < p->rows.end; i++) {
        for (int64_t j = p->columns.first; j < p->columns.end; j++) {
            int64_t cell = tap_position(p, i, j) + group * depth;
            int64_t weight = (i * image->columns.size + j) * depth * image->out_channels;
            for (int64_t c = 0; c < depth; c++, weight += image->out_channels)
                rn_multiply_add(desc, operands, out_channel, rn_core_load(desc, operands, cell + c),
                                rn_operand_load(desc, operands, 1, weight + out_channel), &sum);
        }
    }
    return sum;
}

rn_status rn_reference_conv(const rn_kernel_desc *desc, void *const *operands) {
    const rn_image_desc *image = &desc->image;
    for (int64_t pixel = 0; pixel < rn_product_rows(desc).dims[0]; pixel++) {
        patch p = patch_of(image, pixel);
        for (int64_t c = 0; c < image->out_channels; c++) {
            rn_scalar sum = convolve(desc, operands, &p, c);
            RN_TRY(rn_core_store(desc, operands, pixel * image->out_channels + c, sum));
        }
    }
    return RN_OK;
}

static rn_scalar pool(const rn_kernel_desc *desc, void *const *operands, const patch *p,
                      int64_t channel) {
    rn_opcode combine = p->image->average ? RN_EW_ADD : RN_EW_MAX;
    rn_dtype dtype = rn_core_input(desc).dtype;
    rn_fault none = RN_NO_FAULT;
    rn_scalar result = {0};
    int64_t cells = 0;
    for (int64_t i = p->rows.first; i < p->rows.end; i++) {
        for (int64_t j = p->columns.first; j < p->columns.end; j++) {
            rn_scalar x = rn_core_load(desc, operands, tap_position(p, i, j) + channel);
            result = cells++ ? rn_reference_opcode(combine, dtype, result, x, &none) : x;
        }
    }
    if (p->image->average)
        result.f /= (double)cells;
    return result;
}

rn_status rn_reference_pool(const rn_kernel_desc *desc, void *const *operands) {
    const rn_image_desc *image = &desc->image;
    for (int64_t pixel = 0; pixel < pixel_count(image); pixel++) {
        patch p = patch_of(image, pixel);
        for (int64_t c = 0; c < image->channels; c++)
            rn_core_store(desc, operands, pixel * image->channels + c, pool(desc, operands, &p, c));
    }
    return RN_OK;
}

/* ---- Gradients ---- */

/* Along one axis, the windows of outputs [first, end) cover the input cell that is at `place` in
 * the padded image. Looping over these outputs rather than over taps keeps a huge window cheap. */
typedef struct readers {
    int64_t place, first, end;
} readers;

static readers readers_of(const rn_window *w, int64_t cell) {
    int64_t place = cell + w->pad_before, spare = place - (w->size - 1) * w->dilation;
    return (readers){place, spare > 0 ? (spare - 1) / w->stride + 1 : 0,
                     place < 0 ? 0 : RN_MIN(place / w->stride + 1, w->output)};
}

/* Which tap of one of those windows reads the cell, or -1 if it falls between two. */
static int64_t tap_of(const rn_window *w, const readers *r, int64_t output) {
    int64_t distance = r->place - output * w->stride;
    return distance % w->dilation ? -1 : distance / w->dilation;
}

/* Gives what output pixel `pixel` contributes, through tap number `tap`, to the gradient of element
 * `at` of the images. */
typedef double contribution(const rn_kernel_desc *desc, void *const *operands, int64_t pixel,
                            int64_t tap, int64_t at);

static rn_status sum_contributions(const rn_kernel_desc *desc, void *const *operands,
                                   contribution *contribution_of) {
    const rn_image_desc *image = &desc->image;
    const rn_window *rows = &image->rows, *columns = &image->columns;
    for (int64_t at = 0; at < desc->operands[desc->input_count].count; at++) {
        int64_t cell = at / image->channels, line = cell / columns->input;
        readers down = readers_of(rows, line % rows->input);
        readers across = readers_of(columns, cell % columns->input);
        double sum = 0;
        for (int64_t y = down.first; y < down.end; y++) {
            int64_t i = tap_of(rows, &down, y);
            for (int64_t x = across.first; i >= 0 && x < across.end; x++) {
                int64_t j = tap_of(columns, &across, x);
                int64_t pixel = (line / rows->input * rows->output + y) * columns->output + x;
                if (j >= 0)
                    sum += contribution_of(desc, operands, pixel, i * columns->size + j, at);
            }
        }
        rn_core_store(desc, operands, at, (rn_scalar){.f = sum});
    }
    return RN_OK;
}

static double conv_contribution(const rn_kernel_desc *desc, void *const *operands, int64_t pixel,
                                int64_t tap, int64_t at) {
    const rn_image_desc *image = &desc->image;
    int64_t depth = image->channels / image->groups, width = image->out_channels / image->groups;
    int64_t channel = at % image->channels, first = channel / depth * width;
    int64_t weights = (tap * depth + channel % depth) * image->out_channels;
    double sum = 0;
    for (int64_t c = first; c < first + width; c++)
        sum += rn_operand_load(desc, operands, 0, pixel * image->out_channels + c).f *
               rn_operand_load(desc, operands, 1, weights + c).f;
    return sum;
}

rn_status rn_reference_conv_input_grad(const rn_kernel_desc *desc, void *const *operands) {
    return sum_contributions(desc, operands, conv_contribution);
}

static bool has_tap(const taps *t, int64_t tap) {
    return tap >= t->first && tap < t->end;
}

rn_status rn_reference_conv_filter_grad(const rn_kernel_desc *desc, void *const *operands) {
    const rn_image_desc *image = &desc->image;
    int64_t depth = image->channels / image->groups, width = image->out_channels / image->groups;
    for (int64_t at = 0; at < desc->operands[2].count; at++) {
        int64_t out_channel = at % image->out_channels, tap = at / image->out_channels / depth;
        int64_t channel = out_channel / width * depth + at / image->out_channels % depth;
        int64_t i = tap / image->columns.size, j = tap % image->columns.size;
        double sum = 0;
        for (int64_t pixel = 0; pixel < pixel_count(image); pixel++) {
            patch p = patch_of(image, pixel);
            if (!has_tap(&p.rows, i) || !has_tap(&p.columns, j))
                continue;
            sum += rn_operand_load(desc, operands, 0, tap_position(&p, i, j) + channel).f *
                   rn_operand_load(desc, operands, 1, pixel * image->out_channels + out_channel).f;
        }
        rn_output_store(desc, operands, 0, at, (rn_scalar){.f = sum});
    }
    return RN_OK;
}

/* Gives the position in the images of the window's first maximum. */
static int64_t argmax_in_window(const rn_kernel_desc *desc, void *const *operands, const patch *p,
                                int64_t channel) {
    int64_t best = tap_position(p, p->rows.first, p->columns.first) + channel;
    for (int64_t i = p->rows.first; i < p->rows.end; i++) {
        for (int64_t j = p->columns.first; j < p->columns.end; j++) {
            int64_t at = tap_position(p, i, j) + channel;
            if (rn_reference_compare(desc->operands[1].dtype,
                                     rn_operand_load(desc, operands, 1, at),
                                     rn_operand_load(desc, operands, 1, best)) > 0)
                best = at;
        }
    }
    return best;
}

static double pool_contribution(const rn_kernel_desc *desc, void *const *operands, int64_t pixel,
                                int64_t tap, int64_t at) {
    (void)tap;
    const rn_image_desc *image = &desc->image;
    int64_t channel = at % image->channels;
    patch p = patch_of(image, pixel);
    double dy = rn_operand_load(desc, operands, 0, pixel * image->channels + channel).f;
    if (!image->average)
        return argmax_in_window(desc, operands, &p, channel) == at ? dy : 0;
    return dy / (double)((p.rows.end - p.rows.first) * (p.columns.end - p.columns.first));
}

rn_status rn_reference_pool_grad(const rn_kernel_desc *desc, void *const *operands) {
    return sum_contributions(desc, operands, pool_contribution);
}
