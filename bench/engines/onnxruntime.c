/* ONNX Runtime with every graph optimisation, and with its feeds and its results bound once. */
#include <onnxruntime_c_api.h>

#include "bench/engines/engine.h"

#define AS_CODE(numpy, bytes, runnel, tensorflow, onnx) ONNX_TENSOR_ELEMENT_DATA_TYPE_##onnx,
static const int dtypes[] = {BENCH_DTYPES(AS_CODE)};

static const OrtApi *api;
static OrtSession *session;
static OrtRunOptions *run_options;
static OrtIoBinding *binding;
static char *const *fetches;
static OrtValue **answers;

static void check(const OrtStatus *status) {
    if (status)
        fail(api->GetErrorMessage(status));
}

static void create_session(const job *work) {
    OrtEnv *environment;
    OrtSessionOptions *options;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));
    check(api->CreateSessionOptions(&options));
    check(api->SetIntraOpNumThreads(options, work->threads));
    check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(api->CreateSession(environment, work->model, options, &session));
    api->ReleaseSessionOptions(options);
}

void engine_open(const job *work) {
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!api)
        fail("the library is older than its header");
    create_session(work);

    OrtMemoryInfo *memory;
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateRunOptions(&run_options));
    check(api->CreateIoBinding(session, &binding));
    for (size_t i = 0; i < work->feed_count; i++) {
        const feed *input = &work->feeds[i];
        OrtValue *value;
        check(api->CreateTensorWithDataAsOrtValue(
            memory, input->data, input->bytes, input->dims, (size_t)input->rank,
            (ONNXTensorElementDataType)dtypes[input->dtype], &value));
        check(api->BindInput(binding, input->name, value));
    }
    fetches = work->fetches;
    for (size_t i = 0; i < work->fetch_count; i++)
        check(api->BindOutputToDevice(binding, fetches[i], memory));
}

/* Makes the first run's results the places for all the later ones. */
static void bind_answers(void) {
    OrtAllocator *allocator;
    size_t count;
    check(api->GetAllocatorWithDefaultOptions(&allocator));
    check(api->GetBoundOutputValues(binding, allocator, &answers, &count));
    for (size_t i = 0; i < count; i++)
        check(api->BindOutput(binding, fetches[i], answers[i]));
}

void engine_run(void) {
    check(api->RunWithBinding(session, run_options, binding));
    if (!answers)
        bind_answers();
}

answer engine_answer(size_t index) {
    OrtTensorTypeAndShapeInfo *type;
    ONNXTensorElementDataType dtype;
    size_t bytes;
    void *data;
    check(api->GetTensorTypeAndShape(answers[index], &type));
    check(api->GetTensorElementType(type, &dtype));
    api->ReleaseTensorTypeAndShapeInfo(type);
    check(api->GetTensorSizeInBytes(answers[index], &bytes));
    check(api->GetTensorMutableData(answers[index], &data));
    return (answer){find_dtype(dtypes, (int)dtype), data, bytes};
}

const char *engine_version(void) {
    return OrtGetApiBase()->GetVersionString();
}
