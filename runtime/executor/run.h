/* The state of one run of a program, and what the executor's files share.
 *
 * The executor is a small virtual machine. Its instructions are the program's actions, and its
 * registers are the slots, each of which holds one tensor. */
#ifndef RN_RUNTIME_EXECUTOR_RUN_H
#define RN_RUNTIME_EXECUTOR_RUN_H

#include "runtime/executor/control_flow/lists.h"
#include "runtime/reports/report.h"
#include "runtime/resources/context.h"

typedef enum rn_run_mode {
    RN_RUN_REAL,
    RN_RUN_READ_ONLY, /* give the results, but change no variable or random stream */
    RN_RUN_DRY        /* compile everything, compute as little as that takes, and change nothing */
} rn_run_mode;

/* What a caller asks for. */
typedef struct rn_run_request {
    const rn_feed *feeds;
    size_t feed_count;
    rn_fetch *fetches;
    size_t fetch_count;
    rn_run_mode mode;
    rn_report *report; /* to add to, or NULL */
    bool takes_meta;   /* a feed or a fetch may be a meta tensor, which the run will not touch */
} rn_run_request;

typedef struct rn_slot {
    rn_type type;
    int device;
    char *data;
    const void *contents; /* the data on the host, once rn_slot_read has been called */
    const void *known;    /* on meta devices, the contents, if they were computed beforehand */
    int wanted_device;    /* of a segment's output; RN_NO_DEVICE leaves it where it is computed */

    rn_allocation own;     /* memory for the `data` of a fetch that cannot use the caller's */
    rn_allocation mirror;  /* memory for `contents` */
    rn_refcounted *buffer; /* memory for a value that segments and actions pass on */

    bool is_staged;   /* a fetch that is computed in `own` and copied, as its tensor is also fed */
    bool is_new;      /* a fetch whose tensor this run made */
    bool is_in_place; /* a variable's new value, which is written over the old */
} rn_slot;

/* The memory of a feed's or a fetch's tensor. */
typedef struct rn_span {
    int space; /* spans in different address spaces never overlap */
    uintptr_t start, end;
    size_t slot;
} rn_span;

_Static_assert(RN_MAX_DEVICES <= 32, "a run has a bit for each device");

/* Later runs of the same program reuse it, with its memory. */
typedef struct rn_run {
    const rn_program *program;
    rn_resources *resources;
    struct rn_executable *executable; /* the program's entry in the cache */
    struct rn_run *next_idle;

    /* These are set for each call. */
    rn_context *context;
    rn_run_request request;
    bool is_first_visit; /* with a report: the current action has not been taken before */

    rn_slot *slots; /* the program's, one for each device's arena, and then the undo logs */
    size_t slot_count;
    rn_plan **plans; /* the last that each segment used */
    void **operands; /* room for the addresses of one launch */
    int operand_capacity;
    rn_span *spans;         /* of the feeds and the fetches, as the last run sorted them */
    bool feeds_are_checked; /* and their slots still hold the types that were checked */
    bool variables_are_ready;
    size_t steps_begun;    /* of the plan that was executed last, with any that failed */
    size_t *steps_to_undo; /* the same for each segment, if the program writes variables */

    /* Work that GPUs have been given, and that the host has not yet waited for. */
    uint32_t busy_devices; /* a bit for each */
    double queued_seconds; /* modelled */
    const rn_plan *last_queued;

    /* For control flow. */
    rn_free_lists free_lists;
    rn_lists lists, spare_lists; /* the second are empty, except during a garbage collection */
    bool lists_are_swapped;
    uint64_t collect_at;   /* the weight of `lists` that starts the next collection */
    rn_tensor_ref *moving; /* room for what one action passes on */
    size_t dry_iterations; /* the iterations that the loops of a dry run have taken */
    uint64_t *drawn;       /* random numbers by each node, in a run that advances no stream */
} rn_run;

/* ---- slots.c ---- */

/* Points a slot at memory of its own, for its type and on its device. */
rn_status rn_slot_use_own_memory(const rn_run *run, rn_slot *slot);
/* The same for a slot whose last value something else may still hold. */
rn_status rn_slot_use_refcounted(rn_run *run, rn_slot *slot);
/* Brings a slot's contents from a GPU to the host. */
rn_status rn_slot_download(rn_run *run, rn_slot *slot);

/* ---- steps.c ---- */

/* Executes a plan whose slots are bound. `times`, if it is not NULL, gets each step's. */
rn_status rn_execute_plan(rn_run *run, const rn_plan *plan, rn_step_time *times);
/* Restores what the plan's first so many steps have updated in place. */
rn_status rn_undo_plan(rn_run *run, const rn_plan *plan, size_t steps_begun);

/* ---- waiting.c ---- */

/* Notes that a plan has been executed without its last waits. */
rn_status rn_run_leave_queued(rn_run *run, const rn_plan *plan);
/* Starts a copy from a GPU, of at least one byte, which a later wait finishes. */
rn_status rn_run_start_copy(rn_run *run, int to_device, void *to, int from_device, const void *from,
                            size_t bytes);
/* Waits for all that is queued. That must come before a plan or a GPU's memory is freed. */
rn_status rn_run_wait(rn_run *run);
/* Waits for one device. `plan` is the last that it was given, or NULL. */
rn_status rn_run_wait_for(rn_run *run, const rn_plan *plan, int device);
/* Leaves every device idle at the end of a run, which so far has had that status. */
rn_status rn_run_finish_work(rn_run *run, rn_status status);

/* ---- feeds.c and fetches.c ---- */

/* Checks the feeds, and points their slots at them. */
rn_status rn_bind_feeds(rn_run *run);
/* Checks the fetches, and notes on which device each is wanted. */
rn_status rn_begin_fetches(rn_run *run);
/* Gives fetch `index`'s slot, which has its type by now, memory to be written. */
rn_status rn_bind_fetch(rn_run *run, size_t index);
/* Delivers the results that could not be written in place. */
rn_status rn_finish_fetches(rn_run *run);
/* After a failure, frees the tensors that this run made. */
void rn_abandon_fetches(rn_run *run);

/* ---- variables.c ---- */

/* Places and initialises the program's variables, if that is still to do. */
rn_status rn_ready_variables(rn_run *run);
/* The rest are called under the state's lock. The first binds the old values. */
void rn_bind_variables(rn_run *run);
/* Binds the slot of a new value, as a plan wants it. */
rn_status rn_bind_update(rn_run *run, size_t index, const rn_plan_output *output);
rn_status rn_bind_undo_logs(rn_run *run, int segment);
/* Commits the updates of a run that has had that status, or takes them back. */
rn_status rn_finish_updates(rn_run *run, rn_status status);

/* ---- executor.c ---- */

/* Runs the program and commits, once the state is locked and the feeds and fetches are bound. */
rn_status rn_execute_program(rn_run *run);

static inline size_t rn_slot_bytes(const rn_slot *slot) {
    return rn_shape_bytes(slot->type.dtype, &slot->type.shape);
}

/* Sets the slot's `contents`. */
static inline rn_status rn_slot_read(rn_run *run, rn_slot *slot) {
    slot->contents = slot->known ? slot->known : slot->data;
    return slot->device == RN_CPU ? RN_OK : rn_slot_download(run, slot);
}

static inline bool rn_run_advances_rng(const rn_run *run) {
    return run->request.mode == RN_RUN_REAL && !run->program->initializes;
}

static inline rn_status rn_check_not_cancelled(const rn_run *run) {
    return rn_check_cancellation(&run->context->cancellation);
}

#endif
