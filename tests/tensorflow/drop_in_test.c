/* What the drop-in does that libtensorflow does not: its refusals, its options, and surviving each
 * failed allocation. */
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/internal.h"
#include "runtime/resources/options.h"
#include "tests/faults/inject.h"
#include "tests/support/wire.h"

#define SAVED RUNNEL_SOURCE_DIR "/tests/tensorflow/saved"

static TF_Status *status;

static void assert_lacks(const char *function) {
    assert_int_equal(TF_GetCode(status), TF_UNIMPLEMENTED);
    assert_contains(TF_Message(status), function);
}

static void what_is_not_implemented_is_named(void **state) {
    (void)state;
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *node = TF_NewOperation(graph, "Const", "c");
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    assert_null(TF_FinishOperation(node, status));
    assert_lacks("TF_FinishOperation");
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, (TF_Output){0});
    TF_GraphImportGraphDef(graph, &(TF_Buffer){0}, options, status);
    assert_lacks("TF_ImportGraphDefOptionsAddInputMapping");
    TF_DeleteImportGraphDefOptions(options);
    TF_DeleteGraph(graph);

    TFE_ContextOptions *context_options = TFE_NewContextOptions();
    TFE_Context *context = TFE_NewContext(context_options, status);
    TFE_Op *op = TFE_NewOp(context, "Timestamp", status);
    TFE_TensorHandle *result;
    TFE_Execute(op, &result, &(int){1}, status);
    assert_lacks("Timestamp");
    TFE_OpSetAttrFloatList(op, "numbers", NULL, 0);
    TFE_Execute(op, &result, &(int){1}, status);
    assert_lacks("TFE_OpSetAttrFloatList");
    TFE_DeleteOp(op);
    TFE_DeleteContext(context);
    TFE_DeleteContextOptions(context_options);
}

/* The caller frees them. */
static rn_options *options_for(wire proto) {
    rn_libtf_config config;
    rn_options *given, *resolved;
    require(rn_libtf_config_parse(&config, proto.bytes, proto.size, status));
    require(rn_libtf_config_apply(&config, &given, status));
    assert_ok(rn_options_resolve(given, &resolved));
    rn_options_free(given);
    return resolved;
}

static void a_config_becomes_options(void **state) {
    (void)state;
    wire two_gpus = WIRE_MESSAGE(1, wire_string(1, "GPU"), wire_int(2, 2));
    wire visible = WIRE_MESSAGE(6, wire_int(4, 1), wire_string(5, "3, 1,0"));
    rn_options *options =
        options_for(WIRE(wire_int(2, 3), wire_int(8, 1), wire_float(99, 1), visible, two_gpus));
    assert_int_equal(options->devices.threads, 3);
    assert_true(options->log_device_placement);
    assert_false(options->soft_placement);
    assert_int_equal(options->devices.visible_gpus.count, 2);
    assert_memory_equal(options->devices.visible_gpus.ordinals, "\3\1", 2);
    rn_options_free(options);
    options = options_for(WIRE(two_gpus, wire_int(7, 1)));
    assert_true(options->soft_placement);
    assert_int_equal(options->devices.visible_gpus.count, 2);
    assert_int_equal(options->devices.visible_gpus.ordinals[1], 1);
    rn_options_free(options);
    options = options_for(WIRE_MESSAGE(1, wire_string(1, "GPU")));
    assert_true(options->devices.disabled & RN_LIBRARY_CUDA);
    rn_options_free(options);
}

static void a_damaged_config_is_refused_or_read(void **state) {
    (void)state;
    uint64_t seed = 1;
    int refused = 0;
    for (int i = 0; i < 20000; i++) {
        size_t size = (size_t)random_between(&seed, 1, 12);
        uint8_t *bytes = malloc(size);
        require(bytes);
        for (size_t j = 0; j < size; j++)
            bytes[j] = (uint8_t) "\x0a\x32\x2a\x01\x03\x10\x80\xff"[random_between(&seed, 0, 8)];
        refused += !rn_libtf_config_parse(&(rn_libtf_config){0}, bytes, size, status);
        free(bytes);
    }
    assert_in_range(refused, 10000, 19999);
}

static wire node(const char *name, const char *op, wire rest) {
    return WIRE_MESSAGE(1, wire_string(1, name), wire_string(2, op), rest);
}

static wire attribute(const char *name, wire value) {
    return WIRE_MESSAGE(5, wire_string(1, name), WIRE_MESSAGE(2, value));
}

/* The code of a run of a loop whose condition stays true. */
static TF_Code run_endless_loop(wire config, wire run_options) {
    wire of_bools = attribute("T", wire_int(6, TF_BOOL));
    wire truth = WIRE_MESSAGE(8, wire_int(1, TF_BOOL), wire_int(11, 1));
    wire loop = WIRE(
        node("yes", "Const",
             WIRE(attribute("dtype", wire_int(6, TF_BOOL)), attribute("value", truth))),
        node("enter", "Enter",
             WIRE(wire_string(3, "yes"), of_bools, attribute("frame_name", wire_string(2, "f")))),
        node("merge", "Merge", WIRE(wire_string(3, "enter"), wire_string(3, "next"), of_bools)),
        node("test", "LoopCond", wire_string(3, "merge")),
        node("switch", "Switch", WIRE(wire_string(3, "merge"), wire_string(3, "test"), of_bools)),
        node("next", "NextIteration", WIRE(wire_string(3, "switch:1"), of_bools)),
        node("exit", "Exit", WIRE(wire_string(3, "switch"), of_bools)));
    TF_Graph *graph = TF_NewGraph();
    TF_ImportGraphDefOptions *import = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, &(TF_Buffer){loop.bytes, loop.size, NULL}, import, status);
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, config.bytes, config.size, status);
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_Output end = {TF_GraphOperationByName(graph, "exit"), 0};
    TF_Tensor *result;
    TF_SessionRun(session, &(TF_Buffer){run_options.bytes, run_options.size, NULL}, NULL, NULL, 0,
                  &end, &result, 1, NULL, 0, NULL, status);
    TF_Code code = TF_GetCode(status);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
    TF_DeleteImportGraphDefOptions(import);
    TF_DeleteGraph(graph);
    return code;
}

static void a_timeout_stops_a_run(void **state) {
    (void)state;
    assert_int_equal(run_endless_loop(wire_int(11, 5), wire_int(2, 0)), TF_DEADLINE_EXCEEDED);
    assert_int_equal(run_endless_loop(wire_int(11, INT32_MAX), wire_int(2, 5)),
                     TF_DEADLINE_EXCEEDED);
}

/* ---- Faults ---- */

/* What a program holds. Whatever is NULL has not been made. */
typedef struct program {
    TF_SessionOptions *options;
    TF_Graph *graph;
    TF_Session *session;
    TF_Tensor *x, *y;
    TFE_ContextOptions *context_options;
    TFE_Context *context;
    TFE_TensorHandle *handles[3];
} program;

static bool is_ok(void) {
    return TF_GetCode(status) == TF_OK;
}

static void run_model(program *p) {
    const char *tag = "serve";
    p->session =
        TF_LoadSessionFromSavedModel(p->options, NULL, SAVED, &tag, 1, p->graph, NULL, status);
    if (!p->session)
        return;
    TF_Output x = {TF_GraphOperationByName(p->graph, "serving_default_x"), 0};
    TF_Output y = {TF_GraphOperationByName(p->graph, "StatefulPartitionedCall"), 1};
    memcpy(TF_TensorData(p->x), (float[]){1, 2}, TF_TensorByteSize(p->x));
    TF_SessionRun(p->session, NULL, &x, &p->x, 1, &y, &p->y, 1, NULL, 0, NULL, status);
}

static void run_op(program *p, const char *type, int input) {
    TFE_Op *op = TFE_NewOp(p->context, type, status);
    if (op)
        TFE_OpAddInput(op, p->handles[input], status);
    if (is_ok())
        TFE_Execute(op, &p->handles[input + 1], &(int){1}, status);
    TFE_DeleteOp(op);
}

static void run_program(program *p) {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, NULL);
    if (p->options && p->graph && p->x && p->context_options)
        run_model(p);
    if (is_ok())
        p->context = TFE_NewContext(p->context_options, status);
    if (is_ok())
        p->handles[0] = TFE_NewTensorHandle(p->y, status);
    if (is_ok())
        run_op(p, "Neg", 0);
    if (is_ok())
        run_op(p, "StringFormat", 1);
    if (is_ok())
        assert_string_equal(TF_StringGetDataPointer(TF_TensorData((TF_Tensor *)p->handles[2])),
                            "[[-2 -6]]");
}

static rn_status run_and_clean_up(void) {
    program p = {.options = TF_NewSessionOptions(),
                 .graph = TF_NewGraph(),
                 .x = TF_AllocateTensor(TF_FLOAT, (int64_t[]){1, 2}, 2, 8),
                 .context_options = TFE_NewContextOptions()};
    run_program(&p);
    TF_Code code = TF_GetCode(status);
    for (size_t i = 0; i < RN_LIBTF_COUNT(p.handles); i++)
        TFE_DeleteTensorHandle(p.handles[i]);
    TFE_DeleteContext(p.context);
    TFE_DeleteContextOptions(p.context_options);
    TF_DeleteTensor(p.x);
    TF_DeleteTensor(p.y);
    TF_DeleteSession(p.session, status);
    TF_DeleteGraph(p.graph);
    TF_DeleteSessionOptions(p.options);
    if (code == TF_RESOURCE_EXHAUSTED)
        return rn_out_of_memory();
    return code == TF_FAILED_PRECONDITION ? RN_IO_ERROR : code == TF_OK ? RN_OK : RN_INTERNAL;
}

static void story(const void *context) {
    (void)context;
    survive(run_and_clean_up());
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    TF_SetStatus(status, TF_OK, NULL);
    setenv("RUNNEL_DISABLE", "cuda", 1);
    assert_true(fail_each_call(story, NULL, 1) > 100);
}

int main(void) {
    status = TF_NewStatus();
    const struct CMUnitTest tests[] = {cmocka_unit_test(what_is_not_implemented_is_named),
                                       cmocka_unit_test(a_config_becomes_options),
                                       cmocka_unit_test(a_damaged_config_is_refused_or_read),
                                       cmocka_unit_test(a_timeout_stops_a_run),
                                       cmocka_unit_test(each_allocation_may_fail)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    TF_DeleteStatus(status);
    return failures;
}
