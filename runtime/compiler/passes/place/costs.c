/* Placement by cost, as a minimum s-t cut (Stone, 1977). It solves a cut between the CPU and each
 * GPU in turn, and keeps the cheapest. resources/start_up.h decides when a GPU is worth starting.
 *
 * Tensors pass between GPUs by way of the host, so for a cut with one GPU, whatever is pinned to
 * another is on the host's side. */
#include "runtime/compiler/passes/place/costs.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/compiler/passes/place/min_cut.h"

/* A home is where work is done. Below FIRST_CLUSTER it is a device. From there on it is a cluster
 * whose device is still to be chosen: an open op, with those that are colocated with it. */
enum { FIRST_CLUSTER = RN_MAX_DEVICES };

typedef struct reading {
    const rn_buffer *buffer;
    int home;
} reading;

typedef struct costing {
    rn_ir *ir;
    const rn_device_set *devices;
    int *homes; /* of each op */
    int home_count;
    RN_LIST(reading) readings; /* each once, those of a buffer together */
    rn_cut cut;
    rn_cut_tensor *tensors;
    size_t *readers;
    bool *is_unstored;  /* each buffer, by number: fusion will keep it in registers */
    bool *is_refused;   /* each op, by the GPU that was chosen */
    uint64_t runs_left; /* before that GPU is worth starting; until then it gets no work */
} costing;

static int home_of_buffer(const costing *c, const rn_buffer *buffer) {
    return buffer->producer ? c->homes[buffer->producer->op] : buffer->device;
}

static void find_homes(costing *c, const rn_choice *choices) {
    const rn_ir *ir = c->ir;
    c->home_count = FIRST_CLUSTER;
    for (size_t i = 0; i < ir->segment->ops.count; i++) {
        const rn_ir_op *op = &ir->ops[i];
        int leader = rn_segment_find(ir->segment, op->source->colocated);
        int followed = c->homes[i] = op->place.device;
        if (choices[i].is_open)
            c->homes[i] = c->home_count++;
        else if (op->source->updates || rn_op_is_source(op->source))
            continue;
        else if (leader != RN_NO_INDEX)
            followed = c->homes[leader];
        else if (choices[i].follows_result)
            followed = home_of_buffer(c, op->result);
        if (followed >= FIRST_CLUSTER)
            c->homes[i] = followed;
    }
}

/* A constant is uploaded once for all runs, and a random stream is read on the host. */
static rn_status add_reading(costing *c, const rn_buffer *buffer, int home) {
    bool is_stream = buffer->producer && buffer->producer->kind == RN_STEP_RNG_STATE;
    bool is_copied = !buffer->is_constant && !is_stream && buffer->operand.count &&
                     home != RN_NO_DEVICE && home != home_of_buffer(c, buffer);
    return is_copied ? RN_PUSH(c->readings, (reading){buffer, home}) : RN_OK;
}

static int compare_readings(const void *left, const void *right) {
    const reading *a = left, *b = right;
    if (a->buffer == b->buffer)
        return a->home - b->home;
    return (uintptr_t)a->buffer < (uintptr_t)b->buffer ? -1 : 1;
}

static rn_status find_readings(costing *c) {
    const rn_ir *ir = c->ir;
    for (size_t i = 0; i < ir->steps.count; i++) {
        const rn_step *step = ir->steps.items[i];
        for (int j = 0; rn_step_is_live_kernel(step) && j < step->desc.input_count; j++)
            RN_TRY(add_reading(c, step->operands[j], c->homes[step->op]));
    }
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        RN_TRY(add_reading(c, ir->outputs[i], ir->signature->outputs[i].wanted_device));
    if (!c->readings.count)
        return RN_OK;
    reading *all = c->readings.items;
    qsort(all, c->readings.count, sizeof *all, compare_readings);
    size_t kept = 1;
    for (size_t i = 1; i < c->readings.count; i++)
        if (compare_readings(&all[i], &all[kept - 1]) != 0)
            all[kept++] = all[i];
    c->readings.count = kept;
    return RN_OK;
}

/* Whole numbers make the flow exact. The bound is hours, and keeps sums far from RN_CUT_NEVER. */
static int64_t nanoseconds(double seconds) {
    return (int64_t)fmin(seconds * 1e9 + 0.5, 1e13);
}

/* A download also ends a stretch of the GPU's work, which costs one replay and one wait. */
static int64_t copy_cost(const costing *c, const rn_buffer *buffer, int gpu, int to_side) {
    const rn_speeds *speeds = &c->devices->speeds[gpu];
    rn_cost cost = rn_model_copy(speeds, rn_buffer_bytes(buffer));
    return nanoseconds(cost.busy + rn_launch_in_steady_run(speeds, cost) +
                       (to_side == RN_HOST_SIDE ? speeds->replay + speeds->wait : 0));
}

static size_t item_of(int home, int gpu) {
    if (home >= FIRST_CLUSTER)
        return RN_SIDES + (size_t)(home - FIRST_CLUSTER);
    return home == gpu ? RN_GPU_SIDE : RN_HOST_SIDE;
}

static bool is_live_map(const rn_step *step) {
    return rn_step_is_live_kernel(step) && step->desc.family == RN_MAP;
}

/* Fusion comes after placement, and will join a map to another that is its only reader. Charging
 * for the memory between them would make the CPU seem several times as slow as it is. */
static void find_unstored(costing *c) {
    for (size_t i = 0; c->ir->options->optimize && i < c->ir->steps.count; i++) {
        const rn_step *step = c->ir->steps.items[i];
        for (int j = 0; is_live_map(step) && j < step->desc.input_count; j++) {
            const rn_buffer *input = step->operands[j];
            c->is_unstored[input->number] = input->readers == 1 && is_live_map(input->producer);
        }
    }
}

static rn_cost kernel_cost(const costing *c, const rn_step *step, const rn_speeds *speeds) {
    rn_kernel_desc desc = step->desc;
    rn_operand stored[RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS];
    if (desc.family == RN_MAP) {
        for (int i = 0; i < rn_kernel_operand_count(&desc); i++) {
            stored[i] = desc.operands[i];
            if (c->is_unstored[step->operands[i]->number])
                stored[i].count = 0;
        }
        desc.operands = stored;
    }
    return rn_model_kernel(speeds, &desc);
}

static void price_kernels(costing *c, int gpu) {
    for (size_t i = 0; i < c->cut.item_count; i++)
        c->cut.items[i] = (rn_cut_item){0};
    for (size_t i = 0; i < c->ir->steps.count; i++) {
        const rn_step *step = c->ir->steps.items[i];
        if (!rn_step_is_live_kernel(step) || c->homes[step->op] < FIRST_CLUSTER)
            continue;
        int64_t *cost = c->cut.items[item_of(c->homes[step->op], gpu)].cost;
        for (int side = 0; side < RN_SIDES; side++) {
            const rn_speeds *speeds = &c->devices->speeds[side == RN_GPU_SIDE ? gpu : RN_CPU];
            rn_cost kernel = kernel_cost(c, step, speeds);
            cost[side] += nanoseconds(kernel.busy + rn_launch_in_steady_run(speeds, kernel));
        }
        if (c->is_refused[step->op] || cost[RN_GPU_SIDE] > RN_CUT_NEVER)
            cost[RN_GPU_SIDE] = RN_CUT_NEVER;
    }
}

/* A copy between the host and a GPU other than `gpu` is made whatever the cut. */
static void price_other_gpu(costing *c, const rn_buffer *buffer, int home, int gpu, int to_side) {
    if (home != RN_CPU && home != gpu && home < FIRST_CLUSTER)
        c->cut.items[RN_HOST_SIDE].cost[RN_HOST_SIDE] += copy_cost(c, buffer, home, to_side);
}

static void price_copies(costing *c, int gpu) {
    c->cut.tensor_count = 0;
    for (size_t i = 0; i < c->readings.count; i++) {
        const reading *r = &c->readings.items[i];
        if (!i || r->buffer != r[-1].buffer) {
            int maker = home_of_buffer(c, r->buffer);
            c->tensors[c->cut.tensor_count++] =
                (rn_cut_tensor){.cost = {copy_cost(c, r->buffer, gpu, RN_HOST_SIDE),
                                         copy_cost(c, r->buffer, gpu, RN_GPU_SIDE)},
                                .maker = item_of(maker, gpu),
                                .readers = &c->readers[i]};
            price_other_gpu(c, r->buffer, maker, gpu, RN_HOST_SIDE);
        }
        c->readers[i] = item_of(r->home, gpu);
        c->tensors[c->cut.tensor_count - 1].reader_count++;
        price_other_gpu(c, r->buffer, r->home, gpu, RN_GPU_SIDE);
    }
}

static rn_status solve_for(costing *c, int gpu) {
    price_kernels(c, gpu);
    price_copies(c, gpu);
    return rn_cut_solve(&c->cut);
}

/* Asking a GPU opens its libraries, so it is asked only if it has been given work. Returns whether
 * it refuses any. */
static bool find_refusals(costing *c, int gpu) {
    rn_device *device = c->devices->items[gpu];
    bool has_work = false, refuses = false;
    for (size_t i = RN_SIDES; i < c->cut.item_count; i++)
        has_work |= c->cut.items[i].side == RN_GPU_SIDE;
    for (size_t i = 0; has_work && i < c->ir->steps.count; i++) {
        const rn_step *step = c->ir->steps.items[i];
        const char *reason;
        if (rn_step_is_live_kernel(step) && c->homes[step->op] >= FIRST_CLUSTER &&
            !device->vtable->supports(device, &step->desc, &reason))
            refuses = c->is_refused[step->op] = true;
    }
    return refuses;
}

/* A GPU that this segment uses anyway has no start left to pay for. */
static void note_starts(const costing *c) {
    for (size_t i = 0; i < c->ir->steps.count; i++) {
        const rn_step *step = c->ir->steps.items[i];
        int home = rn_step_is_live_kernel(step) ? c->homes[step->op] : RN_CPU;
        if (home >= RN_FIRST_GPU && home < FIRST_CLUSTER)
            rn_note_start(c->ir->resources, home);
    }
}

/* The GPU whose cut costs least, with that cost in nanoseconds. */
typedef struct offer {
    int gpu;
    double total;
} offer;

/* It is the same in every cut. */
static double total_on_host(const costing *c) {
    double total = 0;
    for (size_t i = 0; i < c->cut.item_count; i++)
        total += (double)c->cut.items[i].cost[RN_HOST_SIDE];
    return total;
}

/* With no GPU started, all the work is on the host. */
static rn_status compare_gpus(costing *c, offer *best, offer *best_started) {
    *best = *best_started = (offer){RN_NO_DEVICE, INFINITY};
    for (int gpu = RN_FIRST_GPU; gpu < c->devices->count; gpu++) {
        RN_TRY(solve_for(c, gpu));
        offer made = {gpu, c->cut.total};
        if (made.total < best->total)
            *best = made;
        if (made.total < best_started->total &&
            !rn_runs_until_start(c->ir->resources, (rn_deferral){gpu, 0}))
            *best_started = made;
    }
    if (best_started->gpu != RN_NO_DEVICE)
        return RN_OK;
    best_started->total = total_on_host(c);
    return RN_OK;
}

/* Leaves the cut solved for that GPU. If that is not yet worth starting, and there is no other to
 * use meanwhile, it also sets c->runs_left. */
static rn_status find_best_gpu(costing *c, int *out_gpu) {
    offer best, started;
    note_starts(c);
    RN_TRY(compare_gpus(c, &best, &started));
    rn_deferral deferral = {best.gpu, (uint64_t)(started.total - best.total)};
    uint64_t runs = deferral.nanoseconds ? rn_runs_until_start(c->ir->resources, deferral) : 0;
    if (runs)
        c->ir->plan->deferral = deferral;
    else if (deferral.nanoseconds)
        rn_note_start(c->ir->resources, best.gpu);
    bool has_stand_in = started.gpu != RN_NO_DEVICE && (runs || !deferral.nanoseconds);
    *out_gpu = has_stand_in ? started.gpu : best.gpu;
    c->runs_left = has_stand_in ? 0 : runs;
    if (*out_gpu != c->devices->count - 1)
        RN_TRY(solve_for(c, *out_gpu));
    return !c->runs_left && find_refusals(c, *out_gpu) ? solve_for(c, *out_gpu) : RN_OK;
}

/* What a reason adds about starting the GPU, if only this choice would start it. */
static rn_label describe_start(const costing *c, int gpu) {
    double start = c->devices->speeds[gpu].start_up;
    double saving = (total_on_host(c) - c->cut.total) * 1e-9;
    if (c->runs_left)
        return rn_label_printf(", which takes %s to start and so waits for run %llu from now",
                               rn_seconds_label(start).text, (unsigned long long)c->runs_left + 1);
    if (c->ir->options->defer_gpu_start || saving <= 0 ||
        atomic_load(&c->ir->resources->forgone[gpu]) ||
        atomic_load(&c->devices->items[gpu]->memory_used))
        return (rn_label){""};
    return rn_label_printf(", which takes %s to start, and repays that by run %.0f",
                           rn_seconds_label(start).text, ceil(start / saving));
}

static const char *explain(const costing *c, const rn_cut_item *item, int gpu, const char *start) {
    rn_label name = rn_device_label(c->devices->items[gpu]);
    if (item->cost[RN_GPU_SIDE] == RN_CUT_NEVER)
        return rn_arena_printf(&c->ir->arena,
                               "not pinned, but %s cannot run an op that is colocated with it",
                               name.text);
    return rn_arena_printf(&c->ir->arena,
                           "cheapest: with its copies, a modelled %s on the CPU and %s on %s%s",
                           rn_seconds_label((double)item->estimate[RN_HOST_SIDE] * 1e-9).text,
                           rn_seconds_label((double)item->estimate[RN_GPU_SIDE] * 1e-9).text,
                           name.text, item->side == RN_GPU_SIDE ? start : "");
}

static rn_status choose(costing *c, rn_choice *choices) {
    rn_arena *arena = &c->ir->arena;
    size_t op_count = c->ir->segment->ops.count;
    c->homes = RN_NEW(arena, int, op_count);
    c->is_refused = RN_NEW(arena, bool, op_count);
    c->is_unstored = RN_NEW(arena, bool, (size_t)c->ir->buffer_count);
    if (!c->homes || !c->is_refused || !c->is_unstored)
        return RN_OUT_OF_MEMORY;
    find_unstored(c);
    find_homes(c, choices);
    RN_TRY(find_readings(c));
    c->cut.item_count = item_of(c->home_count, RN_NO_DEVICE);
    c->cut.items = RN_NEW(arena, rn_cut_item, c->cut.item_count);
    c->cut.tensors = c->tensors = RN_NEW(arena, rn_cut_tensor, c->readings.count);
    c->readers = RN_NEW(arena, size_t, c->readings.count);
    if (!c->cut.items || !c->tensors || !c->readers)
        return RN_OUT_OF_MEMORY;
    int gpu = RN_FIRST_GPU;
    RN_TRY(find_best_gpu(c, &gpu));
    rn_label start = describe_start(c, gpu);
    for (size_t i = 0; i < op_count; i++) {
        if (!choices[i].is_open || c->is_refused[i])
            continue;
        const rn_cut_item *item = &c->cut.items[item_of(c->homes[i], gpu)];
        choices[i].place =
            (rn_placement){.device = item->side == RN_GPU_SIDE && !c->runs_left ? gpu : RN_CPU,
                           .reason = explain(c, item, gpu, start.text)};
        if (!choices[i].place.reason)
            return RN_OUT_OF_MEMORY;
    }
    return RN_OK;
}

rn_status rn_choose_by_cost(rn_ir *ir, rn_choice *choices) {
    costing c = {.ir = ir, .devices = ir->devices};
    rn_status status = choose(&c, choices);
    rn_free(c.readings.items);
    return status;
}
