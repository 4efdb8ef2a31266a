/* Slices as views, for a runtime that moves a slice's bounds without planning again. */
#ifndef RN_OPS_SLICING_H
#define RN_OPS_SLICING_H

#include "ops/op.h"

enum { RN_MOST_SLICE_ENTRIES = 64 };

/* The parameters of gather, which at one index is a slice too. */
enum { RN_GATHER_INDICES = 1, RN_GATHER_AXIS, RN_GATHER_BATCH_DIMS, RN_GATHER_NEGATIVE_INDICES };

/* Gives the view that a call of slice or strided_slice reads. All its shapes and numbers must be
 * known. */
rn_status rn_slice_view(const rn_call *call, rn_shape *out_shape, rn_view *out_view);

/* moving_slice(window, layout) reads a flat window through a view. The layout is i64: the offset,
 * each size, and then each stride. It is not checked, so no graph holds this op. */
extern const rn_op_def rn_op_moving_slice;

#endif
