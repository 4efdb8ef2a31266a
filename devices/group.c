/* Launching the members of a group one at a time. */
#include "devices/group.h"

static rn_status start(const rn_member *member, rn_stream *stream, void *const *operands) {
    const rn_device_vtable *vtable = stream->device->vtable;
    if (member->kind == RN_MEMBER_KERNEL) {
        void *scratch = operands[rn_member_operand_count(member) - 1];
        return member->kernel->launch(member->kernel, stream, operands, scratch);
    }
    if (member->kind == RN_MEMBER_UPLOAD)
        return vtable->upload(stream, operands[1], operands[0], member->bytes);
    if (member->kind == RN_MEMBER_DOWNLOAD)
        return vtable->download(stream, operands[1], operands[0], member->bytes);
    return vtable->copy(stream, operands[1], operands[0], member->bytes);
}

rn_status rn_member_launch(const rn_member *member, rn_stream *stream, void *const *operands) {
    rn_status status = start(member, stream, operands);
    if (status)
        stream->failed_member = member;
    return status;
}
