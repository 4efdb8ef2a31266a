/* What a session asks of the executor. */
#ifndef RN_RUNTIME_EXECUTOR_EXECUTOR_H
#define RN_RUNTIME_EXECUTOR_EXECUTOR_H

#include "runtime/executor/cache.h"

/* One call of rn_session_run, from its feeds to its fetches. */
rn_status rn_execute(rn_cache *cache, rn_context *context, const rn_run_request *request);

/* Its first step, which refuses a request that lacks a name. */
rn_status rn_check_request(const rn_run_request *request);

typedef RN_LIST(const rn_port *) rn_port_list;

/* variables.c: gives their initial values to those of the variables that have none yet. The state
 * must be locked for writing. */
rn_status rn_initialize_variables(rn_cache *cache, rn_context *context,
                                  const rn_port_list *variables);

#endif
