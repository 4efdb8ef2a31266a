/* Reads TensorFlow's SavedModel, and the MetaGraphDef of a TensorFlow 1 checkpoint. */
#ifndef RN_FORMATS_SAVEDMODEL_SAVEDMODEL_H
#define RN_FORMATS_SAVEDMODEL_SAVEDMODEL_H

#include "graph/graph.h"

/* These take either message, and follow graph->settings. `path` is that of the file, beside which
 * the variables and the assets are. */
bool rn_saved_model_recognises(const uint8_t *bytes, size_t size);
bool rn_saved_model_recognises_text(const uint8_t *bytes, size_t size);
rn_status rn_saved_model_read(rn_graph *graph, const char *path, rn_blob *blob);
rn_status rn_saved_model_read_text(rn_graph *graph, const char *path, rn_blob *blob);

#endif
