/* A rehearsal is a dry run in a throwaway copy of a session, whose devices are meta devices. It
 * compiles and places as a run would, but takes no memory for variables, constants or results, and
 * launches nothing. */
#ifndef RN_RUNTIME_EXPLAIN_REHEARSAL_H
#define RN_RUNTIME_EXPLAIN_REHEARSAL_H

#include "runtime/session.h"

/* One call of rn_session_explain. */
typedef struct rn_explaining {
    rn_session *session;
    rn_context *context;
    rn_run_request request;
    const void **known; /* by slot: the contents that a shape or a branch depends on, or NULL */
} rn_explaining;

/* Gives no report, and no error, if the program has loops that cannot be unrolled. */
rn_status rn_rehearse(const rn_explaining *e, rn_report **out);

#endif
