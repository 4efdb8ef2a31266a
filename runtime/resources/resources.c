/* Creating and releasing what a session's runs share. */
#include "runtime/resources/resources.h"

rn_status rn_resources_init(rn_resources *resources, const rn_graph *graph,
                            const rn_options *options) {
    rn_mutex_init(&resources->lock);
    rn_state_init(&resources->state);
    RN_TRY(rn_snapshot_take(graph, &resources->graph));
    RN_TRY(rn_device_set_open(options, &resources->devices));
    RN_TRY(rn_model_files_protect_from_dump(resources->graph.model_files,
                                            resources->devices->options->devices.dump));
    return rn_state_fill(&resources->state, &resources->graph, resources->devices->options->seed);
}

void rn_resources_release(rn_resources *resources) {
    rn_state_release(&resources->state);
    rn_map_release(&resources->constants.by_id);
    rn_map_release(&resources->texts);
    rn_arena_release(&resources->text_arena);
    rn_snapshot_release(&resources->graph);
    /* A tensor on a GPU may keep the devices open, but the user's log callback may be gone. */
    if (resources->devices)
        resources->devices->options->devices.logger.level = RN_LOG_OFF;
    rn_device_set_release(resources->devices);
    rn_mutex_destroy(&resources->lock);
}

rn_status rn_blame_node(rn_status status, const rn_node *node) {
    if (!node)
        return status;
    if (!node->location)
        return rn_annotate(status, "computing '%s'", node->name);
    return rn_annotate(status, "%s: computing '%s'", node->location, node->name);
}
