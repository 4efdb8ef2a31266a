/* Converting UTF-16 and UTF-32 to UTF-8 on POSIX, with iconv. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <iconv.h>

#include "base/platform/library.h"
#include "base/platform/native.h"
#include "base/text.h"

typedef iconv_t open_function(const char *to, const char *from);
typedef size_t convert_function(iconv_t converter, char **in, size_t *in_left, char **out,
                                size_t *out_left);
typedef int close_function(iconv_t converter);

typedef struct iconv_api {
    rn_shared *library; /* NULL where iconv is part of the C library */
    open_function *open;
    convert_function *convert;
    close_function *close;
} iconv_api;

/* macOS keeps iconv outside its C library, which is all that runnel links to. */
static rn_status load_iconv(iconv_api *api) {
#ifdef __APPLE__
    RN_TRY(rn_shared_load("/usr/lib/libiconv.2.dylib", &api->library));
    api->open = (open_function *)rn_shared_function(api->library, "iconv_open");
    api->convert = (convert_function *)rn_shared_function(api->library, "iconv");
    api->close = (close_function *)rn_shared_function(api->library, "iconv_close");
#else
    *api = (iconv_api){.open = iconv_open, .convert = iconv, .close = iconv_close};
#endif
    return RN_OK;
}

static rn_status convert(const iconv_api *api, rn_encoding encoding, const uint8_t *units,
                         size_t size, char *out, size_t *out_length) {
    rn_label name = rn_label_printf("UTF-%zu%s", 8 * encoding.unit_size,
                                    encoding.order == RN_BIG_ENDIAN ? "BE" : "LE");
    iconv_t converter = api->open("UTF-8", name.text);
    if ((intptr_t)converter == -1)
        return errno == ENOMEM
                   ? rn_out_of_memory()
                   : rn_fail(RN_UNSUPPORTED, "this system's iconv lacks %s; save the file as UTF-8",
                             name.text);
    char *from = (char *)units, *to = out;
    size_t room = rn_decoded_capacity(encoding, size);
    bool failed = api->convert(converter, &from, &size, &to, &room) == (size_t)-1;
    api->close(converter);
    *out_length = (size_t)(to - out);
    return failed ? rn_fail(RN_BAD_FILE, "the file is not valid %s", name.text) : RN_OK;
}

rn_status rn_native_to_utf8(rn_encoding encoding, const uint8_t *units, size_t size, char *out,
                            size_t *out_length) {
    iconv_api api = {0};
    RN_TRY(load_iconv(&api));
    rn_status status = convert(&api, encoding, units, size, out, out_length);
    rn_shared_unload(api.library);
    return status;
}
