/* Builds a parsed GraphDef's nodes in a graph.
 *
 * As with a builder, the first failure is kept in b->status, and later calls do nothing. A node
 * that fails is replaced by stand-ins, unless rn_tf_reject has failed the whole import. */
#ifndef RN_FORMATS_GRAPHDEF_IMPORTER_H
#define RN_FORMATS_GRAPHDEF_IMPORTER_H

#include "formats/eval_scope.h"
#include "formats/graphdef/file.h"
#include "graph/control.h"

typedef struct rn_tf_importer {
    rn_tf_file file;
    rn_graph *graph;
    rn_blob *blob;
    rn_syntax_cache formulas;
    int depth;                /* the nesting of the calls and constructs being built */
    bool is_rejected;         /* the failure ends the import, rather than one node */
    RN_LIST(bool) has_effect; /* one for each of the graph's nodes; see dependencies.c */
} rn_tf_importer;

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

/* One node being built. */
typedef struct rn_tf_call {
    rn_tf_instance *instance;
    rn_builder *b;
    rn_tf_node *node;
    rn_import_node import;
    size_t scope_count; /* the number of open scopes before the node's device */
    rn_value_list outputs;
    rn_eval_scope scope;
} rn_tf_call;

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
const rn_value *rn_tf_value(rn_tf_instance *instance, rn_tf_edge edge);
const rn_value *rn_tf_input(rn_tf_call *c, int index);
/* Inputs [first, end). */
rn_values rn_tf_inputs(rn_tf_call *c, int first, int end);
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
/* Gives the value with a dependency on the checks among the control inputs of `node`. */
const rn_value *rn_tf_after_controls(rn_tf_instance *instance, const rn_tf_node *node,
                                     const rn_value *value);
void rn_tf_add_control_dependencies(rn_tf_instance *instance, const rn_tf_node *node,
                                    const rn_value **outputs, size_t count);
/* Makes a node that depends on a Switch, but is in no cond, fail when its branch is not taken. */
void rn_tf_guard_outputs(rn_tf_call *c);
/* Counts a node's outputs without building it: those that are read, or more if an attribute gives
 * their number. The count is at least 1. */
int rn_tf_count_outputs(const rn_tf_call *c);
/* Replaces the node's outputs by stand-ins, and clears its failure. */
void rn_tf_use_stand_ins(rn_tf_call *c);
void rn_tf_build_construct(rn_tf_instance *instance, const rn_tf_construct *construct);
rn_status rn_tf_guess_outputs(const rn_tf_instance *top);

/* ---- choices.c ---- */

typedef void rn_tf_side_builder(void *context, int side, const rn_value **out);

/* Builds a choice of the branch that `selector` names: 0 or 1 for a bool, and the last for an
 * integer that is out of range. Each branch gives `count` values. */
void rn_tf_choose(rn_graph *graph, const rn_value *selector, int side_count,
                  rn_tf_side_builder *build, void *context, int count, const rn_value **out);

#endif
