/* Converting a picture to the tensor that an input declares: its layout, channels, size and
 * scale. */
#include "cli/io/picture/picture.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/source.h"
#include "cli/io/tensors.h"

enum { LARGEST_SIDE = 1 << 14, WHITE = 65535 };

bool cli_pixel_scale_parse(const char *text, cli_pixel_scale *out) {
    static const double means[CLI_RGBA] = {0.485, 0.456, 0.406, 0};
    static const double deviations[CLI_RGBA] = {0.229, 0.224, 0.225, 1};
    bool is_imagenet = rn_equal_ignoring_case(text, "imagenet");
    const char *dots = strstr(text, "..");
    if (!is_imagenet && (!dots || dots == text || !dots[2]))
        return false;
    rn_label first = rn_label_printf("%.*s", dots ? (int)(dots - text) : 0, text);
    char *low_end, *high_end;
    double low = strtod(first.text, &low_end), high = strtod(dots ? dots + 2 : "", &high_end);
    for (int c = 0; c < CLI_RGBA; c++) {
        out->low[c] = is_imagenet ? -means[c] / deviations[c] : low;
        out->high[c] = is_imagenet ? (1 - means[c]) / deviations[c] : high;
    }
    return !*low_end && !*high_end && isfinite(high - low);
}

/* ---- Layout ---- */

/* The axes are the batch (N), rows (H), columns (W) and channels (C). F is H, W and C flattened. */
typedef struct layout {
    const char *axes;
    int64_t dims[4], height, width, channels;
} layout;

static bool is_channel_count(int64_t size) {
    return size == 1 || size == 3 || size == 4;
}

/* An input such as f32[n, 784] or f32[1, 784] holds a batch of flat rows. Stretching a picture over
 * it would feed nonsense, so two axes are resized only if both are fixed sides. */
static bool is_flat_batch(const rn_value *target, const cli_picture *picture, const layout *l) {
    return strcmp(l->axes, "HW") == 0 && rn_value_dim(target, 0) <= 1 &&
           (l->width != picture->width || l->height != picture->height);
}

/* Uses the picture's own size wherever the input leaves one open. */
static bool try_layout(const rn_value *target, const cli_picture *picture, bool guesses_channels,
                       layout *l) {
    int rank = (int)strlen(l->axes);
    bool is_known = rn_value_rank(target) != RN_UNKNOWN;
    if (is_known ? rank != rn_value_rank(target) : rank != 4)
        return false;
    int64_t own_channels = picture->is_grey ? 1 : 3,
            pixels = (int64_t)picture->width * picture->height;
    l->height = picture->height;
    l->width = picture->width;
    l->channels = 1;
    for (int axis = 0; axis < rank; axis++) {
        int64_t size = is_known ? rn_value_dim(target, axis) : RN_UNKNOWN;
        bool is_open = size == RN_UNKNOWN;
        char kind = l->axes[axis];
        if (kind == 'N' && is_open)
            size = 1;
        if (kind == 'H')
            size = l->height = is_open ? l->height : size;
        if (kind == 'W')
            size = l->width = is_open ? l->width : size;
        if (kind == 'C')
            size = l->channels = is_open && guesses_channels ? own_channels : size;
        if (kind == 'F')
            l->channels = size % pixels ? 0 : size / pixels;
        if (size < 1 || (kind == 'N' && size != 1) ||
            (strchr("HW", kind) && !is_open && size > LARGEST_SIDE))
            return false;
        l->dims[axis] = size;
    }
    return is_channel_count(l->channels) && !is_flat_batch(target, picture, l);
}

static bool choose_layout(const rn_value *target, const cli_picture *picture, layout *out) {
    static const char *const orders[] = {"NHWC", "NCHW", "HWC", "CHW", "NHW", "NF", "HW", "F"};
    /* An axis of size 1, 3 or 4 is taken for the channels, and otherwise they come last. So u8[n,
     * 28, 28] has no axis of channels, but f32[?, ?, ?] has one. */
    bool is_all_open = rn_value_rank(target) == 3 && rn_value_dim(target, 2) == RN_UNKNOWN &&
                       rn_value_dim(target, 0) == RN_UNKNOWN;
    for (size_t i = 0; i < 2 * RN_COUNT(orders); i++) {
        *out = (layout){.axes = orders[i % RN_COUNT(orders)]};
        if (try_layout(target, picture, is_all_open || i >= RN_COUNT(orders), out))
            return true;
    }
    return false;
}

/* ---- Elements ---- */

static double sample(const cli_picture *picture, size_t pixel, size_t channel, size_t channels) {
    const uint16_t *at = picture->samples + CLI_RGBA * pixel;
    if (channels > 1)
        return at[channel];
    return (299.0 * at[0] + 587.0 * at[1] + 114.0 * at[2]) / 1000; /* BT.601's luma */
}

static void fill(const cli_picture *picture, const layout *l, const cli_pixel_scale *scale,
                 bool rounds, double *out) {
    size_t pixels = (size_t)(l->height * l->width), channels = (size_t)l->channels;
    bool is_planar = strstr(l->axes, "CH") != NULL;
    for (size_t pixel = 0; pixel < pixels; pixel++) {
        for (size_t c = 0; c < channels; c++) {
            double range = scale->high[c] - scale->low[c];
            double value = scale->low[c] + sample(picture, pixel, c, channels) * range / WHITE;
            out[is_planar ? c * pixels + pixel : pixel * channels + c] =
                rounds ? round(value) : value;
        }
    }
}

static const char *default_scale(const cli_picture *picture, rn_dtype dtype) {
    if (cli_is_float(dtype) || dtype == RN_BOOL)
        return "0..1";
    if (dtype == RN_I8)
        return "-128..127";
    return picture->is_deep && dtype != RN_U8 && dtype != RN_I16 ? "0..65535" : "0..255";
}

static cli_status to_tensor(const cli_source *source, cli_picture *picture, rn_tensor **out) {
    const rn_value *target = source->target;
    layout l;
    if (!choose_layout(target, picture, &l))
        return cli_fail(
            "%s is a picture of %dx%d, which does not fit '%s', %s; it can be a batch of "
            "one, with 1, 3 or 4 channels first or last, or a row of just its pixels",
            source->path, picture->width, picture->height, rn_value_name(target),
            cli_value_type(target).text);
    rn_dtype dtype = rn_value_dtype(target);
    const cli_picture_hints *hints = &source->picture_hints;
    const char *range = hints->scale ? hints->scale : default_scale(picture, dtype);
    cli_pixel_scale scale = {0};
    cli_pixel_scale_parse(range, &scale);
    rn_label size = rn_label_printf("%dx%d", picture->width, picture->height);
    if (l.width != picture->width || l.height != picture->height)
        rn_label_append(&size, ", %s to %" PRId64 "x%" PRId64,
                        hints->crops ? "scaled and cropped" : "stretched", l.width, l.height);
    if (!source->quiet)
        cli_say(RN_LOG_INFO, "%s (%s) is fed as %s in %s order, with --pixels %s", source->path,
                size.text,
                l.channels == 1   ? "grey"
                : l.channels == 3 ? "RGB"
                                  : "RGBA",
                strchr(l.axes, 'F') ? "HWC" : l.axes, range);
    CLI_TRY(cli_check_in(source->path, rn_tensor_create(RN_F64, (int)strlen(l.axes), l.dims, out)));
    cli_picture_resize(picture, (int)l.width, (int)l.height, hints->crops);
    fill(picture, &l, &scale, !cli_is_float(dtype), rn_tensor_data(*out));
    return CLI_DONE;
}

/* ---- Decoding ---- */

static bool is_jpeg(const rn_text *file) {
    return strncmp(file->chars, "\xff\xd8\xff", 3) == 0;
}

bool cli_is_picture(const rn_text *file) {
    return is_jpeg(file) || strncmp(file->chars, "\x89PNG", 4) == 0;
}

uint16_t *cli_picture_samples(size_t pixels) {
    const size_t pixel_size = CLI_RGBA * sizeof(uint16_t);
    return cli_require(pixels > SIZE_MAX / pixel_size ? NULL
                                                      : rn_aligned_zalloc(pixels * pixel_size));
}

cli_status cli_picture_allocate(const char *path, size_t file_size, uint32_t width, uint32_t height,
                                cli_picture *out) {
    enum { MAX_SIDE = 65535, ALWAYS_DECODED = 1 << 24, MAX_PIXELS_A_BYTE = 100 };
    uint64_t pixels = (uint64_t)width * height;
    if (RN_MAX(width, height) > MAX_SIDE ||
        pixels > RN_MAX(ALWAYS_DECODED, MAX_PIXELS_A_BYTE * (uint64_t)file_size))
        return cli_fail("%s: a picture of %" PRIu32 "x%" PRIu32 " is past the limits, which are %d "
                        "pixels a side, and %d in all or %d for each byte of the file",
                        path, width, height, MAX_SIDE, ALWAYS_DECODED, MAX_PIXELS_A_BYTE);
    out->samples = cli_picture_samples((size_t)pixels);
    out->width = (int)width;
    out->height = (int)height;
    return CLI_DONE;
}

cli_status cli_picture_lacks_decoder(const char *path, const char *library, const char *package) {
    return cli_fail("%s is a picture, and this runnel was built without %s; install it "
                    "(Debian: %s) and build again, or save the pixels as .npy",
                    path, library, package);
}

static cli_status decode_upright(const char *path, const rn_text *file, cli_picture *out) {
    if (!is_jpeg(file))
        return cli_png_decode(path, file, out);
    CLI_TRY(cli_jpeg_decode(path, file, out));
    cli_picture_orient(out, cli_jpeg_orientation(file));
    return CLI_DONE;
}

cli_status cli_read_picture(cli_source *source, rn_tensor **out) {
    cli_picture picture = {0};
    cli_status status = decode_upright(source->path, &source->bytes, &picture);
    if (!status)
        status = to_tensor(source, &picture, out);
    rn_aligned_free(picture.samples);
    return status;
}
