/* libtensorflow on a GraphDef or a SavedModel. Its threads and oneDNN are set through the
 * environment. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tensorflow/c/c_api.h>

#include "bench/engines/engine.h"

#define AS_CODE(numpy, bytes, runnel, tensorflow, onnx) TF_##tensorflow,
static const int dtypes[] = {BENCH_DTYPES(AS_CODE)};

static TF_Status *status;
static TF_Session *session;
static TF_Output inputs[MAX_FEEDS], outputs[MAX_FETCHES];
static TF_Tensor *feeds[MAX_FEEDS], *answers[MAX_FETCHES];
static int feed_count, fetch_count;

static void check(void) {
    if (TF_GetCode(status) != TF_OK)
        fail(TF_Message(status));
}

static void import(TF_Graph *graph, const char *path) {
    struct stat facts;
    int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &facts))
        fail("cannot open the model");
    size_t size = (size_t)facts.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        fail("cannot map the model");

    TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, &(TF_Buffer){.data = bytes, .length = size}, options, status);
    check();
    TF_DeleteImportGraphDefOptions(options);
    munmap(bytes, size);
    close(file);
}

static void open_session(TF_Graph *graph, const char *path) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
        const char *tag = "serve";
        session = TF_LoadSessionFromSavedModel(options, NULL, path, &tag, 1, graph, NULL, status);
    } else {
        import(graph, path);
        session = TF_NewSession(graph, options, status);
    }
    check();
    TF_DeleteSessionOptions(options);
}

static TF_Output find(TF_Graph *graph, const char *name) {
    char node[256];
    int length = (int)strcspn(name, ":");
    snprintf(node, sizeof node, "%.*s", length, name);
    TF_Operation *operation = TF_GraphOperationByName(graph, node);
    if (!operation)
        fail("a feed or a fetch is not in the graph");
    return (TF_Output){operation, name[length] ? (int)strtol(name + length + 1, NULL, 10) : 0};
}

static void keep_data(void *data, size_t size, void *context) {
    (void)data;
    (void)size;
    (void)context;
}

void engine_open(const job *work) {
    status = TF_NewStatus();
    TF_Graph *graph = TF_NewGraph();
    open_session(graph, work->model);

    for (; (size_t)feed_count < work->feed_count; feed_count++) {
        const feed *input = &work->feeds[feed_count];
        inputs[feed_count] = find(graph, input->name);
        feeds[feed_count] = TF_NewTensor((TF_DataType)dtypes[input->dtype], input->dims,
                                         input->rank, input->data, input->bytes, keep_data, NULL);
    }
    for (; (size_t)fetch_count < work->fetch_count; fetch_count++)
        outputs[fetch_count] = find(graph, work->fetches[fetch_count]);
}

/* This API has no way to reuse a result. */
void engine_run(void) {
    for (int i = 0; i < fetch_count; i++)
        TF_DeleteTensor(answers[i]);
    TF_SessionRun(session, NULL, inputs, feeds, feed_count, outputs, answers, fetch_count, NULL, 0,
                  NULL, status);
    check();
}

answer engine_answer(size_t index) {
    const TF_Tensor *tensor = answers[index];
    return (answer){find_dtype(dtypes, (int)TF_TensorType(tensor)), TF_TensorData(tensor),
                    TF_TensorByteSize(tensor)};
}

const char *engine_version(void) {
    return TF_Version();
}
