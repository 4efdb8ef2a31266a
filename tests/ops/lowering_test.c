/* The common ops lower to the obvious kernels, and to no more. */
#include "ops/formula.h"
#include "tests/support/check.h"

/* A builder that runs nothing, and lists the kernels. */
typedef struct recorder {
    rn_builder builder;
    rn_arena arena;
    rn_label families;
    rn_kernel_desc last;
} recorder;

static rn_value *make_value(rn_builder *b, rn_dtype dtype, rn_shape shape) {
    rn_value *value = RN_NEW(b->arena, rn_value, 1);
    require(value);
    *value = (rn_value){.dtype = dtype, .shape = shape};
    return value;
}

static rn_status constant(rn_builder *b, rn_tensor *tensor, const rn_value **out) {
    rn_value *value = make_value(b, tensor->dtype, tensor->shape);
    value->data = rn_arena_copy(b->arena, tensor->data, rn_tensor_bytes(tensor), 1);
    rn_tensor_free(tensor);
    *out = value;
    return RN_OK;
}

static rn_status emit(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                      const rn_type *types, const rn_value **out) {
    recorder *r = (recorder *)b;
    rn_label_append(&r->families, "%s%s", *r->families.text ? " " : "",
                    rn_family_name(desc->family));
    r->last = *desc;
    for (int i = 0; i < desc->output_count; i++)
        out[i] = make_value(b, types[i].dtype, types[i].shape);
    return RN_OK;
}

static rn_status alias(rn_builder *b, const rn_value *value, const rn_shape *shape,
                       const rn_value **out) {
    *out = make_value(b, value->dtype, *shape);
    return RN_OK;
}

static rn_status random_stream(rn_builder *b, int64_t count, const rn_value **out) {
    *out = make_value(b, RN_U64, (rn_shape){1, {2}});
    return RN_OK;
}

static void assert_kernels(recorder *r, const rn_value *result, const rn_family *families,
                           size_t count) {
    rn_label wanted = {""};
    for (size_t i = 0; i < count; i++)
        rn_label_append(&wanted, "%s%s", i ? " " : "", rn_family_name(families[i]));
    assert_ok(r->builder.status);
    assert_non_null(result);
    assert_string_equal(r->families.text, wanted.text);
    r->families = (rn_label){""};
}

#define ASSERT_KERNELS(result, ...) \
    assert_kernels(&r, result, (rn_family[]){__VA_ARGS__}, RN_COUNT(((rn_family[]){__VA_ARGS__})))

static void common_ops_take_few_kernels(void **state) {
    static const rn_lowering_vtable lowering = {
        .emit = emit, .alias = alias, .random_stream = random_stream};
    static const rn_builder_vtable vtable = {
        .constant = constant, .apply = rn_call_lower, .lowering = &lowering};
    recorder r = {.builder = {&vtable, &r.arena}};
    rn_builder *b = &r.builder;
    rn_term x = RN_VAL(make_value(b, RN_F32, (rn_shape){4, {2, 1, 5, 3}}));
    rn_term matrix = RN_VAL(make_value(b, RN_F32, (rn_shape){2, {3, 4}}));
    rn_term filter = RN_VAL(make_value(b, RN_F32, (rn_shape){4, {1, 2, 3, 2}}));
    const int64_t swap_first[] = {1, 0, 2, 3}, apart[] = {0, 3}, across_one[] = {0, 2};

    assert_kernels(&r, RN_CALL(b, transpose, x, RN_INTS(swap_first, 4)), NULL, 0);
    assert_kernels(&r, RN_CALL(b, strided_slice, x, RN_INT(0), RN_INT(9)), NULL, 0);
    assert_kernels(&r, RN_CALL(b, reduce_sum, x, RN_INT(1)), NULL, 0);
    ASSERT_KERNELS(RN_CALL(b, reduce_sum, x, RN_INTS(across_one, 2)), RN_REDUCE);
    ASSERT_KERNELS(RN_CALL(b, reduce_sum, x, RN_INTS(apart, 2)), RN_REDUCE, RN_REDUCE);
    ASSERT_KERNELS(RN_UNARY(b, relu, RN_CALL(b, conv2d, x, filter)), RN_CONV, RN_MAP);
    ASSERT_KERNELS(RN_CALL(b, softmax, x), RN_NORMALIZE);
    ASSERT_KERNELS(RN_CALL(b, layer_norm, x), RN_NORMALIZE);
    ASSERT_KERNELS(RN_CALL(b, random_uniform, RN_INT(5)), RN_RANDOM);
    ASSERT_KERNELS(RN_CALL(b, random_normal, RN_INT(5)), RN_RANDOM);
    ASSERT_KERNELS(RN_CALL(b, depthwise_conv2d, x, filter), RN_CONV);
    assert_int_equal(r.last.image.groups, 3);
    ASSERT_KERNELS(RN_CALL(b, matmul, x, matrix), RN_MATMUL);
    assert_true(r.last.matmul.batch.rank == 0 && r.last.matmul.m == 10);
    rn_term pair[] = {x, matrix};
    ASSERT_KERNELS(RN_CALL(b, einsum, RN_STRING("...c,cd"), RN_ITEMS(pair, 2)), RN_MATMUL);
    assert_true(r.last.matmul.batch.rank == 0 && r.last.matmul.m == 10);
    pair[1] = x;
    ASSERT_KERNELS(RN_CALL(b, einsum, RN_STRING("bhqd,bhkd->bhqk"), RN_ITEMS(pair, 2)), RN_MATMUL);
    assert_true(r.last.matmul.b.transposed);
    ASSERT_KERNELS(RN_CALL(b, resize, x, RN_INT(10), RN_STRING("nearest")), RN_MAP);
    rn_arena_release(&r.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(common_ops_take_few_kernels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
