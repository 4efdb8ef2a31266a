/* What the files of the driver's double share. */
#ifndef RN_TESTS_DOUBLES_DRIVER_DRIVER_H
#define RN_TESTS_DOUBLES_DRIVER_DRIVER_H

#include <cuda.h>

#include "tests/doubles/machine/capture.h"

/* For a call that needs the current context: it also fails if that has met a sticky error. */
#define DRIVER_CALL(failure)                           \
    DBL_ENTER(failure);                                \
    const CUresult standing = driver_status(injected); \
    if (standing)                                      \
    return standing

/* Returns the status, or the refusal of a capture, unless it is 0. */
#define DRIVER_TRY(call)                           \
    do {                                           \
        const CUresult failure = (CUresult)(call); \
        if (failure)                               \
            return failure;                        \
    } while (0)

/* What a call in the current context returns. An injected device fault sticks to the context. */
CUresult driver_status(int injected);
/* What cuDriverGetVersion gives. */
int driver_version(void);

/* Checks a launch, and makes its work, which holds copies of the arguments. */
dbl_work *driver_launch_create(const CUDA_KERNEL_NODE_PARAMS *parameters);
/* The parameters of such work, which point into it. */
CUDA_KERNEL_NODE_PARAMS driver_launch_parameters(dbl_work *work);
bool driver_same_function(const dbl_work *a, const dbl_work *b);

static inline void *driver_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the API's own form */
}

#endif
