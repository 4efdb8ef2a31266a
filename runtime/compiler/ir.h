/* A segment on its way to becoming a plan: steps that read and write flat buffers.
 *
 * The passes run in the order in which they are declared, under the planning lock. */
#ifndef RN_RUNTIME_COMPILER_IR_H
#define RN_RUNTIME_COMPILER_IR_H

#include "runtime/resources/resources.h"

typedef struct rn_step rn_step;
typedef struct rn_chain rn_chain; /* in slices.h */

typedef struct rn_buffer {
    rn_operand operand;
    const char *name; /* its first, or the first that the user gave it */
    bool is_named_by_user;
    rn_fingerprint id; /* stands for the contents */
    rn_step *producer; /* NULL for an import or a constant as given */
    int slot;          /* where it lives if it is imported or exported, or RN_NO_INDEX */
    int device;
    int readers; /* operands of live steps, and exports */

    bool is_static;             /* it can be worked out while planning */
    bool is_foldable;           /* and that is cheap enough to do for its readers */
    bool is_constant;           /* and so no step will compute it */
    const rn_node *given;       /* the graph's constant that it is, or NULL */
    rn_pooled_constant *pooled; /* once it has entered the pool */
    bool is_table;     /* a small part of it was folded, and other shapes may want other parts */
    int pending_folds; /* operands of the steps that are still to be worked out from it */
    int reader_device; /* of a constant: where it is first read */

    struct rn_buffer *next_copy; /* the same contents on other devices */
    size_t last_reader, offset;  /* in the schedule, and in its device's arena */
} rn_buffer;

typedef enum rn_step_kind {
    RN_STEP_KERNEL,
    RN_STEP_COPY,      /* from operand 0 to operand 1 */
    RN_STEP_RNG_STATE, /* writes {seed, offset} to operand 0, and moves the op's random stream on */
    RN_STEP_ALL_REDUCE, /* on the host: operand 1 gets the mean of operand 0 over the group */
    RN_STEP_WAIT        /* for its device */
} rn_step_kind;

struct rn_step {
    rn_step_kind kind;
    rn_kernel_desc desc; /* the counts are set for every kind */
    rn_buffer **operands;
    rn_draw draw;
    int op;               /* the draft's op that it belongs to, or RN_NO_INDEX */
    const rn_node *blame; /* for a failure: in a fused group, the op that can fault */
    int device;
    bool live;
    bool restores_order; /* a move that a rewrite added, after a kernel that it reordered */
    bool is_cancelled;   /* a move that died with no step doing its work */
    rn_step *whole;      /* one kernel for all of the composite op that it ends, or NULL */
    rn_step *fused_into;
    const rn_chain *chain; /* that it runs, in place of a descriptor; or NULL */
    rn_step *runner;       /* of the chain that it is a link of, or NULL */
    size_t position;       /* in the schedule */
    rn_kernel *kernel;
    size_t scratch_offset;
};

/* One of the segment's ops. */
typedef struct rn_ir_op {
    const rn_program_op *source;
    size_t first_step, end_step;
    rn_buffer *result;              /* the first; NULL for a source that only later segments read */
    const struct rn_ir_op *same_as; /* an earlier op whose work it shares, or NULL */
    rn_placement place;
} rn_ir_op;

typedef RN_LIST(rn_step *) rn_step_list;

typedef struct rn_ir {
    rn_resources *resources;
    rn_context *context;
    const rn_program *program;
    const rn_segment *segment;
    const rn_slot *slots;

    rn_arena arena;
    rn_ir_op *ops; /* one for each of the segment's */
    rn_step_list steps;
    rn_step_list schedule; /* the live steps with their copies and waits, in order */
    rn_buffer **outputs;   /* one for each of the segment's */
    rn_type *output_types;
    RN_LIST(rn_buffer *) held; /* those that have been pooled */

    /* The placer puts work on a GPU only while its estimate of the memory fits the budget. */
    const uint64_t *budgets;
    uint64_t estimates[RN_MAX_DEVICES];
    size_t arena_bytes[RN_MAX_DEVICES];
} rn_ir;

/* lower.c: turns the ops into steps, merging repeats and marking what folds. */
rn_status rn_lower_ops(rn_ir *ir);
/* draft.c: marks the steps that the exports need, and counts readers. */
void rn_eliminate_dead_code(rn_ir *ir);
/* placer.c: gives every op, step and buffer a device. */
rn_status rn_place_ops(rn_ir *ir);
/* composites.c */
rn_status rn_select_composites(rn_ir *ir);
/* rewriting/: cancels transposes, and replaces steps by cheaper ones that round differently. */
rn_status rn_rewrite_kernels(rn_ir *ir);
/* fusion.c: merges elementwise steps with each other, and into products. */
rn_status rn_fuse_kernels(rn_ir *ir);
/* slices.c: joins kernels that pass on large tensors into chains, which go slice by slice. */
rn_status rn_slice_kernels(rn_ir *ir);
/* folding.c: counts, for each buffer, the steps still to be worked out from it. */
void rn_count_pending_folds(rn_ir *ir);
/* schedule.c: lists the live steps, adding copies and waits, and sends exports to their slots. */
rn_status rn_schedule_steps(rn_ir *ir);
/* layout.c: once the kernels are prepared, gives buffers and scratch their places in the arenas. */
rn_status rn_plan_memory(rn_ir *ir);
void rn_ir_release(rn_ir *ir);

/* These give NULL when out of memory. */
rn_buffer *rn_buffer_create(rn_ir *ir, rn_operand operand);
/* With room for its operands, and in no list yet. */
rn_step *rn_step_create(rn_ir *ir, rn_step_kind kind, int op, int input_count, int output_count);

/* The first word of a buffer's id, which keeps the kinds apart. */
typedef enum rn_id_kind {
    RN_ID_CONTENTS,
    RN_ID_NODE,
    RN_ID_SLOT,
    RN_ID_RNG_STATE,
    RN_ID_KERNEL,
    RN_ID_ALL_REDUCE
} rn_id_kind;

rn_fingerprint rn_buffer_id(rn_id_kind kind, size_t number);
/* Stands for what a kernel computes from these inputs. */
rn_fingerprint rn_work_id(const rn_kernel_desc *desc, rn_buffer *const *inputs);
/* Gives a kernel step that has its inputs its outputs, and decides whether they fold. */
rn_status rn_step_add_outputs(rn_ir *ir, rn_step *step, rn_fingerprint work);

static inline size_t rn_buffer_bytes(const rn_buffer *buffer) {
    return (size_t)buffer->operand.count * rn_dtype_size(buffer->operand.dtype);
}

static inline bool rn_buffer_is_in_arena(const rn_buffer *buffer) {
    return buffer->slot == RN_NO_INDEX && !buffer->is_constant;
}

static inline int rn_step_operand_count(const rn_step *step) {
    return step->desc.input_count + step->desc.output_count;
}

static inline rn_buffer *rn_step_output(const rn_step *step) {
    return step->operands[step->desc.input_count];
}

/* folding.c: a constant. `node` is the graph's that holds the data; without one it is copied. */
rn_status rn_buffer_create_constant(rn_ir *ir, rn_operand operand, const void *data,
                                    const rn_node *node, rn_buffer **out);
/* Decides whether a new step will be worked out while planning rather than run. */
void rn_step_decide_folding(const rn_ir *ir, rn_step *step);
/* These two set buffer->pooled, for a static buffer that is not empty. After the first it may have
 * no data: the pool may already hold the packed form that is wanted. */
rn_status rn_buffer_enter_pool(rn_ir *ir, rn_buffer *buffer);
rn_status rn_buffer_evaluate(rn_ir *ir, rn_buffer *buffer);
/* Lets go of a constant that nothing more is to be prepared or worked out from. */
void rn_buffer_release_if_unused(rn_ir *ir, rn_buffer *buffer);

#endif
