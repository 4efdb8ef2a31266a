/* Gives a matrix product the strides of the transposes, slices and broadcasts before it, and its
 * weights the layout that suits it. */
#include <string.h>

#include "runtime/compiler/passes/rewrite/rewrite.h"

enum { A, B };

typedef struct matrix_steps {
    int64_t rows, columns, row_step, column_step;
} matrix_steps;

static matrix_steps steps_of(const rn_matrix *matrix, int64_t rows, int64_t columns) {
    return (matrix_steps){rows, columns, rn_matrix_row_stride(matrix),
                          rn_matrix_column_stride(matrix)};
}

static matrix_steps turned(matrix_steps s) {
    return (matrix_steps){s.columns, s.rows, s.column_step, s.row_step};
}

/* False if BLAS could not read it. */
static bool set_steps(rn_matrix *matrix, matrix_steps s) {
    matrix->transposed = s.columns > 1 && s.column_step != 1;
    if (matrix->transposed)
        s = turned(s);
    matrix->leading = s.rows > 1 ? s.row_step : s.columns;
    return (s.columns == 1 || s.column_step == 1) && matrix->leading >= s.columns;
}

/* Takes off the walk the innermost leg of an axis of *size, and gives its size and stride. */
static int64_t pop_leg(rn_view_set *walk, int via, int64_t *size) {
    if (*size == 1)
        return 0;
    *size = walk->shape.dims[--walk->shape.rank];
    return walk->views[via].strides[walk->shape.rank];
}

/* Transposed weights are packed, or uploaded, as they are. */
static bool look_through_folded_move(rn_view_set *walk, int via, rn_buffer **weights) {
    const rn_step *move = (*weights)->is_constant ? (*weights)->producer : NULL;
    if (!move || !rn_kernel_is_move(&move->desc) || !move->operands[0]->is_constant ||
        move->operands[0]->operand.count != (*weights)->operand.count ||
        !rn_compose_with_move(move, walk, via))
        return false;
    *weights = move->operands[0];
    return true;
}

/* An integer product also has zero points. */
static void copy_inputs(const rn_step *product, rn_buffer **inputs) {
    memcpy(inputs, product->operands, (size_t)product->desc.input_count * sizeof(rn_buffer *));
}

static bool stride_factor(rn_rewriter *r, int side) {
    rn_kernel_desc desc = r->step->desc;
    rn_matmul_desc *p = &desc.matmul;
    rn_matrix *matrix = side == A ? &p->a : &p->b;
    const matrix_steps old = steps_of(matrix, side == A ? p->m : p->k, side == A ? p->k : p->n);
    if (p->batch.rank + 2 > RN_MAX_RANK || old.rows * old.columns == 1)
        return false;
    rn_view_set walk = {p->batch, {p->a.batches, p->b.batches}, 2};
    for (int i = 0; i < 2; i++, walk.shape.rank++) {
        walk.shape.dims[walk.shape.rank] = i ? old.columns : old.rows;
        walk.views[side].strides[walk.shape.rank] = i ? old.column_step : old.row_step;
        walk.views[!side].strides[walk.shape.rank] = 0;
    }
    rn_buffer *inputs[RN_INTEGER_INPUTS] = {0};
    copy_inputs(r->step, inputs);
    if (!rn_look_through_move(r, &walk, side, &inputs[side]) &&
        !(side == B && look_through_folded_move(&walk, B, &inputs[B])))
        return false;
    matrix_steps s = old;
    s.column_step = pop_leg(&walk, side, &s.columns);
    s.row_step = pop_leg(&walk, side, &s.rows);
    /* The outer legs of the left factor's rows join the batch. */
    if (side == A)
        p->m = s.rows;
    if (s.columns != old.columns || (side == B && s.rows != old.rows))
        return false;
    rn_views_simplify(&walk.shape, walk.views, walk.view_count);
    p->batch = rn_shape_count(&walk.shape) == 1 ? (rn_shape){0} : walk.shape;
    p->a.batches = walk.views[A];
    p->b.batches = walk.views[B];
    return set_steps(matrix, s) && rn_replace_kernel(r, &desc, inputs);
}

bool rn_stride_left_factor(rn_rewriter *r) {
    return stride_factor(r, A);
}
bool rn_stride_right_factor(rn_rewriter *r) {
    return stride_factor(r, B);
}

/* Only a right factor is packed once and shared by a whole batch. So where the other factor's
 * columns lie in memory as rows do, weights @ x becomes the transpose of x' @ weights'. */
bool rn_put_weights_on_the_right(rn_rewriter *r) {
    rn_buffer *inputs[] = {r->step->operands[B], r->step->operands[A]};
    if (inputs[A]->is_constant || !inputs[B]->is_constant)
        return false;
    const rn_matmul_desc *old = &r->step->desc.matmul;
    rn_kernel_desc desc = r->step->desc;
    rn_matmul_desc *p = &desc.matmul;
    *p = (rn_matmul_desc){old->batch, old->n, old->m, old->k, old->b, old->a};
    if (!set_steps(&p->a, turned(steps_of(&old->b, old->k, old->n))) || p->a.transposed ||
        !set_steps(&p->b, turned(steps_of(&old->a, old->m, old->k))))
        return false;
    if (p->m == 1 || p->n == 1)
        return rn_replace_kernel(r, &desc, inputs);
    rn_buffer *product = rn_add_kernel(r, &desc, inputs, rn_step_output(r->step)->operand);
    rn_buffer *result =
        rn_add_move(r, product, (rn_shape){3, {rn_shape_count(&p->batch), p->n, p->m}},
                    (rn_view){.strides = {p->m * p->n, 1, p->n}});
    if (result)
        result->producer->restores_order = true;
    return rn_replace_step(r, result);
}

/* A GPU multiplies a few rows fastest if each output's weights lie together, so constant weights
 * are transposed while planning. Larger products take that form too, so that the plans for a prompt
 * and for one token share one upload; but not if other steps would still need the first form. */
bool rn_store_weights_by_output(rn_rewriter *r) {
    enum { FEW_ROWS = 4 };
    rn_kernel_desc desc = r->step->desc;
    rn_matmul_desc *p = &desc.matmul;
    rn_buffer *inputs[RN_INTEGER_INPUTS] = {0};
    copy_inputs(r->step, inputs);
    bool has_few_rows = rn_shape_count(&p->batch) * p->m <= FEW_ROWS;
    bool has_kernel =
        desc.family == RN_INTEGER_MATMUL || rn_dtype_in(desc.operands[B].dtype, RN_FLOATS);
    if (r->step->device == RN_CPU || !inputs[B]->is_constant || p->b.transposed || p->n == 1 ||
        p->k == 1 || !has_kernel || inputs[B]->operand.count != p->k * p->n ||
        (inputs[B]->readers > 1 && !has_few_rows))
        return false;
    inputs[B] =
        rn_add_move(r, inputs[B], (rn_shape){2, {p->n, p->k}}, (rn_view){.strides = {1, p->n}});
    p->b = (rn_matrix){.leading = p->k, .transposed = true};
    return inputs[B] && inputs[B]->is_constant && rn_replace_kernel(r, &desc, inputs);
}
