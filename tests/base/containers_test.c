/* Tensors, the hash table, and guessing at typos. */
#include "base/hash.h"
#include "base/text.h"
#include "tests/support/session.h"

static void bad_tensors_are_refused(void **state) {
    (void)state;
    rn_tensor *tensor;
    float data[2] = {0};
    const int64_t huge[] = {INT64_C(1) << 32, 0, INT64_C(1) << 32}, nine[9] = {0};
    assert_fails(rn_tensor_wrap(RN_F32, 1, (int64_t[]){2}, NULL, &tensor), RN_INVALID_ARGUMENT,
                 "'data'");
    assert_fails(rn_tensor_wrap(RN_F32, 1, NULL, data, &tensor), RN_INVALID_ARGUMENT, "'dims'");
    assert_fails(rn_tensor_wrap(RN_F32, 1, (int64_t[]){-1}, data, &tensor), RN_INVALID_ARGUMENT,
                 "negative");
    assert_fails(rn_tensor_wrap(RN_F32, 0, NULL, (char *)data + 1, &tensor), RN_INVALID_ARGUMENT,
                 "aligned");
    assert_fails(rn_tensor_wrap((rn_dtype)99, 0, NULL, data, &tensor), RN_INVALID_ARGUMENT, "99");
    assert_fails(rn_tensor_create(RN_F32, 9, nine, &tensor), RN_LIMIT_EXCEEDED, "rank 9");
    assert_fails(rn_tensor_create(RN_F32, 3, huge, &tensor), RN_LIMIT_EXCEEDED, "too large");
    assert_fails(rn_tensor_create(RN_F32, 1, (int64_t[]){INT64_C(1) << 50}, &tensor),
                 RN_OUT_OF_MEMORY, "4 PiB");
    assert_null(tensor);
    assert_fails(rn_tensor_create(RN_F32, 0, NULL, NULL), RN_INVALID_ARGUMENT, "'tensor'");
    assert_int_equal(rn_tensor_count(NULL), 0);
    assert_null(rn_tensor_data(NULL));
}

static void conversion_never_changes_an_integer(void **state) {
    (void)state;
    rn_tensor *tensor = tensor_from("[1.0, 255, 256]"), *converted;
    assert_fails(rn_tensor_convert(tensor, RN_U8, &converted), RN_INVALID_ARGUMENT,
                 "element 2 is 256");
    assert_ok(rn_tensor_convert(tensor, RN_I16, &converted));
    assert_tensor(converted, "[1, 255, 256]");
    rn_tensor_free(converted);
    rn_tensor_free(tensor);
}

static void the_table_agrees_with_an_array(void **state) {
    (void)state;
    enum { KEYS = 300 };
    int keys[KEYS];
    void *wanted[KEYS] = {NULL};
    rn_map map = {0};
    uint64_t seed = 3;
    for (int i = 0; i < KEYS; i++)
        keys[i] = i;
    for (int round = 0; round < 3000; round++) {
        int64_t at = random_between(&seed, 0, KEYS - 1);
        wanted[at] = random_bits(&seed) % 2 ? &keys[round % KEYS] : NULL;
        if (wanted[at])
            assert_ok(rn_map_put(&map, &keys[at], sizeof(int), wanted[at]));
        else
            rn_map_remove(&map, &keys[at], sizeof(int));
        size_t count = 0;
        for (int i = 0; i < KEYS; i++) {
            require(rn_map_get(&map, &i, sizeof i) == wanted[i]);
            count += wanted[i] != NULL;
        }
        assert_int_equal(map.count, count);
    }
    rn_map_release(&map);
}

static void only_near_names_are_offered(void **state) {
    (void)state;
    static const char *const names[] = {"reduce_sum", "matmul", "relu", "relu6", "x"};
    static const char *const cases[][2] = {{"Matmul", "matmul"}, {"reul", "relu"},
                                           {"relu7", "relu"},    {"sum", "reduce_sum"},
                                           {"y", "x"},           {"banana", NULL}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_guess guess = {.typo = cases[i][0]};
        for (size_t j = 0; j < RN_COUNT(names); j++)
            rn_guess_offer(&guess, names[j]);
        assert_string_equal(guess.best ? guess.best : "", cases[i][1] ? cases[i][1] : "");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_tensors_are_refused),
        cmocka_unit_test(conversion_never_changes_an_integer),
        cmocka_unit_test(the_table_agrees_with_an_array),
        cmocka_unit_test(only_near_names_are_offered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
