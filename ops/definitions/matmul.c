/* The op matmul, which a source writes as `a @ b`. It lowers to one RN_MATMUL kernel.
 *
 * Take the product in relu(x @ w + b), with x: f32[n, 784] and w: f32[784, 128]. At load,
 * infer_matmul checks that the inner sizes agree, and gives [n, 128]. When a run feeds 32 rows,
 * lower_matmul emits a descriptor with m = 32, n = 128 and k = 784. The gradients are two more
 * products: dy @ w' for x, and x' @ dy for w.
 *
 * Transposes and broadcast batch axes become strides in the descriptor, so nothing is copied. */
#include "ops/definitions/matmul.h"

#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { A, B, TRANSPOSE_A, TRANSPOSE_B };

/* An operand seen as a batch of matrices, after any transpose. A vector is one row if it is A, and
 * one column if it is B. */
typedef struct operand {
    rn_shape batch;
    int64_t rows, columns;
    bool transposed, is_vector;
} operand;

static operand operand_of(const rn_call *call, int param) {
    const rn_shape *shape = rn_call_shape(call, param);
    if (shape->rank == 1)
        return (operand){.rows = param == A ? 1 : shape->dims[0],
                         .columns = param == A ? shape->dims[0] : 1,
                         .is_vector = true};
    bool transposed = call->args[TRANSPOSE_A + param].integer;
    int rank = shape->rank - 2;
    return (operand){rn_shape_reduce(shape, 3U << rank, false), shape->dims[rank + transposed],
                     shape->dims[rank + !transposed], transposed, false};
}

static rn_status infer_matmul(const rn_call *call, rn_shape *out) {
    RN_TRY(rn_check_rank(call, A, 1, RN_MAX_RANK));
    RN_TRY(rn_check_rank(call, B, 1, RN_MAX_RANK));
    operand left = operand_of(call, A), right = operand_of(call, B);
    if (!rn_dim_merge(&left.columns, right.rows))
        return rn_refuse("the inner sizes differ: %" PRId64 " columns meet %" PRId64 " rows",
                         left.columns, right.rows);
    *out = left.batch;
    rn_status status = rn_shape_broadcast(out, &right.batch);
    RN_TRY(rn_annotate(status, "in the batch axes"));
    if (!left.is_vector)
        out->dims[out->rank++] = left.rows;
    if (!right.is_vector)
        out->dims[out->rank++] = right.columns;
    return RN_OK;
}

static rn_view batch_view(const operand *side, const rn_shape *batch) {
    rn_view view = rn_view_broadcast(&side->batch, batch);
    for (int axis = 0; axis < batch->rank; axis++)
        view.strides[axis] *= side->rows * side->columns;
    return view;
}

static rn_matrix matrix_of(const operand *side, rn_view batches) {
    return (rn_matrix){batches, side->transposed ? side->rows : side->columns, side->transposed};
}

/* Against a single matrix, the whole batch is folded into the rows of one tall product. Other
 * batches keep their axes, along which the compiler may move transposes and cut tiles. */
static rn_matmul_desc describe_product(rn_builder *b, const operand *left, const operand *right) {
    rn_shape batch = left->batch;
    rn_builder_check(b, rn_shape_broadcast(&batch, &right->batch));
    rn_matmul_desc product = {.batch = batch,
                              .m = left->rows,
                              .n = right->columns,
                              .k = left->columns,
                              .a = matrix_of(left, batch_view(left, &batch)),
                              .b = matrix_of(right, batch_view(right, &batch))};
    if (rn_shape_count(&right->batch) == 1)
        rn_matmul_fold_batch(&product, INT64_MAX);
    else
        rn_matmul_simplify(&product);
    if (rn_shape_count(&product.batch) == 1)
        product.batch = (rn_shape){0};
    return product;
}

rn_matmul_desc rn_describe_matmul(rn_builder *b, const rn_call *call) {
    operand left = operand_of(call, A), right = operand_of(call, B);
    return describe_product(b, &left, &right);
}

static void lower_matmul(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    if (operand_of(call, A).columns == 0) {
        *out = rn_emit_fill(b, types, 0);
        return;
    }
    rn_kernel_desc desc = {
        .family = RN_MATMUL, .input_count = 2, .matmul = rn_describe_matmul(b, call)};
    const rn_value *inputs[] = {rn_call_tensor(call, A), rn_call_tensor(call, B)};
    *out = rn_emit_one(b, desc, inputs, types);
}

/* ---- Gradients ---- */

static const rn_value *as_matrices(rn_builder *b, const rn_value *x, rn_shape batch, int64_t rows,
                                   int64_t columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return rn_alias(b, x, &batch);
}

/* Gives an operand before its transpose, with the missing axis added if it is a vector. */
static const rn_value *untransposed(rn_builder *b, const rn_call *call, int param,
                                    const operand *side) {
    const rn_value *x = rn_call_tensor(call, param);
    if (side->transposed)
        return as_matrices(b, x, side->batch, side->columns, side->rows);
    return as_matrices(b, x, side->batch, side->rows, side->columns);
}

/* The gradient is dy @ B' for A, and A' @ dy for B. For a transposed operand it is the transpose of
 * that. */
static const rn_value *operand_gradient(rn_builder *b, const rn_call *call, int param,
                                        const rn_value *dy, const rn_type *type) {
    operand left = operand_of(call, A), right = operand_of(call, B);
    /* If the batch folds into one tall product, that product also sums B's gradient over it. */
    rn_matmul_desc folded = describe_product(b, &left, &right);
    if (right.batch.rank == 0 && folded.batch.rank == 0) {
        left.rows = folded.m;
        left.batch = (rn_shape){0};
    }
    rn_shape batch = left.batch;
    rn_builder_check(b, rn_shape_broadcast(&batch, &right.batch));
    const operand *own = param == A ? &left : &right, *other = param == A ? &right : &left;
    const rn_value *x = untransposed(b, call, param == A ? B : A, other);
    dy = as_matrices(b, dy, batch, left.rows, right.columns);
    rn_term flip_dy = RN_FLAG(own->transposed),
            flip_x = RN_FLAG(other->transposed == own->transposed);
    const rn_value *product = (param == A) != own->transposed
                                  ? RN_CALL(b, matmul, RN_VAL(dy), RN_VAL(x), flip_dy, flip_x)
                                  : RN_CALL(b, matmul, RN_VAL(x), RN_VAL(dy), flip_x, flip_dy);
    return rn_alias(b, RN_BINARY(b, sum_like, product, untransposed(b, call, param, own)),
                    &type->shape);
}

static const rn_value *gradient_of_a(rn_builder *b, const rn_call *call, const rn_value *dy,
                                     const rn_type *type) {
    return operand_gradient(b, call, A, dy, type);
}

static const rn_value *gradient_of_b(rn_builder *b, const rn_call *call, const rn_value *dy,
                                     const rn_type *type) {
    return operand_gradient(b, call, B, dy, type);
}

#define FACTORS(a_flags, b_flags)                                               \
    {.name = "a",                                                               \
     .kind = RN_PARAM_TENSOR,                                                   \
     .dtypes = RN_NUMBERS,                                                      \
     .flags = (a_flags),                                                        \
     .alias = "x"},                                                             \
        {.name = "b",                                                           \
         .kind = RN_PARAM_TENSOR,                                               \
         .dtypes = RN_NUMBERS,                                                  \
         .flags = (b_flags),                                                    \
         .alias = "y"},                                                         \
        {.name = "transpose_a",                                                 \
         .kind = RN_PARAM_FLAG,                                                 \
         .default_value = "false",                                              \
         .alias = "adjoint_a"},                                                 \
    {                                                                           \
        .name = "transpose_b", .kind = RN_PARAM_FLAG, .default_value = "false", \
        .alias = "adjoint_b"                                                    \
    }

static const rn_adjoint matmul_adjoints[] = {
    RN_ADJOINT(matmul, "_grad_a", A, gradient_of_a, FACTORS(RN_SHAPE_ONLY, 0)),
    RN_ADJOINT(matmul, "_grad_b", B, gradient_of_b, FACTORS(0, RN_SHAPE_ONLY)),
};

const rn_op_def rn_op_matmul = {
    .name = "matmul",
    .summary = "a @ b. Leading axes are a batch, and broadcast; a vector acts as in NumPy.",
    .params = RN_PARAMS(FACTORS(0, 0)),
    .infer = infer_matmul,
    .lower = lower_matmul,
    .grad = rn_grad_linear,
    .adjoints = matmul_adjoints,
};
