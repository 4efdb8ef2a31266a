/* Reading an ONNX model into a graph. */
#ifndef RN_FORMATS_ONNX_ONNX_H
#define RN_FORMATS_ONNX_ONNX_H

#include "graph/graph.h"

/* Also takes a file that is cut short, for reading to say so. */
bool rn_onnx_matches(const uint8_t *bytes, size_t size);
/* May retain the blob. */
rn_status rn_onnx_read(rn_graph *graph, const char *path, rn_blob *blob);

#endif
