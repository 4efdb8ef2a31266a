/* The driver's double: instantiating, launching, updating and inspecting captured graphs.
 *
 * On an H100, cuGraphExecDestroy is among the calls that a capture forbids as potentially unsafe.
 * The other calls that make, change or free a graph were not tried, and are treated alike. */
#include "tests/doubles/driver/driver.h"

/* The header renames these to their newest versions, but the driver still exports the old ones. */
#undef cuGraphInstantiate
#undef cuGraphExecUpdate

/* ---- Lifetimes and launches ---- */

static CUresult instantiate(CUgraphExec *out, CUgraph handle) {
    const dbl_graph *graph = dbl_use(DBL_GRAPH, handle);
    DRIVER_TRY(dbl_check_unsafe_call());
    for (size_t i = 0; i < graph->nodes.count; i++)
        dbl_node_check_owner(&graph->nodes.items[i]);
    *out = (CUgraphExec)dbl_graph_create(DBL_EXECUTABLE, &graph->nodes);
    dbl_counts.instantiations++;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph,
                                     unsigned long long flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    DBL_MODELLED(flags == 0, "flags %#llx", flags);
    return instantiate(phGraphExec, hGraph);
}

/* This is what CUDA 11's header calls cuGraphInstantiate. */
CUresult cuGraphInstantiate_v2(CUgraphExec *phGraphExec, CUgraph hGraph, CUgraphNode *phErrorNode,
                               char *logBuffer, size_t bufferSize) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    if (phErrorNode)
        *phErrorNode = NULL;
    if (logBuffer && bufferSize)
        *logBuffer = 0;
    return instantiate(phGraphExec, hGraph);
}

__typeof__(cuGraphInstantiate_v2) cuGraphInstantiate
    __attribute__((alias("cuGraphInstantiate_v2")));

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
    DRIVER_CALL(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    dbl_graph *executable = dbl_use(DBL_EXECUTABLE, hGraphExec);
    dbl_stream *stream = dbl_stream_for(hStream);
    DRIVER_TRY(dbl_check_direct_call(stream));
    dbl_graph_launch(executable, stream);
    return CUDA_SUCCESS;
}

/* Launches that are already queued still run. */
static CUresult destroy(dbl_graph *graph, int injected) {
    DRIVER_TRY(dbl_check_unsafe_call());
    dbl_graph_destroy(graph);
    return driver_status(injected);
}

CUresult cuGraphDestroy(CUgraph hGraph) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return destroy(dbl_use(DBL_GRAPH, hGraph), injected);
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    return destroy(dbl_use(DBL_EXECUTABLE, hGraphExec), injected);
}

/* ---- Updates ---- */

static bool same_clock(const dbl_clock *a, const dbl_clock *b) {
    for (int branch = 0; branch < DBL_MAX_BRANCHES; branch++)
        if (a->nodes[branch] != b->nodes[branch])
            return false;
    return true;
}

/* Why one node cannot take the parameters of another, if it cannot. */
static CUgraphExecUpdateResult compare_nodes(const dbl_node *old, const dbl_node *new) {
    enum { FIRST_TO_CHANGE_FUNCTIONS = 11020 };
    if (!same_clock(&old->clock, &new->clock))
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    if (old->work->type != new->work->type)
        return CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
    /* Each direction of copy has a function of its own, and a node cannot change its direction. */
    if (old->work->type == DBL_MEMCPY && old->work->run != new->work->run)
        return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    if (driver_version() < FIRST_TO_CHANGE_FUNCTIONS && !driver_same_function(old->work, new->work))
        return CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED;
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static CUgraphExecUpdateResultInfo compare_graphs(const dbl_nodes *old, const dbl_nodes *new) {
    CUgraphExecUpdateResultInfo info = {.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
    if (old->count != new->count)
        info.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; i < new->count && !info.result; i++) {
        dbl_node_check_owner(&new->items[i]);
        info.result = compare_nodes(&old->items[i], &new->items[i]);
        if (info.result)
            info.errorNode = (CUgraphNode) & new->items[i];
    }
    return info;
}

/* An update that fails leaves the executable as it was. */
static CUresult update(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *info,
                       int injected) {
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    DRIVER_TRY(driver_status(injected));
    const dbl_nodes *old = &((dbl_graph *)dbl_use(DBL_EXECUTABLE, executable))->nodes;
    const dbl_nodes *new = &((dbl_graph *)dbl_use(DBL_GRAPH, graph))->nodes;
    DRIVER_TRY(dbl_check_unsafe_call());
    *info = compare_graphs(old, new);
    if (info->result)
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < new->count; i++)
        dbl_node_replace(&old->items[i], dbl_work_copy(new->items[i].work));
    dbl_counts.graph_updates++;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec hGraphExec, CUgraph hGraph,
                              CUgraphExecUpdateResultInfo *resultInfo) {
    DBL_ENTER(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    DBL_REQUIRE(resultInfo, "there is nowhere to put the result");
    return update(hGraphExec, hGraph, resultInfo, injected);
}

CUresult cuGraphExecUpdate(CUgraphExec hGraphExec, CUgraph hGraph, CUgraphNode *hErrorNode_out,
                           CUgraphExecUpdateResult *updateResult_out) {
    DBL_ENTER(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    DBL_REQUIRE(hErrorNode_out && updateResult_out, "there is nowhere to put the result");
    CUgraphExecUpdateResultInfo info;
    CUresult status = update(hGraphExec, hGraph, &info, injected);
    *hErrorNode_out = info.errorNode;
    *updateResult_out = info.result;
    return status;
}

/* ---- Nodes ---- */

static const dbl_node *node_for(CUgraphNode handle) {
    for (const dbl_object *object = dbl_objects[DBL_GRAPH]; object; object = object->next) {
        const dbl_nodes *nodes = &((const dbl_graph *)object)->nodes;
        for (size_t i = 0; i < nodes->count; i++)
            if ((const void *)handle == &nodes->items[i])
                return &nodes->items[i];
    }
    dbl_finding("bad handle", "%p is not a node of a live graph", (void *)handle);
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, size_t *numNodes) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    const dbl_nodes *own = &((dbl_graph *)dbl_use(DBL_GRAPH, hGraph))->nodes;
    for (size_t i = 0; nodes && i < *numNodes; i++)
        nodes[i] = i < own->count ? (CUgraphNode)&own->items[i] : NULL;
    if (!nodes || *numNodes > own->count)
        *numNodes = own->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    *type = (CUgraphNodeType)node_for(hNode)->work->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    *nodeParams = driver_launch_parameters(node_for(hNode)->work);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec hGraphExec, CUgraphNode hNode,
                                        const CUDA_KERNEL_NODE_PARAMS *nodeParams) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    const dbl_nodes *nodes = &((dbl_graph *)dbl_use(DBL_EXECUTABLE, hGraphExec))->nodes;
    const dbl_node *source = node_for(hNode);
    size_t i = 0;
    while (i < nodes->count && nodes->items[i].id != source->id)
        i++;
    DBL_REQUIRE(i < nodes->count && source->work->type == DBL_KERNEL,
                "the node is not a kernel of the graph that was instantiated");
    DRIVER_TRY(dbl_check_unsafe_call());
    dbl_node_replace(&nodes->items[i], driver_launch_create(nodeParams));
    return CUDA_SUCCESS;
}
