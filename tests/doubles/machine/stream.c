/* Deferred work, and the order that CUDA promises for it. */
#include "tests/doubles/machine/stream.h"

#include <stdlib.h>
#include <string.h>

#include "tests/doubles/machine/memory.h"

static dbl_stream default_streams[DBL_MAX_GPUS];
static uint64_t stream_count, work_count;
static const dbl_context *running;

static dbl_stream *default_stream(dbl_context *context) {
    dbl_stream *stream = &default_streams[context - dbl_contexts];
    if (!stream->serial)
        *stream = (dbl_stream){.object.context = context, .serial = ++stream_count};
    return stream;
}

static bool is_default(const dbl_stream *stream) {
    return dbl_within(stream, 1, default_streams, sizeof default_streams);
}

/* Walks the default streams and then the others, starting from NULL. */
static dbl_stream *next_stream(dbl_stream *stream) {
    if (!stream)
        return default_streams;
    if (!is_default(stream))
        return (dbl_stream *)stream->object.next;
    return is_default(stream + 1) ? stream + 1 : (dbl_stream *)dbl_objects[DBL_STREAM];
}

dbl_stream *dbl_stream_create(bool is_blocking) {
    dbl_stream *stream = dbl_create(DBL_STREAM, sizeof *stream, dbl_current());
    stream->serial = ++stream_count;
    stream->is_blocking = is_blocking;
    return stream;
}

dbl_stream *dbl_stream_for(const void *handle) {
    enum { LEGACY = 1, PER_THREAD = 2 };
    DBL_MODELLED((uintptr_t)handle != PER_THREAD, "the per-thread default stream");
    return (uintptr_t)handle <= LEGACY ? default_stream(dbl_current())
                                       : dbl_use(DBL_STREAM, handle);
}

static dbl_work *append(dbl_stream *stream, void (*run)(void *), const void *arguments,
                        size_t size) {
    dbl_work *work = dbl_allocate(sizeof *work + size);
    work->number = ++work_count;
    work->origin = dbl_origin;
    work->run = run;
    if (arguments)
        memcpy(work->arguments, arguments, size);
    *(stream->first ? &stream->last->next : &stream->first) = work;
    stream->last = work;
    return work;
}

static void run_to_mark(void *mark) {
    dbl_run_to(*(dbl_mark *)mark);
}

void dbl_follow(dbl_stream *stream, dbl_mark mark) {
    if (!dbl_is_past(mark))
        append(stream, run_to_mark, &mark, sizeof mark);
}

/* The default stream and the blocking streams of its context each wait for the other. */
static void take_turn(dbl_stream *stream) {
    for (dbl_stream *other = next_stream(NULL); other; other = next_stream(other)) {
        bool ordered =
            is_default(stream) ? other->is_blocking : stream->is_blocking && is_default(other);
        if (ordered && other->object.context == stream->object.context)
            dbl_follow(stream, (dbl_mark){other->serial, work_count});
    }
}

dbl_work *dbl_enqueue(dbl_stream *stream, void (*run)(void *), const void *arguments, size_t size) {
    take_turn(stream);
    return append(stream, run, arguments, size);
}

dbl_mark dbl_mark_end(dbl_stream *stream) {
    take_turn(stream);
    return (dbl_mark){stream->serial, work_count};
}

/* The mark's stream, if that has work left before the mark. */
static dbl_stream *stream_behind(dbl_mark mark) {
    for (dbl_stream *stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream->serial == mark.stream && stream->first && stream->first->number <= mark.work)
            return stream;
    return NULL;
}

bool dbl_is_past(dbl_mark mark) {
    return !stream_behind(mark);
}

void dbl_run_to(dbl_mark mark) {
    const char *origin = dbl_origin;
    const dbl_context *outer = running;
    for (dbl_stream *stream; (stream = stream_behind(mark));) {
        dbl_work *work = stream->first;
        stream->first = work->next;
        dbl_origin = work->origin;
        running = stream->object.context;
        work->run(work->arguments);
        free(work);
    }
    dbl_origin = origin;
    running = outer;
    if (!outer)
        dbl_close_blocks();
}

void dbl_run_context(const dbl_context *context) {
    for (dbl_stream *stream = next_stream(NULL); stream; stream = next_stream(stream))
        if (stream->object.context == context)
            dbl_run_to((dbl_mark){stream->serial, work_count});
}

const dbl_context *dbl_running_context(void) {
    return running;
}

const char *dbl_host_user(const void *host, size_t bytes) {
    for (dbl_stream *stream = next_stream(NULL); stream; stream = next_stream(stream))
        for (const dbl_work *work = stream->first; work; work = work->next)
            if (dbl_overlap(host, bytes, work->host, work->host_bytes))
                return work->origin;
    return NULL;
}
