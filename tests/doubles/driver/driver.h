/* What the files of the driver's double share. */
#ifndef RN_TESTS_DOUBLES_DRIVER_DRIVER_H
#define RN_TESTS_DOUBLES_DRIVER_DRIVER_H

#include <cuda.h>

#include "tests/doubles/machine/stream.h"

/* For a call that needs the current context: it also fails if that has met a sticky error. */
#define DRIVER_CALL(failure)                           \
    DBL_ENTER(failure);                                \
    const CUresult standing = driver_status(injected); \
    if (standing)                                      \
    return standing

/* What a call in the current context returns. An injected device fault sticks to the context. */
CUresult driver_status(int injected);
/* What cuDriverGetVersion gives. */
int driver_version(void);

static inline void *driver_pointer(CUdeviceptr address) {
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the API's own form */
}

#endif
