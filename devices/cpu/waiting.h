/* The two ways in which a thread of the pool waits: by spinning for a time, and by sleeping. */
#ifndef RN_DEVICES_CPU_WAITING_H
#define RN_DEVICES_CPU_WAITING_H

#include <stdatomic.h>

#include "base/platform/system.h"
#include "base/platform/thread.h"
#include "devices/cpu/compiler.h"

/* A spinning thread reads the clock once in so many spins. */
enum { RN_CPU_SPINS_PER_CLOCK = 32 };

typedef struct rn_cpu_spin_wait {
    double seconds, since;
    unsigned spins;
} rn_cpu_spin_wait;

/* Spins once. Returns false when the time to spin is over. */
static inline bool rn_cpu_spin(rn_cpu_spin_wait *s) {
    RN_CPU_PAUSE();
    if (++s->spins % RN_CPU_SPINS_PER_CLOCK)
        return true;
    double now = rn_system_seconds();
    if (s->spins == RN_CPU_SPINS_PER_CLOCK)
        s->since = now;
    return now - s->since < s->seconds;
}

/* Where one thread sleeps. */
typedef struct rn_cpu_sleeper {
    atomic_bool sleeps;
    rn_mutex mutex;
    rn_condition wakeup;
} rn_cpu_sleeper;

static inline void rn_cpu_sleeper_init(rn_cpu_sleeper *s) {
    rn_mutex_init(&s->mutex);
    rn_condition_init(&s->wakeup);
}

static inline void rn_cpu_sleeper_destroy(rn_cpu_sleeper *s) {
    rn_condition_destroy(&s->wakeup);
    rn_mutex_destroy(&s->mutex);
}

/* The thread has set `sleeps`, and has then seen that it still has nothing to do. */
static inline void rn_cpu_sleep_until_woken(rn_cpu_sleeper *s) {
    rn_mutex_lock(&s->mutex);
    while (s->sleeps)
        rn_condition_wait(&s->wakeup, &s->mutex);
    rn_mutex_unlock(&s->mutex);
}

static inline void rn_cpu_wake(rn_cpu_sleeper *s) {
    rn_mutex_lock(&s->mutex);
    s->sleeps = false;
    rn_mutex_unlock(&s->mutex);
    rn_condition_wake_all(&s->wakeup);
}

#endif
