/* What the epilogues of cuBLASLt and cuDNN make of NaN and the infinities, in each type. The
 * expected answers are those of an H100 with CUDA 13.0 and cuDNN 9.14. */
#include <math.h>

#include "base/text.h"
#include "tensor/dtype.h"
#include "tests/doubles/proof/answer.h"
#include "tests/doubles/proof/fused.h"

enum { VALUES = 5 };
static const double specials[VALUES] = {NAN, -INFINITY, INFINITY, -1, 1};
static const double zeros[VALUES] = {0}, ones[VALUES] = {1, 1, 1, 1, 1};

static const struct type {
    rn_dtype dtype;
    cudaDataType cublas;
    cudnnDataType_t cudnn;
} types[] = {{RN_F32, CUDA_R_32F, CUDNN_DATA_FLOAT},
             {RN_F16, CUDA_R_16F, CUDNN_DATA_HALF},
             {RN_BF16, CUDA_R_16BF, CUDNN_DATA_BFLOAT16},
             {RN_F64, CUDA_R_64F, CUDNN_DATA_DOUBLE}};

static void *on_device(rn_dtype dtype, const double values[VALUES]) {
    double room[VALUES];
    for (int i = 0; i < VALUES; i++)
        rn_scalar_store(dtype, room, i, (rn_scalar){.f = values[i]});
    return device_copy(room, VALUES * rn_dtype_size(dtype));
}

static void answer_values(rn_dtype dtype, const void *device) {
    double room[VALUES];
    fetch(room, device, VALUES * rn_dtype_size(dtype));
    for (int i = 0; i < VALUES; i++) {
        double value = rn_scalar_load(dtype, room, i).f;
        answer_add("%g", isnan(value) ? NAN : value);
    }
}

static void ask_cublas_lt(const struct type *type, cublasLtHandle_t handle, bool has_relu) {
    lt_call call = {.type = type->cublas,
                    .epilogue = has_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS,
                    .m = VALUES,
                    .n = 1,
                    .k = 1,
                    .a = on_device(type->dtype, specials),
                    .b = on_device(type->dtype, ones),
                    .bias = on_device(type->dtype, zeros),
                    .d = on_device(type->dtype, ones)};
    answer_add("heuristic SUCCESS found 1 matmul"); /* which lt_multiply requires */
    answer_status(cublas_word(lt_multiply(handle, gpu.stream, &call)));
    answer_values(type->dtype, call.d);
    answer_check("lt",
                 rn_label_printf("%s %sBIAS of nan -inf inf -1 1, one column",
                                 rn_dtype_name(type->dtype), has_relu ? "RELU_" : "")
                     .text,
                 has_relu ? "heuristic SUCCESS found 1 matmul SUCCESS nan 0 inf 0 1"
                          : "heuristic SUCCESS found 1 matmul SUCCESS nan -inf inf -1 1");
}

static void ask_about_products(const struct type *type) {
    cublasLtHandle_t handle;
    OK(cublasLtCreate(&handle));
    ask_cublas_lt(type, handle, false);
    ask_cublas_lt(type, handle, true);
    OK(cublasLtDestroy(handle));
}

static void ask_cudnn(const struct type *type, fused_call call, const char *question,
                      const char *expected) {
    call.type = type->cudnn;
    call.outputs = VALUES;
    call.x = on_device(type->dtype, zeros);
    call.w = on_device(type->dtype, ones);
    call.bias = on_device(type->dtype, specials);
    call.y = on_device(type->dtype, ones);
    answer_add("query SUCCESS run");
    if (answer_status(cudnn_word(fused_convolve(&call))))
        answer_values(type->dtype, call.y);
    answer_check("conv/fused", rn_label_printf("%s %s", rn_dtype_name(type->dtype), question).text,
                 rn_label_printf("query SUCCESS run %s", expected).text);
}

static void ask_about_convolutions(const struct type *type) {
    bool is_half = rn_dtype_size(type->dtype) == 2;
    fused_call call = {.bias_type = type->cudnn, .mode = CUDNN_ACTIVATION_RELU};
    ask_cudnn(type, call, "RELU of nan -inf inf -1 1, NOT_PROPAGATE_NAN",
              is_half ? "SUCCESS nan 0 inf 0 1" : "SUCCESS 0 0 inf 0 1");
    call.nans = CUDNN_PROPAGATE_NAN;
    ask_cudnn(type, call, "RELU of nan -inf inf -1 1, PROPAGATE_NAN", "SUCCESS nan 0 inf 0 1");
    call.mode = CUDNN_ACTIVATION_IDENTITY;
    ask_cudnn(type, call, "IDENTITY of nan -inf inf -1 1",
              type->dtype == RN_F16 ? "SUCCESS nan 0 inf -1 1" : "SUCCESS nan -inf inf -1 1");
    call = (fused_call){.bias_type = CUDNN_DATA_FLOAT, .mode = CUDNN_ACTIVATION_RELU};
    if (is_half)
        ask_cudnn(type, call, "RELU with an f32 bias", "NOT_SUPPORTED_DATA_TYPE");
}

static void test_each_type(void **state) {
    for (const struct type *type = types; type < types + COUNT(types); type++) {
        program_set_up(state);
        ask_about_products(type);
        ask_about_convolutions(type);
        program_tear_down(state);
    }
}

static void test_the_expected_answers_are_the_cards(void **state) {
    assert_expectations_are_recorded(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_type),
        cmocka_unit_test(test_the_expected_answers_are_the_cards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
