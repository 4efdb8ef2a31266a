/* The table of ops is well formed, and the public API describes it. */
#include <string.h>

#include "graph/op_table.h"
#include "tests/support/check.h"

static size_t index_of(const char *name) {
    for (size_t i = 0; rn_op_name(i); i++)
        if (!strcmp(rn_op_name(i), name))
            return i;
    fail_test("there is no op %s", name);
}

static void every_op_is_complete(void **state) {
    for (size_t i = 0; rn_op_name(i); i++) {
        const rn_op_def *op = rn_op_find(rn_op_name(i));
        require(op && !strcmp(op->name, rn_op_name(i)) && index_of(op->name) == i);
        require(rn_op_group(i) && op->summary[strlen(op->summary) - 1] == '.');
        bool lowers = !op->build && !(op->flags & RN_ACTS);
        require(!op->build != !op->infer && lowers == (op->lower != NULL));
        require(rn_op_param_count(op) <= RN_MAX_PARAMS && !(op->flags & RN_INTERNAL_OP));
        for (const rn_param *param = op->params; param->name; param++)
            require(!param->dtypes != (rn_param_is_tensor(param) || param->kind == RN_PARAM_DTYPE));
    }
}

static void synonyms_are_found_and_documented(void **state) {
#define CHECK_SYNONYM(name, op)                       \
    assert_ptr_equal(rn_op_find(#name), &rn_op_##op); \
    assert_contains(rn_op_##op.summary, "Also called " #name ".");
    RN_OP_SYNONYMS(CHECK_SYNONYM)
    assert_null(rn_op_find("compact"));
    assert_null(rn_op_find(""));
    rn_guess guess = {.typo = "swihs"};
    rn_op_offer_names(NULL, &guess);
    assert_string_equal(guess.best, "swish");
}

static void signatures_are_written_as_snprintf_would(void **state) {
    const char *wanted =
        "top_k(input, k=1, sorted=true, index_type=i32, axis=-1, largest=true) -> values, indices";
    char text[200];
    assert_int_equal(rn_op_signature(index_of("top_k"), text, sizeof text), strlen(wanted));
    assert_string_equal(text, wanted);
    assert_int_equal(rn_op_signature(index_of("top_k"), text, 9), strlen(wanted));
    assert_string_equal(text, "top_k(in");
    assert_int_equal(rn_op_signature(index_of("top_k"), NULL, 0), strlen(wanted));
    rn_op_signature(index_of("pad"), text, sizeof text);
    assert_string_equal(text,
                        "pad(tensor, paddings, mode=\"CONSTANT\", constant_values=0, axes=none)");
    assert_int_equal(rn_op_signature(SIZE_MAX, text, sizeof text), 0);
    assert_string_equal(text, "");
}

static void accepted_dtypes_are_those_worked_on(void **state) {
    assert_true(rn_op_accepts(index_of("exp"), RN_BF16));
    assert_false(rn_op_accepts(index_of("exp"), RN_I32));
    assert_true(rn_op_accepts(index_of("gather"), RN_F32));
    assert_true(rn_op_accepts(index_of("zeros"), RN_BOOL));
    assert_false(rn_op_accepts(index_of("zeros"), (rn_dtype)99));
    assert_false(rn_op_accepts(SIZE_MAX, RN_F32));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_op_is_complete),
                                       cmocka_unit_test(synonyms_are_found_and_documented),
                                       cmocka_unit_test(signatures_are_written_as_snprintf_would),
                                       cmocka_unit_test(accepted_dtypes_are_those_worked_on)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
