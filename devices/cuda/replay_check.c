/* Known-answer checks of graph replay and of zero-copy access. Each runs a tiny sequence, [upload]
 * [work] [download], through replay.c on a stream of its own, with new numbers in every round. */
#include "devices/cuda/check.h"
#include "devices/cuda/codegen/codegen.h"
#include "devices/cuda/sequence.h"

/* Three sets of addresses take two graphs and an update. A capture that some other library spoils
 * is no reason to give up, so there are rounds enough to back off twice. */
enum { PLACES = 3, MAX_ROUNDS = 12, BYTES = RN_CUDA_PROBE_ELEMENTS * sizeof(float) };

typedef struct replay_check {
    rn_cuda_gpu *gpu;
    const rn_kernel *square; /* the work, or NULL for a copy */
    rn_cuda_sequence *sequence;
    rn_stream *stream;
    void *memory;
} replay_check;

static rn_status run_round(const replay_check *check, int round) {
    float sent[RN_CUDA_PROBE_ELEMENTS], received[RN_CUDA_PROBE_ELEMENTS] = {0};
    for (int i = 0; i < RN_CUDA_PROBE_ELEMENTS; i++)
        sent[i] = (float)(10 * round + i + 2);
    char *in = (char *)check->memory + (size_t)(round % PLACES) * RN_CUDA_ALIGNMENT;
    char *out = in + RN_CUDA_ALIGNMENT / 2;
    void *operands[] = {sent, in, NULL, in, out, NULL, out, received, NULL};
    const rn_kernel *culprit;
    rn_status launched =
        rn_cuda_sequence_launch(&check->sequence->base, check->stream, operands, NULL);
    /* Even after a failure, nothing may still be due to write to `received`. */
    RN_TRY(rn_cuda_wait(check->stream, &culprit));
    RN_TRY(launched);
    for (int i = 0; i < RN_CUDA_PROBE_ELEMENTS; i++)
        if (received[i] != (check->square ? sent[i] * sent[i] : sent[i]))
            return rn_fail(RN_DEVICE_ERROR, "it gave a wrong answer");
    return RN_OK;
}

/* A kernel that touched memory which is not mapped would end the whole context, so ask first. */
static rn_status require_unified_addresses(rn_cuda_stream *stream) {
    rn_cu_address address = 0;
    void *pinned = rn_cuda_stage(stream, BYTES);
    if (!pinned)
        return rn_fail(RN_OUT_OF_MEMORY, "there is no pinned memory");
    RN_CUDA_TRY(stream->gpu->api, cuMemHostGetDevicePointer_v2, &address, pinned, 0);
    if (address != rn_cuda_address(pinned))
        return rn_fail(RN_UNAVAILABLE, "the GPU sees pinned memory at another address");
    return RN_OK;
}

static rn_status run_rounds(replay_check *check, const rn_group *group) {
    RN_TRY(rn_cuda_sequence_create(check->gpu, group, &check->sequence));
    check->sequence->is_check = true;
    RN_TRY(rn_cuda_malloc(check->gpu, (size_t)PLACES * RN_CUDA_ALIGNMENT, &check->memory));
    RN_TRY(rn_cuda_stream_create(&check->gpu->base, &check->stream));
    rn_cuda_stream *stream = (rn_cuda_stream *)check->stream;
    if (check->square)
        RN_TRY(require_unified_addresses(stream));
    for (int round = 0; round < MAX_ROUNDS && stream->graph_launches < PLACES; round++)
        RN_TRY(run_round(check, round));
    /* If it was never replayed, the thread's message still says what stopped it last. */
    return stream->graph_launches ? RN_OK : RN_DEVICE_ERROR;
}

static rn_member chained_member(rn_member_kind kind, const int *producer) {
    return (rn_member){.kind = kind,
                       .input_count = 1,
                       .output_count = 1,
                       .bytes = BYTES,
                       .producers = producer,
                       .readers = 1};
}

static rn_status run_check(rn_cuda_gpu *gpu, const rn_kernel *square) {
    static const int producers[] = {RN_NO_MEMBER, 0, 1};
    rn_member members[] = {
        chained_member(RN_MEMBER_UPLOAD, &producers[0]),
        chained_member(square ? RN_MEMBER_KERNEL : RN_MEMBER_COPY, &producers[1]),
        chained_member(RN_MEMBER_DOWNLOAD, &producers[2])};
    members[1].kernel = square;
    rn_group group = {RN_GROUP_SEQUENCE, members, (int)RN_COUNT(members)};
    replay_check check = {.gpu = gpu, .square = square};
    rn_status status = run_rounds(&check, &group);
    rn_cuda_stream_destroy(check.stream);
    if (check.sequence)
        check.sequence->base.destroy(&check.sequence->base);
    if (check.memory)
        gpu->base.vtable->free(&gpu->base, check.memory);
    return status;
}

/* Its work is a copy, so that it needs no NVRTC. */
rn_status rn_cuda_check_replay(rn_cuda_gpu *gpu) {
    return run_check(gpu, NULL);
}

rn_status rn_cuda_check_zero_copy(rn_cuda_gpu *gpu) {
    return run_check(gpu, gpu->zero_copy_probe);
}
