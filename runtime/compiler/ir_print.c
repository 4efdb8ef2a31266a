/* The IR as text, for the option `dump`. docs/tour.md reads through an example. A step is written
 *
 *     %3: f32[4] at 64 = matmul %0, %1 {m=2, n=2, k=4} on CPU:0 by "AVX2 gemm"  # "y"
 *
 * with its outputs first, its device, kernel and arena offset once it has them, and its op last.
 * Its elementwise code, if it has any, follows on indented lines. */
#include <inttypes.h>
#include <string.h>

#include "ops/kernel_print.h"
#include "runtime/compiler/passes/fold.h"

enum { INDENT = 4, MAX_SHOWN_ELEMENTS = 8 };

typedef struct printer {
    const rn_ir *ir;
    rn_text *text;
    rn_arena arena;
    bool *is_declared; /* by the number of a buffer */
    int indent;
} printer;

/* A name may hold anything, so it is quoted as in C. */
static void print_quoted(const printer *p, const char *name) {
    rn_text_printf(p->text, "\"");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (*c < ' ' || *c == 0x7f)
            rn_text_printf(p->text, "\\%03o", *c);
        else
            rn_text_printf(p->text, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    }
    rn_text_printf(p->text, "\"");
}

static void begin_line(const printer *p) {
    rn_text_printf(p->text, "%*s", p->indent, "");
}

static void end_line(const printer *p, const char *name) {
    if (name) {
        rn_text_printf(p->text, "  # ");
        print_quoted(p, name);
    }
    rn_text_printf(p->text, "\n");
}

static void print_device(const printer *p, const char *preposition, int device) {
    const rn_device *item = p->ir->devices->items[device];
    if (p->ir->stage >= RN_IR_PLACED)
        rn_text_printf(p->text, " %s %s:%d", preposition, item->info.type, RN_MAX(item->gpu, 0));
}

static void print_definition(const printer *p, const rn_buffer *buffer, bool is_stored) {
    p->is_declared[buffer->number] = true;
    rn_text_printf(p->text, "%%%d: %s[%lld]", buffer->number, rn_dtype_name(buffer->operand.dtype),
                   (long long)buffer->operand.count);
    if (p->ir->stage < RN_IR_ALLOCATED || buffer->is_constant || !is_stored)
        return;
    if (rn_buffer_is_in_arena(buffer))
        rn_text_printf(p->text, " at %" PRIu64, buffer->offset);
    else
        rn_text_printf(p->text, " in slot %d", buffer->slot);
}

/* Only short constants that were given are shown: what has been evaluated depends on earlier runs.
 */
static void print_elements(const printer *p, const rn_buffer *buffer) {
    const void *data =
        buffer->fold.given ? buffer->fold.given->results->value.data : rn_buffer_data(buffer);
    if (buffer->producer || !data || buffer->operand.count > MAX_SHOWN_ELEMENTS)
        return;
    rn_dtype dtype = buffer->operand.dtype;
    rn_text_printf(p->text, " [");
    for (int64_t i = 0; i < buffer->operand.count; i++) {
        uint64_t aligned; /* weights in a file may not be */
        memcpy(&aligned, (const char *)data + (size_t)i * rn_dtype_size(dtype),
               rn_dtype_size(dtype));
        rn_text_printf(p->text, "%s", i ? ", " : "");
        rn_scalar_print(dtype, rn_scalar_load(dtype, &aligned, 0), p->text);
    }
    rn_text_printf(p->text, "]");
}

/* A constant is declared just before its first use. So is an empty output, which no step writes. */
static void declare(const printer *p, const rn_buffer *buffer) {
    if (p->is_declared[buffer->number])
        return;
    begin_line(p);
    print_definition(p, buffer, true);
    rn_text_printf(p->text, " = %s", buffer->producer ? "folded" : "constant");
    print_elements(p, buffer);
    end_line(p, buffer->fold.given && !buffer->is_named_by_user ? NULL : buffer->name);
}

static void print_operation(const printer *p, const rn_step *step) {
    static const char *const kinds[] = {[RN_STEP_GROUP] = "group",
                                        [RN_STEP_COPY] = "copy",
                                        [RN_STEP_RNG_STATE] = "rng-state",
                                        [RN_STEP_ALL_REDUCE] = "all-reduce",
                                        [RN_STEP_WAIT] = "wait"};
    bool is_kernel = step->kind == RN_STEP_KERNEL;
    rn_text_printf(p->text, "%s",
                   is_kernel ? rn_family_name(step->desc.family) : kinds[step->kind]);
    for (int i = 0; i < step->desc.input_count; i++)
        rn_text_printf(p->text, "%s %%%d", i ? "," : "", step->operands[i]->number);
    if (!is_kernel)
        return;
    rn_text_printf(p->text, " {");
    rn_kernel_print_fields(&step->desc, p->text);
    rn_text_printf(p->text, "}");
}

static void print_launch(const printer *p, const rn_step *step) {
    if (step->kind == RN_STEP_COPY)
        print_device(p, "to", rn_step_output(step)->device);
    else
        print_device(p, step->kind == RN_STEP_WAIT ? "for" : "on", step->device);
    if (!step->kernel)
        return;
    rn_text_printf(p->text, " by ");
    print_quoted(p, step->kernel->name);
    if (p->ir->stage >= RN_IR_ALLOCATED && step->kernel->scratch_bytes)
        rn_text_printf(p->text, " with %zu bytes of scratch at %" PRIu64,
                       step->kernel->scratch_bytes, step->scratch_offset);
}

static rn_status print_step(printer *p, const rn_step *step, bool is_member) {
    int *numbers = RN_NEW(&p->arena, int, rn_step_operand_count(step));
    if (!numbers)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < rn_step_operand_count(step); i++)
        numbers[i] = step->operands[i]->number;
    for (int i = 0; i < step->desc.input_count; i++)
        declare(p, step->operands[i]);
    begin_line(p);
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++) {
        print_definition(p, step->operands[i], !is_member);
        rn_text_printf(p->text, i + 1 < rn_step_operand_count(step) ? ", " : " = ");
    }
    print_operation(p, step);
    if (!is_member)
        print_launch(p, step);
    end_line(p, step->op == RN_NO_INDEX ? NULL : p->ir->ops[step->op].source->node->name);
    p->indent += INDENT;
    rn_kernel_print_body(&step->desc, numbers, p->indent, p->text);
    for (int i = 0; step->kind == RN_STEP_GROUP && i < step->member_count; i++)
        RN_TRY(print_step(p, step->members[i], true));
    p->indent -= INDENT;
    return RN_OK;
}

static rn_status print_steps(printer *p) {
    const rn_step_list *order = rn_ir_order(p->ir);
    size_t sequence_end = 0;
    for (size_t i = 0; i < order->count; i++) {
        const rn_step *step = order->items[i];
        if (step->sequence) {
            rn_text_printf(p->text, "sequence by ");
            print_quoted(p, step->sequence->kernel->name);
            end_line(p, NULL);
            sequence_end = i + step->sequence->step_count;
        }
        p->indent = i < sequence_end ? INDENT : 0;
        if (step->live)
            RN_TRY(print_step(p, step, false));
    }
    p->indent = 0;
    return RN_OK;
}

static rn_status print(printer *p) {
    const rn_ir *ir = p->ir;
    const rn_program_value *values = ir->program->values.items;
    p->is_declared = RN_NEW(&p->arena, bool, ir->buffer_count);
    if (!p->is_declared)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < ir->segment->inputs.count; i++) {
        const rn_plan_input *input = &ir->signature->inputs[i];
        print_definition(p, ir->inputs[i], true);
        rn_text_printf(p->text, " = input {shape=%s}", rn_shape_label(&input->type.shape).text);
        print_elements(p, ir->inputs[i]);
        print_device(p, "on", input->device);
        end_line(p, values[ir->segment->inputs.items[i].value].port->value.name);
    }
    RN_TRY(print_steps(p));
    for (size_t i = 0; i < ir->segment->outputs.count; i++) {
        declare(p, ir->outputs[i]);
        rn_text_printf(p->text, "output %%%d {shape=%s}", ir->outputs[i]->number,
                       rn_shape_label(&ir->output_types[i].shape).text);
        end_line(p, values[ir->segment->outputs.items[i].value].port->value.name);
    }
    for (int i = 0; i < ir->devices->count; i++) {
        if (!ir->arena_bytes[i])
            continue;
        rn_text_printf(p->text, "arena of %" PRIu64 " bytes", ir->arena_bytes[i]);
        print_device(p, "on", i);
        end_line(p, NULL);
    }
    return rn_text_status(p->text);
}

rn_status rn_ir_print(const rn_ir *ir, rn_text *text) {
    printer p = {.ir = ir, .text = text};
    rn_status status = print(&p);
    rn_arena_release(&p.arena);
    return status;
}
