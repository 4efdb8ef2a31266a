/* A GraphDef as it is parsed: the main graph and its functions, each a body of nodes. */
#ifndef RN_FORMATS_GRAPHDEF_FILE_H
#define RN_FORMATS_GRAPHDEF_FILE_H

#include "base/hash.h"
#include "formats/import.h"
#include "formats/topological_sort.h"

enum { RN_TF_CONTROL = -1, RN_TF_MAX_DEPTH = 64, RN_TF_MAX_SIDES = 4096, RN_TF_MAX_PORT = 1 << 20 };

typedef struct rn_tf_node rn_tf_node;
typedef struct rn_tf_body rn_tf_body;
typedef struct rn_tf_rule rn_tf_rule;
typedef struct rn_tf_construct rn_tf_construct;
typedef struct rn_tf_history rn_tf_history;

typedef struct rn_tf_edge {
    rn_tf_node *node;
    int port; /* or RN_TF_CONTROL */
} rn_tf_edge;

typedef RN_LIST(rn_tf_edge) rn_tf_edges;

/* A value that is read in place of one of a node's outputs. */
typedef struct rn_tf_feed {
    int port;
    const rn_value *value;
    const struct rn_tf_feed *next;
} rn_tf_feed;

/* An input of a node, seen from the node that it reads. */
typedef struct rn_tf_use {
    const rn_tf_node *reader;
    int index;
    const struct rn_tf_use *next;
} rn_tf_use;

typedef struct rn_tf_attribute {
    rn_message name, value;
} rn_tf_attribute;

typedef struct rn_tf_attributes {
    const rn_tf_attribute *items;
    int count;
} rn_tf_attributes;

/* The ops that matter to a body's structure. Those from CONST to ENTER compute nothing. */
typedef enum rn_tf_kind {
    RN_TF_OTHER,
    RN_TF_ARGUMENT, /* a function's argument */
    RN_TF_CONST,
    RN_TF_IDENTITY,
    RN_TF_NO_OP,
    RN_TF_SWITCH,
    RN_TF_SWITCH_N,
    RN_TF_ENTER,
    RN_TF_MERGE,
    RN_TF_EXIT,
    RN_TF_NEXT_ITERATION,
    RN_TF_LOOP_COND
} rn_tf_kind;

struct rn_tf_node {
    rn_vertex vertex; /* for the searches of the pass in progress */
    const char *name, *op, *device;
    rn_message definition;
    rn_tf_attributes attributes;
    rn_tf_kind kind;
    const rn_tf_rule *rule;  /* or NULL */
    const rn_op_def *custom; /* if the rule is that of a custom op */
    rn_tf_body *callee;      /* if the op is the name of a function */
    size_t index;            /* in the file's order */
    rn_tf_edge *inputs;      /* the data, and then the control inputs */
    int data_count, input_count;
    const rn_tf_use *uses;
    int used_ports; /* one past the last that is read */

    /* These are set only in the main graph; see selection.c. */
    const rn_tf_feed *feeds;
    bool is_left_out;
    bool is_saver; /* it saves or restores a SavedModel's variables */

    /* These are for variables; see resources/. */
    bool is_assigned;      /* it gives a handle that something assigns */
    bool *assigned_inputs; /* for each input, whether a function that it calls does; or NULL */
    const rn_tf_history *history;

    /* These describe TensorFlow 1's control flow; see v1_control_flow/gates.c. */
    rn_tf_edge source; /* the origin of the tensor, if the node only forwards one */
    rn_tf_edge gate;   /* the innermost enclosing Switch or Enter; no node at depth 0 */
    int depth;
    bool closes; /* an Exit, or the Merge of a conditional */

    /* The representative of the nodes that are colocated with it, as in union-find. */
    rn_tf_node *group;
    const char *group_device; /* set only on the representative */
    const rn_value *constant; /* made once, however often a function is called */
    bool is_named;

    /* Scratch state for the pass in progress. */
    struct {
        size_t stamp;  /* marks the nodes that take part in the pass */
        bool is_inner; /* these two are explained in v1_control_flow/blocks.c */
        int stage;
        /* Nodes are sorted in units that stay together. `unit` is the first member, and `next`
         * links them. */
        rn_tf_node *unit, *next;
        rn_tf_node *link;   /* scratch for blocks.c: a stack, or the root of a unit */
        rn_tf_node *member; /* the member of the unit whose inputs the sort is reading */
        int input;          /* the next input of that member */
    } pass;
};

typedef struct rn_tf_nodes {
    rn_tf_node **items;
    size_t count;
} rn_tf_nodes;

/* One step of a block: exactly one of the two is set. */
typedef struct rn_tf_step {
    rn_tf_node *node;
    const rn_tf_construct *construct;
} rn_tf_step;

/* A list of steps in topological order. */
typedef struct rn_tf_block {
    const rn_tf_step *steps;
    size_t count;
} rn_tf_block;

/* A conditional or a loop that is written with Switch and Merge. */
struct rn_tf_construct {
    const rn_tf_node *gate; /* one of its Switch or Enter nodes */
    rn_tf_nodes members;    /* the nodes of its blocks, at any depth */
    rn_tf_nodes ends;       /* the Merge or Exit nodes that give its results */
    rn_tf_block *blocks;    /* one for each port of the Switch, or a loop's test and body */
    int block_count;        /* 0 if its nodes make no well-formed conditional or loop */
    rn_tf_nodes variables;  /* a loop's Merge nodes */
    rn_tf_node *test;       /* a loop's LoopCond */
};

struct rn_tf_body {
    const char *name; /* a function's name; NULL for the main graph */
    rn_message definition, signature;
    bool is_parsed, is_analysed, is_running;
    rn_map ports;      /* maps the name of each of a function's results to its int position */
    rn_tf_node *nodes; /* the arguments come first */
    size_t node_count, argument_count;
    rn_tf_node *returning; /* reads a function's results, and its control results */
    rn_tf_nodes sorted;    /* in topological order, ignoring the edges from a NextIteration */
    rn_tf_block block;
};

typedef struct rn_tf_file {
    rn_proto proto;
    rn_message root;
    rn_arena arena;
    int64_t producer; /* the version of the format */
    rn_tf_body main;
    rn_map names; /* of the main graph's nodes */
    rn_map functions, rules;
    rn_custom_list custom_ops; /* the graph's */
    size_t last_stamp;
    size_t work_budget; /* see rn_tf_charge_work */
} rn_tf_file;

void rn_tf_file_open(rn_tf_file *file, const rn_blob *blob);
void rn_tf_file_release(rn_tf_file *file);
/* Parses the nodes of a GraphDef in the file, and indexes its functions. */
rn_status rn_tf_read_graph(rn_tf_file *file, rn_message graph);
/* Gives the function that a NameAttrList names, or NULL. */
rn_tf_body *rn_tf_function(const rn_tf_file *file, rn_message reference);
/* Parses a function's nodes, unless that has been done. */
rn_status rn_tf_parse_body(rn_tf_file *file, rn_tf_body *body);
/* Charges work that the file's size does not bound, such as expanding functions, to a budget. Fails
 * once the budget is used up. */
rn_status rn_tf_charge_work(rn_tf_file *file, size_t work);

/* ---- selection.c ---- */

/* Finds "name" or "name:1" in the main graph. */
rn_status rn_tf_find_edge(const rn_tf_file *file, const char *name, rn_tf_edge *out);
rn_status rn_tf_feed_edge(rn_tf_file *file, rn_tf_edge edge, const rn_value *value);
/* Gives NULL if the edge is not fed. A control edge is fed if any output of its node is. */
const rn_value *rn_tf_fed_value(rn_tf_edge edge);
/* Plans the part of the main graph that the roots need, or with NULL all of it. */
rn_status rn_tf_select(rn_tf_file *file, const rn_tf_edges *roots);

/* ---- The passes over a body, in their order ---- */

/* Resolves the inputs of a body's nodes. `names` maps each name to its node. */
rn_status rn_tf_link(rn_tf_file *file, rn_tf_body *body, const rn_map *names);
void rn_tf_find_groups(rn_tf_body *body, const rn_map *names);
/* Runs the next three on the nodes that are not left out. */
rn_status rn_tf_plan_body(rn_tf_file *file, rn_tf_body *body);
rn_status rn_tf_sort_body(rn_tf_file *file, rn_tf_body *body);
rn_status rn_tf_find_gates(rn_tf_body *body);
rn_status rn_tf_find_blocks(rn_tf_file *file, rn_tf_body *body);

/* Starts a pass over these nodes, with each in a unit of its own. Gives the pass's stamp. */
size_t rn_tf_begin_pass(rn_tf_file *file, rn_tf_nodes nodes);
/* Sorts the units topologically into `out`, which must have room. If there is a cycle, it ignores
 * one edge of it and gives a node on it; otherwise it gives NULL. */
const rn_tf_node *rn_tf_sort_units(rn_tf_nodes nodes, rn_tf_nodes *out);
/* Allocates an empty list with room for `count` nodes. */
rn_status rn_tf_new_nodes(rn_tf_file *file, size_t count, rn_tf_nodes *out);

/* Gives the edge where the tensor was computed, before any Identity, Switch or Enter forwarded
 * it. */
static inline rn_tf_edge rn_tf_origin(rn_tf_edge edge) {
    return edge.node->source.node ? edge.node->source : edge;
}

/* Gives the innermost gate that the tensor has passed through. */
rn_tf_edge rn_tf_gate_of(rn_tf_edge edge);
/* Whether the two Switch or Enter nodes have the same predicate or frame. */
bool rn_tf_gates_agree(const rn_tf_node *a, const rn_tf_node *b);
/* Gives the input of a loop's Merge that has that kind, or no node if the Merge is not a loop's. */
rn_tf_edge rn_tf_loop_input(const rn_tf_node *merge, rn_tf_kind kind);

/* ---- Attributes ---- */

/* The fields of an AttrValue. A ListValue uses the same numbers, except for its functions. */
enum {
    RN_TF_LIST = 1,
    RN_TF_STRING = 2,
    RN_TF_INT = 3,
    RN_TF_FLOAT = 4,
    RN_TF_FLAG = 5,
    RN_TF_TYPE = 6,
    RN_TF_SHAPE = 7,
    RN_TF_TENSOR = 8,
    RN_TF_PLACEHOLDER = 9,
    RN_TF_FUNCTION = 10,
    RN_TF_LISTED_FUNCTION = 9
};

/* TensorFlow's dtypes that the importer treats specially. */
enum { RN_TF_DT_STRING = 7, RN_TF_DT_RESOURCE = 20, RN_TF_DT_VARIANT = 21 };

/* Reads the map in that field of `message`. */
rn_status rn_tf_read_attributes(rn_tf_file *file, rn_message message, uint32_t number,
                                rn_tf_attributes *out);
/* Gives the AttrValue of that name, or an empty message if there is none. */
rn_message rn_tf_find_attribute(rn_tf_attributes attributes, const char *name, size_t length);
/* Gives that field of one of a node's attributes, with no placeholder filled in. */
rn_message rn_tf_own_field(const rn_tf_node *node, const char *name, uint32_t number);
/* Gives the dtype codes in an AttrValue's list. */
rn_numbers rn_tf_dtype_codes(rn_message list);
/* Gives RN_NO_DTYPE for a dtype that runnel lacks. */
rn_dtype rn_tf_dtype(int64_t code);
rn_status rn_tf_check_dtype(int64_t code, rn_dtype *out);
rn_status rn_tf_read_shape(rn_message shape, rn_shape *out);

#endif
