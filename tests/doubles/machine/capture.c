/* Stream capture, with a vector clock for each stream to follow forks and joins. */
#include "tests/doubles/machine/capture.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct capture {
    dbl_object object;
    dbl_capture_mode mode;
    pthread_t thread;
    bool is_spoiled;
    int64_t spoil_at; /* the count of nodes at which the setting SPOIL spoils it, or -1 */
    dbl_nodes nodes;
    /* The stream that began it comes first, and then those that it has forked to. */
    int stream_count;
    const dbl_stream *streams[DBL_MAX_BRANCHES];
    dbl_clock clocks[DBL_MAX_BRANCHES];
} capture;

#define EACH_CAPTURE(name)                                          \
    for (capture *name = (capture *)dbl_objects[DBL_CAPTURE]; name; \
         name = (capture *)name->object.next)

/* The stream's index among those of the capture, or -1. */
static int branch_of(const capture *open, const dbl_stream *stream) {
    for (int branch = 0; branch < open->stream_count; branch++)
        if (open->streams[branch] == stream)
            return branch;
    return -1;
}

static capture *capture_of(const dbl_stream *stream) {
    EACH_CAPTURE(open)
        if (branch_of(open, stream) >= 0)
            return open;
    return NULL;
}

static dbl_refusal spoil(capture *open, dbl_refusal refusal) {
    dbl_counts.spoiled_captures += !open->is_spoiled;
    open->is_spoiled = true;
    return refusal;
}

dbl_capture_state dbl_capture_state_of(const dbl_stream *stream) {
    const capture *open = capture_of(stream);
    if (!open)
        return DBL_NOT_CAPTURING;
    return open->is_spoiled ? DBL_SPOILED : DBL_CAPTURING;
}

/* ---- Forbidden calls ---- */

/* Work on a legacy stream would have to wait for the blocking streams of its context. */
static bool holds(const capture *open, const dbl_stream *stream) {
    if (!dbl_is_legacy(stream) || open->object.context != stream->object.context)
        return false;
    for (int branch = 0; branch < open->stream_count; branch++)
        if (open->streams[branch]->is_blocking)
            return true;
    return false;
}

bool dbl_is_held_by_capture(const dbl_stream *stream) {
    EACH_CAPTURE(open)
        if (holds(open, stream))
            return true;
    return false;
}

dbl_refusal dbl_check_direct_call(dbl_stream *stream) {
    dbl_refusal refusal = DBL_ALLOWED;
    EACH_CAPTURE(open) {
        if (branch_of(open, stream) >= 0)
            refusal = spoil(open, DBL_UNSUPPORTED);
        if (holds(open, stream))
            refusal = spoil(open, DBL_IMPLICIT);
    }
    return refusal;
}

static _Thread_local dbl_capture_mode thread_mode = DBL_GLOBAL;

dbl_capture_mode dbl_exchange_thread_mode(dbl_capture_mode mode) {
    dbl_capture_mode before = thread_mode;
    thread_mode = mode;
    return before;
}

dbl_refusal dbl_check_unsafe_call(void) {
    dbl_refusal refusal = DBL_ALLOWED;
    EACH_CAPTURE(open) {
        bool is_own = pthread_equal(open->thread, pthread_self());
        if (is_own ? open->mode != DBL_RELAXED && thread_mode != DBL_RELAXED
                   : open->mode == DBL_GLOBAL && thread_mode == DBL_GLOBAL)
            refusal = spoil(open, DBL_UNSUPPORTED);
    }
    return refusal;
}

dbl_refusal dbl_check_context_wait(void) {
    dbl_refusal refusal = dbl_check_unsafe_call();
    EACH_CAPTURE(open)
        if (open->object.context == dbl_current())
            refusal = spoil(open, DBL_UNSUPPORTED);
    return refusal;
}

dbl_refusal dbl_library_wait(void) {
    dbl_refusal refusal = dbl_check_context_wait();
    dbl_counts.library_waits++;
    if (!refusal)
        dbl_run_context(dbl_current());
    return refusal;
}

/* ---- Beginning, recording and ending ---- */

static void spoil_if_due(capture *open) {
    if ((int64_t)open->nodes.count == open->spoil_at)
        spoil(open, DBL_INVALIDATED);
}

dbl_refusal dbl_capture_begin(dbl_stream *stream, dbl_capture_mode mode) {
    if (dbl_is_legacy(stream))
        return DBL_UNSUPPORTED;
    if (capture_of(stream))
        return DBL_ILLEGAL_STATE;
    capture *open = dbl_create(DBL_CAPTURE, sizeof *open, stream->object.context);
    open->mode = mode;
    open->thread = pthread_self();
    open->streams[open->stream_count++] = stream;
    open->spoil_at = dbl_take_spoil() ? dbl_setting_number("SPOIL_AFTER", 0) : -1;
    spoil_if_due(open);
    dbl_counts.captures++;
    return DBL_ALLOWED;
}

dbl_refusal dbl_submit(dbl_stream *stream, dbl_work *work) {
    capture *open = capture_of(stream);
    dbl_refusal refusal = open ? DBL_ALLOWED : dbl_check_direct_call(stream);
    if (open && open->is_spoiled)
        refusal = DBL_INVALIDATED;
    if (refusal) {
        free(work);
    } else if (open) {
        int branch = branch_of(open, stream);
        open->clocks[branch].nodes[branch]++;
        dbl_nodes_add(&open->nodes, work, open->clocks[branch]);
        dbl_counts.allocation_nodes += work->type == DBL_ALLOC;
        spoil_if_due(open);
    } else {
        dbl_queue(stream, work);
    }
    return refusal;
}

dbl_refusal dbl_submit_kernels(dbl_stream *stream, int kernels, void (*run)(void *),
                               const void *arguments, size_t size) {
    dbl_refusal refusal = DBL_ALLOWED;
    for (int i = 1; i < kernels && !refusal; i++)
        refusal = dbl_submit(stream, dbl_work_create(DBL_KERNEL, NULL, NULL, 0));
    return refusal ? refusal
                   : dbl_submit(stream, dbl_work_create(DBL_KERNEL, run, arguments, size));
}

/* Whether the first stream has come after all the work of the others. */
static bool is_joined(const capture *open) {
    for (int branch = 1; branch < open->stream_count; branch++)
        if (open->clocks[0].nodes[branch] < open->clocks[branch].nodes[branch])
            return false;
    return true;
}

dbl_refusal dbl_capture_end(dbl_stream *stream, dbl_graph **out_graph) {
    capture *open = capture_of(stream);
    *out_graph = NULL;
    if (!open)
        return DBL_ILLEGAL_STATE;
    if (open->streams[0] != stream)
        return spoil(open, DBL_UNMATCHED);
    if (open->mode != DBL_RELAXED && !pthread_equal(open->thread, pthread_self()))
        return spoil(open, DBL_WRONG_THREAD);

    dbl_refusal refusal = DBL_ALLOWED;
    if (open->is_spoiled || open->spoil_at >= 0)
        refusal = spoil(open, DBL_INVALIDATED);
    else if (!is_joined(open))
        refusal = spoil(open, DBL_UNJOINED);
    else
        *out_graph = dbl_graph_create(DBL_GRAPH, &open->nodes);
    dbl_nodes_free(&open->nodes);
    dbl_destroy(open);
    return refusal;
}

/* ---- Events ---- */

dbl_refusal dbl_event_record(dbl_event *event, dbl_stream *stream) {
    const capture *open = capture_of(stream);
    if (open) {
        event->capture = open->object.serial;
        event->clock = open->clocks[branch_of(open, stream)];
        return open->is_spoiled ? DBL_INVALIDATED : DBL_ALLOWED;
    }
    dbl_refusal refusal = dbl_check_direct_call(stream);
    if (!refusal) {
        event->capture = 0;
        event->mark = dbl_mark_end(stream);
    }
    return refusal;
}

/* The capture in which the event was last recorded, or NULL if that was outside any. */
static capture *capture_behind(const dbl_event *event) {
    capture *open = dbl_resolve((dbl_reference){.kind = DBL_CAPTURE, .serial = event->capture});
    DBL_MODELLED(open || !event->capture, "an event from a capture that has ended");
    return open;
}

/* The stream becomes part of the capture if it is not yet, and catches up with the clock. */
static dbl_refusal join(capture *open, const dbl_stream *stream, const dbl_clock *clock) {
    if (open->is_spoiled)
        return DBL_INVALIDATED;
    if (dbl_is_legacy(stream))
        return spoil(open, DBL_IMPLICIT);
    if (branch_of(open, stream) < 0) {
        DBL_MODELLED(open->stream_count < DBL_MAX_BRANCHES, "a capture of so many streams");
        open->streams[open->stream_count++] = stream;
    }
    dbl_clock *own = &open->clocks[branch_of(open, stream)];
    for (int branch = 0; branch < DBL_MAX_BRANCHES; branch++)
        if (own->nodes[branch] < clock->nodes[branch])
            own->nodes[branch] = clock->nodes[branch];
    return DBL_ALLOWED;
}

dbl_refusal dbl_event_follow(const dbl_event *event, dbl_stream *stream) {
    capture *source = capture_behind(event);
    capture *open = capture_of(stream);
    if (source && open && source != open)
        return spoil(open, spoil(source, DBL_MERGE));
    if (source)
        return join(source, stream, &event->clock);
    if (open) /* An event that has never been recorded holds nothing back. */
        return event->mark.stream ? spoil(open, DBL_ISOLATION) : DBL_ALLOWED;
    return dbl_submit(stream, dbl_wait_create(event->mark));
}

static void take_latest_mark(dbl_work *wait) {
    const dbl_event *event = dbl_resolve(wait->owner);
    *(dbl_mark *)wait->arguments = event->mark;
}

dbl_refusal dbl_event_follow_external(const dbl_event *event, dbl_stream *stream) {
    if (!capture_of(stream))
        return DBL_ILLEGAL_STATE;
    dbl_work *wait = dbl_wait_create(event->mark);
    wait->owner = dbl_refer_to(&event->object);
    wait->prepare = take_latest_mark;
    return dbl_submit(stream, wait);
}

dbl_refusal dbl_check_event_wait(const dbl_event *event) {
    capture *source = capture_behind(event);
    return source ? spoil(source, DBL_CAPTURED_EVENT) : dbl_check_unsafe_call();
}
