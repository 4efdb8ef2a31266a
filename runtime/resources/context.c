/* The streams and arenas of an execution context, and copies on those streams. */
#include "runtime/resources/context.h"

#include <stdio.h>

rn_status rn_context_reserve(rn_context *context, int device, uint64_t bytes) {
    rn_device *owner = context->devices->items[device];
    if (!context->streams[device]) {
        RN_TRY(owner->vtable->stream_create(owner, &context->streams[device]));
        context->streams[device]->cancellation = &context->cancellation;
    }
    return rn_allocation_reserve(&context->arenas[device], owner, bytes);
}

rn_status rn_context_start_copy(rn_context *context, int to_device, void *to, int from_device,
                                const void *from, size_t bytes) {
    rn_stream *stream = context->streams[rn_copying_device(to_device, from_device)];
    const rn_device_vtable *vtable = stream->device->vtable;
    if (to_device == from_device)
        return vtable->copy(stream, to, from, bytes);
    return (to_device == RN_CPU ? vtable->download : vtable->upload)(stream, to, from, bytes);
}

rn_status rn_context_copy(rn_context *context, int to_device, void *to, int from_device,
                          const void *from, size_t bytes) {
    if (!bytes)
        return RN_OK;
    int device = rn_copying_device(to_device, from_device);
    RN_TRY(rn_context_reserve(context, device, 0));
    rn_stream *stream = context->streams[device];
    const rn_kernel *culprit = NULL;
    rn_status status = rn_context_start_copy(context, to_device, to, from_device, from, bytes);
    if (status)
        rn_context_drain(context);
    return status ? status : stream->device->vtable->wait(stream, &culprit);
}

void rn_context_drain(rn_context *context) {
    char message[RN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", rn_error_message());
    for (int i = RN_FIRST_GPU; i < context->devices->count; i++) {
        rn_stream *stream = context->streams[i];
        const rn_kernel *culprit = NULL;
        if (stream)
            (void)stream->device->vtable->wait(stream, &culprit);
    }
    rn_set_error("%s", message);
}

void rn_context_free(rn_context *context) {
    if (!context)
        return;
    for (int i = 0; i < RN_MAX_DEVICES; i++) {
        rn_stream *stream = context->streams[i];
        if (stream)
            stream->device->vtable->stream_destroy(stream);
        rn_allocation_release(&context->arenas[i]);
    }
    rn_free(context);
}
