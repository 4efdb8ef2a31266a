/* TensorFlow's protobuf messages, as far as their text format needs them: text names a field, and
 * the binary form numbers it. */
#ifndef RN_FORMATS_GRAPHDEF_TEXT_SCHEMA_H
#define RN_FORMATS_GRAPHDEF_TEXT_SCHEMA_H

#include "graph/graph.h"

typedef enum rn_tf_field_kind {
    RN_TF_TEXT_SKIPPED, /* valid, but not written */
    RN_TF_TEXT_MESSAGE,
    RN_TF_TEXT_STRING,
    RN_TF_TEXT_INTEGER, /* also a bool or an enum */
    RN_TF_TEXT_FLOAT,
    RN_TF_TEXT_DOUBLE
} rn_tf_field_kind;

/* A message is an array of these, which ends with one that has no name. That one's `number` is 1 if
 * the message may have other fields, which are then skipped. */
typedef struct rn_tf_text_field {
    const char *name;
    uint8_t number, kind;
    const struct rn_tf_text_field *message;
} rn_tf_text_field;

extern const rn_tf_text_field rn_tf_graph_schema[], rn_tf_meta_graph_schema[],
    rn_tf_saved_model_schema[];

/* Finds the number of a word such as DT_FLOAT or true. */
bool rn_tf_enum_value(const char *word, uint64_t *out);

/* ---- parser.c ---- */

/* Whether the text opens with a field of that message. */
bool rn_tf_text_recognises(const rn_tf_text_field *schema, const uint8_t *bytes, size_t size);
/* Encodes a message in binary, and hands that to the reader of the binary form. */
rn_status rn_tf_text_read(const rn_tf_text_field *schema,
                          rn_status (*read)(rn_graph *, const char *, rn_blob *), rn_graph *graph,
                          const char *path, const rn_blob *text);

#endif
