/* The state of an ONNX model while it is imported. Its messages are read in place in the file. */
#ifndef RN_FORMATS_ONNX_MODEL_H
#define RN_FORMATS_ONNX_MODEL_H

#include "formats/eval_scope.h"
#include "formats/import.h"
#include "tensor/files/tensor_proto.h"

/* The numbers of the fields, from onnx.proto. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET = 8, MODEL_FUNCTION = 25 };
enum { OPSET_DOMAIN = 1, OPSET_VERSION };
enum { GRAPH_NODE = 1, GRAPH_INITIALIZER = 5, GRAPH_SPARSE_INITIALIZER = 15 };
enum { GRAPH_INPUT = 11, GRAPH_OUTPUT, GRAPH_VALUE_INFO };
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_NAME, NODE_OP_TYPE, NODE_ATTRIBUTE };
enum { NODE_DOMAIN = 7, NODE_OVERLOAD };
enum { ATTRIBUTE_NAME = 1, ATTRIBUTE_GRAPH = 6, ATTRIBUTE_TYPE = 20, ATTRIBUTE_REFERENCE };
enum { FUNCTION_NAME = 1, FUNCTION_INPUT = 4, FUNCTION_OUTPUT, FUNCTION_NODE = 7 };
enum { FUNCTION_OPSET = 9, FUNCTION_DOMAIN, FUNCTION_DEFAULT, FUNCTION_VALUE_INFO };
enum { FUNCTION_OVERLOAD = 13 };
enum { SPARSE_VALUES = 1, SPARSE_INDICES, SPARSE_DIMS };
enum { INFO_NAME = 1, INFO_TYPE };

enum { RN_ONNX_MAX_DEPTH = 60 }; /* the nesting of subgraphs and calls together */

typedef struct rn_onnx_model {
    rn_graph *graph;
    rn_blob *blob;
    rn_proto file;
    rn_arena arena;
    int64_t ir_version;
    rn_map functions;  /* maps each rn_onnx_function_key to its rn_message */
    rn_map locations;  /* maps each location of external data to its rn_blob */
    rn_map files;      /* owns those blobs, by their resolved paths */
    rn_map packed;     /* see rn_onnx_note_packed */
    rn_map containers; /* maps the id of a tensor list to what it stands for */
    rn_syntax_cache formulas;
    uint64_t read;            /* the bytes of nodes read so far, counted at each call */
    uint64_t copied, on_disk; /* the bytes of tensors copied, and of all the files */
    bool is_broken;           /* the failure ends the import, rather than one node */
} rn_onnx_model;

/* What went wrong among the nodes that a value is computed from. */
typedef struct rn_onnx_doubts {
    /* A node that could not be imported, and whose outputs' types are not declared in full. */
    const rn_import_node *guessed;
    const char *reason; /* why that node could not be imported; empty if runnel lacks its op */
    bool is_dtype_guessed;
    const char *fault; /* the error of a node that is wrong for its operands */
} rn_onnx_doubts;

static inline void rn_onnx_add_doubts(rn_onnx_doubts *all, const rn_onnx_doubts *more) {
    if (!all->guessed) {
        all->guessed = more->guessed;
        all->reason = more->reason;
    }
    if (!all->fault)
        all->fault = more->fault;
    all->is_dtype_guessed |= more->is_dtype_guessed;
}

/* What a name stands for. */
typedef struct rn_onnx_value {
    const rn_value *value; /* NULL for an argument that a call left out */
    rn_message info;       /* its ValueInfoProto, or empty */
    rn_onnx_doubts doubts;
    bool is_defined;
} rn_onnx_value;

typedef struct rn_onnx_node rn_onnx_node;

/* A graph, or one call of a function. */
typedef struct rn_onnx_scope {
    rn_onnx_model *model;
    const struct rn_onnx_scope *outer; /* the enclosing scope, whose names are visible */
    const rn_onnx_node *owner;         /* the node that it is imported for; NULL at the top */
    const rn_onnx_node *call;          /* the call of the enclosing function, or NULL */
    int64_t opset;
    int depth;
    rn_map values; /* maps each name to its rn_onnx_value */
    rn_arena arena;
} rn_onnx_scope;

struct rn_onnx_node {
    rn_onnx_scope *scope;
    rn_message proto;
    rn_message function; /* the function that it calls, or empty */
    /* For a call: maps each name to its rn_onnx_attribute, including the defaults. */
    rn_map attributes;
    rn_import_node import;
    rn_arena arena;
    const rn_onnx_value **inputs; /* NULL for one that is left out */
    rn_message *output_names;
    const rn_value **outputs;
    int input_count, output_count;
    rn_onnx_doubts doubts; /* of its inputs, and of what its subgraphs or its function give */
};

/* The input at that position, or NULL. */
static inline const rn_onnx_value *rn_onnx_input(const rn_onnx_node *node, int position) {
    return position < node->input_count ? node->inputs[position] : NULL;
}

static inline bool rn_onnx_is_default_domain(rn_message domain) {
    return !rn_message_size(domain) || rn_message_equals(domain, "ai.onnx");
}

/* Returns `status`, and marks a failure as one that ends the import rather than making
 * stand-ins. */
static inline rn_status rn_onnx_reject(rn_onnx_model *model, rn_status status) {
    model->is_broken |= status != RN_OK;
    return status;
}

static inline rn_status rn_onnx_too_deep(void) {
    return rn_fail(RN_LIMIT_EXCEEDED, "the nesting of subgraphs and calls passes the limit of %d",
                   RN_ONNX_MAX_DEPTH);
}

/* ---- model.c ---- */

/* The default domain's version among the imports in that field, or `otherwise`. */
int64_t rn_onnx_opset(rn_message message, uint32_t field, int64_t otherwise);
/* Gives NULL when out of memory. */
const char *rn_onnx_function_key(rn_arena *arena, rn_message domain, rn_message name,
                                 rn_message overload);

/* ---- scope.c ---- */

/* Maps whose keys are names in the file. */
void *rn_onnx_map_get(const rn_map *map, rn_message name);
rn_status rn_onnx_map_put(rn_map *map, rn_message name, void *value);
/* A name for messages. */
rn_label rn_onnx_label(rn_message name);

/* Gives the scope's own entry for a name, and creates it if there is none. */
rn_status rn_onnx_entry(rn_onnx_scope *scope, rn_message name, rn_onnx_value **out);
/* Refuses a name that neither the scope nor those around it have defined. */
rn_status rn_onnx_look_up(const rn_onnx_scope *scope, rn_message name, const rn_onnx_value **out);
/* Names a value that `node` made, in the scope and in the graph. */
rn_status rn_onnx_define(rn_onnx_scope *scope, const rn_import_node *node, rn_message name,
                         const rn_value *value, rn_onnx_doubts doubts);
/* Records the ValueInfoProtos in that field as the declarations of their names. */
rn_status rn_onnx_declare(rn_onnx_scope *scope, rn_message message, uint32_t field);
/* The type in a ValueInfoProto. With a graph, its dimensions get their names. */
rn_status rn_onnx_declared_type(rn_message info, rn_graph *graph, rn_type *out);
/* ONNX's number for the dtype in a ValueInfoProto, or 0. */
int64_t rn_onnx_declared_code(rn_message info);
/* The same for a TypeProto. */
rn_status rn_onnx_tensor_type(rn_message type, rn_graph *graph, rn_type *out);
void rn_onnx_scope_release(rn_onnx_scope *scope);

/* ---- tensors.c ---- */

/* These keep their failure in the builder. */
const rn_value *rn_onnx_tensor(rn_onnx_model *model, rn_message proto);
const rn_value *rn_onnx_sparse_tensor(rn_onnx_model *model, rn_message proto);
/* The graph holds integers of under 8 bits as u8 or i8. These record ONNX's number for the dtype of
 * such a value, and give it back, or 0 for any other value. */
const rn_value *rn_onnx_note_packed(rn_onnx_model *model, const rn_value *value, int64_t code);
int64_t rn_onnx_packed_code(const rn_onnx_model *model, const rn_value *value);
void rn_onnx_close_files(rn_onnx_model *model);

/* ---- order.c ---- */

typedef struct rn_onnx_nodes {
    rn_message *items;
    size_t count;
} rn_onnx_nodes;

/* Gives the nodes in that field in topological order. The caller frees out->items. */
rn_status rn_onnx_order(rn_message message, uint32_t field, rn_onnx_nodes *out);

/* ---- nodes.c ---- */

/* Defines a name that is not a node's output: as `value`, or after a failure as a stand-in. */
rn_status rn_onnx_define_source(rn_onnx_scope *scope, const rn_import_node *source, rn_message name,
                                const rn_value *value);
/* Imports the initialisers whose names are not yet defined. */
rn_status rn_onnx_import_initializers(rn_onnx_scope *scope, rn_message graph);
rn_status rn_onnx_import_nodes(rn_onnx_scope *scope, rn_message message, uint32_t field);

/* ---- bodies.c ---- */

/* An AttributeProto, and the scope that it was written in. */
typedef struct rn_onnx_attribute {
    rn_message proto; /* empty if there is none */
    const rn_onnx_scope *scope;
} rn_onnx_attribute;

/* Follows a reference to an attribute of the call around the node. */
rn_onnx_attribute rn_onnx_find_attribute(const rn_onnx_node *node, const char *name);
/* Imports the graph in that attribute, with these inputs. It must give `count` outputs. */
rn_status rn_onnx_import_subgraph(rn_onnx_node *node, const char *attribute, rn_values inputs,
                                  int count, const rn_value **out);
/* Fills in node->outputs. */
rn_status rn_onnx_inline_function(rn_onnx_node *node);

/* ---- containers.c ---- */

/* Whether the value is a sequence or an optional value. Those have no names in the graph. */
bool rn_onnx_is_container(const rn_onnx_model *model, const rn_value *value);
/* Replaces one that is an output of the model by a tensor of that name. */
rn_status rn_onnx_container_output(rn_onnx_model *model, rn_message name, const rn_value **value);

/* ---- dialect.c ---- */

extern const rn_format_dialect rn_onnx_dialect;

/* ---- call.c ---- */

/* Fills in node->outputs. An op that runnel lacks gives RN_NOT_FOUND, or RN_UNSUPPORTED if there is
 * more to say. */
rn_status rn_onnx_expand(rn_onnx_node *node);

#endif
