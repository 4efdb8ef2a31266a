/* Blocking signals: the host's for our threads, and those of a failed write for the host. */
#define _POSIX_C_SOURCE 200809L
#include "base/platform/posix/signals.h"

#include <errno.h>

#include "base/platform/system.h"

/* The signals of faults stay unblocked, so that the host program's crash handler still runs. */
sigset_t rn_posix_block_signals(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS};
    sigset_t blocked, previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < RN_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    return previous;
}

static const int write_signals[] = {SIGPIPE, SIGXFSZ};

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* Returns a mask with a bit for each signal that the host program had not already blocked. */
unsigned rn_system_hold_write_signals(void) {
    unsigned held = 0;
    for (size_t i = 0; i < RN_COUNT(write_signals); i++) {
        sigset_t one = only(write_signals[i]), before;
        if (!pthread_sigmask(SIG_BLOCK, &one, &before) && !sigismember(&before, write_signals[i]))
            held |= 1U << i;
    }
    return held;
}

void rn_system_drop_write_signals(unsigned held) {
    int error = errno, taken;
    for (size_t i = 0; i < RN_COUNT(write_signals); i++) {
        if (!(held >> i & 1))
            continue;
        sigset_t one = only(write_signals[i]), pending;
        if (!sigpending(&pending) && sigismember(&pending, write_signals[i]))
            sigwait(&one, &taken);
        pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    }
    errno = error;
}
