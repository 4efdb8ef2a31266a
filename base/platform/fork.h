/* Fork safety. The child of a fork inherits the parent's locks, but none of its other threads. */
#ifndef RN_BASE_PLATFORM_FORK_H
#define RN_BASE_PLATFORM_FORK_H

#include "base/status.h"

/* Returns a number that is never 0, and is higher in the child of a fork than in its parent. It
 * makes no system call. */
unsigned rn_fork_generation(void);

/* A fork on another thread waits from rn_fork_delay until rn_fork_allow. Put them around a short
 * use of a process-wide lock, so that no child inherits it locked. They do not nest. */
void rn_fork_delay(void);
void rn_fork_allow(void);

#endif
