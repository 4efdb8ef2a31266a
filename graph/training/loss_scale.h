/* Dynamic loss scaling, which keeps small half-precision gradients from rounding to zero. */
#ifndef RN_GRAPH_TRAINING_LOSS_SCALE_H
#define RN_GRAPH_TRAINING_LOSS_SCALE_H

#include "ops/builder.h"

/* One bool: whether every element of the tensors is finite. */
const rn_value *rn_all_finite(rn_builder *b, rn_values tensors);
/* Divides a gradient by the scale, in f32 at least. */
const rn_value *rn_unscale(rn_builder *b, const rn_value *gradient, const rn_value *scale);
/* Updates the two variables after a step, and gives the two updates. `streak` counts the finite
 * steps since the scale last changed, and the scale doubles when that reaches `period`. */
void rn_adjust_loss_scale(rn_builder *b, const rn_value *scale, const rn_value *streak,
                          const rn_value *is_finite, rn_term period, const rn_value **out_updates);

#endif
