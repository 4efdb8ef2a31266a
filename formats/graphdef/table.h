/* What each of TensorFlow's ops becomes. */
#ifndef RN_FORMATS_GRAPHDEF_TABLE_H
#define RN_FORMATS_GRAPHDEF_TABLE_H

#include "formats/graphdef/importer.h"

/* Gives the node's outputs. It is called only while there has been no failure. */
typedef void rn_tf_builder(rn_tf_call *c);

struct rn_tf_rule {
    const char *ops;      /* "Add|AddV2" */
    const char *steps;    /* optional: statements that come before the formula */
    const char *formula;  /* of the output, or a tuple of several */
    rn_tf_builder *build; /* if set, runs in place of those two, and may follow the rule itself */
};

/* From an op's name to its rule. */
rn_status rn_tf_index_rules(rn_map *out);

/* Formulas are in the .rnl language: see formats/formulas.h. A name that is not bound is
 * read from the node, and only when it is reached:
 *
 *   x0, x1, ...  an input
 *   inputs       all of them, as a list
 *   any other    the attribute of that name, or else `none`, which takes a parameter's default
 *
 * The functions of helpers.c are called as ops are. */
extern const rn_dialect rn_tf_dialect;

void rn_tf_let(rn_tf_call *c, const char *name, rn_term term);
void rn_tf_do(rn_tf_call *c, const char *statements);
const rn_value *rn_tf_compute(rn_tf_call *c, const char *formula);
/* Gives the formula's results as the node's next outputs. */
void rn_tf_evaluate(rn_tf_call *c, const char *formula);
/* Runs the steps and the formula of the node's rule. */
void rn_tf_follow_rule(rn_tf_call *c);

rn_helper *rn_tf_find_helper(const char *name);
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
/* functions.c and v1_control_flow/constructs.c */
rn_tf_builder rn_tf_build_call, rn_tf_build_if, rn_tf_build_case, rn_tf_build_while,
    rn_tf_build_merge, rn_tf_build_switch;

#endif
