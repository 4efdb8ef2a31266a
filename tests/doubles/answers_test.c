/* What the doubles compute and refuse, compared with answers that were found without them. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tensor/half.h"
#include "tests/doubles/proof/program.h"

static const float one = 1, zero = 0;
static const float nine[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

#define ASSERT_FLOATS(device, ...) \
    assert_device_floats(device, (float[]){__VA_ARGS__}, COUNT(((float[]){__VA_ARGS__})))

static float *unwritten(size_t count) {
    return device_copy(NULL, count * sizeof(float));
}

/* ---- cuBLAS ---- */

static cublasStatus_t gemm(cudaDataType type, cublasComputeType_t compute, const void *a,
                           const void *b, void *c) {
    return cublasGemmEx(gpu.cublas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, type, 1, b, type, 1,
                        &zero, c, type, 1, compute, CUBLAS_GEMM_DEFAULT);
}

static void test_products_are_column_major(void **state) {
    float *a = TO_DEVICE(nine), *c = TO_DEVICE(nine), ten = 10;
    /* [[1 4] [2 5]] by the transpose of [[1 3] [2 4]], added to ten times [[1 3] [2 4]]. */
    OK(cublasSgemm(gpu.cublas, CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2, &one, a, 3, a, 2, &ten, c, 2));
    ASSERT_FLOATS(c, 23, 37, 48, 64, 5);
    /* The row [1 2] with a stride of 0, by the columns [1 2], [4 5] and [7 8]. */
    OK(cublasGemmStridedBatchedEx(gpu.cublas, CUBLAS_OP_T, CUBLAS_OP_N, 1, 1, 2, &one, a,
                                  CUDA_R_32F, 2, 0, a, CUDA_R_32F, 2, 3, &zero, c, CUDA_R_32F, 1, 1,
                                  3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    ASSERT_FLOATS(c, 5, 14, 23);
}

static void test_cublas_uses_tf32_only_when_asked(void **state) {
    float *a = TO_DEVICE((float[]){1 + 0x1p-20F}), *b = TO_DEVICE(nine), *c = unwritten(1);
    OK(gemm(CUDA_R_32F, CUBLAS_COMPUTE_32F, a, b, c));
    ASSERT_FLOATS(c, 1 + 0x1p-20F);
    OK(gemm(CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, a, b, c));
    ASSERT_FLOATS(c, 1);
}

static void test_cublas_refuses_other_type_pairs(void **state) {
    float *a = TO_DEVICE(nine), *c = unwritten(2);
    assert_int_equal(gemm(CUDA_R_64F, CUBLAS_COMPUTE_32F, a, a, c), CUBLAS_STATUS_NOT_SUPPORTED);
    assert_int_equal(gemm(CUDA_R_16BF, CUBLAS_COMPUTE_16F, a, a, c), CUBLAS_STATUS_NOT_SUPPORTED);
    assert_int_equal(gemm(CUDA_R_64F, CUBLAS_COMPUTE_32F_FAST_TF32, a, a, c),
                     CUBLAS_STATUS_NOT_SUPPORTED);
    OK(gemm(CUDA_R_16F, CUBLAS_COMPUTE_32F_FAST_TF32, a, a, c));
}

/* Multiplies every half by three, which rounds, and compares with runnel's own conversions. */
static void test_half_formats(void **state) {
    enum { ALL = 1 << 16 };
    static uint16_t bits[ALL], got[ALL];
    for (int i = 0; i < ALL; i++)
        bits[i] = (uint16_t)i;
    void *a = TO_DEVICE(bits), *c = device_copy(NULL, sizeof got);
    for (int is_brain = 0; is_brain < 2; is_brain++) {
        uint16_t (*narrow)(float) = is_brain ? rn_f32_to_bf16 : rn_f32_to_f16;
        float (*widen)(uint16_t) = is_brain ? rn_bf16_to_f32 : rn_f16_to_f32;
        cudaDataType type = is_brain ? CUDA_R_16BF : CUDA_R_16F;
        OK(cublasGemmEx(gpu.cublas, CUBLAS_OP_N, CUBLAS_OP_N, ALL, 1, 1, &one, a, type, ALL,
                        TO_DEVICE((uint16_t[]){narrow(3)}), type, 1, &zero, c, type, ALL,
                        CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
        fetch(got, c, sizeof got);
        for (int i = 0; i < ALL; i++) {
            float wanted = widen(narrow(3 * widen(bits[i]))), value = widen(got[i]);
            if (isnan(wanted) ? !isnan(value) : value != wanted)
                fail_test("3 * %#x gives %a, not %a", i, value, wanted);
        }
    }
}

/* ---- cuDNN ---- */

typedef struct convolution {
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t how;
} convolution;

static cudnnStatus_t forward(convolution c, cudnnConvolutionFwdAlgo_t algorithm, const void *x,
                             const void *w, void *y) {
    return cudnnConvolutionForward(gpu.cudnn, &one, c.x, x, c.w, w, c.how, algorithm, NULL, 0,
                                   &zero, c.y, y);
}

static convolution single_channel(int size, int window, int pad, int stride, int dilation) {
    convolution c = {image_descriptor(CUDNN_DATA_FLOAT, 1, size, size, 1), NULL,
                     filter_descriptor(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 1, window, window, 1),
                     convolution_descriptor(pad, stride, dilation)};
    int n, k, h, w;
    OK(cudnnGetConvolution2dForwardOutputDim(c.how, c.x, c.w, &n, &k, &h, &w));
    c.y = image_descriptor(CUDNN_DATA_FLOAT, n, h, w, k);
    return c;
}

static void test_convolution_windows(void **state) {
    float *x = TO_DEVICE(nine), *y = unwritten(4);
    OK(forward(single_channel(3, 2, 0, 1, 1), 0, x, x, y));
    ASSERT_FLOATS(y, 37, 47, 67, 77);
    OK(forward(single_channel(3, 2, 1, 2, 1), 0, x, x, y));
    ASSERT_FLOATS(y, 4, 18, 36, 77);
    convolution dilated = single_channel(3, 2, 0, 1, 2);
    OK(forward(dilated, 0, x, x, y));
    ASSERT_FLOATS(y, 64);
    OK(cudnnSetConvolution2dDescriptor(dilated.how, 0, 0, 1, 1, 2, 2, CUDNN_CONVOLUTION,
                                       CUDNN_DATA_FLOAT));
    OK(forward(dilated, 0, x, x, y));
    ASSERT_FLOATS(y, 36);
}

static void test_filter_layouts_and_groups(void **state) {
    float *x = TO_DEVICE(nine), *y = unwritten(2);
    convolution c = {image_descriptor(CUDNN_DATA_FLOAT, 1, 1, 2, 4),
                     image_descriptor(CUDNN_DATA_FLOAT, 1, 1, 1, 2),
                     filter_descriptor(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 2, 1, 2, 2),
                     convolution_descriptor(0, 1, 1)};
    OK(cudnnSetConvolutionGroupCount(c.how, 2));
    OK(forward(c, 0, x, x, y));
    ASSERT_FLOATS(y, 1 * 1 + 2 * 2 + 5 * 3 + 6 * 4, 3 * 5 + 4 * 6 + 7 * 7 + 8 * 8);
    c.w = filter_descriptor(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 2, 1, 2, 2);
    OK(forward(c, 0, x, x, y));
    ASSERT_FLOATS(y, 1 * 1 + 5 * 2 + 2 * 3 + 6 * 4, 3 * 5 + 7 * 6 + 4 * 7 + 8 * 8);
}

static void test_cudnn_uses_tf32_unless_told_not_to(void **state) {
    float *x = TO_DEVICE((float[]){1 + 0x1p-20F}), *w = TO_DEVICE(nine), *y = unwritten(1);
    convolution c = single_channel(1, 1, 0, 1, 1);
    OK(forward(c, 0, x, w, y));
    ASSERT_FLOATS(y, 1);
    OK(cudnnSetConvolutionMathType(c.how, CUDNN_FMA_MATH));
    OK(forward(c, 0, x, w, y));
    ASSERT_FLOATS(y, 1 + 0x1p-20F);
}

static void test_cudnn_refusals(void **state) {
    float *x = TO_DEVICE(nine), *y = unwritten(9);
    convolution c = single_channel(1, 1, 0, 1, 1);
    assert_int_equal(forward(c, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, x, x, y), 3000);
    cudnnConvolutionFwdAlgoPerf_t ranking[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count;
    OK(cudnnGetConvolutionForwardAlgorithm_v7(gpu.cudnn, c.x, c.w, c.how, c.y, COUNT(ranking),
                                              &count, ranking));
    assert_int_equal(count, COUNT(ranking));
    for (int i = 0; i < count; i++)
        assert_int_equal(ranking[i].status, i < 2 ? 0 : 3000);

    c.x = c.y = image_descriptor(CUDNN_DATA_DOUBLE, 1, 1, 1, 1);
    c.w = filter_descriptor(CUDNN_DATA_DOUBLE, CUDNN_TENSOR_NCHW, 1, 1, 1, 1);
    assert_int_equal(forward(c, 0, x, x, y), 3000); /* f64, summed in f32 */
    assert_int_equal(cudnnSetTensor4dDescriptor(c.x, CUDNN_TENSOR_NHWC, CUDNN_DATA_FLOAT, 1 << 16,
                                                1 << 15, 1, 1),
                     3000);
}

/* The supported algorithms for a 3 x 3 window on 16 channels, in their order of rank. A T marks one
 * on tensor cores, and a plus one that needs a workspace. */
static const char *ranking_for(cudnnDataType_t type, cudnnTensorFormat_t format, int stride) {
    static char text[64];
    int side = (8 - 1) / stride + 1;
    convolution c = {image_descriptor(type, 2, 8, 8, 16), image_descriptor(type, 2, side, side, 16),
                     filter_descriptor(type, format, 16, 3, 3, 16),
                     convolution_descriptor(1, stride, 1)};
    OK(cudnnSetConvolutionMathType(c.how, type == CUDNN_DATA_FLOAT ? CUDNN_FMA_MATH
                                                                   : CUDNN_TENSOR_OP_MATH));
    cudnnConvolutionFwdAlgoPerf_t ranking[10];
    int count;
    OK(cudnnGetConvolutionForwardAlgorithm_v7(gpu.cudnn, c.x, c.w, c.how, c.y, COUNT(ranking),
                                              &count, ranking));
    text[0] = 0;
    for (int i = 0; i < count && !ranking[i].status; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), " %d%s%s", ranking[i].algo,
                 ranking[i].mathType == CUDNN_TENSOR_OP_MATH ? "T" : "",
                 ranking[i].memory ? "+" : "");
    return text;
}

/* These are the rankings of cuDNN 9.14 on an H100. */
static void test_algorithms_are_ranked_as_on_the_card(void **state) {
    assert_string_equal(ranking_for(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 1), " 1 0");
    assert_string_equal(ranking_for(CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, 1), " 1T+ 1+ 0");
    assert_string_equal(ranking_for(CUDNN_DATA_BFLOAT16, CUDNN_TENSOR_NHWC, 1), " 1T 1 0");
    assert_string_equal(ranking_for(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1), " 1+ 0 2 7+");
    assert_string_equal(ranking_for(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 2), " 1+ 0 2");
}

static float *random_integers(uint64_t *seed, float *host, size_t count) {
    for (size_t i = 0; i < count; i++)
        host[i] = (float)random_between(seed, -4, 4);
    return device_copy(host, count * sizeof *host);
}

static int64_t dot(const float *host, const void *device, size_t count) {
    float other[256];
    fetch(other, device, count * sizeof *other);
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (int64_t)(host[i] * other[i]);
    return sum;
}

/* A convolution is linear in each operand, so <dy, y> = <dx, x> = <dw, w>. */
static void test_convolution_gradients_are_adjoint(void **state) {
    convolution c = {image_descriptor(CUDNN_DATA_FLOAT, 2, 5, 6, 4),
                     image_descriptor(CUDNN_DATA_FLOAT, 2, 3, 2, 6),
                     filter_descriptor(CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, 6, 2, 3, 2),
                     convolution_descriptor(1, 2, 2)};
    OK(cudnnSetConvolutionGroupCount(c.how, 2));
    uint64_t seed = 1;
    float x[240], w[72], dy[72], *out = unwritten(COUNT(x));
    float *on_x = random_integers(&seed, x, COUNT(x)), *on_w = random_integers(&seed, w, COUNT(w));
    float *on_dy = random_integers(&seed, dy, COUNT(dy));
    OK(forward(c, 0, on_x, on_w, out));
    int64_t wanted = dot(dy, out, COUNT(dy));
    require(wanted != 0);
    OK(cudnnConvolutionBackwardData(gpu.cudnn, &one, c.w, on_w, c.y, on_dy, c.how, 0, NULL, 0,
                                    &zero, c.x, out));
    assert_int_equal(dot(x, out, COUNT(x)), wanted);
    OK(cudnnConvolutionBackwardFilter(gpu.cudnn, &one, c.x, on_x, c.y, on_dy, c.how, 0, NULL, 0,
                                      &zero, c.w, out));
    assert_int_equal(dot(w, out, COUNT(w)), wanted);
}

/* Windows of 2 with a stride of 2 and padding of 1, over 3 x 3. Returns y, and the gradient. */
static float *pool(cudnnPoolingMode_t mode, const float image[9], float **dx) {
    cudnnTensorDescriptor_t from = image_descriptor(CUDNN_DATA_FLOAT, 1, 3, 3, 1);
    cudnnTensorDescriptor_t to = image_descriptor(CUDNN_DATA_FLOAT, 1, 2, 2, 1);
    cudnnPoolingDescriptor_t how = pooling_descriptor(mode, 2, 1, 2);
    float *x = device_copy(image, sizeof nine), *y = unwritten(4);
    *dx = unwritten(9);
    OK(cudnnPoolingForward(gpu.cudnn, how, &one, from, x, &zero, to, y));
    OK(cudnnPoolingBackward(gpu.cudnn, how, &one, to, y, to, TO_DEVICE(nine), from, x, &zero, from,
                            *dx));
    return y;
}

static void test_pooling(void **state) {
    float *dx, *y = pool(CUDNN_POOLING_MAX, nine, &dx);
    ASSERT_FLOATS(y, 1, 3, 7, 9);
    ASSERT_FLOATS(dx, 1, 0, 2, 0, 0, 0, 3, 0, 4);
    y = pool(CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING, nine, &dx);
    ASSERT_FLOATS(y, 1, 2.5F, 5.5F, 7);
    ASSERT_FLOATS(dx, 1, 1, 1, 1.5F, 1, 1, 1.5F, 1, 1);
    y = pool(CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING, nine, &dx);
    ASSERT_FLOATS(y, 0.25F, 1.25F, 2.75F, 7);

    float edges[2];
    fetch(edges, pool(CUDNN_POOLING_MAX, (float[9]){-INFINITY, NAN, 1}, &dx), sizeof edges);
    require(edges[0] == -FLT_MAX && isnan(edges[1]));
    /* The gradient goes to the first NaN of a window, and nowhere from minus infinity. */
    pool(CUDNN_POOLING_MAX, (float[9]){-INFINITY, NAN, NAN}, &dx);
    ASSERT_FLOATS(dx, 0, 2, 0);
}

static void test_transform_follows_strides(void **state) {
    cudnnTensorDescriptor_t rows = image_descriptor(CUDNN_DATA_FLOAT, 1, 2, 3, 1);
    cudnnTensorDescriptor_t columns = image_descriptor(CUDNN_DATA_FLOAT, 1, 2, 3, 1);
    OK(cudnnSetTensor4dDescriptorEx(columns, CUDNN_DATA_FLOAT, 1, 1, 2, 3, 9, 1, 1, 3));
    float *y = TO_DEVICE((float[9]){0});
    OK(cudnnTransformTensor(gpu.cudnn, &one, rows, TO_DEVICE(nine), &zero, columns, y));
    ASSERT_FLOATS(y, 1, 4, 0, 2, 5, 0, 3, 6, 0);
}

/* ---- cuRAND ---- */

/* The values are those of cuRAND 10.4's host generator. */
static void test_philox(void **state) {
    void *out = unwritten(4);
    uint32_t words[4];
    OK(curandGenerate(gpu.curand, out, 1));
    OK(curandGenerate(gpu.curand, (unsigned *)out + 1, 3));
    fetch(words, out, sizeof words);
    assert_memory_equal(words, ((uint32_t[]){0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}),
                        sizeof words);
    OK(curandSetPseudoRandomGeneratorSeed(gpu.curand, 0x123456789abcdefULL));
    OK(curandSetGeneratorOffset(gpu.curand, (1ULL << 52) + 1000006));
    OK(curandGenerateUniform(gpu.curand, out, 4));
    ASSERT_FLOATS(out, 0x1.e51becp-1F, 0x1.03f6b8p-1F, 0x1.b064dcp-3F, 0x1.24f6fap-2F);
    float normals[4], wanted[4] = {-1.5166943F, -0.6193041F, 0.6508043F, -0.0969152F};
    OK(curandGenerateNormal(gpu.curand, out, 4, 1, 2));
    fetch(normals, out, sizeof normals);
    for (int i = 0; i < 4; i++)
        require(fabsf(normals[i] - wanted[i]) < 1e-5F);
}

/* Philox4x32-10, with a thread for each block of four words, and cuRAND's Box-Muller transform. */
/* clang-format off */
static const char normals_source[] = CUDA(
    __device__ void box_muller(unsigned first, unsigned second, float *out) {
        const float unit = 2.3283064e-10f;
        const float turn = unit * 6.2831855f;
        float radius = sqrtf(-2.0f * logf(fmaf(first, unit, unit / 2)));
        float sine, cosine;
        __sincosf(__fmaf_rn(second, turn, turn / 2), &sine, &cosine);
        out[0] = sine * radius;
        out[1] = cosine * radius;
    }
    extern "C" __global__ void normals(float *out, void *, int seed) {
        unsigned block = blockIdx.x * blockDim.x + threadIdx.x;
        unsigned x[4] = {0, 0, block, 0};
        for (unsigned round = 0; round < 10; round++) {
            unsigned high = __umulhi(0xD2511F53U, x[0]);
            unsigned low = 0xD2511F53U * x[0];
            x[0] = __umulhi(0xCD9E8D57U, x[2]) ^ x[1] ^ (seed + round * 0x9E3779B9U);
            x[1] = 0xCD9E8D57U * x[2];
            x[2] = high ^ x[3] ^ round * 0xBB67AE85U;
            x[3] = low;
        }
        box_muller(x[0], x[1], out + 4 * block);
        box_muller(x[2], x[3], out + 4 * block + 2);
    }
);
/* clang-format on */

static void test_a_kernel_can_give_the_normals_of_curand(void **state) {
    enum { BLOCKS = 64, THREADS = 64, ALL = 4 * BLOCKS * THREADS, SEED = 7 };
    static float from_kernel[ALL], from_curand[ALL];
    float *out = unwritten(ALL);
    launch(normals_source, "normals", BLOCKS, THREADS, out, NULL, SEED);
    fetch(from_kernel, out, sizeof from_kernel);
    OK(curandSetPseudoRandomGeneratorSeed(gpu.curand, SEED));
    OK(curandGenerateNormal(gpu.curand, out, 7, 0, 1));
    OK(curandGenerateNormal(gpu.curand, out + 7, ALL - 7, 0, 1));
    fetch(from_curand, out, sizeof from_curand);
    assert_memory_equal(from_kernel, from_curand, sizeof from_curand);
    /* An H100 gave these, to five places. */
    const float first[] = {-0.30485F, 0.00029F, 1.06787F, 1.78876F};
    for (size_t i = 0; i < COUNT(first); i++)
        require(fabsf(from_curand[i] - first[i]) < 1e-5F);
}

/* ---- Kernels ---- */

/* clang-format off */
static const char reduction[] = CUDA(
    namespace nested {
    template <class T> __device__ T warp_sum(T value) {
        for (int step = 16; step > 0; step /= 2) value += __shfl_down_sync(~0U, value, step);
        return value;
    }
    extern "C" __global__ void __launch_bounds__(32 * 3) sum(const float *x, float *y, int n) {
        __shared__ float partial[3];
        const char *distraction = "__global__ }";
        float own = distraction[0] == '}';
        for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
            own += x[i];
        own = warp_sum(own);
        if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = own;
        int first_lanes = __syncthreads_count(threadIdx.x % warpSize == 0);
        unsigned odd = __ballot_sync(~0U, threadIdx.x % 2);
        if (threadIdx.x < first_lanes && odd == 0xaaaaaaaa) atomicAdd(y, partial[threadIdx.x]);
    }
    }
);
/* clang-format on */

static void test_threads_work_together(void **state) {
    float x[1000], *y = TO_DEVICE((float[]){0});
    for (size_t i = 0; i < COUNT(x); i++)
        x[i] = (float)i;
    launch(reduction, "sum", 2, 96, TO_DEVICE(x), y, COUNT(x));
    ASSERT_FLOATS(y, 499500);
}

static void test_modules_keep_their_shared_memory_apart(void **state) {
    CUmodule modules[2];
    float *x = TO_DEVICE(nine), *y = unwritten(1);
    for (int i = 0; i < 2; i++) {
        char source[256];
        snprintf(source, sizeof source,
                 "__device__ __forceinline__ float &cell() { __shared__ float one; return one; }\n"
                 "extern \"C\" __global__ void add(float *x, float *y, int) {\n"
                 "    cell() = *x; __syncthreads(); *y = cell() + %d; }",
                 i);
        gpu.module = NULL;
        launch(source, "add", 1, 1, x, y, 0);
        ASSERT_FLOATS(y, 1.0F + (float)i);
        modules[i] = gpu.module;
    }
    OK(cuModuleUnload(modules[0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        program_test(test_products_are_column_major),
        program_test(test_cublas_uses_tf32_only_when_asked),
        program_test(test_cublas_refuses_other_type_pairs),
        program_test(test_half_formats),
        program_test(test_convolution_windows),
        program_test(test_filter_layouts_and_groups),
        program_test(test_cudnn_uses_tf32_unless_told_not_to),
        program_test(test_cudnn_refusals),
        program_test(test_algorithms_are_ranked_as_on_the_card),
        program_test(test_convolution_gradients_are_adjoint),
        program_test(test_pooling),
        program_test(test_transform_follows_strides),
        program_test(test_philox),
        program_test(test_a_kernel_can_give_the_normals_of_curand),
        program_test(test_threads_work_together),
        program_test(test_modules_keep_their_shared_memory_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
