/* The compiler's last stage, which keeps of the IR only what a run needs. */
#ifndef RN_RUNTIME_COMPILER_EMIT_H
#define RN_RUNTIME_COMPILER_EMIT_H

#include "runtime/compiler/ir.h"

/* emit.c: finishes ir->plan, and grows the context's arenas to hold it. */
rn_status rn_emit_plan(rn_ir *ir);
/* The part of that which says what inputs the plan serves. */
rn_status rn_emit_signature(const rn_ir *ir);
/* outcomes.c: fills in the plan's outcomes, and its steps' `outcome`. */
rn_status rn_plan_record_outcomes(rn_plan *plan, const rn_ir *ir);
/* estimate.c: fills in the plan's costs. */
rn_status rn_plan_estimate(rn_plan *plan, const rn_ir *ir);
/* footprint.c: fills in the plan's buffers. */
rn_status rn_plan_record_buffers(rn_plan *plan, const rn_ir *ir);

#endif
