/* Living through a fork, whose child has the parent's locks but none of its other threads. */
#ifndef RN_BASE_PLATFORM_FORK_H
#define RN_BASE_PLATFORM_FORK_H

#include "base/status.h"

/* Is never 0, and is higher in the child of a fork than in its parent. It costs no system call. */
unsigned rn_fork_generation(void);

/* A fork on another thread waits until these two have matched. They go around short uses of a lock
 * that no session owns, and do not nest. */
void rn_fork_delay(void);
void rn_fork_allow(void);

#endif
