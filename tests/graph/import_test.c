/* `import`, and the setting "define". */
#include <string.h>

#include "base/platform/file.h"
#include "tests/graph/describe.h"
#include "tests/support/session.h"

#define FOLDER "imports/"

static void write_text(const char *name, const char *text) {
    rn_bytes part = {text, strlen(text)};
    assert_ok(rn_file_replace(rn_label_printf(FOLDER "%s", name).text, &part, 1));
}

static int make_files(void **state) {
    assert_ok(rn_folder_create(FOLDER "lib"));
    write_text("lib/base.rnl", "const k = 2; const own = 1\nfor i in range(2) { own = own * 3 }\n"
                               "def scale(a) { return a * k }\ndef broken(a) { return a @ a }");
    write_text("lib/top.rnl",
               "import 'base.rnl'; def twice(a) { return scale(scale(a)) }\n"
               "input demo: f32; def leaky() { return demo }\n"
               "def near() { return load('w.npy') }; def at(p) { return load(f'{p}.npy') }");
    write_text("rival.rnl", "def scale(a) { return a }; const other = 4");
    rn_tensor *inner = tensor_from("1"), *outer = tensor_from("10");
    assert_ok(rn_tensor_save_npy(FOLDER "lib/w.npy", inner));
    assert_ok(rn_tensor_save_npy(FOLDER "w.npy", outer));
    rn_tensor_free(inner);
    rn_tensor_free(outer);
    return 0;
}

/* `define` may be NULL. */
static rn_status load_as(const char *name, const char *source, const char *define,
                         rn_graph **graph) {
    write_text(name, source);
    return rn_graph_load_with(rn_label_printf(FOLDER "%s", name).text,
                              &(rn_setting){"define", define}, 1, graph);
}

static void expect_y(rn_graph *graph, const char *wanted) {
    rn_session *session = session_of(graph, "threads=1");
    assert_gives(session, "", "y", wanted);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void values(void **state) {
    static const char *const rows[][3] = {
        {"import 'lib/top.rnl'; y = twice(k) + own", NULL, "17"},
        {"import 'lib/top.rnl'; import './lib/../lib/base.rnl'; y = scale(1)", NULL, "2"},
        {"import 'lib/base.rnl'; const k = 5; scale = scale(k); y = scale(scale)", NULL, "20"},
        {"import 'lib/base.rnl'; import 'rival.rnl'; y = k + other", NULL, "6"},
        {"import 'lib/base.rnl'; for i in range(2) { k = k + 1 }; y = scale(k)", NULL, "8"},
        {"import 'lib/top.rnl'; y = stack([near(), at('w'), load('w.npy')])", NULL, "[1, 10, 10]"},
        {"const d = 'lib'; if true { import f'{d}/base.rnl' }; y = k", NULL, "2"},
        {"import 'layers.rnl'; y = dense([[1.0, 2]], 1, initializer=ones)", NULL, "[[3]]"},
        {"const a = 1; const b = a + 1; y = b", "a=0.5", "1.5"},
        {"const a = missing(); y = a", "a=[1, 2 * 3]", "[1, 6]"},
        {"const a = 'none'; y = load(a)", "a=lib/w.npy", "1"},
        {"const a = 'none'; y = a == 'x=1'", "a='x=1'", "true"},
        {"const f = abs; y = f(2)", "f=negative", "-2"},
        {"const a = 1; def f() { const a = 2; return a }; y = [a, f()]", "a=3", "[3, 2]"},
        {"if false { const a = 1 }; y = 1", "a=3", "1"},
        {"import 'lib/base.rnl'; y = scale(1)", "k=7", "7"},
        {"import 'lib/base.rnl'; const k = 1; y = scale(k)", "k=7", "14"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = NULL;
        assert_ok(load_as("model.rnl", rows[i][0], rows[i][1], &graph));
        assert_int_equal(rn_graph_count(graph, RN_INPUTS), 0);
        expect_y(graph, rows[i][2]);
    }
}

static void mistakes(void **state) {
    static const char *const rows[][3] = {
        {"import 'none.rnl'", NULL, "model.rnl:1:1: there is no file"},
        {"import 'lib'", NULL, "there is no file"},
        {"import 'layers'", NULL, "write its .rnl too"},
        {"y = dense([[1.0]], 2)", NULL, "first write: import \"layers.rnl\""},
        {"import 'w.npy'", NULL, "is a binary file"},
        {"import 3", NULL, "takes a string"},
        {"for i in [1] { import 'rival.rnl' }", NULL, "inside a 'for'"},
        {"import 'model.rnl'", NULL, "a cycle: imports/model.rnl imports itself"},
        {"import 'ping.rnl'", NULL, "imports/ping.rnl imports itself"},
        {"\nimport 'ping.rnl'", NULL,
         "in imports/pong.rnl, imported at imports/ping.rnl:1:1\n  in imports/ping.rnl, imported "
         "at imports/model.rnl:2:1"},
        {"import 'typo.rnl'", NULL, "^\n  in imports/typo.rnl, imported at imports/model.rnl:1:1"},
        {"import 'lib/top.rnl'\nfor i in [5] { y = broken(i) }", NULL,
         "in 'broken', called at imports/model.rnl:2:20\n  in pass 0 (i = 5) of the loop at "
         "imports/model.rnl:2:1\n"
         "  in imports/lib/base.rnl, imported at imports/lib/top.rnl:1:1"},
        {"import 'lib/top.rnl'; y = leaky()", NULL, "takes only defs and consts"},
        {"import 'lib/top.rnl'; import 'rival.rnl'; y = scale(1)", NULL, "'scale' is ambiguous"},
        {"const depth = 1", "dpeth=2", "did you mean 'depth'?"},
        {"depth = 1", "depth=2", "no top-level const"},
        {"const depth = 1", "depth", "NAME=VALUE"},
        {"const depth = 1", "depth=2 +", "<define depth>:1:4: expected a value"}};
    write_text("ping.rnl", "import 'pong.rnl'");
    write_text("pong.rnl", "import 'ping.rnl'");
    write_text("typo.rnl", "const = ");
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_graph *graph = NULL;
        assert_int_not_equal(load_as("model.rnl", rows[i][0], rows[i][1], &graph), RN_OK);
        assert_contains(rn_error_message(), rows[i][2]);
    }
}

static void the_last_define_wins(void **state) {
    static const rn_setting settings[] = {{"define", "a=5"}, {"define", "b=6"}, {"define", "a=7"}};
    rn_graph *graph = NULL;
    write_text("model.rnl", "const a = 1; const b = 2; y = [a, b]");
    assert_ok(rn_graph_load_with(FOLDER "model.rnl", settings, RN_COUNT(settings), &graph));
    expect_y(graph, "[7, 6]");
}

static void a_local_file_hides_the_library(void **state) {
    rn_graph *graph = NULL;
    write_text("lib/layers.rnl", "const dense = 3");
    assert_ok(load_as("lib/user.rnl", "import 'layers.rnl'; y = dense", NULL, &graph));
    expect_y(graph, "3");
}

/* Each file imports the next twice, which must not double the work. */
static void long_chains(void **state) {
    rn_graph *graph = NULL;
    for (int i = 0; i < 40; i++)
        write_text(rn_label_printf("%d.rnl", i).text,
                   rn_label_printf("import '%d.rnl'; import '%d.rnl'", i + 1, i + 1).text);
    write_text("40.rnl", "const k = 9");
    assert_ok(load_as("model.rnl", "import '9.rnl'; y = k", NULL, &graph));
    expect_y(graph, "9");
    assert_fails(load_as("model.rnl", "import '8.rnl'", NULL, &graph), RN_LIMIT_EXCEEDED,
                 "depth of imports");
}

static void imports_are_confined_and_protected(void **state) {
    static const char library[] = "import 'layers.rnl'; y = activate(-1, abs)";
    static const char file[] = "import '" FOLDER "rival.rnl'";
    rn_graph *graph = NULL;
    assert_fails(load_as("lib/model.txt", "import '../rival.rnl'", NULL, &graph), RN_NOT_FOUND,
                 "not a file in the model's folder");
    write_text("lib/escape.rnl", "const w = load('../w.npy')");
    assert_fails(load_as("lib/model.txt", "import 'escape.rnl'", NULL, &graph), RN_NOT_FOUND,
                 "not a file in the model's folder");
    assert_fails(rn_graph_decode(file, strlen(file), &graph), RN_UNSUPPORTED, "reads no file");
    assert_ok(rn_graph_decode(library, strlen(library), &graph));
    expect_y(graph, "1");
    assert_ok(load_as("model.txt", "import 'lib/top.rnl'; y = k", NULL, &graph));
    assert_true(rn_graph_reads_file(graph, FOLDER "lib/base.rnl"));
    assert_fails(rn_graph_save(graph, FOLDER "lib/top.rnl"), RN_INVALID_ARGUMENT,
                 "would overwrite");
    expect_y(graph, "2");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(values),
                                       cmocka_unit_test(mistakes),
                                       cmocka_unit_test(the_last_define_wins),
                                       cmocka_unit_test(a_local_file_hides_the_library),
                                       cmocka_unit_test(long_chains),
                                       cmocka_unit_test(imports_are_confined_and_protected)};
    return cmocka_run_group_tests(tests, make_files, NULL);
}
