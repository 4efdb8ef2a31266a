/* Runs elementwise programs one point at a time: as maps, prologues and epilogues. */
#include "ops/reference/families.h"

typedef struct interpreter {
    const rn_kernel_desc *desc;
    void *const *operands;
    rn_code code;
    int64_t point[RN_MAX_RANK];
    int64_t position; /* the point's position in the outputs */
    /* What passes through slot 0 between the core and this code. An epilogue loads `result`, and a
     * prologue stores `input`. Each is NULL in any other code. */
    const rn_scalar *result;
    rn_scalar *input;
    rn_fault fault;
} interpreter;

static rn_scalar narrow(rn_scalar value, rn_dtype dtype) {
    return rn_scalar_cast(value, rn_dtype_in(dtype, RN_FLOATS) ? RN_F64 : RN_U64, dtype);
}

static rn_scalar load(const interpreter *state, int slot) {
    if (slot == 0 && state->result)
        return *state->result;
    int64_t at = rn_view_at(&state->desc->views[slot], state->code.shape.rank, state->point);
    return rn_operand_load(state->desc, state->operands, slot, at);
}

static void store(const interpreter *state, int slot, rn_scalar value) {
    if (slot == 0 && state->input)
        *state->input = value;
    else
        rn_output_store(state->desc, state->operands, slot, state->position, value);
}

static rn_scalar execute(interpreter *state, const rn_instr *instr, const rn_scalar *registers) {
    rn_opcode opcode = (rn_opcode)instr->opcode;
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (opcode == RN_EW_LOAD)
        return load(state, instr->slot);
    if (opcode == RN_EW_CONST)
        return narrow(instr->constant, dtype);

    rn_scalar a = registers[instr->args[0]];
    rn_dtype operand_dtype = (rn_dtype)state->code.instrs[instr->args[0]].dtype;
    if (opcode == RN_EW_CAST)
        return rn_scalar_cast(a, operand_dtype, dtype);
    if (opcode == RN_EW_SELECT)
        return registers[instr->args[a.u ? 1 : 2]];
    if (opcode == RN_EW_STORE) {
        store(state, instr->slot, a);
        return a;
    }
    rn_scalar b = rn_opcodes[opcode].arity == 2 ? registers[instr->args[1]] : a;
    return narrow(rn_reference_opcode(opcode, operand_dtype, a, b, &state->fault), dtype);
}

static rn_status run_point(interpreter *state) {
    rn_scalar registers[RN_MAX_CODE];
    for (int i = 0; i < state->code.length; i++)
        registers[i] = execute(state, &state->code.instrs[i], registers);
    return state->fault ? rn_fault_status(state->fault, 0, 0) : RN_OK;
}

static rn_status run_position(interpreter *state, int64_t position) {
    state->position = position;
    for (int axis = state->code.shape.rank - 1; axis >= 0; axis--) {
        state->point[axis] = position % state->code.shape.dims[axis];
        position /= state->code.shape.dims[axis];
    }
    return run_point(state);
}

rn_status rn_reference_map(const rn_kernel_desc *desc, void *const *operands) {
    interpreter state = {.desc = desc, .operands = operands, .code = rn_kernel_code(desc)};
    bool only_moves = rn_kernel_is_move(desc);
    int source = desc->code[0].slot;
    do {
        if (only_moves)
            rn_operand_copy(desc, operands, source,
                            rn_view_at(&desc->views[source], desc->map.rank, state.point),
                            state.position, 1);
        else
            RN_TRY(run_point(&state));
        state.position++;
    } while (rn_next_point(&desc->map, state.point));
    return RN_OK;
}

rn_scalar rn_reference_prologue(const rn_kernel_desc *desc, void *const *operands,
                                int64_t position) {
    rn_scalar input = {0};
    interpreter state = {
        .desc = desc, .operands = operands, .code = desc->prologue, .input = &input};
    run_position(&state, position); /* a prologue cannot fault */
    return input;
}

rn_status rn_core_store(const rn_kernel_desc *desc, void *const *operands, int64_t position,
                        rn_scalar result) {
    if (desc->code_length == 0) {
        rn_output_store(desc, operands, 0, position, result);
        return RN_OK;
    }
    result = narrow(result, rn_core_result(desc).dtype);
    interpreter state = {
        .desc = desc, .operands = operands, .code = rn_kernel_code(desc), .result = &result};
    return run_position(&state, position);
}
