/* Large programs load, and those past a limit are refused by name, all on a small stack. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "tests/graph/describe.h"

#ifdef SANITIZED /* which pads every local variable */
enum { STACK_BYTES = 4096 * 1024 };
#else
enum { STACK_BYTES = 512 * 1024 };
#endif

typedef struct load {
    const char *source;
    rn_status status;
    size_t nodes;
    char message[RN_MESSAGE_SIZE];
} load;

static void *run_load(void *context) {
    load *l = context;
    rn_graph *graph = NULL;
    l->status = rn_graph_parse(l->source, &graph);
    snprintf(l->message, sizeof l->message, "%s", rn_error_message());
    l->nodes = rn_graph_count(graph, RN_NODES);
    rn_graph_free(graph);
    return NULL;
}

/* Takes the text. */
static load load_on_small_stack(rn_text *source) {
    load l = {.source = rn_text_chars(source)};
    pthread_attr_t attributes;
    pthread_t thread;
    require(!pthread_attr_init(&attributes) &&
            !pthread_attr_setstacksize(&attributes, STACK_BYTES));
    require(!pthread_create(&thread, &attributes, run_load, &l) && !pthread_join(thread, NULL));
    pthread_attr_destroy(&attributes);
    rn_text_release(source);
    *source = (rn_text){0};
    return l;
}

static void expect_nodes(rn_text *source, size_t count) {
    load l = load_on_small_stack(source);
    if (l.status)
        fail_test("%s", l.message);
    assert_int_equal(l.nodes, count);
}

static void expect_limit(rn_text *source, const char *limit) {
    load l = load_on_small_stack(source);
    assert_contains(l.message, limit);
    assert_int_equal(l.status, RN_LIMIT_EXCEEDED);
}

static void repeat(rn_text *text, const char *piece, int count) {
    for (int i = 0; i < count; i++)
        rn_text_append(text, piece, strlen(piece));
}

static void long_chains_need_no_deep_stack(void **state) {
    int count = full_run() ? 100000 : 20000;
    rn_text source = {0};
    rn_text_printf(&source, "input v0: f32[n]\n");
    for (int i = 0; i < count; i++)
        rn_text_printf(&source, "v%d = tanh(v%d)\n", i + 1, i);
    expect_nodes(&source, (size_t)count + 1);

    rn_text_printf(&source, "k = 1\ny = zeros([k");
    repeat(&source, " * k", count);
    rn_text_printf(&source, "])[0]");
    expect_nodes(&source, (size_t)count + 5);
}

static void nesting(void **state) {
    static const char *const rows[][4] = {{"y = ", "(", "x", ")"},
                                          {"y = ", "relu(", "x", ")"},
                                          {"y = ", "-", "x", ""},
                                          {"y = ", "x ** ", "x", ""},
                                          {"y = ", "", "x", "[::-1]"},
                                          {"y = ", "x[", "0", "]"},
                                          {"y = ", "f(", "x", ")"},
                                          {"", "with device('CPU') {", "y = x", "}"},
                                          {"", "for i in [1] {", "y = x", "}"},
                                          {"", "if true {", "y = x", "}"},
                                          {"", "if false { } else ", "{ y = x }", ""},
                                          {"y = ", "f'{", "1", "}'"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        for (int depth = 95; depth < 100000; depth *= 100) {
            rn_text source = {0};
            rn_text_printf(&source, "input x: i32[3]; def f(a) { return a }\n%s", rows[i][0]);
            repeat(&source, rows[i][1], depth);
            repeat(&source, rows[i][2], 1);
            repeat(&source, rows[i][3], depth);
            if (depth > 200)
                expect_limit(&source, "limit of 200 levels");
            else
                assert_int_equal(load_on_small_stack(&source).status, RN_OK);
        }
    }
}

/* f0 is the identity, and each later def wraps a call of the one before it. */
static void write_defs(rn_text *source, int count, const char *open, const char *close, int wraps) {
    rn_text_printf(source, "input x: i32[3]\ndef f0(a) { return a }\n");
    for (int i = 1; i < count; i++) {
        rn_text_printf(source, "def f%d(a) { return ", i);
        repeat(source, open, wraps);
        rn_text_printf(source, "f%d(a)", i - 1);
        repeat(source, close, wraps);
        rn_text_printf(source, " }\n");
    }
    rn_text_printf(source, "y = f%d(x)", count - 1);
}

static void nesting_through_defs(void **state) {
    rn_text source = {0};
    write_defs(&source, 64, "abs(", ")", 2);
    expect_nodes(&source, 127);
    write_defs(&source, 65, "", "", 0);
    expect_limit(&source, "depth of def calls passes the limit of 64");
    static const char *const wrappers[][2] = {
        {"abs(", ")"}, {"f0(", ")"}, {"a[", "]"}, {"a[:", "]"}, {"-", ""}};
    for (size_t i = 0; i < RN_COUNT(wrappers); i++) {
        write_defs(&source, 10, wrappers[i][0], wrappers[i][1], 90);
        expect_limit(&source, "limit of 400 levels");
    }
}

static void growth(void **state) {
    rn_text source = {0};
    rn_text_printf(&source, "def f0() { return 1");
    repeat(&source, " * 1", 1000);
    rn_text_printf(&source, " }\n");
    for (int i = 0; i < 60; i++)
        rn_text_printf(&source, "def f%d() { return f%d() * f%d() }\n", i + 1, i, i);
    rn_text_printf(&source, "y = f60()");
    expect_limit(&source, "expansion of defs and lists");

    static const char *const lists[][2] = {{"[a, a]", "expansion of defs and lists"},
                                           {"[a]", "nesting of this list"}};
    for (size_t i = 0; i < RN_COUNT(lists); i++) {
        rn_text_printf(&source, "def grow(a) { return %s }\ny = ", lists[i][0]);
        repeat(&source, "grow(", 60);
        repeat(&source, "1", 1);
        repeat(&source, ")", 60);
        expect_limit(&source, lists[i][1]);
    }

    rn_text_printf(&source, "input x: f32[1000000]\ny = unstack(x)");
    expect_limit(&source, "limit of 1000000 nodes");
    repeat(&source, "a", 1001);
    expect_limit(&source, "limit of 1000 bytes");
}

static void runaway_loops(void **state) {
    static const char *const rows[] = {
        "for i in range(10 ** 12) { }",
        "for i in range(-9223372036854775807, 9223372036854775807) { }",
        "const r = range(1000); for i in r { for j in r { for k in r { } } }",
        "s = 'a'; for i in range(99) { s = f'{s}{s}' }",
        "const k = [1]; for i in range(30) { k = [k, k] }"};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_text source = {0};
        repeat(&source, rows[i], 1);
        expect_limit(&source, "limit of 2000000 steps");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(long_chains_need_no_deep_stack),
                                       cmocka_unit_test(nesting), cmocka_unit_test(runaway_loops),
                                       cmocka_unit_test(nesting_through_defs),
                                       cmocka_unit_test(growth)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
