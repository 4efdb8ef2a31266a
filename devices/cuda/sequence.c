/* Chooses which adjacent kernels and copies form one CUDA graph, and works out which of their
 * buffers can stay in pinned host memory (zero-copy). replay.c does the capturing and launching. */
#include "devices/cuda/sequence.h"

#include "devices/cuda/check.h"
#include "devices/cuda/codegen/compiler.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/fused_group.h"
#include "devices/cuda/graph_cache.h"
#include "devices/cuda/known_answer.h"
#include "devices/cuda/routes/foreach.h"
#include "devices/cuda/routes/groups.h"

/* Instantiating takes 1 to 3 us for each kernel on an H100, so this keeps one pause near 10 ms. */
enum { MAX_MEMBERS = 4096 };
/* A graph stages all of its feeds and fetches at once, in half of a stream's pinned memory. */
enum { MAX_STAGED_BYTES = 32 << 20 };
/* On an H100, a replay with a tiny feed and fetch takes 8.4 us by zero-copy and 17.4 us with copy
 * nodes. Only that size was measured, so these bounds keep the bus's share well under the 4.5 us
 * that a copy node costs: 16 KiB take 0.3 us at its 53 GB/s. */
enum { MAX_ZERO_COPY_BYTES = 16 << 10, MAX_ZERO_COPY_POINTS = 16 << 10 };

static bool crosses_the_bus(const rn_member *member) {
    return member->kind == RN_MEMBER_UPLOAD || member->kind == RN_MEMBER_DOWNLOAD;
}

/* ---- Choosing ---- */

static bool can_be_captured(const rn_cuda_gpu *gpu, const rn_member *member) {
    if (member->kind != RN_MEMBER_KERNEL)
        return !crosses_the_bus(member) || member->bytes <= RN_CUDA_MAX_GRAPH_COPY;
    const rn_cuda_kernel *kernel = (const rn_cuda_kernel *)member->kernel;
    if (rn_kernel_host_inputs(kernel->desc) &&
        atomic_load(&gpu->verdicts[RN_CUDA_ZERO_COPY]) == RN_CUDA_FAILED)
        return false;
    return !kernel->engine->can_be_captured || kernel->engine->can_be_captured(kernel);
}

/* Returns the end of the longest sequence that starts at `first`. */
static int sequence_end(const rn_cuda_gpu *gpu, const rn_group *offer, int first,
                        bool *out_has_kernel) {
    size_t staged = 0;
    int end = first;
    *out_has_kernel = false;
    for (; end < offer->count && end - first < MAX_MEMBERS; end++) {
        const rn_member *member = &offer->members[end];
        if (crosses_the_bus(member))
            staged += member->bytes;
        if (!can_be_captured(gpu, member) || staged > MAX_STAGED_BYTES)
            break;
        *out_has_kernel |= member->kind == RN_MEMBER_KERNEL;
    }
    return end;
}

static rn_status choose_parallel(rn_cuda_gpu *gpu, const rn_group *offer, int *out_last) {
    bool has_groups;
    RN_TRY(rn_cuda_foreach_choose(offer, out_last, &has_groups));
    if (has_groups && !rn_cuda_route_passes(gpu, &rn_cuda_foreach_route))
        for (int i = 0; i < offer->count; i++)
            out_last[i] = RN_NO_MEMBER;
    return RN_OK;
}

/* Even one kernel gains: on an H100 it takes 6.4 us replayed, and 9.7 us launched. */
rn_status rn_cuda_choose_groups(rn_device *device, const rn_group *offer, int *out_last) {
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    if (offer->kind == RN_GROUP_FUSED)
        return rn_cuda_fused_choose(device, offer, out_last);
    if (offer->kind == RN_GROUP_PARALLEL)
        return choose_parallel(gpu, offer, out_last);
    if (!gpu->config->gpu_replay || !gpu->backend->loader.has_graphs ||
        atomic_load(&gpu->verdicts[RN_CUDA_REPLAY]) == RN_CUDA_FAILED)
        return RN_OK;
    for (int first = 0; first < offer->count;) {
        bool has_kernel;
        int end = sequence_end(gpu, offer, first, &has_kernel);
        for (int i = first; has_kernel && i < end; i++)
            out_last[i] = end - 1;
        first = RN_MAX(end, first + 1);
    }
    return RN_OK;
}

/* ---- Zero-copy ---- */

/* Each access to pinned memory crosses the bus. So it suits only our own kernels, of the families
 * whose threads touch an element about once and never read back what they write, and only when the
 * output is small enough that a broadcast cannot multiply the reads. */
static bool suits_zero_copy(const rn_member *member, int operand, size_t bytes) {
    static const bool streams[RN_FAMILY_COUNT] = {
        [RN_MAP] = true,        [RN_ASSEMBLE] = true,  [RN_REDUCE] = true,
        [RN_ARG_REDUCE] = true, [RN_NORMALIZE] = true, [RN_GATHER] = true};
    if (member->kind != RN_MEMBER_KERNEL)
        return false;
    const rn_cuda_kernel *kernel = (const rn_cuda_kernel *)member->kernel;
    const rn_kernel_desc *desc = kernel->desc;
    /* A product reads its factors many times, but writes each result once. */
    bool is_result = (desc->family == RN_MATMUL || desc->family == RN_NARROW_MATMUL) &&
                     operand == desc->input_count;
    return kernel->engine == &rn_nvrtc_engine && (streams[desc->family] || is_result) &&
           desc->operands[desc->input_count].count <= MAX_ZERO_COPY_POINTS &&
           rn_cuda_operand_bytes(desc, operand) == bytes;
}

/* The buffer on the GPU's side of an upload or a download. */
typedef struct copied_buffer {
    int copy, producer; /* members; for an upload they are the same */
    size_t bytes, host_operand;
} copied_buffer;

/* Adds an alias for each use of the buffer, and says whether it is safe to keep them: every reader
 * must be in the sequence, and every user but the copy itself must suit zero-copy. */
static rn_status alias_uses(rn_cuda_sequence *sequence, copied_buffer buffer, bool *out_is_safe) {
    const rn_group *group = sequence->group;
    int readers = 0;
    size_t first_operand = 0;
    *out_is_safe = false;
    for (int m = 0; m < group->count; m++) {
        const rn_member *member = &group->members[m];
        for (int i = 0; i < member->input_count + member->output_count; i++) {
            bool reads = i < member->input_count;
            if ((reads ? member->producers[i] : m) != buffer.producer)
                continue;
            if (m != buffer.copy && !suits_zero_copy(member, i, buffer.bytes))
                return RN_OK;
            readers += reads;
            RN_TRY(RN_PUSH(sequence->aliases,
                           (rn_cuda_alias){first_operand + (size_t)i, buffer.host_operand}));
        }
        first_operand += (size_t)rn_member_operand_count(member);
    }
    *out_is_safe = readers == group->members[buffer.producer].readers;
    return RN_OK;
}

static rn_status try_zero_copy(rn_cuda_sequence *sequence, copied_buffer buffer) {
    /* `producers` does not say which of several outputs is meant. */
    if (buffer.bytes > MAX_ZERO_COPY_BYTES || buffer.producer == RN_NO_MEMBER ||
        sequence->group->members[buffer.producer].output_count != 1)
        return RN_OK;
    size_t count = sequence->aliases.count;
    bool is_safe;
    RN_TRY(alias_uses(sequence, buffer, &is_safe));
    if (!is_safe)
        sequence->aliases.count = count;
    return RN_OK;
}

/* ---- Preparing ---- */

static rn_status add_copy(rn_cuda_sequence *sequence, int index) {
    const rn_member *member = &sequence->group->members[index];
    bool is_download = member->kind == RN_MEMBER_DOWNLOAD;
    size_t host_operand = sequence->operand_count + is_download;
    RN_TRY(RN_PUSH(sequence->host_operands,
                   (rn_cuda_host_operand){host_operand, member->bytes, is_download}));
    return try_zero_copy(sequence,
                         (copied_buffer){.copy = index,
                                         .producer = is_download ? member->producers[0] : index,
                                         .bytes = member->bytes,
                                         .host_operand = host_operand});
}

static rn_status add_kernel(rn_cuda_sequence *sequence, const rn_cuda_kernel *kernel) {
    sequence->kernel_count++;
    sequence->last_kernel = &kernel->base;
    sequence->can_fault |= kernel->jit.can_fault;
    uint32_t host_inputs = rn_kernel_host_inputs(kernel->desc);
    sequence->needs_zero_copy |= host_inputs != 0;
    for (int i = 0; host_inputs >> i; i++)
        if (host_inputs >> i & 1)
            RN_TRY(RN_PUSH(sequence->host_operands,
                           (rn_cuda_host_operand){sequence->operand_count + (size_t)i,
                                                  rn_cuda_operand_bytes(kernel->desc, i), false}));
    return RN_OK;
}

static rn_status add_members(rn_cuda_sequence *sequence) {
    for (int i = 0; i < sequence->group->count; i++) {
        const rn_member *member = &sequence->group->members[i];
        if (crosses_the_bus(member))
            RN_TRY(add_copy(sequence, i));
        if (member->kind == RN_MEMBER_KERNEL)
            RN_TRY(add_kernel(sequence, (const rn_cuda_kernel *)member->kernel));
        sequence->operand_count += (size_t)rn_member_operand_count(member);
    }
    sequence->wants_zero_copy =
        sequence->aliases.count || sequence->can_fault || sequence->needs_zero_copy;
    return RN_OK;
}

static void destroy_sequence(rn_kernel *kernel) {
    rn_cuda_sequence *sequence = (rn_cuda_sequence *)kernel;
    rn_cuda_graph_sets_release(sequence->gpu, &sequence->graph_sets);
    rn_free(sequence->host_operands.items);
    rn_free(sequence->aliases.items);
    rn_free(sequence);
}

rn_status rn_cuda_sequence_create(rn_cuda_gpu *gpu, const rn_group *group, rn_cuda_sequence **out) {
    rn_cuda_sequence *sequence = rn_alloc(sizeof *sequence);
    if (!sequence)
        return rn_out_of_memory();
    *sequence = (rn_cuda_sequence){.base = {.name = "CUDA graph",
                                            .launch = rn_cuda_sequence_launch,
                                            .destroy = destroy_sequence},
                                   .gpu = gpu,
                                   .group = group};
    rn_status status = add_members(sequence);
    if (status)
        destroy_sequence(&sequence->base);
    else
        *out = sequence;
    return status;
}

/* Code that is compiled for an older card lacks the instructions that make overlapping safe. */
static bool can_overlap(rn_cuda_gpu *gpu, const rn_group *group) {
    enum { HOPPER = 90 };
    int launches = 0;
    for (int i = 0; i < group->count; i++) {
        const rn_cuda_kernel *kernel = (const rn_cuda_kernel *)group->members[i].kernel;
        launches += kernel ? (int)kernel->jit.launches.count : 0;
    }
    rn_cuda_target target;
    return launches > 1 && gpu->card.capability >= HOPPER && gpu->backend->loader.has_overlap &&
           !rn_cuda_prepare_probe(gpu) &&
           !rn_cuda_choose_target(gpu->api, gpu->card.capability, &target) &&
           target.capability >= HOPPER;
}

rn_status rn_cuda_prepare_group(rn_device *device, const rn_group *group,
                                rn_constant *const *constants, rn_kernel **out) {
    if (group->kind == RN_GROUP_FUSED)
        return rn_cuda_fused_prepare(device, group, constants, out);
    if (group->kind == RN_GROUP_PARALLEL)
        return rn_cuda_foreach_prepare(device, group, out);
    rn_cuda_gpu *gpu = (rn_cuda_gpu *)device;
    rn_cuda_sequence *sequence;
    RN_TRY(rn_cuda_sequence_create(gpu, group, &sequence));
    /* The check waits for the first replay, but its kernel can only be prepared now. If that fails,
     * the sequence does without zero-copy. */
    if (sequence->wants_zero_copy && rn_cuda_prepare_probe(gpu) != RN_OK)
        sequence->wants_zero_copy = false;
    sequence->wants_overlap = can_overlap(gpu, group);
    *out = &sequence->base;
    return RN_OK;
}
