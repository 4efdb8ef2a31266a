/* einsum: sums of products written as an equation, lowered to one matrix product for each pair of
 * factors. */
#include "ops/definitions/equation.h"
#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { EQUATION, INPUTS, WHICH, DY };

typedef uint64_t label_set;

static label_set only(int label) {
    return (label_set)1 << label;
}

/* A tensor indexed by label, with a stride for each label, so that its axes have no fixed order. A
 * label whose axis has size 1 is left out, and a repeated label steps along a diagonal. */
typedef struct factor {
    const rn_value *value;
    label_set labels;
    int64_t strides[RN_LABELS];
} factor;

static factor factor_of(const rn_value *value, const rn_shape *shape, const rn_subscripts *term) {
    factor f = {.value = value};
    rn_view dense = rn_view_dense(shape);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        f.labels |= only(term->labels[axis]);
        f.strides[term->labels[axis]] += dense.strides[axis];
    }
    return f;
}

static label_set labels_of(const rn_shape *shape, const rn_subscripts *term) {
    return factor_of(NULL, shape, term).labels;
}

/* Labels that are merged into one axis, outermost first. */
typedef struct group {
    int count;
    uint8_t labels[RN_LABELS];
    int64_t size;
} group;

/* Groups the labels in the order that they have in the factor's memory. */
static group group_of(const factor *f, label_set labels, const int64_t *sizes) {
    group g = {.size = 1};
    for (int label = 0; label < RN_LABELS; label++) {
        if (!(labels & only(label)))
            continue;
        int at = g.count++;
        for (; at && f->strides[g.labels[at - 1]] < f->strides[label]; at--)
            g.labels[at] = g.labels[at - 1];
        g.labels[at] = (uint8_t)label;
        g.size *= sizes[label];
    }
    return g;
}

typedef struct layout {
    const group *axes[3];
} layout;

/* Gives the factor as a dense tensor of three axes. Nothing is copied if it has that layout. */
static const rn_value *arrange(rn_builder *b, const factor *f, layout l, const int64_t *sizes) {
    rn_shape walk = {0}, shape = {.rank = 3};
    rn_view view = {0};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = l.axes[axis]->size;
        for (int i = 0; i < l.axes[axis]->count; i++) {
            int label = l.axes[axis]->labels[i];
            if (walk.rank && view.strides[walk.rank - 1] == f->strides[label] * sizes[label])
                walk.dims[walk.rank - 1] *= sizes[label];
            else if (!rn_builder_check(b, rn_shape_append(&walk, sizes[label])))
                return NULL;
            view.strides[walk.rank - 1] = f->strides[label];
        }
    }
    return rn_alias(b, rn_emit_move(b, f->value, &view, &walk), &shape);
}

/* The inverse of `arrange`: gives the factor for a dense tensor with layout `l`. */
static factor arranged(const rn_value *value, layout l, const int64_t *sizes) {
    factor f = {.value = value};
    int64_t stride = 1;
    for (int axis = 2; value && axis >= 0; axis--) {
        for (int i = l.axes[axis]->count - 1; i >= 0; i--) {
            int label = l.axes[axis]->labels[i];
            f.labels |= only(label);
            f.strides[label] = stride;
            stride *= sizes[label];
        }
    }
    return f;
}

static const group no_labels = {.size = 1};

static const rn_value *sum_along(rn_builder *b, const rn_value *x, int axis) {
    return RN_CALL(b, reduce_sum, RN_VAL(x), RN_INT(axis));
}

/* Whether the innermost label of `g` has a smaller stride in the factor than any label of
 * `other`. */
static bool is_inside(const factor *f, const group *g, const group *other) {
    return g->count && other->count &&
           f->strides[g->labels[g->count - 1]] < f->strides[other->labels[other->count - 1]];
}

static void keep_only(rn_builder *b, factor *f, label_set wanted, const int64_t *sizes) {
    if (!(f->labels & ~wanted))
        return;
    group kept = group_of(f, f->labels & wanted, sizes),
          lost = group_of(f, f->labels & ~wanted, sizes);
    bool is_row_sum = is_inside(f, &lost, &kept);
    layout l = {{&no_labels, is_row_sum ? &kept : &lost, is_row_sum ? &lost : &kept}};
    const rn_value *sums = sum_along(b, arrange(b, f, l, sizes), is_row_sum ? 2 : 1);
    *f = arranged(sums, (layout){{&no_labels, &no_labels, &kept}}, sizes);
}

/* Multiplies two factors, and sums over the labels that are not wanted. A label that only one of
 * them has must be wanted. */
static factor multiply(rn_builder *b, const factor *x, const factor *y, label_set wanted,
                       const int64_t *sizes) {
    label_set shared = x->labels & y->labels;
    group batch = group_of(x, shared & wanted, sizes), inner = group_of(x, shared & ~wanted, sizes);
    group rows = group_of(x, x->labels & ~shared, sizes);
    group columns = group_of(y, y->labels & ~shared, sizes);
    bool flip_x = is_inside(x, &rows, &inner), flip_y = is_inside(y, &inner, &columns);
    const rn_value *left =
        arrange(b, x, (layout){{&batch, flip_x ? &inner : &rows, flip_x ? &rows : &inner}}, sizes);
    const rn_value *right = arrange(
        b, y, (layout){{&batch, flip_y ? &columns : &inner, flip_y ? &inner : &columns}}, sizes);
    const rn_value *product;
    if (!inner.count) {
        product = rn_mul(b, left, right);
    } else if (!rows.count && !columns.count) {
        right = rn_widen(b, rn_emit_swap(b, right, 1, 2));
        product = rn_cast(b, sum_along(b, rn_mul(b, rn_widen(b, left), right), 2),
                          left ? left->dtype : RN_NO_DTYPE);
    } else {
        product = RN_CALL(b, matmul, RN_VAL(left), RN_VAL(right), RN_FLAG(flip_x), RN_FLAG(flip_y));
    }
    return arranged(product, (layout){{&batch, &rows, &columns}}, sizes);
}

/* Writes a factor out with the given subscripts. It is broadcast along a label that it lacks, and
 * is 0 off the diagonal of a repeated label. */
static const rn_value *write_out(rn_builder *b, const factor *f, const rn_subscripts *term,
                                 const rn_shape *shape) {
    rn_view view = {0};
    int firsts[RN_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int *first = &firsts[axis];
        while (term->labels[*first] != term->labels[axis] ||
               shape->dims[*first] != shape->dims[axis])
            ++*first;
        if (*first == axis)
            view.strides[axis] = f->strides[term->labels[axis]];
    }
    const rn_value *result = rn_emit_move(b, f->value, &view, shape);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (firsts[axis] == axis)
            continue;
        const rn_value *rows = rn_emit_iota(b, shape->dims[axis], shape->rank - firsts[axis]);
        const rn_value *columns = rn_emit_iota(b, shape->dims[axis], shape->rank - axis);
        result = rn_only_where(b, RN_BINARY(b, equal, rows, columns), result);
    }
    return result;
}

/* Multiplies the factors from left to right, and sums over each label as soon as no later factor
 * needs it. */
static const rn_value *contract(rn_builder *b, const rn_equation *e, rn_values inputs,
                                const rn_type *type) {
    label_set later[RN_MOST_FACTORS + 1];
    later[inputs.count] = labels_of(&type->shape, &e->output);
    for (int i = inputs.count - 1; i >= 0; i--) {
        if (rn_shape_count(&inputs.items[i]->shape) == 0)
            return rn_emit_fill(b, type, 0);
        later[i] = later[i + 1] | labels_of(&inputs.items[i]->shape, &e->inputs[i]);
    }
    factor so_far = {0};
    for (int i = 0; i < inputs.count; i++) {
        const rn_value *x = inputs.items[i];
        factor next = factor_of(inputs.count > 2 ? rn_widen(b, x) : x, &x->shape, &e->inputs[i]);
        keep_only(b, &next, so_far.labels | later[i + 1], e->sizes);
        if (b->status)
            return NULL;
        so_far = i ? multiply(b, &so_far, &next, later[i + 1], e->sizes) : next;
    }
    return rn_cast(b, write_out(b, &so_far, &e->output, &type->shape), type->dtype);
}

static rn_status read_equation(const rn_call *call, rn_equation *e) {
    return rn_equation_read(call->args[EQUATION].string, rn_call_values(call, INPUTS), e);
}

static rn_status infer_einsum(const rn_call *call, rn_shape *out) {
    rn_equation e;
    RN_TRY(read_equation(call, &e));
    *out = rn_equation_result(&e);
    return RN_OK;
}

static void lower_einsum(rn_builder *b, const rn_call *call, const rn_type *types,
                         const rn_value **out) {
    rn_equation e;
    if (rn_builder_check(b, read_equation(call, &e)))
        *out = contract(b, &e, rn_call_values(call, INPUTS), types);
}

/* ---- Gradients: the same equation, with the result and one input changing places ---- */

static const rn_value **inputs_with(rn_builder *b, const rn_call *call, int64_t which,
                                    const rn_value *value) {
    rn_values given = rn_call_values(call, INPUTS);
    const rn_value **inputs = rn_new_values(b, given.count);
    for (int i = 0; inputs && i < given.count; i++)
        inputs[i] = i == which ? value : given.items[i];
    return inputs;
}

static rn_status infer_einsum_grad(const rn_call *call, rn_shape *out) {
    *out = call->args[INPUTS].tensors[call->args[WHICH].integer]->shape;
    return rn_check_like_result(call, &rn_op_einsum, DY);
}

static void lower_einsum_grad(rn_builder *b, const rn_call *call, const rn_type *types,
                              const rn_value **out) {
    int64_t which = call->args[WHICH].integer;
    const rn_value **inputs = inputs_with(b, call, which, rn_call_tensor(call, DY));
    rn_equation e;
    if (!inputs || !rn_builder_check(b, read_equation(call, &e)))
        return;
    rn_subscripts own = e.inputs[which];
    e.inputs[which] = e.output;
    e.output = own;
    *out = contract(b, &e, (rn_values){inputs, call->args[INPUTS].tensor_count}, types);
}

static const rn_value *grad_einsum(rn_builder *b, const rn_grad *g) {
    return RN_CALL(b, einsum_grad, rn_arg_term(g->call, EQUATION), rn_arg_term(g->call, INPUTS),
                   RN_INT(g->item), RN_VAL(g->dy[0]));
}

static const rn_value *grad_einsum_grad(rn_builder *b, const rn_grad *g) {
    int64_t which = g->call->args[WHICH].integer;
    if (g->param == INPUTS && g->item == which)
        return NULL;
    rn_arguments arguments = rn_arguments_of(g->call);
    arguments.terms[INPUTS].values = inputs_with(b, g->call, which, g->dy[0]);
    arguments.terms[WHICH] = RN_INT(g->item);
    return rn_apply_to(b, g->param == DY ? &rn_op_einsum : &rn_op_einsum_grad, &arguments);
}

#define FACTORS                                                          \
    {.name = "equation", .kind = RN_PARAM_STRING}, {                     \
        .name = "inputs", .kind = RN_PARAM_TENSORS, .dtypes = RN_NUMBERS \
    }

const rn_op_def rn_op_einsum = {
    .name = "einsum",
    .summary = "A sum of products, as in NumPy: einsum(\"...ij,jk->...ik\", [a, b]) is a @ b. The "
               "inputs are multiplied from left to right.",
    .params = RN_PARAMS(FACTORS),
    .infer = infer_einsum,
    .lower = lower_einsum,
    .grad = grad_einsum,
};

const rn_op_def rn_op_einsum_grad = {
    .name = "einsum_grad",
    .params = RN_PARAMS(FACTORS, {.name = "which", .kind = RN_PARAM_INT},
                        {.name = "dy", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS}),
    .flags = RN_INTERNAL_OP,
    .infer = infer_einsum_grad,
    .lower = lower_einsum_grad,
    .grad = grad_einsum_grad,
};
