/* Unicode: reading and writing UTF-8, and decoding a text file with the platform's converter. */
#ifndef RN_BASE_UNICODE_H
#define RN_BASE_UNICODE_H

#include "base/bytes.h"
#include "base/memory.h"

/* U+FFFD, which stands in for a character that is not valid. */
#define RN_UTF8_REPLACEMENT "\xef\xbf\xbd"

enum { RN_END_OF_FILE_MARK = 0x1a }; /* DOS's Ctrl-Z */

static inline bool rn_is_surrogate(uint32_t code) {
    return code >= 0xd800 && code <= 0xdfff;
}

static inline bool rn_utf8_is_continuation(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Returns the length in bytes of the character at `text`, or 0 if it is not valid UTF-8. It never
 * reads past an ASCII byte, so a NUL or a closing quote keeps it in bounds. */
size_t rn_utf8_read(const char *text, uint32_t *out_code);
/* Writes a valid code point, and returns its length, which is at most 4 bytes. */
size_t rn_utf8_write(uint32_t code, char *out);

typedef struct rn_encoding {
    size_t unit_size; /* 2 for UTF-16, 4 for UTF-32, and 1 for UTF-8 or any 8-bit code page */
    rn_byte_order order;
    size_t mark_size; /* the length of the byte order mark, or 0 if the text has none */
} rn_encoding;

/* Tells the encoding from a byte order mark. Text that has none is UTF-8. */
rn_encoding rn_encoding_of(const uint8_t *bytes, size_t size);

/* Returns how many bytes rn_decode_text may write, counting the NUL. */
static inline size_t rn_decoded_capacity(rn_encoding encoding, size_t size) {
    return (encoding.unit_size == 2 ? size / 2 * 3 : size) + 1;
}

/* Writes the text as UTF-8, with no byte order mark and with a NUL at the end. Invalid UTF-16
 * or UTF-32 is an error. 8-bit text is copied unchecked. */
rn_status rn_decode_text(rn_encoding encoding, const uint8_t *bytes, size_t size, char *out,
                         size_t *out_length);
/* Decodes a text file likewise, into the arena. CR and CRLF become LF, and a final Ctrl-Z goes. */
rn_status rn_decode_lines(rn_arena *arena, const uint8_t *bytes, size_t size, const char **out,
                          size_t *out_length);

#endif
