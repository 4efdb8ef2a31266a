/* Kinds of file that runnel recognises, only to say how to get one that it reads. */
#ifndef RN_FORMATS_FOREIGN_H
#define RN_FORMATS_FOREIGN_H

#include "graph/graph.h"

/* A model of Keras, TensorFlow Lite or ONNX Runtime's own format, or a part of a checkpoint. */
bool rn_foreign_recognises(const uint8_t *bytes, size_t size);
/* Always fails, with the advice. */
rn_status rn_foreign_read(rn_graph *graph, const char *path, rn_blob *blob);

#endif
