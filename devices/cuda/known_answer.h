/* Solves a small problem on a GPU, and compares the answer with the reference kernels'. */
#ifndef RN_DEVICES_CUDA_KNOWN_ANSWER_H
#define RN_DEVICES_CUDA_KNOWN_ANSWER_H

#include "devices/cuda/gpu.h"

/* Prepares the problem on that route, and requires the right answer from each of that many
 * launches. Call it only from `supports` or `prepare`. */
rn_status rn_cuda_try_problem(rn_cuda_gpu *gpu, const rn_cuda_route *route,
                              const rn_cuda_problem *problem, int launches);

/* Whether a route may be used: it has no check, or has passed it. The first call for a check runs
 * it, and warns if it fails. */
bool rn_cuda_route_passes(rn_cuda_gpu *gpu, const rn_cuda_route *route);
/* Whether that call would run the check. */
bool rn_cuda_route_awaits_check(const rn_cuda_gpu *gpu, const rn_cuda_route *route);

#endif
