/* A SavedModel while it is loaded.
 *
 * It has a MetaGraphDef for each set of tags. That is a GraphDef, with signatures that give keys to
 * some of its tensors, a saver whose restore op assigns each variable from a bundle, and an init op
 * that then fills the lookup tables. */
#ifndef RN_FORMATS_SAVEDMODEL_MODEL_H
#define RN_FORMATS_SAVEDMODEL_MODEL_H

#include "formats/graphdef/resources/resources.h"

/* The fields of a MetaGraphDef. */
enum {
    RN_META_INFO = 1,
    RN_META_GRAPH = 2,
    RN_META_SAVER = 3,
    RN_META_COLLECTION = 4,
    RN_META_SIGNATURE = 5,
    RN_META_ASSET = 6,
    RN_META_OBJECTS = 7
};

#define RN_INIT_SIGNATURE "__saved_model_init_op"

typedef struct rn_saved_model {
    rn_tf_importer importer;
    rn_message meta_graph;
    rn_tf_edges roots;
} rn_saved_model;

/* ---- savedmodel.c ---- */

/* Gives the list of that kind in a collection, or an empty message. */
rn_message rn_saved_collection(const rn_saved_model *model, const char *name, uint32_t kind);
/* Finds a tensor of the main graph by its name, a string field. */
rn_status rn_saved_find_edge(rn_saved_model *model, rn_message name, rn_tf_edge *out);

/* ---- restore.c ---- */

/* Tells each variable and table its keys in the bundle, and marks the saver's nodes. */
rn_status rn_saved_follow_restore(rn_saved_model *model);

/* ---- trainable.c ---- */

rn_status rn_saved_mark_trainable(rn_saved_model *model);

/* ---- signatures.c ---- */

/* Adds each signature to the graph's metadata. */
rn_status rn_saved_describe_signatures(rn_saved_model *model);
/* Builds the graph of the signature that the settings choose, or else all of it. */
rn_status rn_saved_build(rn_saved_model *model);

#endif
