/* Arithmetic on strided views, and the kernel that copies what one reads. */
#include "ops/view.h"

#include <string.h>

rn_view rn_view_dense(const rn_shape *shape) {
    rn_view view = {0};
    rn_shape_strides(shape, view.strides);
    return view;
}

rn_view rn_view_broadcast(const rn_shape *from, const rn_shape *to) {
    rn_view dense = rn_view_dense(from), view = {0};
    for (int axis = 0; axis < from->rank; axis++)
        if (from->dims[axis] != 1)
            view.strides[axis + to->rank - from->rank] = dense.strides[axis];
    return view;
}

bool rn_view_is_dense(const rn_view *view, const rn_shape *shape) {
    rn_view dense = rn_view_dense(shape);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1 && view->strides[axis] != dense.strides[axis])
            return false;
    return view->offset == 0;
}

bool rn_view_is_whole(const rn_view *view, const rn_shape *shape, int64_t count) {
    return rn_shape_count(shape) == count && rn_view_is_dense(view, shape);
}

bool rn_view_stays_within(const rn_view *view, const rn_shape *shape, int64_t count) {
    int64_t lowest = view->offset;
    int64_t highest = view->offset;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t span = (shape->dims[axis] - 1) * view->strides[axis];
        lowest += RN_MIN(span, 0);
        highest += RN_MAX(span, 0);
    }
    return lowest >= 0 && highest < count;
}

static bool continues(const rn_view *views, int view_count, int outer, int inner, int64_t size) {
    for (int i = 0; i < view_count; i++)
        if (views[i].strides[outer] != views[i].strides[inner] * size)
            return false;
    return true;
}

void rn_views_simplify(rn_shape *shape, rn_view *views, int view_count) {
    rn_shape simple = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t size = shape->dims[axis];
        if (size == 1)
            continue;
        if (simple.rank && continues(views, view_count, simple.rank - 1, axis, size))
            simple.dims[simple.rank - 1] *= size;
        else
            simple.dims[simple.rank++] = size;
        for (int i = 0; i < view_count; i++)
            views[i].strides[simple.rank - 1] = views[i].strides[axis];
    }
    for (int i = 0; i < view_count; i++)
        for (int axis = simple.rank; axis < RN_MAX_RANK; axis++)
            views[i].strides[axis] = 0;
    *shape = simple.rank ? simple : (rn_shape){1, {1}};
}

/* The simplified form of a view is unique, so the two can be compared after simplifying. */
bool rn_views_agree(const rn_view *a, const rn_shape *a_shape, const rn_view *b,
                    const rn_shape *b_shape) {
    rn_shape shapes[] = {*a_shape, *b_shape};
    rn_view views[] = {*a, *b};
    for (int i = 0; i < 2; i++)
        rn_views_simplify(&shapes[i], &views[i], 1);
    return rn_shape_equal(&shapes[0], &shapes[1]) && !memcmp(&views[0], &views[1], sizeof *a);
}

/* One step along each new axis gives the only possible strides, which are then checked. */
bool rn_view_reshape(const rn_view *view, const rn_shape *from, const rn_shape *to, rn_view *out) {
    rn_view dense = rn_view_dense(to);
    *out = (rn_view){.offset = view->offset};
    for (int axis = 0; axis < to->rank; axis++)
        if (to->dims[axis] > 1)
            out->strides[axis] = rn_view_position(view, from, dense.strides[axis]) - view->offset;
    return rn_views_agree(view, from, out, to);
}

#define MOVE(type) \
    [type] = {{.opcode = RN_EW_LOAD, .dtype = (type)}, {.opcode = RN_EW_STORE, .dtype = (type)}}

rn_code rn_move_code(rn_dtype dtype, rn_shape shape) {
    static const rn_instr moves[][2] = {MOVE(RN_F16), MOVE(RN_BF16), MOVE(RN_F32), MOVE(RN_F64),
                                        MOVE(RN_I8),  MOVE(RN_I16),  MOVE(RN_I32), MOVE(RN_I64),
                                        MOVE(RN_U8),  MOVE(RN_U16),  MOVE(RN_U32), MOVE(RN_U64),
                                        MOVE(RN_BOOL)};
    return (rn_code){moves[dtype], RN_COUNT(moves[dtype]), shape};
}

rn_kernel_desc rn_move_kernel(rn_dtype dtype, rn_shape shape, const rn_view *view) {
    rn_code code = rn_move_code(dtype, shape);
    return (rn_kernel_desc){.family = RN_MAP,
                            .input_count = 1,
                            .output_count = 1,
                            .code_length = code.length,
                            .code = code.instrs,
                            .views = view,
                            .map = shape};
}

rn_view_set rn_view_set_of_matrix(const rn_matrix *matrix, const rn_shape *batch, int64_t rows,
                                  int64_t columns) {
    rn_view_set walk = {*batch, {matrix->batches}, 1};
    walk.views[0].strides[walk.shape.rank] = rn_matrix_row_stride(matrix);
    walk.shape.dims[walk.shape.rank++] = rows;
    walk.views[0].strides[walk.shape.rank] = rn_matrix_column_stride(matrix);
    walk.shape.dims[walk.shape.rank++] = columns;
    return walk;
}

rn_view_set rn_view_set_of_map(const rn_kernel_desc *map) {
    rn_view_set set = {.shape = map->map, .view_count = map->input_count};
    for (int i = 0; i < set.view_count; i++)
        set.views[i] = map->views[i];
    return set;
}

/* A part of one outer axis. Stepping along it moves along exactly one inner axis. */
typedef struct factor {
    int outer_axis, inner_axis;
    int64_t size;
    int64_t outer_step, inner_step; /* how far one step moves along each of those axes */
} factor;

typedef struct factoring {
    factor factors[RN_MAX_RANK]; /* innermost first */
    int factor_count;
    int64_t start[RN_MAX_RANK]; /* the first inner point */
} factoring;

static bool add_factors(factoring *split, int outer_axis, int64_t size, int64_t stride,
                        const rn_shape *inner) {
    rn_view dense = rn_view_dense(inner);
    for (int64_t outer_step = 1; size > 1;) {
        int64_t distance = stride < 0 ? -stride : stride;
        int axis = 0;
        while (axis + 1 < inner->rank && dense.strides[axis] > distance)
            axis++;
        int64_t step = distance / dense.strides[axis], length = inner->dims[axis];
        int64_t taken = (size - 1) * step < length ? size : length / step;
        if (distance % dense.strides[axis] || taken < 2 || size % taken)
            return false;
        if (split->factor_count == RN_MAX_RANK)
            return false;
        split->factors[split->factor_count++] =
            (factor){outer_axis, axis, taken, outer_step, stride < 0 ? -step : step};
        size /= taken;
        stride *= taken;
        outer_step *= taken;
    }
    return true;
}

/* If no inner coordinate ever leaves its axis, there are no carries, so the composed view is
 * linear. */
static bool stays_inside(const factoring *split, const rn_shape *inner) {
    for (int axis = 0; axis < inner->rank; axis++) {
        int64_t lowest = split->start[axis], highest = lowest;
        for (const factor *f = split->factors; f < split->factors + split->factor_count; f++) {
            int64_t span = f->inner_axis == axis ? (f->size - 1) * f->inner_step : 0;
            lowest += RN_MIN(span, 0);
            highest += RN_MAX(span, 0);
        }
        if (lowest < 0 || highest >= inner->dims[axis])
            return false;
    }
    return true;
}

static void apply_factoring(const factoring *split, bool is_inner, rn_view_set *set) {
    for (int i = 0; i < set->view_count; i++) {
        const rn_view *old = &set->views[i];
        rn_view view = {.offset = old->offset};
        for (int axis = 0; is_inner && axis < set->shape.rank; axis++)
            view.offset += split->start[axis] * old->strides[axis];
        for (int axis = 0; axis < split->factor_count; axis++) {
            const factor *f = &split->factors[split->factor_count - 1 - axis];
            view.strides[axis] = is_inner ? f->inner_step * old->strides[f->inner_axis]
                                          : f->outer_step * old->strides[f->outer_axis];
        }
        set->views[i] = view;
    }
    set->shape = (rn_shape){RN_MAX(split->factor_count, 1), {1}};
    for (int axis = 0; axis < split->factor_count; axis++)
        set->shape.dims[axis] = split->factors[split->factor_count - 1 - axis].size;
}

bool rn_view_set_compose(rn_view_set *outer, int via, rn_view_set *inner) {
    const rn_view *view = &outer->views[via];
    factoring split = {.factor_count = 0};
    int64_t point = view->offset;
    for (int axis = inner->shape.rank - 1; axis >= 0; axis--) {
        split.start[axis] = point % inner->shape.dims[axis];
        point /= inner->shape.dims[axis];
    }
    for (int axis = outer->shape.rank - 1; axis >= 0; axis--)
        if (!add_factors(&split, axis, outer->shape.dims[axis], view->strides[axis], &inner->shape))
            return false;
    if (!stays_inside(&split, &inner->shape))
        return false;
    apply_factoring(&split, false, outer);
    apply_factoring(&split, true, inner);
    return true;
}
