/* Decoding JPEG with libjpeg-turbo. A build without it says what to install. */
#include "cli/io/picture/picture.h"

#ifdef CLI_HAVE_JPEG

#include <setjmp.h>
#include <stdio.h> /* jpeglib.h needs FILE */

#include <jpeglib.h>

#include <jerror.h> /* which must follow jpeglib.h */

/* Each scan of a progressive file, however short, is a pass over the whole picture. Real files have
 * about ten. This is the limit that TurboJPEG applies to untrusted files. */
enum { MAX_SCANS = 500 };

typedef struct decoder {
    struct jpeg_decompress_struct jpeg; /* comes first, so that a callback can cast to `decoder` */
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf on_failure;
    char message[JMSG_LENGTH_MAX];
} decoder;

static void on_error(j_common_ptr jpeg) {
    decoder *d = (decoder *)jpeg;
    if (jpeg->err->msg_code == JWRN_JPEG_EOF)
        snprintf(d->message, sizeof d->message, "the file is cut short");
    else
        jpeg->err->format_message(jpeg, d->message);
    longjmp(d->on_failure, 1);
}

/* libjpeg only warns of missing or corrupt data, and then makes up pixels. So a warning is an error
 * here, unless it is about one of the harmless quirks that cameras and editors produce. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    bool is_harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                       code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !is_harmless)
        on_error(jpeg);
}

static void limit_scans(j_common_ptr jpeg) {
    decoder *d = (decoder *)jpeg;
    if (d->jpeg.input_scan_number <= MAX_SCANS)
        return;
    snprintf(d->message, sizeof d->message, "it has more than %d scans", MAX_SCANS);
    longjmp(d->on_failure, 1);
}

/* Converts a row of RGB or CMYK to 16-bit RGBA. Adobe's CMYK is stored inverted, so a colour is the
 * product of its own sample and that of black. */
static void widen_row(const JSAMPLE *from, int components, int width, uint16_t *to) {
    for (int x = 0; x < width; x++) {
        for (int c = 0; c < 3; c++) {
            int sample =
                components == 4 ? (from[c] * from[3] + UINT8_MAX / 2) / UINT8_MAX : from[c];
            *to++ = (uint16_t)(sample * 257);
        }
        *to++ = UINT16_MAX;
        from += components;
    }
}

static cli_status read_picture(decoder *d, const char *path, const rn_text *file,
                               cli_picture *out) {
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_mem_src(jpeg, (const unsigned char *)file->chars, (unsigned long)file->length);
    jpeg_read_header(jpeg, TRUE);
    CLI_TRY(cli_picture_allocate(path, file->length, jpeg->image_width, jpeg->image_height, out));
    out->is_grey = jpeg->num_components == 1;
    jpeg->out_color_space = jpeg->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(jpeg);
    JSAMPARRAY row =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * CLI_RGBA, 1);
    for (size_t y = 0; y < jpeg->output_height; y++) {
        jpeg_read_scanlines(jpeg, row, 1);
        widen_row(row[0], jpeg->output_components, out->width,
                  out->samples + y * jpeg->output_width * CLI_RGBA);
    }
    jpeg_finish_decompress(jpeg);
    return CLI_DONE;
}

/* The callbacks report an error by a longjmp to here. */
static cli_status read_or_fail(decoder *d, const char *path, const rn_text *file,
                               cli_picture *out) {
    if (setjmp(d->on_failure))
        return cli_fail("%s: cannot decode the picture: %s", path, d->message);
    return read_picture(d, path, file, out);
}

cli_status cli_jpeg_decode(const char *path, const rn_text *file, cli_picture *out) {
    decoder d = {.progress.progress_monitor = limit_scans};
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    cli_status status = read_or_fail(&d, path, file, out);
    jpeg_destroy_decompress(&d.jpeg);
    return status;
}

#else

cli_status cli_jpeg_decode(const char *path, const rn_text *file, cli_picture *out) {
    (void)file;
    (void)out;
    return cli_picture_lacks_decoder(path, "libjpeg-turbo", "libjpeg-dev");
}

#endif
