/* Arithmetic on strided views. */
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

/* A walk has just one simplified form. */
bool rn_views_agree(const rn_view *a, const rn_shape *a_shape, const rn_view *b,
                    const rn_shape *b_shape) {
    rn_shape shapes[] = {*a_shape, *b_shape};
    rn_view views[] = {*a, *b};
    for (int i = 0; i < 2; i++)
        rn_views_simplify(&shapes[i], &views[i], 1);
    return rn_shape_equal(&shapes[0], &shapes[1]) && !memcmp(&views[0], &views[1], sizeof *a);
}

/* One step along each axis gives the only strides that could do. */
bool rn_view_reshape(const rn_view *view, const rn_shape *from, const rn_shape *to, rn_view *out) {
    rn_view dense = rn_view_dense(to);
    *out = (rn_view){.offset = view->offset};
    for (int axis = 0; axis < to->rank; axis++)
        if (to->dims[axis] > 1)
            out->strides[axis] = rn_view_position(view, from, dense.strides[axis]) - view->offset;
    return rn_views_agree(view, from, out, to);
}

rn_view_set rn_view_set_of_map(const rn_kernel_desc *map) {
    rn_view_set walk = {.shape = map->map, .view_count = map->input_count};
    for (int i = 0; i < walk.view_count; i++)
        walk.views[i] = map->views[i];
    return walk;
}

/* A part of one of the outer axes, which moves along just one of the inner ones. */
typedef struct leg {
    int outer_axis, inner_axis;
    int64_t size;
    int64_t outer_step, inner_step; /* how far one step of it goes along each */
} leg;

typedef struct route {
    leg legs[RN_MAX_RANK]; /* innermost first */
    int leg_count;
    int64_t start[RN_MAX_RANK]; /* the first inner point */
} route;

static bool add_legs(route *r, int outer_axis, int64_t size, int64_t stride,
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
        if (r->leg_count == RN_MAX_RANK)
            return false;
        r->legs[r->leg_count++] =
            (leg){outer_axis, axis, taken, outer_step, stride < 0 ? -step : step};
        size /= taken;
        stride *= taken;
        outer_step *= taken;
    }
    return true;
}

/* If no coordinate ever leaves its axis there are no carries, and so the walk is linear. */
static bool stays_inside(const route *r, const rn_shape *inner) {
    for (int axis = 0; axis < inner->rank; axis++) {
        int64_t lowest = r->start[axis], highest = lowest;
        for (const leg *l = r->legs; l < r->legs + r->leg_count; l++)
            if (l->inner_axis == axis)
                *(l->inner_step < 0 ? &lowest : &highest) += (l->size - 1) * l->inner_step;
        if (lowest < 0 || highest >= inner->dims[axis])
            return false;
    }
    return true;
}

static void follow(const route *r, bool is_inner, rn_view_set *walk) {
    for (int i = 0; i < walk->view_count; i++) {
        const rn_view *old = &walk->views[i];
        rn_view view = {.offset = old->offset};
        for (int axis = 0; is_inner && axis < walk->shape.rank; axis++)
            view.offset += r->start[axis] * old->strides[axis];
        for (int axis = 0; axis < r->leg_count; axis++) {
            const leg *l = &r->legs[r->leg_count - 1 - axis];
            view.strides[axis] = is_inner ? l->inner_step * old->strides[l->inner_axis]
                                          : l->outer_step * old->strides[l->outer_axis];
        }
        walk->views[i] = view;
    }
    walk->shape = (rn_shape){RN_MAX(r->leg_count, 1), {1}};
    for (int axis = 0; axis < r->leg_count; axis++)
        walk->shape.dims[axis] = r->legs[r->leg_count - 1 - axis].size;
}

bool rn_view_set_compose(rn_view_set *outer, int via, rn_view_set *inner) {
    const rn_view *view = &outer->views[via];
    route r = {.leg_count = 0};
    int64_t point = view->offset;
    for (int axis = inner->shape.rank - 1; axis >= 0; axis--) {
        r.start[axis] = point % inner->shape.dims[axis];
        point /= inner->shape.dims[axis];
    }
    for (int axis = outer->shape.rank - 1; axis >= 0; axis--)
        if (!add_legs(&r, axis, outer->shape.dims[axis], view->strides[axis], &inner->shape))
            return false;
    if (!stays_inside(&r, &inner->shape))
        return false;
    follow(&r, false, outer);
    follow(&r, true, inner);
    return true;
}
