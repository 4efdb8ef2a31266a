/* Stream capture: work on a capturing stream is recorded as the nodes of a graph, and is not run.
 *
 * Which calls a capture forbids, and what they return, follows the answers of an H100. A forbidden
 * call spoils the capture, which CUDA calls invalidating it: from then on its streams refuse work,
 * and it ends without a graph. */
#ifndef RN_TESTS_DOUBLES_MACHINE_CAPTURE_H
#define RN_TESTS_DOUBLES_MACHINE_CAPTURE_H

#include "tests/doubles/machine/graph.h"

/* Why a capture refuses a call. The numbers are those of the driver's CUresult. */
typedef enum dbl_refusal {
    DBL_ALLOWED = 0,
    DBL_ILLEGAL_STATE = 401,
    DBL_UNSUPPORTED = 900,
    DBL_INVALIDATED = 901,
    DBL_MERGE = 902,
    DBL_UNMATCHED = 903,
    DBL_UNJOINED = 904,
    DBL_ISOLATION = 905,
    DBL_IMPLICIT = 906,
    DBL_CAPTURED_EVENT = 907,
    DBL_WRONG_THREAD = 908
} dbl_refusal;

/* These two have the order of CUstreamCaptureMode and CUstreamCaptureStatus. */
typedef enum dbl_capture_mode { DBL_GLOBAL, DBL_THREAD_LOCAL, DBL_RELAXED } dbl_capture_mode;
typedef enum dbl_capture_state { DBL_NOT_CAPTURING, DBL_CAPTURING, DBL_SPOILED } dbl_capture_state;

dbl_refusal dbl_capture_begin(dbl_stream *stream, dbl_capture_mode mode);
/* Sets *out_graph to the new graph, or to NULL if the capture gives none. */
dbl_refusal dbl_capture_end(dbl_stream *stream, dbl_graph **out_graph);
dbl_capture_state dbl_capture_state_of(const dbl_stream *stream);
/* Whether this is a legacy stream, and a blocking stream of its context is capturing. */
bool dbl_is_held_by_capture(const dbl_stream *stream);

/* Takes the work, and records it if the stream is capturing, or else queues it. */
dbl_refusal dbl_submit(dbl_stream *stream, dbl_work *work);
/* Submits a library's computation as `kernels` kernels, the last of which calls `run`. */
dbl_refusal dbl_submit_kernels(dbl_stream *stream, int kernels, void (*run)(void *),
                               const void *arguments, size_t size);

/* ---- Calls that captures may forbid. Each check spoils the captures that forbid its call. ---- */

/* For allocating, freeing and waiting, which CUDA calls potentially unsafe. They are forbidden by
 * this thread's captures unless those are relaxed, and by other threads' global ones. */
dbl_refusal dbl_check_unsafe_call(void);
/* That is in a thread's default mode. Its other modes follow cuda.h, and were not asked of a card.
 */
dbl_capture_mode dbl_exchange_thread_mode(dbl_capture_mode mode);
/* For a call on a stream that cannot be recorded, such as a wait or the launch of a graph. */
dbl_refusal dbl_check_direct_call(dbl_stream *stream);
/* For a wait for the whole current context, which each of its captures forbids on every thread. */
dbl_refusal dbl_check_context_wait(void);
/* Checks for such a wait, and then makes it, on behalf of cuBLAS or cuRAND. */
dbl_refusal dbl_library_wait(void);

/* ---- Events, by which a capture forks to other streams and joins them again ---- */

typedef struct dbl_event {
    dbl_object object;
    dbl_mark mark;    /* where it was last recorded outside a capture */
    uint64_t capture; /* the serial number of the capture that it was last recorded in, or 0 */
    dbl_clock clock;  /* its position in that capture */
} dbl_event;

dbl_refusal dbl_event_record(dbl_event *event, dbl_stream *stream);
/* Makes later work on the stream come after the event. */
dbl_refusal dbl_event_follow(const dbl_event *event, dbl_stream *stream);
/* Records a node which, at each replay, waits for the event's latest recording outside captures. */
dbl_refusal dbl_event_follow_external(const dbl_event *event, dbl_stream *stream);
/* For a wait for the event, or a query of it, on the host. */
dbl_refusal dbl_check_event_wait(const dbl_event *event);

#endif
