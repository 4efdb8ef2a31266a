/* Topological sorting by an iterative depth-first search. */
#include "formats/topological_sort.h"

#include <stddef.h>

void rn_topological_visit(rn_topological_sort *sort, rn_vertex *root) {
    if (root->state != RN_UNVISITED)
        return;
    *root = (rn_vertex){RN_VISITING, NULL};
    for (rn_vertex *top = root; top;) {
        rn_vertex *input = sort->next_input(top);
        if (!input) {
            top->state = RN_VISITED;
            sort->append(sort->sorted, top);
            top = top->reader;
        } else if (input->state == RN_UNVISITED) {
            *input = (rn_vertex){RN_VISITING, top};
            top = input;
        } else if (input->state == RN_VISITING && !sort->on_cycle) {
            sort->on_cycle = input;
        }
    }
}
