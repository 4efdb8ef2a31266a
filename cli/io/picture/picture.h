/* PNG and JPEG pictures, and how they become tensors. */
#ifndef CLI_IO_PICTURE_PICTURE_H
#define CLI_IO_PICTURE_PICTURE_H

#include "cli/common.h"

enum { CLI_RGBA = 4 };

/* A picture as 16-bit RGBA pixels, with its top row first. Release it with
 * rn_aligned_free(samples). */
typedef struct cli_picture {
    uint16_t *samples;
    int width, height;
    /* Whether the file has no colour, and whether it has 16 bits a channel. */
    bool is_grey, is_deep;
} cli_picture;

/* What the user's flags say about pictures. A zeroed one means the defaults. */
typedef struct cli_picture_hints {
    const char *scale; /* the text of --pixels */
    bool crops;
} cli_picture_hints;

/* Black becomes low[channel], and white high[channel]. */
typedef struct cli_pixel_scale {
    double low[CLI_RGBA], high[CLI_RGBA];
} cli_pixel_scale;

/* Reads "imagenet", or a range such as "-1..1". */
bool cli_pixel_scale_parse(const char *text, cli_pixel_scale *out);

bool cli_is_picture(const rn_text *file);
/* These decode the pixels as they are stored, into a zeroed picture. Release it even on failure. */
cli_status cli_png_decode(const char *path, const rn_text *file, cli_picture *out);
cli_status cli_jpeg_decode(const char *path, const rn_text *file, cli_picture *out);
/* Allocates the samples for a decoder, unless the size that the header claims is past the limits.
 */
cli_status cli_picture_allocate(const char *path, size_t file_size, uint32_t width, uint32_t height,
                                cli_picture *out);
/* Returns room for that many pixels. */
uint16_t *cli_picture_samples(size_t pixels);
/* Fails, and names the library that this build lacks and its Debian package. */
cli_status cli_picture_lacks_decoder(const char *path, const char *library, const char *package);

/* Returns the Exif orientation of a JPEG file, or 1 (upright) if it has none. */
size_t cli_jpeg_orientation(const rn_text *file);
/* Turns the picture upright, given its Exif orientation from 1 to 8. */
void cli_picture_orient(cli_picture *picture, size_t code);
/* Stretches the picture to that size. With `crops`, it uses only the largest central part that has
 * the new aspect ratio. */
void cli_picture_resize(cli_picture *picture, int width, int height, bool crops);

#endif
