/* ONNX's own test suite. RUNNEL_ONNX_TESTDATA names the data folder of another release. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "graph/graph.h"
#include "graph/unsupported.h"
#include "tests/onnx/carried.h"
#include "tests/support/round_trip.h"

#define DEBIAN_DATA "/usr/share/libonnx-testdata/data"

typedef enum outcome { PASSES, IS_REFUSED, DIFFERS } outcome;

/* Every other test must pass. One that is out of scope must be refused as unsupported. A test is
 * matched by any part of its name, with a dot for the end. */
static const struct {
    outcome outcome;
    const char *reason, *parts;
} exceptions[] = {
    {IS_REFUSED, "floats of 8 bits or fewer, and other ops on packed integers",
     "FLOAT8 FLOAT4 FLOAT6 _e4m3 _e5m2 float4 test_pack test_unpack dequantizepacked"},
    {IS_REFUSED, "strings", "STRING string strnorm tfidf regex"},
    {IS_REFUSED, "other domains",
     "ai_onnx_ml adagrad adam test_momentum nesterov test_gradient flexattention"},
    {IS_REFUSED, "the library decodes no pictures", "image_decoder"},
    {DIFFERS, "the expected values are NumPy's random numbers",
     "bernoulli training_dropout. training_dropout_default training_dropout_mask"},
    {DIFFERS, "older releases feed `like` in another shape than they declare",
     "castlike_FLOAT_to_BFLOAT16 castlike_BFLOAT16_to_FLOAT"},
    {DIFFERS, "a cast out of range is undefined: 1.24 expects 0, and 1.22 the lowest bits",
     "FLOAT_to_INT4 FLOAT_to_UINT4 FLOAT_to_INT2 FLOAT_to_UINT2 "
     "FLOAT16_to_INT4 FLOAT16_to_UINT4 FLOAT16_to_INT2 FLOAT16_to_UINT2"},
    {DIFFERS, "runnel aligns the corners of the rounded size, as ONNX Runtime does",
     "downsample_scales_linear_align_corners downsample_scales_cubic_align_corners"},
    {DIFFERS, "runnel takes the indices as places in the output, as ONNX Runtime does",
     "maxunpool_export_with_output_shape"},
    {DIFFERS, "1.24 counts what ceil_mode adds as padding, unlike 1.22 and ONNX Runtime",
     "dilations_large_count_include_pad_is_1_ceil_mode_is_True"},
    {0}};

static int exception_for(const char *test) {
    rn_label name = rn_label_printf("%s.", test);
    for (int i = 0; exceptions[i].reason; i++) {
        for (const char *at = exceptions[i].parts; *at; at += strspn(at, " ")) {
            int length = (int)strcspn(at, " ");
            if (strstr(name.text, rn_label_printf("%.*s", length, at).text))
                return i;
            at += length;
        }
    }
    return -1;
}

static rn_status read_tensor(model_case *c, const char *folder, const char *stem,
                             const rn_value_list *values, size_t index, rn_tensor **out) {
    require(index < MOST_CASE_TENSORS);
    RN_TRY(rn_tensor_load(
        rn_arena_printf(&c->arena, "%s/test_data_set_0/%s_%zu.pb", folder, stem, index), NULL,
        out));
    /* Older releases store bfloat16 as its bits. */
    if ((*out)->dtype == RN_U16 && values->items[index]->dtype == RN_BF16)
        (*out)->dtype = RN_BF16;
    return RN_OK;
}

static rn_status read_case(model_case *c, const char *folder, const rn_graph *graph) {
    for (size_t i = 0; i < graph->inputs.count; i++) {
        rn_tensor *tensor = NULL;
        RN_TRY(read_tensor(c, folder, "input", &graph->inputs, i, &tensor));
        c->feeds[c->feed_count++] = (rn_feed){graph->inputs.items[i]->name, tensor};
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        rn_tensor *tensor = NULL;
        RN_TRY(read_tensor(c, folder, "output", &graph->outputs, i, &tensor));
        c->expected[c->fetch_count++] = (rn_fetch){graph->outputs.items[i]->name, tensor};
    }
    return RN_OK;
}

static rn_status run_case(model_case *c, const char *folder, const rn_graph *graph,
                          bool is_carried) {
    rn_unsupported lacking = {0};
    for (size_t i = 0; i < graph->nodes.count; i++)
        rn_unsupported_note(&lacking, graph->nodes.items[i].node);
    RN_TRY(rn_unsupported_finish(&lacking));
    if (is_carried)
        read_carried_case(graph, c);
    else
        RN_TRY(read_case(c, folder, graph));
    require(c->fetch_count);
    RN_TRY(model_case_run(c, graph, "threads=1 disable=cuda"));
    rn_graph *converted = NULL;
    rn_status status = round_trip(graph, &converted);
    if (!status)
        status = model_case_run(c, converted, "threads=1 disable=cuda");
    rn_graph_free(converted);
    if (status)
        fail_test("%s, once converted: %s\n%s", folder, rn_error_message(), round_trip_source());
    return RN_OK;
}

static outcome outcome_of(const char *folder) {
    model_case c = {0};
    rn_graph *graph = NULL;
    wire carried = with_containers_carried(folder);
    rn_status status = rn_graph_load(
        carried.size ? wire_file(carried) : rn_path_join(&c.arena, folder, "model.onnx"), &graph);
    if (!status)
        status = run_case(&c, folder, graph, carried.size != 0);
    rn_graph_free(graph);
    model_case_release(&c);
    return !status ? PASSES : status == RN_UNSUPPORTED ? IS_REFUSED : DIFFERS;
}

static void run_suite(const char *suite) {
    const char *data = getenv("RUNNEL_ONNX_TESTDATA");
    rn_arena arena = {0};
    rn_names tests = {0};
    const char *folder = rn_path_join(&arena, data ? data : DEBIAN_DATA, suite);
    assert_ok(rn_folder_names(&arena, folder, &tests));
    size_t counts[DIFFERS + 1] = {0}, failed = 0;
    for (size_t i = 0; i < tests.count; i++) {
        outcome got = outcome_of(rn_path_join(&arena, folder, tests.items[i]));
        int exception = exception_for(tests.items[i]);
        if (got == PASSES || (exception >= 0 && got == exceptions[exception].outcome))
            counts[got]++;
        else if (++failed)
            fprintf(stderr, "%s: %s\n", tests.items[i], rn_error_message());
    }
    rn_free(tests.items);
    rn_arena_release(&arena);
    if (!tests.count)
        skip_because("ONNX's suite is not installed (Debian: libonnx-testdata)");
    fprintf(stderr, "%s: %zu pass, %zu are out of scope, %zu are known to differ, %zu fail\n",
            suite, counts[PASSES], counts[IS_REFUSED], counts[DIFFERS], failed);
    assert_int_equal(failed, 0);
}

static void single_ops(void **state) {
    (void)state;
    run_suite("node");
}

static void small_models(void **state) {
    (void)state;
    run_suite("simple");
}

static void pytorch_modules(void **state) {
    (void)state;
    run_suite("pytorch-converted");
}

static void pytorch_operators(void **state) {
    (void)state;
    run_suite("pytorch-operator");
}

static void no_test_in_scope_is_an_exception(void **state) {
    (void)state;
    const char *shared = getenv("RUNNEL_SHARED");
    if (!shared || !*shared)
        skip_because("the list of tests in scope needs RUNNEL_SHARED");
    if (!rn_path_is_file(DEBIAN_DATA "/node/test_abs/model.onnx"))
        skip_because("ONNX's suite is not installed (Debian: libonnx-testdata)");
    rn_arena arena = {0};
    FILE *list = fopen(rn_path_join(&arena, shared, "cases/onnx-node-tests.txt"), "rb");
    require(list);
    size_t count = 0;
    for (char name[200]; fscanf(list, "%199s", name) == 1; count++) {
        require(rn_path_is_file(rn_arena_printf(&arena, DEBIAN_DATA "/node/%s/model.onnx", name)));
        if (exception_for(name) >= 0)
            fail_test("%s is in scope, and listed as an exception", name);
    }
    fclose(list);
    rn_arena_release(&arena);
    require(count > 0);
    printf("none of the %zu tests in scope is an exception\n", count);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(single_ops), cmocka_unit_test(small_models),
                                       cmocka_unit_test(pytorch_modules),
                                       cmocka_unit_test(pytorch_operators),
                                       cmocka_unit_test(no_test_in_scope_is_an_exception)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
