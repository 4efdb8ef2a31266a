/* Fusing the IR's steps by means of ops/fusion.h, which knows only descriptors. */
#ifndef RN_RUNTIME_COMPILER_PASSES_FUSED_STEP_H
#define RN_RUNTIME_COMPILER_PASSES_FUSED_STEP_H

#include "ops/fusion.h"
#include "runtime/compiler/ir.h"

/* Its inputs are known by the numbers of their buffers. */
rn_fusee rn_step_fusee(const rn_step *step);
/* The input whose buffer has that number, or NULL. Takes NULL. */
rn_buffer *rn_step_find_input(const rn_step *step, int number);
/* Makes `step` run the fused kernel, which reads inputs of its own and of `producer`, and writes
 * `outputs`. `producer` may be NULL, and is left as it is. */
rn_status rn_step_take_fusion(rn_ir *ir, rn_step *step, const rn_step *producer,
                              const rn_fusion *fusion, rn_buffer *const *outputs);

#endif
