/* TensorFlow's tensor bundle, the format of its checkpoints and of a SavedModel's variables.
 *
 * PREFIX.index maps each key to a tensor's type, and to its range and checksum in one of the shards
 * PREFIX.data-00000-of-00002 and so on. A partitioned tensor's entry lists its slices instead, each
 * of which has an entry of its own. Errors name the file. */
#ifndef RN_FORMATS_BUNDLE_BUNDLE_H
#define RN_FORMATS_BUNDLE_BUNDLE_H

#include "graph/graph.h"
#include "tensor/files/protobuf.h"

/* Set the first two members. The files are opened when the first tensor is read. */
typedef struct rn_bundle {
    rn_graph *graph;    /* which records the files */
    const char *prefix; /* NULL to read no file */

    const char *index_path;
    rn_blob *index;
    rn_map entries;
    RN_LIST(rn_open_file *) shards;
    uint64_t size;            /* of all the shards */
    RN_LIST(uint8_t) scratch; /* for bytes that are only read to be checked */
    rn_arena arena;
} rn_bundle;

/* `slice` is "" for the whole tensor, or the sizes of the whole and then a range for each axis, as
 * in "10 4 5,5:-". The tensor must only be read, and may be deferred. */
rn_status rn_bundle_read(rn_bundle *bundle, const char *key, const char *slice, rn_tensor **out);
void rn_bundle_close(rn_bundle *bundle);

/* ---- What bundle.c gives slices.c ---- */

typedef struct rn_bundle_entry {
    const char *name; /* for messages */
    rn_proto proto;
    rn_message fields;
    rn_type type;
} rn_bundle_entry;

/* Opens the bundle, unless it is open. The entry must not be moved in memory. */
rn_status rn_bundle_find(rn_bundle *bundle, rn_bytes key, const char *name, rn_bundle_entry *out);
/* Reads an entry that has no slices. */
rn_status rn_bundle_read_entry(rn_bundle *bundle, const rn_bundle_entry *entry, bool may_defer,
                               rn_tensor **out);

#endif
