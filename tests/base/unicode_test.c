/* UTF-8, and decoding text files through the platform's converter. */
#include <string.h>

#include "base/unicode.h"
#include "tests/support/check.h"

static void every_code_point_survives_utf8(void **state) {
    for (uint32_t code = 0; code <= 0x10ffff; code++) {
        char text[5] = "";
        uint32_t read = 0;
        size_t length = rn_utf8_write(code, text);
        assert_int_equal(rn_utf8_read(text, &read), rn_is_surrogate(code) ? 0 : length);
        assert_true(rn_is_surrogate(code) || read == code);
    }
    static const char *const invalid[] = {"\x80",     "\xc0\xaf",         "\xe0\x80\xaf",
                                          "\xe2\x82", "\xf4\x90\x80\x80", "\xff"};
    for (size_t i = 0; i < RN_COUNT(invalid); i++)
        assert_int_equal(rn_utf8_read(invalid[i], &(uint32_t){0}), 0);
}

/* The input is misaligned, and the output has just the promised capacity. NULL wants an error. */
static void check_decoding(const uint32_t *units, size_t count, size_t unit_size,
                           const char *wanted) {
    for (rn_byte_order order = RN_LITTLE_ENDIAN; order <= RN_BIG_ENDIAN; order++) {
        uint8_t storage[64], *bytes = storage + 1;
        size_t size = count * unit_size, length = 0;
        for (size_t i = 0; i < size; i++) {
            size_t byte = order == RN_BIG_ENDIAN ? unit_size - 1 - i % unit_size : i % unit_size;
            bytes[i] = (uint8_t)(units[i / unit_size] >> 8 * byte);
        }
        rn_encoding encoding = rn_encoding_of(bytes, size);
        assert_int_equal(encoding.unit_size, unit_size);
        char text[128];
        memset(text, '!', sizeof text);
        assert_int_equal(rn_decode_text(encoding, bytes, size, text, &length),
                         wanted ? RN_OK : RN_BAD_FILE);
        if (!wanted)
            continue;
        assert_string_equal(text, wanted);
        assert_int_equal(length, strlen(wanted));
        assert_int_equal(text[rn_decoded_capacity(encoding, size)], '!');
    }
}

#define DECODES(unit_size, wanted, ...)                                                          \
    check_decoding((const uint32_t[]){__VA_ARGS__}, RN_COUNT(((const uint32_t[]){__VA_ARGS__})), \
                   unit_size, wanted)

static void text_is_decoded_by_its_mark(void **state) {
    const char *wanted = "x\316\270\342\202\254\360\235\221\245";
    DECODES(2, wanted, 0xfeff, 'x', 0x3b8, 0x20ac, 0xd835, 0xdc65);
    DECODES(4, wanted, 0xfeff, 'x', 0x3b8, 0x20ac, 0x1d465);
    DECODES(2, "", 0xfeff);
    DECODES(1, "caf\xe9", 0xef, 0xbb, 0xbf, 'c', 'a', 'f', 0xe9);
    DECODES(1, "ab", 'a', 'b');
    assert_int_equal(rn_encoding_of((const uint8_t *)"a\0b", 4).unit_size, 1);
}

static void invalid_units_are_refused(void **state) {
    DECODES(2, NULL, 0xfeff, 0xd835, 'a');
    DECODES(2, NULL, 0xfeff, 'a', 0xdc00);
    DECODES(4, NULL, 0xfeff, 0x110000, 'a');
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_point_survives_utf8),
        cmocka_unit_test(text_is_decoded_by_its_mark),
        cmocka_unit_test(invalid_units_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
