/* A minimum cut by Dinic's maximum flow, from the host's item to the GPU's. An arc is cut, and its
 * capacity paid, when it leads from the host's side to the GPU's. */
#include "runtime/compiler/passes/place/min_cut.h"

#define NONE SIZE_MAX

/* Arcs come in pairs: arc ^ 1 runs the other way. */
typedef struct arc {
    size_t to, next;
    int64_t room;
} arc;

typedef struct vertex {
    size_t first_arc, untried_arc;
    size_t distance; /* to the sink, over arcs with room; or NONE */
} vertex;

typedef struct network {
    vertex *vertices;
    size_t vertex_count;
    size_t *trail; /* a queue of vertices, or a path of arcs */
    arc *arcs;
    size_t arc_count;
} network;

static void add_arc(network *n, size_t from, size_t to, int64_t capacity) {
    n->arcs[n->arc_count] = (arc){to, n->vertices[from].first_arc, capacity};
    n->vertices[from].first_arc = n->arc_count++;
    n->arcs[n->arc_count] = (arc){from, n->vertices[to].first_arc, 0};
    n->vertices[to].first_arc = n->arc_count++;
}

/* Any reader on the GPU's side pulls the vertex `upload` to that side, and any on the host's pulls
 * `download` to that one, so each copy is paid for once however many read it. */
static void add_tensor(network *n, const rn_cut_tensor *tensor, size_t upload, size_t download) {
    add_arc(n, tensor->maker, upload, tensor->cost[RN_GPU_SIDE]);
    add_arc(n, download, tensor->maker, tensor->cost[RN_HOST_SIDE]);
    for (size_t i = 0; i < tensor->reader_count; i++) {
        add_arc(n, upload, tensor->readers[i], RN_CUT_NEVER);
        add_arc(n, tensor->readers[i], download, RN_CUT_NEVER);
    }
}

static rn_status build_network(network *n, const rn_cut *cut) {
    n->vertex_count = cut->item_count + 2 * cut->tensor_count;
    n->vertices = rn_zalloc_array(n->vertex_count, sizeof *n->vertices);
    n->trail = rn_zalloc_array(n->vertex_count, sizeof *n->trail);
    size_t pairs = cut->item_count;
    for (size_t i = 0; i < cut->tensor_count; i++)
        pairs += 2 + 2 * cut->tensors[i].reader_count;
    n->arcs = rn_zalloc_array(pairs, 2 * sizeof *n->arcs);
    if (!n->vertices || !n->trail || !n->arcs)
        return rn_out_of_memory();
    for (size_t i = 0; i < n->vertex_count; i++)
        n->vertices[i].first_arc = NONE;
    for (size_t i = RN_SIDES; i < cut->item_count; i++) {
        int64_t extra = cut->items[i].cost[RN_GPU_SIDE] - cut->items[i].cost[RN_HOST_SIDE];
        if (extra > 0)
            add_arc(n, RN_HOST_SIDE, i, extra);
        else
            add_arc(n, i, RN_GPU_SIDE, -extra);
    }
    for (size_t i = 0, extra = cut->item_count; i < cut->tensor_count; i++, extra += 2)
        add_tensor(n, &cut->tensors[i], extra, extra + 1);
    return RN_OK;
}

/* Returns whether the source still reaches the sink. */
static bool measure_distances(network *n) {
    for (vertex *v = n->vertices; v < n->vertices + n->vertex_count; v++)
        *v = (vertex){v->first_arc, v->first_arc, NONE};
    n->vertices[RN_GPU_SIDE].distance = 0;
    n->trail[0] = RN_GPU_SIDE;
    for (size_t head = 0, tail = 1; head < tail; head++) {
        const vertex *nearer = &n->vertices[n->trail[head]];
        for (size_t a = nearer->first_arc; a != NONE; a = n->arcs[a].next) {
            size_t farther = n->arcs[a].to;
            if (!n->arcs[a ^ 1].room || n->vertices[farther].distance != NONE)
                continue;
            n->vertices[farther].distance = nearer->distance + 1;
            n->trail[tail++] = farther;
        }
    }
    return n->vertices[RN_HOST_SIDE].distance != NONE;
}

/* Fills the path, and returns the length of its part before the first arc that is now full. */
static size_t fill_path(network *n, size_t length) {
    arc *arcs = n->arcs;
    size_t narrowest = 0;
    for (size_t i = 1; i < length; i++)
        if (arcs[n->trail[i]].room < arcs[n->trail[narrowest]].room)
            narrowest = i;
    int64_t flow = arcs[n->trail[narrowest]].room;
    for (size_t i = 0; i < length; i++) {
        arcs[n->trail[i]].room -= flow;
        arcs[n->trail[i] ^ 1].room += flow;
    }
    return narrowest;
}

/* Depth first, without recursion, since a path may be as long as the graph. */
static void fill_shortest_paths(network *n) {
    const arc *arcs = n->arcs;
    for (size_t length = 0;;) {
        size_t at = length ? arcs[n->trail[length - 1]].to : RN_HOST_SIDE;
        vertex *v = &n->vertices[at];
        if (at == RN_GPU_SIDE) {
            length = fill_path(n, length);
        } else if (v->untried_arc == NONE) {
            if (!length--)
                return;
            v->distance = NONE;
        } else {
            const arc *a = &arcs[v->untried_arc];
            if (a->room && n->vertices[a->to].distance == v->distance - 1)
                n->trail[length++] = v->untried_arc;
            else
                v->untried_arc = a->next;
        }
    }
}

static void charge_copies(rn_cut *cut, const rn_cut_tensor *tensor) {
    size_t readers[RN_SIDES] = {0};
    for (size_t i = 0; i < tensor->reader_count; i++)
        readers[cut->items[tensor->readers[i]].side]++;
    rn_cut_item *maker = &cut->items[tensor->maker];
    for (int side = 0; side < RN_SIDES; side++)
        if (readers[!side])
            maker->estimate[side] += tensor->cost[!side];
    int away = !maker->side;
    if (readers[away])
        cut->total += (double)tensor->cost[away];
    for (size_t i = 0; i < tensor->reader_count; i++) {
        rn_cut_item *reader = &cut->items[tensor->readers[i]];
        bool would_be_alone = readers[away] == (reader->side == away ? 1U : 0U);
        if (would_be_alone)
            reader->estimate[away] += tensor->cost[away];
    }
}

static void read_results(const network *n, rn_cut *cut) {
    cut->total = 0;
    for (size_t i = 0; i < cut->item_count; i++) {
        rn_cut_item *item = &cut->items[i];
        item->side = n->vertices[i].distance == NONE ? RN_HOST_SIDE : RN_GPU_SIDE;
        for (int side = 0; side < RN_SIDES; side++)
            item->estimate[side] = item->cost[side];
        cut->total += (double)item->cost[item->side];
    }
    for (size_t i = 0; i < cut->tensor_count; i++)
        charge_copies(cut, &cut->tensors[i]);
}

rn_status rn_cut_solve(rn_cut *cut) {
    network n = {0};
    rn_status status = build_network(&n, cut);
    while (!status && measure_distances(&n))
        fill_shortest_paths(&n);
    if (!status)
        read_results(&n, cut);
    rn_free(n.vertices);
    rn_free(n.trail);
    rn_free(n.arcs);
    return status;
}
