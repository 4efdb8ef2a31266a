/* PNG and JPEG pictures, and how they become tensors. */
#ifndef CLI_IO_PICTURE_PICTURE_H
#define CLI_IO_PICTURE_PICTURE_H

#include "cli/common.h"

enum { CLI_RGBA = 4 };

/* Rows from the top, of pixels whose channels run from 0 to 65535. Release with rn_free(samples).
 */
typedef struct cli_picture {
    uint16_t *samples;
    int width, height;
    bool is_grey, is_deep; /* in the file: it has no colour; it has 16 bits a channel */
} cli_picture;

/* What the user has settled about pictures; zeroed, it leaves all to the defaults. */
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

/* The pixels as they are stored. A build that cannot decode says what to install. */
cli_status cli_picture_decode(const char *path, const rn_text *bytes, cli_picture *out);
/* Turns it upright from one of Exif's orientations, 1 to 8. */
void cli_picture_orient(cli_picture *picture, size_t code);
/* Stretches it to that size, or with `crops` only its largest middle part of that shape. */
void cli_picture_resize(cli_picture *picture, int width, int height, bool crops);

/* Removes the IDAT chunks that hold nothing. They are legal, but stb_image would copy such a first
 * one to a null pointer. */
void cli_png_drop_empty_data(rn_text *file);

bool cli_is_jpeg(const rn_text *file);
/* These two take only what is one. */
const char *cli_jpeg_flaw(const rn_text *file); /* "is cut short", or NULL for none */
size_t cli_jpeg_orientation(const rn_text *file);

#endif
