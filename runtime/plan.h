/* A plan: what the compiler makes of one segment for one set of input shapes. It is a flat list of
 * prepared steps, each with the addresses of its operands. IREE and Vulkan would call it a command
 * buffer. It never changes, so any number of runs may execute it at once. */
#ifndef RN_RUNTIME_PLAN_H
#define RN_RUNTIME_PLAN_H

#include "runtime/program/program.h"
#include "runtime/resources/start_up.h"

typedef enum rn_step_kind {
    RN_STEP_KERNEL,
    RN_STEP_GROUP,     /* several kernels that their device has fused into one */
    RN_STEP_COPY,      /* from operand 0 to operand 1 */
    RN_STEP_RNG_STATE, /* writes {seed, offset} to operand 0, and advances the op's random stream */
    RN_STEP_ALL_REDUCE, /* on the host: operand 1 gets the mean of operand 0 over all the ranks */
    RN_STEP_WAIT        /* until its device has finished */
} rn_step_kind;

/* Where an operand is. A run keeps each device's arena in a slot after the program's own. */
typedef struct rn_address {
    int slot; /* RN_NO_INDEX for a constant, whose address is fixed */
    union {
        size_t offset;
        void *fixed;
    };
} rn_address;

/* After the arenas come the undo logs, of which each segment has one on each device. */
static inline int rn_log_slot(const rn_program *program, const rn_device_set *devices, int segment,
                              int device) {
    return (int)program->slots.count + (segment + 1) * devices->count + device;
}

/* Adjacent steps that their device launches with one call. */
typedef struct rn_plan_sequence {
    rn_kernel *kernel;
    const struct rn_member *members; /* one for each step */
    size_t step_count;
    int address_count; /* of all the steps, whose addresses follow one another */
} rn_plan_sequence;

typedef struct rn_plan_step {
    rn_step_kind kind;
    int device;
    rn_kernel *kernel;
    const rn_plan_sequence *sequence; /* that starts with this step, or NULL */
    const rn_address *addresses;      /* of the operands, and last of a kernel's scratch */
    int address_count;
    int outcome;          /* the op that its time is counted to, or RN_NO_INDEX */
    const rn_node *blame; /* the op that a failure is reported against */
    union {
        rn_draw draw;
        rn_operand reduced;
        size_t undoes; /* of an undo step: the position of the step that it takes back */
        struct {
            const char *name;
            uint64_t bytes;
            int from, to;
        } copy;
    };
} rn_plan_step;

/* What the model says of a step. In a replay, the first step pays for the launch of all. */
typedef struct rn_step_cost {
    rn_cost cost;
    bool is_replayed;
} rn_step_cost;

/* What became of one op, for the log and for reports. */
typedef struct rn_op_outcome {
    const rn_node *node;
    const char *name;
    rn_placement place;
    const char *kernel;
    const char *relation; /* "fused into" and so on, with `related`; or NULL */
    const rn_node *related;
    const rn_program_op *source;
    const char *storage; /* the name under which its first result is copied, or NULL */
} rn_op_outcome;

/* A plan serves only inputs that are just like these. */
typedef struct rn_plan_input {
    rn_type type;
    int device;
    const void *contents; /* if they decide a shape, or else NULL */
} rn_plan_input;

typedef struct rn_plan_output {
    rn_type type;
    int device;
    int wanted_device; /* as the compiler was asked: RN_NO_DEVICE for any */
    bool is_in_place;  /* it is a variable's new value, and is written over the old */
} rn_plan_output;

/* A reference to a constant. Without its data, the plan reads only a prepacked or uploaded form. */
typedef struct rn_plan_constant {
    rn_pooled_constant *pooled;
    bool keeps_data;
    const char *name;
} rn_plan_constant;

/* Memory that the plan touches, for reports. It is live in [first_step, end_step). */
typedef struct rn_plan_buffer {
    const char *name;
    rn_buffer_kind kind;
    int device;
    uint64_t bytes;
    uint64_t owner; /* tells which slot or constant it is; 0 if it lies in the arena */
    size_t first_step, end_step;
} rn_plan_buffer;

typedef struct rn_plan {
    rn_plan_input *inputs;
    rn_plan_output *outputs;
    rn_plan_step *steps;
    rn_step_cost *costs; /* one for each */
    size_t step_count;
    size_t undo_step_count; /* these follow the others, and restore what was updated in place */
    /* It may stop after this many, and leave its GPUs at work: the rest are waits, and the host
     * needs nothing from them. */
    size_t queued_step_count;
    double modelled_seconds; /* of all its kernels and their launches */
    int max_addresses;       /* of any step or sequence */
    uint64_t arena_bytes[RN_MAX_DEVICES], log_bytes[RN_MAX_DEVICES];
    bool uses_device[RN_MAX_DEVICES];
    rn_deferral deferral;
    rn_op_outcome *outcomes;
    size_t outcome_count;
    rn_plan_buffer *buffers;
    size_t buffer_count;
    bool is_declined; /* its segment could not be unrolled for these inputs, and it has no steps */

    uint64_t *shape_hashes; /* of the inputs of each of the segment's ops */

    /* What it owns. */
    rn_arena arena;
    RN_LIST(rn_kernel *) kernels;
    RN_LIST(rn_plan_constant) constants;

    /* These are the cache's, under its lock, and stay last. A duplicate's plan has its own steps,
     * and the rest is its lender's. */
    struct rn_plan *next, *lender;
    int refcount;
} rn_plan;

/* Under the compile lock. Takes a half-built plan, and NULL. */
void rn_plan_free(rn_resources *resources, rn_plan *plan);

/* "AVX2 matmul, fused into 'y'" */
rn_label rn_op_outcome_kernel_label(const rn_op_outcome *outcome);
/* Logs each new cause of a fallback. If the options ask, it also logs every op's device, unless
 * those are the same as in `last_logged`, which it updates. */
void rn_plan_log(rn_resources *resources, const rn_plan *plan, rn_fingerprint *last_logged);

#endif
