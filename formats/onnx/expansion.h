/* How an ONNX op is written in terms of runnel's: a signature, and formulas in the .rnl language.
 *
 *     {"Elu(x, alpha=1.0)", .formula = "y = where(x < 0, alpha * expm1(x), x)"}
 *
 * A parameter takes the node's input at its position, or else the attribute of its name, or else
 * its default. So one signature serves the opsets before and after an attribute became an input.
 * A parameter called `inputs` takes all the remaining ones, as a list. `T` is the first input's
 * dtype. The result is `y`, which is a list for several. An attribute that is no parameter is
 * refused, unless call.c lists it as harmless.
 *
 * formats/formulas.h says how formulas differ from a graph's source. As with a builder, the
 * first failure is kept: after it the functions here do nothing, and give zeros. */
#ifndef RN_FORMATS_ONNX_EXPANSION_H
#define RN_FORMATS_ONNX_EXPANSION_H

#include "formats/onnx/model.h"
#include "ops/formula.h"

/* One node while it is expanded. */
typedef struct rn_onnx_call {
    rn_builder *b;
    rn_onnx_node *node;
    int64_t opset;
    rn_worksheet sheet;
    int typed_like[4]; /* for each output of an op that widens, the input whose dtype it gets */
} rn_onnx_call;

typedef void rn_onnx_rule(rn_onnx_call *n);

typedef struct rn_onnx_op {
    const char *signature; /* NULL ends a table */
    rn_onnx_rule *rule;    /* optional, for what depends on the node; it runs first */
    const char *formula;   /* optional */
    int before;            /* the opset from which a later row holds, or 0 */
    /* 16-bit floats are worked on as f32, and a first input that is no float as f64. */
    bool widens;
} rn_onnx_op;

extern const rn_onnx_op rn_onnx_elementwise_ops[], rn_onnx_shape_ops[], rn_onnx_indexing_ops[],
    rn_onnx_reduction_ops[], rn_onnx_window_ops[], rn_onnx_sampling_ops[], rn_onnx_attention_ops[],
    rn_onnx_control_ops[], rn_onnx_recurrent_ops[], rn_onnx_cast_ops[], rn_onnx_random_ops[],
    rn_onnx_normalization_ops[];

/* ---- formulas.c. A formula or an expression is a string constant. ---- */

void rn_onnx_do(rn_onnx_call *n, const char *formula);
void rn_onnx_let(rn_onnx_call *n, const char *name, rn_term term);
rn_term rn_onnx_get(rn_onnx_call *n, const char *expression);
#define rn_onnx_refuse(n, ...) \
    ((void)((n)->b->status || ((n)->b->status = rn_fail(RN_INVALID_ARGUMENT, __VA_ARGS__))))
/* The same, for what ONNX allows and runnel lacks. */
void rn_onnx_lack(rn_onnx_call *n, const char *what);

/* Whether it is not `none`. */
bool rn_onnx_has(rn_onnx_call *n, const char *expression);
/* Whether it is a tensor of one of those dtypes. */
bool rn_onnx_is_of(rn_onnx_call *n, const char *expression, unsigned dtypes);
/* An integer or a flag, which must be a literal. */
int64_t rn_onnx_int(rn_onnx_call *n, const char *expression);
/* Where a string stands in `choices`, such as "sum|mean". */
int rn_onnx_choice(rn_onnx_call *n, const char *expression, const char *choices);
/* NULL for `none`. */
const rn_value *rn_onnx_value_of(rn_onnx_call *n, const char *expression);
/* These two may be RN_UNKNOWN. The length is that of a list, or a tensor's count of elements. */
int rn_onnx_rank(rn_onnx_call *n, const char *expression);
int64_t rn_onnx_length(rn_onnx_call *n, const char *expression);
/* For an op that cannot do without: of the input at that position, as declared if need be. */
int rn_onnx_input_rank(rn_onnx_call *n, int position);
bool rn_onnx_wants(const rn_onnx_call *n, int output);

/* Each binds a name anew. ONNX's number for a dtype becomes the dtype, and `none` becomes T. */
void rn_onnx_as_dtype(rn_onnx_call *n, const char *name);
/* A tensor of one element loses its axes, and one of none becomes `none`. */
void rn_onnx_as_scalar(rn_onnx_call *n, const char *name);
/* A vector gets axes after it, so that it runs along axis 1 of `x`. */
void rn_onnx_as_channels(rn_onnx_call *n, const char *name);
/* Binds `axes` to those of `x` from that one on. */
void rn_onnx_axes_from(rn_onnx_call *n, int64_t first);
/* Move axis `axis` of `x` to the front, and the front axis to there. */
void rn_onnx_axis_to_front(rn_onnx_call *n);
void rn_onnx_axis_from_front(rn_onnx_call *n);

/* ---- repeat.c ---- */

/* A loop. `step` finds its number, from 0, in `t`, and its variables in the list `state`. It binds
 * `state` anew, and `rows` to a list of `row_count` tensors. Afterwards `state` is the last one,
 * and each of `rows` is those of all the steps, stacked. */
typedef struct rn_onnx_loop {
    const char *count; /* of steps: an i64 scalar, or `none` */
    rn_onnx_rule *step;
    int row_count;
    bool is_open; /* it also ends once state[0] is false, and its variables may change shape */
} rn_onnx_loop;

void rn_onnx_repeat(rn_onnx_call *n, const rn_onnx_loop *loop);
/* A list as its tensors. */
rn_values rn_onnx_values(rn_onnx_call *n, const char *expression);

#endif
