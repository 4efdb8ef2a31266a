/* The nodes of a graph. A node never changes once the call that made it has returned.
 *
 * The statement `y = relu(x @ w + b)` adds three nodes after those of x, w and b:
 *
 *     id  kind      name      call                 results
 *     0   input     x                              f32[n, 4]
 *     1   constant  w                              f32[4, 3]
 *     2   constant  b                              f32[3]
 *     3   op        y/matmul  matmul(x, w)         f32[n, 3]
 *     4   op        y/add     add(y/matmul, b)     f32[n, 3]
 *     5   op        y         relu(y/add)          f32[n, 3]
 *
 * Each result is a port, and an edge is a pointer from a call's argument to a port. A node can only
 * read earlier ones, so the order of the ids is a topological order. A node that the user did not
 * name gets a generated name, which is its statement's name and then its op's. */
#ifndef RN_GRAPH_NODE_H
#define RN_GRAPH_NODE_H

#include "base/platform/file.h"
#include "graph/device_spec.h"
#include "ops/builder.h"
#include "tensor/tensor.h"

typedef struct rn_node rn_node;

/* One result of a node. Every rn_value of a graph is the start of one of these. Once the graph is
 * committed, the value has a name by which it can be fetched. */
typedef struct rn_port {
    rn_value value;
    const rn_node *node;
    int index;    /* among the node's results */
    size_t id;    /* among all of the graph's ports */
    bool is_list; /* it is the handle of a tensor list, which means nothing outside its run */
} rn_port;

static inline const rn_port *rn_port_of(const rn_value *value) {
    return (const rn_port *)value;
}

/* A device request: the placement that the `with` scopes around a node ask for. */
typedef struct rn_request {
    rn_device_spec spec;
    const char *text;         /* the spec's canonical form; "" if there is none */
    const rn_node *colocated; /* the leader: an earlier node to follow despite the spec; or NULL */
    const rn_node *root;      /* the end of the chain of leaders; or NULL */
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
    struct rn_region *parent; /* the region around it; NULL at the top level */
    int depth;                /* 1 if it has no parent */
    const rn_node *owner;     /* the cond or loop; NULL if building that failed */
    rn_node *first, *last;    /* its own nodes, linked by `next`; the parameters come first */
    rn_values parameters;     /* of a loop; their shapes are its shape invariants */
    rn_values results;        /* these may also be values from the regions around it */
} rn_region;

enum { RN_THEN = 0, RN_ELSE = 1, RN_TEST = 0, RN_BODY = 1 }; /* indices into a node's `regions` */

struct rn_node {
    rn_node_kind kind;
    size_t id; /* its position in the graph, which is after everything that it reads */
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
    /* A large constant of a large file has no `data`, and its elements are here. Or NULL. */
    rn_blob *deferred;
    bool is_optimizer_state; /* it is a slot or a step count, and not a variable of the model */
    /* The node `ones_like(loss)` that starts the latest backward pass on which this node depends,
     * or NULL. This is how an optimiser's node records its loss; see rn_value_objective. */
    const rn_node *gradient_seed;

    const rn_region *region; /* the region that it is in, or NULL at the top level */
    const rn_node *next;     /* in that region */
    /* The two regions of a cond or a while_loop, or NULL. The call's first argument is the
     * predicate or the initial values. Its second is the captures: everything that the regions read
     * from outside. */
    const rn_region *regions;
    /* Of a twin that a gradient made of a cond or a loop in the same region, or of a random op in
     * such a twin: the node that it stands in for. Or NULL. See training/tape.c. */
    const rn_node *original;
    int position; /* of a parameter, among its region's parameters */
};

/* Says that something was concluded from a value at load, and built into the graph. No run may then
 * feed it, or what it is computed from. */
typedef struct rn_assumption {
    const rn_value *value;
    bool is_of_shape; /* its contents may still change */
    const char *use;  /* completes "it has already", as in "sized an input" */
    const struct rn_assumption *next;
} rn_assumption;

/* The node whose request decides where this one goes, which may be itself. */
static inline const rn_node *rn_colocation_root(const rn_node *node) {
    return node->request->root ? node->request->root : node;
}

static inline const rn_node *rn_original_of(const rn_node *node) {
    return node->original ? node->original : node;
}

static inline bool rn_node_is_random(const rn_node *node) {
    return node->kind == RN_NODE_OP && node->call.op->flags & RN_DRAWS;
}

/* The value that a parameter has before the first step. Its loop must be complete. */
static inline const rn_value *rn_parameter_initial(const rn_node *parameter) {
    return parameter->region->owner->call.args[0].tensors[parameter->position];
}

/* The op's name, or "input", "constant", "variable" or "parameter". */
const char *rn_node_op_name(const rn_node *node);
/* Lists the values that a node needs, one group at a time, and returns false past the last group.
 * An op has a group for each parameter. A cond or a loop has its first argument and then the
 * results of each region, whose own nodes read the captures. A variable has its initial value. */
bool rn_node_needs(const rn_node *node, int group, rn_values *out);

#endif
