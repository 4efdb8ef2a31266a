/* The program cache, and the runs that each of its entries keeps for reuse. */
#include "runtime/executor/cache.h"

#include <string.h>

#include "graph/names.h"

/* ---- Executables and their runs ---- */

rn_status rn_executable_create(rn_cache *cache, rn_program *program, rn_executable **out) {
    rn_executable *executable = RN_NEW(&program->arena, rn_executable, 1);
    rn_plan_cache *plans = RN_NEW(&program->arena, rn_plan_cache, program->segment_count);
    if (!executable || !plans) {
        rn_program_free(program);
        return RN_OUT_OF_MEMORY;
    }
    *executable = (rn_executable){.cache = cache, .program = program, .plans = plans};
    *out = executable;
    return RN_OK;
}

void rn_run_free_buffers(rn_run *run) {
    for (size_t i = 0; i < run->slot_count; i++) {
        rn_allocation_release(&run->slots[i].own);
        rn_allocation_release(&run->slots[i].mirror);
    }
    rn_lists_release(&run->lists);
    rn_lists_release(&run->spare_lists);
    rn_free_lists_release(&run->free_lists);
}

/* Frees what a later run can make again. Runs that are in use keep their own. */
static void trim_executable(rn_executable *executable) {
    const rn_program *program = executable->program;
    for (rn_run *run = executable->idle_runs; run; run = run->next_idle) {
        rn_run_free_buffers(run);
        for (int i = 0; i < program->segment_count; i++)
            rn_run_forget_plan(run, i);
    }
    for (int i = 0; i < program->segment_count; i++)
        rn_plan_cache_trim(executable->cache->resources, &executable->plans[i], 0);
}

void rn_executable_free(rn_executable *executable) {
    if (!executable)
        return;
    trim_executable(executable);
    for (rn_run *run = executable->idle_runs; run; run = run->next_idle)
        rn_aligned_free(run->operands);
    rn_program_free(executable->program); /* its arena holds the executable and the runs */
}

static rn_status create_run(rn_executable *executable, rn_run **out) {
    rn_program *program = executable->program;
    rn_resources *resources = executable->cache->resources;
    rn_arena *arena = &program->arena;
    int logs = program->writes_variables ? program->segment_count : 0;
    size_t slot_count = (size_t)rn_log_slot(program, resources->devices, logs, 0);
    size_t span_count = program->feed_count + program->fetch_count;
    /* Padding avoids false sharing between what this run writes and what other runs read. */
    if (!RN_NEW(arena, char, 2 * RN_ALIGNMENT))
        return RN_OUT_OF_MEMORY;
    rn_run *run = RN_NEW(arena, rn_run, 1);
    if (!run)
        return RN_OUT_OF_MEMORY;
    run->program = program;
    run->resources = resources;
    run->executable = executable;
    run->slots = RN_NEW(arena, rn_slot, slot_count);
    run->slot_count = slot_count;
    run->steps_to_undo = RN_NEW(arena, size_t, logs);
    run->plans = RN_NEW(arena, rn_plan *, program->segment_count);
    run->spans = RN_NEW(arena, rn_span, span_count);
    run->moving = RN_NEW(arena, rn_tensor_ref, program->max_moved);
    if (program->draws_in_regions)
        run->drawn = RN_NEW(arena, uint64_t, resources->graph.node_count);
    if (!run->slots || !run->steps_to_undo || !run->plans || !run->spans || !run->moving ||
        (program->draws_in_regions && !run->drawn))
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < span_count; i++)
        run->spans[i].slot = i;
    for (size_t i = 0; i < slot_count; i++)
        run->slots[i].wanted_device = RN_NO_DEVICE;
    *out = run;
    return RN_OK;
}

rn_status rn_executable_take_run(rn_executable *executable, rn_run **out) {
    rn_run *run = executable->idle_runs;
    if (run)
        executable->idle_runs = run->next_idle;
    else
        RN_TRY(create_run(executable, &run));
    executable->busy_runs++;
    *out = run;
    return RN_OK;
}

void rn_run_put_back(rn_run *run) {
    run->next_idle = run->executable->idle_runs;
    run->executable->idle_runs = run;
    run->executable->busy_runs--;
}

/* ---- The key: names and flags ---- */

static const char *name_at(const rn_run_request *request, size_t index) {
    return index < request->feed_count ? request->feeds[index].name
                                       : request->fetches[index - request->feed_count].name;
}

/* A feed that is one bool, such as `training`, lets a program leave out the branches that it rules
 * out. Each may double the number of programs, so only the first few count. */
static rn_fed_flags read_flags(const rn_run_request *request) {
    enum { MAX_FLAGS = 3 };
    rn_fed_flags flags = 0;
    int found = 0;
    for (size_t i = 0; i < RN_MIN(request->feed_count, RN_FEEDS_WITH_FLAGS) && found < MAX_FLAGS;
         i++) {
        const rn_tensor *tensor = request->feeds[i].tensor;
        if (!tensor || tensor->dtype != RN_BOOL || tensor->shape.rank || tensor->gpu != RN_HOST ||
            tensor->is_meta)
            continue;
        rn_fed_flags flag = *(const uint8_t *)tensor->data ? RN_FED_TRUE : RN_FED_FALSE;
        flags |= flag << 2 * i;
        found++;
    }
    return flags;
}

static bool executable_matches(const rn_executable *executable, const rn_run_request *request,
                               rn_fed_flags flags) {
    const rn_program *program = executable->program;
    if (program->flags != flags || program->feed_count != request->feed_count ||
        program->fetch_count != request->fetch_count)
        return false;
    for (size_t i = 0; i < request->feed_count + request->fetch_count; i++)
        if (strcmp(executable->names[i], name_at(request, i)) != 0)
            return false;
    return true;
}

static rn_fingerprint key_of(const rn_run_request *request, rn_fed_flags flags) {
    rn_fingerprint key = {.low = request->feed_count};
    rn_fingerprint_add(&key, &flags, sizeof flags);
    for (size_t i = 0; i < request->feed_count + request->fetch_count; i++)
        rn_fingerprint_add(&key, name_at(request, i), strlen(name_at(request, i)));
    return key;
}

/* ---- The cache ---- */

static rn_status find_ports(const rn_snapshot *graph, const rn_run_request *request,
                            const rn_port **ports) {
    for (size_t i = 0; i < request->feed_count + request->fetch_count; i++) {
        bool is_feed = i < request->feed_count;
        rn_status status = is_feed
                               ? rn_snapshot_find(graph, name_at(request, i), &ports[i])
                               : rn_names_find_fetch(&graph->names, name_at(request, i), &ports[i]);
        RN_TRY(rn_annotate(status, is_feed ? "cannot feed" : "cannot fetch"));
    }
    return RN_OK;
}

static rn_status create_program(const rn_snapshot *graph, const rn_run_request *request,
                                rn_fed_flags flags, rn_program **out) {
    const rn_port **ports =
        rn_zalloc_array(request->feed_count + request->fetch_count, sizeof(rn_port *));
    rn_status status = ports ? find_ports(graph, request, ports) : rn_out_of_memory();
    if (!status)
        status =
            rn_program_create(graph, ports, request->feed_count, request->fetch_count, flags, out);
    rn_free(ports);
    return status;
}

static void unlink_executable(rn_cache *cache, const rn_executable *executable) {
    *(executable->newer ? &executable->newer->older : &cache->newest) = executable->older;
    if (executable->older)
        executable->older->newer = executable->newer;
}

static void link_as_newest(rn_cache *cache, rn_executable *executable) {
    executable->newer = NULL;
    executable->older = cache->newest;
    if (cache->newest)
        cache->newest->newer = executable;
    cache->newest = executable;
}

void rn_cache_remove(rn_cache *cache, rn_executable *executable) {
    unlink_executable(cache, executable);
    rn_map_remove(&cache->executables, &executable->key, sizeof executable->key);
    rn_executable_free(executable);
}

static rn_status insert(rn_cache *cache, const rn_run_request *request, rn_executable *executable) {
    rn_arena *arena = &executable->program->arena;
    size_t count = request->feed_count + request->fetch_count;
    executable->names = RN_NEW(arena, const char *, count);
    if (!executable->names)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < count; i++) {
        executable->names[i] = rn_arena_printf(arena, "%s", name_at(request, i));
        if (!executable->names[i])
            return RN_OUT_OF_MEMORY;
    }
    RN_TRY(rn_map_put(&cache->executables, &executable->key, sizeof executable->key, executable));
    link_as_newest(cache, executable);
    rn_cache_evict_programs(cache);
    return RN_OK;
}

/* Reports describe a program as it was first cut, whatever has run before. So must a request that
 * only prepares for one, since the two cuts number their slots differently. */
static bool is_wrong_cut(const rn_executable *executable, const rn_run_request *request) {
    bool is_reported = request->report || request->mode == RN_RUN_DRY;
    return is_reported ? executable->program->changed_ops != NULL : executable->is_outgrown;
}

/* With `outgrown`, it finds the new cut of that. */
static rn_status find_executable(rn_cache *cache, const rn_run_request *request, rn_fed_flags flags,
                                 const rn_executable *outgrown, rn_executable **out) {
    const rn_snapshot *graph = &cache->resources->graph;
    rn_fingerprint key = key_of(request, flags);
    rn_fingerprint_add_int(&key, outgrown != NULL);
    rn_executable *executable = rn_map_get(&cache->executables, &key, sizeof key);
    if (!executable) {
        rn_program *program;
        RN_TRY(outgrown
                   ? rn_program_recut(graph, outgrown->program, outgrown->changed_ops, &program)
                   : create_program(graph, request, flags, &program));
        RN_TRY(rn_executable_create(cache, program, &executable));
        executable->key = key;
        rn_status status = insert(cache, request, executable);
        if (status)
            rn_executable_free(executable);
        RN_TRY(status);
    }
    unlink_executable(cache, executable);
    link_as_newest(cache, executable);
    *out = executable;
    return RN_OK;
}

static rn_status take_run(rn_cache *cache, const rn_run_request *request, rn_fed_flags flags,
                          rn_run **out) {
    rn_executable *executable;
    RN_TRY(find_executable(cache, request, flags, NULL, &executable));
    if (is_wrong_cut(executable, request))
        RN_TRY(find_executable(cache, request, flags, executable, &executable));
    return rn_executable_take_run(executable, out);
}

rn_status rn_cache_find_run(rn_cache *cache, rn_context *context, const rn_run_request *request) {
    rn_fed_flags flags = cache->resources->graph.has_control_flow ? read_flags(request) : 0;
    rn_run *last = context->last_run;
    if (last && executable_matches(last->executable, request, flags) &&
        !is_wrong_cut(last->executable, request))
        return RN_OK;
    rn_mutex_lock(&cache->resources->lock);
    if (last)
        rn_run_put_back(last);
    context->last_run = NULL;
    rn_status status = take_run(cache, request, flags, &context->last_run);
    rn_mutex_unlock(&cache->resources->lock);
    return status;
}

void rn_cache_make_room(rn_run *run, int segment) {
    rn_mutex_lock(&run->resources->lock);
    rn_run_forget_plan(run, segment);
    rn_free_lists_clear(&run->free_lists);
    for (rn_executable *at = run->executable->cache->newest; at; at = at->older)
        trim_executable(at);
    rn_mutex_unlock(&run->resources->lock);
}

void rn_cache_release(rn_cache *cache) {
    while (cache->newest)
        rn_cache_remove(cache, cache->newest);
    rn_map_release(&cache->executables);
}
