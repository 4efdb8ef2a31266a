/* The caches of programs and of plans. */
#include "runtime/executor/cache.h"

#include <string.h>

static void drop_plan(rn_resources *resources, rn_plan *plan) {
    if (plan && !--plan->refcount)
        rn_plan_free(resources, plan);
}

/* Keeps the first `count` plans of a list. */
static void cut_plans(rn_resources *resources, rn_plan **link, int count) {
    for (; *link && count; count--)
        link = &(*link)->next;
    while (*link) {
        rn_plan *plan = *link;
        *link = plan->next;
        drop_plan(resources, plan);
    }
}

rn_status rn_run_switch_plan(rn_resources *resources, rn_context *context, rn_run *run, int index) {
    const rn_program *program = run->executable->program;
    const rn_segment *segment = &program->segments[index];
    struct rn_plan_list *list = &run->executable->plans[index];
    rn_plan **link = &list->newest;
    while (*link && !rn_plan_matches(*link, segment, run->slots))
        link = &(*link)->next;
    rn_plan *plan = *link;
    if (plan)
        *link = plan->next;
    else {
        RN_TRY(rn_plan_create(resources, context, program, segment, run->slots, &plan));
        plan->refcount = 1;
        rn_plan_log(resources, plan, &list->last_logged);
    }
    plan->next = list->newest;
    list->newest = plan;
    cut_plans(resources, &list->newest, RN_MAX_PLANS);
    RN_TRY(rn_list_reserve(&run->operands.items, &run->operands.capacity,
                           (size_t)plan->max_addresses, sizeof(void *)));
    plan->refcount++;
    drop_plan(resources, run->plans[index]);
    run->plans[index] = plan;
    return RN_OK;
}

rn_status rn_executable_create(rn_program *program, rn_executable **out) {
    rn_executable *executable = RN_NEW(&program->arena, rn_executable, 1);
    struct rn_plan_list *plans =
        RN_NEW(&program->arena, struct rn_plan_list, program->segment_count);
    if (!executable || !plans) {
        rn_program_free(program);
        return RN_OUT_OF_MEMORY;
    }
    *executable = (rn_executable){.program = program, .plans = plans};
    *out = executable;
    return RN_OK;
}

static void forget_plan(rn_resources *resources, rn_run *run, int segment) {
    drop_plan(resources, run->plans[segment]);
    run->plans[segment] = NULL;
}

/* Frees what a later run can make again. Busy runs keep their own. */
static void trim_executable(rn_resources *resources, rn_executable *executable) {
    const rn_program *program = executable->program;
    for (rn_run *run = executable->idle_runs; run; run = run->next_idle) {
        for (size_t i = 0; i < program->slots.count; i++) {
            rn_allocation_release(&run->slots[i].own);
            rn_allocation_release(&run->slots[i].mirror);
            rn_allocation_release(&run->slots[i].former);
        }
        rn_lists_release(&run->lists);
        rn_lists_release(&run->spare_lists);
        rn_free_lists_release(&run->free_lists);
        for (int i = 0; i < program->segment_count; i++)
            forget_plan(resources, run, i);
    }
    for (int i = 0; i < program->segment_count; i++)
        cut_plans(resources, &executable->plans[i].newest, 0);
}

void rn_executable_free(rn_resources *resources, rn_executable *executable) {
    if (!executable)
        return;
    trim_executable(resources, executable);
    for (rn_run *run = executable->idle_runs; run; run = run->next_idle)
        rn_free(run->operands.items);
    rn_program_free(executable->program); /* its arena holds the routine and the runs */
}

void rn_run_make_room(rn_resources *resources, rn_run *run, int segment) {
    const rn_map *executables = &resources->cache->executables;
    forget_plan(resources, run, segment);
    rn_free_lists_clear(&run->free_lists);
    for (size_t i = 0; i < executables->capacity; i++)
        if (executables->entries[i].value)
            trim_executable(resources, executables->entries[i].value);
}

rn_status rn_executable_take_run(const rn_resources *resources, rn_executable *executable,
                                 rn_run **out) {
    rn_program *program = executable->program;
    rn_run *run = executable->idle_runs;
    if (run)
        executable->idle_runs = run->next_idle;
    else {
        /* What a run writes shares no cache line with what other runs read. */
        if (!RN_NEW(&program->arena, char, 2 * RN_ALIGNMENT))
            return RN_OUT_OF_MEMORY;
        size_t slot_count = program->slots.count + (size_t)resources->devices->count;
        rn_slot *slots = RN_NEW(&program->arena, rn_slot, slot_count);
        rn_plan **plans = RN_NEW(&program->arena, rn_plan *, program->segment_count);
        run = RN_NEW(&program->arena, rn_run, 1);
        rn_tensor_ref *moving = RN_NEW(&program->arena, rn_tensor_ref, program->max_moved);
        rn_span *spans =
            RN_NEW(&program->arena, rn_span, program->feed_count + program->fetch_count);
        if (!slots || !plans || !run || !moving || !spans)
            return RN_OUT_OF_MEMORY;
        *run = (rn_run){.executable = executable,
                        .slots = slots,
                        .plans = plans,
                        .spans = spans,
                        .moving = moving};
        for (size_t i = 0; i < program->feed_count + program->fetch_count; i++)
            spans[i].slot = i;
        if (program->draws_in_regions) {
            run->drawn = RN_NEW(&program->arena, uint64_t, resources->graph.node_count);
            if (!run->drawn)
                return RN_OUT_OF_MEMORY;
        }
        for (size_t i = 0; i < slot_count; i++)
            slots[i].wanted_device = RN_NO_DEVICE;
    }
    executable->busy_runs++;
    *out = run;
    return RN_OK;
}

void rn_run_put_back(rn_run *run) {
    run->next_idle = run->executable->idle_runs;
    run->executable->idle_runs = run;
    run->executable->busy_runs--;
}

static const char *name_at(const rn_run_request *names, size_t index) {
    return index < names->feed_count ? names->feeds[index].name
                                     : names->fetches[index - names->feed_count].name;
}

static rn_status find_ports(const rn_snapshot *graph, const rn_run_request *names,
                            const rn_port **ports) {
    for (size_t i = 0; i < names->feed_count + names->fetch_count; i++) {
        rn_status status = rn_snapshot_find(graph, name_at(names, i), &ports[i]);
        RN_TRY(rn_annotate(status, i < names->feed_count ? "cannot feed" : "cannot fetch"));
    }
    return RN_OK;
}

static rn_status make_program(const rn_snapshot *graph, const rn_run_request *names,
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

static void evict_oldest(rn_resources *resources, rn_cache *cache) {
    rn_executable *oldest = NULL;
    for (size_t i = 0; i < cache->executables.capacity; i++) {
        rn_executable *executable = cache->executables.entries[i].value;
        if (executable && !executable->busy_runs &&
            (!oldest || executable->last_used < oldest->last_used))
            oldest = executable;
    }
    if (oldest)
        rn_map_remove(&cache->executables, &oldest->key, sizeof oldest->key);
    rn_executable_free(resources, oldest);
}

static rn_status add_executable(rn_resources *resources, rn_cache *cache,
                                const rn_run_request *names, rn_executable *executable) {
    rn_arena *arena = &executable->program->arena;
    size_t count = names->feed_count + names->fetch_count;
    executable->names = RN_NEW(arena, const char *, count);
    if (!executable->names)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        executable->names[i] = rn_arena_printf(arena, "%s", name_at(names, i));
        if (!executable->names[i])
            return RN_OUT_OF_MEMORY;
    }
    if (cache->executables.count >= RN_MAX_PROGRAMS)
        evict_oldest(resources, cache);
    return rn_map_put(&cache->executables, &executable->key, sizeof executable->key, executable);
}

rn_status rn_cache_take_run(rn_resources *resources, rn_cache *cache, const rn_run_request *names,
                            rn_run **out) {
    rn_fingerprint key = {.low = names->feed_count};
    rn_fingerprint_add(&key, &names->flags, sizeof names->flags);
    for (size_t i = 0; i < names->feed_count + names->fetch_count; i++)
        rn_fingerprint_add(&key, name_at(names, i), strlen(name_at(names, i)));
    rn_executable *executable = rn_map_get(&cache->executables, &key, sizeof key);
    if (!executable) {
        rn_program *program;
        RN_TRY(make_program(&resources->graph, names, &program));
        RN_TRY(rn_executable_create(program, &executable));
        executable->key = key;
        rn_status status = add_executable(resources, cache, names, executable);
        if (status)
            rn_executable_free(resources, executable);
        RN_TRY(status);
    }
    executable->last_used = ++cache->clock;
    return rn_executable_take_run(resources, executable, out);
}

void rn_cache_release(rn_resources *resources, rn_cache *cache) {
    for (size_t i = 0; i < cache->executables.capacity; i++)
        rn_executable_free(resources, cache->executables.entries[i].value);
    rn_map_release(&cache->executables);
}
