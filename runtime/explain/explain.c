/* rn_session_explain, which computes as little as it can:
 *
 *   - a run that the session has made before is read off its own plans;
 *   - any other is rehearsed, after computing just the values that decide its shapes and branches;
 *   - only where those lie in a loop or a branch is the run really made, up to its last segment. */
#include "runtime/executor/executor.h"
#include "runtime/explain/rehearsal.h"

typedef struct explanation {
    rn_explaining base;
    const rn_program *program; /* valid until the context runs another */
    rn_arena arena;
    rn_feed *feeds; /* the caller's, but with made-up tensors for those meta ones that are read */
    RN_LIST(rn_tensor *) tensors; /* that it has made */
    RN_LIST(size_t) deciding;     /* slots */
} explanation;

/* ---- Making up feeds ---- */

static rn_status keep(explanation *e, rn_tensor *tensor) {
    rn_status status = RN_PUSH(e->tensors, tensor);
    if (status)
        rn_tensor_free(tensor);
    return status;
}

/* Floats are spread over (0, 1). Integers are 1, which is the likeliest to be valid as an index, a
 * size and a divisor. */
static void fill(rn_tensor *tensor) {
    bool is_float = rn_dtype_in(tensor->dtype, RN_FLOATS);
    for (int64_t i = 0, count = rn_shape_count(&tensor->shape); i < count; i++) {
        rn_scalar spread = {.f = (double)(i * 158 % 255 + 1) / 256};
        rn_scalar_store(tensor->dtype, tensor->data, i, is_float ? spread : (rn_scalar){.u = 1});
    }
}

static rn_status make_up(explanation *e, size_t feed) {
    const rn_tensor *meta = e->feeds[feed].tensor;
    if (!meta || !meta->is_meta)
        return RN_OK;
    rn_tensor *tensor;
    RN_TRY(rn_tensor_alloc(meta->dtype, &meta->shape, &tensor));
    RN_TRY(keep(e, tensor));
    fill(tensor);
    e->feeds[feed].tensor = tensor;
    if (meta->gpu == RN_HOST)
        return RN_OK;
    rn_tensor *moved;
    RN_TRY(rn_tensor_create_on(e->base.session, rn_label_printf("/GPU:%d", meta->gpu).text,
                               meta->dtype, 1, (const int64_t[]){0}, &moved));
    RN_TRY(keep(e, moved));
    e->feeds[feed].tensor = moved;
    return rn_tensor_copy(moved, tensor);
}

static rn_status make_up_value(explanation *e, const rn_program *program, int value) {
    const rn_program_value *found = &program->values.items[value];
    return program->ops.items[found->op].fed ? make_up(e, (size_t)found->slot) : RN_OK;
}

/* Those of which a run of the program would read more than the shape. */
static rn_status make_up_read_feeds(explanation *e, const rn_program *program) {
    for (size_t i = 0; program->has_actions && i < program->feed_count; i++)
        RN_TRY(make_up(e, i));
    for (size_t i = 0; i < program->ops.count; i++)
        for (rn_input_cursor in = rn_op_inputs(&program->ops.items[i]); rn_input_next(&in);)
            if (!(in.param->flags & RN_SHAPE_ONLY))
                RN_TRY(make_up_value(e, program, program->ops.items[i].inputs[in.index]));
    for (const rn_segment *s = program->segments; s < program->segments + program->segment_count;
         s++)
        for (size_t i = 0; i < s->outputs.count; i++)
            RN_TRY(make_up_value(e, program, s->outputs.items[i].value));
    return RN_OK;
}

/* ---- The values that decide shapes and branches ---- */

static rn_status find_deciding_slots(explanation *e) {
    const rn_program *program = e->program;
    int last = program->segment_count - 1;
    bool unrolls = program->segments[last].is_unrolled;
    for (int i = unrolls ? last : 0; i <= last; i++)
        for (size_t j = 0; j < program->segments[i].inputs.count; j++)
            if (program->segments[i].inputs.items[j].needs_data)
                RN_TRY(RN_PUSH(e->deciding, (size_t)program->segments[i].inputs.items[j].slot));
    for (size_t i = 0; !unrolls && i < program->ops.count; i++) {
        const rn_action *action = program->ops.items[i].action;
        if (action && action->kind == RN_ACTION_BRANCH)
            RN_TRY(RN_PUSH(e->deciding, (size_t)action->from[0]));
    }
    return RN_OK;
}

/* A rehearsal can take branches and skip checks, but has no data for the host's other ops. */
static bool can_rehearse(const explanation *e) {
    const rn_program *program = e->program;
    if (program->segments[program->segment_count - 1].is_unrolled)
        return true;
    for (size_t i = 0; i < program->ops.count; i++) {
        const rn_action *action = program->ops.items[i].action;
        if (action && action->kind == RN_ACTION_ENTER_LOOP)
            return false;
        if (action && action->kind == RN_ACTION_HOST_OP && action->host_op != RN_HOST_assert &&
            action->host_op != RN_HOST_check_numerics && action->host_op != RN_HOST_print)
            return false;
    }
    for (size_t i = 0; i < e->deciding.count; i++)
        if (program->slots.items[e->deciding.items[i]].port->node->region)
            return false;
    return true;
}

static const rn_program *program_for(explanation *e, const rn_run_request *request,
                                     rn_status *out_status) {
    *out_status = rn_cache_find_run(&e->base.session->cache, e->base.context, request);
    return *out_status ? NULL : e->base.context->last_run->program;
}

/* Fetches them in one run, which is pruned to what they depend on. */
static rn_status fetch(explanation *e, rn_fetch *fetches, const size_t *slots, size_t count) {
    rn_run_request request = e->base.request;
    request.fetches = fetches;
    request.fetch_count = count;
    request.mode = RN_RUN_READ_ONLY;
    if (e->base.session->resources.state.collective.all_reduce)
        return rn_fail(RN_UNSUPPORTED, "one rank may explain a run alone");
    rn_status status;
    const rn_program *program = program_for(e, &request, &status);
    RN_TRY(status);
    RN_TRY(make_up_read_feeds(e, program));
    RN_TRY(rn_list_reserve(&e->tensors.items, &e->tensors.capacity, e->tensors.count + count,
                           sizeof(rn_tensor *)));
    RN_TRY(rn_execute(&e->base.session->cache, e->base.context, &request));
    for (size_t i = 0; i < count; i++) {
        e->tensors.items[e->tensors.count++] = fetches[i].tensor;
        e->base.known[slots[i]] = fetches[i].tensor->data;
    }
    return RN_OK;
}

/* Feeds on the host are known already. */
static rn_status compute_deciding_values(explanation *e) {
    const rn_program *program = e->program;
    rn_fetch *fetches = RN_NEW(&e->arena, rn_fetch, e->deciding.count);
    e->base.known = RN_NEW(&e->arena, const void *, program->slots.count);
    if (!fetches || !e->base.known)
        return RN_OUT_OF_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < e->deciding.count; i++) {
        size_t slot = e->deciding.items[i];
        const rn_tensor *feed = slot < program->feed_count ? e->feeds[slot].tensor : NULL;
        if (feed && feed->gpu == RN_HOST) {
            RN_TRY(make_up(e, slot));
            continue;
        }
        fetches[count].name = program->slots.items[slot].port->value.name;
        e->deciding.items[count++] = slot;
    }
    return count ? fetch(e, fetches, e->deciding.items, count) : RN_OK;
}

/* ---- The three ways ---- */

static bool serves_the_feeds(const explanation *e, const rn_plan *plan, const rn_segment *segment) {
    const rn_device_set *devices = e->base.session->resources.devices;
    for (size_t i = 0; i < segment->inputs.count; i++) {
        size_t slot = (size_t)segment->inputs.items[i].slot;
        const rn_tensor *feed = slot < e->base.request.feed_count ? e->feeds[slot].tensor : NULL;
        if (feed && (!rn_shape_equal(&feed->shape, &plan->inputs[i].type.shape) ||
                     feed->gpu != devices->items[plan->inputs[i].device]->gpu))
            return false;
    }
    return true;
}

static bool has_run_before(const explanation *e) {
    const rn_run *run = e->base.context->last_run;
    bool has_plans = false;
    for (int i = 0; i < run->program->segment_count; i++) {
        const rn_plan *plan = run->plans[i];
        if (plan && !serves_the_feeds(e, plan, &run->program->segments[i]))
            return false;
        has_plans |= plan != NULL;
    }
    return has_plans;
}

static rn_status explain_by_running(explanation *e, rn_report **out) {
    rn_session *session = e->base.session;
    rn_run_request request = e->base.request;
    rn_status status;
    const rn_program *program = program_for(e, &request, &status);
    RN_TRY(status);
    RN_TRY(make_up_read_feeds(e, program));
    RN_TRY(rn_report_create(session->resources.devices, out));
    request.report = *out;
    RN_TRY(rn_execute(&session->cache, e->base.context, &request));
    return rn_report_finish(*out, session->resources.devices);
}

static rn_status explain(explanation *e, rn_report **out) {
    rn_run_request *request = &e->base.request;
    RN_TRY(rn_check_request(request));
    e->feeds = rn_arena_copy(&e->arena, request->feeds, request->feed_count, sizeof *e->feeds);
    if (!e->feeds)
        return RN_OUT_OF_MEMORY;
    request->feeds = e->feeds;
    /* A feed of one bool may choose the program. */
    for (size_t i = 0; i < request->feed_count; i++)
        if (e->feeds[i].tensor && !e->feeds[i].tensor->shape.rank &&
            e->feeds[i].tensor->gpu == RN_HOST)
            RN_TRY(make_up(e, i));
    rn_status status;
    e->program = program_for(e, request, &status);
    RN_TRY(status);
    RN_TRY(find_deciding_slots(e));
    if (!has_run_before(e) && can_rehearse(e)) {
        /* An assert may fail on made-up feeds, which only a dry run overlooks. */
        status = compute_deciding_values(e);
        if (status == RN_OUT_OF_MEMORY || status == RN_CANCELLED)
            return status;
        if (!status)
            RN_TRY(rn_rehearse(&e->base, out));
    }
    return *out ? RN_OK : explain_by_running(e, out);
}

rn_status rn_session_explain(rn_session *session, const rn_feed *feeds, size_t feed_count,
                             const rn_fetch *fetches, size_t fetch_count, rn_report **report) {
    RN_REQUIRE(report);
    *report = NULL;
    RN_REQUIRE(session);
    /* A dry run writes to no fetch. */
    explanation e = {.base = {.session = session,
                              .request = {.feeds = feeds,
                                          .feed_count = feed_count,
                                          .fetches = (rn_fetch *)fetches,
                                          .fetch_count = fetch_count,
                                          .mode = RN_RUN_DRY,
                                          .takes_meta = true}}};
    RN_TRY(rn_session_enter(session, &e.base.context));
    rn_status status = rn_context_leave(e.base.context, explain(&e, report));
    if (status) {
        rn_report_free(*report);
        *report = NULL;
    }
    for (size_t i = 0; i < e.tensors.count; i++)
        rn_tensor_free(e.tensors.items[i]);
    rn_free(e.tensors.items);
    rn_free(e.deciding.items);
    rn_arena_release(&e.arena);
    return status;
}
