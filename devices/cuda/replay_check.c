/* Known-answer checks of graph replay, of zero-copy access and of overlapping launches. Each runs a
 * tiny sequence, [upload] [work]... [download], through replay.c on a stream of its own, with new
 * numbers in every round. */
#include "devices/cuda/check.h"
#include "devices/cuda/codegen/codegen.h"
#include "devices/cuda/sequence.h"

/* Three sets of addresses take two graphs and an update. A capture that some other library spoils
 * is no reason to give up, so there are rounds enough to back off twice. */
enum { PLACES = 3, MAX_ROUNDS = 12, BYTES = RN_CUDA_PROBE_ELEMENTS * sizeof(float) };

enum { MAX_SQUARES = 3, MAX_MEMBERS = MAX_SQUARES + 2, MEMBER_OPERANDS = 3 };

typedef struct replay_check {
    rn_cuda_gpu *gpu;
    int squares; /* the work is that many kernels in a row, or with none a copy */
    rn_cuda_sequence *sequence;
    rn_stream *stream;
    void *memory;
} replay_check;

static float wanted_of(const replay_check *check, float x) {
    for (int i = 0; i < check->squares; i++)
        x *= x;
    return x;
}

/* Each member writes over what the one before it read, so a launch that starts too early shows. */
static void lay_out(const replay_check *check, int round, float *sent, float *received,
                    void **operands) {
    char *place = (char *)check->memory + (size_t)(round % PLACES) * RN_CUDA_ALIGNMENT;
    int count = check->sequence->group->count;
    void *from = sent;
    for (int i = 0; i < count; i++, operands += MEMBER_OPERANDS) {
        operands[0] = from;
        from = i + 1 == count ? (char *)received : place + i % 2 * RN_CUDA_ALIGNMENT / 2;
        operands[1] = from;
    }
}

static rn_status run_round(const replay_check *check, int round) {
    float sent[RN_CUDA_PROBE_ELEMENTS], received[RN_CUDA_PROBE_ELEMENTS] = {0};
    for (int i = 0; i < RN_CUDA_PROBE_ELEMENTS; i++)
        sent[i] = (float)(10 * round + i + 2);
    void *operands[MAX_MEMBERS * MEMBER_OPERANDS] = {0};
    lay_out(check, round, sent, received, operands);
    const rn_kernel *culprit;
    rn_status launched =
        rn_cuda_sequence_launch(&check->sequence->base, check->stream, operands, NULL);
    /* Even after a failure, nothing may still be due to write to `received`. */
    RN_TRY(rn_cuda_wait(check->stream, &culprit));
    RN_TRY(launched);
    for (int i = 0; i < RN_CUDA_PROBE_ELEMENTS; i++)
        if (received[i] != wanted_of(check, sent[i]))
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
    check->sequence->wants_zero_copy &= check->squares == 1;
    RN_TRY(rn_cuda_malloc(check->gpu, (size_t)PLACES * RN_CUDA_ALIGNMENT, &check->memory));
    RN_TRY(rn_cuda_stream_create(&check->gpu->base, &check->stream));
    rn_cuda_stream *stream = (rn_cuda_stream *)check->stream;
    stream->is_checking_overlap = check->squares > 1;
    if (check->squares == 1)
        RN_TRY(require_unified_addresses(stream));
    for (int round = 0; round < MAX_ROUNDS && stream->graph_launches < PLACES; round++)
        RN_TRY(run_round(check, round));
    /* If it was never replayed, the thread's message still says what stopped it last. */
    return stream->graph_launches ? RN_OK : RN_DEVICE_ERROR;
}

static rn_status run_check(rn_cuda_gpu *gpu, int squares) {
    static const int producers[MAX_MEMBERS] = {RN_NO_MEMBER, 0, 1, 2, 3};
    rn_member members[MAX_MEMBERS];
    int count = RN_MAX(squares, 1) + 2;
    for (int i = 0; i < count; i++) {
        bool is_kernel = squares && i && i + 1 < count;
        members[i] = (rn_member){.kind = is_kernel ? RN_MEMBER_KERNEL : RN_MEMBER_COPY,
                                 .input_count = 1,
                                 .output_count = 1,
                                 .kernel = is_kernel ? gpu->zero_copy_probe : NULL,
                                 .bytes = BYTES,
                                 .producers = &producers[i],
                                 .readers = 1};
    }
    members[0].kind = RN_MEMBER_UPLOAD;
    members[count - 1].kind = RN_MEMBER_DOWNLOAD;
    rn_group group = {RN_GROUP_SEQUENCE, members, count};
    replay_check check = {.gpu = gpu, .squares = squares};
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
    return run_check(gpu, 0);
}

rn_status rn_cuda_check_zero_copy(rn_cuda_gpu *gpu) {
    return run_check(gpu, 1);
}

rn_status rn_cuda_check_overlap(rn_cuda_gpu *gpu) {
    return run_check(gpu, MAX_SQUARES);
}
