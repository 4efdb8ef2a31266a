/* Saving a graph as source and weights. */
#ifndef RN_FORMATS_EXPORT_SAVE_H
#define RN_FORMATS_EXPORT_SAVE_H

#include "graph/graph.h"

/* Does the work of rn_graph_save. */
rn_status rn_export_save(const rn_graph *graph, const char *path);

#endif
