/* Builds a parsed GraphDef's nodes in a graph.
 *
 * As with a builder, the first failure is kept in b->status, and later calls do nothing. A node
 * that fails is replaced by stand-ins, unless rn_tf_reject has failed the whole import. */
#ifndef RN_FORMATS_GRAPHDEF_IMPORTER_H
#define RN_FORMATS_GRAPHDEF_IMPORTER_H

#include "formats/bundle/bundle.h"
#include "formats/eval_scope.h"
#include "formats/graphdef/file.h"
#include "graph/control.h"

typedef struct rn_tf_importer rn_tf_importer;
typedef struct rn_tf_resource rn_tf_resource;

/* Why a variable has no value, and what to do. */
#define RN_TF_NO_VALUE                                                                       \
    "the file holds no value for it. Load the model's SavedModel, or the .meta file of its " \
    "checkpoint"

/* The main graph, or one call of a function. */
typedef struct rn_tf_instance {
    rn_tf_importer *importer;
    rn_builder *b;
    const rn_tf_body *body;
    const struct rn_tf_instance *caller;
    const char *name;          /* the call's name; NULL for the main graph */
    rn_tf_attributes bindings; /* for placeholders among its nodes' attributes */
    /* for each node; empty if it is not built or is in a closed region */
    rn_values *outputs;
    const rn_value **leaders; /* for each colocation group, the first value built in it */
} rn_tf_instance;

struct rn_tf_importer {
    rn_tf_file file;
    rn_graph *graph;
    rn_blob *blob;
    rn_syntax_cache formulas;
    rn_tf_instance top;
    int depth;                   /* the nesting of the calls and constructs being built */
    bool is_rejected;            /* the failure ends the import, rather than one node */
    bool is_other_file_at_fault; /* it names the bundle or an asset, and not a node */
    RN_LIST(bool) has_effect;    /* one for each of the graph's nodes; see dependencies.c */

    /* These are for variables and tables; see resources/resources.h. */
    rn_bundle bundle;
    bool is_initializing;              /* the nodes being built set what resources hold at first */
    rn_map resources;                  /* by name */
    rn_map handles;                    /* from the id of a value's port to its resource */
    RN_LIST(rn_tf_resource *) written; /* those that have a `latest` */
    size_t write_count;
    const rn_tf_history *recalled; /* the largest among the inputs of the step being built */
};

/* One node being built. */
typedef struct rn_tf_call {
    rn_tf_instance *instance;
    rn_builder *b;
    rn_tf_node *node;
    rn_import_node import;
    size_t scope_count;    /* the number of open scopes before the node's device */
    size_t earlier_writes; /* the importer's count before it */
    rn_value_list outputs;
    rn_eval_scope scope;
} rn_tf_call;

/* ---- importer.c ---- */

/* The importer must not be moved in memory while it is open. */
void rn_tf_importer_open(rn_tf_importer *importer, rn_graph *graph, rn_blob *blob);
/* Commits the graph, unless `status` is a failure, and gives the status of the import. */
rn_status rn_tf_importer_close(rn_tf_importer *importer, rn_status status);
/* Adds the main graph's nodes that fill a lookup table which cannot change. */
rn_status rn_tf_list_table_initializers(const rn_tf_body *top, rn_tf_edges *out);
/* Works out what the roots would leave in variables and tables. Then it forgets all feeds. */
rn_status rn_tf_initialize(rn_tf_importer *importer, const rn_tf_edges *roots);
/* Builds what the outputs need. With NULL it builds every node, and guesses the outputs. */
rn_status rn_tf_build_main(rn_tf_importer *importer, const rn_tf_edges *outputs);

/* ---- nodes.c ---- */

rn_status rn_tf_instance_create(rn_tf_importer *importer, const rn_tf_body *body,
                                rn_tf_instance *out);
void rn_tf_instance_release(rn_tf_instance *instance);
void rn_tf_build_block(rn_tf_instance *instance, rn_tf_block block);
/* The caller gives the node's outputs between these two calls. A node with none gives one
 * scalar. */
void rn_tf_begin_node(rn_tf_instance *instance, rn_tf_node *node, rn_tf_call *out);
void rn_tf_finish_node(rn_tf_call *c);
void rn_tf_give(rn_tf_call *c, const rn_value *value);
void rn_tf_give_all(rn_tf_call *c, rn_values values);
/* Gives NULL, and does not fail, if the edge has no value in scope. */
const rn_value *rn_tf_built_value(const rn_tf_instance *instance, rn_tf_edge edge);
/* In place of the handle of a variable, these two give what it holds. */
const rn_value *rn_tf_value(rn_tf_instance *instance, rn_tf_edge edge);
const rn_value *rn_tf_input(rn_tf_call *c, int index);
/* These two give it as it is. */
const rn_value *rn_tf_edge_handle(rn_tf_instance *instance, rn_tf_edge edge);
const rn_value *rn_tf_handle(rn_tf_call *c, int index);
/* Inputs [first, end). */
rn_values rn_tf_inputs(rn_tf_call *c, int first, int end);
/* Gives "name" or "name:1". If a signature's key has taken that, it gives "name:0" or else "". */
const char *rn_tf_output_name(rn_tf_importer *importer, rn_tf_edge output);
/* Fails the import, unless `status` is RN_OK. */
void rn_tf_reject(rn_tf_instance *instance, const rn_tf_node *node, rn_status status);
/* Increments the importer's depth, which the caller must decrement. Gives false after a failure. */
bool rn_tf_descend(rn_tf_instance *instance, const rn_tf_node *node);
/* Allocates memory that lasts until the import ends. Gives NULL after a failure. */
void *rn_tf_allocate(rn_tf_instance *instance, size_t count, size_t item_size);

/* ---- terms.c ---- */

/* The AttrValue, with any placeholder filled in; empty if there is none. */
rn_message rn_tf_attribute_of(const rn_tf_instance *instance, const rn_tf_node *node,
                              const char *name);
/* That field of one of the node's attributes. */
rn_message rn_tf_field(const rn_tf_call *c, const char *name, uint32_t number);
/* An integer, a flag or a dtype's code. */
int64_t rn_tf_number(const rn_tf_call *c, const char *name, int64_t default_value);
/* Gives an attribute as an argument: RN_NONE if it is missing, an empty list or a shape of unknown
 * rank. */
rn_term rn_tf_term(rn_tf_call *c, const char *name);

/* ---- The other files, in the order in which a node meets them ---- */

void rn_tf_enter_placement(rn_tf_call *c);
void rn_tf_leave_placement(rn_tf_call *c);
/* Makes each output depend on the effects. A handle stays one. */
void rn_tf_depend_on(rn_tf_instance *instance, rn_values effects, const rn_value **outputs,
                     size_t count);
/* Gives the value with a dependency on the checks among the control inputs of `node`. */
const rn_value *rn_tf_after_controls(rn_tf_instance *instance, const rn_tf_node *node,
                                     const rn_value *value);
void rn_tf_add_control_dependencies(rn_tf_instance *instance, const rn_tf_node *node,
                                    const rn_value **outputs, size_t count);
/* Makes a node that depends on a Switch, but is in no cond, fail when its branch is not taken. */
void rn_tf_guard_outputs(rn_tf_call *c);
/* Does the same for the fetches of an output that has just been named, if that left it alone. */
void rn_tf_guard_fetches(rn_tf_call *c, int port);
/* Counts a node's outputs without building it: those that are read, or more if an attribute gives
 * their number. The count is at least 1. */
int rn_tf_count_outputs(const rn_tf_call *c);
/* Replaces the node's outputs by stand-ins, and clears its failure. */
void rn_tf_use_stand_ins(rn_tf_call *c);
void rn_tf_build_construct(rn_tf_instance *instance, const rn_tf_construct *construct);
rn_status rn_tf_list_nodes(const rn_tf_instance *top);
rn_status rn_tf_guess_outputs(const rn_tf_instance *top);

/* ---- choices.c ---- */

typedef void rn_tf_side_builder(void *context, int side, const rn_value **out);

/* Builds a choice of the branch that `selector` names: 0 or 1 for a bool, and the last for an
 * integer that is out of range. Each branch gives `count` values. */
void rn_tf_choose(rn_graph *graph, const rn_value *selector, int side_count,
                  rn_tf_side_builder *build, void *context, int count, const rn_value **out);

#endif
