/* One call of rn_session_run, from its feeds to its fetches. */
#ifndef RN_RUNTIME_EXECUTOR_RUN_H
#define RN_RUNTIME_EXECUTOR_RUN_H

#include "runtime/executor/cache.h"

typedef enum rn_run_mode {
    RN_RUN_REAL,
    RN_RUN_TRIAL, /* give the results, but change no variable or random stream */
    RN_RUN_DRY    /* plan everything, compute as little as that takes, and change nothing */
} rn_run_mode;

typedef struct rn_execution {
    rn_resources *resources;
    rn_context *context;
    rn_run *run;
    const rn_feed *feeds;
    rn_fetch *fetches;
    rn_report *report; /* to add to, or NULL */
    rn_run_mode mode;
    bool is_first_visit; /* with a report: to the action that is being taken */
} rn_execution;

typedef RN_LIST(const rn_port *) rn_port_list;

/* execution.c */
rn_status rn_execute(const rn_execution *e);
/* Brings a slot's contents from a GPU to the host. */
rn_status rn_slot_download(const rn_execution *e, rn_slot *slot);

/* steps.c: walks a plan whose slots are bound. `times`, if not NULL, gets each step's. */
rn_status rn_execute_plan(const rn_execution *e, const rn_plan *plan, rn_step_time *times);

/* feeds.c: checks the feeds, and points their slots at them. */
rn_status rn_bind_feeds(const rn_execution *e);

/* fetches.c: checks the fetches, and notes where each is wanted. */
rn_status rn_begin_fetches(const rn_execution *e);
/* Gives fetch `index`'s slot, which has its type by now, memory to be written. */
rn_status rn_bind_fetch(const rn_execution *e, size_t index);
/* Delivers the results that could not be written in place. */
rn_status rn_finish_fetches(const rn_execution *e);
/* After a failure, frees the tensors that this run made. */
void rn_abandon_fetches(const rn_execution *e);

/* variables.c: places and initialises the program's variables, if that is still to do. */
rn_status rn_ready_variables(const rn_execution *e);
/* The rest are called under the state's lock, and this one to write. It passes over variables that
 * have values. */
rn_status rn_initialize_variables(rn_resources *resources, rn_context *context,
                                  const rn_port_list *variables);
rn_status rn_bind_variables(const rn_execution *e);
void rn_commit_variables(const rn_execution *e);

/* Runs the segments and commits, once the state is locked and the feeds and fetches are bound. */
rn_status rn_execute_segments(const rn_execution *e);

static inline const rn_program *rn_program_of(const rn_execution *e) {
    return e->run->executable->program;
}

static inline bool rn_run_moves_streams(const rn_execution *e) {
    return e->mode == RN_RUN_REAL && !rn_program_of(e)->initializes;
}

/* Sets the slot's `contents`. */
static inline rn_status rn_slot_read(const rn_execution *e, rn_slot *slot) {
    slot->contents = slot->data;
    return slot->device == RN_CPU ? RN_OK : rn_slot_download(e, slot);
}

static inline rn_status rn_check_not_cancelled(const rn_execution *e) {
    if (!atomic_load_explicit(&e->context->is_cancelled, memory_order_relaxed))
        return RN_OK;
    return rn_fail(RN_CANCELLED, "the run was cancelled");
}

/* Points a slot at memory of its own, for its type and on its device. */
static inline rn_status rn_slot_use_own_memory(const rn_execution *e, rn_slot *slot) {
    rn_device *device = e->resources->devices->items[slot->device];
    if (slot->own.device != device) {
        rn_allocation own = slot->own;
        slot->own = slot->former;
        slot->former = own;
    }
    rn_status status = rn_allocation_reserve(&slot->own, device, rn_slot_bytes(slot));
    slot->data = slot->own.memory;
    return status;
}

/* The same for a slot whose last value something else may still hold. */
static inline rn_status rn_slot_use_refcounted(const rn_execution *e, rn_slot *slot) {
    RN_TRY(rn_refcounted_renew(&e->run->free_lists, e->resources->devices, slot->device,
                               rn_slot_bytes(slot), &slot->buffer));
    slot->data = slot->buffer->block.memory;
    return RN_OK;
}

#endif
