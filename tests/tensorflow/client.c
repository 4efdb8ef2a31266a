/* A program that knows only TensorFlow's C API, and prints what it sees. client.txt is what it
 * printed on libtensorflow 2.19.1. Run it in this folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tensorflow/c/c_api.h>
#include <tensorflow/c/eager/c_api.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static TF_Status *status;

static void show_status(const char *what) {
    printf("%s: code %d, %s\n", what, (int)TF_GetCode(status),
           *TF_Message(status) ? "a message" : "no message");
}

static void show_and_delete(TF_Tensor *tensor) {
    if (!tensor) {
        puts("  NULL");
        return;
    }
    printf("  type %d, %zu bytes, sizes", (int)TF_TensorType(tensor), TF_TensorByteSize(tensor));
    for (int axis = 0; axis < TF_NumDims(tensor); axis++)
        printf(" %lld", (long long)TF_Dim(tensor, axis));
    printf(":");
    const void *data = TF_TensorData(tensor);
    for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
        if (TF_TensorType(tensor) == TF_STRING)
            printf(" %.*s", (int)TF_StringGetSize(data), TF_StringGetDataPointer(data));
        else if (TF_TensorType(tensor) == TF_FLOAT)
            printf(" %g", ((const float *)data)[i]);
        else if (TF_TensorType(tensor) == TF_INT32)
            printf(" %d", ((const int32_t *)data)[i]);
        else
            printf(" %lld", (long long)((const int64_t *)data)[i]);
    }
    puts("");
    TF_DeleteTensor(tensor);
}

static TF_Tensor *tensor_of(TF_DataType type, const int64_t *dims, int rank, const void *data,
                            size_t size) {
    TF_Tensor *tensor = TF_AllocateTensor(type, dims, rank, size);
    memcpy(TF_TensorData(tensor), data, size);
    return tensor;
}

/* ---- Tensors ---- */

static void count_call(void *data, size_t length, void *calls) {
    (void)data;
    (void)length;
    ++*(int *)calls;
}

static void show_tensors(void) {
    static _Alignas(64) float numbers[4] = {1, 2, 3, 4};
    for (int offset = 0; offset < 2; offset++) {
        int calls = 0;
        TF_Tensor *tensor =
            TF_NewTensor(TF_FLOAT, (int64_t[]){2}, 1, numbers + offset, 8, count_call, &calls);
        printf("offset %d: shared %d, deallocated %d\n", offset,
               TF_TensorData(tensor) == numbers + offset, calls);
        show_and_delete(tensor);
        printf("  deallocated %d\n", calls);
    }
    int calls = 0;
    show_and_delete(TF_NewTensor(TF_FLOAT, (int64_t[]){5}, 1, numbers, 16, count_call, &calls));
    printf("  deallocated %d\n", calls);
    show_and_delete(TF_AllocateTensor(TF_INT32, (int64_t[]){3, 0}, 2, 0));
    for (int type = TF_FLOAT; type <= TF_FLOAT8_E4M3FN; type++)
        printf("%zu ", TF_DataTypeSize((TF_DataType)type));
    TF_TString string;
    TF_StringInit(&string);
    for (size_t size = 22; size <= 23; size++) {
        TF_StringCopy(&string, "abcdefghijklmnopqrstuvwxyz", size);
        printf("\nkind %d, %zu bytes: %s", (int)TF_TString_GetType(&string),
               TF_TString_GetSize(&string), TF_TString_GetDataPointer(&string));
    }
    TF_TString_Dealloc(&string);
    puts("");
}

/* ---- Graphs and sessions ---- */

static void import(TF_Graph *graph, const char *path, const char *prefix) {
    static char bytes[8192];
    FILE *file = fopen(path, "rb");
    TF_Buffer buffer = {.data = bytes, .length = file ? fread(bytes, 1, sizeof bytes, file) : 0};
    if (file)
        fclose(file);
    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(options, prefix);
    TF_GraphImportGraphDef(graph, &buffer, options, status);
    TF_DeleteImportGraphDefOptions(options);
    show_status(path);
}

static TF_Output find(TF_Graph *graph, const char *name, int index) {
    return (TF_Output){TF_GraphOperationByName(graph, name), index};
}

static void show_node(TF_Graph *graph, const char *name) {
    TF_Operation *node = TF_GraphOperationByName(graph, name);
    printf("%s: %s", name, node ? TF_OperationOpType(node) : "none");
    for (int i = 0; node && i < TF_OperationNumOutputs(node); i++) {
        TF_Output output = {node, i};
        int64_t dims[8];
        int rank = TF_GraphGetTensorNumDims(graph, output, status);
        TF_GraphGetTensorShape(graph, output, dims, rank, status);
        printf(", type %d rank %d", (int)TF_OperationOutputType(output), rank);
        for (int axis = 0; axis < rank; axis++)
            printf(" %lld", (long long)dims[axis]);
    }
    printf(" on '%s'\n", node ? TF_OperationDevice(node) : "");
}

static TF_Session *open_session(TF_Graph *graph, const char *config) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, config, strlen(config), status);
    show_status("config");
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_DeleteSessionOptions(options);
    return session;
}

/* Feeds [[1, 2]] to `x`, unless it has no operation. */
static void run(const char *what, TF_Session *session, TF_Output x, const TF_Output *outputs,
                int count, const TF_Operation *target) {
    TF_Tensor *fed = tensor_of(TF_FLOAT, (int64_t[]){1, 2}, 2, (float[]){1, 2}, 8),
              *results[4] = {0};
    TF_SessionRun(session, NULL, &x, &fed, x.oper != NULL, outputs, results, count, &target,
                  target != NULL, NULL, status);
    show_status(what);
    for (int i = 0; i < count; i++)
        show_and_delete(results[i]);
    TF_DeleteTensor(fed);
}

static void show_imports(TF_Graph *graph) {
    import(graph, "graph.pb", "");
    import(graph, "graph.pb", "");
    import(graph, "graph.pb", "copy");
    import(graph, "client.c", "source");
    size_t position = 0;
    int count = 0;
    while (TF_GraphNextOperation(graph, &position))
        count++;
    printf("%d nodes\n", count);
    static const char *const names[] = {"x", "i", "y", "best", "init", "copy/y", "y:0", "z"};
    for (int i = 0; i < COUNT(names); i++)
        show_node(graph, names[i]);
    TF_GraphGetTensorShape(graph, find(graph, "x", 0), (int64_t[3]){0}, 3, status);
    show_status("the wrong rank");
}

static void show_graph_def(void) {
    TF_Graph *graph = TF_NewGraph();
    TF_Session *session = open_session(graph, "\x10\x01"); /* one thread */
    show_imports(graph);
    const TF_Output none = {0}, x = find(graph, "x", 0), y = find(graph, "y", 0);
    const TF_Output several[] = {find(graph, "best", 1), y, find(graph, "copy/w", 0)};
    const TF_Output third = find(graph, "best", 2), i = find(graph, "i", 0),
                    size = find(graph, "size", 0);
    const TF_Operation *init = find(graph, "init", 0).oper, *grow = find(graph, "grow", 0).oper;
    const TF_Operation *other_init = find(graph, "copy/init", 0).oper;
    TF_DeleteGraph(graph);
    run("before init", session, x, &y, 1, NULL);
    run("init", session, none, NULL, 0, init);
    run("the other init", session, none, NULL, 0, other_init);
    run("grow", session, none, NULL, 0, grow);
    run("several", session, x, several, COUNT(several), NULL);
    run("no feed", session, none, &y, 1, NULL);
    run("nothing to do", session, x, NULL, 0, NULL);
    run("no such output", session, x, &third, 1, NULL);
    run("the wrong type", session, i, &size, 1, NULL);
    TF_CloseSession(session, status);
    run("closed", session, x, &y, 1, NULL);
    TF_DeleteSession(session, status);
    show_status("deleted");
}

static void show_configs(void) {
    /* None; soft placement; that and no GPUs; and a damaged one. */
    static const char *const configs[] = {"", "\x38\x01", "\x0a\x05\x0a\x03GPU\x38\x01",
                                          "\x0a\x7f"};
    TF_Graph *graph = TF_NewGraph();
    import(graph, "pinned.pb", "");
    show_node(graph, "y");
    for (int i = 0; i < COUNT(configs); i++) {
        TF_Session *session = open_session(graph, configs[i]);
        run("pinned", session, find(graph, "x", 0), (TF_Output[]){find(graph, "y", 0)}, 1, NULL);
        TF_DeleteSession(session, status);
    }
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetTarget(options, "elsewhere");
    printf("session %d\n", TF_NewSession(graph, options, status) != NULL);
    show_status("a target");
    TF_DeleteSessionOptions(options);
    TF_DeleteGraph(graph);
}

static TF_Session *load(const char *folder, const char *tag, TF_Graph *graph) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_Buffer *meta_graph = TF_NewBuffer();
    TF_Session *session =
        TF_LoadSessionFromSavedModel(options, NULL, folder, &tag, 1, graph, meta_graph, status);
    show_status(folder);
    printf("  a signature: %d\n", meta_graph->length && memmem(meta_graph->data, meta_graph->length,
                                                               "serving_default", 15));
    TF_DeleteBuffer(meta_graph);
    TF_DeleteSessionOptions(options);
    return session;
}

static void show_saved_model(void) {
    TF_Graph *graph = TF_NewGraph();
    load("nowhere", "serve", graph);
    load("graph.pb", "serve", graph);
    load("saved", "train", graph);
    TF_Session *session = load("saved", "serve", graph);
    load("saved", "serve", graph);
    show_node(graph, "serving_default_x");
    show_node(graph, "StatefulPartitionedCall");
    printf("type %d\n", (int)TF_OperationOutputType(find(graph, "saver_filename", 0)));
    show_node(graph, "Variable");
    const TF_Output outputs[] = {find(graph, "StatefulPartitionedCall", 0),
                                 find(graph, "StatefulPartitionedCall", 1)};
    for (int i = 0; i < 2; i++)
        run("serve", session, find(graph, "serving_default_x", 0), outputs, 2, NULL);
    TF_DeleteSession(session, status);
    TF_DeleteGraph(graph);
}

/* ---- Eager ops ---- */

static TFE_Op *op_on(TFE_Context *context, const char *type, TFE_TensorHandle **inputs, int count) {
    TFE_Op *op = TFE_NewOp(context, type, status);
    for (int i = 0; i < count; i++)
        TFE_OpAddInput(op, inputs[i], status);
    return op;
}

static void execute(const char *what, TFE_Op *op) {
    TFE_TensorHandle *results[2];
    int count = COUNT(results);
    TFE_Execute(op, results, &count, status);
    TFE_DeleteOp(op);
    show_status(what);
    for (int i = 0; TF_GetCode(status) == TF_OK && i < count; i++) {
        show_and_delete(TFE_TensorHandleResolve(results[i], status));
        TFE_DeleteTensorHandle(results[i]);
    }
}

static TFE_TensorHandle *handle_of(TF_DataType type, const int64_t *dims, int rank,
                                   const void *data, size_t size) {
    TF_Tensor *tensor = tensor_of(type, dims, rank, data, size);
    TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return handle;
}

static void show_eager(void) {
    TFE_ContextOptions *options = TFE_NewContextOptions();
    TFE_Context *context = TFE_NewContext(options, status);
    TFE_DeleteContextOptions(options);
    float thirds[2 * 7 * 8];
    for (int i = 0; i < COUNT(thirds); i++)
        thirds[i] = (float)i / 3;
    TFE_TensorHandle *in[] = {
        handle_of(TF_INT32, (int64_t[]){2}, 1, (int32_t[]){2, 3}, 8),
        handle_of(TF_FLOAT, NULL, 0, (float[]){0.5F}, 4),
        handle_of(TF_FLOAT, (int64_t[]){2, 7, 8}, 3, thirds, sizeof thirds),
        handle_of(TF_DOUBLE, (int64_t[]){2}, 1, (double[]){0.1, 1e20 / 3}, 16),
        handle_of(TF_BOOL, (int64_t[]){1, 2}, 2, "\1", 2),
        handle_of(TF_HALF, (int64_t[]){1}, 1, (uint16_t[]){0x3555}, 2),
        handle_of(TF_INT8, (int64_t[]){2, 0}, 2, "", 0)};
    printf("type %d on %s and %s\n", (int)TFE_TensorHandleDataType(in[0]),
           TFE_TensorHandleDeviceName(in[0], status),
           TFE_TensorHandleBackingDeviceName(in[0], status));
    TFE_Op *op = op_on(context, "Shape", &in[2], 1);
    TFE_OpSetAttrType(op, "out_type", TF_INT64);
    execute("Shape", op);
    execute("Fill", op_on(context, "Fill", in, 2));
    execute("Unique", op_on(context, "Unique", in, 1));
    execute("a bad Fill", op_on(context, "Fill", (TFE_TensorHandle *[]){in[0], in[2]}, 2));
    op = op_on(context, "LeakyRelu", &in[1], 1);
    TFE_OpSetAttrFloat(op, "alpha", 3);
    execute("LeakyRelu", op);
    for (int i = 0; i < COUNT(in); i++) {
        op = op_on(context, "StringFormat", NULL, 0);
        TFE_OpAddInputList(op, &in[i], 1, status);
        TFE_OpSetAttrString(op, "template", "<%s>", 4);
        execute("StringFormat", op);
        TFE_DeleteTensorHandle(in[i]);
    }
    TFE_DeleteContext(context);
}

int main(void) {
    status = TF_NewStatus();
    show_tensors();
    show_graph_def();
    show_configs();
    show_saved_model();
    show_eager();
    TF_DeleteStatus(status);
    return 0;
}
