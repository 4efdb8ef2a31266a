/* The nodes of a graph. Once the call that made one has returned, it never changes. */
#ifndef RN_GRAPH_NODE_H
#define RN_GRAPH_NODE_H

#include "base/platform/file.h"
#include "graph/device_spec.h"
#include "ops/builder.h"
#include "tensor/tensor.h"

typedef struct rn_node rn_node;

/* Every rn_value of a graph is one of these. Its name is never NULL, and can be fetched. */
typedef struct rn_port {
    rn_value value;
    const rn_node *node;
    int index;    /* among the node's results */
    size_t id;    /* among all of the graph's */
    bool is_list; /* the handle of a tensor list, which means nothing outside its run */
} rn_port;

static inline const rn_port *rn_port_of(const rn_value *value) {
    return (const rn_port *)value;
}

/* What the scopes around a node ask for. */
typedef struct rn_request {
    rn_device_spec spec;
    const char *text;         /* the spec's canonical form; "" if there is none */
    const rn_node *colocated; /* an earlier node to follow, whatever the spec says; or NULL */
    const rn_node *root;      /* where following those ends; or NULL */
} rn_request;

typedef enum rn_node_kind {
    RN_NODE_INPUT,
    RN_NODE_CONSTANT,
    RN_NODE_VARIABLE,
    RN_NODE_OP,
    RN_NODE_PARAMETER /* a loop variable, as the loop's test or body sees it */
} rn_node_kind;

/* A branch of a cond, or the test or the body of a while_loop. */
typedef struct rn_region {
    struct rn_region *parent; /* NULL at the top */
    int depth;                /* 1 at the top */
    const rn_node *owner;     /* NULL if building it failed, and then nothing reads its nodes */
    rn_node *first, *last;    /* its own nodes, linked by `next`; the parameters come first */
    rn_values parameters;     /* of a loop; their shapes are its invariants */
    rn_values results;        /* which may also be values from further out */
} rn_region;

enum { RN_THEN = 0, RN_ELSE = 1, RN_TEST = 0, RN_BODY = 1 }; /* in a node's `regions` */

struct rn_node {
    rn_node_kind kind;
    size_t id; /* its place in the graph, which is after all that it reads */
    const rn_graph *graph;
    const char *name;
    bool named_by_user;
    const char *location;      /* "model.rnl:3:9", or NULL */
    const rn_request *request; /* never NULL; shared by the nodes of a scope */
    rn_port *results;
    int result_count;
    rn_call call; /* of an op */
    /* A constant's elements are results[0].value.data. A variable has a known shape, and starts as
     * `initial`, which depends on no input. */
    const rn_value *initial;
    const rn_blob *file;     /* that a constant lies in, or NULL; see rn_tensor_from_blob */
    bool is_optimizer_state; /* a slot or a step count, as against a variable of the model */

    const rn_region *region; /* that it stands in, or NULL at the top */
    const rn_node *next;     /* in that region */
    /* The two of a cond or a while_loop, or NULL. The call's first argument is the predicate or the
     * initial values, and its second is all that the regions read from outside. */
    const rn_region *regions;
    int position; /* of a parameter, among its region's */
};

/* The node whose request decides where this one goes, which may be itself. */
static inline const rn_node *rn_colocation_root(const rn_node *node) {
    return node->request->root ? node->request->root : node;
}

/* The op's name, or "input", "constant", "variable" or "parameter". */
const char *rn_node_op_name(const rn_node *node);

#endif
