/* Setting up a rehearsal, and finding out how much memory a run needs that does not fit. */
#include "runtime/explain/rehearsal.h"

#include <stdio.h>

#include "devices/meta.h"
#include "runtime/executor/executor.h"

/* It borrows the session's graph, backends and interned texts. */
typedef struct rehearsal {
    rn_device metas[RN_MAX_DEVICES];
    rn_device_set devices;
    rn_options options;
    rn_resources resources;
    rn_cache cache;
    rn_context *context;
    /* The GPUs have no limit, and the session's variables no places yet. It is also silent. */
    bool is_unlimited;
} rehearsal;

/* The host never has a limit. What it needs is reported, as it may not be this machine's. */
static void copy_devices(rehearsal *r, const rn_device_set *real) {
    r->options = *real->options;
    r->devices.options = &r->options;
    r->devices.gpus = real->gpus;
    r->devices.cpu = real->cpu;
    r->devices.count = real->count;
    for (int i = 0; i < real->count; i++) {
        rn_meta_device_init(&r->metas[i], real->items[i]);
        if (i == RN_CPU || r->is_unlimited)
            r->metas[i].memory_limit = UINT64_MAX;
        r->devices.items[i] = &r->metas[i];
        r->devices.speeds[i] = real->speeds[i];
    }
    if (r->is_unlimited) {
        r->options.devices.logger.level = RN_LOG_OFF;
        r->options.devices.dump = NULL;
    }
}

static rn_status copy_variables(rehearsal *r, const rn_state *real) {
    for (size_t i = 0; i < real->variable_count; i++) {
        const rn_variable *from = &real->variables[i];
        rn_variable *to = &r->resources.state.variables[i];
        *to = *from;
        to->current = to->spare = (rn_allocation){0};
        rn_device *device = &r->metas[from->place.device];
        RN_TRY(rn_allocation_reserve(&to->current, device, from->current.bytes));
        RN_TRY(rn_allocation_reserve(&to->spare, device, from->spare.bytes));
    }
    return RN_OK;
}

/* A feed on a GPU is in the way of all else, and shows that the GPU has been started. */
static void count_resident_feeds(rehearsal *r, const rn_run_request *request) {
    for (size_t i = 0; i < request->feed_count; i++) {
        const rn_tensor *feed = request->feeds[i].tensor;
        for (int at = RN_FIRST_GPU; feed && at < r->devices.count; at++) {
            rn_device *gpu = &r->metas[at];
            uint64_t room = gpu->memory_limit - atomic_load(&gpu->memory_used);
            if (gpu->gpu == feed->gpu)
                atomic_fetch_add(&gpu->memory_used,
                                 RN_MIN(rn_shape_size(feed->dtype, &feed->shape), room));
        }
    }
}

static rn_status copy_resources(rehearsal *r, rn_resources *real) {
    rn_resources *own = &r->resources;
    own->graph = real->graph;
    own->devices = &r->devices;
    own->compilations = real->compilations;
    own->has_overflowed = real->has_overflowed;
    RN_TRY(rn_state_fill(&own->state, &own->graph, (rn_seed){.given = true}));
    own->state.collective = real->state.collective;
    for (int i = RN_FIRST_GPU; i < r->devices.count; i++) {
        atomic_store(&own->forgone[i], atomic_load(&real->forgone[i]));
        if (atomic_load(&real->devices->items[i]->memory_used))
            rn_note_start(own, i);
    }
    if (r->is_unlimited)
        return RN_OK;
    atomic_store(&own->variables_forgo, atomic_load(&real->variables_forgo));
    return copy_variables(r, &real->state);
}

/* Lending the texts keeps an obstacle from being logged again by the run. */
static void swap_texts(rn_resources *a, rn_resources *b) {
    rn_map texts = a->texts;
    rn_arena arena = a->text_arena;
    a->texts = b->texts;
    a->text_arena = b->text_arena;
    b->texts = texts;
    b->text_arena = arena;
}

static rn_status perform(rehearsal *r, const rn_explaining *e, rn_report *report,
                         bool *out_is_declined) {
    RN_TRY(copy_resources(r, &e->session->resources));
    count_resident_feeds(r, &e->request);
    r->context = rn_zalloc(sizeof *r->context);
    if (!r->context)
        return rn_out_of_memory();
    r->context->devices = &r->devices;
    r->context->real = e->context;
    rn_run_request request = e->request;
    request.report = report;
    RN_TRY(rn_cache_find_run(&r->cache, r->context, &request));
    rn_run *run = r->context->last_run;
    for (size_t i = 0; i < run->program->slots.count; i++)
        run->slots[i].known = e->known[i];
    RN_TRY(rn_execute(&r->cache, r->context, &request));
    int last = run->program->segment_count - 1;
    *out_is_declined = run->program->segments[last].is_unrolled &&
                       (!run->plans[last] || run->plans[last]->is_declined);
    return rn_report_finish(report, &r->devices);
}

static void release(rehearsal *r) {
    if (r->context && r->context->last_run)
        rn_run_put_back(r->context->last_run);
    rn_context_free(r->context);
    rn_cache_release(&r->cache);
    r->resources.graph = (rn_snapshot){0};
    r->resources.devices = NULL;
    rn_resources_release(&r->resources);
}

static rn_status rehearse(const rn_explaining *e, bool is_unlimited, rn_report **out,
                          bool *out_has_overflowed) {
    rn_resources *real = &e->session->resources;
    rehearsal *r = rn_zalloc(sizeof *r);
    if (!r)
        return rn_out_of_memory();
    r->is_unlimited = is_unlimited;
    r->cache.resources = &r->resources;
    rn_mutex_init(&r->resources.lock);
    rn_state_init(&r->resources.state);
    copy_devices(r, real->devices);
    swap_texts(real, &r->resources);
    bool is_declined = false;
    rn_status status = rn_report_create(real->devices, out);
    if (!status)
        status = perform(r, e, *out, &is_declined);
    swap_texts(real, &r->resources);
    real->compilations = is_unlimited ? real->compilations : r->resources.compilations;
    *out_has_overflowed = r->resources.has_overflowed;
    release(r);
    rn_free(r);
    if (status || is_declined) {
        rn_report_free(*out);
        *out = NULL;
    }
    return status;
}

/* Puts before the error what the run needs on a GPU that is too small for it. */
static void say_what_is_needed(const rn_report *unlimited) {
    for (size_t i = RN_FIRST_GPU; unlimited && i < unlimited->device_count; i++) {
        const rn_memory_info *memory = &unlimited->memory[i];
        if (memory->peak_bytes > memory->limit_bytes)
            rn_prefix_error("the run does not fit %s, as it needs %s of %s", memory->device,
                            rn_bytes_label(memory->peak_bytes).text,
                            rn_bytes_label(memory->limit_bytes).text);
    }
}

/* Loops that overflow a GPU are not unrolled, so only a real run shows what falls back. For a large
 * model it is better to show what was asked for, which does not fit. */
static bool is_too_large_to_try(const rn_report *unlimited) {
    enum { LARGEST_TRIED = 64 << 20 };
    uint64_t bytes = 0;
    for (size_t i = 0; unlimited && i < unlimited->device_count; i++)
        bytes += unlimited->memory[i].peak_bytes;
    return bytes > LARGEST_TRIED;
}

/* Once a GPU has been full, a second rehearsal finds out how large it should have been. */
static rn_status rehearse_both(const rn_explaining *e, rn_report **out) {
    bool has_overflowed = false;
    rn_status status = rehearse(e, false, out, &has_overflowed);
    if (status ? status != RN_OUT_OF_MEMORY : !has_overflowed)
        return status;
    char message[RN_MESSAGE_SIZE];
    snprintf(message, sizeof message, "%s", rn_error_message());
    rn_report *unlimited = NULL;
    rn_status second = rehearse(e, true, &unlimited, &has_overflowed);
    if (status) {
        rn_set_error("%s", message);
        say_what_is_needed(unlimited);
    }
    if (!status && !*out && is_too_large_to_try(unlimited)) {
        *out = unlimited;
        return RN_OK;
    }
    for (size_t i = RN_FIRST_GPU; *out && unlimited && i < unlimited->device_count; i++)
        (*out)->memory[i].needed_bytes = unlimited->memory[i].peak_bytes;
    rn_report_free(unlimited);
    return status ? status : second;
}

rn_status rn_rehearse(const rn_explaining *e, rn_report **out) {
    rn_resources *real = &e->session->resources;
    rn_state_lock(&real->state, false);
    rn_mutex_lock(&real->lock);
    rn_status status = rehearse_both(e, out);
    for (int i = 0; *out && i < real->devices->count; i++) {
        uint64_t *held = &(*out)->memory[i].held_bytes;
        *held = RN_MAX(*held, atomic_load(&real->devices->items[i]->memory_used));
    }
    rn_mutex_unlock(&real->lock);
    rn_state_unlock(&real->state);
    return status;
}
