/* Handling Ctrl-C and SIGTERM, so that a command can cancel a run or save its work before it ends.
 */
#include "cli/io/interruption.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "cli/io/native.h"

static atomic_int caught_signal;
static atomic_llong caught_at;
static _Atomic(rn_session *) session_to_cancel;
static atomic_bool cancels_at_once;

static void cancel(int unused) {
    (void)unused;
    rn_session_cancel(session_to_cancel);
}

/* One request may arrive twice, once for the process and once for its process group. So a second
 * signal ends the process only if it comes seconds after the first. */
static void note_signal(int number) {
    const long long patience_seconds = 2;
    long long now = time(NULL);
    bool is_first = !atomic_exchange(&caught_signal, number);
    if (is_first)
        caught_at = now;
    if (cancels_at_once)
        cancel(0);
    if (is_first)
        cli_native_delay(cancel); /* this also catches a run that was about to start */
    else if (caught_at && now - caught_at >= patience_seconds)
        cli_native_end_by(number);
}

void cli_catch_interruptions(void) {
    cli_native_catch(note_signal);
}

void cli_cancel_if_overdue(rn_session *session) {
    session_to_cancel = session;
}

void cli_begin_cancellable(rn_session *session) {
    session_to_cancel = session;
    cancels_at_once = true;
    cli_catch_interruptions();
}

void cli_end_cancellable(void) {
    cli_native_catch(NULL);
    session_to_cancel = NULL;
    if (caught_signal)
        cli_end_as_interrupted();
}

bool cli_was_interrupted(void) {
    return caught_signal != 0;
}

void cli_end_as_interrupted(void) {
    fflush(NULL);
    cli_native_end_by(caught_signal ? caught_signal : SIGINT);
}
