/* What an op is: its parameters, a shape rule, how it turns into kernels, and its gradient.
 *
 * For example, relu(x @ w + b) is three calls, of the ops matmul, add and relu. With x: f32[n, 784]
 * and w: f32[784, 128], the rn_op_def of matmul is used like this:
 *
 *     params  at load, match x and w to its parameters, which gives an rn_call
 *     infer   at load, gives the shape [n, 128]; when a run feeds 32 rows, gives [32, 128]
 *     lower   for that run's plan, emits an RN_MATMUL kernel descriptor (ops/kernel.h)
 *     grad    if a gradient is asked for, adds the ops that compute it to the graph
 *
 * The ops themselves are in ops/definitions/, and ops/table.h lists them. */
#ifndef RN_OPS_OP_H
#define RN_OPS_OP_H

#include "ops/kernel.h"

typedef struct rn_builder rn_builder;
typedef struct rn_op_def rn_op_def;

/* A tensor as an op's rules see it. Each builder keeps it at the start of a struct of its own. */
struct rn_value {
    rn_dtype dtype;
    /* In a graph: its shape follows from the contents of a value, which a run could feed. */
    bool feeds_may_resize;
    rn_shape shape;
    const char *name; /* for messages; may be NULL */
    const void *data; /* its elements, if they are known yet */
    /* For data that came from a partly known shape: 0 for each element that is known, and otherwise
     * its unknown or named dimension. NULL if all are known. */
    const int64_t *symbols;
};

typedef enum rn_param_kind {
    RN_PARAM_TENSOR,
    RN_PARAM_TENSORS, /* a list of at least one */
    /* These four may be written as a literal, or be a tensor that a run computes or feeds. */
    RN_PARAM_INT,
    RN_PARAM_INTS, /* one integer, or a list of any nesting, flattened */
    RN_PARAM_REAL,
    RN_PARAM_FLAG,
    RN_PARAM_DTYPE,
    RN_PARAM_CHOICE,
    RN_PARAM_STRING
} rn_param_kind;

enum rn_param_flags {
    /* A call's tensors normally share one dtype, which literals take too. This tensor is exempt. */
    RN_OWN_DTYPE = 1,
    /* The rules read this tensor's `data`. */
    RN_NEEDS_DATA = 2,
    /* The op reads only this tensor's shape. */
    RN_SHAPE_ONLY = 4,
    /* The shape rule copes with unknown entries in this argument; see rn_arg_dim. */
    RN_MAY_BE_SYMBOLIC = 8,
    /* The tensor must be a variable. After the run, the call's k-th such variable holds result
     * k. */
    RN_UPDATED = 16,
    /* On an INTS: the argument may also be one of `choices`, as "SAME" is for padding. */
    RN_OR_CHOICE = 32,
    /* On a DTYPE: if given, it is the call's dtype, so literals take it and tensors must have
     * it. */
    RN_SETS_DTYPE = 64,
    /* On a TENSORS with RN_OWN_DTYPE: the items may differ in dtype, and one tensor may be given
     * without a list. */
    RN_LOOSE_LIST = 128,
    /* On a TENSORS: the op's first result is a list, with a tensor for each of these. */
    RN_RESULT_EACH = 256
};

typedef struct rn_param {
    const char *name;
    rn_param_kind kind;
    uint16_t flags;
    uint16_t dtypes; /* for tensors and DTYPE */
    /* The default as users would write it: "-1", "1e-5", "false", "f32", "VALID" (bare), or "none"
     * for a parameter that may be left out. NULL if it is required. */
    const char *default_value;
    const char *choices; /* "VALID|SAME" */
    const char *alias;   /* another keyword for it, where TensorFlow has two */
} rn_param;

/* What a call gives for one parameter. */
typedef struct rn_arg {
    bool given;       /* false for "none" */
    bool is_list;     /* whether an INTS or TENSORS was given as a list */
    int tensor_count; /* also 1 where a tensor stands for a number */
    const rn_value *const *tensors;
    int count; /* the length of `ints` */
    const int64_t *ints;
    const int64_t *symbols; /* as in rn_value */
    int64_t integer;        /* an INT, FLAG or DTYPE, or which CHOICE */
    double real;
    const char *string; /* a STRING, or a CHOICE as it was written */
} rn_arg;

enum { RN_MAX_PARAMS = 16 };

typedef struct rn_call {
    const rn_op_def *op;
    const rn_arg *args; /* one for each parameter, in order */
    rn_dtype dtype;     /* the dtype that the tensors share; RN_NO_DTYPE if there are none */
    int result_count;
} rn_call;

enum rn_op_flags {
    /* The results are rearranged elements of the first parameter, so `symbols` can be moved with
     * them. */
    RN_MOVES_DATA = 1,
    /* The op draws from rn_random_stream, so it is never folded or merged. It has an optional INT
     * parameter "seed". */
    RN_DRAWS = 2,
    /* Only other ops call it; users neither see nor name it. */
    RN_INTERNAL_OP = 4,
    /* The op is an action with no `lower`: the runtime performs it on the host, between two
     * segments. */
    RN_ACTS = 8,
    /* Its result is the handle of a tensor list. */
    RN_GIVES_LIST = 16,
    /* Its shape rule runs whatever is unknown, ranks and the lengths of INTS included. */
    RN_ALWAYS_INFERS = 32,
    /* A program supplied it, and it is the start of an rn_custom_op. */
    RN_CUSTOM_OP = 64
};

typedef struct rn_grad rn_grad; /* these two are in ops/gradient.h */
typedef struct rn_adjoint rn_adjoint;

struct rn_op_def {
    const char *name;
    const char *summary;
    const rn_param *params; /* ended by one with no name; see RN_PARAMS */
    const char *results;    /* "values, indices"; NULL for one result */
    unsigned flags;
    int variant; /* tells apart the ops that share rules: an opcode, say */

    /* Counts the results of an op that gives a list. Its arguments may still be unknown. */
    rn_status (*count_results)(const rn_call *call, int *out_count);
    /* Optional. The default is the DTYPE argument if one is given, and otherwise the call's
     * dtype. */
    rn_dtype (*result_dtype)(const rn_call *call, int index);
    /* The shape rule. It runs at load if all ranks and numbers are known, though dimensions may
     * still be unknown, and again with a run's shapes. Its errors say only what is wrong: the
     * caller adds the op, and the names and types of its tensors. */
    rn_status (*infer)(const rn_call *call, rn_shape *out_shapes);
    /* The lowering. Once all shapes are known, it builds results of these types from kernels or
     * other ops. It is not called if all the results are empty. */
    void (*lower)(rn_builder *b, const rn_call *call, const rn_type *types, const rn_value **out);
    /* An alternative to `infer` and `lower`: the op never becomes a node, but is replaced at once
     * by other ops. Numbers that are known are filled in; ranks and dimensions may be unknown. */
    void (*build)(rn_builder *b, const rn_call *call, const rn_value **out);
    /* Builds the gradient for one float tensor of a call, in any float dtype, or gives NULL if it
     * is zero. Ranks, dimensions and numbers may be unknown. An op without this rule cannot be
     * differentiated. */
    const rn_value *(*grad)(rn_builder *b, const rn_grad *g);
    /* For rn_grad_linear: one for each of the leading parameters that the op is linear in. */
    const rn_adjoint *adjoints;
};

#define RN_PARAMS(...) ((const rn_param[]){__VA_ARGS__, {0}})

/* The tensor of parameter `param`, or NULL if it was left out. */
static inline const rn_value *rn_call_tensor(const rn_call *call, int param) {
    return call->args[param].tensor_count ? call->args[param].tensors[0] : NULL;
}

static inline bool rn_arg_is_symbolic(const rn_arg *arg, int index) {
    return arg->symbols && arg->symbols[index];
}

/* Entry `index` of an INTS, or with index 0 an INT, as a dimension: a symbol if unknown. */
static inline int64_t rn_arg_dim(const rn_arg *arg, int index) {
    return rn_arg_is_symbolic(arg, index) ? arg->symbols[index] : arg->ints[index];
}

static inline bool rn_param_is_tensor(const rn_param *param) {
    return param->kind == RN_PARAM_TENSOR || param->kind == RN_PARAM_TENSORS;
}

/* Whether the rules need the contents of a tensor given for this parameter. */
static inline bool rn_param_needs_data(const rn_param *param) {
    return !rn_param_is_tensor(param) || (param->flags & RN_NEEDS_DATA);
}

static inline int rn_op_param_count(const rn_op_def *op) {
    int count = 0;
    while (op->params[count].name)
        count++;
    return count;
}

#endif
