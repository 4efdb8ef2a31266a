/* Threads, mutexes and condition variables on POSIX. */
#define _POSIX_C_SOURCE 200809L
#include "base/platform/thread.h"

#include <sched.h>
#include <string.h>
#include <time.h>

#include "base/platform/posix/signals.h"

void rn_mutex_init(rn_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}
void rn_mutex_lock(rn_mutex *mutex) {
    pthread_mutex_lock(mutex);
}
void rn_mutex_unlock(rn_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}
void rn_mutex_destroy(rn_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void rn_condition_init(rn_condition *condition) {
    pthread_cond_init(condition, NULL);
}
void rn_condition_wake_all(rn_condition *condition) {
    pthread_cond_broadcast(condition);
}
void rn_condition_destroy(rn_condition *condition) {
    pthread_cond_destroy(condition);
}

void rn_condition_wait(rn_condition *condition, rn_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void rn_condition_wait_for(rn_condition *condition, rn_mutex *mutex, unsigned milliseconds) {
    enum { MILLION = 1000000, BILLION = 1000000000 };
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    int64_t nanoseconds = end.tv_nsec + (int64_t)milliseconds * MILLION;
    end.tv_sec += (time_t)(nanoseconds / BILLION);
    end.tv_nsec = (long)(nanoseconds % BILLION);
    pthread_cond_timedwait(condition, mutex, &end);
}

static void *thread_main(void *argument) {
    const rn_thread *thread = argument;
    thread->run(thread->context);
    return NULL;
}

static int create(rn_thread *thread) {
    pthread_attr_t attributes;
    size_t stack = 0;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    pthread_attr_getstacksize(&attributes, &stack);
    if (stack < RN_LEAST_THREAD_STACK)
        pthread_attr_setstacksize(&attributes, RN_LEAST_THREAD_STACK);
    error = pthread_create(&thread->handle, &attributes, thread_main, thread);
    pthread_attr_destroy(&attributes);
    return error;
}

rn_status rn_thread_start(rn_thread *thread, void (*run)(void *context), void *context) {
    thread->run = run;
    thread->context = context;
    sigset_t previous = rn_posix_block_signals();
    int error = create(thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return error ? rn_fail(RN_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(error)) : RN_OK;
}

void rn_thread_join(rn_thread *thread) {
    pthread_join(thread->handle, NULL);
}

void rn_thread_yield(void) {
    sched_yield();
}
