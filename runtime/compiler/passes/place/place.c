/* Placement: gives each op a device, in program order. resources/placement.c has the policy for one
 * op; this pass adds colocation, shape arithmetic, constants and the GPUs' memory budgets. */
#include "runtime/compiler/passes/passes.h"
#include "runtime/compiler/passes/place/costs.h"
#include "runtime/resources/placement.h"

/* An op on more elements than this is not taken for arithmetic on shapes. */
enum { MAX_SHAPE_ARITHMETIC = 64 };

typedef struct placing {
    rn_ir *ir;
    rn_choice *choices; /* for each op, under cost placement; or NULL */
    bool is_survey;     /* it only finds the ops that cost placement may move */
    rn_ir_op *op;
    const rn_step **first_readers; /* by the number of a buffer */
    uint64_t constant_bytes[RN_MAX_DEVICES], working_bytes[RN_MAX_DEVICES];
} placing;

/* The op's next live kernel from *at on, or NULL. */
static rn_step *next_kernel(const placing *p, size_t *at) {
    for (*at = RN_MAX(*at, p->op->first_step); *at < p->op->end_step;) {
        rn_step *step = p->ir->steps.items[(*at)++];
        if (rn_step_is_live_kernel(step))
            return step;
    }
    return NULL;
}

/* A GPU holds all of its ops' constants at once, but the other operands of only one at a time.
 * What is there already, such as a variable, takes nothing from its budget. */
static rn_status try_op(void *context, int device) {
    placing *p = context;
    rn_device *gpu = p->ir->devices->items[device];
    uint64_t constants = p->constant_bytes[device], working = 0;
    const rn_step *step;
    for (size_t at = 0; (step = next_kernel(p, &at));) {
        const char *reason;
        if (!gpu->vtable->supports(gpu, &step->desc, &reason))
            return rn_fail(RN_UNSUPPORTED, "%s", reason);
        for (int i = 0; i < rn_step_operand_count(step); i++) {
            const rn_buffer *buffer = step->operands[i];
            if (buffer->slot != RN_NO_INDEX && buffer->device == device)
                continue;
            if (buffer->is_constant)
                constants += rn_buffer_bytes(buffer);
            else
                working += rn_buffer_bytes(buffer);
        }
    }
    working = RN_MAX(working, p->working_bytes[device]);
    if (constants + working > p->ir->budgets[device])
        return rn_out_of_memory();
    p->constant_bytes[device] = constants;
    p->working_bytes[device] = working;
    p->ir->estimates[device] = constants + working;
    return RN_OK;
}

static bool is_shape_arithmetic(const placing *p) {
    const rn_step *step;
    for (size_t at = 0; (step = next_kernel(p, &at));)
        for (int i = 0; i < rn_step_operand_count(step); i++)
            if (step->operands[i]->device != RN_CPU ||
                step->operands[i]->operand.count > MAX_SHAPE_ARITHMETIC)
                return false;
    return p->op->source->decides_shape;
}

/* Fills in the node that the op is colocated with, and gives the spec that follows from that. */
static rn_status find_request(const placing *p, rn_placement_request *candidate,
                              rn_device_spec *out_spec) {
    rn_resources *resources = p->ir->resources;
    const rn_program_op *op = p->op->source;
    const rn_node *root = op->updates ? op->updates : rn_colocation_root(op->node);
    candidate->leader = op->updates ? op->updates : op->node->request->colocated;
    candidate->updates_leader = op->updates != NULL;
    int beside = op->updates ? RN_NO_INDEX : rn_segment_find(p->ir->segment, op->colocated);
    if (beside != RN_NO_INDEX && p->ir->ops[beside].place.reason) {
        *out_spec = rn_spec_of_device(resources->devices, p->ir->ops[beside].place.device);
    } else if (root->kind == RN_NODE_VARIABLE) {
        RN_TRY(rn_place_variable(resources, root, false));
        *out_spec = rn_spec_of_device(resources->devices,
                                      rn_state_variable(&resources->state, root)->place.device);
    } else
        *out_spec = root->request->spec;
    return RN_OK;
}

static bool is_unpinned(const rn_program_op *op) {
    const rn_request *request = op->node->request;
    return !op->updates && !request->colocated && !rn_spec_pins(&request->spec);
}

static rn_status decide(placing *p) {
    rn_device_spec spec;
    rn_placement_request candidate = {
        .node = p->op->source->node, .spec = &spec, .try_gpu = try_op, .context = p};
    RN_TRY(find_request(p, &candidate, &spec));
    return rn_placement_decide(p->ir->resources, &candidate, &p->op->place);
}

static rn_placement place_of_source(const rn_ir *ir, const rn_program_op *op) {
    if (!op->fed)
        return rn_state_variable(&ir->resources->state, op->node)->place;
    int feed = ir->program->values.items[op->first_result].slot;
    return (rn_placement){.device = ir->signature->feed_devices[feed],
                          .reason = "a feed stays where its tensor is"};
}

/* An op of another segment cannot see where the op that it is colocated with went, and follows the
 * default policy. So that they stay together, that op follows it too. */
static void hold_leaders(const rn_ir *ir, rn_choice *choices) {
    const rn_program_op *ops = ir->program->ops.items;
    for (size_t i = 0; i < ir->segment->ops.count; i++) {
        const rn_program_op *op = &ops[ir->segment->ops.items[i]];
        if (op->colocated != RN_NO_INDEX)
            continue;
        for (int at = op->next_follower; at && !choices[i].is_held; at = ops[at].next_follower)
            choices[i].is_held = rn_segment_find(ir->segment, at) == RN_NO_INDEX;
    }
}

static rn_status open_unpinned(placing *p, bool has_work) {
    rn_choice *choice = &p->choices[p->op - p->ir->ops];
    if (has_work && choice->is_held)
        return decide(p);
    *choice = (rn_choice){.is_open = has_work, .follows_result = !has_work};
    p->op->place =
        (rn_placement){.device = has_work ? RN_CPU : p->op->result->device, .reason = ""};
    return RN_OK;
}

/* Where the cheapest device cannot run it, the default policy finds another and says why. */
static rn_status decide_unpinned(placing *p) {
    const rn_placement *cheapest = p->choices ? &p->choices[p->op - p->ir->ops].place : NULL;
    if (!cheapest || !cheapest->reason ||
        (cheapest->device != RN_CPU && try_op(p, cheapest->device) != RN_OK))
        return decide(p);
    p->op->place = *cheapest;
    return RN_OK;
}

static rn_status place_op(placing *p) {
    rn_ir_op *op = p->op;
    bool has_work = next_kernel(p, &(size_t){0}) != NULL;
    /* Only ops with the same request have a common subexpression, so the first one's reason holds.
     */
    if (op->same_as != RN_NO_INDEX && !has_work && !is_unpinned(op->source))
        op->place = p->ir->ops[op->same_as].place;
    else if (!is_unpinned(op->source))
        RN_TRY(decide(p));
    else if (p->is_survey)
        RN_TRY(open_unpinned(p, has_work));
    else if (has_work && !is_shape_arithmetic(p))
        RN_TRY(decide_unpinned(p));
    else if (op->source->decides_shape)
        op->place =
            (rn_placement){.device = RN_CPU, .reason = "shape arithmetic stays on the host"};
    else
        op->place =
            (rn_placement){.device = op->result->device, .reason = "it has no work to place"};
    rn_step *step;
    for (size_t at = 0; (step = next_kernel(p, &at));) {
        step->device = op->place.device;
        for (int i = 0; i < rn_step_operand_count(step); i++) {
            rn_buffer *buffer = step->operands[i];
            if (i >= step->desc.input_count)
                buffer->device = step->device;
            else if (!p->is_survey && !p->first_readers[buffer->number])
                p->first_readers[buffer->number] = step;
        }
    }
    return RN_OK;
}

/* A constant is put on each device that reads it, whatever was asked. A request for one that the
 * user named is still checked. */
static rn_status place_constant(placing *p) {
    rn_ir_op *op = p->op;
    const rn_node *node = op->source->node;
    const rn_step *reader = p->first_readers[op->result->number];
    if (node->kind == RN_NODE_CONSTANT) {
        op->place = (rn_placement){.device = RN_CPU, .reason = "a constant that no step reads"};
        if (node->named_by_user && !is_unpinned(op->source))
            RN_TRY(decide(p));
    }
    if (reader && (is_unpinned(op->source) || op->place.device != reader->device)) {
        op->place.device = reader->device;
        op->place.reason = "a constant follows its consumers";
    }
    return RN_OK;
}

static rn_status place_ops(placing *p) {
    rn_ir *ir = p->ir;
    for (p->op = ir->ops; p->op < ir->ops + ir->segment->ops.count; p->op++) {
        if (rn_op_is_source(p->op->source))
            p->op->place = place_of_source(ir, p->op->source);
        else if (p->op->source->node->kind == RN_NODE_OP)
            RN_TRY(place_op(p));
    }
    return RN_OK;
}

rn_status rn_place_ops(rn_ir *ir) {
    placing p = {.ir = ir, .first_readers = RN_NEW(&ir->arena, const rn_step *, ir->buffer_count)};
    if (!p.first_readers)
        return RN_OUT_OF_MEMORY;
    if (rn_device_set_places_by_cost(ir->devices)) {
        p.choices = RN_NEW(&ir->arena, rn_choice, ir->segment->ops.count);
        if (!p.choices)
            return RN_OUT_OF_MEMORY;
        hold_leaders(ir, p.choices);
        RN_TRY(place_ops(&(placing){.ir = ir, .choices = p.choices, .is_survey = true}));
        RN_TRY(rn_choose_by_cost(ir, p.choices));
    }
    RN_TRY(place_ops(&p));
    for (p.op = ir->ops; p.op < ir->ops + ir->segment->ops.count; p.op++)
        if (!rn_op_is_source(p.op->source) && p.op->result->is_constant &&
            !next_kernel(&p, &(size_t){0}))
            RN_TRY(place_constant(&p));
    ir->stage = RN_IR_PLACED;
    return RN_OK;
}
