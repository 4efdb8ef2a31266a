/* Files that are damaged, absurd, huge, or not GraphDefs at all. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/graphdef/sketch.h"

#define X "x Placeholder dtype=f32;"

static void check_refused(wire file, rn_status status, const char *part) {
    assert_fails(load_status(file), status, part);
    assert_contains(rn_error_message(), wire_file(file));
}

static void broken_graphs_name_the_node(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"y Neg ghost;", "node 'y': it reads 'ghost'"},
        {X "y Neg x:1;", "node 'x': its output 1 is read"},
        {X "y Neg x:99999999999;", "node 'y'"},
        {X X, "two nodes are named 'x'"},
        {"a Neg b; b Neg a;", "node 'a' depends on itself"},
        {"a NoOp ^a;", "node 'a' depends on itself"},
        {X "m Merge x n; n Neg m;", "depends on itself"},
        {X "s Switch x;", "node 's'"},
        {"c Const;", "node 'c': it has no value"},
        {X "def f a r=ghost:y:0; end; y f x;", "function 'f'"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        check_refused(sketch(cases[i][0]), RN_BAD_FILE, cases[i][1]);
    check_refused(sketch_constant(1, "3", wire_string(4, "four")), RN_BAD_FILE, "node 'c'");
    check_refused(sketch_constant(1, "-1", wire_float(5, 1)), RN_BAD_FILE, "node 'c'");
    check_refused(sketch_constant(1, "2", wire_string(5, "12345")), RN_BAD_FILE, "offset");
    check_refused(sketch_constant(1, "4000000000,4000000000", (wire){0}), RN_LIMIT_EXCEEDED,
                  "node 'c'");
}

static void a_file_cut_short_gives_the_offset(void **state) {
    (void)state;
    wire first = sketch_constant(1, "", wire_float(5, 1)), file = WIRE(first, sketch("y Neg c;"));
    check_refused((wire){file.bytes, first.size + 5}, RN_BAD_FILE,
                  rn_label_printf("offset %zu", first.size).text);
}

/* Repeats a text in which '#' counts from 1, and '%' is one less. */
static wire repeated(const char *start, const char *text, int count, const char *end) {
    rn_text all = {0};
    rn_text_printf(&all, "%s", start);
    for (int i = 1; i <= count; i++) {
        for (const char *at = text; *at; at++) {
            if (*at == '#' || *at == '%')
                rn_text_printf(&all, "%d", i - (*at == '%'));
            else
                rn_text_append(&all, at, 1);
        }
    }
    rn_text_printf(&all, "%s", end);
    wire file = sketch(rn_text_chars(&all));
    rn_text_release(&all);
    return file;
}

static void absurd_nesting_is_refused(void **state) {
    (void)state;
    const char *base = X "def f0 a r=a; end;";
    check_refused(sketch(X "def f a r=c:r:0; c g a; end; def g a r=c:r:0; c f a; end; y f x;"),
                  RN_LIMIT_EXCEEDED, "'f' calls itself");
    check_refused(repeated(base, "def f# a r=c:r:0; c f% a; end;", 1000, "y f1000 x;"),
                  RN_LIMIT_EXCEEDED, "nest past the limit");
    check_refused(repeated(base, "def f# a r=d:r:0; c f% a; d f% c:r:0; end;", 60, "y f60 x;"),
                  RN_LIMIT_EXCEEDED, "expand to far more");
    check_refused(repeated(X, "u# Unpack x num=900000;", 1000, ""), RN_LIMIT_EXCEEDED, "node 'u1'");
    check_refused(repeated("s0 Placeholder dtype=bool;", "s# Switch s% s0;", 1000, ""),
                  RN_LIMIT_EXCEEDED, "nest past the limit");
    check_refused(repeated("s0 Placeholder dtype=bool;", "s# Enter s%;", 1000, ""),
                  RN_LIMIT_EXCEEDED, "nest past the limit");
}

static void a_long_chain_in_reverse_order_loads(void **state) {
    (void)state;
    wire file = repeated("", "n% Identity n# _class=@n#;", 50000, "n50000 Const value=i32:7;");
    assert_gives(session_from(file, "disable=cuda"), "", "n0", "7");
}

static void random_damage_is_survived(void **state) {
    (void)state;
    wire sound = sketch(
        X "p Placeholder dtype=bool shape=<>; w Const value=f32:[[[[1,2]]]];"
          "c Conv2D x w strides=[1,1,1,1] padding='SAME' data_format='NCHW' /cpu:0 _class=@w;"
          "def f a r=t:values:0 ^t; t TopK a k=$k; end; i If p c then_branch=&f else_branch=&f;"
          "s Switch i p; n Neg s; m Merge n s:1; e Enter m; v Merge e b; q Enter p; l LoopCond q;"
          "t Switch v l; b NextIteration t:1; y Exit t;");
    uint8_t *bytes = malloc(sound.size);
    require(bytes);
    uint64_t seed = 1;
    int loaded = 0, rounds = full_run() ? 3000 : 300;
    for (int round = 0; round < rounds; round++) {
        memcpy(bytes, sound.bytes, sound.size);
        for (int64_t n = random_between(&seed, 1, 3); n > 0; n--)
            bytes[random_bits(&seed) % sound.size] = sound.bytes[random_bits(&seed) % sound.size];
        rn_status status = load_status((wire){bytes, sound.size});
        require(status != RN_INTERNAL && status != RN_OUT_OF_MEMORY);
        loaded += status == RN_OK;
    }
    free(bytes);
    require(loaded > 0 && loaded < rounds);
}

/* Mostly not the control flow that TensorFlow would write. */
static void random_wiring_is_survived(void **state) {
    (void)state;
    static const char *const ops[] = {"Switch",   "Switch",     "Merge",         "Merge",
                                      "Enter",    "Exit",       "NextIteration", "LoopCond",
                                      "Identity", "LogicalAnd", "Assert"};
    uint64_t seed = 2;
    int loaded = 0, rounds = full_run() ? 3000 : 300;
    for (int round = 0; round < rounds; round++) {
        rn_text text = {0};
        rn_text_printf(&text, "n0 Placeholder dtype=bool; e Enter n0; n1 Merge e back;"
                              "n2 LoopCond n1; n3 Switch n1 n2;");
        int count = (int)random_between(&seed, 4, 14);
        bool is_switch[16] = {[3] = true};
        for (int i = 4; i <= count; i++) {
            const char *op = ops[random_bits(&seed) % RN_COUNT(ops)];
            is_switch[i] = *op == 'S';
            rn_text_printf(&text, "n%d %s", i, op);
            for (int k = 0; k < 2; k++) {
                int read = (int)random_between(&seed, random_bits(&seed) % 2 ? 0 : i - 3, i - 1);
                rn_text_printf(&text, " n%d:%d", read, is_switch[read] && random_bits(&seed) % 2);
            }
            rn_text_printf(&text, " ^n%d;", (int)random_between(&seed, 0, 1) * (i - 1));
        }
        rn_text_printf(&text, "back NextIteration n%d; y Exit n3;", count);
        rn_status status = load_status(sketch(text.chars));
        require(status == RN_OK || status == RN_BAD_FILE);
        loaded += status == RN_OK;
        rn_text_release(&text);
    }
    require(loaded > rounds / 2);
}

static wire text_file(const char *text) {
    return wire_raw(text, strlen(text));
}

static void other_kinds_of_model_say_how_to_convert(void **state) {
    (void)state;
    check_refused(text_file("\x89HDF\r\n\x1a\n"), RN_UNSUPPORTED, ".export(");
    check_refused(text_file("PK\3\4..........................metadata.json"), RN_UNSUPPORTED,
                  ".export(");
    check_refused(wire_raw("\x1c\0\0\0TFL3", 8), RN_UNSUPPORTED, "tf2onnx");
    check_refused(wire_raw("\x14\0\0\0ORTM", 8), RN_UNSUPPORTED, "optimized_model_filepath");
    check_refused(text_file("model_checkpoint_path: \"a\""), RN_UNSUPPORTED, ".meta");
    assert_ok(load_status(text_file("\nnode = 1")));
    assert_ok(load_status(text_file("my__TFL3 = 1")));
}

static void what_a_graph_lacks_is_named(void **state) {
    (void)state;
    rn_session *s = sketched(X "v VariableV2 dtype=f32; y Mul v x T=f32; z Neg x;"
                               "h Placeholder dtype=resource; r ReadVariableOp h dtype=f32;"
                               "t Placeholder dtype=resource; i Identity t;"
                               "f LookupTableFindV2 i x x Tout=f32;");
    assert_fails(run_status(s, "x=1.0", "y"), RN_UNSUPPORTED, "it is a variable, and the file");
    assert_fails(run_status(s, "", "r"), RN_UNSUPPORTED, "it is a variable, whose contents");
    assert_fails(run_status(s, "x=1.0", "f"), RN_UNSUPPORTED, "it is a lookup table");
    assert_gives(s, "x=1.0", "z", "-1");
    assert_gives(s, "x=2.0; v=3.0", "y", "6");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(broken_graphs_name_the_node),
        cmocka_unit_test(a_file_cut_short_gives_the_offset),
        cmocka_unit_test(absurd_nesting_is_refused),
        cmocka_unit_test(a_long_chain_in_reverse_order_loads),
        cmocka_unit_test(random_damage_is_survived),
        cmocka_unit_test(random_wiring_is_survived),
        cmocka_unit_test(other_kinds_of_model_say_how_to_convert),
        cmocka_unit_test(what_a_graph_lacks_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
