/* Queues of deferred work, which run in the order that CUDA promises and no sooner. */
#include "tests/doubles/machine/stream.h"

#include <stdlib.h>

#include "tests/doubles/machine/pinned.h"

static dbl_stream legacy_streams[DBL_MAX_GPUS];
static uint64_t work_count, running_work;
static const dbl_context *running;

static dbl_stream *legacy_stream(dbl_context *context) {
    dbl_stream *stream = &legacy_streams[context - dbl_contexts];
    if (!stream->object.serial)
        *stream = (dbl_stream){.object.context = context, .object.serial = dbl_new_serial()};
    return stream;
}

bool dbl_is_legacy(const dbl_stream *stream) {
    return dbl_within(stream, 1, legacy_streams, sizeof legacy_streams);
}

/* Walks the legacy streams and then the others, starting from NULL. */
static dbl_stream *next_stream(dbl_stream *stream) {
    if (!stream)
        return legacy_streams;
    if (!dbl_is_legacy(stream))
        return (dbl_stream *)stream->object.next;
    return dbl_is_legacy(stream + 1) ? stream + 1 : (dbl_stream *)dbl_objects[DBL_STREAM];
}

dbl_stream *dbl_stream_create(bool is_blocking) {
    dbl_stream *stream = dbl_create(DBL_STREAM, sizeof *stream, dbl_current());
    stream->is_blocking = is_blocking;
    return stream;
}

dbl_stream *dbl_stream_for(const void *handle) {
    enum { LEGACY = 1, PER_THREAD = 2 };
    DBL_MODELLED((uintptr_t)handle != PER_THREAD, "the per-thread default stream");
    return (uintptr_t)handle <= LEGACY ? legacy_stream(dbl_current()) : dbl_use(DBL_STREAM, handle);
}

static void append(dbl_stream *stream, dbl_work *work) {
    work->number = ++work_count;
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
}

static void run_to_mark(void *mark) {
    dbl_run_to(*(dbl_mark *)mark);
}

dbl_work *dbl_wait_create(dbl_mark mark) {
    return dbl_work_create(DBL_WAIT, run_to_mark, &mark, sizeof mark);
}

void dbl_follow(dbl_stream *stream, dbl_mark mark) {
    if (!dbl_is_past(mark))
        append(stream, dbl_wait_create(mark));
}

/* The legacy stream and the blocking streams of its context each wait for the other. */
static void order_with_legacy(dbl_stream *stream) {
    for (dbl_stream *other = next_stream(NULL); other; other = next_stream(other)) {
        bool ordered = dbl_is_legacy(stream) ? other->is_blocking
                                             : stream->is_blocking && dbl_is_legacy(other);
        if (ordered && other->object.context == stream->object.context)
            dbl_follow(stream, (dbl_mark){other->object.serial, work_count});
    }
}

void dbl_queue(dbl_stream *stream, dbl_work *work) {
    if (work->prepare)
        work->prepare(work);
    order_with_legacy(stream);
    append(stream, work);
}

uint64_t dbl_latest_work(void) {
    return work_count;
}

dbl_mark dbl_mark_end(dbl_stream *stream) {
    order_with_legacy(stream);
    return (dbl_mark){stream->object.serial, work_count};
}

/* The mark's stream, if that has work left before the mark. */
static dbl_stream *stream_behind(dbl_mark mark) {
    for (dbl_stream *stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream->object.serial == mark.stream && stream->first &&
            stream->first->number <= mark.work)
            return stream;
    return NULL;
}

bool dbl_is_past(dbl_mark mark) {
    return !stream_behind(mark);
}

/* Before the host goes on, device memory is closed to it, and idle pinned memory is opened. */
static void close_memory(void) {
    dbl_close_blocks();
    for (dbl_object *object = dbl_objects[DBL_PINNED]; object; object = object->next) {
        dbl_block *block = (dbl_block *)object;
        if (!dbl_host_user(block->start, block->size))
            dbl_pinned_forget(block);
    }
}

void dbl_run_to(dbl_mark mark) {
    const char *origin = dbl_origin;
    const dbl_context *outer = running;
    for (dbl_stream *stream; (stream = stream_behind(mark));) {
        dbl_work *work = stream->first;
        stream->first = work->next;
        dbl_origin = work->origin;
        running = stream->object.context;
        running_work = work->number;
        if (work->run)
            work->run(work->arguments);
        free(work);
    }
    dbl_origin = origin;
    running = outer;
    if (!outer)
        close_memory();
}

void dbl_run_context(const dbl_context *context) {
    for (dbl_stream *stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream->object.context == context)
            dbl_run_to((dbl_mark){stream->object.serial, work_count});
}

const dbl_context *dbl_running_context(void) {
    return running;
}

uint64_t dbl_running_work(void) {
    return running_work;
}

#define EACH_QUEUED(work)                                                              \
    for (dbl_stream *stream = next_stream(NULL); stream; stream = next_stream(stream)) \
        for (const dbl_work *work = stream->first; work; work = work->next)

const char *dbl_host_user(const void *host, size_t bytes) {
    const dbl_block *pinned = dbl_block_near(DBL_PINNED, host);
    EACH_QUEUED(work) {
        if (dbl_overlap(host, bytes, work->host.start, work->host.size))
            return work->origin;
        if (pinned && work->names_pinned && dbl_work_points_into(work, pinned->start, pinned->size))
            return work->origin;
    }
    return NULL;
}

bool dbl_has_queued_work(const dbl_object *owner) {
    EACH_QUEUED(work) {
        if (work->owner.serial == owner->serial)
            return true;
    }
    return false;
}
