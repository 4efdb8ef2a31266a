/* TensorFlow's resources: variables, lookup tables, and the asset files that fill tables.
 *
 * runnel has no handles, so the importer follows them at load. The value that stands for a handle
 * is tagged with its resource, and ops that pass a tensor on pass on the tag. A variable that no
 * node assigns is a constant. Any other is put in SSA form: each write makes a new value, and a
 * read gives that of the latest write that TensorFlow would have run before it.
 *
 *   v = VarHandleOp                       var v = ...
 *   a = AssignAddVariableOp(v, x)         a = assign_add(v, x)
 *   y = ReadVariableOp(v, ^a)             y = identity(a)
 *   z = ReadVariableOp(v)                 z = identity(v) */
#ifndef RN_FORMATS_GRAPHDEF_RESOURCES_RESOURCES_H
#define RN_FORMATS_GRAPHDEF_RESOURCES_RESOURCES_H

#include "formats/graphdef/table.h"

/* A tensor of the bundle, as rn_bundle_read takes it. */
typedef struct rn_tf_saved {
    const char *key, *slice;
} rn_tf_saved;

typedef struct rn_tf_write {
    rn_tf_resource *variable;
    const rn_value *value;
    size_t order;
} rn_tf_write;

/* The latest write of each variable among a node and those that it depends on. */
struct rn_tf_history {
    size_t count;
    const rn_tf_write *writes[];
};

enum { RN_TF_KEYS, RN_TF_VALUES, RN_TF_PARTS };

struct rn_tf_resource {
    const char *name;
    /* What it holds when the model has been loaded. A variable has one part, and a table two. */
    rn_tf_saved saved[RN_TF_PARTS];
    const rn_value *initial[RN_TF_PARTS]; /* from the init op, which runs after the restore */
    const char *asset;                    /* or the name of a file in the folder of assets */
    const char *flaw;                     /* why that cannot be known, or NULL */
    const rn_tf_node *declaration;        /* of a table */
    bool is_trainable, is_assigned;
    bool is_reference; /* of TensorFlow 1, which any op may read directly */

    const rn_value *start;     /* what a run reads before any write; NULL until it is built */
    const rn_value *variable;  /* in the graph; NULL for a constant */
    const rn_value *is_set;    /* a second variable, if it starts uninitialised */
    const rn_tf_write *latest; /* that the node being built sees, or NULL */
    const rn_region *region;   /* the one in which it may now be written */
};

/* ---- resources.c ---- */

/* Whether the node makes the handle of a variable or a table. */
bool rn_tf_makes_resource(const rn_tf_node *node);
/* Finds or adds the resource that such a node stands for. */
rn_status rn_tf_find_resource(rn_tf_importer *importer, const rn_tf_node *node,
                              rn_tf_resource **out);
/* Gives NULL for a value that is not a handle, or is NULL. */
rn_tf_resource *rn_tf_resource_of(const rn_tf_importer *importer, const rn_value *handle);
/* Makes a value a handle, unless `resource` is NULL, and gives it. */
const rn_value *rn_tf_tag(rn_tf_importer *importer, const rn_value *value,
                          rn_tf_resource *resource);
/* Makes a handle that is no more than that. */
const rn_value *rn_tf_new_handle(rn_tf_importer *importer, rn_tf_resource *resource);
/* Gives the resource that is input 0 of the node, or fails the node. */
rn_tf_resource *rn_tf_target(rn_tf_call *c);
/* Fails the import for a fault of the bundle or an asset, unless `status` is RN_OK. */
void rn_tf_reject_file(rn_tf_importer *importer, rn_status status);
/* Gives a part of what the resource holds at first, or NULL if nothing has set it. */
const rn_value *rn_tf_initial(rn_tf_instance *instance, rn_tf_resource *resource, int part);
/* Records that a node of the init op failed, in each resource that it takes. */
void rn_tf_spoil_inputs(rn_tf_call *c);

/* ---- assigned.c ---- */

/* Finds the variables that the selected nodes may assign, through calls and control flow. */
rn_status rn_tf_find_assigned(rn_tf_importer *importer);
/* After that, whether the node may assign the variable that it gets as that input. */
bool rn_tf_may_assign(const rn_tf_node *node, int input);

/* ---- variables.c ---- */

rn_tf_builder rn_tf_build_variable, rn_tf_build_is_initialized, rn_tf_build_assign,
    rn_tf_build_assign_add, rn_tf_build_assign_sub, rn_tf_build_update, rn_tf_build_read_and_skip;

bool rn_tf_is_write(const rn_tf_node *node);
/* Gives what the variable now holds, or the value itself if it is not the handle of one. */
const rn_value *rn_tf_read(rn_tf_instance *instance, const rn_value *value);
/* Gives what the variable holds, to compute its next value from. */
const rn_value *rn_tf_read_to_update(rn_tf_call *c, rn_tf_resource *variable);
/* `op` is assign, assign_add or assign_sub. */
void rn_tf_assign(rn_tf_call *c, rn_tf_resource *variable, const rn_op_def *op,
                  const rn_value *operand);

/* ---- history.c ---- */

/* Makes a value the variable's latest. */
void rn_tf_record_write(rn_tf_instance *instance, rn_tf_resource *variable, const rn_value *value);
void rn_tf_forget_writes(rn_tf_importer *importer);
/* These go round the building of a step of the main graph, which is one node or a construct's. */
void rn_tf_recall_writes(rn_tf_instance *instance, rn_tf_nodes step);
void rn_tf_remember_writes(rn_tf_instance *instance, rn_tf_nodes step);
/* Makes the node's outputs depend on the writes that were made for it. */
void rn_tf_await_writes(rn_tf_call *c);

/* The variables that an If, a Case or a While assigns. A region cannot update a variable, so their
 * values are carried through it as further results, and assigned afterwards. */
typedef struct rn_tf_carried {
    rn_tf_resource **variables;
    rn_tf_resource *before; /* a copy of each, from outside */
    const rn_value **values;
    int count;
} rn_tf_carried;

rn_tf_carried rn_tf_carry(rn_tf_call *c);
/* At the start and the end of each region. */
void rn_tf_carry_in(rn_tf_call *c, rn_tf_carried carried, const rn_value *const *values,
                    bool may_assign);
void rn_tf_carry_out(rn_tf_carried carried, const rn_value **out);
/* Call it even after a failure, when `results` is not read. */
void rn_tf_assign_carried(rn_tf_call *c, rn_tf_carried carried, const rn_value *const *results);

/* ---- tables.c and vocabulary.c ---- */

rn_tf_builder rn_tf_build_table, rn_tf_build_table_init, rn_tf_build_table_find,
    rn_tf_build_table_size;

/* Reads the keys and values that an InitializeTableFromTextFile takes from an asset. */
void rn_tf_read_vocabulary(rn_tf_call *c, const rn_dtype *dtypes, const rn_value **out);

#endif
