/* Recording in a report what a run places, copies and spends. */
#include <string.h>

#include "runtime/reports/report.h"

/* The op that last gave a value of some name. */
typedef struct source {
    size_t id;
    const char *device;
    const char *storage; /* the name under which its result is copied: for a view, another's */
    size_t placement;
} source;

/* A copy between two devices, in the plan that is being added. */
typedef struct crossing {
    rn_fingerprint key;
    size_t index;
    struct crossing *earlier; /* the copy that it carries on, from another GPU to the host */
    bool is_read;
} crossing;

typedef struct adding {
    rn_report *report;
    const rn_plan *plan;
    size_t first; /* the index in the report of the plan's first op */
    rn_arena arena;
    rn_map crossings;
} adding;

static size_t next_id(const rn_report *report) {
    return report->placements.count + report->copies.count;
}

static const source *find_source(const rn_report *report, const char *name) {
    return rn_map_get(&report->sources, name, strlen(name));
}

static rn_step_cost cost_of(const rn_plan *plan, const rn_plan_step *step) {
    return plan->costs[step - plan->steps];
}

/* `time` is NULL where the step is to be modelled. */
static rn_status time_step(rn_report *report, rn_timeline_step step, const rn_step_time *time,
                           double *out_seconds) {
    return time ? rn_timeline_record(&report->timeline, step, *time, out_seconds)
                : rn_timeline_model(&report->timeline, step, out_seconds);
}

/* A profile waits after every step, but the counts are those of an ordinary run. */
static void count_steps(rn_report *report, const rn_plan *plan) {
    rn_timing_info *totals = &report->timeline.timing;
    for (const rn_plan_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->device == RN_CPU)
            continue;
        totals->waits += step->kind == RN_STEP_WAIT;
        totals->launches += step->kernel ? (uint64_t)step->kernel->launches : 0;
    }
}

static rn_status push_copy(rn_report *report, const char *tensor, int from, int to,
                           uint64_t bytes) {
    const source *maker = find_source(report, tensor);
    size_t id = next_id(report);
    RN_TRY(RN_PUSH(report->copies, (rn_copy_info){.tensor = rn_report_keep(report, tensor),
                                                  .from = report->memory[from].device,
                                                  .to = report->memory[to].device,
                                                  .bytes = bytes,
                                                  .id = id,
                                                  .input = maker ? maker->id : RN_NO_ID}));
    return rn_report_status(report);
}

rn_status rn_report_add_copy(rn_report *report, const char *tensor, int from, int to,
                             size_t bytes) {
    RN_TRY(push_copy(report, tensor, from, to, bytes));
    if (!report->timeline.timing.modelled)
        return RN_OK;
    rn_copy_info *copy = &report->copies.items[report->copies.count - 1];
    rn_plan_step step = {.kind = RN_STEP_COPY,
                         .device = rn_copying_device(to, from),
                         .copy = {tensor, bytes, from, to}};
    rn_step_cost cost = {.cost = rn_model_copy(&report->timeline.speeds[step.device], bytes)};
    return time_step(report, (rn_timeline_step){&step, copy->tensor, copy->id, cost}, NULL,
                     &copy->seconds);
}

rn_status rn_report_add_wait(rn_report *report, int device, bool is_event) {
    report->timeline.timing.waits++;
    if (!report->timeline.timing.modelled)
        return RN_OK;
    size_t event_count = report->timeline.events.count;
    rn_plan_step step = {.kind = RN_STEP_WAIT, .device = device};
    double seconds;
    RN_TRY(time_step(report, (rn_timeline_step){.step = &step, .name = "", .id = RN_NO_ID}, NULL,
                     &seconds));
    report->timeline.events.count = event_count + is_event;
    return RN_OK;
}

static rn_status add_source(rn_report *report, const char *name, source value) {
    const char *key = rn_report_keep(report, name);
    source *kept = rn_arena_copy(&report->arena, &value, 1, sizeof value);
    if (!kept)
        return RN_OUT_OF_MEMORY;
    if (!kept->storage)
        kept->storage = key;
    return rn_map_put(&report->sources, key, strlen(key), kept);
}

static rn_status add_outcome(rn_report *report, const rn_op_outcome *outcome) {
    const rn_node *node = outcome->node;
    rn_placement_info info = {
        .name = rn_report_keep(report, outcome->name),
        .op = rn_node_op_name(node),
        .requested = rn_report_keep(report, node->request->text),
        .device = report->memory[outcome->place.device].device,
        .kernel = rn_report_keep(report, rn_op_outcome_kernel_label(outcome).text),
        .reason = rn_report_keep(report, outcome->place.reason),
        .id = next_id(report),
        .location = node->location ? rn_report_keep(report, node->location) : ""};
    RN_TRY(RN_PUSH(report->placements, info));
    source first = {info.id, info.device,
                    outcome->storage ? rn_report_keep(report, outcome->storage) : NULL,
                    report->placements.count - 1};
    if (outcome->source && outcome->source->fed)
        return add_source(report, outcome->name, first);
    for (int i = 0; i < node->result_count; i++)
        RN_TRY(add_source(report, node->results[i].value.name,
                          i ? (source){info.id, info.device, NULL, first.placement} : first));
    return RN_OK;
}

static rn_fingerprint crossing_key(const char *tensor, const char *to) {
    rn_fingerprint key = {0};
    rn_fingerprint_add(&key, tensor, strlen(tensor) + 1);
    rn_fingerprint_add(&key, to, strlen(to));
    return key;
}

static crossing *find_crossing(const adding *a, const char *tensor, const char *to) {
    rn_fingerprint key = crossing_key(tensor, to);
    return rn_map_get(&a->crossings, &key, sizeof key);
}

static rn_status add_crossing(adding *a, const rn_plan_step *step, const rn_step_time *time) {
    rn_report *report = a->report;
    RN_TRY(push_copy(report, step->copy.name, step->copy.from, step->copy.to, step->copy.bytes));
    size_t index = report->copies.count - 1;
    rn_copy_info *copy = &report->copies.items[index];
    crossing *made = RN_NEW(&a->arena, crossing, 1);
    if (!made)
        return RN_OUT_OF_MEMORY;
    *made = (crossing){.key = crossing_key(copy->tensor, copy->to),
                       .index = index,
                       .earlier = find_crossing(a, copy->tensor, copy->from)};
    if (made->earlier)
        copy->input = report->copies.items[made->earlier->index].id;
    RN_TRY(rn_map_put(&a->crossings, &made->key, sizeof made->key, made));
    return time_step(report,
                     (rn_timeline_step){step, copy->tensor, copy->id, cost_of(a->plan, step)}, time,
                     &copy->seconds);
}

static rn_status add_step(adding *a, const rn_plan_step *step, const rn_step_time *time) {
    bool is_copy = step->kind == RN_STEP_COPY;
    if (is_copy && step->copy.from != step->copy.to)
        return add_crossing(a, step, time);
    rn_placement_info *op = step->outcome == RN_NO_INDEX
                                ? NULL
                                : &a->report->placements.items[a->first + (size_t)step->outcome];
    rn_timeline_step named = {step, op ? op->name : "", op ? op->id : RN_NO_ID,
                              cost_of(a->plan, step)};
    if (is_copy)
        named.name = rn_report_keep(a->report, step->copy.name);
    double seconds;
    RN_TRY(time_step(a->report, named, time, &seconds));
    if (op)
        op->seconds += seconds;
    return RN_OK;
}

/* The id of what gives a value to an op on `device`: its maker, or a copy. RN_NO_ID for a literal.
 */
static size_t find_input(const adding *a, const char *name, const char *device) {
    const source *maker = find_source(a->report, name);
    if (!maker || maker->device == device)
        return maker ? maker->id : RN_NO_ID;
    crossing *last = find_crossing(a, name, device);
    if (!last)
        last = find_crossing(a, maker->storage, device);
    if (!last)
        return maker->id;
    /* A tensor and its views share one copy, which follows the one that is read first. */
    crossing *first = last->earlier ? last->earlier : last;
    rn_copy_info *copies = a->report->copies.items;
    if (!first->is_read && copies[first->index].from == maker->device)
        copies[first->index].input = maker->id;
    first->is_read = true;
    return copies[last->index].id;
}

static void add_input(const adding *a, const rn_value *value, rn_placement_info *op, size_t *ids) {
    size_t id = find_input(a, value->name, op->device);
    if (id != RN_NO_ID && id != op->id)
        ids[op->input_count++] = id;
}

/* A cond or a loop also reads what its regions give. */
static rn_status add_inputs(const adding *a, const rn_node *node, rn_placement_info *op) {
    size_t most = node->regions ? 2 * (size_t)node->result_count : 0;
    for (rn_input_cursor input = rn_node_inputs(node); rn_input_next(&input);)
        most++;
    size_t *ids = RN_NEW(&a->report->arena, size_t, most);
    if (!ids)
        return RN_OUT_OF_MEMORY;
    op->inputs = ids;
    for (rn_input_cursor input = rn_node_inputs(node); rn_input_next(&input);)
        add_input(a, &input.port->value, op, ids);
    for (int side = 0; node->regions && side < 2; side++)
        for (int i = 0; i < node->regions[side].results.count; i++)
            add_input(a, node->regions[side].results.items[i], op, ids);
    return RN_OK;
}

/* When the newest step did its work, which is the first of its events that is no launch. */
static rn_interval interval_of_step(const rn_timeline *timeline, size_t first_event) {
    const rn_event_info *events = timeline->events.items;
    size_t at = first_event;
    while (at < timeline->events.count && events[at].kind == RN_EVENT_LAUNCH)
        at++;
    if (at == timeline->events.count)
        return (rn_interval){timeline->timing.seconds, timeline->timing.seconds};
    return (rn_interval){events[at].start, events[at].start + events[at].seconds};
}

static rn_status add_steps(adding *a, const rn_step_time *times) {
    const rn_plan *plan = a->plan;
    rn_interval *intervals = RN_NEW(&a->arena, rn_interval, plan->step_count);
    if (!intervals)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < plan->step_count; i++) {
        size_t first_event = a->report->timeline.events.count;
        RN_TRY(add_step(a, &plan->steps[i], times ? &times[i] : NULL));
        intervals[i] = interval_of_step(&a->report->timeline, first_event);
    }
    return rn_report_add_buffers(a->report, plan, intervals);
}

static rn_status add_plan(adding *a, const rn_step_time *times) {
    rn_report *report = a->report;
    const rn_plan *plan = a->plan;
    for (size_t i = 0; i < plan->outcome_count; i++)
        RN_TRY(add_outcome(report, &plan->outcomes[i]));
    if (times && plan->step_count)
        RN_TRY(rn_timeline_record_planning(&report->timeline, times[0].start));
    RN_TRY(add_steps(a, times));
    for (size_t i = 0; i < plan->outcome_count; i++)
        if (!plan->outcomes[i].source->fed)
            RN_TRY(add_inputs(a, plan->outcomes[i].node, &report->placements.items[a->first + i]));
    count_steps(report, plan);
    return rn_report_status(report);
}

rn_status rn_report_add_plan(rn_report *report, const rn_plan *plan, const rn_step_time *times) {
    report->timeline.timing.modelled |= !times;
    adding a = {.report = report, .plan = plan, .first = report->placements.count};
    rn_status status = add_plan(&a, report->timeline.timing.modelled ? NULL : times);
    rn_map_release(&a.crossings);
    rn_arena_release(&a.arena);
    return status;
}

/* ---- Branches and loops ---- */

rn_status rn_report_visit(rn_report *report, const rn_action *action, bool *out_is_first) {
    uintptr_t address = (uintptr_t)action;
    *out_is_first = !rn_map_get(&report->visits, &address, sizeof address);
    if (!*out_is_first)
        return RN_OK;
    uintptr_t *key = rn_arena_copy(&report->arena, &address, 1, sizeof address);
    return key ? rn_map_put(&report->visits, key, sizeof address, key) : RN_OUT_OF_MEMORY;
}

static rn_placement_info *placement_of(const rn_report *report, const rn_node *node) {
    const source *listed = find_source(report, node->results->value.name);
    return listed ? &report->placements.items[listed->placement] : NULL;
}

void rn_report_add_seconds(rn_report *report, const rn_node *node, double seconds) {
    rn_placement_info *op = placement_of(report, node);
    if (op && !report->timeline.timing.modelled)
        op->seconds += seconds;
}

static rn_copy_info *last_copy_like(const rn_report *report, const rn_plan_step *step) {
    for (size_t i = report->copies.count; i-- > 0;) {
        rn_copy_info *copy = &report->copies.items[i];
        if (copy->to == report->memory[step->copy.to].device &&
            !strcmp(copy->tensor, step->copy.name))
            return copy;
    }
    return NULL;
}

rn_status rn_report_repeat_plan(rn_report *report, const rn_plan *plan, const rn_step_time *times) {
    size_t event_count = report->timeline.events.count;
    bool is_measured = times && !report->timeline.timing.modelled;
    for (size_t i = 0; i < plan->step_count; i++) {
        const rn_plan_step *step = &plan->steps[i];
        double seconds;
        RN_TRY(time_step(report, (rn_timeline_step){step, "", RN_NO_ID, plan->costs[i]},
                         is_measured ? &times[i] : NULL, &seconds));
        bool crosses = step->kind == RN_STEP_COPY && step->copy.from != step->copy.to;
        rn_copy_info *copy = crosses ? last_copy_like(report, step) : NULL;
        rn_placement_info *op = step->outcome == RN_NO_INDEX
                                    ? NULL
                                    : placement_of(report, plan->outcomes[step->outcome].node);
        if (copy)
            copy->seconds += seconds;
        if (op)
            op->seconds += seconds;
    }
    report->timeline.events.count = event_count;
    count_steps(report, plan);
    return rn_report_add_buffers(report, plan, NULL);
}

static rn_status add_unplanned(rn_report *report, const rn_node *node, const char *kernel,
                               const char *reason) {
    RN_TRY(add_outcome(report, &(rn_op_outcome){.node = node,
                                                .name = node->name,
                                                .place = {.device = RN_CPU, .reason = reason},
                                                .kernel = kernel}));
    RN_TRY(add_inputs(&(adding){.report = report}, node, placement_of(report, node)));
    return rn_report_status(report);
}

rn_status rn_report_add_action(rn_report *report, const rn_node *node) {
    return add_unplanned(report, node, "none: the run itself carries it out",
                         "control flow, counters, lists and checks are the host's work");
}

rn_status rn_report_add_unreached(rn_report *report, const rn_program *program) {
    for (size_t i = 0; program->has_actions && i < program->ops.count; i++) {
        const rn_node *node = program->ops.items[i].node;
        if (node->region && !placement_of(report, node))
            RN_TRY(add_unplanned(report, node, "none: it is not reached",
                                 "these feeds do not lead into its branch or its loop"));
    }
    return RN_OK;
}
