/* What each of TensorFlow's ops becomes. */
#ifndef RN_GRAPH_IMPORT_GRAPHDEF_TABLE_H
#define RN_GRAPH_IMPORT_GRAPHDEF_TABLE_H

#include "graph/import/graphdef/importer.h"

/* Gives the node's outputs. It is called only while there has been no failure. */
typedef void rn_tf_builder(rn_tf_call *c);

struct rn_tf_rule {
    const char *ops; /* "Add|AddV2" */
    const char *formula;
    rn_tf_builder *build; /* if set, runs in place of the formula, and may evaluate it */
};

/* From an op's name to its rule. */
rn_status rn_tf_index_rules(rn_map *out);

/* A formula is a few calls of runnel's ops, written much as in .rnl. Its statements are parted by
 * ';'. One sets a local, as in "a = ...", or else gives outputs of the node.
 *
 *   $0, $-1         an input of the node
 *   $0:, $1:, $0:-1 a list of them
 *   @name, @name|1  an attribute, and its default where that is not the parameter's
 *   a, b, ...       a local
 *   'TEXT', 2, 0.5, true, none, f32, [x, y], + - * / ( )
 *
 * The helpers of helpers.c are called as ops are. */
void rn_tf_evaluate(rn_tf_call *c, const char *formula);
/* The value of its last statement, which is not given as an output. */
const rn_value *rn_tf_compute(rn_tf_call *c, const char *formula);

/* Gets two arguments, of which those not written are RN_NONE. */
typedef rn_term rn_tf_helper(rn_tf_call *c, const rn_term *arguments);
rn_tf_helper *rn_tf_find_helper(const char *name);
bool rn_tf_is_channels_first(const rn_tf_call *c);
/* The shape [-1, 1, ...] of that rank. */
rn_term rn_tf_column(int rank);

/* ---- signatures.c ---- */

/* The first port of the output that has that name in functions; -1 if the op has no such. */
int rn_tf_output_position(const char *op, const char *output);
/* How many of its `count` outputs are results that someone would ask for. */
int rn_tf_main_output_count(const char *op, int count);
/* The attribute or the dtype that input `*index` has. `*index` becomes its place in a list. */
rn_label rn_tf_input_type(const char *op, int *index);

/* ---- The ops that take more than a formula ---- */

/* sources.c */
rn_tf_builder rn_tf_build_const, rn_tf_build_placeholder, rn_tf_build_default, rn_tf_build_variable;
/* expansions.c */
rn_tf_builder rn_tf_build_namesake, rn_tf_build_each, rn_tf_build_assert, rn_tf_build_cast,
    rn_tf_build_equality, rn_tf_build_select, rn_tf_build_split_v, rn_tf_build_top_k;
/* images.c */
rn_tf_builder rn_tf_build_max_pool, rn_tf_build_conv_input_grad, rn_tf_build_batch_norm,
    rn_tf_build_global_batch_norm, rn_tf_build_resize, rn_tf_build_padded_suppression;
/* special.c */
rn_tf_builder rn_tf_build_lgamma, rn_tf_build_digamma, rn_tf_build_erfinv, rn_tf_build_ndtri;
/* lists.c */
rn_tf_builder rn_tf_build_array_write, rn_tf_build_list_concat, rn_tf_build_list_split,
    rn_tf_build_list_pop;
/* functions.c and constructs.c */
rn_tf_builder rn_tf_build_call, rn_tf_build_if, rn_tf_build_case, rn_tf_build_while,
    rn_tf_build_merge, rn_tf_build_switch;

#endif
