/* Folding a batch of matrix products into the rows of one tall product. */
#include "tests/cpu/support.h"

/* Dense [2, 3, 4, 5] by matrices of [5, 6], which have these strides along the batch axes. */
static rn_matmul_desc product_with(int64_t outer_b_stride, int64_t inner_b_stride) {
    return (rn_matmul_desc){.batch = {2, {2, 3}},
                            .m = 4,
                            .n = 6,
                            .k = 5,
                            .a = {.batches = {7, {60, 20}}, .leading = 5},
                            .b = {.batches = {0, {outer_b_stride, inner_b_stride}}, .leading = 6}};
}

static void assert_folds_to(rn_matmul_desc product, int64_t most_rows, int64_t count, int64_t m) {
    rn_matmul_fold_batch(&product, most_rows);
    assert_int_equal(rn_shape_count(&product.batch), count);
    assert_int_equal(product.m, m);
    assert_int_equal(product.a.batches.offset, 7);
}

static void axes_that_share_one_matrix_become_rows(void **state) {
    (void)state;
    assert_folds_to(product_with(0, 0), INT64_MAX, 1, 24);
    assert_folds_to(product_with(30, 0), INT64_MAX, 2, 12);
    assert_folds_to(product_with(0, 0), 24, 1, 24);
}

static void other_batches_stay(void **state) {
    (void)state;
    assert_folds_to(product_with(0, 0), 23, 6, 4);
    assert_folds_to(product_with(0, 30), INT64_MAX, 6, 4);
    rn_matmul_desc transposed = product_with(0, 0);
    transposed.a.transposed = true;
    assert_folds_to(transposed, INT64_MAX, 6, 4);
    rn_matmul_desc with_gaps = product_with(0, 0);
    with_gaps.a.batches.strides[1] = 25;
    assert_folds_to(with_gaps, INT64_MAX, 6, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(axes_that_share_one_matrix_become_rows),
        cmocka_unit_test(other_batches_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
