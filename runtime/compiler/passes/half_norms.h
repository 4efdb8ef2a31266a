/* The part of lowering that keeps a spelled-out norm of f16 from overflowing. */
#ifndef RN_RUNTIME_COMPILER_PASSES_HALF_NORMS_H
#define RN_RUNTIME_COMPILER_PASSES_HALF_NORMS_H

#include "ops/builder.h"

/* What an f16 value was before it was rounded. One of the two is set, or neither. */
typedef struct rn_unrounded {
    const rn_value *base; /* of f16: the value is its square */
    const rn_value *wide; /* of f32: the value is a sum of squares, or is computed from one */
} rn_unrounded;

/* Gives what is known of one of a call's tensors, in that tensor's shape. */
typedef rn_unrounded rn_unrounded_lookup(rn_builder *b, const rn_value *value);

/* Lowers a call of f16 or f32 as rn_call_lower does, but in f32 if it is on the way from squares to
 * their root. `unrounded` gets what later calls need to know of the result. */
rn_status rn_lower_half_call(rn_builder *b, const rn_call *call, rn_unrounded_lookup *look_up,
                             const rn_value **out, rn_unrounded *unrounded);

#endif
