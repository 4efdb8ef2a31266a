/* Reads TensorFlow's frozen graphs, and explains how to convert its other kinds of file. */
#ifndef RN_FORMATS_GRAPHDEF_GRAPHDEF_H
#define RN_FORMATS_GRAPHDEF_GRAPHDEF_H

#include "graph/graph.h"

/* Looks only at the first bytes, so a damaged GraphDef is recognised too. */
bool rn_graphdef_recognises(const uint8_t *bytes, size_t size);
rn_status rn_graphdef_read(rn_graph *graph, const char *path, rn_blob *blob);

/* A SavedModel, a Keras file, a checkpoint or a graph in text format. */
bool rn_unfrozen_recognises(const uint8_t *bytes, size_t size);
/* Always fails, with the Python that turns the file into a frozen graph. */
rn_status rn_unfrozen_read(rn_graph *graph, const char *path, rn_blob *blob);
/* Fails in that way if `path` is the folder of a SavedModel. */
rn_status rn_unfrozen_check_folder(const char *path);
/* Gives the error for a variable of TensorFlow 1, or for one that a tf.function captured. */
rn_status rn_unfrozen_variable(bool is_captured);

#endif
