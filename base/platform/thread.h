/* Threads, mutexes and condition variables. */
#ifndef RN_BASE_PLATFORM_THREAD_H
#define RN_BASE_PLATFORM_THREAD_H

#include "base/status.h"

#ifdef _WIN32
/* These mirror Windows' own types, to keep <windows.h> and its macros out of the library. */
typedef uintptr_t rn_thread_handle;
typedef struct rn_mutex {
    void *state;
} rn_mutex;
typedef struct rn_condition {
    void *state;
} rn_condition;
#define RN_MUTEX_INIT \
    { NULL }
#define RN_CONDITION_INIT RN_MUTEX_INIT
#else
#include <pthread.h>

typedef pthread_t rn_thread_handle;
typedef pthread_mutex_t rn_mutex;
typedef pthread_cond_t rn_condition;
#define RN_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER /* for a static mutex */
#define RN_CONDITION_INIT PTHREAD_COND_INITIALIZER
#endif

enum { RN_LEAST_THREAD_STACK = 2 << 20 }; /* in bytes; musl and macOS default to far less */

void rn_mutex_init(rn_mutex *mutex);
void rn_mutex_lock(rn_mutex *mutex);
void rn_mutex_unlock(rn_mutex *mutex);
void rn_mutex_destroy(rn_mutex *mutex);

void rn_condition_init(rn_condition *condition);
void rn_condition_wait(rn_condition *condition, rn_mutex *mutex);
void rn_condition_wait_for(rn_condition *condition, rn_mutex *mutex, unsigned milliseconds);
void rn_condition_wake_all(rn_condition *condition);
void rn_condition_destroy(rn_condition *condition);

/* A thread's struct must not move until the thread is joined. */
typedef struct rn_thread {
    void (*run)(void *context);
    void *context;
    rn_thread_handle handle;
} rn_thread;

/* The new thread blocks asynchronous signals, so that the host program's threads receive them. */
rn_status rn_thread_start(rn_thread *thread, void (*run)(void *context), void *context);
void rn_thread_join(rn_thread *thread);
void rn_thread_yield(void);
/* If the thread is queued on the caller's processor, moves it to another in its affinity mask. */
void rn_thread_move_away(const rn_thread *thread);

#endif
