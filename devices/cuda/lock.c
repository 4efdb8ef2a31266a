/* The capture lock. It is global because the CUDA driver's state is. */
#include "devices/cuda/lock.h"

#include "base/platform/thread.h"

static rn_mutex capture_lock = RN_MUTEX_INIT;

void rn_cuda_lock(void) {
    rn_mutex_lock(&capture_lock);
}

rn_status rn_cuda_unlock(rn_status status) {
    rn_mutex_unlock(&capture_lock);
    return status;
}
