/* Variables, their readers-writer lock, and the counters of the random streams. */
#include "runtime/resources/state.h"

#include <string.h>

#include "base/memory.h"
#include "base/platform/system.h"
#include "graph/graph.h"

void rn_state_init(rn_state *state) {
    *state = (rn_state){0};
    rn_mutex_init(&state->mutex);
    rn_condition_init(&state->changed);
}

static void note_updates(const rn_state *state, const rn_call *call) {
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_arg *arg = &call->args[i];
        for (int j = 0; call->op->params[i].flags & RN_UPDATED && j < arg->tensor_count; j++)
            rn_state_variable(state, rn_port_of(arg->tensors[j])->node)->has_updater = true;
    }
}

rn_status rn_state_fill(rn_state *state, const rn_snapshot *graph, rn_seed seed) {
    atomic_init(&state->seed, seed.given ? seed.value : rn_system_entropy());
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        count += graph->nodes[i]->kind == RN_NODE_VARIABLE;
    state->nodes = rn_zalloc_array(graph->node_count, sizeof *state->nodes);
    state->variables = rn_zalloc_array(count, sizeof *state->variables);
    if (!state->nodes || !state->variables)
        return rn_out_of_memory();
    for (size_t i = 0; i < graph->node_count; i++) {
        if (graph->nodes[i]->kind == RN_NODE_VARIABLE)
            state->nodes[i].variable = &state->variables[state->variable_count++];
        if (graph->nodes[i]->kind == RN_NODE_OP)
            note_updates(state, &graph->nodes[i]->call);
    }
    return RN_OK;
}

void rn_state_release(rn_state *state) {
    for (size_t i = 0; i < state->variable_count; i++) {
        rn_allocation_release(&state->variables[i].current);
        rn_allocation_release(&state->variables[i].spare);
    }
    rn_free(state->variables);
    rn_free(state->nodes);
    rn_condition_destroy(&state->changed);
    rn_mutex_destroy(&state->mutex);
}

/* A signal handler may cancel a token, and can wake no thread, so a run that has one polls. */
enum { POLL_MILLISECONDS = 1 };

/* Writers go first, so that a stream of readers cannot starve them. */
rn_status rn_state_lock_for_run(rn_state *state, bool to_write,
                                const rn_cancellation *cancellation) {
    rn_status status = RN_OK;
    rn_mutex_lock(&state->mutex);
    state->waiting_writers += to_write;
    while (!status && (state->writing || (to_write ? state->readers : state->waiting_writers))) {
        if (cancellation->token)
            rn_condition_wait_for(&state->changed, &state->mutex, POLL_MILLISECONDS);
        else
            rn_condition_wait(&state->changed, &state->mutex);
        status = cancellation->token ? rn_check_cancellation(cancellation) : RN_OK;
    }
    state->waiting_writers -= to_write;
    if (status) {
        rn_condition_wake_all(&state->changed); /* readers may have been waiting behind it */
    } else {
        state->writing = to_write;
        state->readers += !to_write;
    }
    rn_mutex_unlock(&state->mutex);
    return status;
}

void rn_state_lock(rn_state *state, bool to_write) {
    (void)rn_state_lock_for_run(state, to_write, &(rn_cancellation){0});
}

void rn_state_unlock(rn_state *state) {
    rn_mutex_lock(&state->mutex);
    if (state->writing)
        state->writing = false;
    else
        state->readers--;
    if (!state->readers)
        rn_condition_wake_all(&state->changed);
    rn_mutex_unlock(&state->mutex);
}

/* It depends on the op's name, so that an edit elsewhere in the graph leaves its numbers alone. */
static uint64_t default_seed(const rn_state *state, const rn_node *node) {
    rn_fingerprint mixed = {.low = atomic_load(&state->seed)};
    rn_fingerprint_add(&mixed, node->name, strlen(node->name));
    return mixed.low;
}

void rn_state_start_stream(const rn_state *state, const rn_node *node, const rn_draw *draw,
                           uint64_t *out) {
    out[0] = draw->seed.given ? draw->seed.value : default_seed(state, rn_original_of(node));
    out[1] = 0;
}

/* Each rank draws different numbers. They all advance by whole strides, whatever their part of a
 * batch, so that one checkpoint holds the position of every rank. The ranks of a sharded graph all
 * draw what one process would. */
void rn_state_draw(rn_state *state, const rn_node *node, const rn_draw *draw, bool advance,
                   uint64_t *out) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    bool is_own = state->collective.all_reduce && !node->graph->is_sharded;
    uint64_t stride = is_own ? UINT64_C(1) << 32 : 1;
    uint64_t taken = advance ? (draw->count + stride - 1) / stride * stride : 0;
    rn_state_start_stream(state, node, draw, out);
    out[0] += is_own ? (uint64_t)state->collective.rank * golden_ratio : 0;
    out[1] = atomic_fetch_add(&state->nodes[rn_original_of(node)->id].drawn, taken);
}
