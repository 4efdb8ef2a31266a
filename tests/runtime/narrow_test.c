/* Narrow weights are found behind casts, moves and dequantising, and are in memory once. */
#include <string.h>

#include "base/text.h"
#include "runtime/session.h"
#include "tests/support/ir_dump.h"

/* Small whole numbers, so that every sum is exact. */
static const char prelude[] =
    "def numbers(sizes, count, dtype) {\n"
    "  return cast(reshape(range(reduce_prod(sizes)) * 7 % 1009 % count, sizes), dtype)\n"
    "}\n"
    "def bytes(sizes, dtype) { return numbers(sizes, 256, dtype) }\n"
    "input gain: f32; input ids: i32[n]\n"
    "x = (numbers([2, 3, 80], 5, f32) - 2) * gain\n";

static const char feeds[] = "gain=1.0; ids=[3, 299, 17]";

static rn_tensor *result_of(const char *source, const char *settings) {
    rn_text text = {0};
    rn_text_printf(&text, "%s%s", prelude, source);
    rn_session *session = session_for(text.chars, settings);
    rn_tensor *y = fetched(session, feeds, "y");
    rn_session_free(session);
    rn_text_release(&text);
    return y;
}

/* Leaves the IR of the optimised plan. */
static void check_against_lowering(const char *source, const char *settings) {
    rn_tensor *wanted = result_of(source, "optimize=false");
    rn_tensor *got = result_of(source, dumping_to("narrow.dump", settings));
    assert_int_equal(rn_tensor_bytes(got), rn_tensor_bytes(wanted));
    for (size_t i = 0; i < rn_tensor_count(got); i++)
        if (rn_scalar_load(got->dtype, got->data, (int64_t)i).f !=
            rn_scalar_load(got->dtype, wanted->data, (int64_t)i).f)
            fail_test("element %zu differs for %s", i, source);
    rn_tensor_free(wanted);
    rn_tensor_free(got);
}

static const struct {
    const char *source, *format; /* NULL if the weights must stay as they are */
} products[] = {
    {"y = x @ cast(bitcast(bytes([80, 64], u16) % 8 * 128 + 16128, bf16), f32)", "bits=16"},
    {"y = matmul(x, cast(bitcast(bytes([64, 80], u16) % 8 * 1024 + 12288, f16), f32), false, true)",
     "bits=16"},
    {"y = transpose(x, [1, 0, 2]) @ dequantize_linear(bytes([80, 64], i8), 0.5)",
     "bits=8, block_size=96"},
    {"y = x @ dequantize_linear(bytes([80, 64], u8), numbers([64], 3, f32), bytes([64], u8))",
     "bits=8, block_size=96"},
    {"w = reshape(unpack_int4(bytes([2560], i8)), [5, 16, 64])\n"
     "y = x @ reshape(dequantize_linear(w, numbers([5, 1, 64], 3, f32)), [80, 64])",
     "bits=4, block_size=16"},
    {"w = reshape(unpack_int4(bytes([2560], u8)), [64, 80]); blocks = range(80) // 32\n"
     "scales = gather(numbers([64, 3], 4, f32), blocks, 1)\n"
     "zeros = gather(numbers([64, 3], 16, u8), blocks, 1)\n"
     "y = x @ transpose(dequantize_linear(w, scales, zeros))",
     "bits=4, block_size=32"},
    {"y = quantized_matmul(x, bytes([9, 3, 8], u8), numbers([9, 3], 3, f32), bits=2) + 1",
     "bits=2, block_size=32"},
    /* A scale for each row is no block, and a cast that rounds must be made. */
    {"y = x @ dequantize_linear(bytes([80, 64], i8), numbers([80, 1], 3, f32))", NULL},
    {"y = x @ cast(numbers([80, 64], 1009, bf16), f32)", "bits=16"},
    {"y = x @ dequantize_linear(bytes([80, 64], i16) * 9, 0.5)", NULL},
    {"y = x @ cast(numbers([2, 80, 64], 9, f16), f32)", NULL},
};

static void products_keep_their_weights_narrow(void **state) {
    static const char *const settings[] = {"", "sim_gpus=h100 disable=none"};
    for (size_t i = 0; i < 2 * RN_COUNT(products); i++) {
        const char *format = products[i / 2].format;
        check_against_lowering(products[i / 2].source, settings[i % 2]);
        assert_int_equal(strstr(ir_after("prepare"), "narrow") != NULL, format != NULL);
        if (format)
            assert_contains(ir_after("prepare"), format);
    }
}

static void only_the_cpu_has_a_kernel_of_its_own_for_halves_by_halves(void **state) {
    const char *source = "y = cast(x, f16) @ numbers([80, 64], 3, f16)";
    check_against_lowering(source, "");
    assert_contains(ir_after("prepare"), "bits=16");
    check_against_lowering(source, "sim_gpus=h100 disable=none");
    assert_null(strstr(ir_after("prepare"), "narrow"));
}

static uint64_t bytes_held(const char *source) {
    rn_text text = {0};
    rn_text_printf(&text, "%s%s", prelude, source);
    rn_session *session = session_for(text.chars, "threads=1");
    assert_ok(run_status(session, feeds, "y"));
    uint64_t bytes = atomic_load(&session->resources.devices->items[RN_CPU]->memory_used);
    rn_session_free(session);
    rn_text_release(&text);
    return bytes;
}

static void a_tied_table_is_held_once(void **state) {
    static const rn_dtype dtypes[] = {RN_F32, RN_F16, RN_BF16};
    for (size_t i = 0; i < RN_COUNT(dtypes); i++) {
        rn_label source = rn_label_printf("table = cast(numbers([3001, 127], 9, %s), f32)\n"
                                          "y = gather(table, ids) @ transpose(table)",
                                          rn_dtype_name(dtypes[i]));
        check_against_lowering(source.text, "");
        uint64_t table = rn_dtype_size(dtypes[i]) * 3001 * 127;
        assert_in_range(bytes_held(source.text), table, table + table / 5);
    }
}

static void a_tied_table_still_checks_its_indices(void **state) {
    rn_session *session =
        session_for("input ids: i32[n]; table = cast(reshape(range(9600) % 5, [300, 32]), f32)\n"
                    "rows = gather(table, ids, negative_indices=true)\n"
                    "y = reduce_max(matmul(rows, table, transpose_b=true)) * 0 + rows[:, :2]",
                    "");
    assert_gives(session, "ids=[-1, 1]", "y", "[[3, 4], [2, 3]]");
    assert_fails(run_status(session, "ids=[1, 300]", "y"), RN_INVALID_ARGUMENT, "index 300");
    rn_session_free(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_keep_their_weights_narrow),
        cmocka_unit_test(only_the_cpu_has_a_kernel_of_its_own_for_halves_by_halves),
        cmocka_unit_test(a_tied_table_is_held_once),
        cmocka_unit_test(a_tied_table_still_checks_its_indices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
