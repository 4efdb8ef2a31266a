/* Decoding PNG and JPEG, with stb_image. A build without it says what to install. */
#include "cli/io/picture/picture.h"

#ifdef CLI_HAVE_STB_IMAGE

#include <limits.h>
#include <stdlib.h>

enum { LONGEST_SIDE = 65535, ALWAYS_DECODED = 1 << 24, MOST_PIXELS_A_BYTE = 100 };

/* stb_image would unpack all of a PNG's data, however little of it the picture needs. Its hooks
 * take no context. */
static struct {
    uint64_t limit;
    bool passed;
} growth;

static void *grow(void *memory, size_t size) {
    growth.passed = size > growth.limit;
    return growth.passed ? NULL : realloc(memory, size);
}

/* Zeroed, as a damaged file can leave parts of a picture unwritten. */
#define STBI_MALLOC(size) calloc(1, size)
#define STBI_REALLOC grow
#define STBI_FREE free
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#include <stb_image.h>

static cli_status check_header(const char *path, const stbi_uc *data, int length) {
    int width = 0, height = 0, channels;
    /* If this fails, so does decoding, which gives the better reason. */
    if (!stbi_info_from_memory(data, length, &width, &height, &channels))
        width = height = 0;
    uint64_t pixels = (uint64_t)width * (uint64_t)height, size = (uint64_t)length;
    /* At most 8 bytes a pixel and one a row, in buffers that double from 4 KiB. */
    growth.limit = 2 * (9 * pixels + size) + 4096;
    growth.passed = false;
    if (RN_MAX(width, height) <= LONGEST_SIDE &&
        pixels <= RN_MAX(ALWAYS_DECODED, MOST_PIXELS_A_BYTE * size))
        return CLI_DONE;
    return cli_fail("%s: a picture of %dx%d is past the limits, which are %d pixels a side, and %d "
                    "in all or %d for each byte of the file",
                    path, width, height, LONGEST_SIDE, ALWAYS_DECODED, MOST_PIXELS_A_BYTE);
}

cli_status cli_picture_decode(const char *path, const rn_text *bytes, cli_picture *out) {
    if (bytes->length > INT_MAX)
        return cli_fail("%s is too large for a picture", path);
    const stbi_uc *data = (const stbi_uc *)bytes->chars;
    int length = (int)bytes->length, channels = 0;
    CLI_TRY(check_header(path, data, length));
    out->samples =
        stbi_load_16_from_memory(data, length, &out->width, &out->height, &channels, CLI_RGBA);
    if (!out->samples) {
        const char *reason =
            growth.passed ? "its data does not match its size" : stbi_failure_reason();
        return cli_fail("%s: cannot decode the picture: %s", path, reason ? reason : "damaged");
    }
    out->is_grey = channels < 3;
    out->is_deep = stbi_is_16_bit_from_memory(data, length);
    return CLI_DONE;
}

#else

cli_status cli_picture_decode(const char *path, const rn_text *bytes, cli_picture *out) {
    (void)bytes;
    (void)out;
    return cli_fail("%s is a picture, and this runnel was built without stb_image; install it "
                    "(Debian: libstb-dev) and build again, or save the pixels as .npy",
                    path);
}

#endif
