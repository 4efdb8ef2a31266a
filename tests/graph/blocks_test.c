/* What is expanded at load: const, for, if and f-strings, and sizes that are known then. */
#include "tests/graph/describe.h"
#include "tests/support/round_trip.h"
#include "tests/support/session.h"

static rn_graph *with_input(const char *source) {
    rn_text text = {0};
    rn_text_printf(&text, "input x: f32[n, 2]\n%s", source);
    rn_graph *graph = parsed(rn_text_chars(&text));
    rn_text_release(&text);
    return graph;
}

static void expect_y(const rn_graph *graph, const char *source, const char *wanted) {
    rn_session *session = session_of(graph, "threads=1");
    rn_tensor *y = fetched(session, "x=[[1.0, 2]]", "y");
    expect_text(source, contents_of(y).text, wanted);
    rn_tensor_free(y);
    rn_session_free(session);
}

/* Each row also gives the same once it has been saved as source. */
static void check_values(const char *const rows[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        rn_graph *graph = with_input(rows[i][0]), *saved = NULL;
        expect_y(graph, rows[i][0], rows[i][1]);
        assert_ok(round_trip(graph, &saved));
        expect_y(saved, round_trip_source(), rows[i][1]);
        rn_graph_free(saved);
        rn_graph_free(graph);
    }
}

static void consts(void **state) {
    static const char *const rows[][2] = {
        {"const k = 2; y = cast(x, f64) * k", "f64[1, 2] 2 4"},
        {"const a = 3; const b = [a, a * a]; y = x * b", "f32[1, 2] 3 18"},
        {"const w = shape(x)[-1]; y = cast(x, f16) * w", "f16[1, 2] 2 4"},
        {"const r = range(100); y = r[70]", "i32[] 70"},
        {"const m = eye(2) * 3; y = cast(x, f64) @ m", "f64[1, 2] 3 6"},
        {"const f = negative; const t = i8; y = cast(f(x), t)", "i8[1, 2] -1 -2"},
        {"def f(a) { const k = 0.5; return a * k }; y = f(cast(x, f64))", "f64[1, 2] 0.5 1"},
        {"const k = 1; for i in range(3) { k = k * 2 }; y = cast(x, u8) * k", "u8[1, 2] 8 16"}};
    check_values(rows, RN_COUNT(rows));
}

static void loops(void **state) {
    static const char *const rows[][2] = {
        {"y = x; for i in range(4) { y = y + i }", "f32[1, 2] 7 8"},
        {"y = x; for i in range(5, 0, -2) { y = y * 10 + i }", "f32[1, 2] 1531 2531"},
        {"y = x; for i in range(0) { y = y + 1 }; for i in [] { y = y + 1 }", "f32[1, 2] 1 2"},
        {"y = 0; for i in range(1, delta=2, limit=200) { y = y + i }", "i32[] 10000"},
        {"y = x; for s in range(0.5, 2) { y = y * s }", "f32[1, 2] 0.75 1.5"},
        {"y = x; for a, b in [[2, 1], [3, 0.5]] { y = y * a + b }", "f32[1, 2] 9.5 15.5"},
        {"y = x; for t in [x, x * x] { y = y + t }", "f32[1, 2] 3 8"},
        {"y = 0.0; for t in split(x, 2, 1) { y = y * 10 + t }", "f32[1, 1] 12"},
        {"sizes = [2, 3]; y = x; for s in sizes { y = y * s }", "f32[1, 2] 6 12"},
        {"y = 0; for i in range(3) { for j in range(i) { y = y + 10 * i + j } }", "i32[] 51"},
        {"y = x; for _ in range(2) { t = y + 1; y = t; y = y * 2 }; t = 5", "f32[1, 2] 10 14"},
        {"a = 0; y = 1; for i in range(5) { a, y = y, a + y }", "i32[] 8"},
        {"i = 7; s = 0; for i in range(3) { s = s + i }; y = stack([i, s])", "i32[2] 7 3"},
        {"y = x; for i in range(2) { var w = i + 1.0; y = y * w }", "f32[1, 2] 2 4"},
        {"var w = 5.0; for i in range(2) { var w = 1.0 }; y = w", "f32[] 5"},
        {"y = x; for i in range(2) { def f(a) { return a + i }; y = f(y) }", "f32[1, 2] 2 3"},
        {"f = abs; y = x; for i in range(2) { y = f(y); f = negative }", "f32[1, 2] -1 -2"},
        {"def f(a) { return -a }; y = x; for i in range(3) { f = f(y); y = f }", "f32[1, 2] -1 -2"},
        {"def f(a, k) { for i in range(k) { a = a * 2 }; return a }; y = f(x, 3)",
         "f32[1, 2] 8 16"},
        {"def f() { for i in range(2) { x = x + 1 }; return x }; y = f() * x", "f32[1, 2] 3 8"},
        {"t = (x, x); for i in range(2) { t = (t[1], t[0] + t[1]) }; y = t[1]", "f32[1, 2] 3 6"},
        {"def f(a) { for i in range(2) { a = a + 1 }; return a }; y = cond(x[0, 0] > 0, f, abs, x)",
         "f32[1, 2] 3 4"},
        {"def range(a) { return [5, a] }; y = 0; for i in range(2) { y = y + i }", "i32[] 7"}};
    check_values(rows, RN_COUNT(rows));
}

static void branches(void **state) {
    static const char *const rows[][2] = {
        {"if 1 < 2 { y = x } else { y = nonsense }", "f32[1, 2] 1 2"},
        {"y = x; if false { y = y * 2 }", "f32[1, 2] 1 2"},
        {"y = x; if true { y = y * 2 }; if 1 { y = y + 1 }", "f32[1, 2] 3 5"},
        {"if false { y = 1 }\nelif false { y = 2 }\n\nelse if true { y = 3 } else { y = 4 }",
         "i32[] 3"},
        {"if shape(x)[1] == 2 { y = 1 } else { y = 2 }", "i32[] 1"},
        {"const m = 'a'; y = [m == 'a', m != 'a', m == none, f32 == f16]", "bool[4] 1 0 0 0"},
        {"y = [none == none, x == none, relu != none, 0 == none]", "bool[4] 1 0 1 0"},
        {"def f(k) { if k { return 1 }; return 2 }; y = [f(true), f(false)]", "i32[2] 1 2"},
        {"def f(k) { if k { return 1 } else { return 2 } }; y = [f(1), f(0)]", "i32[2] 1 2"},
        {"def f() { for i in range(9) { if i * i > 5 { return i } }; return -1 }; y = f()",
         "i32[] 3"},
        {"def f(b=none) { if b == none { b = x }; return b }; y = f() + f(1)", "f32[1, 2] 2 3"},
        {"y = x; for i in range(3) { t = y; if i % 2 == 0 { t = t * 3 }; y = t }",
         "f32[1, 2] 9 18"}};
    check_values(rows, RN_COUNT(rows));
}

static void the_new_words_are_still_names(void **state) {
    static const char *const rows[][2] = {
        {"const = 1; for = 2; if, else = 3, 4; import = 5; in = 6; elif = 7; f = 8\n"
         "y = const + for + if + else + import + in + elif + f",
         "i32[] 36"},
        {"def if(for, in=2) { return for * in }; def print(a) { return -a }; y = print(if(x))",
         "f32[1, 2] -2 -4"},
        {"if true { a = 1 }\nelse = 2\nelif, y = a, else", "i32[] 2"},
        {"input size: f32[rank]; def f(g) { return g(x) }; y = f(rank)", "i32[] 2"},
        {"n = 5; y = zeros([n])", "f32[5] 0 0 0 0 0"}};
    check_values(rows, RN_COUNT(rows));
}

static void f_strings(void **state) {
    static const char *const rows[][2] = {
        {"f'a.{k}.b'", "a.7.b"},
        {"f\"{k * 2}{'x'}{k:03}{-k:03d}\"", "14x007-07"},
        {"f'{{{k}}} \\' {f\"{k}\"}'", "{7} \\' 7"},
        {"f'{0.5} {2.0} {1e-5} {true} {f16}'", "0.5 2.0 1e-05 true f16"},
        {"f'{shape(x)[1]}{[1, 2][:1][0]}'", "21"},
        {"f''", ""}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph =
            with_input(rn_label_printf("const k = 7; y = %s == '%s'", rows[i][0], rows[i][1]).text);
        expect_y(graph, rows[i][0], "bool[] 1");
        rn_graph_free(graph);
    }
}

static void sizes_known_at_load(void **state) {
    static const char *const rows[][2] = {
        {"y = zeros([n, 3])", "f32[1, 3] 0 0 0"},
        {"y = x / cast(n + 1, f32)", "f32[1, 2] 0.5 1"},
        {"var y = ones([shape(x)[-1], 1])", "f32[2, 1] 1 1"},
        {"d = shape(relu(x))[1]; t = ones([d]) / cast(d, f32); var y = t + t", "f32[2] 1 1"},
        {"var y = ones_like(reduce_sum(x, 0))", "f32[2] 1 1"},
        {"var y = shape(x)[1:]", "i32[1] 2"}};
    check_values(rows, RN_COUNT(rows));
    rn_graph *graph =
        with_input("input z: f32[size]; y = zeros([size, n, 8]); var w = ones(shape(x)[1:])");
    expect_text("named", type_of(value_named(graph, "y")).text, "f32[size, n, 8]");
    rn_session *session = session_of(graph, "");
    assert_gives(session, "", "w", "[1, 1]");
    rn_session_free(session);
    rn_graph_free(graph);
}

static void names_of_variables(void **state) {
    static const char *const rows[][2] = {
        {"for i in range(1, 3) { var w = 1 }; for s in ['a'] { var w = 1 }", "w.1 w.2 w.0_1"},
        {"for i in range(0) { var w = 1 }; for s in ['a'] { var w = 1 }", "w.0_1"},
        {"for i in range(2) { for j in [4] { var w = 1 }; var w = 1 }", "w.0.0 w.0 w.1.0 w.1"},
        {"h = f(x); for i in range(2) { if i { h = f(h) } else { h = f(x) } }", "h/w h.0/w h.1/w"},
        {"h = x; for i in range(1) { h = f(h); h = h + f(h) }", "h.0/w h.0_1/f/w"},
        {"h = x; if false { h = f(h) }; if true { h = f(h); var b = 1 }", "h.if_1/w b"},
        {"def g(a) { for i in range(2) { a = f(a) }; return a }; y = g(x)", "y/a.0/w y/a.1/w"},
        {"var w = 1.0; for i in range(2) { w = w * 2 }", "w"},
        {"def g() { var v = 1.0; return v }; h = x; for i in range(1) { h = g() }", "h.0"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = with_input(
            rn_label_printf("def f(a) { var w = 2.0; return a * w }\n%s", rows[i][0]).text);
        expect_text(rows[i][0], names_in(graph, RN_VARIABLES).text, rows[i][1]);
        rn_graph_free(graph);
    }
}

static void each_pass_can_be_fetched_and_fed(void **state) {
    rn_graph *graph = with_input("h = x * 2; for i in range(3) { h = h + 1; x = x * 3 }\n"
                                 "for i in range(1) { x = -x }");
    expect_text("outputs", names_in(graph, RN_OUTPUTS).text, "h x:fetched");
    rn_session *session = session_of(graph, "");
    assert_gives(session, "x=[[1.0, 2]]", "h.before", "[[2, 4]]");
    assert_gives(session, "x=[[1.0, 2]]", "h.1", "[[4, 6]]");
    assert_gives(session, "x=[[1.0, 2]]", "h", "[[5, 7]]");
    assert_gives(session, "x=[[1.0, 2]]", "x", "[[-27, -54]]");
    assert_gives(session, "h.1=[[0.0, 0]]", "h", "[[1, 1]]");
    rn_session_free(session);
    rn_graph_free(graph);
}

static void what_was_read_at_load_cannot_be_fed(void **state) {
    static const char *const rows[][2] = {
        {"if k > 1 { y = 1 }", "chosen the branch of an 'if'"},
        {"y = 1; for i in range(k) { y = y + 1 }", "given the passes of a 'for'"},
        {"y = 1; for i in stack([k]) { y = y + i }", "given the passes of a 'for'"},
        {"const c = [k + 1]; y = c", "gone into a const"},
        {"y = f'{k}' == '2'", "gone into a string"},
        {"var y = zeros([shape(x)[1] * k])", "sized a variable"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = with_input(rn_label_printf("k = 2; %s", rows[i][0]).text);
        rn_session *session = session_of(graph, "");
        assert_ok(run_status(session, "", "y"));
        assert_fails(run_status(session, "k=3", "y"), RN_INVALID_ARGUMENT, rows[i][1]);
        rn_session_free(session);
        rn_graph_free(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(consts),
                                       cmocka_unit_test(loops),
                                       cmocka_unit_test(branches),
                                       cmocka_unit_test(the_new_words_are_still_names),
                                       cmocka_unit_test(f_strings),
                                       cmocka_unit_test(sizes_known_at_load),
                                       cmocka_unit_test(names_of_variables),
                                       cmocka_unit_test(each_pass_can_be_fetched_and_fed),
                                       cmocka_unit_test(what_was_read_at_load_cannot_be_fed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
