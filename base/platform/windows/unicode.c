/* Converting UTF-16 and UTF-32 to UTF-8 on Windows, with WideCharToMultiByte. */
#include <limits.h>

#include "base/platform/native.h"
#include "base/platform/windows/win32.h"

/* Windows converts only from its own aligned, little-endian UTF-16. Returns the count of units, or
 * 0 for invalid UTF-32. */
static int to_wide(rn_encoding encoding, const uint8_t *units, size_t size, wchar_t *out) {
    int count = 0;
    for (size_t at = 0; at < size; at += encoding.unit_size) {
        uint32_t code = (uint32_t)rn_unsigned_at(units + at, encoding.unit_size, encoding.order);
        if (encoding.unit_size == 4 && (code > 0x10ffff || rn_is_surrogate(code)))
            return 0;
        if (code > 0xffff) {
            out[count++] = (wchar_t)(0xd800 + ((code - 0x10000) >> 10));
            code = 0xdc00 + (code & 0x3ff);
        }
        out[count++] = (wchar_t)code;
    }
    return count;
}

rn_status rn_native_to_utf8(rn_encoding encoding, const uint8_t *units, size_t size, char *out,
                            size_t *out_length) {
    size_t room = rn_decoded_capacity(encoding, size);
    if (room > INT_MAX)
        return rn_fail(RN_LIMIT_EXCEEDED, "the file is too large to convert; save it as UTF-8");
    wchar_t *wide = rn_alloc(size);
    if (!wide)
        return rn_out_of_memory();
    int count = to_wide(encoding, units, size, wide);
    *out_length = (size_t)WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, count, out,
                                              (int)room, NULL, NULL);
    rn_free(wide);
    return *out_length
               ? RN_OK
               : rn_fail(RN_BAD_FILE, "the file is not valid UTF-%zu", 8 * encoding.unit_size);
}
