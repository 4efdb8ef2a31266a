/* The program cache: what a session has compiled, by the names of the feeds and fetches. Each entry
 * has a plan cache for each of its segments, by input shapes. Both evict the least recently used.
 */
#ifndef RN_RUNTIME_EXECUTOR_CACHE_H
#define RN_RUNTIME_EXECUTOR_CACHE_H

#include "runtime/executor/run.h"

enum { RN_MAX_PROGRAMS = 256, RN_MAX_PLANS = 64 };

/* The plans of one segment, most recently used first. */
typedef struct rn_plan_cache {
    rn_plan *newest;
    rn_fingerprint last_logged;
} rn_plan_cache;

/* Empty when zeroed but for `resources`, whose compile lock guards it. */
typedef struct rn_cache {
    rn_resources *resources;
    rn_map executables;
    uint64_t clock;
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
    uint64_t last_used;
} rn_executable;

/* ---- cache.c ---- */

/* Makes context->last_run a run of the program that the request needs. If it is one already, no
 * lock is taken. */
rn_status rn_cache_find_run(rn_cache *cache, rn_context *context, const rn_run_request *request);
/* For a run that is out of memory at that segment: frees its plan for it, all the cached plans, and
 * the memory of idle runs. Takes the compile lock. */
void rn_cache_make_room(rn_run *run, int segment);
void rn_cache_release(rn_cache *cache);

/* These four are called under the compile lock. The first makes an executable that the cache does
 * not list, and takes the program, also on failure. */
rn_status rn_executable_create(rn_cache *cache, rn_program *program, rn_executable **out);
/* Its runs must all have been put back. */
void rn_executable_free(rn_executable *executable);
rn_status rn_executable_take_run(rn_executable *executable, rn_run **out);
void rn_run_put_back(rn_run *run);

/* ---- plan_cache.c ---- */

/* Makes run->plans[segment] a plan for what the slots hold now, compiling one if need be. If it is
 * one already, no lock is taken. */
rn_status rn_run_find_plan(rn_run *run, int segment);
/* These two are called under the compile lock. */
void rn_run_forget_plan(rn_run *run, int segment);
void rn_plan_cache_trim(rn_resources *resources, rn_plan_cache *plans, int kept);

#endif
