/* A plan: a segment specialised to the types of its imports, as a flat list of prepared steps. It
 * never changes, so any number of runs may walk it at once. */
#ifndef RN_RUNTIME_PLAN_H
#define RN_RUNTIME_PLAN_H

#include "runtime/compiler/ir.h"

/* Where an operand is. A run keeps each device's arena in a slot after the program's own. */
typedef struct rn_address {
    int slot; /* RN_NO_INDEX for a fixed address */
    union {
        size_t offset;
        void *fixed;
    };
} rn_address;

typedef struct rn_plan_step {
    rn_step_kind kind;
    int device;
    rn_kernel *kernel;
    const rn_kernel_desc *desc; /* that it was prepared from; NULL for a chain */
    rn_address *addresses;      /* the operands, and last a kernel's scratch */
    int address_count;
    int outcome; /* the op that its time goes to, or RN_NO_INDEX */
    const rn_node *blame;
    union {
        rn_draw draw;
        rn_operand reduced;
        struct {
            const char *name;
            size_t bytes;
            int from, to;
        } copy;
    };
    double modelled_seconds; /* of a kernel */
} rn_plan_step;

/* When a step began, when its call returned and when its device had finished it. */
typedef struct rn_step_time {
    double start, launched, end;
} rn_step_time;

/* What became of one op. */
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

/* An import as the plan was made for it, or an export as the plan gives it. */
typedef struct rn_plan_value {
    rn_type type;
    int device, wanted_device;
    const void *contents;
} rn_plan_value;

typedef struct rn_plan_constant {
    rn_pooled_constant *pooled;
    bool keeps_data;
} rn_plan_constant;

typedef struct rn_plan {
    rn_arena arena;
    rn_plan_value *inputs, *outputs;
    rn_plan_step *steps;
    size_t step_count;
    int max_addresses;
    size_t arena_bytes[RN_MAX_DEVICES];
    bool uses_device[RN_MAX_DEVICES];
    rn_op_outcome *outcomes;
    size_t outcome_count;
    RN_LIST(rn_plan_constant) constants;

    struct rn_plan *next; /* these two are the cache's */
    int refcount;
} rn_plan;

/* These two are called under the planning lock. A new plan is known to fit: the workspace has its
 * memory. */
rn_status rn_plan_create(rn_resources *resources, rn_context *context, const rn_program *program,
                         const rn_segment *segment, const rn_slot *slots, rn_plan **out);
void rn_plan_free(rn_resources *resources, rn_plan *plan);

/* Whether it was made for slots like these. */
bool rn_plan_matches(const rn_plan *plan, const rn_segment *segment, const rn_slot *slots);

/* notes.c: fills in the plan's notes, and its steps' `note` and `modelled_seconds`. */
rn_status rn_plan_record_outcomes(rn_plan *plan, const rn_ir *ir);
/* "AVX2 matmul, fused into 'y'" */
rn_label rn_op_outcome_kernel_label(const rn_op_outcome *outcome);
/* Logs the obstacles that are new, and each op if the options ask and the devices are not those of
 * `last_logged`, which it updates. */
void rn_plan_log(rn_resources *resources, const rn_plan *plan, rn_fingerprint *last_logged);

#endif
