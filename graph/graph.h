/* The inside of a graph, for everything that builds one: the language, the C calls, the importers
 * and the cloner.
 *
 * Apply ops through `builder`, name the values that users will ask for, and then commit. The
 * functions here that return a value work as a builder's do: they keep the first error in
 * builder.status, and return NULL from then on. */
#ifndef RN_GRAPH_GRAPH_H
#define RN_GRAPH_GRAPH_H

#include <stdatomic.h>

#include "base/platform/thread.h"
#include "graph/custom_ops.h"
#include "graph/files.h"
#include "graph/node.h"
#include "ops/builder.h"
#include "tensor/files/tensor_file.h"

enum { RN_MAX_NODES = 1000000, RN_MAX_NAME = 1000 /* bytes, including its scopes */ };

/* An expansion: a call of an op such as `adam`, which added a range of other nodes in place of one
 * of its own. It is recorded so that the call can be written as source, or made again in a copy. */
typedef struct rn_expansion {
    rn_call call;
    const rn_value *const *results; /* these may also be values from before the range */
    const rn_request *request;
    const char *prefix; /* of the names that were generated for it */
    size_t first_node, last_node;
} rn_expansion;

/* A constant's tensor. It is reference-counted, because a graph shares it with its clones. */
typedef struct rn_shared_tensor rn_shared_tensor;

/* The two records hold what a session has no use for, so they may change while one runs. */
typedef struct rn_node_record {
    rn_node *node;
    const char *prefix;         /* of the name to be generated for it; valid until the commit */
    const rn_node *varies_with; /* an input or an update that it depends on, or NULL */
    const rn_expansion *ends;   /* the outermost expansion whose last node it is, or NULL */
    rn_shared_tensor *tensor;   /* of a constant */
    bool is_imported;           /* a program chose its names, and not a person */
    bool is_trainable;          /* a constant that its file declares a trainable variable */
} rn_node_record;

typedef struct rn_port_record {
    rn_port *port;
    bool named_by_user, read, is_output;
    bool has_declared_shape;
    size_t named_by;              /* the evaluator's number for the last statement that named it */
    const rn_region *captured_by; /* the regions of the last cond or loop that captured it */
} rn_port_record;

typedef RN_LIST(const rn_value *) rn_value_list;

/* The named values that nothing reads, which are the outputs of a graph that declares none. Any new
 * node can change them, so the first reader after a commit lists them again. */
typedef struct rn_leaves {
    rn_mutex mutex;
    bool stale;
    rn_value_list values; /* has room for every port, so that listing them cannot fail */
} rn_leaves;

typedef struct rn_scope {
    const rn_request *request;
    const char *outer_prefix; /* what rn_graph_leave_part restores */
} rn_scope;

/* The settings of rn_graph_load_with. Each is NULL if it was not given. */
typedef struct rn_load_settings {
    const char *tags, *signature, *nodes;
    const char *define;    /* the last of them */
    const char *weights;   /* "lazy", or NULL */
    const rn_setting *all; /* for a key that may be repeated */
    size_t count;
} rn_load_settings;

struct rn_graph {
    rn_builder builder;
    atomic_int references;
    rn_arena arena;
    rn_custom_list custom_ops;

    RN_LIST(rn_node_record) nodes;
    RN_LIST(rn_port_record) ports;
    size_t committed_nodes, committed_ports;
    rn_value_list inputs, variables, outputs;
    rn_leaves *leaves;
    bool is_sharded; /* every rank draws the random numbers of the whole batch; see rows/shard.c */
    const rn_assumption *assumptions; /* the newest first */
    rn_map names;                     /* see names.h */
    RN_LIST(const char *) dim_names;
    rn_map dims; /* from a dimension's name to its code, an int64_t */

    /* These apply to the nodes that are added next. */
    RN_LIST(rn_scope) scopes; /* the first, which asks for nothing, is never closed */
    rn_region *region;        /* or NULL; see control.h */
    const char *prefix;       /* of generated names, or NULL; must last until the commit */
    struct {
        const char *file; /* or NULL */
        unsigned line, column;
    } location;
    bool is_imported;

    const rn_model_file *model_files;
    uint64_t file_bytes;       /* of its files of weights so far */
    int held_files;            /* those of them that it keeps open */
    const char *path;          /* of the file that is being loaded, or NULL */
    rn_load_settings settings; /* valid while it is */

    RN_LIST(const rn_metadata_info *) metadata; /* see metadata.h */
    rn_map metadata_by_key;
    const rn_imported_info *imported;
    size_t imported_count;

    /* These are for the op `load`. */
    const char *folder;    /* where relative paths start, or NULL to read no file */
    rn_map files;          /* from a path to its open rn_tensor_file */
    const rn_map *weights; /* if set, tensors to borrow by name, and no file is read */

    char error[RN_MESSAGE_SIZE]; /* the message of a failed C call */
};

/* The graph that a builder belongs to. The builder must be a graph's. */
static inline rn_graph *rn_graph_of(rn_builder *b) {
    return (rn_graph *)b;
}

/* Adding a node may move the records. */
static inline rn_node_record *rn_node_record_of(const rn_graph *graph, const rn_value *value) {
    return &graph->nodes.items[rn_port_of(value)->node->id];
}

static inline rn_port_record *rn_port_record_of(const rn_graph *graph, const rn_value *value) {
    return &graph->ports.items[rn_port_of(value)->id];
}

/* ---- graph.c ---- */

/* As rn_graph_create. The graph takes over the reference to the ops, even if this fails. */
rn_status rn_graph_create_with(rn_custom_list custom_ops, rn_graph **graph);
void rn_graph_retain(rn_graph *graph);
/* Generates the names that are still missing, and shows the new nodes to users. After this the
 * nodes never change. */
rn_status rn_graph_commit(rn_graph *graph);

/* ---- nodes.c ---- */

extern const rn_builder_vtable rn_graph_builder_vtable;

/* Drops one reference. Takes NULL. */
void rn_shared_tensor_release(rn_shared_tensor *shared);
const rn_value *rn_graph_add_input(rn_graph *graph, const rn_type *type);
const rn_value *rn_graph_add_variable(rn_graph *graph, const rn_value *initial);
/* The node takes a reference of its own to the tensor. */
rn_status rn_graph_add_constant(rn_graph *graph, rn_shared_tensor *shared, const rn_value **out);
/* Replaces what was inferred of a new op's result with the shape that an imported file declares.
 * Its elements become unknown, so that nothing is concluded from them at load. */
void rn_graph_declare_shape(rn_graph *graph, const rn_value *value, const rn_shape *shape);
/* These record an rn_assumption. `use` must be a string literal. */
void rn_graph_assume_contents(rn_graph *graph, const rn_value *value, const char *use);
void rn_graph_assume_shape(rn_graph *graph, const rn_value *value, const char *use);
/* A value that is already an output keeps its position. */
rn_status rn_graph_add_output(rn_graph *graph, const rn_value *value);

/* These add a bare node, and a node for a bound call, whose results have the given types. */
rn_status rn_graph_add_node(rn_graph *graph, rn_node_kind kind, const rn_type *types, int count,
                            rn_node **out);
rn_status rn_graph_add_call(rn_graph *graph, const rn_call *call, const rn_type *types,
                            rn_node **out);
/* Refuses a value from a region that is not open. */
rn_status rn_graph_check_visible(const rn_graph *graph, const rn_value *value);

/* ---- scopes.c ---- */

/* The device request that the open scopes make. */
static inline const rn_request *rn_graph_request(const rn_graph *graph) {
    return graph->scopes.items[graph->scopes.count - 1].request;
}

/* A request in the graph's arena. `leader` may be NULL. */
rn_status rn_graph_make_request(rn_graph *graph, const rn_device_spec *spec, const rn_node *leader,
                                const rn_request **out);
/* A NULL `device` clears what the outer scopes ask for. */
rn_status rn_graph_enter_device(rn_graph *graph, const char *device);
rn_status rn_graph_enter_colocation(rn_graph *graph, const rn_value *value);
rn_status rn_graph_leave_scope(rn_graph *graph);
/* These open a scope for one part of an expansion, such as the gradient of one node. The part's
 * name, unless it is NULL, is appended to the prefix of generated names. */
rn_status rn_graph_enter_part(rn_graph *graph, const rn_request *request, const char *part);
rn_status rn_graph_enter_part_beside(rn_graph *graph, const rn_value *leader, const char *part);
void rn_graph_leave_part(rn_graph *graph);

/* ---- weights.c ---- */

/* As rn_tensor_load, but relative to graph->folder. The tensor must only be read, and may be
 * deferred. */
rn_status rn_graph_read_weights(rn_graph *graph, const char *path, const char *name,
                                rn_tensor **out);
/* Closes the files that `load` opened. Their tensors stay valid. */
void rn_graph_close_files(rn_graph *graph);

#endif
