/* The thread's floating-point mode. A host may round another way, flush tiny numbers to zero or
 * trap exceptions, so each public call that computes works between these two. */
#ifndef RN_BASE_PLATFORM_FLOAT_MODE_H
#define RN_BASE_PLATFORM_FLOAT_MODE_H

#include <fenv.h>

#include "base/status.h"

typedef struct rn_float_mode {
    bool is_unusual;
    uint32_t flags;     /* all that differs from the default, in a usual one */
    fenv_t environment; /* of an unusual one */
} rn_float_mode;

/* Sets IEEE's default mode, which the threads that are then started inherit. */
void rn_float_mode_enter(rn_float_mode *out_host);
/* Puts back the host's mode and its exception flags, and passes `status` on. */
rn_status rn_float_mode_leave(const rn_float_mode *host, rn_status status);

#endif
