/* Ops that move blocks of an image's pixels into the batch or the channels, and back. */
#include <string.h>

#include "ops/emit.h"
#include "ops/gradient.h"

enum { FROM_SPACE, TO_SPACE };

/* Multiplies a size by `factor`, or with `shrinks` divides it. */
static rn_status scale_dim(rn_shape *shape, int axis, int64_t factor, bool shrinks) {
    int64_t *dim = &shape->dims[axis];
    if (factor < 1)
        return rn_refuse("a block's size must be at least 1, not %" PRId64, factor);
    if (shrinks && *dim >= 0 && *dim % factor)
        return rn_refuse("axis %d has size %" PRId64 ", which does not divide by %" PRId64, axis,
                         *dim, factor);
    if (!shrinks)
        *dim = rn_dim_multiply(*dim, factor);
    else if (factor > 1)
        *dim = *dim < 0 ? RN_UNKNOWN : *dim / factor;
    return RN_OK;
}

/* ---- The batch ---- */

enum { INPUT, BLOCK_SHAPE, MARGINS };

/* Gives the total padding or cropping at both ends of spatial axis `i`. */
static rn_status margin_of(const rn_call *call, int i, int64_t *out) {
    int64_t before, after;
    RN_TRY(rn_check_dim(call, MARGINS, 2 * i, &before));
    RN_TRY(rn_check_dim(call, MARGINS, 2 * i + 1, &after));
    *out = rn_dim_add(before, after);
    return RN_OK;
}

static rn_status crop_dim(rn_shape *shape, int axis, int64_t margin) {
    int64_t *dim = &shape->dims[axis];
    if (*dim >= 0 && margin > *dim)
        return rn_refuse("axis %d has size %" PRId64 ", too short to lose %" PRId64 " elements",
                         axis, *dim, margin);
    if (margin)
        *dim = *dim < 0 || margin < 0 ? RN_UNKNOWN : *dim - margin;
    return RN_OK;
}

static rn_status infer_batch_blocks(const rn_call *call, rn_shape *out) {
    const rn_arg *blocks = &call->args[BLOCK_SHAPE];
    bool to_space = call->op->variant == TO_SPACE;
    *out = *rn_call_shape(call, INPUT);
    RN_TRY(rn_check_rank(call, INPUT, blocks->count + 1, RN_MAX_RANK));
    RN_TRY(rn_check_count(call, MARGINS, 2 * blocks->count));
    for (int i = 0; i < blocks->count; i++) {
        int64_t margin;
        RN_TRY(margin_of(call, i, &margin));
        if (!to_space)
            out->dims[1 + i] = rn_dim_add(out->dims[1 + i], margin);
        RN_TRY(scale_dim(out, 0, blocks->ints[i], to_space));
        RN_TRY(scale_dim(out, 1 + i, blocks->ints[i], !to_space));
        if (to_space)
            RN_TRY(crop_dim(out, 1 + i, margin));
    }
    return RN_OK;
}

static const rn_value *add_margins(rn_builder *b, const rn_call *call, const rn_value *x,
                                   int sign) {
    int64_t pads[2 * RN_MAX_RANK] = {0};
    for (int i = 0; i < call->args[MARGINS].count; i++)
        pads[2 + i] = sign * call->args[MARGINS].ints[i];
    return x ? RN_CALL(b, pad, RN_VAL(x), RN_INTS(pads, 2 * x->shape.rank)) : NULL;
}

/* Moves one spatial axis at a time, because one view of all of them could need twice the rank. Each
 * step swaps the position within a block with all the axes before it. */
static void lower_batch_blocks(rn_builder *b, const rn_call *call, const rn_type *types,
                               const rn_value **out) {
    (void)types;
    const rn_arg *blocks = &call->args[BLOCK_SHAPE];
    bool to_space = call->op->variant == TO_SPACE;
    const rn_value *x = rn_call_tensor(call, INPUT);
    if (!to_space)
        x = add_margins(b, call, x, 1);
    for (int i = 0; x && i < blocks->count; i++) {
        int axis = to_space ? 1 + i : blocks->count - i;
        rn_shape shape = x->shape;
        int64_t block = blocks->ints[axis - 1],
                before = rn_shape_product(&shape, 0, axis + 1) / block;
        rn_shape parts = {3,
                          {to_space ? block : before, to_space ? before : block,
                           rn_shape_product(&shape, axis + 1, shape.rank)}};
        shape.dims[to_space ? 0 : axis] /= block;
        shape.dims[to_space ? axis : 0] *= block;
        x = rn_alias(b, rn_emit_swap(b, rn_alias(b, x, &parts), 0, 1), &shape);
    }
    *out = to_space ? add_margins(b, call, x, -1) : x;
}

static const rn_value *grad_batch_blocks(rn_builder *b, const rn_grad *g) {
    bool to_space = g->call->op->variant == TO_SPACE;
    return rn_apply_to_gradient(b, to_space ? &rn_op_space_to_batch : &rn_op_batch_to_space, g);
}

#define BATCH_OP(margins, direction)                                                            \
    .params = RN_PARAMS(RN_ANY_TENSOR("input"), {.name = "block_shape", .kind = RN_PARAM_INTS}, \
                        RN_SIZES(margins)),                                                     \
    .variant = (direction), .infer = infer_batch_blocks, .lower = lower_batch_blocks,           \
    .grad = grad_batch_blocks

const rn_op_def rn_op_space_to_batch = {
    .name = "space_to_batch",
    .summary =
        "Pads the axes after the first with [before, after] zeros, cuts them into blocks, and "
        "makes a batch of each place within a block.",
    BATCH_OP("paddings", FROM_SPACE),
};

const rn_op_def rn_op_batch_to_space = {
    .name = "batch_to_space",
    .summary = "Undoes space_to_batch.",
    BATCH_OP("crops", TO_SPACE),
};

/* ---- The channels ---- */

enum { BLOCK_SIZE = 1, DATA_FORMAT, MODE };
enum { NHWC, NCHW };

static rn_status infer_depth_blocks(const rn_call *call, rn_shape *out) {
    bool to_space = call->op->variant == TO_SPACE,
         is_nchw = call->args[DATA_FORMAT].integer == NCHW;
    int64_t block = call->args[BLOCK_SIZE].integer;
    *out = *rn_call_shape(call, INPUT);
    RN_TRY(rn_check_rank(call, INPUT, 4, 4));
    for (int i = 1; i <= 2; i++)
        RN_TRY(scale_dim(out, i + is_nchw, block, !to_space));
    return scale_dim(out, is_nchw ? 1 : 3, rn_dim_multiply(block, block), to_space);
}

/* The views index pixel (i, j) of block (h, w), in channel c of image n. */
static void lower_depth_blocks(rn_builder *b, const rn_call *call, const rn_type *types,
                               const rn_value **out) {
    static const char parts[] = "nchwij",
                      in_space[][sizeof parts] = {[NHWC] = "nhiwjc", [NCHW] = "nchiwj"};
    static const char in_depth[][2][sizeof parts] = {
        [NHWC] = {"nhwijc", "nhwcij"}, [NCHW] = {"nijchw", "ncijhw"}};
    bool to_space = call->op->variant == TO_SPACE;
    int64_t format = call->args[DATA_FORMAT].integer, block = call->args[BLOCK_SIZE].integer;
    const int64_t *dims = (to_space ? &types->shape : rn_call_shape(call, INPUT))->dims;
    int64_t sizes[] = {dims[0],
                       dims[format == NCHW ? 1 : 3],
                       dims[1 + format] / block,
                       dims[2 + format] / block,
                       block,
                       block};
    const char *deep = in_depth[format][call->args[MODE].integer];
    const char *from = to_space ? deep : in_space[format], *to = to_space ? in_space[format] : deep;
    rn_shape shape = {.rank = RN_COUNT(sizes)};
    int64_t perm[RN_COUNT(sizes)];
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = sizes[strchr(parts, from[axis]) - parts];
        perm[axis] = strchr(from, to[axis]) - from;
    }
    const rn_value *x = rn_alias(b, rn_call_tensor(call, INPUT), &shape);
    *out = rn_alias(b, RN_CALL(b, transpose, RN_VAL(x), RN_INTS(perm, shape.rank)), &types->shape);
}

static const rn_value *grad_depth_blocks(rn_builder *b, const rn_grad *g) {
    bool to_space = g->call->op->variant == TO_SPACE;
    return rn_apply_to_gradient(b, to_space ? &rn_op_space_to_depth : &rn_op_depth_to_space, g);
}

static const rn_param depth_params[] = {
    RN_ANY_TENSOR("input"),
    {.name = "block_size", .kind = RN_PARAM_INT},
    {.name = "data_format",
     .kind = RN_PARAM_CHOICE,
     .default_value = "NHWC",
     .choices = "NHWC|NCHW"},
    {.name = "mode", .kind = RN_PARAM_CHOICE, .default_value = "DCR", .choices = "DCR|CRD"},
    {0}};

#define DEPTH_OP(direction)                                                      \
    .params = depth_params, .variant = (direction), .infer = infer_depth_blocks, \
    .lower = lower_depth_blocks, .grad = grad_depth_blocks

const rn_op_def rn_op_space_to_depth = {
    .name = "space_to_depth",
    .summary = "Makes each square block of pixels one pixel, with their channels one pixel after "
               "another, or with \"CRD\" one channel after another. Also takes \"NCHW\".",
    DEPTH_OP(FROM_SPACE),
};

const rn_op_def rn_op_depth_to_space = {
    .name = "depth_to_space",
    .summary = "Undoes space_to_depth.",
    DEPTH_OP(TO_SPACE),
};
