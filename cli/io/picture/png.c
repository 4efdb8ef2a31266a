/* Decoding PNG with libpng. A build without it says what to install. */
#include "cli/io/picture/picture.h"

#ifdef CLI_HAVE_PNG

#include <png.h>
#include <string.h>

typedef struct decoder {
    const char *path;
    const rn_text *file;
    size_t offset;
    png_structp png;
    png_infop info;
} decoder;

static void read_bytes(png_structp png, png_bytep to, size_t size) {
    decoder *d = png_get_io_ptr(png);
    if (size > d->file->length - d->offset)
        png_error(png, "the file is cut short");
    memcpy(to, d->file->chars + d->offset, size);
    d->offset += size;
}

static void on_error(png_structp png, png_const_charp message) {
    rn_set_error("%s", message);
    png_longjmp(png, 1);
}

/* libpng warns only of what it can recover from, such as spare data after the last row. */
static void on_warning(png_structp png, png_const_charp message) {
    (void)png;
    (void)message;
}

static cli_status read_picture(decoder *d, cli_picture *out) {
    png_structp png = d->png;
    png_set_read_fn(png, d, read_bytes);
    /* cli_picture_allocate applies our own limits, and says what they are. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* This skips text, colour profiles and the like, without unpacking them. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, d->info);
    CLI_TRY(cli_picture_allocate(d->path, d->file->length, png_get_image_width(png, d->info),
                                 png_get_image_height(png, d->info), out));
    out->is_grey = !(png_get_color_type(png, d->info) & PNG_COLOR_MASK_COLOR);
    out->is_deep = png_get_bit_depth(png, d->info) == 16;

    png_set_expand_16(png); /* which also expands palettes and transparent colours */
    png_set_swap(png);      /* PNG is big-endian, and runnel's hosts are not */
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, d->info);
    size_t row_samples = (size_t)out->width * CLI_RGBA, height = (size_t)out->height;
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < height; y++)
            png_read_row(png, (png_bytep)(out->samples + y * row_samples), NULL);
    png_read_end(png, NULL);
    return CLI_DONE;
}

/* libpng reports an error by a longjmp to here. */
static cli_status read_or_fail(decoder *d, cli_picture *out) {
    if (setjmp(png_jmpbuf(d->png)))
        return cli_fail("%s: cannot decode the picture: %s", d->path, rn_error_message());
    return read_picture(d, out);
}

cli_status cli_png_decode(const char *path, const rn_text *file, cli_picture *out) {
    decoder d = {.path = path, .file = file};
    d.png = cli_require(png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning));
    d.info = cli_require(png_create_info_struct(d.png));
    cli_status status = read_or_fail(&d, out);
    png_destroy_read_struct(&d.png, &d.info, NULL);
    return status;
}

#else

cli_status cli_png_decode(const char *path, const rn_text *file, cli_picture *out) {
    (void)file;
    (void)out;
    return cli_picture_lacks_decoder(path, "libpng", "libpng-dev");
}

#endif
