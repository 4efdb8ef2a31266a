/* Ops that give a copy of a tensor with updates written at indices. */
#include "ops/definitions/lookup.h"

enum { TENSOR, INDICES, UPDATES, NEGATIVE, AXIS = NEGATIVE, REDUCTION };
enum { REPLACE, SUM, PRODUCT, LEAST, GREATEST };

static const struct {
    const rn_op_def *of_slices;
    const char *name;
    rn_opcode combine;
} reductions[] = {
    [REPLACE] = {&rn_op_tensor_scatter_nd_update, "none", RN_EW_STORE},
    [SUM] = {&rn_op_tensor_scatter_nd_add, "add", RN_EW_ADD},
    [PRODUCT] = {&rn_op_tensor_scatter_nd_mul, "mul", RN_EW_MUL},
    [LEAST] = {&rn_op_tensor_scatter_nd_min, "min", RN_EW_MIN},
    [GREATEST] = {&rn_op_tensor_scatter_nd_max, "max", RN_EW_MAX},
};

static bool is_by_element(const rn_call *call) {
    return call->op == &rn_op_scatter_elements;
}

static int reduction_of(const rn_call *call) {
    return is_by_element(call) ? (int)call->args[REDUCTION].integer : call->op->variant;
}

static rn_status describe(const rn_call *call, rn_lookup *l) {
    if (is_by_element(call))
        return rn_lookup_elements(call, call->args[AXIS].integer, l);
    return rn_lookup_slices(call, 0, call->args[NEGATIVE].integer, l);
}

static rn_status infer_scatter(const rn_call *call, rn_shape *out) {
    const rn_shape *updates = rn_call_shape(call, UPDATES);
    rn_lookup l;
    rn_shape named;
    *out = *rn_call_shape(call, TENSOR);
    if (call->dtype == RN_BOOL && reduction_of(call) != REPLACE)
        return rn_refuse("bools can only be replaced");
    RN_TRY(describe(call, &l));
    if (l.depth == RN_UNKNOWN)
        return RN_OK;
    RN_TRY(rn_lookup_shape(&l, &named));
    if (!rn_shape_merge(&named, updates))
        return RN_OK;
    return rn_refuse("these indices need updates of shape %s, not %s", rn_shape_label(&named).text,
                     rn_shape_label(updates).text);
}

/* Scattering elements along an inner axis needs a coordinate on every later one, and jumps about in
 * memory. If the updates are about as many as the elements, it is cheaper to move that axis last.
 */
static bool lower_along_last_axis(rn_builder *b, const rn_call *call, const rn_lookup *l,
                                  const rn_value **out) {
    int last = l->data->shape.rank - 1;
    if (!l->is_by_element || l->along == last ||
        2 * rn_shape_count(&l->indices->shape) < rn_shape_count(&l->data->shape))
        return false;
    rn_arguments arguments = rn_arguments_of(call);
    for (int param = TENSOR; param <= UPDATES; param++)
        arguments.terms[param] =
            RN_VAL(rn_emit_swap(b, rn_call_tensor(call, param), l->along, last));
    arguments.terms[AXIS] = RN_INT(last);
    *out = rn_emit_swap(b, rn_apply_to(b, call->op, &arguments), l->along, last);
    return true;
}

/* The updates are summed apart, in f32, so that a variable need not be widened whole. Subtracting
 * their negations keeps the sign of a zero that gets none. */
static const rn_value *sum_into_halves(rn_builder *b, const rn_lookup *l, const rn_value *tensor,
                                       const rn_value *updates) {
    const rn_value *sums =
        rn_emit_scatter_add(b, rn_lookup_kernel(b, l), rn_neg(b, rn_widen(b, updates)),
                            rn_lookup_indices(b, l), &(rn_type){RN_F32, tensor->shape});
    return rn_sub(b, rn_widen(b, tensor), sums);
}

static void lower_scatter(rn_builder *b, const rn_call *call, const rn_type *types,
                          const rn_value **out) {
    const rn_value *tensor = rn_call_tensor(call, TENSOR), *updates = rn_call_tensor(call, UPDATES);
    int reduction = reduction_of(call);
    rn_lookup l;
    *out = tensor;
    if (rn_shape_count(&updates->shape) == 0 || !rn_builder_check(b, describe(call, &l)) ||
        lower_along_last_axis(b, call, &l, out))
        return;
    if (reduction == SUM && rn_dtype_in(tensor->dtype, RN_HALVES)) {
        *out = rn_cast(b, sum_into_halves(b, &l, tensor, updates), types->dtype);
        return;
    }
    if (reduction == PRODUCT) {
        tensor = rn_widen(b, tensor);
        updates = rn_widen(b, updates);
    }
    rn_kernel_desc desc = {
        .family = RN_SCATTER, .input_count = 3, .gather = rn_lookup_kernel(b, &l)};
    desc.gather.combine = reductions[reduction].combine;
    const rn_value *inputs[] = {updates, rn_lookup_indices(b, &l), tensor};
    if (b->status)
        return;
    *out = rn_cast(b, rn_emit_one(b, desc, inputs, &(rn_type){tensor->dtype, types->shape}),
                   types->dtype);
}

/* ---- Gradients ---- */

/* These two write and read at the indices of the call. */
static const rn_value *write_at(rn_builder *b, const rn_call *call, int reduction,
                                const rn_value *tensor, const rn_value *updates) {
    rn_arguments arguments = rn_arguments_of(call);
    arguments.terms[TENSOR] = RN_VAL(tensor);
    arguments.terms[UPDATES] = RN_VAL(updates);
    arguments.terms[REDUCTION] = RN_STRING(reductions[reduction].name);
    return rn_apply_to(b, is_by_element(call) ? call->op : reductions[reduction].of_slices,
                       &arguments);
}

static const rn_value *read_at(rn_builder *b, const rn_call *call, const rn_value *tensor) {
    rn_term indices = rn_arg_term(call, INDICES);
    if (is_by_element(call))
        return RN_CALL(b, gather_elements, RN_VAL(tensor), indices, rn_arg_term(call, AXIS));
    return RN_CALL(b, gather_nd, RN_VAL(tensor), indices, RN_NONE, rn_arg_term(call, NEGATIVE));
}

static const rn_value *zeros_of(rn_builder *b, const rn_value *like, rn_dtype dtype) {
    return RN_CALL(b, zeros_like, RN_VAL(like), RN_TYPE(dtype));
}

static const rn_value *same(rn_builder *b, const rn_value *x, const rn_value *y) {
    return RN_BINARY(b, equal, x, y);
}

/* If several updates go to one element, only the last has a gradient. */
static const rn_value *replacing_gradient(rn_builder *b, const rn_grad *g) {
    const rn_value *updates = rn_call_tensor(g->call, UPDATES), *dy = g->dy[0];
    if (g->param == TENSOR)
        return write_at(b, g->call, REPLACE, dy, zeros_of(b, updates, dy->dtype));
    const rn_value *count = RN_CALL(b, size, RN_VAL(updates), RN_TYPE(RN_I64));
    const rn_value *shape = RN_CALL(b, shape, RN_VAL(updates), RN_TYPE(RN_I64));
    const rn_value *turns = RN_BINARY(b, reshape, RN_UNARY(b, range, count), shape);
    const rn_value *last = write_at(b, g->call, REPLACE, zeros_of(b, dy, RN_I64), turns);
    return rn_only_where(b, same(b, read_at(b, g->call, last), turns), read_at(b, g->call, dy));
}

/* The gradient is the product of the other factors, computed without dividing by an update of 0. */
static const rn_value *product_gradient(rn_builder *b, const rn_grad *g) {
    const rn_value *updates = rn_call_tensor(g->call, UPDATES), *dy = g->dy[0];
    if (g->param == TENSOR)
        return write_at(b, g->call, PRODUCT, dy, updates);
    const rn_value *is_zero = same(b, updates, rn_like(b, updates, 0));
    const rn_value *factors = rn_select(b, is_zero, rn_like(b, updates, 1), updates);
    const rn_value *own_zeros = rn_cast(b, is_zero, RN_I64);
    const rn_value *zeros = write_at(b, g->call, SUM, zeros_of(b, dy, RN_I64), own_zeros);
    const rn_value *products =
        write_at(b, g->call, PRODUCT, rn_mul(b, dy, rn_call_tensor(g->call, TENSOR)), factors);
    return rn_only_where(b, same(b, read_at(b, g->call, zeros), own_zeros),
                         rn_div(b, read_at(b, g->call, products), factors));
}

/* As in TensorFlow, values that tie for the extreme share the gradient evenly. */
static const rn_value *extreme_gradient(rn_builder *b, const rn_grad *g) {
    const rn_value *y = g->y[0];
    const rn_value *kept = same(b, rn_call_tensor(g->call, TENSOR), y);
    const rn_value *taken = same(b, rn_call_tensor(g->call, UPDATES), read_at(b, g->call, y));
    const rn_value *tie_count =
        write_at(b, g->call, SUM, rn_cast(b, kept, y->dtype), rn_cast(b, taken, y->dtype));
    const rn_value *dy_each = rn_div(b, g->dy[0], tie_count);
    if (g->param == TENSOR)
        return rn_only_where(b, kept, dy_each);
    return rn_only_where(b, taken, read_at(b, g->call, dy_each));
}

static const rn_value *grad_scatter(rn_builder *b, const rn_grad *g) {
    int reduction = reduction_of(g->call);
    if (reduction == SUM)
        return g->param == TENSOR ? g->dy[0] : read_at(b, g->call, g->dy[0]);
    if (reduction == REPLACE)
        return replacing_gradient(b, g);
    return reduction == PRODUCT ? product_gradient(b, g) : extreme_gradient(b, g);
}

/* ---- The ops ---- */

#define OPERANDS(set)                                                           \
    {.name = "tensor", .kind = RN_PARAM_TENSOR, .dtypes = (set), .alias = "x"}, \
        RN_INDICES("indices"), {                                                \
        .name = "updates", .kind = RN_PARAM_TENSOR, .dtypes = (set)             \
    }
#define SLICES_OP(suffix, reduction, parameters, text)                                        \
    const rn_op_def rn_op_tensor_scatter_nd_##suffix = {.name = "tensor_scatter_nd_" #suffix, \
                                                        .summary = (text),                    \
                                                        .params = (parameters),               \
                                                        .variant = (reduction),               \
                                                        .infer = infer_scatter,               \
                                                        .lower = lower_scatter,               \
                                                        .grad = grad_scatter}

static const rn_param any_params[] = {OPERANDS(RN_ANY_DTYPE), RN_OPTION("negative_indices"), {0}};
static const rn_param number_params[] = {OPERANDS(RN_NUMBERS), RN_OPTION("negative_indices"), {0}};

SLICES_OP(update, REPLACE, any_params,
          "The tensor, with the updates where gather_nd would read. Of several for one place, the "
          "last wins.");
SLICES_OP(add, SUM, number_params, "The same, but the updates are added to what is there.");
SLICES_OP(mul, PRODUCT, number_params, "The same, but the updates multiply what is there.");
SLICES_OP(min, LEAST, number_params, "The same, but each place keeps its smallest.");
SLICES_OP(max, GREATEST, number_params, "The same, but each place keeps its largest.");

const rn_op_def rn_op_scatter_elements = {
    .name = "scatter_elements",
    .summary = "The tensor, with the updates where gather_elements would read. A reduction of "
               "\"add\", \"mul\", \"min\" or \"max\" combines them with what is there.",
    .params = RN_PARAMS(OPERANDS(RN_ANY_DTYPE),
                        {.name = "axis", .kind = RN_PARAM_INT, .default_value = "0"},
                        {.name = "reduction",
                         .kind = RN_PARAM_CHOICE,
                         .default_value = "none",
                         .choices = "none|add|mul|min|max"}),
    .infer = infer_scatter,
    .lower = lower_scatter,
    .grad = grad_scatter,
};
