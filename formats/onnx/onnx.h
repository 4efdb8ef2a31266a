/* Reading an ONNX model into a graph. */
#ifndef RN_FORMATS_ONNX_ONNX_H
#define RN_FORMATS_ONNX_ONNX_H

#include "graph/graph.h"

/* A truncated file matches too, so that reading it can report the truncation. */
bool rn_onnx_matches(const uint8_t *bytes, size_t size);
/* The graph may keep a reference to the blob. */
rn_status rn_onnx_read(rn_graph *graph, const char *path, rn_blob *blob);

#endif
