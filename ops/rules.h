/* Helpers for shape rules. Dimensions may be unknown or named. Errors say only what is wrong, and
 * the caller adds the context. */
#ifndef RN_OPS_RULES_H
#define RN_OPS_RULES_H

#include <inttypes.h>

#include "ops/op.h"

#define RN_INDEX_DTYPES (RN_ONLY(RN_I32) | RN_ONLY(RN_I64))

/* A first parameter of any dtype, which may also be called x. */
#define RN_ANY_TENSOR(keyword) \
    { .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .alias = "x" }
/* A first parameter whose shape is read, but not its elements. */
#define RN_SHAPE_OF(keyword)                                                                      \
    {                                                                                             \
        .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE, .flags = RN_SHAPE_ONLY, \
        .alias = "x"                                                                              \
    }
/* Positions, in any integer dtype. */
#define RN_INDICES(keyword) \
    { .name = keyword, .kind = RN_PARAM_TENSOR, .dtypes = RN_INTEGERS, .flags = RN_OWN_DTYPE }
/* A list of sizes or bounds, some of which may be unknown at load. */
#define RN_SIZES(keyword) \
    { .name = keyword, .kind = RN_PARAM_INTS, .flags = RN_MAY_BE_SYMBOLIC }

/* A flag that is off unless it is given. */
#define RN_OPTION(keyword) \
    { .name = keyword, .kind = RN_PARAM_FLAG, .default_value = "false" }

#define rn_refuse(...) rn_fail(RN_INVALID_ARGUMENT, __VA_ARGS__)

static inline const rn_shape *rn_call_shape(const rn_call *call, int param) {
    return &call->args[param].tensors[0]->shape;
}

/* ---- Axes: negative ones count from the end ---- */

rn_status rn_check_axis(int64_t axis, int rank, int *out_axis);
/* Gives a bit for each axis that the INTS lists, or for every axis if it was left out. */
rn_status rn_check_axes(const rn_arg *axes, int rank, unsigned *out_set);

/* These normalise axes that the shape rule has already checked. */
static inline int rn_axis_of(int64_t axis, int rank) {
    return (int)(axis < 0 ? axis + rank : axis);
}
unsigned rn_axes_of(const rn_arg *axes, int rank);

static inline bool rn_has_axis(unsigned set, int axis) {
    return (set >> axis & 1) != 0;
}

/* ---- Dimensions ---- */

/* Merges two dimensions that must be equal, and keeps the better known one in *dim. Gives false if
 * they cannot be equal. */
bool rn_dim_merge(int64_t *dim, int64_t other);
/* These saturate at INT64_MAX, which the check on a shape's size then refuses. */
int64_t rn_dim_add(int64_t a, int64_t b);
int64_t rn_dim_multiply(int64_t a, int64_t b);
/* Entry `index` of an INT or INTS parameter, which must not be negative. */
rn_status rn_check_dim(const rn_call *call, int param, int index, int64_t *out_dim);
/* Checks that an INTS parameter has `count` entries. */
rn_status rn_check_count(const rn_call *call, int param, int count);

/* ---- Shapes ---- */

/* Checks a tensor's rank. A tensor that was left out passes. */
rn_status rn_check_rank(const rn_call *call, int param, int least, int most);
rn_status rn_shape_append(rn_shape *shape, int64_t dim);
/* Appends dimensions [from, to) of `source`. */
rn_status rn_shape_extend(rn_shape *shape, const rn_shape *source, int from, int to);
rn_status rn_shape_insert(rn_shape *shape, int axis, int64_t dim);
/* Removes the axes in `set` from the shape, or with `keep` sets them to 1. */
rn_shape rn_shape_reduce(const rn_shape *shape, unsigned set, bool keep);
/* The sizes that an INTS parameter lists. */
rn_status rn_shape_from_arg(const rn_call *call, int param, rn_shape *out);
/* Applies rn_dim_merge to every axis. */
rn_status rn_shape_merge(rn_shape *shape, const rn_shape *other);
/* Whether one tensor could have both shapes. Ranks may be unknown. */
bool rn_shapes_may_agree(const rn_shape *a, const rn_shape *b);
/* Makes *shape what NumPy would broadcast the two to. */
rn_status rn_shape_broadcast(rn_shape *shape, const rn_shape *other);
/* Refuses tensor `param` unless it is left out or broadcasts to `shape` without enlarging it. */
rn_status rn_check_fits(const rn_call *call, int param, const rn_shape *shape);

/* ---- Whole rules ---- */

/* These are ready-made `result_dtype` rules. */
rn_dtype rn_gives_bool(const rn_call *call, int index);
rn_dtype rn_gives_i32(const rn_call *call, int index);
rn_dtype rn_gives_i64(const rn_call *call, int index);

rn_status rn_infer_scalar(const rn_call *call, rn_shape *out);
/* Shape rule: the first tensor's shape, which must have the axes that the second parameter
 * lists. */
rn_status rn_infer_along_axes(const rn_call *call, rn_shape *out);
/* Shape rule: the common shape of all the tensors that the first parameter lists. */
rn_status rn_infer_alike(const rn_call *call, rn_shape *out);
/* Shape rule: the shapes of all the tensor parameters, broadcast together. */
rn_status rn_infer_broadcast(const rn_call *call, rn_shape *out);
/* Shape rule: one result for each tensor that the first parameter lists, with that tensor's
 * shape. */
rn_status rn_infer_each(const rn_call *call, rn_shape *out);
/* Shape rule: the sizes that the first parameter lists. */
rn_status rn_infer_listed(const rn_call *call, rn_shape *out);

#endif
