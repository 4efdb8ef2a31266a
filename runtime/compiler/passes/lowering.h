/* The state of the pass `lower`, as lower.c shares it with unroll/. */
#ifndef RN_RUNTIME_COMPILER_PASSES_LOWERING_H
#define RN_RUNTIME_COMPILER_PASSES_LOWERING_H

#include "ops/builder.h"
#include "runtime/compiler/ir.h"

typedef struct rn_lowered_value {
    rn_value value;
    rn_buffer *buffer;
    int index;                           /* among the program's values, once it is bound to one */
    const struct rn_unrolled_list *list; /* the tensor list that it is the handle of, or NULL */
} rn_lowered_value;

typedef struct rn_lowering {
    rn_builder builder;
    rn_ir *ir;
    rn_arena for_op, for_segment; /* for what the IR does not keep */
    int op;                       /* the index of the op being lowered */
    int next_input;               /* of that op */
    rn_seed seed;                 /* of that op, if it draws */
    rn_map values;                /* from the index of a program's value */
    rn_map seen;                  /* steps, by the hash of their work and their device request */
    rn_map unrounded;             /* for half_norms.h, by the number of an f16 buffer */
} rn_lowering;

/* ---- lower.c ---- */

/* Builds the current op's steps, and binds its results. */
typedef rn_status rn_op_lowerer(rn_lowering *l, const rn_program_op *op);
/* The one for an op that has a `lower` rule, and for a constant. */
rn_op_lowerer rn_lower_node;
/* Lowers ir->ops[l->op], which stands for `source`, and moves on to the next. */
rn_status rn_lower_next_op(rn_lowering *l, const rn_program_op *source, rn_op_lowerer *lowerer);
/* The current op's call, on the values that its inputs are bound to. */
rn_status rn_lowered_call(rn_lowering *l, rn_call *out);
/* Binds one of the program's values. It gets its own name, whatever buffer it shares. */
rn_status rn_bind_value(rn_lowering *l, int index, const rn_value *value);
const rn_value *rn_bound_value(const rn_lowering *l, int index);

/* ---- unroll/ ---- */

/* Lowers the ops of an unrolled segment, in the order in which a run would reach them. */
rn_status rn_unroll(rn_lowering *l);
/* Keeps a new step of an unrolled loop out of constant folding, unless its results are small. */
void rn_unroll_limit_folding(const rn_lowering *l, const rn_step *step);
/* If a kernel gathers at one known index, emits a slice in its place and gives true. */
bool rn_unroll_gather(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                      const rn_type *type, const rn_value **out);
/* For the ops on tensor lists. */
rn_op_lowerer rn_lower_list_op;
/* Sets value->data, or refuses a value that only a run can tell. */
rn_status rn_require_known(rn_builder *b, const rn_value *value);

static inline rn_buffer *rn_buffer_of(const rn_value *value) {
    return ((const rn_lowered_value *)value)->buffer;
}

#endif
