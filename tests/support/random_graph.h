/* Seeded random graphs, whose results two sessions must agree on exactly. */
#ifndef RN_TESTS_SUPPORT_RANDOM_GRAPH_H
#define RN_TESTS_SUPPORT_RANDOM_GRAPH_H

#include "tests/support/check.h"

typedef struct graph_kind graph_kind;
extern const graph_kind general_graphs, imported_networks;

/* Runs a graph of about `length` statements with those settings, and with no optimisation on the
 * reference kernels. With `gpu_count` above zero its statements are pinned at random. */
void check_random_graph(const graph_kind *kind, uint64_t seed, int length, int gpu_count,
                        const char *settings);
/* The same, but the settings are for a graph that `change` makes from the first. */
typedef rn_status graph_change(const rn_graph *graph, rn_graph **out);
void check_changed_random_graph(const graph_kind *kind, uint64_t seed, int length, int gpu_count,
                                const char *settings, graph_change *change);

#endif
