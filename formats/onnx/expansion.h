/* How an ONNX op is written in terms of runnel's: a signature, and a formula for its outputs.
 *
 *     {"Elu(x, alpha=1.0)", .formula = "where(x < 0, alpha * expm1(x), x)"}
 *
 * A parameter takes the node's input at its position, or else the attribute of its name, or else
 * its default. So one signature serves the opsets before and after an attribute became an input.
 * A parameter called `inputs` takes all the remaining ones, as a list. An attribute that is no
 * parameter is refused, unless call.c lists it as harmless.
 *
 * A row with only a name, such as {"LSTM"}, stands for the prelude's def of that name, whose header
 * is the signature. In the domain com.microsoft, which reuses some names, the def of "Attention" is
 * contrib_Attention. formats/eval_scope.h describes formulas and the prelude. */
#ifndef RN_FORMATS_ONNX_EXPANSION_H
#define RN_FORMATS_ONNX_EXPANSION_H

#include "formats/onnx/model.h"
#include "formats/onnx/parts.h"
#include "ops/formula.h"

/* One node while it is expanded. As with a builder, the first failure is kept, and after it the
 * functions here do nothing. */
typedef struct rn_onnx_call {
    rn_builder *b;
    rn_onnx_node *node;
    int64_t opset;
    rn_eval_scope scope;
} rn_onnx_call;

typedef struct rn_onnx_op {
    const char *signature; /* NULL ends a table */
    const char *formula;
    rn_term (*build)(rn_onnx_call *n); /* gives the outputs, in place of a formula */
    int before;                        /* the first opset that a later row is for, or 0 */
    /* Halves are computed as f32, and a first input that is no float as f64. Each output is then
     * cast to the dtype of the input that `typed_like` names, or if that is absent of the first. */
    bool widens;
    uint8_t typed_like[3];
    int containers; /* how many of the first inputs may be sequences or optional values */
} rn_onnx_op;

#define RN_ONNX_DECLARE_TABLE(name, domain) extern const rn_onnx_op rn_onnx_##name##_ops[];
RN_ONNX_TABLES(RN_ONNX_DECLARE_TABLE)

/* ---- dialect.c: what `build` functions and builtins ask about their node ---- */

/* The argument for a parameter of the signature. */
rn_term rn_onnx_argument(rn_onnx_call *n, const char *name);
/* The argument as an integer, and as a tensor, which is NULL for `none`. */
int64_t rn_onnx_int(rn_onnx_call *n, const char *name);
const rn_value *rn_onnx_tensor_argument(rn_onnx_call *n, const char *name);

#define rn_onnx_refuse(n, ...) rn_eval_refuse(&(n)->scope, __VA_ARGS__)
/* Fails for what ONNX allows and runnel lacks. */
void rn_onnx_lack(rn_onnx_call *n, const char *what);

/* Whether the node names that output. */
bool rn_onnx_wants(const rn_onnx_call *n, int output);
/* Gives the number of an image's axes after its batch and channels. If the first input's rank is
 * not known at load, the second's is used, or else the second's declared rank. */
int rn_onnx_spatial_rank(rn_onnx_call *n);
/* Whether x is one number that is known at load, and is not a default that a feed may replace. If
 * so, a feed that would change it is refused, because the number has done that. */
bool rn_onnx_assume_number(rn_onnx_call *n, const rn_value *x, const char *done);
/* The dtype for ONNX's number or name of one. */
rn_dtype rn_onnx_dtype(rn_onnx_call *n, rn_term code, const char *name);

/* ---- containers.c ---- */

/* Makes a tensor list stand for a sequence. */
const rn_value *rn_onnx_sequence(rn_onnx_call *n, const rn_value *list, rn_dtype dtype);
/* Gives x as a cond or a loop can pass it on, where it takes the place of `like`. A tensor that
 * takes the place of a tensor stays as it is. */
const rn_value *rn_onnx_to_list(rn_onnx_call *n, const rn_value *x, const rn_value *like);
/* Undoes that, for the parameter or the result that stands for x. */
const rn_value *rn_onnx_from_list(rn_onnx_call *n, const rn_value *packed, const rn_value *x,
                                  const rn_value *like);

/* ---- branches.c ---- */

rn_term rn_onnx_branch(rn_onnx_call *n);

/* ---- Builtins that lie beside the ops that they serve ---- */

rn_term rn_onnx_aligned(const rn_builtin_call *c);
rn_term rn_onnx_reduced_axes(const rn_builtin_call *c);
rn_term rn_onnx_activation(const rn_builtin_call *c);
rn_term rn_onnx_container(const rn_builtin_call *c);
rn_term rn_onnx_contents(const rn_builtin_call *c);
rn_term rn_onnx_scan_body(const rn_builtin_call *c);

#endif
