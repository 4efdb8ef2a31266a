/* Which prologues pay on a GPU. One that is refused runs as an elementwise kernel of its own. */
#ifndef RN_DEVICES_CUDA_ROUTES_PROLOGUES_H
#define RN_DEVICES_CUDA_ROUTES_PROLOGUES_H

#include "devices/cuda/routes/route.h"

/* These are the `takes` of routes. All hold for a descriptor that has no prologue. */

/* Neighbouring threads must still read neighbouring memory. A transpose is faster by itself, where
 * it can go through shared memory. */
bool rn_cuda_prologue_coalesces(const rn_cuda_card *card, const rn_kernel_desc *desc);
/* Besides that, a kernel that computes each cell several times needs the code to be cheap. */
bool rn_cuda_prologue_is_cheap(const rn_cuda_card *card, const rn_kernel_desc *desc);
/* The second where windows overlap, and otherwise the first. */
bool rn_cuda_prologue_suits_windows(const rn_cuda_card *card, const rn_kernel_desc *desc);

#endif
