/* The scopes that give new nodes their device requests and the prefix of their generated names. */
#include "graph/names.h"

rn_status rn_graph_make_request(rn_graph *graph, const rn_device_spec *spec, const rn_node *leader,
                                const rn_request **out) {
    rn_request *request = RN_NEW(&graph->arena, rn_request, 1);
    const char *text = rn_arena_printf(&graph->arena, "%s", rn_device_spec_label(spec).text);
    if (!request || !text)
        return RN_OUT_OF_MEMORY;
    *request = (rn_request){.spec = *spec, .text = text, .colocated = leader};
    if (leader)
        request->root = rn_colocation_root(leader);
    *out = request;
    return RN_OK;
}

static rn_status enter_scope(rn_graph *graph, const rn_device_spec *spec, const rn_node *leader) {
    const rn_request *request = NULL;
    RN_TRY(rn_graph_make_request(graph, spec, leader, &request));
    return RN_PUSH(graph->scopes, (rn_scope){request, graph->prefix});
}

rn_status rn_graph_enter_device(rn_graph *graph, const char *device) {
    rn_device_spec spec;
    RN_TRY(rn_device_spec_parse(device ? device : "", &spec));
    if (!device)
        return enter_scope(graph, &spec, NULL);
    const rn_request *outer = rn_graph_request(graph);
    spec = rn_device_spec_merge(&outer->spec, &spec);
    return enter_scope(graph, &spec, outer->colocated);
}

rn_status rn_graph_enter_colocation(rn_graph *graph, const rn_value *value) {
    return enter_scope(graph, &rn_graph_request(graph)->spec, rn_port_of(value)->node);
}

rn_status rn_graph_leave_scope(rn_graph *graph) {
    if (graph->scopes.count == 1)
        return rn_fail(RN_INVALID_ARGUMENT, "no scope is open");
    graph->scopes.count--;
    return RN_OK;
}

static rn_status extend_prefix(rn_graph *graph, const char *part) {
    if (!part)
        return RN_OK;
    const char *longer = rn_arena_printf(&graph->arena, "%s/%s", rn_graph_prefix(graph), part);
    if (!longer)
        return RN_OUT_OF_MEMORY;
    /* Gradients of gradients nest their names, so the prefix stops growing at the limit. */
    if (rn_is_usable_prefix(longer))
        graph->prefix = longer;
    return RN_OK;
}

rn_status rn_graph_enter_part(rn_graph *graph, const rn_request *request, const char *part) {
    RN_TRY(RN_PUSH(graph->scopes, (rn_scope){request, graph->prefix}));
    return extend_prefix(graph, part);
}

rn_status rn_graph_enter_part_beside(rn_graph *graph, const rn_value *leader, const char *part) {
    RN_TRY(rn_graph_enter_colocation(graph, leader));
    return extend_prefix(graph, part);
}

void rn_graph_leave_part(rn_graph *graph) {
    graph->prefix = graph->scopes.items[--graph->scopes.count].outer_prefix;
}
