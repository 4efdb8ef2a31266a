/* The capture lock: one mutex for the process, which keeps graph captures apart from the calls that
 * could spoil them.
 *
 * On any thread, destroying a cuBLAS handle invalidates an open capture, and seeding cuRAND both
 * invalidates it and fails. So a capture holds this lock from beginning to end, and so does every
 * call of ours that allocates, frees, destroys or waits for the whole GPU, in any session.
 *
 * No other lock is taken and nothing is logged while it is held, so it cannot deadlock. It is not
 * recursive. Take it only with a GPU's context current or about to be released: a forked child gets
 * no context, and so never touches a mutex that another thread of its parent may have held. */
#ifndef RN_DEVICES_CUDA_LOCK_H
#define RN_DEVICES_CUDA_LOCK_H

#include "base/status.h"

void rn_cuda_lock(void);
/* Returns `status`, so that it can wrap the call that it follows. */
rn_status rn_cuda_unlock(rn_status status);

#endif
