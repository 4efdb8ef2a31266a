/* The inside of a graph, for all that builds one: the language, the C calls and importers.
 *
 * Apply ops through `builder`, name the values that users will ask for, and then commit. The
 * functions here that give a value work as a builder's do: they keep the first error in
 * builder.status, and give NULL from then on. */
#ifndef RN_GRAPH_GRAPH_H
#define RN_GRAPH_GRAPH_H

#include <stdatomic.h>

#include "base/platform/thread.h"
#include "graph/node.h"
#include "ops/builder.h"
#include "tensor/files/tensor_file.h"

enum { RN_MAX_NODES = 1000000, RN_MAX_NAME = 1000 /* bytes, with its scopes */ };

/* A call of an op such as `adam` that was replaced by other nodes, kept to be written as source. */
typedef struct rn_expansion {
    rn_call call;
    const rn_value *const *results;
    const rn_request *request;
    size_t first_node;
} rn_expansion;

/* These two hold what a session has no use for, and so may change while one runs. */
typedef struct rn_node_record {
    rn_node *node;
    const char *prefix;         /* of the name to be made up for it */
    const rn_node *varies_with; /* an input or an update that it depends on, or NULL */
    const rn_expansion *ends;   /* the outermost one whose last node it is, or NULL */
} rn_node_record;

typedef struct rn_port_record {
    rn_port *port;
    bool named_by_user, read, is_output;
    size_t named_by;              /* the language's number for the last statement that named it */
    const rn_region *captured_by; /* the regions of the last node to list it as read by them */
} rn_port_record;

typedef RN_LIST(const rn_value *) rn_value_list;

/* The named values that nothing reads. Any new node can change them, so the first reader after a
 * commit lists them again. */
typedef struct rn_leaves {
    rn_mutex mutex;
    bool stale;
    rn_value_list values; /* has room for every port */
} rn_leaves;

typedef struct rn_scope {
    const rn_request *request;
    const char *outer_prefix; /* to go back to, for a scope of rn_graph_enter_part */
} rn_scope;

struct rn_graph {
    rn_builder builder;
    atomic_int references;
    rn_arena arena;

    RN_LIST(rn_node_record) nodes;
    RN_LIST(rn_port_record) ports;
    size_t committed_nodes, committed_ports;
    rn_value_list inputs, variables, outputs;
    rn_leaves *leaves;
    rn_map names; /* see names.h */
    RN_LIST(const char *) dim_names;
    rn_map dims;                  /* a dimension's name to its code, an int64_t */
    RN_LIST(rn_tensor *) tensors; /* of the constants */

    /* What new nodes get. */
    RN_LIST(rn_scope) scopes; /* the first, which asks for nothing, is never closed */
    rn_region *region;        /* or NULL; see control.h */
    const char *prefix;       /* of made-up names, or NULL; must last until the commit */
    struct {
        const char *file; /* or NULL */
        unsigned line, column;
    } location;

    bool is_imported;   /* so a program chose its names */
    const char *folder; /* where relative paths start */
    rn_map files;       /* a path to its open rn_tensor_file */

    char error[RN_MESSAGE_SIZE]; /* of a failed C call */
};

/* The graph that a builder belongs to. The builder must be a graph's. */
static inline rn_graph *rn_graph_of(rn_builder *b) {
    return (rn_graph *)b;
}

void rn_graph_retain(rn_graph *graph);

const rn_value *rn_graph_add_input(rn_graph *graph, const rn_type *type);
const rn_value *rn_graph_add_variable(rn_graph *graph, const rn_value *initial);
/* A value that is already an output stays where it is. */
rn_status rn_graph_add_output(rn_graph *graph, const rn_value *value);
/* The code that stands for a named dimension in this graph's shapes. */
rn_status rn_graph_named_dim(rn_graph *graph, const char *name, int64_t *out_dim);

/* For control.c: a bare node, and one for a bound call whose results have these types. */
rn_status rn_graph_add_node(rn_graph *graph, rn_node_kind kind, const rn_type *types, int count,
                            rn_node **out);
rn_status rn_graph_add_call(rn_graph *graph, const rn_call *call, const rn_type *types,
                            rn_node **out);
/* Refuses a value of a region that is not open. */
rn_status rn_graph_check_visible(const rn_graph *graph, const rn_value *value);

/* What the open scopes ask for. */
static inline const rn_request *rn_graph_request(const rn_graph *graph) {
    return graph->scopes.items[graph->scopes.count - 1].request;
}

/* scopes.c. NULL clears the outer scopes. */
rn_status rn_graph_enter_device(rn_graph *graph, const char *device);
rn_status rn_graph_enter_colocation(rn_graph *graph, const rn_value *value);
rn_status rn_graph_leave_scope(rn_graph *graph);
/* For the nodes that one op adds. Made-up names get `part`, unless it is NULL. */
rn_status rn_graph_enter_part(rn_graph *graph, const rn_request *request, const char *part);
rn_status rn_graph_enter_part_beside(rn_graph *graph, const rn_value *leader, const char *part);
void rn_graph_leave_part(rn_graph *graph);

/* Makes up the names still missing, and shows the new nodes to users. They no longer change. */
rn_status rn_graph_commit(rn_graph *graph);

/* weights.c: as rn_tensor_load, from graph->folder. The tensor must only be read. */
rn_status rn_graph_read_weights(rn_graph *graph, const char *path, const char *name,
                                rn_tensor **out);
/* Closes the files that `load` opened. Their tensors stay. */
void rn_graph_close_files(rn_graph *graph);

#endif
