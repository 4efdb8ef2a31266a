/* A public call's time inside a session: a lane of its own, and the default floating-point mode. */
#ifndef RN_RUNTIME_VISIT_H
#define RN_RUNTIME_VISIT_H

#include "base/platform/float_mode.h"
#include "runtime/session.h"

typedef struct rn_visit {
    rn_lane *lane; /* NULL if it did not begin */
    rn_float_mode host_mode;
} rn_visit;

rn_status rn_visit_begin(rn_session *session, rn_visit *out);
/* Passes `status` on. It takes a visit that did not begin. */
rn_status rn_visit_end(rn_visit *visit, rn_status status);

/* Whether this is the child of a fork that caught another thread in the session, whose locks and
 * data are then beyond repair. */
bool rn_session_is_abandoned(rn_session *session);

#endif
