/* Decoding PNG and JPEG, with stb_image. A build without it says what to install. */
#include "cli/formats/picture.h"

#ifdef CLI_HAVE_STB_IMAGE

#include <limits.h>

#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#include <stb_image.h>

cli_status cli_picture_decode(const char *path, const cli_text *bytes, cli_picture *out) {
    if (bytes->length > INT_MAX) return cli_fail("%s is too large for a picture", path);
    const stbi_uc *data = (const stbi_uc *)bytes->chars;
    int length = (int)bytes->length, channels = 0;
    out->samples =
        stbi_load_16_from_memory(data, length, &out->width, &out->height, &channels, CLI_RGBA);
    if (!out->samples) {
        const char *reason = stbi_failure_reason();
        return cli_fail("%s: cannot decode the picture: %s", path, reason ? reason : "damaged");
    }
    out->is_grey = channels < 3;
    out->is_deep = stbi_is_16_bit_from_memory(data, length);
    return CLI_DONE;
}

#else

cli_status cli_picture_decode(const char *path, const cli_text *bytes, cli_picture *out) {
    (void)bytes;
    (void)out;
    return cli_fail("%s is a picture, and this runnel was built without stb_image; install it "
                    "(Debian: libstb-dev) and build again, or save the pixels as .npy",
                    path);
}

#endif
