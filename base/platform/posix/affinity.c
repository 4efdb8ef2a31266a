/* Migrating a thread off the caller's processor, by changing its affinity. Only Linux needs it. */
#define _GNU_SOURCE
#include "base/platform/thread.h"

#ifdef __linux__
#include <sched.h>

/* Linux often queues a thread behind the one that woke it. In a virtual machine it may leave both
 * on that processor for most of a second, while other processors are idle. */
void rn_thread_move_away(const rn_thread *thread) {
    cpu_set_t allowed;
    int here = sched_getcpu();
    if (here < 0 || pthread_getaffinity_np(thread->handle, sizeof allowed, &allowed))
        return;
    cpu_set_t others = allowed;
    CPU_CLR((size_t)here, &others);
    if (!pthread_setaffinity_np(thread->handle, sizeof others, &others))
        pthread_setaffinity_np(thread->handle, sizeof allowed, &allowed);
}
#else
void rn_thread_move_away(const rn_thread *thread) {
    (void)thread;
}
#endif
