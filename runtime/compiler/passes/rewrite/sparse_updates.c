/* Finds the updates of a variable that change only a few of its rows, though they are written on
 * all of them: a step of gradient descent on an embedding table, or assign_add(table,
 * scatter_nd(...)).
 *
 *     map(table, scatter(rows, indices) into zeros)
 *
 * becomes a map of just the rows at the indices, and a scatter of them into the table, which
 * passes/in_place.c then makes in place. Each row gets the same sums in the same order. The
 * other rows are left alone, even if a scalar such as the learning rate is not finite. */
#include "runtime/compiler/passes/in_place.h"
#include "runtime/compiler/passes/rewrite/rewrite.h"

/* It takes seven small kernels for two large ones, so the table must be large, and far larger than
 * the rows. Both numbers are estimates. */
enum { LEAST_ELEMENTS = 1 << 16, LEAST_RATIO = 8 };

enum { UPDATES, INDICES };

/* What a register holds in the rows that the scatter leaves at zero. */
typedef enum content { ANYTHING, OLD, ZERO, SCALAR } content;

static bool replaces(const rn_ir *ir, const rn_buffer *result, const rn_buffer *old) {
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        if (ir->outputs[i] == result && rn_output_replaces(ir, i, old))
            return true;
    return false;
}

static content content_of_input(const rn_rewriter *r, int input) {
    const rn_buffer *buffer = r->step->operands[input];
    if (buffer->operand.count == 1)
        return SCALAR;
    if (!rn_step_reads_in_order(r->step, input))
        return ANYTHING;
    if (replaces(r->ir, rn_step_output(r->step), buffer))
        return OLD;
    const rn_step *scatter = rn_producer_nearby(r, buffer, RN_SCATTER);
    bool is_sum =
        scatter && scatter->desc.input_count == 2 && scatter->desc.gather.combine == RN_EW_ADD;
    return is_sum && !scatter->desc.gather.skips_negative && buffer->readers == 1 ? ZERO : ANYTHING;
}

/* A scalar is taken to be finite, so a rate of NaN spoils only the rows that it is for. */
static content content_of(const rn_instr *instr, const content *registers, rn_dtype variable) {
    const content a = registers[instr->args[0]], b = registers[instr->args[1]];
    bool is_scalar = true;
    for (int i = 0; i < rn_opcodes[instr->opcode].arity; i++)
        is_scalar &= registers[instr->args[i]] == SCALAR;
    if (is_scalar)
        return SCALAR;
    switch (instr->opcode) {
    case RN_EW_STORE:
        return a;
    case RN_EW_CAST: {
        bool is_exact = instr->dtype == variable ||
                        (instr->dtype == RN_F32 && rn_dtype_in(variable, RN_HALVES));
        return a != OLD || is_exact ? a : ANYTHING;
    }
    case RN_EW_NEG:
        return a == OLD ? ANYTHING : a;
    case RN_EW_MUL:
        return (a == ZERO && b == SCALAR) || (a == SCALAR && b == ZERO) ? ZERO : ANYTHING;
    case RN_EW_ADD:
    case RN_EW_SUB:
        return b == ZERO ? a : a == ZERO && instr->opcode == RN_EW_ADD ? b : ANYTHING;
    case RN_EW_SELECT:
        return b == OLD && registers[instr->args[2]] == OLD ? OLD : ANYTHING;
    default:
        return ANYTHING;
    }
}

/* Abstract interpretation: whether the map gives the old value wherever the scatter gives zero. */
static bool keeps_other_rows(const rn_step *map, const content *inputs) {
    content registers[RN_MAX_CODE] = {ANYTHING};
    for (int i = 0; i < map->desc.code_length; i++) {
        const rn_instr *instr = &map->desc.code[i];
        registers[i] = instr->opcode == RN_EW_LOAD
                           ? inputs[instr->slot]
                           : content_of(instr, registers, rn_step_output(map)->operand.dtype);
    }
    return registers[map->desc.code_length - 1] == OLD;
}

static rn_buffer *add_counting(rn_rewriter *r, int64_t count) {
    int32_t *numbers = RN_NEW(&r->ir->arena, int32_t, count);
    rn_buffer *constant = NULL;
    for (int32_t i = 0; numbers && i < count; i++)
        numbers[i] = i;
    r->status = numbers ? rn_buffer_create_constant(r->ir, (rn_operand){RN_I32, count}, numbers,
                                                    NULL, &constant)
                        : RN_OUT_OF_MEMORY;
    return constant;
}

/* Gives each update the sum of all those for its row. They are added up in the place of the last.
 */
static rn_buffer *sum_by_row(rn_rewriter *r, const rn_step *scatter) {
    const rn_gather_desc *rows = &scatter->desc.gather;
    rn_buffer *updates = scatter->operands[UPDATES], *indices = scatter->operands[INDICES];
    rn_kernel_desc desc = {.family = RN_SCATTER, .input_count = 2, .gather = *rows};
    desc.gather.inner = 1;
    desc.gather.combine = RN_EW_STORE;
    const rn_operand one_for_each_row = {RN_I32,
                                         rn_step_output(scatter)->operand.count / rows->inner};
    rn_buffer *lasts = rn_add_kernel(
        r, &desc, (rn_buffer *[]){add_counting(r, rows->count), indices}, one_for_each_row);
    rn_buffer *places = rn_add_gather(r, desc.gather, lasts, indices);
    desc.gather = (rn_gather_desc){.batch = 1,
                                   .outer = 1,
                                   .count = rows->count,
                                   .inner = rows->inner,
                                   .lengths = {rows->count},
                                   .depth = 1,
                                   .combine = RN_EW_ADD};
    rn_buffer *sums = rn_add_kernel(r, &desc, (rn_buffer *[]){updates, places}, updates->operand);
    return rn_add_gather(r, desc.gather, sums, places);
}

static bool update_rows(rn_rewriter *r, const content *contents, rn_buffer *table,
                        const rn_step *scatter) {
    rn_buffer *indices = scatter->operands[INDICES], *inputs[RN_MAX_MAP_INPUTS];
    rn_buffer *sums = sum_by_row(r, scatter);
    rn_buffer *old = rn_add_gather(r, scatter->desc.gather, table, indices);
    const int64_t count = scatter->operands[UPDATES]->operand.count;
    rn_view views[RN_MAX_MAP_INPUTS];
    rn_kernel_desc map = r->step->desc;
    map.map = (rn_shape){1, {count}};
    map.views = views;
    for (int i = 0; i < map.input_count; i++) {
        inputs[i] = contents[i] == OLD ? old : contents[i] == ZERO ? sums : r->step->operands[i];
        views[i] = (rn_view){0, {contents[i] != SCALAR}};
    }
    rn_buffer *rows = rn_add_kernel(r, &map, inputs, (rn_operand){table->operand.dtype, count});
    rn_kernel_desc store = {.family = RN_SCATTER, .input_count = 3, .gather = scatter->desc.gather};
    store.gather.combine = RN_EW_STORE;
    return rn_replace_kernel(r, &store, (rn_buffer *[]){rows, indices, table});
}

bool rn_update_sparsely(rn_rewriter *r) {
    const rn_step *map = r->step, *scatter = NULL;
    const int64_t count = rn_step_output(map)->operand.count;
    if (count < LEAST_ELEMENTS || count > INT32_MAX)
        return false;
    content contents[RN_MAX_MAP_INPUTS] = {ANYTHING};
    rn_buffer *table = NULL;
    for (int i = 0; i < map->desc.input_count; i++) {
        contents[i] = content_of_input(r, i);
        if (contents[i] == ANYTHING || (contents[i] == ZERO && scatter))
            return false;
        table = contents[i] == OLD ? map->operands[i] : table;
        scatter = contents[i] == ZERO ? map->operands[i]->producer : scatter;
    }
    return table && scatter && scatter->desc.gather.batch * scatter->desc.gather.outer == 1 &&
           scatter->operands[UPDATES]->operand.count <= count / LEAST_RATIO &&
           table->operand.dtype == rn_step_output(map)->operand.dtype &&
           keeps_other_rows(map, contents) && update_rows(r, contents, table, scatter);
}
