/* Scanning the text headers of tensor files: JSON in safetensors, and a Python dict in .npy. */
#include "tensor/files/header.h"

#include <inttypes.h>
#include <string.h>

#include "base/unicode.h"

enum { LARGEST_HEADER = 100000000 }; /* the limit that safetensors sets */

uint64_t rn_header_end(const uint8_t *bytes, size_t length_at, size_t length_size) {
    uint64_t length = rn_unsigned_at(bytes + length_at, length_size, RN_LITTLE_ENDIAN);
    return length_at + length_size + (length > LARGEST_HEADER ? 0 : length);
}

rn_status rn_header_find(const uint8_t *bytes, size_t size, size_t length_at, size_t length_size,
                         rn_header *out) {
    size_t start = length_at + length_size;
    uint64_t length =
        size < start ? 0 : rn_unsigned_at(bytes + length_at, length_size, RN_LITTLE_ENDIAN);
    if (size < start || length > size - start)
        return rn_fail(RN_BAD_FILE, "the file is cut short: it ends at byte %zu, in its header",
                       size);
    if (length > LARGEST_HEADER)
        return rn_fail(RN_LIMIT_EXCEEDED, "the header has %" PRIu64 " bytes; the limit is %d",
                       length, LARGEST_HEADER);
    *out = (rn_header){bytes, bytes + start, bytes + start + length};
    return RN_OK;
}

rn_status rn_header_damaged(const rn_header *header, const char *wanted) {
    return rn_fail(RN_BAD_FILE, "the header is damaged: expected %s at byte %td", wanted,
                   header->at - header->file);
}

rn_status rn_header_check_size(uint64_t described, size_t size) {
    if (described == size)
        return RN_OK;
    return rn_fail(RN_BAD_FILE,
                   "the file is %s: it has %zu bytes, and its header describes %" PRIu64,
                   size < described ? "cut short" : "too long", size, described);
}

bool rn_header_is_space(uint8_t byte) {
    return byte && strchr(" \t\r\n", byte);
}

static void skip_space(rn_header *header) {
    while (header->at < header->end && rn_header_is_space(*header->at))
        header->at++;
}

bool rn_header_accept(rn_header *header, const char *token) {
    skip_space(header);
    size_t length = strlen(token);
    if (length > (size_t)(header->end - header->at) || memcmp(header->at, token, length) != 0)
        return false;
    header->at += length;
    return true;
}

rn_status rn_header_expect(rn_header *header, const char *token) {
    if (rn_header_accept(header, token))
        return RN_OK;
    return rn_header_damaged(header, rn_label_printf("'%s'", token).text);
}

rn_status rn_header_expect_end(rn_header *header) {
    skip_space(header);
    return header->at == header->end ? RN_OK : rn_header_damaged(header, "its end");
}

rn_status rn_header_add_size(rn_header *header, rn_shape *shape) {
    skip_space(header);
    const uint8_t *past = header->at;
    while (past < header->end && *past >= '0' && *past <= '9')
        past++;
    uint64_t size;
    if (!rn_parse_unsigned((const char *)header->at, (size_t)(past - header->at), &size) ||
        size > INT64_MAX)
        return rn_header_damaged(header, "a size");
    if (shape->rank == RN_MAX_RANK)
        return rn_fail(RN_LIMIT_EXCEEDED, "the rank is above the limit of %d", RN_MAX_RANK);
    shape->dims[shape->rank++] = (int64_t)size;
    header->at = past;
    return RN_OK;
}

/* Reads \uXXXX, or returns 0. */
static uint32_t read_code_unit(rn_header *header) {
    static const char digits[] = "0123456789abcdef0123456789ABCDEF";
    if (header->end - header->at < 6 || memcmp(header->at, "\\u", 2) != 0)
        return 0;
    uint32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        const char *digit = memchr(digits, header->at[i], sizeof digits - 1);
        if (!digit)
            return 0;
        unit = unit << 4 | (uint32_t)(digit - digits) % 16;
    }
    header->at += 6;
    return unit;
}

/* Returns 0 for a bad escape, and for NUL, which a C string cannot hold. */
static uint32_t read_escape(rn_header *header) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, header->at[1], sizeof letters - 1);
    if (letter) {
        header->at += 2;
        return (uint32_t)meanings[letter - letters];
    }
    uint32_t high = read_code_unit(header);
    if (!rn_is_surrogate(high))
        return high;
    uint32_t low = read_code_unit(header);
    if (high >= 0xdc00 || low < 0xdc00 || !rn_is_surrogate(low))
        return 0;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

/* Decodes one character of a JSON string, whose closing quote is known to follow. Returns its
 * length in `out`, or 0 if it is not valid. */
static size_t read_character(rn_header *header, char *out) {
    if (*header->at == '\\') {
        uint32_t code = read_escape(header);
        return code ? rn_utf8_write(code, out) : 0;
    }
    size_t length = *header->at < ' ' ? 0 : rn_utf8_read((const char *)header->at, &(uint32_t){0});
    memcpy(out, header->at, length);
    header->at += length;
    return length;
}

rn_status rn_header_json_string(rn_header *header, rn_arena *arena, const char **out) {
    RN_TRY(rn_header_expect(header, "\""));
    size_t span = 0, left = (size_t)(header->end - header->at);
    while (span < left && header->at[span] != '"')
        span += header->at[span] == '\\' ? 2 : 1;
    if (span >= left)
        return rn_header_damaged(header, "a string that ends");
    /* An escape is never shorter than the character that it stands for, so the result fits. */
    char *string = rn_arena_alloc(arena, span + 1, 1);
    if (!string)
        return RN_OUT_OF_MEMORY;
    *out = string;
    for (const uint8_t *quote = header->at + span; header->at < quote;) {
        size_t length = read_character(header, string);
        if (!length)
            return rn_header_damaged(header, "a character of a string");
        string += length;
    }
    header->at++;
    return RN_OK;
}

/* A number, true, false or null. */
static rn_status skip_json_word(rn_header *header) {
    skip_space(header);
    const uint8_t *start = header->at;
    while (header->at < header->end && *header->at &&
           strchr("+-.0123456789Eaeflnrstu", *header->at))
        header->at++;
    return header->at > start ? RN_OK : rn_header_damaged(header, "a value");
}

/* It counts brackets in place of recursing, as the value means nothing to its reader. */
rn_status rn_header_skip_json_value(rn_header *header, rn_arena *arena) {
    size_t depth = 0;
    do {
        const char *string;
        if (rn_header_accept(header, "[") || rn_header_accept(header, "{"))
            depth++;
        else if (depth && (rn_header_accept(header, "]") || rn_header_accept(header, "}")))
            depth--;
        else if (header->at < header->end && *header->at == '"')
            RN_TRY(rn_header_json_string(header, arena, &string));
        else if (!depth || !(rn_header_accept(header, ",") || rn_header_accept(header, ":")))
            RN_TRY(skip_json_word(header));
    } while (depth);
    return RN_OK;
}

rn_status rn_header_append_json_string(rn_text *text, const char *string) {
    rn_text_append(text, "\"", 1);
    for (const char *at = string; *at;) {
        uint32_t code;
        size_t length = rn_utf8_read(at, &code);
        if (!length)
            return rn_fail(RN_INVALID_ARGUMENT, "the name '%s' is not UTF-8", string);
        if (code < ' ')
            rn_text_printf(text, "\\u%04x", (unsigned)code);
        else if (code == '"' || code == '\\')
            rn_text_printf(text, "\\%c", *at);
        else
            rn_text_append(text, at, length);
        at += length;
    }
    rn_text_append(text, "\"", 1);
    return RN_OK;
}
