/* The cache of CUDA graphs, which is bounded and evicts the least recently used.
 *
 * A graph holds the addresses that it was captured with, and the library handles of one stream. So
 * each pair of a sequence and a stream has its own set of graphs. Both list that set, and whichever
 * is destroyed first frees it. Only the thread that is using the stream captures, launches or
 * evicts its graphs, so gpu->graph_lock has to guard only the lists. */
#ifndef RN_DEVICES_CUDA_GRAPH_CACHE_H
#define RN_DEVICES_CUDA_GRAPH_CACHE_H

#include "devices/cuda/stream.h"

/* An updated variable alternates between two buffers, so a training step needs two graphs. */
enum { RN_CUDA_GRAPHS_PER_SET = 2 };

typedef struct rn_cuda_graph {
    rn_cu_graph_exec *exec; /* NULL if this place is free */
    void **addresses;       /* that it was captured with */
    uint64_t generation;    /* the stream's, at that time */
} rn_cuda_graph;

struct rn_cuda_graph_set {
    rn_cuda_stream *stream;
    rn_cuda_graph_sets *sequence_sets; /* the sequence's list */
    int member_count;
    size_t address_count;
    rn_cuda_graph graphs[RN_CUDA_GRAPHS_PER_SET]; /* the most recently used first */
    void **addresses;                             /* of the launch in progress */
    uint64_t last_use;                            /* as stream->sequence_launches */
    uint64_t last_wait;                           /* stream->waits, at that time */
    uint64_t
        misses[RN_CUDA_GRAPHS_PER_SET]; /* hashes of the last addresses that were not admitted */
    int plain_launches_left;            /* before the next try at replaying */
    int back_off; /* how many of those the last failure cost; 0 after a success */
    void *storage[];
};

/* Finds the sequence's set for this stream, or makes an empty one. NULL if out of memory. */
rn_cuda_graph_set *rn_cuda_graph_set_for(rn_cuda_stream *stream, rn_cuda_graph_sets *sequence_sets,
                                         int member_count, size_t address_count);
/* Frees every set on a stream's or a sequence's list, with their graphs, and the list. */
void rn_cuda_graph_sets_release(rn_cuda_gpu *gpu, rn_cuda_graph_sets *sets);

/* Puts first in the set the graph that was captured with set->addresses, and returns true. Failing
 * that, it puts first the place for such a graph: a free one, or the least recently used. */
bool rn_cuda_graph_set_look_up(rn_cuda_graph_set *set);
/* After a failed look-up, whether those addresses are worth a capture. In a loop that does not
 * wait, they are only if they have come before, since most steps have a list's item of their own.
 */
bool rn_cuda_graph_set_admits(rn_cuda_graph_set *set);
/* Notes that the first graph now has set->addresses. */
void rn_cuda_graph_set_remember(rn_cuda_graph_set *set);
/* Evicts other graphs of the stream if the set is to gain one. Fails if all of them are in use. */
rn_status rn_cuda_graph_set_make_room(rn_cuda_graph_set *set);
/* Frees a graph's place. The GPU's context must be current. */
void rn_cuda_graph_destroy(const rn_cuda_gpu *gpu, rn_cuda_graph *graph);

#endif
