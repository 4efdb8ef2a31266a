/* The compiler's intermediate representation (IR): a list of steps that read and write flat
 * buffers. It is in SSA form: one step writes each buffer, before any reads it. `y = relu(x @ w +
 * b)` is lowered to three kernel steps, which the option `dump` prints much like this:
 *
 *     %3 = matmul %0, %1 {m=2, n=2, k=4}
 *     %4 = elementwise %3, %2 { add }
 *     %6 = elementwise %4, %5 { max }
 *
 * A pass removes a step by clearing `live`, so that reports can still say what became of its op.
 * compile.c has the table of passes, and ir_verify.c checks all that this file promises. */
#ifndef RN_RUNTIME_COMPILER_IR_H
#define RN_RUNTIME_COMPILER_IR_H

#include "runtime/compiler/compile.h"

typedef struct rn_step rn_step;

/* What constant folding knows of a buffer. Only passes/fold.c changes it. */
typedef struct rn_fold_state {
    bool is_static;             /* it can be evaluated at compile time */
    bool is_foldable;           /* and that is cheap enough to do for its readers */
    bool is_vast;               /* evaluating it goes through a large constant */
    bool is_table;              /* a small part was folded, and other shapes may want other parts */
    int pending_folds;          /* how many folds that read it are still to be evaluated */
    int pending_reads;          /* how many live steps that read it are still to be prepared */
    const rn_node *given;       /* the graph's constant that it is, or NULL */
    rn_pooled_constant *pooled; /* once it has entered the constant pool */
} rn_fold_state;

/* A flat array. Shapes live in the descriptors that read it, so a reshape is no step at all. */
typedef struct rn_buffer {
    int number;         /* as printed; a pass keeps its own data in arrays with this index */
    rn_operand operand; /* its dtype and length */
    const char *name;   /* the first that the user gave it, or else its first; or NULL */
    bool is_named_by_user;
    rn_fingerprint id; /* a hash of how it is computed, so equal ids mean equal contents */
    rn_step *producer; /* NULL for an input of the segment, or a constant as it was given */
    int readers;       /* operands of live steps, and outputs of the segment */
    int device;

    /* It is a constant, or else at `offset` in a slot or in its device's arena. */
    bool is_constant;
    int slot;
    uint64_t offset;

    rn_fold_state fold;
} rn_buffer;

typedef RN_LIST(rn_step *) rn_step_list;

struct rn_step {
    rn_step_kind kind;
    rn_kernel_desc desc;  /* for any other kind than a kernel, only its two counts are set */
    rn_buffer **operands; /* inputs, and then outputs */
    int op;               /* the index of the op that it was lowered from, or RN_NO_INDEX */
    const rn_node *blame; /* for a failure: among fused ops, the one that can fault */
    int device;
    bool live;

    rn_draw draw;      /* of an RN_STEP_RNG_STATE */
    rn_step **members; /* of an RN_STEP_GROUP */
    int member_count;
    bool is_parallel; /* its members stand side by side, and all keep their outputs */
    rn_step *whole;   /* one kernel for all of the composite op that this step ends, or NULL */

    rn_step *undoes; /* the update in place that it takes back, if a run does not commit */

    /* How it came to be or to die, for reports. */
    bool restores_order; /* a move that a rewrite added after a kernel that it reordered */
    bool is_cancelled;   /* a move that died with no step doing its work */
    rn_step *fused_into;

    int member; /* its index in the group that it was last offered in */

    /* The last passes fill these in. What they point to belongs to the plan. */
    size_t position; /* in the schedule */
    const rn_kernel_desc *prepared_desc;
    rn_kernel *kernel;
    void **constant_addresses; /* for each input that is a constant */
    uint64_t scratch_offset;
    const rn_plan_sequence *sequence; /* that starts with it, or NULL */
};

/* One of the segment's ops, or in an unrolled segment one copy of an op. */
typedef struct rn_ir_op {
    const rn_program_op *source;
    size_t first_step, end_step;
    rn_buffer *result;   /* the first; NULL for a source that only later segments read */
    int same_as;         /* an earlier op with the same work, or RN_NO_INDEX */
    uint64_t shape_hash; /* of its inputs */
    rn_placement place;
} rn_ir_op;

/* How much of the IR has been filled in. */
typedef enum rn_ir_stage {
    RN_IR_LOWERED,
    RN_IR_PLACED,    /* steps and buffers have devices */
    RN_IR_SCHEDULED, /* `schedule` has the steps that run, with their copies and waits */
    RN_IR_PREPARED,  /* those have kernels */
    RN_IR_ALLOCATED  /* buffers and scratch have offsets */
} rn_ir_stage;

typedef struct rn_ir {
    /* What is being compiled, and with what. */
    const rn_program *program;
    const rn_segment *segment;
    const rn_signature *signature;
    rn_resources *resources;
    rn_context *context;
    const rn_device_set *devices;
    const rn_options *options;

    rn_arena arena;
    rn_ir_stage stage;
    rn_ir_op *ops;       /* one for each of the segment's */
    rn_buffer **inputs;  /* likewise */
    rn_buffer **outputs; /* likewise */
    rn_type *output_types;
    rn_step_list steps; /* op by op, the dead ones too */
    rn_step_list schedule;
    size_t undo_step_count; /* at the end of the schedule */
    int buffer_count;
    RN_LIST(rn_buffer *) pooled; /* the buffers that have entered the constant pool */
    uint64_t arena_bytes[RN_MAX_DEVICES];
    rn_plan *plan; /* under construction; it owns the kernels from the moment they are prepared */

    /* The placer puts work on a GPU only while its estimate of the memory fits the budget. If a GPU
     * runs out of memory all the same, the segment is compiled again with a smaller one. */
    const uint64_t *budgets;
    uint64_t estimates[RN_MAX_DEVICES];
    int full_gpu; /* or RN_NO_DEVICE */
} rn_ir;

/* ---- ir.c ---- */

/* These two give NULL when out of memory. A step is live, has room for its operands, and is in no
 * list yet. */
rn_buffer *rn_buffer_create(rn_ir *ir, rn_operand operand);
rn_step *rn_step_create(rn_ir *ir, rn_step_kind kind, int op, int input_count, int output_count);
/* Gives a kernel step that has its inputs its outputs. `work` is its rn_work_id. */
rn_status rn_step_add_outputs(rn_ir *ir, rn_step *step, rn_fingerprint work);
/* Makes a kernel step with one output, for the same op and device as `beside`. `desc` has its input
 * count, and may point to the stack. */
rn_status rn_step_create_beside(rn_ir *ir, const rn_step *beside, rn_kernel_desc desc,
                                rn_buffer *const *inputs, rn_operand output, rn_step **out);
/* Whether the step, which is a map, reads all of that input, each element once and in order. */
bool rn_step_reads_in_order(const rn_step *map, int input);
/* Adds `change` to the readers of each of the step's inputs. */
void rn_step_count_reads(const rn_step *step, int change);
/* Whether the step is a map that could write its output over that input. */
bool rn_step_can_overwrite(const rn_step *step, const rn_buffer *input);
/* Counts the readers of every buffer afresh. */
void rn_ir_count_readers(const rn_ir *ir);
/* Brings each descriptor's `constant_inputs` up to date. The driver does so after every pass. */
void rn_ir_note_constants(const rn_ir *ir);
/* Gives the offset of so many more bytes in the plan's undo log on that device. */
size_t rn_ir_reserve_log(const rn_ir *ir, int device, size_t bytes);
/* Passes `status` on, noting the device if it is a GPU that has run out of memory. */
rn_status rn_ir_check_memory(rn_ir *ir, int device, rn_status status);
void rn_ir_release(rn_ir *ir);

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
/* A hash of what a kernel computes from these inputs: its value number. */
rn_fingerprint rn_work_id(const rn_kernel_desc *desc, rn_buffer *const *inputs);

/* ---- ir_print.c and ir_verify.c ---- */

rn_status rn_ir_print(const rn_ir *ir, rn_text *text);
/* A broken invariant is RN_INTERNAL, with a message that names it. */
rn_status rn_ir_verify(const rn_ir *ir);

/* The steps in the order in which they would run. Skip those that are not live. */
static inline const rn_step_list *rn_ir_order(const rn_ir *ir) {
    return ir->stage >= RN_IR_SCHEDULED ? &ir->schedule : &ir->steps;
}

static inline uint64_t rn_buffer_bytes(const rn_buffer *buffer) {
    return (uint64_t)buffer->operand.count * rn_dtype_size(buffer->operand.dtype);
}

/* For reports: its own name, or else that of the op or the constant that it comes from. */
static inline const char *rn_buffer_label(const rn_buffer *buffer) {
    const rn_node *source = buffer->producer ? buffer->producer->blame : buffer->fold.given;
    return buffer->name ? buffer->name : source ? source->name : "";
}

static inline bool rn_buffer_is_in_arena(const rn_buffer *buffer) {
    return buffer->slot == RN_NO_INDEX && !buffer->is_constant;
}

static inline bool rn_step_is_live_kernel(const rn_step *step) {
    return step && step->live && step->kind == RN_STEP_KERNEL;
}

static inline bool rn_step_is_in_place(const rn_step *step) {
    return rn_step_is_live_kernel(step) && step->desc.family == RN_SCATTER &&
           step->desc.gather.is_in_place;
}

static inline int rn_step_operand_count(const rn_step *step) {
    return step->desc.input_count + step->desc.output_count;
}

static inline rn_buffer *rn_step_output(const rn_step *step) {
    return step->operands[step->desc.input_count];
}

/* Whether the step reads that input in host memory, whatever its own device. */
static inline bool rn_step_reads_on_host(const rn_step *step, int input) {
    return step->kind == RN_STEP_KERNEL && input < 32 &&
           rn_kernel_host_inputs(&step->desc) >> input & 1;
}

#endif
