/* Blocks, imports, defines and print, with each call on the system failing in turn. */
#include <string.h>

#include "base/platform/file.h"
#include "tests/faults/inject.h"
#include "tests/support/session.h"

#define FOLDER "language/"

static void write_text(const char *path, const char *text) {
    assert_ok(rn_file_replace(path, &(rn_bytes){text, strlen(text)}, 1));
}

static int make_files(void **state) {
    assert_ok(rn_folder_create(FOLDER "lib"));
    rn_tensor *one = tensor_from("1.0");
    assert_ok(rn_tensor_save_npy(FOLDER "lib/w01.npy", one));
    rn_tensor_free(one);
    write_text(FOLDER "lib/parts.rnl", "import 'layers.rnl'; const k = 1; const s = 'a'\n"
                                       "def w(i) { return load(f'w{i:02}.npy') }");
    write_text(
        FOLDER "model.rnl",
        "import 'lib/parts.rnl'; import 'layers.rnl'\n"
        "input x: f32[n, 2]; const sizes = [shape(x)[1:], [1]]\n"
        "y = x + zeros([n, 1]); t = (x, y)\n"
        "def f(a) { for size, _ in [[2, 0]] { a = dense(a, size, initializer=ones); k = 0 }\n"
        "           return a }\n"
        "for i in range(k) {\n"
        "  if i == 0 { y = f(y) } elif s == 'b' { y = y + w(i) } else { y = -y }\n"
        "  x = x * 2; t = (x, y)\n"
        "}\n"
        "var v = ones_like(reduce_sum(x, 0))\n"
        "if true { v = v * 2; y = print(rotary_embedding(y) * v) }");
    return 0;
}

static void load_and_run(const void *unused) {
    static const rn_setting defines[] = {{"define", "k=1 + 1"}, {"define", "s=b"}};
    rn_graph *graph;
    rn_tensor *x;
    rn_session *session;
    rn_fetch y = {"y", NULL};
    survive(rn_graph_load_with(FOLDER "model.rnl", defines, 2, &graph));
    hold_faults(true);
    session = session_of(graph, "threads=1 log=info");
    x = tensor_from("[[1.0, 2]]");
    hold_faults(false);
    survive(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1));
    hold_faults(true);
    assert_tensor(y.tensor, "[[8, 8]]");
    assert_contains(session_log(), "f32[1, 2] [8, 8]");
    hold_faults(false);
    rn_tensor_free(y.tensor);
    rn_tensor_free(x);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void loading(void **state) {
    assert_true(fail_each_call(load_and_run, NULL, 1) > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loading)};
    return cmocka_run_group_tests(tests, make_files, NULL);
}
