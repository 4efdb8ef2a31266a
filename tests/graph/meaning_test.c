/* What programs compute, through a session. Expected values are NumPy's. */
#include "tests/graph/describe.h"

/* Fetches y, with at most one feed, which is a literal. */
static description run(const char *source, const char *fed, const char *literal) {
    rn_graph *graph = parsed(source);
    rn_tensor *tensor = NULL;
    if (fed)
        assert_ok(rn_tensor_parse(literal, rn_value_dtype(value_named(graph, fed)), &tensor));
    rn_session *session = NULL;
    assert_ok(rn_session_create(graph, NULL, &session));
    rn_graph_free(graph);
    rn_fetch y = {"y", NULL};
    if (rn_session_run(session, &(rn_feed){fed, tensor}, fed ? 1 : 0, &y, 1))
        fail_test("%s\n%s", source, rn_error_message());
    description result = contents_of(y.tensor);
    rn_tensor_free(y.tensor);
    rn_tensor_free(tensor);
    rn_session_free(session);
    return result;
}

static void operators(void **state) {
    static const char *const rows[][2] = {{"1 + x * 2 - 3", "i32[3] -16 2 4"},
                                          {"10 - x - 1", "i32[3] 16 7 6"},
                                          {"-x ** 2", "i32[3] -49 -4 -9"},
                                          {"x // 2", "i32[3] -4 1 1"},
                                          {"x % -4", "i32[3] -3 -2 -1"},
                                          {"+x << 1 >> 2", "i32[3] -4 1 1"},
                                          {"~x & 7 | 8 ^ x", "i32[3] -9 15 15"},
                                          {"(x > 2) | (x <= -7)", "bool[3] 1 0 1"},
                                          {"~(x == 2) & (x >= 0) ^ (x != 3)", "bool[3] 1 1 1"},
                                          {"2 < x", "bool[3] 0 0 1"},
                                          {"cast(x, f32) / 2", "f32[3] -3.5 1 1.5"},
                                          {"cast(x, f64)[1] * (1 / 10)", "f64[] 0.2"},
                                          {"x[none] @ [[1], [2], [3]] * 2", "i32[1, 1] 12"},
                                          {"[[1, 2]] @ [[3], [4]]", "i32[1, 1] 11"},
                                          {"[x[0], 1] * 2", "i32[2] -14 2"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_label source = rn_label_printf("input x: i32[3]; y = %s", rows[i][0]);
        expect_text(rows[i][0], run(source.text, "x", "[-7, 2, 3]").text, rows[i][1]);
    }
}

static void subscripts(void **state) {
    static const char *const rows[][2] = {
        {"1", "i32[3, 4] 12 13 14 15 16 17 18 19 20 21 22 23"},
        {"-1, -1, -1", "i32[] 23"},
        {"0, 1:, ::2", "i32[2, 2] 4 6 8 10"},
        {"1, ::-1, -1", "i32[3] 23 19 15"},
        {"0, 0, 3:0:-2", "i32[2] 3 1"},
        {"0, 0, -9:9", "i32[4] 0 1 2 3"},
        {"0, 0, 9:-9:-1", "i32[4] 3 2 1 0"},
        {"0, 2:1", "i32[0, 4]"},
        {"..., 1", "i32[2, 3] 1 5 9 13 17 21"},
        {"0, ..., none, 2", "i32[3, 1] 2 6 10"},
        {"none, 1, newaxis, 0", "i32[1, 1, 4] 12 13 14 15"},
        {"(1, 2)", "i32[4] 20 21 22 23"},
        {"0, 0, :2 ** 63", "i32[4] 0 1 2 3"},
        {"k, m", "i32[4] 20 21 22 23"},
        {"0, k:, :m", "i32[2, 3] 4 5 6 8 9 10"},
        {"0, 0, ::m", "i32[4] 3 2 1 0"},
        {"..., k", "i32[2, 3] 1 5 9 13 17 21"},
        {"k, ..., m", "i32[3] 15 19 23"},
        {"0, 0, [3, 0, -1]", "i32[3] 3 0 3"},
        {"0, []", "i32[0, 4]"},
        {":, ids, 0", "i32[2, 2, 2] 8 0 8 4 20 12 20 16"},
        {"k, ids, m", "i32[2, 2] 23 15 23 19"},
        {"0, :, [1, 2]", "i32[2, 3] 1 5 9 2 6 10"},
        {"k, ::2, ids", "i32[2, 2, 2] 14 22 12 20 15 23 13 21"},
        {"x % 7 == 0", "i32[4] 0 7 14 21"},
        {"x[..., 0] > 12", "i32[2, 4] 16 17 18 19 20 21 22 23"},
        {":, [true, false, true], 1", "i32[2, 2] 1 9 13 21"},
        {"..., x[0] > 9", "i32[2, 2] 10 11 22 23"},
        {"0, :, x[0, 0] > 1", "i32[2, 3] 2 6 10 3 7 11"},
    };
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_label source = rn_label_printf("input k: i64; m = -k; ids = [[2, 0], [-1, 1]]\n"
                                          "x = reshape(range(24), [2, 3, 4]); y = x[%s]",
                                          rows[i][0]);
        expect_text(rows[i][0], run(source.text, "k", "1").text, rows[i][1]);
    }
}

static void subscripts_of_unknown_rank(void **state) {
    static const char *const rows[][2] = {
        {"..., 1", "i32[2] 2 5"},         {"..., k", "i32[2] 2 5"},
        {"..., k, none, [2, 0]", NULL},   {"..., k, [2, 0]", "i32[2] 6 4"},
        {"k, ..., ::-1", "i32[3] 6 5 4"}, {"..., [true, false, true]", "i32[2, 2] 1 3 4 6"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_label source = rn_label_printf("input x: i32[...]; k = 1; y = x[%s]", rows[i][0]);
        rn_graph *graph = NULL;
        if (rows[i][1])
            expect_text(rows[i][0], run(source.text, "x", "[[1, 2, 3], [4, 5, 6]]").text,
                        rows[i][1]);
        else
            assert_fails(rn_graph_parse(source.text, &graph), RN_INVALID_ARGUMENT, "rank is known");
    }
}

/* Python's own rule, walked one element at a time, against both a list and a tensor. */
static void ranges_follow_python(void **state) {
    enum { LENGTH = 5 };
    uint64_t seed = 1;
    for (int trial = 0; trial < (full_run() ? 5000 : 150); trial++) {
        int step = (int)random_between(&seed, 1, 3) * (random_bits(&seed) & 1 ? 1 : -1);
        int bounds[2] = {step > 0 ? -LENGTH : LENGTH, step > 0 ? LENGTH : -LENGTH - 1};
        rn_label range = {""}, elements = {""};
        for (int b = 0; b < 2; b++) {
            if (random_between(&seed, 0, 3)) {
                bounds[b] = (int)random_between(&seed, -7, 7);
                rn_label_append(&range, "%d", bounds[b]);
            }
            rn_label_append(&range, b ? ":%d" : ":", step);
            if (bounds[b] < 0)
                bounds[b] += LENGTH;
        }
        int count = 0, at = step > 0 ? RN_MAX(bounds[0], 0) : RN_MIN(bounds[0], LENGTH - 1);
        for (; at >= 0 && at < LENGTH && (at - bounds[1]) * step < 0; at += step, count++)
            rn_label_append(&elements, " %d", at);
        rn_label wanted = rn_label_printf("i32[%d]%s", count, elements.text);
        rn_label tensor = rn_label_printf("input x: i32[n]; y = x[%s]", range.text);
        rn_label list = rn_label_printf("y = constant([0, 1, 2, 3, 4][%s], i32)", range.text);
        expect_text(tensor.text, run(tensor.text, "x", "[0, 1, 2, 3, 4]").text, wanted.text);
        expect_text(list.text, run(list.text, NULL, NULL).text, wanted.text);
    }
}

static void any_name_can_be_fed(void **state) {
    static const char twice[] = "def f(p) { h = p + 1; return h }; a = f(ones([], i32)); y = a * 2";
    static const char *const rows[][4] = {
        {"a = 1; b = a; y = stack([a, b])", "a", "5", "i32[2] 5 5"},
        {"a = 1; b = a; y = stack([a, b])", "b", "5", "i32[2] 1 5"},
        {twice, "a", "5", "i32[] 10"},
        {twice, "a/h", "5", "i32[] 10"},
        {"t = top_k([1, 9, 5]); y = t[0] + t[1]", "t:1", "[100]", "i32[1] 109"},
        {"k = 1; y = range(4)[:k]", "k", "3", "i32[3] 0 1 2"},
        {"s = [2, 2]; y = shape(reshape(range(4), s))", "s", "[1, 4]", "i32[2] 1 4"},
        {"input x: f64; def f(p, c=0.1) { return p * c }; y = f(x)", "x", "1", "f64[] 0.1"},
        {"input x: i32[n, 2]; y = reshape(x, [shape(x)[0], 1, -1])", "x", "[[1, 2]]",
         "i32[1, 1, 2] 1 2"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++)
        expect_text(rows[i][0], run(rows[i][0], rows[i][1], rows[i][2]).text, rows[i][3]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(operators), cmocka_unit_test(subscripts),
                                       cmocka_unit_test(subscripts_of_unknown_rank),
                                       cmocka_unit_test(ranges_follow_python),
                                       cmocka_unit_test(any_name_can_be_fed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
