/* Runs elementwise programs one point at a time, as maps and as epilogues. */
#include "ops/reference/families.h"

typedef struct interpreter {
    const rn_kernel_desc *desc;
    void *const *operands;
    int rank;
    int64_t point[RN_MAX_RANK];
    int64_t position;         /* the point's position in the outputs */
    const rn_scalar *product; /* what LOAD 0 gives in an epilogue; NULL in a map */
    rn_fault fault;
} interpreter;

static rn_scalar narrow(rn_scalar value, rn_dtype dtype) {
    return rn_scalar_cast(value, rn_dtype_in(dtype, RN_FLOATS) ? RN_F64 : RN_U64, dtype);
}

static rn_scalar load(const interpreter *state, int slot) {
    if (slot == 0 && state->product)
        return *state->product;
    int64_t at = rn_view_at(&state->desc->views[slot], state->rank, state->point);
    return rn_operand_load(state->desc, state->operands, slot, at);
}

static rn_scalar execute(interpreter *state, const rn_instr *instr, const rn_scalar *registers) {
    rn_opcode opcode = (rn_opcode)instr->opcode;
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (opcode == RN_EW_LOAD)
        return load(state, instr->slot);
    if (opcode == RN_EW_CONST)
        return narrow(instr->constant, dtype);

    rn_scalar a = registers[instr->args[0]];
    rn_dtype operand_dtype = (rn_dtype)state->desc->code[instr->args[0]].dtype;
    if (opcode == RN_EW_CAST)
        return rn_scalar_cast(a, operand_dtype, dtype);
    if (opcode == RN_EW_SELECT)
        return registers[instr->args[a.u ? 1 : 2]];
    if (opcode == RN_EW_STORE) {
        rn_output_store(state->desc, state->operands, instr->slot, state->position, a);
        return a;
    }
    rn_scalar b = rn_opcodes[opcode].arity == 2 ? registers[instr->args[1]] : a;
    return narrow(rn_reference_opcode(opcode, operand_dtype, a, b, &state->fault), dtype);
}

static rn_status run_point(interpreter *state) {
    rn_scalar registers[RN_MAX_CODE];
    for (int i = 0; i < state->desc->code_length; i++)
        registers[i] = execute(state, &state->desc->code[i], registers);
    return state->fault ? rn_fault_status(state->fault, 0, 0) : RN_OK;
}

rn_status rn_reference_map(const rn_kernel_desc *desc, void *const *operands) {
    interpreter state = {.desc = desc, .operands = operands, .rank = desc->map.rank};
    bool only_moves = rn_kernel_is_move(desc);
    int source = desc->code[0].slot;
    do {
        if (only_moves)
            rn_operand_copy(desc, operands, source,
                            rn_view_at(&desc->views[source], state.rank, state.point),
                            state.position, 1);
        else
            RN_TRY(run_point(&state));
        state.position++;
    } while (rn_next_point(&desc->map, state.point));
    return RN_OK;
}

rn_status rn_reference_store_product(const rn_kernel_desc *desc, void *const *operands,
                                     rn_scalar product, int64_t row, int64_t column,
                                     int64_t columns) {
    int64_t position = row * columns + column;
    if (desc->code_length == 0) {
        rn_output_store(desc, operands, 0, position, product);
        return RN_OK;
    }
    product = narrow(product, desc->operands[0].dtype);
    interpreter state = {desc, operands, 2, {row, column}, position, &product, RN_NO_FAULT};
    return run_point(&state);
}
