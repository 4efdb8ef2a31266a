/* Fork safety with pthread_atfork. The C library removes the handlers when runnel is unloaded. */
#include "base/platform/fork.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/platform/thread.h"

static atomic_uint generation;
static atomic_int delays, forks_waiting;

static void before_fork(void) {
    forks_waiting++;
    while (delays)
        rn_thread_yield();
}

static void in_parent(void) {
    forks_waiting--;
}

static void in_child(void) {
    forks_waiting = delays = 0;
    generation++;
}

static void start_watching(void) {
    pthread_atfork(before_fork, in_parent, in_child);
    generation++;
}

unsigned rn_fork_generation(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!generation)
        pthread_once(&once, start_watching);
    return generation;
}

void rn_fork_delay(void) {
    rn_fork_generation();
    for (delays++; forks_waiting; delays++) {
        delays--;
        while (forks_waiting)
            rn_thread_yield();
    }
}

void rn_fork_allow(void) {
    delays--;
}
