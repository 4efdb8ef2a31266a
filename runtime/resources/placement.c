/* The placement policy: the first GPU that can do the work, or else the CPU. */
#include "runtime/resources/placement.h"

#include <stdio.h>
#include <string.h>

#include "runtime/resources/start_up.h"

static const rn_device_spec anywhere = {.replica = RN_UNSET, .task = RN_UNSET, .index = RN_UNSET};

typedef struct interned_text {
    bool logged[RN_LOG_OFF]; /* as an obstacle, at each level */
    char chars[];
} interned_text;

/* Interns a string: releases `text`, and gives the session's one copy of it. */
static rn_status intern(rn_resources *resources, rn_text *text, const char **out) {
    rn_status status = rn_text_status(text);
    interned_text *kept = status ? NULL : rn_map_get(&resources->texts, text->chars, text->length);
    if (!status && !kept) {
        kept = rn_arena_alloc(&resources->text_arena, 1, sizeof *kept + text->length + 1);
        if (kept)
            memcpy(kept->chars, text->chars, text->length);
        status = kept ? rn_map_put(&resources->texts, kept->chars, text->length, kept)
                      : RN_OUT_OF_MEMORY;
    }
    rn_text_release(text);
    if (!status)
        *out = kept->chars;
    return status;
}

bool rn_spec_pins(const rn_device_spec *spec) {
    return *spec->type || spec->index != RN_UNSET || spec->replica > 0 || spec->task > 0 ||
           (*spec->job && strcmp(spec->job, "localhost") != 0);
}

rn_device_spec rn_spec_of_device(const rn_device_set *devices, int device) {
    rn_device_spec spec = anywhere;
    snprintf(spec.type, sizeof spec.type, "%s", devices->items[device]->info.type);
    spec.index = device == RN_CPU ? 0 : devices->items[device]->gpu;
    return spec;
}

/* Leaves RN_NO_DEVICE if no device will do. Of several obstacles, the first is kept. */
static rn_status find_able_device(rn_resources *resources, const rn_placement_request *candidate,
                                  const rn_device_spec *spec, rn_placement *out) {
    const rn_device_set *devices = resources->devices;
    for (out->device = rn_device_set_match(devices, spec, RN_FIRST_GPU);
         out->device != RN_NO_DEVICE;
         out->device = rn_device_set_match(devices, spec, out->device + 1)) {
        rn_status status = candidate->try_gpu(candidate->context, out->device);
        if (!status)
            return RN_OK;
        bool is_full = status == RN_OUT_OF_MEMORY;
        resources->has_overflowed |= is_full;
        if (is_full ? !devices->options->soft_placement : status != RN_UNSUPPORTED)
            return rn_annotate(status, "placing '%s'", candidate->node->name);
        if (out->obstacle)
            continue;
        rn_label name = rn_device_label(devices->items[out->device]);
        rn_text text = {0};
        if (is_full)
            rn_text_printf(&text, "%s is out of memory", name.text);
        else
            rn_text_printf(&text, "%s cannot run it: %s", name.text, rn_error_message());
        out->severity = is_full ? RN_LOG_WARNING : RN_LOG_INFO;
        RN_TRY(intern(resources, &text, &out->obstacle));
    }
    if (rn_device_set_match(devices, spec, RN_CPU) == RN_CPU)
        out->device = RN_CPU;
    return RN_OK;
}

static void describe_request(const rn_placement_request *candidate, rn_text *text) {
    rn_label spec = rn_device_spec_label(candidate->spec);
    if (!candidate->leader)
        rn_text_printf(text, "pinned to %s", spec.text);
    else
        rn_text_printf(text, "%s '%s'%s%s",
                       candidate->updates_leader ? "stays with its variable" : "colocated with",
                       candidate->leader->name, *spec.text ? " on " : "", spec.text);
}

static rn_status refuse(const rn_device_set *devices, const rn_placement_request *candidate,
                        const char *obstacle) {
    const rn_node *node = candidate->node;
    rn_text request = {0};
    describe_request(candidate, &request);
    rn_set_error("cannot place '%s' (%s), %s: %s. The devices are %s, and soft_placement is false",
                 node->name, rn_node_op_name(node), rn_text_chars(&request), obstacle,
                 rn_device_set_label(devices).text);
    rn_text_release(&request);
    if (node->location)
        rn_prefix_error("%s", node->location);
    return RN_UNAVAILABLE;
}

static rn_status fall_back(rn_resources *resources, const rn_placement_request *candidate,
                           rn_placement *out) {
    /* A request for a GPU that does not exist is better met by another GPU than by the CPU. */
    bool any_gpu = !out->obstacle && strcmp(candidate->spec->type, "CPU") != 0;
    if (!out->obstacle) {
        rn_text text = {0};
        rn_device_set_explain_absence(resources->devices, candidate->spec, &text);
        RN_TRY(intern(resources, &text, &out->obstacle));
    }
    if (!resources->devices->options->soft_placement)
        return refuse(resources->devices, candidate, out->obstacle);
    out->severity = RN_LOG_WARNING;
    out->device = RN_CPU;
    return any_gpu ? find_able_device(resources, candidate, &anywhere, out) : RN_OK;
}

/* An obstacle reads "what: cause: details". Every op's reason repeats the first two parts, and only
 * the one line in the log has the details too. */
static const char *details_of(const char *obstacle) {
    const char *cause = strstr(obstacle, ": "), *details = cause ? strstr(cause + 1, ": ") : NULL;
    return details ? details : obstacle + strlen(obstacle);
}

rn_status rn_placement_decide(rn_resources *resources, const rn_placement_request *candidate,
                              rn_placement *out) {
    const rn_backend *gpus = resources->devices->gpus;
    rn_placement decision = {0};
    RN_TRY(find_able_device(resources, candidate, candidate->spec, &decision));
    if (decision.device == RN_NO_DEVICE)
        RN_TRY(fall_back(resources, candidate, &decision));
    bool was_asked = candidate->leader || rn_spec_pins(candidate->spec);
    if (!was_asked && !decision.obstacle) {
        decision.reason = gpus->device_count ? "not pinned, so on the first GPU"
                                             : "not pinned, and there is no GPU";
        *out = decision;
        return RN_OK;
    }
    rn_text reason = {0};
    if (was_asked)
        describe_request(candidate, &reason);
    else
        rn_text_printf(&reason, "not pinned");
    if (decision.obstacle)
        rn_text_printf(&reason, ", but %.*s",
                       (int)(details_of(decision.obstacle) - decision.obstacle), decision.obstacle);
    RN_TRY(intern(resources, &reason, &decision.reason));
    *out = decision;
    return RN_OK;
}

void rn_placement_log_obstacle(rn_resources *resources, const rn_node *node,
                               const rn_placement *decision) {
    const char *obstacle = decision->obstacle;
    interned_text *kept =
        obstacle ? rn_map_get(&resources->texts, obstacle, strlen(obstacle)) : NULL;
    if (!kept || kept->logged[decision->severity])
        return;
    kept->logged[decision->severity] = true;
    const rn_device_set *devices = resources->devices;
    rn_log(&devices->options->devices.logger, decision->severity,
           "'%s' (%s) falls back to %s: %s%s. Later ops with this cause are not logged.",
           node->name, rn_node_op_name(node),
           rn_device_label(devices->items[decision->device]).text, decision->reason,
           details_of(obstacle));
}

typedef struct variable_trial {
    rn_device_set *devices;
    rn_variable *variable;
    uint64_t bytes;
    bool will_be_updated;
} variable_trial;

/* A variable is of little use on a GPU that cannot even add to it. */
static rn_status try_variable(void *context, int device) {
    static const rn_instr code[] = {{.opcode = RN_EW_CONST, .dtype = RN_F32, .slot = 0},
                                    {.opcode = RN_EW_STORE, .dtype = RN_F32, .slot = 0}};
    static const rn_operand output = {RN_F32, 1};
    static const rn_kernel_desc fill = {.family = RN_MAP,
                                        .input_count = 0,
                                        .output_count = 1,
                                        .operands = &output,
                                        .code_length = RN_COUNT(code),
                                        .code = code,
                                        .map = {1, {1}}};
    const variable_trial *trial = context;
    rn_device *gpu = trial->devices->items[device];
    const char *reason;
    if (!gpu->vtable->supports(gpu, &fill, &reason))
        return rn_fail(RN_UNSUPPORTED, "%s", reason);
    rn_status status = rn_allocation_reserve(&trial->variable->spare, gpu, trial->bytes);
    if (!status && trial->will_be_updated)
        status = rn_allocation_reserve(&trial->variable->current, gpu, trial->bytes);
    if (status)
        rn_allocation_release(&trial->variable->spare);
    return status;
}

/* The first call adds up the modelled time of one update of each variable, on either device. */
static const double *update_seconds(rn_resources *resources) {
    double *seconds = resources->update_seconds;
    if (seconds[RN_FIRST_GPU] > 0)
        return seconds;
    const rn_speeds *gpu = &resources->devices->speeds[RN_FIRST_GPU];
    seconds[RN_FIRST_GPU] = gpu->launch + gpu->wait; /* the updates share their launches */
    for (size_t i = 0; i < resources->graph.node_count; i++) {
        if (resources->graph.nodes[i]->kind != RN_NODE_VARIABLE)
            continue;
        const rn_value *value = &resources->graph.nodes[i]->results[0].value;
        double traffic = 3 * (double)rn_shape_size(value->dtype, &value->shape);
        for (int device = RN_CPU; device <= RN_FIRST_GPU; device++) {
            const rn_speeds *speeds = &resources->devices->speeds[device];
            seconds[device] += rn_model_traffic(speeds, traffic);
        }
    }
    return seconds;
}

/* A variable is placed once, whatever later runs do with it. So cost placement judges all the
 * variables together, and keeps them on the CPU if updating them is quicker there, or for as long
 * as the GPU is not worth starting. Otherwise it leaves the variable alone. */
static rn_status keep_on_the_cpu(rn_resources *resources, rn_variable *variable) {
    const rn_device_set *devices = resources->devices;
    const double *seconds = update_seconds(resources);
    double saving = seconds[RN_CPU] - seconds[RN_FIRST_GPU];
    if (saving > 0) {
        rn_deferral deferral = {RN_FIRST_GPU, (uint64_t)(saving * 1e9) + 1};
        if (!rn_runs_until_start(resources, deferral))
            return RN_OK;
        variable->awaits_gpu = true;
        atomic_store(&resources->variables_forgo, deferral.nanoseconds);
    }
    rn_text reason = {0};
    rn_text_printf(
        &reason, "cheapest: to update all variables, a modelled %s on the CPU and %s on %s",
        rn_seconds_label(seconds[RN_CPU]).text, rn_seconds_label(seconds[RN_FIRST_GPU]).text,
        rn_device_label(devices->items[RN_FIRST_GPU]).text);
    if (variable->awaits_gpu)
        rn_text_printf(&reason, ", which is not yet worth starting");
    variable->place.device = RN_CPU;
    return intern(resources, &reason, &variable->place.reason);
}

static rn_status place_one_variable(rn_resources *resources, const rn_node *node,
                                    const rn_node *root, bool will_be_updated) {
    rn_variable *variable = rn_state_variable(&resources->state, node);
    if (variable->place.reason)
        return RN_OK;
    if (rn_device_set_places_by_cost(resources->devices) && root == node &&
        !rn_spec_pins(&node->request->spec))
        RN_TRY(keep_on_the_cpu(resources, variable));
    if (variable->place.reason)
        return RN_OK;
    const rn_value *value = &node->results[0].value;
    const rn_variable *leader = root == node ? NULL : rn_state_variable(&resources->state, root);
    rn_device_spec spec =
        leader ? rn_spec_of_device(resources->devices, leader->place.device) : root->request->spec;
    variable->awaits_gpu = leader && leader->awaits_gpu;
    variable_trial trial = {resources->devices, variable,
                            rn_shape_size(value->dtype, &value->shape), will_be_updated};
    rn_placement_request candidate = {node,  &spec,        root == node ? NULL : root,
                                      false, try_variable, &trial};
    RN_TRY(rn_placement_decide(resources, &candidate, &variable->place));
    rn_placement_log_obstacle(resources, node, &variable->place);
    return RN_OK;
}

rn_status rn_place_variable(rn_resources *resources, const rn_node *node, bool will_be_updated) {
    const rn_node *root = rn_colocation_root(node);
    if (root != node && root->kind == RN_NODE_VARIABLE)
        RN_TRY(place_one_variable(resources, root, root, false));
    return place_one_variable(resources, node, root, will_be_updated);
}
