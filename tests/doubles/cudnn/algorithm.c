/* The double of cuDNN: tables of which convolution algorithms support a problem, which need a
 * workspace, and how they rank. They follow cuDNN 9.14 on an H100, which was asked about small
 * convolutions of nine shapes, in each type and layout. */
#include "tests/doubles/cudnn/convolution.h"

/* ---- Support ---- */

typedef enum method { GEMM, FFT, TILED_FFT, WINOGRAD } method;

enum {
    NHWC_FILTER = 1, /* it takes an NHWC filter as well as an NCHW one */
    UNDILATED = 2,
    VARIES = 4,       /* it is not deterministic */
    TENSOR_CORES = 8, /* it is ranked twice when tensor cores are allowed: with and without them */
};

/* They are in their usual order of rank. Those that are left out were never supported. */
static const struct algorithm {
    dnn_pass pass;
    int number;
    method method;
    unsigned traits;
} algorithms[] = {
    {FORWARD, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, GEMM, NHWC_FILTER | TENSOR_CORES},
    {FORWARD, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, GEMM, NHWC_FILTER},
    {FORWARD, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, GEMM, 0},
    {FORWARD, CUDNN_CONVOLUTION_FWD_ALGO_FFT, FFT, UNDILATED},
    {FORWARD, CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING, TILED_FFT, UNDILATED},
    {FORWARD, CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, WINOGRAD, UNDILATED | TENSOR_CORES},
    {BACKWARD_DATA, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, GEMM, NHWC_FILTER | TENSOR_CORES},
    {BACKWARD_DATA, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, GEMM, NHWC_FILTER | VARIES},
    {BACKWARD_DATA, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, TILED_FFT, UNDILATED},
    {BACKWARD_DATA, CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, FFT, UNDILATED},
    {BACKWARD_DATA, CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED, WINOGRAD,
     UNDILATED | TENSOR_CORES},
    {BACKWARD_FILTER, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, GEMM, NHWC_FILTER | TENSOR_CORES},
    {BACKWARD_FILTER, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, GEMM, NHWC_FILTER | VARIES},
    {BACKWARD_FILTER, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, GEMM, UNDILATED | VARIES},
    {BACKWARD_FILTER, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED, WINOGRAD,
     UNDILATED | TENSOR_CORES},
    {BACKWARD_FILTER, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, FFT, UNDILATED},
};

static const int algorithm_counts[] = {[BACKWARD_DATA] = CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                       [BACKWARD_FILTER] = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT,
                                       [FORWARD] = CUDNN_CONVOLUTION_FWD_ALGO_COUNT};

/* Returns NULL for an algorithm that is not in the table. */
static const struct algorithm *find_algorithm(dnn_pass pass, int number) {
    DBL_REQUIRE(number >= 0 && number < algorithm_counts[pass], "unknown algorithm %d", number);
    for (size_t i = 0; i < DBL_COUNT(algorithms); i++)
        if (algorithms[i].pass == pass && algorithms[i].number == number)
            return &algorithms[i];
    return NULL;
}

bool dnn_algorithm_is_exact(dnn_pass pass, int algorithm) {
    const struct algorithm *row = find_algorithm(pass, algorithm);
    return row && row->method == GEMM;
}

static bool both_are(const int pair[2], int value) {
    return pair[0] == value && pair[1] == value;
}

static bool suits_layouts(const dnn_problem *problem, const struct algorithm *row) {
    cudnnTensorFormat_t format = problem->filter_format;
    bool image_matches = dnn_is_packed(&problem->operands[IMAGE], format);
    bool both_match = image_matches && dnn_is_packed(&problem->operands[RESULT], format);
    if (format == CUDNN_TENSOR_NHWC && !(row->traits & NHWC_FILTER))
        return false;
    if (format == CUDNN_TENSOR_NHWC && problem->pass == FORWARD)
        return image_matches;
    if (format == CUDNN_TENSOR_NHWC)
        return both_match && problem->operands[IMAGE].type != DBL_F64;
    if (row->method == FFT || row->method == TILED_FFT || problem->pass == BACKWARD_DATA)
        return both_match;
    return problem->pass == FORWARD || image_matches;
}

static bool suits_method(const dnn_problem *problem, method kind) {
    const dnn_window *window = &problem->how.window;
    dbl_type type = problem->operands[IMAGE].type;
    bool is_unstrided = both_are(window->stride, 1);
    bool suits_fft = (type == DBL_F16 || type == DBL_F32) && window->pad[0] < window->size[0] &&
                     window->pad[1] < window->size[1];
    switch (kind) {
    case FFT:
        return suits_fft && is_unstrided;
    case TILED_FFT:
        return suits_fft || (type == DBL_F64 && both_are(window->size, 1));
    case WINOGRAD:
        return type != DBL_F64 && is_unstrided &&
               (both_are(window->size, 3) || both_are(window->size, 5));
    default:
        return true;
    }
}

static bool suits(const dnn_problem *problem, const struct algorithm *row) {
    dbl_type type = problem->operands[IMAGE].type;
    if (!dnn_has_type(type) || problem->how.compute != (type == DBL_F64 ? DBL_F64 : DBL_F32))
        return false;
    if (row->traits & UNDILATED && !both_are(problem->how.window.dilation, 1))
        return false;
    return suits_layouts(problem, row) && suits_method(problem, row->method);
}

/* ---- Workspaces ---- */

/* Each problem is taken to behave like the nearest of the shapes that the card was asked about. */
enum {
    PLAIN = 1,
    POINTWISE = 2,
    STRIDED = 4,
    DILATED = 8,
    GROUPED = 16,
    DEPTHWISE = 32,
    ODD_CHANNELS = 64,
    ONE_CHANNEL = 128,
    WINDOWED = PLAIN | STRIDED | DILATED,
    DENSE = WINDOWED | POINTWISE,
    NARROW = ODD_CHANNELS | ONE_CHANNEL,
};

static unsigned shape_of(const dnn_problem *problem) {
    const dnn_window *window = &problem->how.window;
    int64_t inputs = problem->operands[FILTER].dims[C];
    if (problem->how.groups > 1)
        return inputs == 1 ? DEPTHWISE : GROUPED;
    if (inputs % 4)
        return inputs == 1 ? ONE_CHANNEL : ODD_CHANNELS;
    if (!both_are(window->dilation, 1))
        return DILATED;
    if (!both_are(window->stride, 1))
        return STRIDED;
    return both_are(window->size, 1) ? POINTWISE : PLAIN;
}

/* For each type, the shapes for which a GEMM algorithm needs a workspace. */
static const struct workspace_rule {
    dnn_pass pass;
    int number;
    cudnnTensorFormat_t filter_format;
    unsigned shapes[DBL_F64 + 1];
} workspace_rules[] = {
    /* clang-format off */
    {FORWARD, 1, CUDNN_TENSOR_NHWC,
     {[DBL_F16] = DENSE | GROUPED | ONE_CHANNEL, [DBL_BF16] = GROUPED,
      [DBL_F32] = DILATED, [DBL_F64] = WINDOWED | NARROW}},
    {FORWARD, 1, CUDNN_TENSOR_NCHW,
     {[DBL_F16] = DENSE | GROUPED, [DBL_BF16] = WINDOWED | GROUPED, [DBL_F32] = WINDOWED}},
    {FORWARD, 2, CUDNN_TENSOR_NCHW, {[DBL_F16] = DENSE, [DBL_BF16] = DENSE}},
    {BACKWARD_DATA, 1, CUDNN_TENSOR_NHWC,
     {[DBL_F16] = DEPTHWISE | NARROW, [DBL_BF16] = NARROW,
      [DBL_F32] = DENSE | GROUPED | ONE_CHANNEL}},
    {BACKWARD_DATA, 1, CUDNN_TENSOR_NCHW,
     {[DBL_F16] = PLAIN | DILATED | GROUPED | DEPTHWISE | NARROW,
      [DBL_BF16] = PLAIN | DILATED | GROUPED | NARROW, [DBL_F32] = GROUPED}},
    {BACKWARD_FILTER, 1, CUDNN_TENSOR_NCHW, {[DBL_F16] = POINTWISE, [DBL_BF16] = POINTWISE}},
    {BACKWARD_FILTER, 3, CUDNN_TENSOR_NCHW, {[DBL_F16] = POINTWISE, [DBL_BF16] = POINTWISE}},
    /* clang-format on */
};

static bool needs_workspace(const dnn_problem *problem, const struct algorithm *row) {
    for (size_t i = 0; i < DBL_COUNT(workspace_rules); i++) {
        const struct workspace_rule *rule = &workspace_rules[i];
        if (rule->pass == row->pass && rule->number == row->number &&
            rule->filter_format == problem->filter_format)
            return rule->shapes[problem->operands[IMAGE].type] & shape_of(problem);
    }
    return row->method != GEMM;
}

bool dnn_algorithm_supports(const dnn_problem *problem, int algorithm, size_t *out_workspace) {
    const struct algorithm *row = find_algorithm(problem->pass, algorithm);
    if (!row || !suits(problem, row))
        return false;
    /* The size is made up. It depends on the problem, so that a stale size is caught. */
    size_t bytes = dbl_array_bytes(&problem->operands[FILTER]) +
                   dbl_array_count(&problem->operands[RESULT]) + 1;
    *out_workspace = needs_workspace(problem, row) ? bytes : 0;
    return true;
}

/* ---- Ranking ---- */

/* Whether the entry with tensor cores comes before the one without. */
static bool prefers_tensor_cores(const dnn_problem *problem, const struct algorithm *row) {
    unsigned shape = shape_of(problem);
    if (row->method == WINOGRAD)
        return problem->pass != BACKWARD_DATA && shape != DEPTHWISE;
    if (problem->pass == BACKWARD_FILTER)
        return shape == POINTWISE && problem->filter_format == CUDNN_TENSOR_NCHW;
    return shape != DEPTHWISE && (problem->pass == BACKWARD_DATA || !(shape & NARROW));
}

/* Adds the algorithm's one or two entries at `out`, and returns their number. */
static int add_entries(const dnn_problem *problem, int number, cudnnConvolutionFwdAlgoPerf_t *out) {
    const struct algorithm *row = find_algorithm(problem->pass, number);
    cudnnMathType_t math = problem->how.math;
    out[0] = (cudnnConvolutionFwdAlgoPerf_t){
        .algo = number,
        .time = -1,
        .determinism = row && !(row->traits & VARIES),
        .mathType = math == CUDNN_FMA_MATH ? math : CUDNN_DEFAULT_MATH};
    if (!dnn_algorithm_supports(problem, number, &out[0].memory))
        out[0].status = dnn_status(CUDNN_STATUS_NOT_SUPPORTED);
    if (!row || !(row->traits & TENSOR_CORES) || math == out[0].mathType)
        return 1;
    out[1] = out[0];
    out[!prefers_tensor_cores(problem, row)].mathType = math;
    return 2;
}

int dnn_rank_algorithms(const dnn_problem *problem, int wanted,
                        cudnnConvolutionFwdAlgoPerf_t *results) {
    cudnnConvolutionFwdAlgoPerf_t all[2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    size_t bytes;
    for (size_t i = 0; i < DBL_COUNT(algorithms); i++)
        if (algorithms[i].pass == problem->pass && suits(problem, &algorithms[i]))
            count += add_entries(problem, algorithms[i].number, all + count);
    for (int number = 0; number < algorithm_counts[problem->pass]; number++)
        if (!dnn_algorithm_supports(problem, number, &bytes))
            count += add_entries(problem, number, all + count);
    for (int i = 0; i < count && i < wanted; i++)
        results[i] = all[i];
    return count < wanted ? count : wanted;
}
