/* Data-parallel training: sessions that join as ranks, through the caller's collective operations.
 */
#include <string.h>

#include "runtime/session.h"
#include "runtime/state/state_copy.h"

rn_status rn_session_join(rn_session *session, const rn_collective *collective) {
    RN_REQUIRE(session);
    RN_REQUIRE(collective);
    RN_REQUIRE(collective->all_reduce);
    RN_REQUIRE(collective->broadcast);
    if (collective->rank < 0)
        return rn_fail(RN_INVALID_ARGUMENT, "a rank cannot be %d", collective->rank);
    for (const rn_context *context = atomic_load(&session->contexts.first); context;
         context = context->next)
        if (context->last_run)
            return rn_fail(RN_INVALID_ARGUMENT, "a session joins a group before its first run");
    session->resources.state.collective = *collective;
    return RN_OK;
}

static rn_status broadcast(const rn_collective *collective, void *data, size_t bytes) {
    int code = bytes ? collective->broadcast(collective->context, data, bytes) : 0;
    return code ? rn_fail(RN_IO_ERROR, "the group's broadcast failed with code %d", code) : RN_OK;
}

static rn_fingerprint outline_of(const rn_snapshot *graph) {
    rn_fingerprint outline = {0};
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_node *node = graph->nodes[i];
        const rn_value *value = &node->results[0].value;
        rn_fingerprint_add(&outline, node->name, strlen(node->name));
        if (node->kind != RN_NODE_VARIABLE)
            continue;
        rn_label type = rn_type_label(value->dtype, &value->shape, NULL);
        rn_fingerprint_add(&outline, type.text, strlen(type.text));
    }
    return outline;
}

static rn_status exchange(rn_state_copy *copy) {
    const rn_snapshot *graph = &copy->resources->graph;
    const rn_collective *collective = &copy->resources->state.collective;
    rn_fingerprint own = outline_of(graph), first = own;
    RN_TRY(broadcast(collective, &first, sizeof first));
    if (!rn_fingerprint_equal(own, first))
        return rn_fail(RN_INVALID_ARGUMENT, "rank %d has another graph than rank 0",
                       collective->rank);
    RN_TRY(rn_state_copy_take(copy));
    RN_TRY(broadcast(collective, &copy->seed, sizeof copy->seed));
    RN_TRY(broadcast(collective, copy->drawn, graph->node_count * sizeof *copy->drawn));
    for (size_t i = 0; i < graph->node_count; i++)
        if (copy->values[i])
            RN_TRY(broadcast(collective, copy->values[i]->data, rn_tensor_bytes(copy->values[i])));
    return collective->rank ? rn_state_copy_apply(copy) : RN_OK;
}

rn_status rn_session_broadcast(rn_session *session) {
    RN_REQUIRE(session);
    if (!session->resources.state.collective.broadcast)
        return RN_OK;
    rn_state_copy copy;
    rn_status status = rn_state_copy_init(&copy, session);
    if (!status)
        status = exchange(&copy);
    rn_state_copy_release(&copy);
    return status;
}
