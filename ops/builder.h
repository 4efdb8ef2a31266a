/* The interface through which ops are called: by the language, by C and by other ops.
 *
 * A graph is a builder whose calls become nodes. A lowering builder knows every shape, and turns
 * each call into kernels. A builder keeps its first error. After that, every function here does
 * nothing and returns NULL, and NULL values are accepted, so a formula needs no checks. Test
 * b->status before looking inside a value. */
#ifndef RN_OPS_BUILDER_H
#define RN_OPS_BUILDER_H

#include "base/memory.h"
#include "ops/term.h"

typedef struct rn_values {
    const rn_value *const *items;
    int count;
} rn_values;

/* What only a graph can do. An op's `build` and `grad` rules may rely on it. */
typedef struct rn_graph_vtable {
    /* Runs the `build` rule of a call's op, and records which nodes it added. */
    void (*expand)(rn_builder *b, const rn_call *call, const rn_value **out);
    /* Adds a constant from a tensor file. */
    rn_status (*load)(rn_builder *b, const char *path, const char *name, const rn_value **out);
    /* The gradient of `y`, seeded with `dy`, with respect to `x`. It is NULL if there is none. */
    rn_status (*differentiate)(rn_builder *b, const rn_value *y, const rn_value *dy,
                               const rn_value *x, const rn_value **out);
} rn_graph_vtable;

/* What only a builder that lowers ops to kernels can do. An op's `lower` rule may rely on it. What
 * a `desc` points to is in b->arena. */
typedef struct rn_lowering_vtable {
    /* Optional. Computes value->data if that can be done, for a parameter that needs it. */
    rn_status (*evaluate)(rn_builder *b, const rn_value *value);
    /* The rest carry out rn_emit, rn_emit_composite, rn_alias and rn_random_stream. A builder that
     * never runs a composite kernel leaves `composite` NULL. */
    rn_status (*emit)(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                      const rn_type *types, const rn_value **out);
    rn_status (*composite)(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                           const rn_value *lowered);
    rn_status (*alias)(rn_builder *b, const rn_value *value, const rn_shape *shape,
                       const rn_value **out);
    rn_status (*random_stream)(rn_builder *b, int64_t count, const rn_value **out);
} rn_lowering_vtable;

/* What every builder can do. It has exactly one of the two parts above, and the other is NULL. */
typedef struct rn_builder_vtable {
    /* Adds a constant. It takes ownership of the tensor, even if it fails. */
    rn_status (*constant)(rn_builder *b, rn_tensor *tensor, const rn_value **out);
    /* Applies a bound call of an op that has no `build` rule. Its arguments are in b->arena. */
    rn_status (*apply)(rn_builder *b, const rn_call *call, const rn_value **out);
    const rn_graph_vtable *graph;
    const rn_lowering_vtable *lowering;
} rn_builder_vtable;

struct rn_builder {
    const rn_builder_vtable *vtable;
    rn_arena *arena;
    const char *const *dim_names; /* for messages; may be NULL */
    rn_status status;
};

/* Keeps `status` if it is the first failure. Returns true while there has been none. */
bool rn_builder_check(rn_builder *b, rn_status status);

typedef struct rn_results {
    const rn_value **values; /* in b->arena; NULL after a failure */
    int count;
    int listed; /* how many of the first values make one list; 0 if there is none */
} rn_results;

/* Matches terms to parameters by position and keyword, fills in defaults, turns literals into
 * constants and lists that hold tensors into stacks, checks dtypes, and applies the op. */
rn_results rn_apply(rn_builder *b, const rn_op_def *op, const rn_term *terms, size_t count);
const rn_value *rn_apply_first(rn_builder *b, const rn_op_def *op, const rn_term *terms,
                               size_t count);

#define RN_TERMS(...) \
    (const rn_term[]){__VA_ARGS__}, sizeof((const rn_term[]){__VA_ARGS__}) / sizeof(rn_term)
/* RN_CALL(b, reduce_sum, RN_VAL(x), RN_INT(-1)) gives the op's first result. */
#define RN_CALL(b, op, ...) rn_apply_first(b, &rn_op_##op, RN_TERMS(__VA_ARGS__))

static inline rn_values rn_call_values(const rn_call *call, int param) {
    return (rn_values){call->args[param].tensors, call->args[param].tensor_count};
}

/* Allocates a list of values in b->arena, all NULL. */
const rn_value **rn_new_values(rn_builder *b, int count);

/* Passes an argument on to another op, as a tensor if that is how it came. */
rn_term rn_arg_term(const rn_call *call, int param);
/* Makes one tensor of a literal, a value or a list of both. With RN_NO_DTYPE, the term decides the
 * dtype. */
const rn_value *rn_term_to_value(rn_builder *b, const rn_term *term, rn_dtype dtype);
/* Adds a constant with a copy of `data`. */
const rn_value *rn_constant_value(rn_builder *b, rn_dtype dtype, const rn_shape *shape,
                                  const void *data);
/* Adds a constant. It takes ownership of the tensor, even if it fails. */
const rn_value *rn_adopt_tensor(rn_builder *b, rn_tensor *tensor);

/* ---- For `lower` ---- */

/* Emits one kernel. `desc` has its counts, and may point to the stack; its operands are filled in
 * from `inputs` and `types`. If all the outputs are empty, nothing runs. Otherwise no operand may
 * be empty. */
void rn_emit(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
             const rn_type *types, const rn_value **out);
/* For a composite op, which a device may take whole: `lowered` has just been built from simpler
 * kernels, and this one kernel gives the same from `inputs`, which those kernels read too. Once the
 * op is placed, its device runs the one if it supports it, and otherwise the others. */
void rn_emit_composite(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                       const rn_value *lowered);
/* Views the same elements in another shape, at no cost. */
const rn_value *rn_alias(rn_builder *b, const rn_value *value, const rn_shape *shape);
/* The input of an RN_RANDOM kernel. Each run moves the op's stream on by `count`. */
const rn_value *rn_random_stream(rn_builder *b, int64_t count);

/* ---- For builders ---- */

/* Shape inference: the result types of a call, as far as they can be known. It evaluates the
 * numbers that are given as tensors. */
rn_status rn_call_infer(rn_builder *b, const rn_call *call, rn_type *out_types);
/* Infers and lowers a call whose shapes and numbers are all known. */
rn_status rn_call_lower(rn_builder *b, const rn_call *call, const rn_value **out);
/* Copies a call into b->arena, with each tensor replaced by swap(context, tensor, its
 * parameter). */
typedef const rn_value *rn_value_swap(void *context, const rn_value *value, const rn_param *param);
rn_status rn_call_substitute(rn_builder *b, const rn_call *call, rn_value_swap *swap, void *context,
                             rn_call *out);

#endif
