/* Threads, mutexes and condition variables on Windows. */
#include "base/platform/thread.h"

#include <errno.h>
#include <process.h>
#include <string.h>

#include "base/platform/windows/win32.h"

_Static_assert(sizeof(rn_mutex) == sizeof(SRWLOCK), "rn_mutex must mirror SRWLOCK");
_Static_assert(sizeof(rn_condition) == sizeof(CONDITION_VARIABLE), "rn_condition must mirror it");

void rn_mutex_init(rn_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}
void rn_mutex_lock(rn_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}
void rn_mutex_unlock(rn_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}
void rn_mutex_destroy(rn_mutex *mutex) {
    (void)mutex;
}

void rn_condition_init(rn_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void rn_condition_wait(rn_condition *condition, rn_mutex *mutex) {
    rn_condition_wait_for(condition, mutex, INFINITE);
}

void rn_condition_wait_for(rn_condition *condition, rn_mutex *mutex, unsigned milliseconds) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, milliseconds, 0);
}

void rn_condition_wake_all(rn_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void rn_condition_destroy(rn_condition *condition) {
    (void)condition;
}

static unsigned __stdcall thread_main(void *argument) {
    const rn_thread *thread = argument;
    thread->run(thread->context);
    return 0;
}

rn_status rn_thread_start(rn_thread *thread, void (*run)(void *context), void *context) {
    thread->run = run;
    thread->context = context;
    thread->handle = _beginthreadex(NULL, RN_LEAST_THREAD_STACK, thread_main, thread,
                                    STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread->handle)
        return RN_OK;
    return rn_fail(RN_OUT_OF_MEMORY, "cannot start a thread: %s", strerror(errno));
}

void rn_thread_join(rn_thread *thread) {
    WaitForSingleObject((HANDLE)thread->handle, INFINITE);
    CloseHandle((HANDLE)thread->handle);
}

void rn_thread_yield(void) {
    SwitchToThread();
}

void rn_thread_move_away(const rn_thread *thread) {
    (void)thread;
}
