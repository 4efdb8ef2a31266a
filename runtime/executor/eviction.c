/* Bounds the caches by bytes, evicting what was used least recently. Plans share constants, so a
 * plan is weighed by marking: it weighs what it holds and no newer plan does. */
#include "runtime/executor/cache.h"

enum {
    /* So many of the newest programs are kept whatever they weigh, as are a segment's two newest
     * plans. So two that take turns, such as for a prompt and a token, never evict each other. */
    ALWAYS_KEPT = 2,
    /* A varying segment of a recut program seldom meets a shape again, so a long list of its plans
     * would only be searched in vain. */
    MAX_VARYING_PLANS = 8,
    /* What a program's other plans may hold. */
    SPARE_PLAN_BYTES = 8 << 20,
    /* What a session's programs may hold, beyond the forms of the model's weights. Those may be
     * folded, widened, prepacked and uploaded. */
    PROGRAM_BYTES = 64 << 20,
    FORMS_OF_WEIGHTS = 4,
    /* Rough sizes of the structs for a step with its kernel, and for an op. */
    STEP_BYTES = 2048,
    OP_BYTES = 256
};

static size_t weigh_plan(const rn_plan *plan, const rn_segment *segment, uint64_t mark) {
    size_t bytes =
        (plan->step_count + 1) * STEP_BYTES + plan->outcome_count * sizeof *plan->outcomes;
    for (size_t i = 0; !plan->is_declined && i < segment->inputs.count; i++)
        if (plan->inputs[i].contents)
            bytes += rn_shape_bytes(plan->inputs[i].type.dtype, &plan->inputs[i].type.shape);
    for (size_t i = 0; i < plan->constants.count; i++) {
        rn_pooled_constant *pooled = plan->constants.items[i].pooled;
        if (pooled->mark != mark)
            bytes += pooled->own.bytes + rn_constant_derived_bytes(&pooled->constant);
        pooled->mark = mark;
    }
    return bytes;
}

/* ---- Plans ---- */

/* The plan that is about to be compiled will be the newest. It is likely to share with the plan
 * before it whatever all shapes share, so that is left out of the older plans' weight. */
void rn_cache_evict_plans(rn_executable *executable, int index) {
    rn_plan_cache *plans = &executable->plans[index];
    const rn_segment *segment = &executable->program->segments[index];
    if (!plans->newest)
        return;
    uint64_t mark = ++executable->cache->marks;
    weigh_plan(plans->newest, segment, mark);
    executable->spare_bytes -= plans->spare_bytes;
    plans->spare_bytes = 0;
    const bool varies = executable->program->changed_ops && index % 2;
    const int most = varies ? MAX_VARYING_PLANS : RN_MAX_PLANS;
    int kept = 1;
    for (const rn_plan *plan = plans->newest->next; plan && kept < most - 1; plan = plan->next) {
        size_t spare = plans->spare_bytes + weigh_plan(plan, segment, mark);
        if (executable->spare_bytes + spare > SPARE_PLAN_BYTES)
            break;
        plans->spare_bytes = spare;
        kept++;
    }
    executable->spare_bytes += plans->spare_bytes;
    rn_plan_cache_trim(executable->cache->resources, plans, kept);
}

/* ---- Programs ---- */

static size_t weigh_executable(const rn_executable *executable, uint64_t mark) {
    const rn_program *program = executable->program;
    size_t bytes = program->ops.count * OP_BYTES;
    for (int i = 0; i < program->segment_count; i++)
        for (const rn_plan *plan = executable->plans[i].newest; plan; plan = plan->next)
            bytes += weigh_plan(plan, &program->segments[i], mark);
    return bytes;
}

static size_t weigh_run(const rn_run *run) {
    size_t bytes = 0;
    for (size_t i = 0; i < run->slot_count; i++)
        bytes += run->slots[i].own.bytes + run->slots[i].mirror.bytes;
    for (int device = 0; device < run->resources->devices->count; device++)
        bytes += rn_free_lists_bytes(&run->free_lists, device);
    return bytes;
}

static size_t allowance(rn_cache *cache) {
    const rn_snapshot *graph = &cache->resources->graph;
    if (cache->allowance)
        return cache->allowance;
    cache->allowance = PROGRAM_BYTES;
    for (size_t i = 0; i < graph->node_count; i++) {
        const rn_value *value = &graph->nodes[i]->results->value;
        if (graph->nodes[i]->kind == RN_NODE_CONSTANT)
            cache->allowance += FORMS_OF_WEIGHTS * rn_shape_bytes(value->dtype, &value->shape);
    }
    return cache->allowance;
}

/* An idle run's buffers are cheap to make again, so they are counted apart, and freeing them leaves
 * the program. */
void rn_cache_evict_programs(rn_cache *cache) {
    uint64_t mark = ++cache->marks;
    size_t held = 0, buffered = 0;
    int count = 0;
    cache->growth = 0;
    if (cache->executables.count <= ALWAYS_KEPT)
        return;
    for (rn_executable *at = cache->newest, *older; at; at = older) {
        older = at->older;
        bool may_go = ++count > ALWAYS_KEPT;
        held += weigh_executable(at, mark);
        for (rn_run *run = at->idle_runs; run; run = run->next_idle) {
            buffered += weigh_run(run);
            if (may_go && buffered > PROGRAM_BYTES)
                rn_run_free_buffers(run);
        }
        if (may_go && !at->busy_runs && (count > RN_MAX_PROGRAMS || held > allowance(cache)))
            rn_cache_remove(cache, at);
    }
}

/* Weighing every program is slow, so that waits until they may have grown by much. */
void rn_cache_note_growth(rn_executable *executable, int segment) {
    rn_cache *cache = executable->cache;
    cache->growth += weigh_plan(executable->plans[segment].newest,
                                &executable->program->segments[segment], ++cache->marks);
    if (cache->growth > SPARE_PLAN_BYTES)
        rn_cache_evict_programs(cache);
}
