/* The two caches: programs by their feeds and fetches, and each segment's plans by its imports.
 * Both are bounded, and drop what was used longest ago. All of this is under the planning lock. */
#ifndef RN_RUNTIME_EXECUTOR_CACHE_H
#define RN_RUNTIME_EXECUTOR_CACHE_H

#include "runtime/executor/control_flow/lists.h"
#include "runtime/plan.h"

enum { RN_MAX_PROGRAMS = 256, RN_MAX_PLANS = 64 };

/* The names that a caller gives, and the flags that a program may be made for. */
typedef struct rn_run_request {
    const rn_feed *feeds;
    size_t feed_count;
    const rn_fetch *fetches;
    size_t fetch_count;
    rn_fed_flags flags;
} rn_run_request;

typedef struct rn_executable rn_executable;

/* The memory of a feed's or a fetch's tensor. */
typedef struct rn_span {
    int space; /* spans of different spaces never overlap */
    uintptr_t start, end;
    size_t slot;
} rn_span;

/* The state of one run of a program, which later runs reuse. */
typedef struct rn_run {
    rn_executable *executable;
    rn_slot *slots;  /* the program's, and then one for each device's arena */
    rn_plan **plans; /* the last that each segment used */
    RN_LIST(void *) operands;
    rn_span *spans;         /* of the feeds and the fetches, as the last run sorted them */
    bool feeds_are_checked; /* the types that their slots hold */
    bool variables_are_ready;
    struct rn_run *next_idle;

    /* For a program that acts. */
    rn_free_lists free_lists;
    rn_lists lists, spare_lists; /* the second are empty, except during a collection */
    bool lists_are_swapped;
    uint64_t collect_at;   /* a weight of the first */
    rn_tensor_ref *moving; /* room for what one action passes on */
    size_t dry_steps;      /* that the loops of a dry run have taken */
    uint64_t *drawn;       /* by each node so far, where the run moves no stream on; or NULL */
} rn_run;

/* A program with its plans. */
struct rn_executable {
    rn_program *program;
    const char **names; /* of the feeds and then the fetches, as the caller spelt them */
    rn_fingerprint key;
    struct rn_plan_list {
        rn_plan *newest;
        rn_fingerprint last_logged;
    } * plans; /* for each segment */
    rn_run *idle_runs;
    int busy_runs;
    uint64_t last_used;
};

/* Empty when zeroed. */
typedef struct rn_cache {
    rn_map executables;
    uint64_t clock;
} rn_cache;

/* Finds or makes the routine, and gives one of its runs. */
rn_status rn_cache_take_run(rn_resources *resources, rn_cache *cache, const rn_run_request *names,
                            rn_run **out);
void rn_cache_release(rn_resources *resources, rn_cache *cache);

/* A routine outside the cache. It takes the program, also on failure. */
rn_status rn_executable_create(rn_program *program, rn_executable **out);
/* Its runs must all have been put back. */
void rn_executable_free(rn_resources *resources, rn_executable *executable);
rn_status rn_executable_take_run(const rn_resources *resources, rn_executable *executable,
                                 rn_run **out);
void rn_run_put_back(rn_run *run);
/* Finds or makes the plan that suits the run's slots, and sets run->plans[index]. */
rn_status rn_run_switch_plan(rn_resources *resources, rn_context *context, rn_run *run, int index);
/* For a run that is out of memory at that segment: lets go of its plan for it, of the cached plans,
 * and of what idle runs keep. */
void rn_run_make_room(rn_resources *resources, rn_run *run, int segment);

#endif
