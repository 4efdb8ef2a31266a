/* What a mistaken program is told, and where. */
#include <string.h>

#include "tests/graph/describe.h"

typedef struct mistake {
    const char *source; /* from line 2, after an input x */
    int column;         /* on its last line */
    const char *message;
} mistake;

static void check_mistakes(const mistake *rows, size_t count) {
    for (const mistake *row = rows; row < rows + count; row++) {
        rn_graph *graph = NULL;
        if (!rn_graph_parse(rn_label_printf("input x: f32[n, 3]\n%s", row->source).text, &graph))
            fail_test("accepted: %s", row->source);
        assert_null(graph);
        int line = 2;
        for (const char *c = row->source; *c; c++)
            line += *c == '\n';
        assert_contains(rn_error_message(), row->message);
        assert_contains(rn_error_message(),
                        rn_label_printf("<source>:%d:%d: ", line, row->column).text);
    }
}

static void syntax(void **state) {
    static const mistake rows[] = {{"y = ", 5, "expected a value, found the end of the text"},
                                   {"y = relu(x", 9, "no closing ')'"},
                                   {"y = relu(x\nz = 1", 1, "to close the bracket on line 2"},
                                   {"y = x x", 7, "expected the end of the statement"},
                                   {"y = x[]", 6, "this index is empty"},
                                   {"y = 'abc", 5, "no closing '"},
                                   {"y = $", 5, "unexpected '$'"},
                                   {"y = \377", 5, "0xFF is not UTF-8"},
                                   {"y = 0 < x < 1", 11, "comparisons do not chain"},
                                   {"y = f(a=1, 2)", 12, "after 'a='"},
                                   {"true = 1", 1, "expected a statement"},
                                   {"inptu z: f32", 1, "did you mean 'input'?"},
                                   {"input z", 8, "a type such as"},
                                   {"z: f32[3]", 1, "only an input has a type"},
                                   {"var w: f32[3]", 6, "an initial value"},
                                   {"with device('CPU') {", 20, "no closing '}'"},
                                   {"}", 1, "closes nothing"},
                                   {"return x", 1, "only inside a def"},
                                   {"def f(a) { b = a }", 5, "has no 'return'"},
                                   {"def f(a) { return a; b = a }", 22, "after the 'return'"},
                                   {"def f(a, a) { return a }", 10, "two parameters"},
                                   {"def f(1) { return 1 }", 7, "a parameter is a name"},
                                   {"def f() { input z: f32 }", 11, "inside a def"}};
    check_mistakes(rows, RN_COUNT(rows));
}

static void blocks_and_strings(void **state) {
    static const mistake rows[] = {
        {"const k = 1; const k = 2", 20, "a name is bound once"},
        {"const k = 1; k = 2", 14, "a name is bound once"},
        {"const k = shape(x)[0]", 19, "not known at load"},
        {"var v = 1; if v { }", 15, "or cond(pred, f, g)"},
        {"if 'yes' { }", 4, "true or false, not a string"},
        {"if not true { }", 4, "write ~"},
        {"else { }", 1, "follows the closing brace"},
        {"for i in range(n) { }", 16, "use while_loop"},
        {"for r in x { }", 10, "unstack"},
        {"for i in range(len([1])) { }", 16, "shape(x)[0]"},
        {"for i in [1] { break }", 16, "runs all of its passes"},
        {"for i in range(1, start=2) { }", 10, "given twice"},
        {"for i in 3 { }", 10, "a list or a range"},
        {"for i in range(1, 2, 0) { }", 10, "cannot be 0"},
        {"for i range(3) { }", 7, "expected 'in'"},
        {"for a, b in [[1]] { }", 5, "takes 2, but the right gives 1"},
        {"for i in [1] { t = 1; t = 2 }", 23, "unless it is from before the block"},
        {"for i in [1] { t = 1 }\ny = t", 5, "line 2 binds it only for one pass"},
        {"for i in [1] { }; y = i", 23, "unknown name 'i'"},
        {"g = abs; for i in [1] { def f(a) { return a }; g = f }", 48, "cannot outlast"},
        {"for i in range(2, 5) { y = x[:, i] }", 29,
         "in pass 3 (i = 3) of the loop at <source>:2:1"},
        {"def f(k) { if k { return 1 } }", 5, "has no 'return'"},
        {"def f() { for i in [1] { return 1 } }", 5, "has no 'return'"},
        {"def f() { import 'a.rnl' }", 11, "inside a def"},
        {"s = f'{x}'", 8, "not known at load"},
        {"s = f'{[1]}'", 8, "not a list"},
        {"s = f'{1", 9, "'}' to end the field"},
        {"s = f'{1}", 10, "no closing '"},
        {"s = f'{}'", 8, "expected a value"},
        {"s = f'}'", 7, "written twice"},
        {"s = f'{1:.2f}'", 10, "the only format"},
        {"s = f'{0.5:02}'", 8, "only an integer"},
        {"var w = zeros([n])", 9, "cannot depend on the input 'x'"}};
    check_mistakes(rows, RN_COUNT(rows));
}

static void habits_from_python(void **state) {
    static const mistake rows[] = {
        {"import tensorflow as tf", 1, "every op is built in"},
        {"with tf.device('/gpu:0'):", 25, "between { and }"},
        {"def f(a):", 9, "between { and }"},
        {"for i in range(3):", 18, "between { and }"},
        {"while x > 0:", 1, "while_loop"},
        {"y = x if true else x", 7, "where(condition, a, b)"},
        {"y = x > 0 and x < 1", 11, "write &"},
        {"y = not x", 5, "write ~"},
        {"x += 1", 3, "a name is bound once"},
        {"x[0] = 1", 2, "cannot be assigned to"},
        {"y = x.shape", 6, "write shape(x)"},
        {"y = np.sum(x)", 5, "no module 'np'"},
        {"y = tf.Variable(1)", 5, "var w ="},
        {"print(x)", 1, "fetch it"},
        {"relu(x)", 5, "every result needs a name"},
        {"// note", 1, "a comment starts with #"},
        {"\"\"\"note\"\"\"", 1, "a comment starts with #"},
        {"y = max_pool(x, 2, 2, SAME)", 23, "needs quotes"},
        {"y = f32(x)", 5, "cast(x, f32)"},
        {"with device(\342\200\234GPU\342\200\235) {}", 13, "curly quote"},
        {"y = \342\210\2221", 5, "write a plain -"},
        {"with device('cuda:0') {}", 13, "write \"GPU:0\""}};
    check_mistakes(rows, RN_COUNT(rows));
}

static void names(void **state) {
    static const mistake rows[] = {
        {"hidden = x; y = hiden", 17, "unknown name 'hiden'; did you mean 'hidden'?"},
        {"y = Matmul(x, x)", 5, "unknown op 'Matmul'; did you mean 'matmul'?"},
        {"y = reduce_sum(x, keepdim=true)", 5, "did you mean 'keepdims'?"},
        {"y = cast(x, f33)", 13, "did you mean 'f32'?"},
        {"input z: f33[3]", 10, "did you mean 'f32'?"},
        {"def block(a) { return a }; y = blokc(x)", 32, "did you mean 'block'?"},
        {"def f(scale) { return 1 }; y = f(scael=1)", 34, "did you mean 'scale'?"},
        {"output y; y = x", 8, "before its definition on line 2"},
        {"\nx = 1", 1, "already defined, on line 1"},
        {"a, a = split(x, 3)[:2]", 4, "already defined"},
        {"def f(a) { a = -a; return a }; y = f(x)", 12, "already defined"},
        {"def g() { return h }; def f() { h = 1; return g() }; y = f()", 18, "unknown name 'h'"},
        {"y = x(1)", 5, "cannot be called"},
        {"y = relu + 1", 5, "'relu' is an op"}};
    check_mistakes(rows, RN_COUNT(rows));
}

static void meaning(void **state) {
    static const mistake rows[] = {
        {"y = x + ones([4])", 7, "x: f32[n, 3]"},
        {"y = reshape(x, [shape(x)[0], -1]) @ ones([4, 1])", 35, "f32[n, 3]"},
        {"y = x + cast(x, f64)", 7, "never mix"},
        {"two = 2; y = two * x", 18, "a number with a name keeps its own, so cast it to f32"},
        {"input z: f32[2.5]", 14, "a dimension is"},
        {"input z: f32[-2]", 14, "a dimension is"},
        {"input z: f32[..., 3]", 14, "stands alone"},
        {"input z: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]", 10, "rank 9"},
        {"var w = reduce_sum(x)", 9, "cannot depend on the input 'x'"},
        {"var v = 1; var w = assign(v, 2)", 20, "cannot depend on the update"},
        {"var w = where(random_normal([2]) > 0)", 9, "must be known at load"},
        {"var w = 'a'", 5, "expected a tensor, found a string"},
        {"c = 1; y = assign(c, 2)", 12, "can only change a variable, which 'c' is not"},
        {"a, b, c = top_k(x)", 1, "takes 3, but the right gives 2"},
        {"a, b = relu(x)", 8, "one tensor, f32[n, 3]"},
        {"a, b = 1", 8, "cannot unpack an integer"},
        {"output 1", 8, "an output is a tensor"},
        {"with devise('CPU') {}", 6, "expected device("},
        {"with device(0) {}", 13, "expected a string"},
        {"def f(a) { return a }; y = f()", 28, "missing its argument 'a'"},
        {"def f(a) { return a }; y = f(1, 2)", 33, "at most 1 argument,"},
        {"def f(a) { return a }; y = f(1, a=2)", 33, "'a' is given twice"},
        {"def f(a) { return g(a) }; def g(a) { return f(a) }; y = f(x)", 45, "cannot be recursive"},
        {"def f() { def g() { return 1 }; return g }; y = f()", 40, "cannot be returned"},
        {"y = x[0, 0, 0]", 6, "too many indices: 3 for f32[n, 3]"},
        {"y = x[0, 3]", 6, "3"},
        {"y = x[::0]", 9, "cannot be 0"},
        {"y = x[0.5]", 7, "cannot be a float"},
        {"y = x[:1.5]", 8, "one integer"},
        {"y = x[x]", 7, "not f32"},
        {"y = x[..., ...]", 12, "only one '...'"},
        {"y = x[[0], [1]]", 12, "gather_nd"}};
    check_mistakes(rows, RN_COUNT(rows));
}

static void a_whole_message(void **state) {
    rn_graph *graph = NULL;
    rn_graph_parse("def inner(a) {\r\n"
                   "\t\303\251 = a; return \303\251 + oops # \033[2J\r\n"
                   "}\r\n"
                   "def outer(a) { return inner(a) }\r\n"
                   "y = outer(1)",
                   &graph);
    assert_string_equal(rn_error_message(), "<source>:2:20: unknown name 'oops'\n"
                                            "   \303\251 = a; return \303\251 + oops # ?[2J\n"
                                            "                     ^\n"
                                            "  in 'inner', called at <source>:4:23\n"
                                            "  in 'outer', called at <source>:5:5");
}

static void a_long_line_is_cut_around_the_caret(void **state) {
    rn_text source = {0};
    rn_text_printf(&source, "y = [");
    for (int i = 0; i < 2000; i++)
        rn_text_printf(&source, i == 1000 ? "$" : "1, ");
    rn_graph *graph = NULL;
    assert_fails(rn_graph_parse(source.chars, &graph), RN_INVALID_ARGUMENT, ":1:3006: ");
    const char *quote = strchr(rn_error_message(), '\n'),
               *caret = strrchr(rn_error_message(), '\n');
    require(quote && caret);
    assert_int_equal(quote[strlen(caret) - 1], '$');
    assert_true(caret - quote < 130);
    rn_text_release(&source);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(syntax),
                                       cmocka_unit_test(blocks_and_strings),
                                       cmocka_unit_test(habits_from_python),
                                       cmocka_unit_test(names),
                                       cmocka_unit_test(meaning),
                                       cmocka_unit_test(a_whole_message),
                                       cmocka_unit_test(a_long_line_is_cut_around_the_caret)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
