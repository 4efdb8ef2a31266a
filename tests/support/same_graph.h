/* Checks that one graph is a faithful clone of another. */
#ifndef RN_TESTS_SUPPORT_SAME_GRAPH_H
#define RN_TESTS_SUPPORT_SAME_GRAPH_H

#include "tests/support/check.h"

/* Compares the two node for node, and fails the test at the first difference. */
void assert_same_graph(const rn_graph *graph, const rn_graph *copy);
/* clone_graph, followed by that check. */
rn_status checked_clone(const rn_graph *graph, rn_graph **out);

#endif
