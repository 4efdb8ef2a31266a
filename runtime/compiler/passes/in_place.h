/* Updating variables in place, as the scheduler does. */
#ifndef RN_RUNTIME_COMPILER_PASSES_IN_PLACE_H
#define RN_RUNTIME_COMPILER_PASSES_IN_PLACE_H

#include "runtime/compiler/ir.h"

/* Whether that output of the segment is the new value of a variable, and `old` its old one. */
bool rn_output_replaces(const rn_ir *ir, size_t output, const rn_buffer *old);
/* Chooses the scatters that write straight into a variable. `order` gets the live steps, in an
 * order that allows it, and the steps that write the undo log. `undo` gets the steps that play the
 * log back. The caller frees both lists. */
rn_status rn_order_for_updates(rn_ir *ir, rn_step_list *order, rn_step_list *undo);

#endif
