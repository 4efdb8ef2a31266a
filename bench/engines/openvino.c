/* OpenVINO's CPU plugin on an ONNX file, tuned for latency, with its feeds bound once. Floats stay
 * f32, which on some processors is not its default. */
#include <openvino/c/openvino.h>
#include <stdio.h>

#include "bench/engines/engine.h"

#define AS_CODE(numpy, bytes, runnel, tensorflow, onnx) runnel,
#define BOOL BOOLEAN
static const int dtypes[] = {BENCH_DTYPES(AS_CODE)};

static ov_infer_request_t *request;
static char *const *fetches;

static void check(ov_status_e status) {
    if (status)
        fail(ov_get_last_err_msg());
}

void engine_open(const job *work) {
    enum { PROPERTY_ARGUMENTS = 8 };
    char threads[16];
    snprintf(threads, sizeof threads, "%d", work->threads);
    ov_core_t *core;
    ov_compiled_model_t *model;
    check(ov_core_create(&core));
    check(ov_core_compile_model_from_file(core, work->model, "CPU", PROPERTY_ARGUMENTS, &model,
                                          ov_property_key_inference_num_threads, threads,
                                          ov_property_key_hint_performance_mode, "LATENCY",
                                          ov_property_key_hint_inference_precision, "f32",
                                          ov_property_key_hint_enable_cpu_pinning, "NO"));
    check(ov_compiled_model_create_infer_request(model, &request));
    for (size_t i = 0; i < work->feed_count; i++) {
        const feed *input = &work->feeds[i];
        ov_tensor_t *tensor;
        check(ov_tensor_create_from_host_ptr((ov_element_type_e)dtypes[input->dtype],
                                             (ov_shape_t){input->rank, (int64_t *)input->dims},
                                             input->data, &tensor));
        check(ov_infer_request_set_tensor(request, input->name, tensor));
    }
    fetches = work->fetches;
}

void engine_run(void) {
    check(ov_infer_request_infer(request));
}

answer engine_answer(size_t index) {
    ov_tensor_t *tensor;
    ov_element_type_e dtype;
    size_t bytes;
    void *data;
    check(ov_infer_request_get_tensor(request, fetches[index], &tensor));
    check(ov_tensor_get_element_type(tensor, &dtype));
    check(ov_tensor_get_byte_size(tensor, &bytes));
    check(ov_tensor_data(tensor, &data));
    return (answer){find_dtype(dtypes, (int)dtype), data, bytes};
}

const char *engine_version(void) {
    ov_version_t version;
    check(ov_get_openvino_version(&version));
    return version.buildNumber;
}
