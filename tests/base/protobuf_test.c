/* The reader of protobuf's wire format. */
#include "tensor/files/protobuf.h"
#include "tests/support/wire.h"

static rn_message open_wire(rn_proto *file, wire contents) {
    *file = (rn_proto){.start = contents.bytes};
    return rn_proto_root(file, contents.size);
}

static void fields_are_read_as_the_format_says(void **state) {
    static const uint8_t bytes[] = {0x08, 0x96, 0x01, 0x12, 0x02, 'h',  'i',  0x1a, 0x03,
                                    0x08, 0x96, 0x01, 0x25, 0x00, 0x00, 0xc0, 0x3f};
    rn_proto file;
    rn_message root = open_wire(&file, (wire){bytes, sizeof bytes});
    assert_int_equal(rn_message_int(root, 1), 150);
    assert_true(rn_message_equals(rn_message_body(root, 2), "hi"));
    assert_false(rn_message_equals(rn_message_body(root, 2), "h"));
    assert_int_equal(rn_message_int(rn_message_body(root, 3), 1), 150);
    assert_int_equal(rn_message_int(rn_message_body(root, 9), 1), 0);
    rn_field field;
    require(rn_message_seek(&root, 4, &field) && rn_field_float(&field) == 1.5F);
    assert_ok(rn_proto_status(&file));
}

static void repeated_numbers_may_be_packed_or_not(void **state) {
    wire contents =
        WIRE(wire_int(1, -3), wire_int(2, 8), WIRE_MESSAGE(1, wire_varint(300), wire_varint(0)),
             wire_bytes(1, "", 0), wire_int(1, 7), wire_int(2, 9));
    rn_proto file;
    rn_arena arena = {0};
    size_t count;
    rn_message root = open_wire(&file, contents);
    const int64_t *ints = rn_message_ints(&arena, root, 1, &count), expected[] = {-3, 300, 0, 7};
    assert_int_equal(count, 4);
    assert_memory_equal(ints, expected, sizeof expected);
    assert_int_equal(rn_message_int(root, 2), 9);
    assert_ok(rn_proto_status(&file));
    rn_arena_release(&arena);
}

static void a_message_that_occurs_twice_is_merged(void **state) {
    wire contents = WIRE(WIRE_MESSAGE(1, wire_string(1, "old"), WIRE_MESSAGE(2, wire_int(3, 5))),
                         wire_int(9, 0),
                         WIRE_MESSAGE(1, WIRE_MESSAGE(2, wire_int(4, 6)), wire_string(1, "new")));
    rn_proto file;
    rn_arena arena = {0};
    rn_message root = open_wire(&file, contents);
    file.arena = &arena;
    rn_message outer = rn_message_body(root, 1), inner = rn_message_body(outer, 2);
    assert_int_equal(rn_message_count(outer, 1), 2);
    assert_true(rn_message_equals(rn_message_body(outer, 1), "new"));
    assert_int_equal(rn_message_int(inner, 3), 5);
    assert_int_equal(rn_message_int(inner, 4), 6);
    assert_ok(rn_proto_status(&file));
    while (!file.damage)
        rn_message_body(root, 1);
    assert_fails(rn_proto_status(&file), RN_BAD_FILE, "too many messages are split");
    rn_arena_release(&arena);
}

static void damage_has_an_offset_and_a_cause(void **state) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *message;
    } cases[] = {
        {"\x08\x01\x08\x80", 4, "offset 3: a number is cut short"},
        {"\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 12, "offset 1: a number is too long"},
        {"\x08\x01\x12\x05hi", 6, "offset 2: a field runs past the end"},
        {"\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", 11, "offset 0: a field runs past the end"},
        {"\x08\x01\x00", 3, "offset 2: this is not the start of a field"},
        {"\x0b", 1, "offset 0: this is not the start of a field"},
        {"\x15\x00\x00", 3, "offset 1: a number is cut short"},
        {"\x0a\x01x", 3, "offset 2: a field holds the wrong kind of value"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_proto file;
        rn_message root = open_wire(&file, wire_raw(cases[i].bytes, cases[i].size));
        rn_message_int(root, 1);
        assert_fails(rn_proto_status(&file), RN_BAD_FILE, cases[i].message);
        assert_int_equal(rn_message_count(root, 1), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fields_are_read_as_the_format_says),
                                       cmocka_unit_test(repeated_numbers_may_be_packed_or_not),
                                       cmocka_unit_test(a_message_that_occurs_twice_is_merged),
                                       cmocka_unit_test(damage_has_an_offset_and_a_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
