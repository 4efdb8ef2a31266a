/* What the shape rules know at load, and how they refuse. */
#include <string.h>

#include "tests/ops/expression.h"

#define MOST "9223372036854775807"

static rn_status parse(const char *expression, rn_graph **graph) {
    rn_text source = {0};
    rn_text_printf(&source,
                   "input images: f32[batch, 7, 7, 32]\n input free: f32[batch, h, w, 3]\n"
                   "input x: f32[batch, 3]\n input seq: f32[batch, t, 8]\n input m: f32[2, 3]\n"
                   "input other: f32[n, 3]\n input i: i32[batch]\n input k: i32[]\n"
                   "input c: bool[batch]\n var v = zeros([2, 3])\n result = %s",
                   expression);
    rn_status status = rn_graph_parse(rn_text_chars(&source), graph);
    rn_text_release(&source);
    return status;
}

static const char *const types[][2] = {
    {"x + [1, 2, 3]", "f32[batch, 3]"},
    {"x + other", "f32[?, 3]"},
    {"ensure_shape(seq, [-1, 5, -1])", "f32[batch, 5, 8]"},
    {"placeholder_with_default(m, [-1, 3])", "f32[?, 3]"},
    {"squeeze(m[:1], [0, -2])", "f32[3]"},
    {"x + m", "f32[2, 3]"},
    {"i / 2", "f64[batch]"},
    {"where(c[:, None], x, 0)", "f32[batch, 3]"},
    {"reduce_sum(seq, 1, keepdims=true)", "f32[batch, 1, 8]"},
    {"argmax(seq, axis=-1)", "i64[batch, t]"},
    {"seq @ ones([8, 5])", "f32[batch, t, 5]"},
    {"matmul(seq, seq, transpose_b=true)", "f32[batch, t, t]"},
    {"x @ m[0]", "f32[batch]"},
    {"conv2d(free, ones([3, 3, 3, 8]), 1, 'SAME')", "f32[batch, h, w, 8]"},
    {"conv2d(free, ones([3, 3, 1, 6]), [1, 2], 1)", "f32[batch, h, ?, 6]"},
    {"depthwise_conv2d(images, ones([3, 3, 32, 2]), 2)", "f32[batch, 3, 3, 64]"},
    {"max_pool(images, 2, 2, 'SAME')", "f32[batch, 4, 4, 32]"},
    {"reshape(images, [-1, 1568])", "f32[batch, 1568]"},
    {"reshape(images, [-1, 32])", "f32[?, 32]"},
    {"reshape(images, [shape(images)[0], -1])", "f32[batch, 1568]"},
    {"reshape(seq, [shape(seq)[0], -1, 2, 4])", "f32[batch, t, 2, 4]"},
    {"reshape(x, [k, 3])", "f32[?, 3]"},
    {"reshape(x, i)", "f32[...]"},
    {"squeeze(x)", "f32[...]"},
    {"squeeze(x, 0)", "f32[3]"},
    {"transpose(seq)", "f32[8, t, batch]"},
    {"tile(m[:1], [shape(x)[0], 2])", "f32[batch, 6]"},
    {"broadcast_to(1.0, shape(seq))", "f32[batch, t, 8]"},
    {"seq[:, ::-1, 1:]", "f32[batch, t, 7]"},
    {"seq[1:, k, :k]", "f32[?, ?]"},
    {"slice(seq, [0, 1, 2], [-1, 4, -1])", "f32[batch, 4, 6]"},
    {"split(seq, [3, -1], axis=2)[1]", "f32[batch, t, 5]"},
    {"unstack(x, axis=1)[2]", "f32[batch]"},
    {"concat([x, other], 0)", "f32[?, 3]"},
    {"concat([x, x], 1)", "f32[batch, 6]"},
    {"stack([x, m])", "f32[2, 2, 3]"},
    {"pad(seq, [[0, 0], [1, 0], [1, 1]])", "f32[batch, ?, 10]"},
    {"where(seq > 0)", "i64[?, 3]"},
    {"boolean_mask(seq, c)", "f32[?, t, 8]"},
    {"gather(m, i)", "f32[batch, 3]"},
    {"gather(seq, i, batch_dims=1)", "f32[batch, 8]"},
    {"one_hot(i, 10)", "f32[batch, 10]"},
    {"top_k(x, k)[1]", "i32[batch, ?]"},
    {"zeros_like(seq, i8)", "i8[batch, t, 8]"},
    {"eye(shape(seq)[1])", "f32[t, t]"},
    {"range(shape(x)[0])", "i32[batch]"},
    {"range(1, k)", "i32[?]"},
    {"random_normal(shape(x))", "f32[batch, 3]"},
    {"reshape(seq, [0, 0, 2, -1], copy_zeros=true)", "f32[batch, t, 2, 4]"},
    {"expand_dims(x, [-1, 0])", "f32[1, batch, 3, 1]"},
    {"broadcast_to(x, [5, 1, 1], mutual=true)", "f32[5, batch, 3]"},
    {"broadcast_dynamic_shape(shape(x), shape(seq, i64)[:1])", "i64[2]"},
    {"strided_slice(seq, [2, 0], [-1, " MOST "], axes=[-1, 0])", "f32[batch, t, 5]"},
    {"pad(seq, [[-2, 1]], axes=2)", "f32[batch, t, 7]"},
    {"einsum('btd,bsd->bts', [seq, seq])", "f32[batch, t, t]"},
    {"einsum('...d,de', [seq, ones([8, 5])])", "f32[batch, t, 5]"},
    {"max_pool(free, 3, 1, 2, dilations=2)", "f32[batch, h, w, 3]"},
    {"conv2d_transpose(images, ones([3, 3, 2, 32]), none, 2, 1, groups=4)",
     "f32[batch, 13, 13, 8]"},
    {"conv2d_transpose(free, ones([3, 3, 2, 3]), strides=[1, 2])", "f32[batch, h, ?, 2]"},
    {"resize(images, shape(free)[1:3])", "f32[batch, h, w, 32]"},
    {"resize(images, scales=[1, 2, 1.5, 1])", "f32[batch, 14, 10, 32]"},
    {"resize(images, scales=x[0, :2])", "f32[batch, ?, ?, 32]"},
    {"crop_and_resize(free, seq[:, 0, :4], i, [5, k])", "f32[batch, 5, ?, 3]"},
    {"non_max_suppression(seq[:, 0, :4], x[:, 0], k)", "i32[?]"},
    {"space_to_batch(images, [2, 1], [[0, 1], [0, 0]])", "f32[?, 4, 7, 32]"},
    {"depth_to_space(images, 4)", "f32[batch, 28, 28, 2]"},
    {"gather_elements(seq, cast(seq[:, :, :2], i32), 2)", "f32[batch, t, 2]"},
    {"triu(seq, k)", "f32[batch, t, 8]"},
    {"argmax(fill([2147483648], k), output_type=i32)", "i32[]"},
    {"split(x, fill([1025], k))[1024]", "f32[?, 3]"},
    {"assign(v, x)", "f32[2, 3]"},
};

static void names_and_sizes_are_kept(void **state) {
    for (size_t i = 0; i < RN_COUNT(types); i++) {
        rn_graph *graph;
        const rn_value *value;
        assert_ok(parse(types[i][0], &graph));
        assert_ok(rn_graph_find(graph, "result", &value));
        if (strcmp(value_type(value).text, types[i][1]) != 0)
            fail_test("%s is %s, not %s", types[i][0], value_type(value).text, types[i][1]);
        rn_graph_free(graph);
    }
}

static const char *const mistakes[][2] = {
    {"x + [1, 2]", "do not broadcast: 3 meets 2"},
    {"add_n([x, m[0]])", "must be the same"},
    {"bias_add(x, [1, 2])", "the last axis has size 3, and the bias 2"},
    {"reduce_sum(x, 2)", "axis 2 is outside rank 2"},
    {"reduce_sum(x, [1, -1])", "axis 1 is listed twice"},
    {"softmax(1.0)", "axis -1 is outside rank 0"},
    {"cumsum(x, " MOST ")", "is outside rank 2"},
    {"x @ m",
     "matmul(x: f32[batch, 3], m: f32[2, 3]): the inner sizes differ: 3 columns meet 2 rows"},
    {"ones([2, 1, 1]) @ ones([3, 1, 1])", "in the batch axes"},
    {"x @ 2", "'b' must have rank at least 1, not 0"},
    {"conv2d(x, ones([1, 1, 3, 1]))", "'input' must have rank 4, not 2"},
    {"conv2d(free, ones([1, 1, 2, 1]))", "the images have 3 channels, and the filter takes 2"},
    {"conv2d(free, ones([1, 1, 1, 4]))", "4 output channels do not divide into 3 groups"},
    {"depthwise_conv2d(free, ones([1, 1, 1, 3]))", "the filter takes 1"},
    {"conv2d(images, ones([1, 8, 32, 1]))", "width of 8 is more than the padded image's 7"},
    {"conv2d(free, ones([0, 1, 3, 1]))", "the filter's height must be from 1"},
    {"conv2d(free, ones([1, 1, 3, 1]), dilations=" MOST ")", "'dilations' must be from 1 to"},
    {"max_pool(free, 2, 0)", "'strides' must be from 1 to"},
    {"max_pool(free, [2, 2, 2], 1)", "'ksize' must have 1, 2 or 4 numbers, not 3"},
    {"max_pool(free, [2, 2, 1, 1], 1)", "must be 1 for the batch and the channels"},
    {"avg_pool(free, 2, 1, 2)", "would hold no cell of the image"},
    {"avg_pool(free, 2, 1, -1)", "'padding' must be from 0"},
    {"avg_pool(free, 2, 1, [1, 1])", "[top, bottom]"},
    {"avg_pool(free, 2, 1, [[1, 0], [0, 0], [0, 0], [0, 0]])", "must be 0 for the batch"},
    {"layer_norm(x, [1, 2])", "'gamma' has shape [2], which does not broadcast to [3]"},
    {"reshape(m, [4, -1])", "the 6 elements of [2, 3] do not fit the shape [4, -1]"},
    {"reshape(m, [0, -1])", "do not fit"},
    {"reshape(x, [4])", "do not fit"},
    {"reshape(x, [shape(x)[0], 4])", "do not fit"},
    {"reshape(m, [" MOST ", " MOST "])", "do not fit"},
    {"reshape(m, [-1, -1])", "only one size may be -1"},
    {"reshape(m, [-2, 3])", "'shape' cannot be negative, and has -2"},
    {"squeeze(x, 1)", "axis 1 has size 3, not 1"},
    {"expand_dims(zeros([1, 1, 1, 1, 1, 1, 1, 1]), 0)", "past the limit of 8"},
    {"transpose(x, [0])", "'perm' must list all 2 axes, not 1"},
    {"broadcast_to(m, [3])", "does not broadcast to [3]"},
    {"tile(x, 2)", "'multiples' must have 2 numbers, not 1"},
    {"tile(m, [" MOST ", 2])", "too large"},
    {"slice(x, [0, 2], [-1, 2])", "the slice ends at 4 on axis 1, whose size is 3"},
    {"slice(m, [" MOST ", 0], [" MOST ", 1])", "on axis 0"},
    {"x[:, 3]", "index 3 is out of range for axis 1, whose size is 3"},
    {"strided_slice(x, 0, 1, 0)", "the stride for axis 0 is 0"},
    {"strided_slice(x, [0, 0, 0], [1, 1, 1])", "too many indices"},
    {"strided_slice(x, [0, 0], [1, 1], ellipsis_mask=3)", "only one ellipsis"},
    {"split(x, 2, 1)", "does not divide into 2 parts"},
    {"split(x, [1, 1], 1)", "the sizes add up to 2, and axis 1 has size 3"},
    {"split(x, 0)", "cannot make 0 parts"},
    {"split(x, k)", "must be known when the graph is built"},
    {"unstack(x)", "give 'num'"},
    {"unstack(m, 3)", "axis 0 has size 2, not 3"},
    {"concat([m, m[:, 1:]], 0)", "may differ only on axis 0"},
    {"stack([m, m[:1]])", "must be the same"},
    {"pad(m, [[0, 0], [-3, 1]], 'REFLECT')", "axis 1 has no element for its border to copy"},
    {"pad(m, [[0, 0], [" MOST ", " MOST "]])", "too large"},
    {"pad(m, [[-2, -1], [0, 0]])", "axis 0 has size 2, too short to lose 3"},
    {"where(c, x)", "both 'x' and 'y', or neither"},
    {"where(x, x, x)", "expected bool, not f32"},
    {"boolean_mask(m, [true, false, true])", "a mask of shape [3] does not match [2, 3]"},
    {"gather(m, [0, 1, 1], batch_dims=1)", "batch axis 0 has size 2, and 3 in the indices"},
    {"gather(m, [0, 1], axis=0, batch_dims=1)", "axis 0 is a batch axis"},
    {"gather(m, 0, batch_dims=1)", "'batch_dims' must be from 0 to 0"},
    {"gather_nd(m, [0, 0, 0])", "from 0 to 2, not 3"},
    {"one_hot(i, -1)", "'depth' cannot be negative"},
    {"top_k(x, 4)", "k is 4, and axis 1 has size 3"},
    {"zeros([" MOST "])", "too large"},
    {"fill([2], m)", "'value' must have rank 0, not 2"},
    {"range(0, 5, 0)", "'delta' cannot be 0"},
    {"range(5, 1)", "never reach the limit"},
    {"range(0, 1e30, 1e-30)", "too large"},
    {"random_uniform([2], dtype=i32)", "integers need a 'maxval'"},
    {"random_uniform([2], 3, 3, i32)", "'minval' must be less than 'maxval'"},
    {"random_normal([2], mean=m)", "does not broadcast to [2]"},
    {"reshape(m, [6, 1, 0], copy_zeros=true)", "no axis 2 for a 0 to copy"},
    {"ensure_shape(m, [-1, 4])", "it is declared as f32[?, 4]"},
    {"expand_dims(m, [0, -4])", "axis 0 is listed twice"},
    {"broadcast_dynamic_shape([2, 3], [2])", "do not broadcast"},
    {"strided_slice(x, [0], [1], axes=[0, 1])", "'axes' must have 1 number, not 2"},
    {"strided_slice(x, [0], [1], new_axis_mask=1, axes=0)", "every entry must be a range"},
    {"split(seq, 7, 2, uneven=true)", "does not divide into 7 parts"},
    {"einsum('ij,jk', [m, m])", "'j' has size 3, and also 2"},
    {"einsum('i', [m])", "names 1 axes of input 0, which has 2"},
    {"einsum('ij,jk', [m])", "a term for each of the 1 inputs"},
    {"einsum('ij->ii', [m])", "'i' comes twice"},
    {"einsum('ij->k', [m])", "'k' is in no input"},
    {"einsum('i1', [m])", "only letters"},
    {"einsum('ij->i->', [m])", "must end with"},
    {"einsum('......', [m])", "two ellipses"},
    {"einsum('abcd,efgh,ij', [free, free, m])", "past the limit of 8"},
    {"conv2d_transpose(images, ones([1, 1, 2, 32]), [9])", "must have 2 or 4 numbers, not 1"},
    {"conv2d_transpose(images, ones([1, 1, 2, 32]), padding=4)", "takes 8 cells from 7"},
    {"conv2d_transpose(images, ones([1, 1, 2, 32]), groups=3)", "do not divide into 3 groups"},
    {"conv2d_transpose(images, ones([1, 1, 2, 32]), groups=0)", "'groups' must be at least 1"},
    {"resize(images)", "give one of 'size' and 'scales'"},
    {"resize(images, [2, 2], scales=[2, 2])", "give one of 'size' and 'scales'"},
    {"resize(images, [2, 2], axes=1)", "2 sizes or scales for 1 axes"},
    {"resize(images, scales=[0, 1])", "positive and finite, not 0"},
    {"resize(images, scales=[1e16, 1e16])", "too large"},
    {"resize(m[:0], [1, 1])", "an empty axis cannot be enlarged"},
    {"resize(c, 3)", "only be resized by"},
    {"resize(m, 3, coordinates='tf_crop_and_resize', roi=[1])", "'roi' must have 2 numbers"},
    {"crop_and_resize(images, m, i, [2, 2])", "'boxes' must have 4 numbers for each"},
    {"non_max_suppression(m, m[0], 1)", "need boxes of shape [3, 4]"},
    {"non_max_suppression(ones([3, 4]), m[0], 1, 1.5)", "from 0 to 1, not 1.5"},
    {"batched_non_max_suppression(ones([3, 4]), m[0], 1)", "'scores' must have rank 3"},
    {"lrn(images, -1)", "'depth_radius' cannot be negative"},
    {"roll(m, [1, 1], 0)", "'shift' must have 1 number, not 2"},
    {"reverse_sequence(m, [1, 1, 1], 1)", "there are 2 sequences, and 3 lengths"},
    {"reverse_sequence(m, [1, 1], 0)", "both the batch and the sequence"},
    {"space_to_batch(images, [2], [[0, 0]])", "axis 1 has size 7, which does not divide by 2"},
    {"batch_to_space(m, [2], [[3, 4]])", "too short to lose 7"},
    {"depth_to_space(images, 3)", "does not divide by 9"},
    {"space_to_depth(images, 0)", "at least 1, not 0"},
    {"gather_elements(m, zeros([3, 1], i32), 1)", "axis 0 has size 2, and 3 in the indices"},
    {"tensor_scatter_nd_add(m, [[0]], [1, 2, 3])", "need updates of shape [1, 3], not [3]"},
    {"scatter_elements(c, i, c, 0, 'add')", "bools can only be replaced"},
    {"triu(i)", "must have rank at least 2"},
    {"argmax(fill([2147483649], k), output_type=i32)", "past i32; use output_type=i64"},
    {"reduce_sum(x, fill([65], k))", "'axis' is longer than the limit of 64"},
    {"assign(v, m[0])", "must be the same"},
};

static void mistakes_are_found_at_load(void **state) {
    for (size_t i = 0; i < RN_COUNT(mistakes); i++) {
        rn_graph *graph;
        if (!parse(mistakes[i][0], &graph))
            fail_test("%s should not load", mistakes[i][0]);
        assert_contains(rn_error_message(), mistakes[i][1]);
    }
}

/* Its first rows promise 60^7 elements. */
static void a_ragged_literal_is_refused_before_it_takes_memory(void **state) {
    rn_text literal = {0};
    rn_text_printf(&literal, "[[[[[[[0");
    for (int i = 1; i <= 7 * 59; i++)
        rn_text_printf(&literal, i % 59 ? ", 0" : ", 0]");
    rn_graph *graph;
    assert_fails(parse(rn_text_chars(&literal), &graph), RN_INVALID_ARGUMENT, "ragged");
    rn_text_release(&literal);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_and_sizes_are_kept), cmocka_unit_test(mistakes_are_found_at_load),
        cmocka_unit_test(a_ragged_literal_is_refused_before_it_takes_memory)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
