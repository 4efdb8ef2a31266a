/* Device strings, by rows of our own and against what TensorFlow does. */
#include "graph/device_spec.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/graph/describe.h"

/* The request of an op under two scopes, or "ERROR". "<None>" clears. */
static rn_label nested(const char *outer, const char *inner) {
    rn_graph *graph = NULL;
    assert_ok(rn_graph_create(&graph));
    rn_graph_push_device(graph, outer);
    rn_graph_push_device(graph, strcmp(inner, "<None>") == 0 ? NULL : inner);
    const rn_value *x = rn_graph_input(graph, "x", "f32");
    rn_label label = rn_label_printf("%s", x ? rn_value_device(x) : "ERROR");
    rn_graph_free(graph);
    return label;
}

static void spellings_and_scopes(void **state) {
    static const char *const rows[][3] = {
        {"", "", ""},
        {"", "/", ""},
        {"", "GPU", "/device:GPU:*"},
        {"", "gpu:1", "/device:GPU:1"},
        {"", "/Cpu:0/", "/device:CPU:0"},
        {"", "/DEVICE:gpu:+07 ", "/device:GPU:7"},
        {"", "/device:XLA_CPU:0", "/device:XLA_CPU:0"},
        {"", "tpu:2", "/device:TPU:2"},
        {"", "/device:*:1", "/device:*:1"},
        {"", "/gpu:0/task:3/job:Worker/replica:2", "/job:Worker/replica:2/task:3/device:GPU:0"},
        {"", "gpu:2147483647", "/device:GPU:2147483647"},
        {"/job:ps", "GPU:1", "/job:ps/device:GPU:1"},
        {"GPU:1", "", "/device:GPU:1"},
        {"GPU:1", "GPU", "/device:GPU:1"},
        {"GPU:1", "CPU", "/device:CPU:*"},
        {"/device:*:1", "GPU", "/device:GPU:1"},
        {"/job:ps/gpu:1", "<None>", ""}};
    for (size_t i = 0; i < RN_COUNT(rows); i++)
        expect_text(rows[i][1], nested(rows[i][0], rows[i][1]).text, rows[i][2]);
}

static void mistakes_are_named(void **state) {
    static const char *const rows[][2] = {
        {"cuda:1", "write \"GPU:1\""},
        {"CUDA", "write \"GPU:0\""},
        {"/physical_device:GPU:0", "write \"/device:GPU:0\""},
        {"gpu:4294967297", "the index 4294967297 is too large"},
        {"gpu:99999999999999999999999", "is too large"},
        {"gpu:-1", "'-1' is not an index"},
        {"gpu:", "'' is not an index"},
        {"gpu0", "'gpu0' is not understood"},
        {"/cpu:0/gpu:0", "two devices"},
        {"/device:GPU:0:1", "too many colons"},
        {"/job:a b", "'a b' is not the name of a job"},
        {"/device:ABCDEFGHIJKLMNOPQRSTUVWXYZABCDEF:0", "not the name of a device type"},
        {"/job:abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghijkl", "longer than"}};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_device_spec spec;
        assert_fails(rn_device_spec_parse(rows[i][0], &spec), RN_INVALID_ARGUMENT, rows[i][1]);
        assert_contains(rn_error_message(), rows[i][0]);
    }
}

/* Where docs/language.md says that runnel differs from TensorFlow's Python. */
static const char *our_answer(const char *outer, const char *inner, const char *theirs) {
    static const char *const differences[][3] = {
        /* A change of type drops the index. */
        {"/device:GPU:1", "/device:CPU:*", "/device:CPU:*"},
        {"/device:GPU:1", "CPU", "/device:CPU:*"},
        {"/device:CPU:2", "GPU", "/device:GPU:*"},
        /* Any letter case. */
        {"", "/device:Cpu:1", "/device:CPU:1"},
        /* What TensorFlow's runtime takes, and so its files may hold. */
        {"", "/device:CPU", "/device:CPU:*"},
        {"", "/device:GPU", "/device:GPU:*"},
        {"/device:GPU:1", "/device:CPU", "/device:CPU:*"},
        {"", "/job:*/replica:*/task:*/device:CPU:1", "/device:CPU:1"},
        /* A star leaves its field as it was. */
        {"/device:GPU:1", "/device:*:0", "/device:GPU:0"},
        {"/job:worker/device:GPU:0", "/job:*", "/job:worker/device:GPU:0"},
        /* What fails or wraps only once TensorFlow runs. */
        {"", "/device: CPU:1", "ERROR"},
        {"", "/device:CPU:-1", "ERROR"},
        {"", "/device:CPU:4294967297", "ERROR"}};
    for (size_t i = 0; i < RN_COUNT(differences); i++)
        if (strcmp(differences[i][0], outer) == 0 && strcmp(differences[i][1], inner) == 0)
            return differences[i][2];
    return strncmp(theirs, "ERROR", 5) == 0 ? "ERROR" : theirs;
}

static void agrees_with_tensorflow(void **state) {
    const char *shared = getenv("RUNNEL_SHARED");
    FILE *file =
        shared ? fopen(rn_label_printf("%s/facts/tf-device-specs.tsv", shared).text, "r") : NULL;
    if (!file)
        skip_because("RUNNEL_SHARED does not lead to TensorFlow's table of device strings");
    char line[1024];
    int rows = 0;
    while (fgets(line, sizeof line, file)) {
        char *rest = line, *columns[4];
        for (int i = 0; i < 4; i++)
            columns[i] = strsep(&rest, "\t");
        require(columns[3]);
        if (rows++ == 0)
            continue;
        expect_text(columns[2], nested(columns[1], columns[2]).text,
                    our_answer(columns[1], columns[2], columns[3]));
    }
    fclose(file);
    assert_true(rows > 80);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(spellings_and_scopes),
                                       cmocka_unit_test(mistakes_are_named),
                                       cmocka_unit_test(agrees_with_tensorflow)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
