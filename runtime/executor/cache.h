/* The program cache: what a session has compiled, by the names of the feeds and fetches. Each entry
 * has a plan cache for each of its segments, by input shapes. Both are bounded by bytes. */
#ifndef RN_RUNTIME_EXECUTOR_CACHE_H
#define RN_RUNTIME_EXECUTOR_CACHE_H

#include "runtime/executor/run.h"

/* These bound the time to search and to weigh the caches, where their entries are small. */
enum { RN_MAX_PROGRAMS = 256, RN_MAX_PLANS = 64 };

/* The plans of one segment, most recently used first. */
typedef struct rn_plan_cache {
    rn_plan *newest;
    rn_fingerprint last_logged;
    size_t spare_bytes; /* what only the older plans held, when they were last weighed */
} rn_plan_cache;

/* Empty when zeroed but for `resources`, whose compile lock guards it. */
typedef struct rn_cache {
    rn_resources *resources;
    rn_map executables;
    struct rn_executable *newest; /* the same, from the most recently used */
    /* For eviction.c. */
    uint64_t marks;
    size_t allowance, growth;
} rn_cache;

/* A program with its plans, and the runs of it that are not in use. */
typedef struct rn_executable {
    rn_cache *cache;
    rn_program *program;
    const char **names; /* of the feeds and then the fetches, as the caller spelt them */
    rn_fingerprint key;
    rn_plan_cache *plans; /* one for each segment */
    rn_run *idle_runs;
    int busy_runs;
    struct rn_executable *newer, *older;
    size_t spare_bytes; /* the total of its plan caches' */
    /* For recut.c. Once it is outgrown, runs that make no report go to its new cut, which is
     * another entry of the cache. */
    bool *changed_ops;
    int wasted_compilations;
    atomic_bool is_outgrown;
} rn_executable;

/* ---- cache.c ---- */

/* Makes context->last_run a run of the program that the request needs. If it is one already, no
 * lock is taken. */
rn_status rn_cache_find_run(rn_cache *cache, rn_context *context, const rn_run_request *request);
/* For a run that is out of memory at that segment: frees its plan for it, all the cached plans, and
 * the memory of idle runs. Takes the compile lock. */
void rn_cache_make_room(rn_run *run, int segment);
void rn_cache_release(rn_cache *cache);

/* These are called under the compile lock. The first makes an executable that the cache does
 * not list, and takes the program, also on failure. */
rn_status rn_executable_create(rn_cache *cache, rn_program *program, rn_executable **out);
/* Its runs must all have been put back. */
void rn_executable_free(rn_executable *executable);
rn_status rn_executable_take_run(rn_executable *executable, rn_run **out);
void rn_run_put_back(rn_run *run);
/* Frees the memory that an idle run keeps for its next use. */
void rn_run_free_buffers(rn_run *run);
/* Frees an executable of the cache, whose runs are all idle. */
void rn_cache_remove(rn_cache *cache, rn_executable *executable);

/* ---- eviction.c, under the compile lock ---- */

void rn_cache_evict_programs(rn_cache *cache);
/* These come before a segment is compiled, and after its new plan has become the newest. */
void rn_cache_evict_plans(rn_executable *executable, int index);
void rn_cache_note_growth(rn_executable *executable, int segment);

/* ---- recut.c, under the compile lock ---- */

/* Comes after a segment has been compiled, and its new plan has become the newest. */
rn_status rn_cache_note_shapes(rn_executable *executable, int index);
/* Makes a duplicate's plan from one of its original's, which must be on the CPU, and which it
 * holds. */
rn_status rn_plan_borrow(const rn_program *program, const rn_segment *segment, rn_plan *lender,
                         rn_plan **out);

/* ---- plan_cache.c ---- */

/* Makes run->plans[segment] a plan for what the slots hold now, compiling one if need be. If it is
 * one already, no lock is taken. */
rn_status rn_run_find_plan(rn_run *run, int segment);
/* These two are called under the compile lock. */
void rn_run_forget_plan(rn_run *run, int segment);
void rn_plan_cache_trim(rn_resources *resources, rn_plan_cache *plans, int kept);

#endif
