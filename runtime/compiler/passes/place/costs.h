/* Cost placement: the devices for unpinned ops that make a segment's kernels and copies cheapest.
 */
#ifndef RN_RUNTIME_COMPILER_PASSES_PLACE_COSTS_H
#define RN_RUNTIME_COMPILER_PASSES_PLACE_COSTS_H

#include "runtime/compiler/ir.h"

typedef struct rn_choice {
    bool is_open;        /* the op is unpinned and has work */
    bool follows_result; /* it is unpinned and has no work, so it is where its result is */
    bool is_held;        /* to the default policy, and so not open */
    rn_placement place;  /* has no reason if the GPU cannot run the op */
} rn_choice;

/* `choices` has one for each of the IR's ops, and the open ones are filled in. Every other op must
 * have its device, as it would be with the open ones on the CPU. */
rn_status rn_choose_by_cost(rn_ir *ir, rn_choice *choices);

#endif
