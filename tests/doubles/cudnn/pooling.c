/* The double of cuDNN: pooling, its gradient, and copies between layouts. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/cudnn/cudnn_double.h"
#include "tests/doubles/release.h"

/* ---- Copies ---- */

typedef struct transform {
    dbl_array x, y;
    double alpha, beta;
} transform;

static void run_transform(void *arguments) {
    const transform *work = arguments;
    double *values = dbl_array_load(&work->x, DBL_F64);
    dbl_array_blend(&work->y, work->alpha, values, work->beta, "cudnn");
    free(values);
}

cudnnStatus_t cudnnTransformTensor(cudnnHandle_t handle, const void *alpha,
                                   cudnnTensorDescriptor_t xDesc, const void *x, const void *beta,
                                   cudnnTensorDescriptor_t yDesc, void *y) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_EXECUTION_FAILED);
    if (dnn_ready(handle))
        return dnn_ready(handle);
    transform work = {.x = dnn_tensor_of(xDesc, "x", x), .y = dnn_tensor_of(yDesc, "y", y)};
    dnn_require_alike(&work.x, &work.y);
    if (!dnn_has_type(work.x.type))
        return dnn_status(CUDNN_STATUS_NOT_SUPPORTED);
    work.alpha = dnn_scalar(work.y.type, alpha);
    work.beta = dnn_scalar(work.y.type, beta);
    dbl_array_check(&work.x, dbl_type_size(work.x.type));
    dbl_array_check(&work.y, dbl_type_size(work.y.type));
    dbl_array_check_apart(&work.y, &work.x);
    return dnn_submit(handle, 1, run_transform, &work, sizeof work);
}

/* ---- Pooling ---- */

typedef struct pool {
    dnn_pooling how;
    dbl_array x, y, dx, dy; /* the last two only for the gradient */
    double alpha, beta;
} pool;

/* What the window of one element of y holds. */
typedef struct summary {
    double sum, largest;
    int64_t largest_at; /* in x, or -1 */
    int count;
} summary;

static bool takes_maximum(const pool *work) {
    return work->how.mode == CUDNN_POOLING_MAX || work->how.mode == CUDNN_POOLING_MAX_DETERMINISTIC;
}

static int tap_count(const pool *work) {
    return work->how.window.size[0] * work->how.window.size[1];
}

/* The index in x of that tap for element `index` of y, or -1. */
static int64_t source_of(const pool *work, int64_t index, int tap) {
    int64_t channels = work->x.dims[C];
    int64_t pixel = dnn_source_pixel(&work->how.window, &work->x, &work->y, index / channels, tap);
    return pixel < 0 ? -1 : pixel * channels + index % channels;
}

/* How many cells of the window of element `index` of y lie in the image or in its padding. */
static int padded_count(const pool *work, int64_t index) {
    const dnn_window *window = &work->how.window;
    int64_t pixel = index / work->y.dims[C];
    const int64_t at[2] = {pixel / work->y.dims[W] % work->y.dims[H], pixel % work->y.dims[W]};
    int count = 1;
    for (int axis = 0; axis < 2; axis++) {
        int64_t room =
            work->x.dims[H + axis] + 2 * window->pad[axis] - at[axis] * window->stride[axis];
        count *= (int)fmax(0, fmin((double)room, window->size[axis]));
    }
    return count;
}

/* The real maximum starts from the lowest finite number, so it never gives minus infinity. */
static summary summarize(const pool *work, const double *x, int64_t index) {
    summary found = {.largest = -dbl_type_max(work->x.type), .largest_at = -1};
    for (int tap = 0; tap < tap_count(work); tap++) {
        int64_t at = source_of(work, index, tap);
        if (at < 0)
            continue;
        found.count++;
        found.sum = dbl_round(work->x.type == DBL_F64 ? DBL_F64 : DBL_F32, found.sum + x[at]);
        bool is_first_nan = isnan(x[at]) && !isnan(found.largest);
        if (x[at] > found.largest || (is_first_nan && work->how.propagates_nan)) {
            found.largest = x[at];
            found.largest_at = at;
        }
    }
    if (work->how.mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING)
        found.count = padded_count(work, index);
    return found;
}

static void run_forward(void *arguments) {
    const pool *work = arguments;
    size_t count = dbl_array_count(&work->y);
    double *x = dbl_array_load(&work->x, DBL_F64), *y = dbl_allocate(count * sizeof *y);
    for (size_t i = 0; i < count; i++) {
        summary found = summarize(work, x, (int64_t)i);
        y[i] = takes_maximum(work) ? found.largest : found.sum / found.count;
    }
    dbl_array_blend(&work->y, work->alpha, y, work->beta, "cudnn");
    free(x);
    free(y);
}

static void run_backward(void *arguments) {
    const pool *work = arguments;
    size_t bytes = dbl_array_count(&work->x) * sizeof(double);
    bool maximum = takes_maximum(work);
    double *x = maximum ? dbl_array_load(&work->x, DBL_F64) : dbl_allocate(bytes);
    double *y = maximum ? dbl_array_load(&work->y, DBL_F64) : NULL;
    double *dy = dbl_array_load(&work->dy, DBL_F64), *dx = dbl_allocate(bytes);
    for (int64_t i = 0; i < (int64_t)dbl_array_count(&work->y); i++) {
        summary found = summarize(work, x, i);
        /* The real one finds the maximum by comparing with y, so a wrong y loses the gradient. */
        if (maximum && found.largest_at >= 0 &&
            (found.largest == y[i] || (isnan(found.largest) && isnan(y[i]))))
            dx[found.largest_at] += dy[i];
        for (int tap = 0; !maximum && tap < tap_count(work); tap++)
            if (source_of(work, i, tap) >= 0)
                dx[source_of(work, i, tap)] += dy[i] / found.count;
    }
    dbl_array_blend(&work->dx, work->alpha, dx, work->beta, "cudnn");
    free(x);
    free(y);
    free(dy);
    free(dx);
}

/* cuDNN 9 took any batch, padding and window on an H100. Version 8 has not been tried, so it keeps
 * cautious limits. */
static bool is_within_limits(const pool *work) {
    const dnn_window *window = &work->how.window;
    if (dbl_own.cudnn[0] >= 9)
        return true;
    dnn_output_size(window, &work->x, 0);
    dnn_output_size(window, &work->x, 1);
    return work->x.dims[N] <= UINT16_MAX && window->pad[0] < window->size[0] &&
           window->pad[1] < window->size[1];
}

/* y may have more or fewer rows and columns than advised. Cells past the image are left out. */
static cudnnStatus_t check_pool(cudnnHandle_t handle, pool *work, const void *alpha,
                                const void *beta) {
    if (dnn_ready(handle))
        return dnn_ready(handle);
    const dbl_array *x = &work->x, *y = &work->y;
    DNN_REQUIRE(x->type == y->type && x->dims[N] == y->dims[N] && x->dims[C] == y->dims[C],
                "x and y differ in type, batch or channels");
    work->alpha = dnn_scalar(x->type, alpha);
    work->beta = dnn_scalar(x->type, beta);
    bool supported = dnn_has_type(x->type) && is_within_limits(work);
    return dnn_status(supported ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED);
}

static void check_operands(const dbl_array *output, const dbl_array *input) {
    dbl_array_check(input, dbl_type_size(input->type));
    dbl_array_check(output, dbl_type_size(output->type));
    dbl_array_check_apart(output, input);
}

cudnnStatus_t cudnnGetPooling2dForwardOutputDim(cudnnPoolingDescriptor_t poolingDesc,
                                                cudnnTensorDescriptor_t inputTensorDesc, int *n,
                                                int *c, int *h, int *w) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_INTERNAL_ERROR);
    dnn_window window = dnn_pooling_of(poolingDesc).window;
    dbl_array x = dnn_tensor_of(inputTensorDesc, "x", NULL);
    *n = (int)x.dims[N];
    *c = (int)x.dims[C];
    *h = dnn_output_size(&window, &x, 0);
    *w = dnn_output_size(&window, &x, 1);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc,
                                  const void *alpha, cudnnTensorDescriptor_t xDesc, const void *x,
                                  const void *beta, cudnnTensorDescriptor_t yDesc, void *y) {
    DNN_CALL(DNN_OPS, CUDNN_STATUS_EXECUTION_FAILED);
    pool work = {.how = dnn_pooling_of(poolingDesc),
                 .x = dnn_tensor_of(xDesc, "x", x),
                 .y = dnn_tensor_of(yDesc, "y", y)};
    cudnnStatus_t status = check_pool(handle, &work, alpha, beta);
    if (status)
        return status;
    check_operands(&work.y, &work.x);
    return dnn_submit(handle, 1, run_forward, &work, sizeof work);
}

static void require_same_layout(const dbl_array *a, const dbl_array *b) {
    dnn_require_alike(a, b);
    DNN_REQUIRE(memcmp(a->strides, b->strides, sizeof a->strides) == 0,
                "%s and %s differ in strides", a->name, b->name);
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc,
                                   const void *alpha, cudnnTensorDescriptor_t yDesc, const void *y,
                                   cudnnTensorDescriptor_t dyDesc, const void *dy,
                                   cudnnTensorDescriptor_t xDesc, const void *x, const void *beta,
                                   cudnnTensorDescriptor_t dxDesc, void *dx) {
    DNN_CALL(DNN_OPS_TRAIN, CUDNN_STATUS_EXECUTION_FAILED);
    pool work = {.how = dnn_pooling_of(poolingDesc),
                 .dx = dnn_tensor_of(dxDesc, "dx", dx),
                 .dy = dnn_tensor_of(dyDesc, "dy", dy)};
    /* An average needs neither x nor y, which may then be NULL, descriptors and all. */
    bool maximum = takes_maximum(&work);
    work.x = dnn_tensor_of(xDesc || maximum ? xDesc : dxDesc, "x", x);
    work.y = dnn_tensor_of(yDesc || maximum ? yDesc : dyDesc, "y", y);
    require_same_layout(&work.x, &work.dx);
    require_same_layout(&work.y, &work.dy);
    cudnnStatus_t status = check_pool(handle, &work, alpha, beta);
    if (status)
        return status;
    check_operands(&work.dx, &work.dy);
    if (maximum)
        check_operands(&work.dx, &work.x);
    if (maximum)
        check_operands(&work.dx, &work.y);
    return dnn_submit(handle, 1, run_backward, &work, sizeof work);
}
