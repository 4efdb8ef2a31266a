/* Arithmetic on strided views, and the kernel that copies what one reads. */
#ifndef RN_OPS_VIEW_H
#define RN_OPS_VIEW_H

#include "ops/kernel.h"

rn_view rn_view_dense(const rn_shape *shape);
/* Reads a dense tensor of shape `from` as NumPy would broadcast it to `to`. */
rn_view rn_view_broadcast(const rn_shape *from, const rn_shape *to);
/* Whether it visits elements 0, 1, 2, ... in order. */
bool rn_view_is_dense(const rn_view *view, const rn_shape *shape);
/* Whether it visits all of an array of `count` elements, in order. */
bool rn_view_is_whole(const rn_view *view, const rn_shape *shape, int64_t count);
/* Whether it visits only elements from 0 to below `count`. */
bool rn_view_stays_within(const rn_view *view, const rn_shape *shape, int64_t count);
/* Drops axes of size 1, and merges neighbours that every view walks as one, keeping the order of
 * the points and a rank of at least 1. Unused dimensions and strides become 0. */
void rn_views_simplify(rn_shape *shape, rn_view *views, int view_count);
/* Gives a view over `to`, which has as many points as `from`, that reads the same elements in the
 * same order. Gives false if no strides can express that. */
bool rn_view_reshape(const rn_view *view, const rn_shape *from, const rn_shape *to, rn_view *out);

/* Whether two views read the same elements in the same order. */
bool rn_views_agree(const rn_view *a, const rn_shape *a_shape, const rn_view *b,
                    const rn_shape *b_shape);

/* The element that a view reads at the `point`th point of the shape, counted in row-major order.
 * The point lies inside the shape, so the outermost axis needs no division. This is inline because
 * the CPU's kernels call it for each block. */
static inline int64_t rn_view_position(const rn_view *view, const rn_shape *shape, int64_t point) {
    int64_t position = view->offset;
    for (int axis = shape->rank - 1; axis > 0; axis--) {
        position += point % shape->dims[axis] * view->strides[axis];
        point /= shape->dims[axis];
    }
    return position + point * view->strides[0];
}

/* How far apart a matrix's rows are, and how far apart its columns. */
static inline int64_t rn_matrix_row_stride(const rn_matrix *matrix) {
    return matrix->transposed ? 1 : matrix->leading;
}

static inline int64_t rn_matrix_column_stride(const rn_matrix *matrix) {
    return matrix->transposed ? matrix->leading : 1;
}

/* The program LOAD, STORE. Its instructions are static. */
rn_code rn_move_code(rn_dtype dtype, rn_shape shape);
/* The map that runs it through a view, with no operands yet. It points to `view`. */
rn_kernel_desc rn_move_kernel(rn_dtype dtype, rn_shape shape, const rn_view *view);

/* A set of views over one shape. */
typedef struct rn_view_set {
    rn_shape shape;
    rn_view views[RN_MAX_MAP_INPUTS];
    int view_count;
} rn_view_set;

rn_view_set rn_view_set_of_map(const rn_kernel_desc *map);
/* Walks one factor of a product over [batch..., rows, columns], which must fit in RN_MAX_RANK. */
rn_view_set rn_view_set_of_matrix(const rn_matrix *matrix, const rn_shape *batch, int64_t rows,
                                  int64_t columns);

/* Composes views, for fusing a producer into its consumer. Through its view `via`, `outer` reads a
 * dense array whose points are those of `inner`. This splits outer's axes as needed, and rewrites
 * inner's views over that shape, so that they give what each of outer's points would have read.
 * Gives false, and leaves both unspecified, if no strides can express that. */
bool rn_view_set_compose(rn_view_set *outer, int via, rn_view_set *inner);

#endif
