/* Streams, arenas and copies. */
#include "runtime/running/workspace.h"

#include <stdio.h>

rn_status rn_workspace_reserve(rn_workspace *workspace, int device, size_t bytes) {
    rn_device *owner = workspace->machine->devices[device];
    if (!workspace->streams[device])
        RN_TRY(owner->vtable->stream_create(owner, &workspace->streams[device]));
    return rn_block_reserve(&workspace->arenas[device], owner, bytes);
}

rn_status rn_workspace_start_copy(rn_workspace *workspace, int to_device, void *to, int from_device,
                                  const void *from, size_t bytes) {
    rn_stream *stream = workspace->streams[rn_copying_device(to_device, from_device)];
    const rn_device_vtable *vtable = stream->device->vtable;
    if (to_device == from_device)
        return vtable->copy(stream, to, from, bytes);
    return (to_device == RN_CPU ? vtable->download : vtable->upload)(stream, to, from, bytes);
}

rn_status rn_workspace_copy(rn_workspace *workspace, int to_device, void *to, int from_device,
                            const void *from, size_t bytes) {
    if (!bytes)
        return RN_OK;
    int device = rn_copying_device(to_device, from_device);
    RN_TRY(rn_workspace_reserve(workspace, device, 0));
    rn_stream *stream = workspace->streams[device];
    const rn_kernel *culprit = NULL;
    rn_status status = rn_workspace_start_copy(workspace, to_device, to, from_device, from, bytes);
    if (status)
        rn_workspace_drain(workspace);
    return status ? status : stream->device->vtable->wait(stream, &culprit);
}

void rn_workspace_drain(rn_workspace *workspace) {
    char message[RN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", rn_error_message());
    for (int i = RN_FIRST_GPU; i < workspace->machine->device_count; i++) {
        rn_stream *stream = workspace->streams[i];
        const rn_kernel *culprit = NULL;
        if (stream)
            (void)stream->device->vtable->wait(stream, &culprit);
    }
    rn_set_error("%s", message);
}

void rn_workspace_release(rn_workspace *workspace) {
    for (int i = 0; i < RN_MAX_DEVICES; i++) {
        rn_stream *stream = workspace->streams[i];
        if (stream)
            stream->device->vtable->stream_destroy(stream);
        workspace->streams[i] = NULL;
        rn_block_release(&workspace->arenas[i]);
    }
}
