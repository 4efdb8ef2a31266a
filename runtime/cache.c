/* The caches of programs and of plans. */
#include "runtime/cache.h"

#include <string.h>

static void drop_plan(rn_planner *planner, rn_plan *plan) {
    if (plan && !--plan->references)
        rn_plan_free(planner, plan);
}

/* Keeps the first `count` plans of a list. */
static void cut_plans(rn_planner *planner, rn_plan **link, int count) {
    for (; *link && count; count--)
        link = &(*link)->next;
    while (*link) {
        rn_plan *plan = *link;
        *link = plan->next;
        drop_plan(planner, plan);
    }
}

rn_status rn_run_switch_plan(rn_planner *planner, rn_workspace *workspace, rn_run *run, int index) {
    const rn_program *program = run->routine->program;
    const rn_segment *segment = &program->segments[index];
    struct rn_plan_list *list = &run->routine->plans[index];
    rn_plan **link = &list->newest;
    while (*link && !rn_plan_suits(*link, segment, run->slots))
        link = &(*link)->next;
    rn_plan *plan = *link;
    if (plan)
        *link = plan->next;
    else {
        RN_TRY(rn_plan_create(planner, workspace, program, segment, run->slots, &plan));
        plan->references = 1;
        rn_plan_log(planner, plan, &list->last_logged);
    }
    plan->next = list->newest;
    list->newest = plan;
    cut_plans(planner, &list->newest, RN_MOST_PLANS);
    RN_TRY(rn_list_reserve(&run->operands.items, &run->operands.capacity,
                           (size_t)plan->most_addresses, sizeof(void *)));
    plan->references++;
    drop_plan(planner, run->plans[index]);
    run->plans[index] = plan;
    return RN_OK;
}

rn_status rn_routine_create(rn_program *program, rn_routine **out) {
    rn_routine *routine = RN_NEW(&program->arena, rn_routine, 1);
    struct rn_plan_list *plans =
        RN_NEW(&program->arena, struct rn_plan_list, program->segment_count);
    if (!routine || !plans) {
        rn_program_free(program);
        return RN_OUT_OF_MEMORY;
    }
    *routine = (rn_routine){.program = program, .plans = plans};
    *out = routine;
    return RN_OK;
}

static void forget_plan(rn_planner *planner, rn_run *run, int segment) {
    drop_plan(planner, run->plans[segment]);
    run->plans[segment] = NULL;
}

/* Frees what a later run can make again. Busy runs keep their own. */
static void empty_routine(rn_planner *planner, rn_routine *routine) {
    const rn_program *program = routine->program;
    for (rn_run *run = routine->idle_runs; run; run = run->next_idle) {
        for (size_t i = 0; i < program->slots.count; i++) {
            rn_block_release(&run->slots[i].own);
            rn_block_release(&run->slots[i].mirror);
            rn_block_release(&run->slots[i].former);
        }
        rn_lists_release(&run->lists);
        rn_lists_release(&run->spare_lists);
        rn_shelves_release(&run->shelves);
        for (int i = 0; i < program->segment_count; i++)
            forget_plan(planner, run, i);
    }
    for (int i = 0; i < program->segment_count; i++)
        cut_plans(planner, &routine->plans[i].newest, 0);
}

void rn_routine_free(rn_planner *planner, rn_routine *routine) {
    if (!routine)
        return;
    empty_routine(planner, routine);
    for (rn_run *run = routine->idle_runs; run; run = run->next_idle)
        rn_free(run->operands.items);
    rn_program_free(routine->program); /* its arena holds the routine and the runs */
}

void rn_run_make_room(rn_planner *planner, rn_run *run, int segment) {
    const rn_map *routines = &planner->cache->routines;
    forget_plan(planner, run, segment);
    rn_shelves_clear(&run->shelves);
    for (size_t i = 0; i < routines->capacity; i++)
        if (routines->entries[i].value)
            empty_routine(planner, routines->entries[i].value);
}

rn_status rn_routine_take_run(const rn_planner *planner, rn_routine *routine, rn_run **out) {
    rn_program *program = routine->program;
    rn_run *run = routine->idle_runs;
    if (run)
        routine->idle_runs = run->next_idle;
    else {
        /* What a run writes shares no cache line with what other runs read. */
        if (!RN_NEW(&program->arena, char, 2 * RN_ALIGNMENT))
            return RN_OUT_OF_MEMORY;
        size_t slot_count = program->slots.count + (size_t)planner->machine->device_count;
        rn_slot *slots = RN_NEW(&program->arena, rn_slot, slot_count);
        rn_plan **plans = RN_NEW(&program->arena, rn_plan *, program->segment_count);
        run = RN_NEW(&program->arena, rn_run, 1);
        rn_held *moving = RN_NEW(&program->arena, rn_held, program->most_moved);
        rn_span *spans =
            RN_NEW(&program->arena, rn_span, program->feed_count + program->fetch_count);
        if (!slots || !plans || !run || !moving || !spans)
            return RN_OUT_OF_MEMORY;
        *run = (rn_run){
            .routine = routine, .slots = slots, .plans = plans, .spans = spans, .moving = moving};
        for (size_t i = 0; i < program->feed_count + program->fetch_count; i++)
            spans[i].slot = i;
        if (program->draws_in_regions) {
            run->drawn = RN_NEW(&program->arena, uint64_t, planner->graph.node_count);
            if (!run->drawn)
                return RN_OUT_OF_MEMORY;
        }
        for (size_t i = 0; i < slot_count; i++)
            slots[i].wanted_device = RN_NO_DEVICE;
    }
    routine->busy_runs++;
    *out = run;
    return RN_OK;
}

void rn_run_put_back(rn_run *run) {
    run->next_idle = run->routine->idle_runs;
    run->routine->idle_runs = run;
    run->routine->busy_runs--;
}

static const char *name_at(const rn_request_names *names, size_t index) {
    return index < names->feed_count ? names->feeds[index].name
                                     : names->fetches[index - names->feed_count].name;
}

static rn_status find_ports(const rn_snapshot *graph, const rn_request_names *names,
                            const rn_port **ports) {
    for (size_t i = 0; i < names->feed_count + names->fetch_count; i++) {
        rn_status status = rn_snapshot_find(graph, name_at(names, i), &ports[i]);
        RN_TRY(rn_annotate(status, i < names->feed_count ? "cannot feed" : "cannot fetch"));
    }
    return RN_OK;
}

static rn_status make_program(const rn_snapshot *graph, const rn_request_names *names,
                              rn_program **out) {
    const rn_port **ports =
        rn_zalloc_array(names->feed_count + names->fetch_count, sizeof(rn_port *));
    rn_status status = ports ? find_ports(graph, names, ports) : rn_out_of_memory();
    if (!status)
        status = rn_program_create(graph, ports, names->feed_count, names->fetch_count,
                                   names->flags, out);
    rn_free(ports);
    return status;
}

static void evict_oldest(rn_planner *planner, rn_cache *cache) {
    rn_routine *oldest = NULL;
    for (size_t i = 0; i < cache->routines.capacity; i++) {
        rn_routine *routine = cache->routines.entries[i].value;
        if (routine && !routine->busy_runs && (!oldest || routine->last_used < oldest->last_used))
            oldest = routine;
    }
    if (oldest)
        rn_map_remove(&cache->routines, &oldest->key, sizeof oldest->key);
    rn_routine_free(planner, oldest);
}

static rn_status add_routine(rn_planner *planner, rn_cache *cache, const rn_request_names *names,
                             rn_routine *routine) {
    rn_arena *arena = &routine->program->arena;
    size_t count = names->feed_count + names->fetch_count;
    routine->names = RN_NEW(arena, const char *, count);
    if (!routine->names)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        routine->names[i] = rn_arena_printf(arena, "%s", name_at(names, i));
        if (!routine->names[i])
            return RN_OUT_OF_MEMORY;
    }
    if (cache->routines.count >= RN_MOST_PROGRAMS)
        evict_oldest(planner, cache);
    return rn_map_put(&cache->routines, &routine->key, sizeof routine->key, routine);
}

rn_status rn_cache_take_run(rn_planner *planner, rn_cache *cache, const rn_request_names *names,
                            rn_run **out) {
    rn_fingerprint key = {.low = names->feed_count};
    rn_fingerprint_add(&key, &names->flags, sizeof names->flags);
    for (size_t i = 0; i < names->feed_count + names->fetch_count; i++)
        rn_fingerprint_add(&key, name_at(names, i), strlen(name_at(names, i)));
    rn_routine *routine = rn_map_get(&cache->routines, &key, sizeof key);
    if (!routine) {
        rn_program *program;
        RN_TRY(make_program(&planner->graph, names, &program));
        RN_TRY(rn_routine_create(program, &routine));
        routine->key = key;
        rn_status status = add_routine(planner, cache, names, routine);
        if (status)
            rn_routine_free(planner, routine);
        RN_TRY(status);
    }
    routine->last_used = ++cache->clock;
    return rn_routine_take_run(planner, routine, out);
}

void rn_cache_release(rn_planner *planner, rn_cache *cache) {
    for (size_t i = 0; i < cache->routines.capacity; i++)
        rn_routine_free(planner, cache->routines.entries[i].value);
    rn_map_release(&cache->routines);
}
