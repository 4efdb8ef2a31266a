/* The cache of CUDA graphs, which is bounded and evicts the least recently used. */
#include "devices/cuda/graph_cache.h"

#include <string.h>

#include "devices/cuda/lock.h"

/* The bounds for each stream. The first allows two graphs for each of the 64 plans that a segment
 * keeps. The second bounds the driver's memory, which grows with a graph's nodes. */
enum { MAX_GRAPHS = 128, MAX_MEMBERS = 1 << 16 };

/* ---- Sets ---- */

static void remove_from(rn_cuda_graph_sets *sets, const rn_cuda_graph_set *set) {
    for (size_t i = sets->count; i--;) {
        if (sets->items[i] == set) {
            sets->items[i] = sets->items[--sets->count];
            return;
        }
    }
}

static void unlink_set(rn_cuda_graph_set *set) {
    remove_from(set->sequence_sets, set);
    remove_from(&set->stream->graph_sets, set);
}

static rn_cuda_graph_set *add_set(rn_cuda_stream *stream, rn_cuda_graph_sets *sequence_sets,
                                  int member_count, size_t address_count) {
    size_t pointers = (RN_CUDA_GRAPHS_PER_SET + 1) * address_count;
    rn_cuda_graph_set *set = rn_zalloc(sizeof *set + pointers * sizeof(void *));
    if (!set)
        return NULL;
    set->stream = stream;
    set->sequence_sets = sequence_sets;
    set->member_count = member_count;
    set->address_count = address_count;
    set->addresses = set->storage;
    for (size_t i = 0; i < RN_CUDA_GRAPHS_PER_SET; i++)
        set->graphs[i].addresses = set->storage + (i + 1) * address_count;
    /* The first launch creates the library handles, which cannot be done inside a capture. */
    set->plain_launches_left = 1;
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): these are lists of pointers */
    if (RN_PUSH(*sequence_sets, set) == RN_OK && RN_PUSH(stream->graph_sets, set) == RN_OK)
        return set;
    unlink_set(set);
    rn_free(set);
    return NULL;
}

rn_cuda_graph_set *rn_cuda_graph_set_for(rn_cuda_stream *stream, rn_cuda_graph_sets *sequence_sets,
                                         int member_count, size_t address_count) {
    rn_cuda_graph_set *set = NULL;
    rn_mutex_lock(&stream->gpu->graph_lock);
    for (size_t i = 0; !set && i < sequence_sets->count; i++)
        if (sequence_sets->items[i]->stream == stream)
            set = sequence_sets->items[i];
    if (!set)
        set = add_set(stream, sequence_sets, member_count, address_count);
    rn_mutex_unlock(&stream->gpu->graph_lock);
    return set;
}

void rn_cuda_graph_destroy(const rn_cuda_gpu *gpu, rn_cuda_graph *graph) {
    if (!graph->exec)
        return;
    rn_cuda_lock();
    gpu->api->cuGraphExecDestroy(graph->exec);
    rn_cuda_unlock(RN_OK);
    graph->exec = NULL;
}

static void destroy_graphs(const rn_cuda_gpu *gpu, rn_cuda_graph_set *set) {
    for (size_t i = 0; i < RN_CUDA_GRAPHS_PER_SET; i++)
        rn_cuda_graph_destroy(gpu, &set->graphs[i]);
}

static int count_graphs(const rn_cuda_graph_set *set) {
    int count = 0;
    for (size_t i = 0; i < RN_CUDA_GRAPHS_PER_SET; i++)
        count += set->graphs[i].exec != NULL;
    return count;
}

void rn_cuda_graph_sets_release(rn_cuda_gpu *gpu, rn_cuda_graph_sets *sets) {
    /* In a forked child, the lock may belong to a thread that no longer exists. */
    bool locks = !rn_cuda_is_forked();
    if (locks)
        rn_mutex_lock(&gpu->graph_lock);
    while (sets->count) {
        rn_cuda_graph_set *set = sets->items[sets->count - 1];
        unlink_set(set);
        if (count_graphs(set) && rn_cuda_enter_to_release(gpu)) {
            destroy_graphs(gpu, set);
            rn_cuda_leave(gpu, RN_OK);
        }
        rn_free(set);
    }
    if (locks)
        rn_mutex_unlock(&gpu->graph_lock);
    rn_free(sets->items);
}

/* ---- The graphs of a set ---- */

static bool matches(const rn_cuda_graph_set *set, const rn_cuda_graph *graph) {
    return graph->exec && graph->generation == set->stream->generation &&
           memcmp(graph->addresses, set->addresses, set->address_count * sizeof(void *)) == 0;
}

static void move_to_front(rn_cuda_graph_set *set, size_t place) {
    rn_cuda_graph graph = set->graphs[place];
    memmove(set->graphs + 1, set->graphs, place * sizeof graph);
    set->graphs[0] = graph;
}

bool rn_cuda_graph_set_look_up(rn_cuda_graph_set *set) {
    size_t replaced = RN_CUDA_GRAPHS_PER_SET - 1;
    for (size_t i = 0; i < RN_CUDA_GRAPHS_PER_SET; i++) {
        if (matches(set, &set->graphs[i])) {
            move_to_front(set, i);
            return true;
        }
        if (!set->graphs[i].exec)
            replaced = i;
    }
    move_to_front(set, replaced);
    return false;
}

bool rn_cuda_graph_set_admits(rn_cuda_graph_set *set) {
    if (set->last_wait != set->stream->waits)
        return true;
    rn_fingerprint hash = {0};
    rn_fingerprint_add(&hash, set->addresses, set->address_count * sizeof(void *));
    for (size_t i = 0; i < RN_COUNT(set->misses); i++)
        if (set->misses[i] == hash.low)
            return true;
    memmove(set->misses + 1, set->misses, sizeof set->misses - sizeof *set->misses);
    set->misses[0] = hash.low;
    return false;
}

void rn_cuda_graph_set_remember(rn_cuda_graph_set *set) {
    memcpy(set->graphs[0].addresses, set->addresses, set->address_count * sizeof(void *));
    set->graphs[0].generation = set->stream->generation;
}

/* ---- Eviction ---- */

/* Returns whether the set can gain a graph, and gives the stream's least recently used set. */
static bool has_room(const rn_cuda_graph_set *set, rn_cuda_graph_set **out_oldest) {
    const rn_cuda_graph_sets *all = &set->stream->graph_sets;
    int graphs = 1, members = set->member_count;
    *out_oldest = NULL;
    for (size_t i = 0; i < all->count; i++) {
        rn_cuda_graph_set *other = all->items[i];
        int count = count_graphs(other);
        graphs += count;
        members += count * other->member_count;
        if (count && (!*out_oldest || other->last_use < (*out_oldest)->last_use))
            *out_oldest = other;
    }
    return graphs <= MAX_GRAPHS && members <= MAX_MEMBERS;
}

/* A set is evicted only if it has been idle since before the newcomer's previous launch. Otherwise,
 * a cycle through more plans than fit would evict each graph just before its next use, and every
 * run would pay for an instantiation. This way some of the plans keep their graphs. */
rn_status rn_cuda_graph_set_make_room(rn_cuda_graph_set *set) {
    rn_cuda_gpu *gpu = set->stream->gpu;
    rn_cuda_graph_set *oldest;
    bool fits;
    rn_mutex_lock(&gpu->graph_lock);
    while (!(fits = has_room(set, &oldest)) && oldest && oldest->last_use < set->last_use)
        destroy_graphs(gpu, oldest);
    rn_mutex_unlock(&gpu->graph_lock);
    return fits ? RN_OK : rn_fail(RN_UNAVAILABLE, "the stream's cache of graphs is full");
}
