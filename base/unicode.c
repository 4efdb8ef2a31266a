/* Unicode: reading and writing UTF-8, and decoding a text file with the platform's converter. */
#include "base/unicode.h"

#include <string.h>

#include "base/platform/native.h"

size_t rn_utf8_read(const char *text, uint32_t *out_code) {
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000}; /* less is an overlong form */
    const uint8_t *bytes = (const uint8_t *)text;
    *out_code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 0;
    size_t more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (size_t i = 1; i <= more; i++) {
        if (!rn_utf8_is_continuation(text[i]))
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    if (code < smallest[more] || code > 0x10ffff || rn_is_surrogate(code))
        return 0;
    *out_code = code;
    return more + 1;
}

size_t rn_utf8_write(uint32_t code, char *out) {
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    for (size_t i = more; i > 0; i--) {
        out[i] = (char)(0x80 | (code & 0x3f));
        code >>= 6;
    }
    out[0] = (char)(leads[more] | code);
    return more + 1;
}

rn_encoding rn_encoding_of(const uint8_t *bytes, size_t size) {
    enum { BYTE_ORDER_MARK = 0xfeff };
    if (size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0)
        return (rn_encoding){.unit_size = 1, .mark_size = 3};
    /* UTF-32 is tried first, because its little-endian mark begins like that of UTF-16. */
    for (size_t unit_size = 4; unit_size > 1; unit_size /= 2)
        for (rn_byte_order order = 0; size >= unit_size && order <= RN_BIG_ENDIAN; order++)
            if (rn_unsigned_at(bytes, unit_size, order) == BYTE_ORDER_MARK)
                return (rn_encoding){unit_size, order, unit_size};
    return (rn_encoding){.unit_size = 1};
}

rn_status rn_decode_text(rn_encoding encoding, const uint8_t *bytes, size_t size, char *out,
                         size_t *out_length) {
    size_t length = size - encoding.mark_size;
    if (length % encoding.unit_size)
        return rn_fail(RN_BAD_FILE, "the file ends in the middle of a character");
    if (length && encoding.unit_size > 1)
        RN_TRY(rn_native_to_utf8(encoding, bytes + encoding.mark_size, length, out, &length));
    else if (length)
        memcpy(out, bytes + encoding.mark_size, length);
    out[length] = '\0';
    *out_length = length;
    return RN_OK;
}

rn_status rn_decode_lines(rn_arena *arena, const uint8_t *bytes, size_t size, const char **out,
                          size_t *out_length) {
    rn_encoding encoding = rn_encoding_of(bytes, size);
    char *text = RN_NEW(arena, char, rn_decoded_capacity(encoding, size));
    if (!text)
        return RN_OUT_OF_MEMORY;
    size_t length = 0, kept = 0;
    RN_TRY(rn_decode_text(encoding, bytes, size, text, &length));
    if (length && text[length - 1] == RN_END_OF_FILE_MARK)
        text[--length] = '\0';
    for (size_t at = 0; at < length; at++)
        if (text[at] != '\r')
            text[kept++] = text[at];
        else if (text[at + 1] != '\n')
            text[kept++] = '\n';
    text[kept] = '\0';
    *out = text;
    *out_length = kept;
    return RN_OK;
}
