/* Adding a border to a tensor, or cutting one off. */
#include "ops/emit.h"
#include "ops/gradient.h"
#include "ops/view.h"

enum { TENSOR, PADDINGS, MODE, CONSTANT_VALUES, AXES };
enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };

/* The amounts of padding before and after each axis. */
typedef struct border {
    int64_t amounts[RN_MAX_RANK][2];
    unsigned unknown_axes;
} border;

static rn_status read_border(const rn_call *call, border *out) {
    const rn_arg *axes = &call->args[AXES], *paddings = &call->args[PADDINGS];
    int rank = rn_call_shape(call, TENSOR)->rank;
    unsigned listed;
    *out = (border){.unknown_axes = 0};
    RN_TRY(rn_check_axes(axes, rank, &listed));
    RN_TRY(rn_check_count(call, PADDINGS, 2 * (axes->given ? axes->count : rank)));
    for (int i = 0; i < paddings->count; i++) {
        int axis = axes->given ? rn_axis_of(axes->ints[i / 2], rank) : i / 2;
        if (rn_arg_is_symbolic(paddings, i))
            out->unknown_axes |= 1U << axis;
        else
            out->amounts[axis][i % 2] = RN_MAX(paddings->ints[i], -INT64_MAX);
    }
    return RN_OK;
}

static rn_status pad_dim(int64_t mode, int axis, const int64_t amounts[2], int64_t *dim) {
    int64_t cut = rn_dim_add(RN_MAX(-amounts[0], 0), RN_MAX(-amounts[1], 0));
    int64_t added = rn_dim_add(RN_MAX(amounts[0], 0), RN_MAX(amounts[1], 0));
    if (*dim < 0) {
        if (cut != added)
            *dim = RN_UNKNOWN;
        return RN_OK;
    }
    /* A negative amount may also remove constant padding that the other side added. */
    if (cut > (mode == CONSTANT ? rn_dim_add(*dim, added) : *dim))
        return rn_refuse("axis %d has size %" PRId64 ", too short to lose %" PRId64 " elements",
                         axis, *dim, cut);
    if (cut == *dim && added && mode != CONSTANT)
        return rn_refuse("axis %d has no element for its border to copy", axis);
    *dim = cut > *dim ? added - (cut - *dim) : rn_dim_add(*dim - cut, added);
    return RN_OK;
}

static rn_status infer_pad(const rn_call *call, rn_shape *out) {
    border pads;
    *out = *rn_call_shape(call, TENSOR);
    RN_TRY(read_border(call, &pads));
    RN_TRY(rn_check_rank(call, CONSTANT_VALUES, 0, 0));
    for (int axis = 0; axis < out->rank; axis++) {
        if (rn_has_axis(pads.unknown_axes, axis))
            out->dims[axis] = RN_UNKNOWN;
        else
            RN_TRY(pad_dim(call->args[MODE].integer, axis, pads.amounts[axis], &out->dims[axis]));
    }
    return RN_OK;
}

/* Crops x by the negative amounts, and sets those amounts to 0. */
static const rn_value *crop(rn_builder *b, const rn_value *x, border *pads) {
    rn_view view = rn_view_dense(&x->shape);
    rn_shape shape = x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t *amounts = pads->amounts[axis];
        for (int side = 0; side < 2; side++) {
            int64_t cut = RN_MIN(RN_MAX(-amounts[side], 0), shape.dims[axis]);
            if (!side)
                view.offset += cut * view.strides[axis];
            shape.dims[axis] -= cut;
            amounts[side] = RN_MAX(amounts[side], 0);
        }
    }
    return rn_emit_move(b, x, &view, &shape);
}

/* A border of copies cuts each axis in three, and up to three axes are padded at once. */
enum { MOST_PIECES = 27 };

typedef struct piece_list {
    rn_piece items[MOST_PIECES];
    int count;
} piece_list;

/* Adds to the list the part of `piece` that starts at `start` on an axis and is `length` long. */
static void add_slab(piece_list *list, rn_piece piece, int axis, int64_t start, int64_t length) {
    piece.shape.dims[axis] = length;
    piece.to.offset += start * piece.to.strides[axis];
    if (length > 0)
        list->items[list->count++] = piece;
}

static const rn_value *assemble(rn_builder *b, const piece_list *list,
                                const rn_value *const *inputs, int input_count,
                                const rn_type *type) {
    rn_kernel_desc desc = {.family = RN_ASSEMBLE,
                           .input_count = input_count,
                           .piece_count = list->count,
                           .pieces = list->items};
    return rn_emit_one(b, desc, inputs, type);
}

/* Lists the border's slabs for one axis after another. The region left at the end is the
 * input's. */
static const rn_value *pad_with_constant(rn_builder *b, const rn_value *x, const rn_value *constant,
                                         const border *pads, const rn_type *type) {
    const rn_shape *inside = &x->shape;
    if (rn_shape_count(inside) == 0)
        return rn_emit_broadcast(b, constant, &type->shape);
    piece_list list = {.count = 0};
    rn_piece left = {.input = 1, .shape = type->shape, .to = rn_view_dense(&type->shape)};
    for (int axis = 0; axis < inside->rank; axis++) {
        const int64_t *amounts = pads->amounts[axis];
        add_slab(&list, left, axis, 0, amounts[0]);
        add_slab(&list, left, axis, amounts[0] + inside->dims[axis], amounts[1]);
        left.shape.dims[axis] = inside->dims[axis];
        left.to.offset += amounts[0] * left.to.strides[axis];
    }
    list.items[list.count++] = (rn_piece){0, *inside, rn_view_dense(inside), left.to};
    return assemble(b, &list, (const rn_value *[]){x, constant}, 2, type);
}

/* One axis of a border of copies. Each side reads from its entry of `firsts` on, by `step`. */
typedef struct extension {
    int64_t amounts[2], firsts[2], step;
} extension;

/* Takes from `wanted` as much as can be copied from an axis that has grown from `size` to `dim`. */
static extension extend_axis(int64_t size, int64_t dim, int64_t wanted[2], int64_t mode) {
    int64_t skipped = mode == REFLECT, period = size - skipped;
    extension e = {{wanted[0], wanted[1]}, {0, dim - 1}, 0};
    if (mode != EDGE && period > 0) {
        int64_t whole = (dim - skipped) / period * period;
        int64_t before = RN_MIN(wanted[0], whole), after = RN_MIN(wanted[1], whole);
        e = mode == WRAP
                ? (extension){{before, after}, {whole - before, dim - whole}, 1}
                : (extension){{before, after}, {before - 1 + skipped, dim - 1 - skipped}, -1};
    }
    for (int side = 0; side < 2; side++)
        wanted[side] -= e.amounts[side];
    return e;
}

/* Gives each piece, which so far spans the axis, a neighbour on either side. */
static void add_sides(piece_list *list, int axis, const extension *e) {
    for (int i = 0, count = list->count; i < count; i++) {
        rn_piece side = list->items[i];
        int64_t offset = side.from.offset, stride = side.from.strides[axis];
        side.from.strides[axis] *= e->step;
        for (int is_after = 0; is_after < 2; is_after++) {
            side.from.offset = offset + e->firsts[is_after] * stride;
            add_slab(list, side, axis, is_after ? e->amounts[0] + side.shape.dims[axis] : 0,
                     e->amounts[is_after]);
        }
        list->items[i].to.offset += e->amounts[0] * side.to.strides[axis];
    }
}

/* A border that is longer than its axis is added in rounds, each of which can copy all that there
 * is so far. This is one round, and takes what it adds from `pads`. */
static const rn_value *copy_border(rn_builder *b, const rn_value *x, const rn_shape *original,
                                   border *pads, int64_t mode) {
    extension extensions[RN_MAX_RANK] = {0};
    rn_type type = {x->dtype, x->shape};
    for (int axis = 0, pieces = 1; axis < x->shape.rank && pieces < MOST_PIECES; axis++) {
        if (!pads->amounts[axis][0] && !pads->amounts[axis][1])
            continue;
        extension *e = &extensions[axis];
        *e = extend_axis(original->dims[axis], x->shape.dims[axis], pads->amounts[axis], mode);
        type.shape.dims[axis] += e->amounts[0] + e->amounts[1];
        pieces *= 3;
    }
    piece_list list = {{{0, x->shape, rn_view_dense(&x->shape), rn_view_dense(&type.shape)}}, 1};
    for (int axis = 0; axis < x->shape.rank; axis++)
        add_sides(&list, axis, &extensions[axis]);
    return assemble(b, &list, &x, 1, &type);
}

static void lower_pad(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out) {
    int64_t mode = call->args[MODE].integer;
    border pads;
    if (!rn_builder_check(b, read_border(call, &pads)))
        return;
    *out = crop(b, rn_call_tensor(call, TENSOR), &pads);
    if (!*out || rn_shape_equal(&(*out)->shape, &types->shape))
        return;
    if (mode == CONSTANT) {
        *out = pad_with_constant(b, *out, rn_call_tensor(call, CONSTANT_VALUES), &pads, types);
        return;
    }
    const rn_shape original = (*out)->shape;
    while (*out && !rn_shape_equal(&(*out)->shape, &types->shape))
        *out = copy_border(b, *out, &original, &pads, mode);
}

/* The adjoint of pad. A constant border is cropped. In the other modes, each element of the border
 * is added to the element that it was copied from. */
static const rn_value *unpad(rn_builder *b, const rn_call *call, const rn_value *dy,
                             const rn_type *type) {
    int64_t opposite[2 * RN_MAX_RANK] = {0};
    border pads;
    if (!rn_builder_check(b, read_border(call, &pads)))
        return NULL;
    for (int axis = 0; axis < type->shape.rank; axis++) {
        const int64_t *amounts = pads.amounts[axis];
        int64_t dim = type->shape.dims[axis];
        if (call->args[MODE].integer == CONSTANT) {
            for (int side = 0; side < 2; side++)
                opposite[2 * axis + side] = -amounts[side];
        } else if (amounts[0] || amounts[1]) {
            const rn_value *sources = RN_CALL(b, pad, RN_VAL(rn_emit_iota(b, dim, 1)),
                                              RN_INTS(amounts, 2), rn_arg_term(call, MODE));
            dy = rn_emit_scatter_along(b, dy, axis, sources, dim);
        }
    }
    return RN_CALL(b, pad, RN_VAL(dy), RN_INTS(opposite, 2 * type->shape.rank));
}

/* pad is linear in the tensor only if the constant is 0, so the adjoint is called without it. */
static const rn_value *grad_pad(rn_builder *b, const rn_grad *g) {
    rn_arguments arguments = rn_arguments_of(g->call);
    if (g->param == TENSOR) {
        arguments.terms[CONSTANT_VALUES] = RN_INT(0);
        arguments.terms[AXES + 1] = RN_VAL(g->dy[0]);
        return rn_apply_to(b, &rn_op_pad.adjoints->op, &arguments);
    }
    const rn_value *inside = RN_CALL(b, zeros_like, arguments.terms[TENSOR], RN_TYPE(RN_BOOL));
    arguments.terms[TENSOR] = RN_VAL(inside);
    arguments.terms[CONSTANT_VALUES] = RN_FLAG(true);
    const rn_value *outside = rn_apply_to(b, &rn_op_pad, &arguments);
    return RN_UNARY(b, reduce_sum, rn_only_where(b, outside, g->dy[0]));
}

#define PAD_PARAMS                                                     \
    RN_SIZES("paddings"),                                              \
        {.name = "mode",                                               \
         .kind = RN_PARAM_CHOICE,                                      \
         .default_value = "CONSTANT",                                  \
         .choices = "CONSTANT|REFLECT|SYMMETRIC|EDGE|WRAP"},           \
        {.name = "constant_values",                                    \
         .kind = RN_PARAM_TENSOR,                                      \
         .dtypes = RN_ANY_DTYPE,                                       \
         .default_value = "0"},                                        \
    {                                                                  \
        .name = "axes", .kind = RN_PARAM_INTS, .default_value = "none" \
    }

const rn_op_def rn_op_pad = {
    .name = "pad",
    .summary =
        "Adds [before, after] elements to each axis, or to each of the axes listed: a constant, "
        "a mirror image (\"REFLECT\"), one that repeats the edge (\"SYMMETRIC\"), copies of the "
        "edge (\"EDGE\"), or the other end (\"WRAP\"). Negative amounts are cut off first.",
    .params = RN_PARAMS(RN_ANY_TENSOR("tensor"), PAD_PARAMS),
    .infer = infer_pad,
    .lower = lower_pad,
    .grad = grad_pad,
    .adjoints = (const rn_adjoint[]){RN_ADJOINT(pad, "_grad", TENSOR, unpad, RN_SHAPE_OF("tensor"),
                                                PAD_PARAMS)},
};
