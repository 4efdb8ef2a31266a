/* Streams, as queues of deferred work. Work runs as late as CUDA allows, which is when something
 * waits for it, so that a missing wait changes the result. */
#ifndef RN_TESTS_DOUBLES_MACHINE_STREAM_H
#define RN_TESTS_DOUBLES_MACHINE_STREAM_H

#include "tests/doubles/machine/work.h"

typedef struct dbl_stream {
    dbl_object object;
    bool is_blocking; /* it is ordered with the legacy default stream */
    dbl_work *first, *last;
} dbl_stream;

/* A position in a stream, which may since have been destroyed. A zeroed mark has been passed. */
typedef struct dbl_mark {
    uint64_t stream, work; /* the stream's serial number, and the number of its last work */
} dbl_mark;

/* Creates a stream in the current context. */
dbl_stream *dbl_stream_create(bool is_blocking);
/* The stream behind a handle, which must be of the current context; NULL is its legacy stream. */
dbl_stream *dbl_stream_for(const void *handle);
bool dbl_is_legacy(const dbl_stream *stream);

/* Puts the work in the queue, which then owns it. The libraries call dbl_submit instead, which
 * knows about captures. */
void dbl_queue(dbl_stream *stream, dbl_work *work);
/* The number of the latest work that entered any stream. */
uint64_t dbl_latest_work(void);
/* The end of what has been queued so far. */
dbl_mark dbl_mark_end(dbl_stream *stream);
/* Makes work whose arguments are a mark, and which holds its stream back until that is passed. */
dbl_work *dbl_wait_create(dbl_mark mark);
/* Makes later work on the stream come after the mark. */
void dbl_follow(dbl_stream *stream, dbl_mark mark);
bool dbl_is_past(dbl_mark mark);
void dbl_run_to(dbl_mark mark);
void dbl_run_context(const dbl_context *context);

/* The context and the number of the work in progress. */
const dbl_context *dbl_running_context(void);
uint64_t dbl_running_work(void);
/* The call that queued unfinished work on any of that host memory, or NULL. A kernel is taken to
 * use the whole of each pinned allocation that its arguments point into. */
const char *dbl_host_user(const void *host, size_t bytes);
/* Whether unfinished work has that owner. */
bool dbl_has_queued_work(const dbl_object *owner);

#endif
