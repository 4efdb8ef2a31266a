/* Saving and restoring the thread's floating-point mode. The host program may have changed the
 * rounding, turned on flush-to-zero or unmasked exceptions. So every public call that computes does
 * its work between rn_float_mode_enter and rn_float_mode_leave. */
#ifndef RN_BASE_PLATFORM_FLOAT_MODE_H
#define RN_BASE_PLATFORM_FLOAT_MODE_H

#include <fenv.h>

#include "base/status.h"

typedef struct rn_float_mode {
    bool is_custom;
    uint32_t flags;     /* the exception flags, which are all that the default mode must save */
    fenv_t environment; /* saved only if the mode is not the default */
} rn_float_mode;

/* Sets IEEE's default mode. Threads that start afterwards inherit it. */
void rn_float_mode_enter(rn_float_mode *out_host);
/* Restores the host's mode and exception flags, and returns `status`. */
rn_status rn_float_mode_leave(const rn_float_mode *host, rn_status status);

#endif
