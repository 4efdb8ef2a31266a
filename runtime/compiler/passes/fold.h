/* Constants, as the other passes use them. */
#ifndef RN_RUNTIME_COMPILER_PASSES_FOLD_H
#define RN_RUNTIME_COMPILER_PASSES_FOLD_H

#include "runtime/compiler/ir.h"

/* `node` is the graph's constant that holds the data; without one, the data is copied. */
rn_status rn_buffer_create_constant(rn_ir *ir, rn_operand operand, const void *data,
                                    const rn_node *node, rn_buffer **out);
/* Notes whether a new step's outputs could be evaluated at compile time, as a shape may need. */
void rn_step_mark_static(rn_step *step);
/* Decides whether a static step's outputs are constants, to be evaluated rather than run. */
void rn_step_decide_folding(const rn_ir *ir, rn_step *step);

/* These two set buffer->fold.pooled, for a static buffer that is not empty. After the first it may
 * have no data, since the pool may already hold the prepacked form that is wanted. */
rn_status rn_buffer_enter_pool(rn_ir *ir, rn_buffer *buffer);
rn_status rn_buffer_evaluate(rn_ir *ir, rn_buffer *buffer);

/* Before kernels are prepared: counts the uses that each constant is still waiting for. */
void rn_count_pending_uses(rn_ir *ir);
/* Notes that one reader of a constant has been prepared, and frees its data after the last. */
void rn_buffer_finish_read(rn_ir *ir, rn_buffer *buffer);

/* Whether a pass may evaluate it, to see if a better kernel will do. */
static inline bool rn_buffer_may_be_inspected(const rn_ir *ir, const rn_buffer *buffer) {
    return buffer->is_constant && !(buffer->fold.is_vast && rn_device_set_is_meta(ir->devices));
}

/* NULL if it has not been evaluated. */
static inline const void *rn_buffer_data(const rn_buffer *buffer) {
    return buffer->fold.pooled ? buffer->fold.pooled->constant.data : NULL;
}

#endif
