/* CUDA graph replay: a sequence of launches is captured once, and then started by a single call.
 *
 * A launch costs the host 3 to 4 us on an H100, and a cuDNN call 15 or more, which for a small
 * network is most of a run. For relu(x @ w + b), with x fed and the result fetched:
 *
 *   run 1   upload x, the fused product, download           each is launched plainly
 *   run 2   cuStreamBeginCapture, the same calls, cuStreamEndCapture, cuGraphInstantiate,
 *           and then as run 3
 *   run 3   memcpy x to pinned memory, cuGraphLaunch; the wait copies the result out
 *
 * A graph keeps the addresses that it was captured with. Host operands are therefore staged in the
 * stream's pinned memory, which has the same addresses at every run. If an address on the GPU has
 * changed, the sequence is captured again and cuGraphExecUpdate patches the graph.
 *
 * Replay only saves time. Whatever goes wrong with it, the members are launched plainly instead. */
#include <string.h>

#include "devices/cuda/check.h"
#include "devices/cuda/engine.h"
#include "devices/cuda/graph_cache.h"
#include "devices/cuda/lock.h"
#include "devices/cuda/sequence.h"

/* After a failure, this many launches are plain. The number doubles with each further failure. */
enum { MIN_BACK_OFF = 2, MAX_BACK_OFF = 1024 };

static rn_status launch_members(const rn_group *group, rn_cuda_stream *stream,
                                void *const *operands) {
    for (int i = 0; i < group->count; i++) {
        RN_TRY(rn_member_launch(&group->members[i], &stream->base, operands));
        operands += rn_member_operand_count(&group->members[i]);
    }
    return RN_OK;
}

/* ---- Capturing ---- */

/* Nothing may allocate or wait inside a capture. The plain launch before it has made everything
 * else, but these addresses may be aligned differently from that launch's. */
static rn_status reserve_for_capture(const rn_group *group, rn_cuda_stream *stream,
                                     void *const *addresses) {
    for (int i = 0; i < group->count; i++) {
        const rn_member *member = &group->members[i];
        if (member->kind == RN_MEMBER_KERNEL)
            RN_TRY(rn_cuda_reserve_realignment((const rn_cuda_kernel *)member->kernel, stream,
                                               addresses));
        addresses += rn_member_operand_count(member);
    }
    if (stream->capture_handle)
        return RN_OK;
    /* Capturing a blocking stream would make other threads' work on the legacy stream fail. */
    rn_cu_stream *handle;
    RN_CUDA_TRY(stream->gpu->api, cuStreamCreate, &handle, RN_CU_STREAM_NON_BLOCKING);
    stream->capture_handle = handle;
    return RN_OK;
}

/* Thread-local mode leaves other threads free to allocate and wait. */
static rn_status record(const rn_group *group, rn_cuda_stream *stream, void *const *addresses,
                        rn_cu_graph **out) {
    const rn_cuda_api *api = stream->gpu->api;
    RN_CUDA_TRY(api, cuStreamBeginCapture_v2, stream->handle,
                RN_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    stream->is_capturing = true;
    stream->follows_kernel = false;
    rn_status status = launch_members(group, stream, addresses);
    stream->is_capturing = false;
    stream->follows_kernel = false;
    rn_cu_graph *graph = NULL;
    rn_cu_result ended = api->cuStreamEndCapture(stream->handle, &graph);
    *out = ended == 0 ? graph : NULL;
    return status ? status : rn_cuda_status(api, "cuStreamEndCapture", ended);
}

static rn_status record_under_lock(const rn_group *group, rn_cuda_stream *stream,
                                   void *const *addresses, rn_cu_graph **out) {
    /* The libraries are moved to the capture stream before the capture begins. */
    if (stream->cublas)
        RN_TRY(rn_cuda_use_cublas(stream));
    if (stream->cudnn)
        RN_TRY(rn_cuda_use_cudnn(stream));
    rn_cuda_lock();
    return rn_cuda_unlock(record(group, stream, addresses, out));
}

/* The members are launched as usual, with the capture stream in the place of the run's. Nothing
 * runs, so the stream's account of its launches is put back. *out may be set even on failure. */
static rn_status capture(const rn_group *group, rn_cuda_stream *stream, void *const *addresses,
                         rn_cu_graph **out) {
    RN_TRY(reserve_for_capture(group, stream, addresses));
    rn_cu_stream *handle = stream->handle;
    size_t launches = stream->launches;
    const rn_kernel *last_launched = stream->last_launched;
    const rn_member *failed_member = stream->base.failed_member;
    stream->handle = stream->capture_handle;
    rn_status status = record_under_lock(group, stream, addresses, out);
    stream->handle = handle;
    stream->launches = launches;
    stream->last_launched = last_launched;
    stream->base.failed_member = failed_member;
    return status;
}

static bool update(const rn_cuda_gpu *gpu, rn_cu_graph_exec *exec, rn_cu_graph *captured) {
    rn_cu_update info = {0};
    if (gpu->backend->loader.has_graphs_12)
        return gpu->api->cuGraphExecUpdate_v2(exec, captured, (rn_cu_update_info *)&info) == 0;
    return gpu->api->cuGraphExecUpdate(exec, captured, &info.error_node, &info.result) == 0;
}

static rn_status instantiate(const rn_cuda_gpu *gpu, rn_cu_graph *captured,
                             rn_cu_graph_exec **out) {
    if (gpu->backend->loader.has_graphs_12)
        return RN_CUDA_CALL(gpu->api, cuGraphInstantiateWithFlags, out, captured, 0);
    return RN_CUDA_CALL(gpu->api, cuGraphInstantiate_v2, out, captured, NULL, NULL, 0);
}

/* Updating is cheaper than instantiating, but is refused if the nodes differ in number or kind. */
static rn_status update_or_instantiate(const rn_cuda_gpu *gpu, rn_cuda_graph *graph,
                                       rn_cu_graph *captured) {
    if (graph->exec && update(gpu, graph->exec, captured))
        return RN_OK;
    rn_cuda_graph_destroy(gpu, graph);
    rn_cu_graph_exec *exec;
    rn_cuda_lock();
    RN_TRY(rn_cuda_unlock(instantiate(gpu, captured, &exec)));
    graph->exec = exec;
    return RN_OK;
}

/* Gives set->addresses to the set's first graph. */
static rn_status capture_first(const rn_cuda_sequence *sequence, rn_cuda_graph_set *set) {
    const rn_cuda_gpu *gpu = sequence->gpu;
    if (!set->graphs[0].exec)
        RN_TRY(rn_cuda_graph_set_make_room(set));
    rn_cu_graph *captured = NULL;
    rn_status status = capture(sequence->group, set->stream, set->addresses, &captured);
    if (!status)
        status = update_or_instantiate(gpu, &set->graphs[0], captured);
    if (!status)
        rn_cuda_graph_set_remember(set);
    if (captured) {
        rn_cuda_lock();
        gpu->api->cuGraphDestroy(captured);
        rn_cuda_unlock(RN_OK);
    }
    return status;
}

/* ---- Replaying ---- */

/* Works out the addresses that the graph must have: the operands, with pinned memory in the place
 * of host memory, and then the pinned fault record. */
static rn_status resolve_addresses(const rn_cuda_sequence *sequence, rn_cuda_stream *stream,
                                   void *const *operands, bool zero_copy, void **addresses) {
    memcpy(addresses, operands, sequence->operand_count * sizeof *addresses);
    for (size_t i = 0; i < sequence->host_operands.count; i++) {
        const rn_cuda_host_operand *host = &sequence->host_operands.items[i];
        addresses[host->operand] = rn_cuda_stage(stream, host->bytes);
        if (!addresses[host->operand])
            return rn_fail(RN_OUT_OF_MEMORY, "there is no pinned memory for its feeds and fetches");
    }
    for (size_t i = 0; zero_copy && i < sequence->aliases.count; i++) {
        const rn_cuda_alias *alias = &sequence->aliases.items[i];
        addresses[alias->operand] = addresses[alias->host_operand];
    }
    if (sequence->can_fault)
        RN_TRY(rn_cuda_faults_expect(stream, zero_copy));
    addresses[sequence->operand_count] = sequence->can_fault ? stream->pinned_record : NULL;
    return RN_OK;
}

/* Copies the inputs to pinned memory, and has the next wait copy the outputs from it. */
static rn_status exchange_with_host(const rn_cuda_sequence *sequence, rn_cuda_stream *stream,
                                    void *const *operands, void *const *addresses) {
    for (size_t i = 0; i < sequence->host_operands.count; i++) {
        const rn_cuda_host_operand *host = &sequence->host_operands.items[i];
        void *ordinary = operands[host->operand], *pinned = addresses[host->operand];
        if (host->is_output)
            RN_TRY(RN_PUSH(stream->downloads,
                           (rn_cuda_pending_download){ordinary, pinned, host->bytes}));
        else
            rn_cuda_copy_on_host(stream, pinned, ordinary, host->bytes);
    }
    return RN_OK;
}

/* With RN_OK, it may still have left the launch to the caller. */
static rn_status replay(const rn_cuda_sequence *sequence, rn_cuda_graph_set *set,
                        void *const *operands, bool zero_copy, bool *out_is_launched) {
    rn_cuda_stream *stream = set->stream;
    RN_TRY(resolve_addresses(sequence, stream, operands, zero_copy, set->addresses));
    bool is_known = rn_cuda_graph_set_look_up(set);
    if (!is_known && !rn_cuda_graph_set_admits(set))
        return RN_OK;
    if (!is_known)
        RN_TRY(capture_first(sequence, set));
    RN_TRY(exchange_with_host(sequence, stream, operands, set->addresses));
    rn_status status =
        RN_CUDA_CALL(stream->gpu->api, cuGraphLaunch, set->graphs[0].exec, stream->handle);
    if (status) {
        rn_cuda_graph_destroy(stream->gpu, &set->graphs[0]);
        return status;
    }
    *out_is_launched = true;
    stream->follows_kernel = false;
    stream->graph_launches++;
    stream->launches += sequence->kernel_count;
    if (sequence->last_kernel)
        stream->last_launched = sequence->last_kernel;
    return RN_OK;
}

/* Whether the known-answer checks allow the sequence to be replayed now, and how. They run on the
 * first replay, so that a program that runs each plan once does not pay for them. */
static bool may_replay(const rn_cuda_sequence *sequence, bool *out_zero_copy) {
    rn_cuda_gpu *gpu = sequence->gpu;
    *out_zero_copy = sequence->wants_zero_copy;
    if (sequence->is_check)
        return true;
    if (rn_cuda_check_once(gpu, RN_CUDA_REPLAY, rn_cuda_check_replay) != RN_CUDA_PASSED)
        return false;
    if (sequence->wants_overlap &&
        rn_cuda_check_once(gpu, RN_CUDA_OVERLAP, rn_cuda_check_overlap) == RN_CUDA_BEING_CHECKED)
        return false;
    if (sequence->wants_zero_copy) {
        rn_cuda_verdict verdict =
            rn_cuda_check_once(gpu, RN_CUDA_ZERO_COPY, rn_cuda_check_zero_copy);
        if (verdict == RN_CUDA_BEING_CHECKED)
            return false;
        *out_zero_copy = verdict == RN_CUDA_PASSED;
    }
    return *out_zero_copy || !sequence->needs_zero_copy;
}

static bool try_replay(const rn_cuda_sequence *sequence, rn_cuda_graph_set *set,
                       void *const *operands) {
    bool zero_copy;
    if (set->plain_launches_left || !may_replay(sequence, &zero_copy))
        return false;
    size_t earlier_downloads = set->stream->downloads.count;
    bool is_launched = false;
    if (replay(sequence, set, operands, zero_copy, &is_launched) == RN_OK) {
        set->back_off = 0;
        return is_launched;
    }
    set->stream->downloads.count = earlier_downloads;
    set->back_off = RN_MIN(RN_MAX(2 * set->back_off, MIN_BACK_OFF), MAX_BACK_OFF);
    set->plain_launches_left = set->back_off;
    rn_log(&sequence->gpu->config->logger, RN_LOG_INFO,
           "A sequence of %d kernels and copies is not replayed for its next %d launches: %s",
           sequence->group->count, set->back_off, rn_error_message());
    return false;
}

static rn_status replay_or_launch(rn_cuda_sequence *sequence, rn_cuda_stream *stream,
                                  void *const *operands) {
    rn_cuda_graph_set *set = rn_cuda_graph_set_for(
        stream, &sequence->graph_sets, sequence->group->count, sequence->operand_count + 1);
    if (!set)
        return launch_members(sequence->group, stream, operands);
    bool is_replayed = try_replay(sequence, set, operands);
    set->last_wait = stream->waits;
    set->last_use = ++stream->sequence_launches;
    if (is_replayed)
        return RN_OK;
    RN_TRY(launch_members(sequence->group, stream, operands));
    if (set->plain_launches_left)
        set->plain_launches_left--;
    return RN_OK;
}

rn_status rn_cuda_sequence_launch(const rn_kernel *kernel, rn_stream *queue, void *const *operands,
                                  void *scratch) {
    (void)scratch;
    rn_cuda_sequence *sequence = (rn_cuda_sequence *)kernel;
    rn_cuda_stream *stream = (rn_cuda_stream *)queue;
    /* If there is no context, the first member meets the same failure and is named in the error. */
    if (rn_cuda_enter(sequence->gpu) != RN_OK)
        return launch_members(sequence->group, stream, operands);
    return rn_cuda_leave(sequence->gpu, replay_or_launch(sequence, stream, operands));
}
