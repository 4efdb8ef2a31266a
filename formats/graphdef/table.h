/* What each of TensorFlow's ops becomes. */
#ifndef RN_FORMATS_GRAPHDEF_TABLE_H
#define RN_FORMATS_GRAPHDEF_TABLE_H

#include "formats/graphdef/importer.h"

/* Gives the node's outputs. It is called only while there has been no failure. */
typedef void rn_tf_builder(rn_tf_call *c);

struct rn_tf_rule {
    const char *ops;      /* "Add|AddV2" */
    const char *formula;  /* gives the output, or a list of several */
    rn_tf_builder *build; /* if set, runs in place of the formula, which it may evaluate itself */
};

#define RULE(names, result) \
    { .ops = (names), .formula = (result) }
#define BUILT(names, builder) \
    { .ops = (names), .build = rn_tf_build_##builder }
#define BOTH(names, builder, result) \
    { .ops = (names), .formula = (result), .build = rn_tf_build_##builder }

/* Parts of formulas that several tables use. */
#define WINDOWS "reordered(strides), padding()"
#define DILATED_WINDOWS WINDOWS ", dilations=reordered(dilations)"
#define STRIDED_SLICE(x)                                                                    \
    "strided_slice(" x ", x1, x2, x3, begin_mask, end_mask, ellipsis_mask, new_axis_mask, " \
    "shrink_axis_mask)"
#define CONVOLUTION(op) "formatted(" op "(nhwc(x0), x1, " DILATED_WINDOWS "))"

/* The tables other than that of table.c. Each ends with a row of zeros. */
extern const rn_tf_rule rn_tf_family_rules[], rn_tf_resource_rules[];

static inline bool rn_tf_is_built_by(const rn_tf_node *node, rn_tf_builder *build) {
    return node->rule && node->rule->build == build;
}

/* Builds the map from each op's name to its rule. */
rn_status rn_tf_index_rules(rn_map *out);
/* Gives the node's rule, or another if it works on complex tensors; see complex.c. */
const rn_tf_rule *rn_tf_rule_of(const rn_tf_call *c);

/* ---- dialect.c ---- */

/* formats/eval_scope.h describes formulas and the prelude. A GraphDef does not name a node's
 * inputs, so these rows have no signatures. A formula's names are read from the node as they are
 * reached:
 *
 *   x0, x1, ...  an input
 *   inputs       all of them, as a list
 *   any other    the attribute of that name, or else `none`, which takes a parameter's default */
extern const rn_format_dialect rn_tf_dialect;

/* Gives a tensor, a literal, or each item of a list, as the node's next outputs. */
void rn_tf_give_term(rn_tf_call *c, rn_term outputs);
/* Evaluates a formula, and gives its value as the node's next outputs. */
void rn_tf_evaluate(rn_tf_call *c, const char *formula);
/* Runs the rule's builder, or else evaluates its formula. */
void rn_tf_apply_rule(rn_tf_call *c, const rn_tf_rule *rule);
bool rn_tf_is_channels_first(const rn_tf_call *c);

/* ---- signatures.c ---- */

/* Gives the first port of the output that functions call by that name, or -1 if the op has none. */
int rn_tf_output_position(const char *op, const char *output);
/* Gives how many of an op's `count` outputs are results, rather than auxiliary values. */
int rn_tf_main_output_count(const char *op, int count);
/* Gives the name of the attribute, or of the dtype, that types input `*index`. If that is a list,
 * `*index` becomes the input's position in it. */
rn_label rn_tf_input_type(const char *op, int *index);

/* ---- The ops that take more than a formula ---- */

/* sources.c */
rn_tf_builder rn_tf_build_const, rn_tf_build_placeholder, rn_tf_build_default;
/* Reads the type of a placeholder or a variable. */
rn_status rn_tf_declared_type(const rn_tf_call *c, rn_type *out);
/* resources/variables.c; these pass on a handle as they do a tensor */
rn_tf_builder rn_tf_build_forward, rn_tf_build_identities;
const rn_value *rn_tf_forwarded(rn_tf_call *c, int index);
/* expansions.c */
rn_tf_builder rn_tf_build_same_name, rn_tf_build_shapes, rn_tf_build_assert, rn_tf_build_equality,
    rn_tf_build_select, rn_tf_build_split_v, rn_tf_build_array_write;
/* custom.c */
extern const rn_tf_rule rn_tf_custom_rule;
/* cast.c */
rn_tf_builder rn_tf_build_cast;
/* images.c */
rn_tf_builder rn_tf_build_max_pool, rn_tf_build_batch_norm;
/* functions.c and v1_control_flow/constructs.c */
rn_tf_builder rn_tf_build_call, rn_tf_build_if, rn_tf_build_case, rn_tf_build_while,
    rn_tf_build_merge, rn_tf_build_switch;

#endif
