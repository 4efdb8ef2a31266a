/* The IR verifier. Test builds run it after every pass, so that a broken invariant is reported by
 * the pass that broke it, and not as a wrong number much later. */
#include <inttypes.h>
#include <string.h>

#include "ops/attention.h"
#include "runtime/compiler/ir.h"

/* What the verifier has seen of one buffer, going through the steps in order. */
typedef struct buffer_facts {
    bool is_defined, is_overwritten;
    int reads;
    size_t last_use;
} buffer_facts;

/* Some bytes of an arena that are in use. `buffer` is NULL for scratch. */
typedef struct range {
    uint64_t start, end;
    const rn_buffer *buffer;
} range;

typedef RN_LIST(range) range_list;

typedef struct verifier {
    const rn_ir *ir;
    buffer_facts *buffers;
    size_t after_last_wait[RN_MAX_DEVICES];
    range_list in_use[RN_MAX_DEVICES]; /* each in order */
} verifier;

#define REQUIRE(condition, ...) RN_TRY((condition) ? RN_OK : rn_fail(RN_INTERNAL, __VA_ARGS__))

/* ---- One descriptor ---- */

static rn_status verify_load(const rn_kernel_desc *desc, const rn_code *code,
                             const rn_instr *load) {
    REQUIRE(load->slot < desc->input_count, "it loads input %d, which it does not have",
            load->slot);
    if (desc->family != RN_MAP && code != &desc->prologue && load->slot == 0)
        return RN_OK; /* the core's result */
    const rn_operand *input = &desc->operands[load->slot];
    REQUIRE(load->dtype == input->dtype, "it loads input %d as another dtype", load->slot);
    REQUIRE(rn_view_stays_within(&desc->views[load->slot], &code->shape, input->count),
            "its view of input %d is out of bounds", load->slot);
    return RN_OK;
}

static rn_status verify_program(const rn_kernel_desc *desc, const rn_code *code, int outputs) {
    int stores = 0;
    for (int i = 0; i < code->length; i++) {
        const rn_instr *instr = &code->instrs[i];
        for (int j = 0; j < rn_opcodes[instr->opcode].arity; j++)
            REQUIRE(instr->args[j] < i, "instruction %d reads a register that is not yet set", i);
        if (instr->opcode == RN_EW_LOAD)
            RN_TRY(verify_load(desc, code, instr));
        stores += instr->opcode == RN_EW_STORE;
    }
    REQUIRE(stores == outputs, "it does not store each output once");
    return RN_OK;
}

/* A prologue stores the core's input, and any output but the first. */
static rn_status verify_code(const rn_kernel_desc *desc) {
    if (desc->prologue.length)
        RN_TRY(verify_program(desc, &desc->prologue, desc->output_count));
    if (!desc->code_length)
        return RN_OK;
    rn_code code = rn_kernel_code(desc);
    return verify_program(desc, &code, desc->family == RN_MAP ? desc->output_count : 1);
}

static rn_status verify_attention(const rn_kernel_desc *desc) {
    const rn_attention_layout layout = rn_attention_layout_of(desc);
    for (int i = 0; i < layout.heads.view_count; i++)
        REQUIRE(rn_heads_stay_within(&layout.heads.views[i], &layout.heads.shape,
                                     &layout.matrices[i], desc->operands[i].count),
                "its view of operand %d is out of bounds", i);
    return RN_OK;
}

static rn_status verify_kernel(const rn_step *step) {
    const rn_kernel_desc *desc = &step->desc;
    for (int i = 0; i < rn_step_operand_count(step); i++) {
        const rn_buffer *buffer = step->operands[i];
        REQUIRE(desc->operands[i].dtype == buffer->operand.dtype &&
                    desc->operands[i].count == buffer->operand.count,
                "its descriptor has another type for %%%d", buffer->number);
    }
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i];
        REQUIRE(
            rn_view_stays_within(&piece->from, &piece->shape, desc->operands[piece->input].count) &&
                rn_view_stays_within(&piece->to, &piece->shape,
                                     rn_step_output(step)->operand.count),
            "its piece %d is out of bounds", i);
    }
    if (desc->family == RN_ATTENTION)
        RN_TRY(verify_attention(desc));
    return verify_code(desc);
}

/* ---- Definitions and uses ---- */

static rn_status verify_input(verifier *v, const rn_step *step, int index) {
    const rn_buffer *input = step->operands[index];
    v->buffers[input->number].reads++;
    if (input->is_constant)
        return RN_OK;
    REQUIRE(v->buffers[input->number].is_defined, "it reads %%%d before that is written",
            input->number);
    if (v->ir->stage < RN_IR_SCHEDULED)
        return RN_OK;
    REQUIRE(!v->buffers[input->number].is_overwritten || step->undoes,
            "it reads %%%d after an update in place", input->number);
    int device = rn_step_reads_on_host(step, index) ? RN_CPU : step->device;
    REQUIRE(step->kind == RN_STEP_COPY || input->device == device,
            "it reads %%%d from another device", input->number);
    const rn_step *copy = input->producer;
    bool is_download = copy && copy->kind == RN_STEP_COPY && copy->device != input->device;
    REQUIRE(!is_download || copy->position < v->after_last_wait[copy->device],
            "it reads %%%d with no wait for its download", input->number);
    return RN_OK;
}

static rn_status verify_output(verifier *v, const rn_step *step, const rn_buffer *output) {
    REQUIRE(!v->buffers[output->number].is_defined, "%%%d is written twice", output->number);
    REQUIRE(output->producer == step, "%%%d names another step as its producer", output->number);
    REQUIRE(step->kind == RN_STEP_COPY || output->device == step->device,
            "it writes %%%d on another device", output->number);
    v->buffers[output->number].is_defined = true;
    return RN_OK;
}

static rn_status verify_readers(const verifier *v, const rn_buffer *buffer) {
    int reads = v->buffers[buffer->number].reads;
    REQUIRE(buffer->readers == reads, "%%%d has %d readers, but counts %d", buffer->number, reads,
            buffer->readers);
    return RN_OK;
}

/* ---- The memory plan ---- */

/* The first range that ends after `offset`, by binary search. */
static size_t find_range(const range_list *list, uint64_t offset) {
    size_t low = 0;
    size_t high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static rn_status occupy(verifier *v, int device, range wanted) {
    range_list *list = &v->in_use[device];
    REQUIRE(wanted.start % v->ir->devices->items[device]->alignment == 0,
            "offset %" PRIu64 " is misaligned", wanted.start);
    REQUIRE(wanted.end <= v->ir->arena_bytes[device], "offset %" PRIu64 " is beyond the arena",
            wanted.start);
    size_t at = find_range(list, wanted.start);
    REQUIRE(at == list->count || list->items[at].start >= wanted.end,
            "the memory at offset %" PRIu64 " is still in use", wanted.start);
    RN_TRY(RN_PUSH(*list, wanted));
    memmove(list->items + at + 1, list->items + at, (list->count - 1 - at) * sizeof wanted);
    list->items[at] = wanted;
    return RN_OK;
}

/* It does nothing if another buffer, or none, has that memory by now. */
static void vacate(verifier *v, int device, uint64_t offset, const rn_buffer *buffer) {
    range_list *list = &v->in_use[device];
    size_t at = find_range(list, offset);
    if (at == list->count || list->items[at].buffer != buffer)
        return;
    list->count--;
    memmove(list->items + at, list->items + at + 1, (list->count - at) * sizeof *list->items);
}

static bool dies_at(const verifier *v, const rn_buffer *buffer, const rn_step *step) {
    return rn_buffer_is_in_arena(buffer) && v->buffers[buffer->number].last_use == step->position;
}

static rn_status verify_memory(verifier *v, const rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++) {
        const rn_buffer *input = step->operands[i];
        if (dies_at(v, input, step) && rn_step_can_overwrite(step, input) &&
            rn_buffer_is_in_arena(rn_step_output(step)) &&
            rn_step_output(step)->offset == input->offset)
            vacate(v, input->device, input->offset, input);
    }
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++) {
        const rn_buffer *output = step->operands[i];
        if (rn_buffer_is_in_arena(output))
            RN_TRY(
                occupy(v, output->device,
                       (range){output->offset, output->offset + rn_buffer_bytes(output), output}));
    }
    if (step->kernel && step->kernel->scratch_bytes && !step->undoes) {
        uint64_t offset = step->scratch_offset;
        RN_TRY(
            occupy(v, step->device, (range){offset, offset + step->kernel->scratch_bytes, NULL}));
        vacate(v, step->device, offset, NULL);
    }
    for (int i = 0; i < rn_step_operand_count(step); i++)
        if (dies_at(v, step->operands[i], step))
            vacate(v, step->operands[i]->device, step->operands[i]->offset, step->operands[i]);
    return RN_OK;
}

/* ---- The whole ---- */

static rn_status verify_step(verifier *v, const rn_step *step) {
    if (step->kind == RN_STEP_KERNEL)
        RN_TRY(verify_kernel(step));
    for (int i = 0; i < step->desc.input_count; i++)
        RN_TRY(verify_input(v, step, i));
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        RN_TRY(verify_output(v, step, step->operands[i]));
    if (rn_step_is_in_place(step) && !step->undoes)
        v->buffers[step->operands[2]->number].is_overwritten = true;
    if (step->kind == RN_STEP_WAIT)
        v->after_last_wait[step->device] = step->position + 1;
    bool needs_kernel = step->kind == RN_STEP_KERNEL || step->kind == RN_STEP_GROUP;
    REQUIRE(v->ir->stage < RN_IR_PREPARED || !needs_kernel || step->kernel, "it has no kernel");
    return v->ir->stage < RN_IR_ALLOCATED ? RN_OK : verify_memory(v, step);
}

static rn_status verify_outputs(verifier *v) {
    const rn_ir *ir = v->ir;
    for (size_t i = 0; i < ir->segment->outputs.count; i++) {
        const rn_buffer *output = ir->outputs[i];
        v->buffers[output->number].reads++;
        REQUIRE(v->buffers[output->number].is_defined || output->is_constant ||
                    !output->operand.count,
                "the output %%%d is never written", output->number);
        REQUIRE(ir->stage < RN_IR_SCHEDULED || output->slot == ir->segment->outputs.items[i].slot,
                "the output %%%d is not in its slot", output->number);
    }
    return RN_OK;
}

static rn_status verify(verifier *v) {
    const rn_step_list *order = rn_ir_order(v->ir);
    for (size_t i = 0; i < v->ir->segment->inputs.count; i++)
        v->buffers[v->ir->inputs[i]->number].is_defined = true;
    for (size_t i = 0; i < order->count; i++)
        for (int j = 0; j < rn_step_operand_count(order->items[i]); j++)
            v->buffers[order->items[i]->operands[j]->number].last_use = i;
    for (size_t i = 0; i < order->count; i++) {
        const rn_step *step = order->items[i];
        rn_status status = step->live ? verify_step(v, step) : RN_OK;
        if (status)
            return rn_blame_node(rn_annotate(status, "step %zu", i), step->blame);
    }
    RN_TRY(verify_outputs(v));
    for (size_t i = 0; i < order->count; i++)
        for (int j = 0; order->items[i]->live && j < rn_step_operand_count(order->items[i]); j++)
            RN_TRY(verify_readers(v, order->items[i]->operands[j]));
    return RN_OK;
}

rn_status rn_ir_verify(const rn_ir *ir) {
    verifier v = {.ir = ir,
                  .buffers = rn_zalloc_array((size_t)ir->buffer_count, sizeof(buffer_facts))};
    rn_status status = v.buffers ? verify(&v) : rn_out_of_memory();
    rn_free(v.buffers);
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        rn_free(v.in_use[i].items);
    return status;
}
