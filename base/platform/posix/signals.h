/* Signal masks, for the POSIX code that starts threads. */
#ifndef RN_BASE_PLATFORM_POSIX_SIGNALS_H
#define RN_BASE_PLATFORM_POSIX_SIGNALS_H

#include <signal.h>

/* Blocks the asynchronous signals, so that a thread started now leaves them to the host program's
 * threads. Returns the mask to put back. */
sigset_t rn_posix_block_signals(void);

#endif
