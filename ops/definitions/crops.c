/* crop_and_resize: cuts boxes out of images and resizes each to one size, by gathering pixels. */
#include "ops/emit.h"
#include "ops/gradient.h"

enum { IMAGE, BOXES, BOX_INDICES, CROP_SIZE, METHOD, EXTRAPOLATION };
enum { BILINEAR, NEAREST };

static rn_dtype crop_dtype(const rn_call *call, int index) {
    (void)index;
    return call->dtype == RN_F64 ? RN_F64 : RN_F32;
}

static rn_status infer_crops(const rn_call *call, rn_shape *out) {
    const rn_shape *image = rn_call_shape(call, IMAGE), *boxes = rn_call_shape(call, BOXES);
    RN_TRY(rn_check_rank(call, IMAGE, 4, 4));
    RN_TRY(rn_check_rank(call, BOX_INDICES, 1, 1));
    RN_TRY(rn_check_rank(call, EXTRAPOLATION, 0, 0));
    RN_TRY(rn_check_count(call, CROP_SIZE, 2));
    *out = (rn_shape){2, {rn_call_shape(call, BOX_INDICES)->dims[0], 4}};
    if (rn_shape_merge(out, boxes))
        return rn_refuse("'boxes' must have 4 numbers for each of the 'box_indices'");
    if (image->dims[1] == 0 || image->dims[2] == 0)
        return rn_refuse("the image is empty");
    *out = (rn_shape){4, {out->dims[0], 0, 0, image->dims[3]}};
    RN_TRY(rn_check_dim(call, CROP_SIZE, 0, &out->dims[1]));
    return rn_check_dim(call, CROP_SIZE, 1, &out->dims[2]);
}

static const rn_value *entry(rn_builder *b, const rn_value *x, int64_t index) {
    return RN_CALL(b, gather, RN_VAL(x), RN_INT(index), RN_INT(-1));
}

static const rn_value *with_axis(rn_builder *b, const rn_value *x, int axis) {
    return RN_CALL(b, expand_dims, RN_VAL(x), RN_INT(axis));
}

/* The sample positions along the height or the width. They broadcast to [boxes, rows, columns]. */
typedef struct samples {
    const rn_value *is_inside, *cells[2], *fraction;
} samples;

/* The arithmetic follows TensorFlow's order, because the last bit decides whether the edge of a box
 * is inside the image. */
static samples sample_axis(rn_builder *b, const rn_call *call, const rn_value *length, int axis) {
    rn_dtype dtype = crop_dtype(call, 0);
    const rn_value *boxes = with_axis(b, rn_cast(b, rn_call_tensor(call, BOXES), dtype), 1);
    const rn_value *from = entry(b, boxes, axis), *to = entry(b, boxes, axis + 2);
    const rn_value *count = entry(b, RN_CALL(b, identity, rn_arg_term(call, CROP_SIZE)), axis);
    const rn_value *last = rn_plus(b, rn_cast(b, length, dtype), -1);
    const rn_value *gaps = rn_plus(b, rn_cast(b, count, dtype), -1), *zero = rn_real(b, dtype, 0);
    const rn_value *step = RN_BINARY(b, divide_no_nan, rn_mul(b, rn_sub(b, to, from), last), gaps);
    from =
        rn_select(b, RN_BINARY(b, equal, gaps, zero), rn_times(b, rn_add(b, from, to), 0.5), from);
    const rn_value *offsets = rn_mul(b, rn_cast(b, RN_UNARY(b, range, count), dtype), step);
    const rn_value *x = with_axis(b, rn_add(b, rn_mul(b, from, last), offsets), 2 - axis);
    samples s = {.is_inside = RN_BINARY(b, logical_and, RN_BINARY(b, less_equal, zero, x),
                                        RN_BINARY(b, less_equal, x, last))};
    x = rn_only_where(b, s.is_inside, x);
    const rn_value *below =
        RN_UNARY(b, floor, call->args[METHOD].integer == NEAREST ? rn_plus(b, x, 0.5) : x);
    s.cells[0] = rn_cast(b, below, RN_I64);
    s.cells[1] = rn_cast(b, RN_UNARY(b, ceil, x), RN_I64);
    s.fraction = with_axis(b, rn_sub(b, x, below), 3);
    return s;
}

static const rn_value *blend(rn_builder *b, const rn_value *const ends[2], const samples *s) {
    return rn_add(b, ends[0], rn_mul(b, rn_sub(b, ends[1], ends[0]), s->fraction));
}

static const rn_value *crops(rn_builder *b, const rn_call *call) {
    const rn_value *image = rn_call_tensor(call, IMAGE);
    const rn_value *shape = RN_CALL(b, shape, RN_VAL(image), RN_TYPE(RN_I64)), *sizes[4];
    for (int axis = 0; axis < 4; axis++)
        sizes[axis] = entry(b, shape, axis);
    samples rows = sample_axis(b, call, sizes[1], 0), columns = sample_axis(b, call, sizes[2], 1);
    const rn_value *pixels = RN_CALL(b, reshape, RN_VAL(image),
                                     RN_ITEMS(((rn_term[]){RN_INT(-1), RN_VAL(sizes[3])}), 2));
    /* Gathering the images first reports a bad box index as an index into the batch, which is what
     * the user wrote. */
    const rn_value *images =
        RN_BINARY(b, gather, RN_UNARY(b, range, sizes[0]), rn_call_tensor(call, BOX_INDICES));
    const rn_value *tops = with_axis(b, with_axis(b, rn_mul(b, images, sizes[1]), 1), 1);
    rn_dtype dtype = crop_dtype(call, 0);
    int taps = call->args[METHOD].integer == NEAREST ? 1 : 2;
    const rn_value *lines[2], *corners[2];
    for (int i = 0; i < taps; i++) {
        const rn_value *starts = rn_mul(b, rn_add(b, tops, rows.cells[i]), sizes[2]);
        for (int j = 0; j < taps; j++)
            corners[j] = rn_cast(
                b, RN_BINARY(b, gather, pixels, rn_add(b, starts, columns.cells[j])), dtype);
        lines[i] = taps == 1 ? corners[0] : blend(b, corners, &columns);
    }
    const rn_value *is_inside =
        with_axis(b, RN_BINARY(b, logical_and, rows.is_inside, columns.is_inside), 3);
    return rn_select(b, is_inside, taps == 1 ? lines[0] : blend(b, lines, &rows),
                     rn_cast(b, rn_call_tensor(call, EXTRAPOLATION), dtype));
}

static void lower_crops(rn_builder *b, const rn_call *call, const rn_type *types,
                        const rn_value **out) {
    (void)types;
    *out = crops(b, call);
}

static const rn_value *grad_crops(rn_builder *b, const rn_grad *g) {
    return rn_grad_of_formula(b, g, crops);
}

const rn_op_def rn_op_crop_and_resize = {
    .name = "crop_and_resize",
    .summary =
        "Samples each box, [top, left, bottom, right] from 0 to 1, of the NHWC image that its "
        "index names, by \"bilinear\" or \"nearest\". Gives f32, or f64 for f64.",
    .params = RN_PARAMS(
        {.name = "image", .kind = RN_PARAM_TENSOR, .dtypes = RN_NUMBERS, .alias = "x"},
        {.name = "boxes", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .flags = RN_OWN_DTYPE},
        RN_INDICES("box_indices"), RN_SIZES("crop_size"),
        {.name = "method",
         .kind = RN_PARAM_CHOICE,
         .default_value = "bilinear",
         .choices = "bilinear|nearest"},
        {.name = "extrapolation_value",
         .kind = RN_PARAM_TENSOR,
         .dtypes = RN_NUMBERS,
         .default_value = "0.0",
         .flags = RN_OWN_DTYPE}),
    .result_dtype = crop_dtype,
    .infer = infer_crops,
    .lower = lower_crops,
    .grad = grad_crops,
};
