/* The kernels that `resize` lowers to. */
#ifndef RN_OPS_DEFINITIONS_RESAMPLING_H
#define RN_OPS_DEFINITIONS_RESAMPLING_H

#include "ops/builder.h"
#include "ops/definitions/sampling.h"

typedef struct rn_resizing {
    int count; /* RN_UNKNOWN if it is not even known which axes change */
    int axes[RN_MAX_RANK];
    rn_sampling samplings[RN_MAX_RANK];
} rn_resizing;

/* Resizes x. With `backwards` it applies the adjoint: x has the resized shape, and the result has
 * the original one. */
const rn_value *rn_resize_axes(rn_builder *b, const rn_value *x, const rn_resizing *r,
                               bool backwards);
/* Puts `filling` in the cells that lie outside the input. */
const rn_value *rn_fill_outside(rn_builder *b, const rn_value *y, const rn_resizing *r,
                                const rn_value *filling);

#endif
