/* Known-answer checks. A library or a fast path is used only once it has given a right answer. */
#ifndef RN_DEVICES_CUDA_CHECK_H
#define RN_DEVICES_CUDA_CHECK_H

#include "devices/cuda/gpu.h"

/* ---- Libraries ---- */

/* Opens and checks a library if need be. Returns NULL if it works on this GPU, or else why not. */
const char *rn_cuda_refusal(rn_cuda_gpu *gpu, rn_cuda_component component);
/* The loader's check, whose context is the backend: the library must work on one of its GPUs. */
rn_status rn_cuda_check_library(void *context, rn_cuda_component component);

/* ---- Fast paths that are not routes. known_answer.h checks those that are. ---- */

typedef rn_status rn_cuda_check(rn_cuda_gpu *gpu);

/* Logs that a fast path has failed its check, with the thread's last error. */
void rn_cuda_warn_turned_off(const rn_cuda_gpu *gpu, const char *name);

/* The first call for a path runs `check`, and warns if that fails. A call made meanwhile does not
 * wait, and gets RN_CUDA_BEING_CHECKED. */
rn_cuda_verdict rn_cuda_check_once(rn_cuda_gpu *gpu, rn_cuda_fast_path path, rn_cuda_check *check);

/* Compares our Philox kernel with cuRAND. It prepares kernels, so call it only from `prepare`. */
rn_cuda_check rn_cuda_check_philox;
/* These may run on any thread. The last two need gpu->zero_copy_probe. */
rn_cuda_check rn_cuda_check_replay, rn_cuda_check_zero_copy, rn_cuda_check_overlap;

/* Makes gpu->zero_copy_probe, which squares this many floats. Call it only while preparing. */
enum { RN_CUDA_PROBE_ELEMENTS = 5 };
rn_status rn_cuda_prepare_probe(rn_cuda_gpu *gpu);

#endif
