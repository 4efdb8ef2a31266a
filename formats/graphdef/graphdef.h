/* Reads TensorFlow's GraphDef. */
#ifndef RN_FORMATS_GRAPHDEF_GRAPHDEF_H
#define RN_FORMATS_GRAPHDEF_GRAPHDEF_H

#include "graph/graph.h"

/* These look only at the first bytes, so a damaged GraphDef is recognised too. */
bool rn_graphdef_recognises(const uint8_t *bytes, size_t size);
bool rn_graphdef_recognises_text(const uint8_t *bytes, size_t size);
rn_status rn_graphdef_read(rn_graph *graph, const char *path, rn_blob *blob);
rn_status rn_graphdef_read_text(rn_graph *graph, const char *path, rn_blob *blob);

#endif
