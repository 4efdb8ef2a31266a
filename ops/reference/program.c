/* Runs elementwise programs one point at a time, as maps and as epilogues. */
#include "ops/reference/families.h"

typedef struct machine {
    const rn_kernel_desc *desc;
    void *const *operands;
    int rank;
    int64_t point[RN_MAX_RANK];
    int64_t position;         /* of the point in the outputs */
    const rn_scalar *product; /* what LOAD 0 gives in an epilogue; NULL in a map */
    rn_fault fault;
} machine;

static rn_scalar narrow(rn_scalar value, rn_dtype dtype) {
    return rn_scalar_cast(value, rn_dtype_in(dtype, RN_FLOATS) ? RN_F64 : RN_U64, dtype);
}

static rn_scalar load(const machine *m, int slot) {
    if (slot == 0 && m->product)
        return *m->product;
    int64_t at = rn_view_at(&m->desc->views[slot], m->rank, m->point);
    return rn_operand_load(m->desc, m->operands, slot, at);
}

static rn_scalar execute(machine *m, const rn_instr *instr, const rn_scalar *registers) {
    rn_opcode opcode = (rn_opcode)instr->opcode;
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (opcode == RN_EW_LOAD)
        return load(m, instr->slot);
    if (opcode == RN_EW_CONST)
        return narrow(instr->constant, dtype);

    rn_scalar a = registers[instr->args[0]];
    rn_dtype operand_dtype = (rn_dtype)m->desc->code[instr->args[0]].dtype;
    if (opcode == RN_EW_CAST)
        return rn_scalar_cast(a, operand_dtype, dtype);
    if (opcode == RN_EW_SELECT)
        return registers[instr->args[a.u ? 1 : 2]];
    if (opcode == RN_EW_STORE) {
        rn_output_store(m->desc, m->operands, instr->slot, m->position, a);
        return a;
    }
    rn_scalar b = rn_opcodes[opcode].arity == 2 ? registers[instr->args[1]] : a;
    return narrow(rn_reference_opcode(opcode, operand_dtype, a, b, &m->fault), dtype);
}

static rn_status run_point(machine *m) {
    rn_scalar registers[RN_MAX_CODE];
    for (int i = 0; i < m->desc->code_length; i++)
        registers[i] = execute(m, &m->desc->code[i], registers);
    return m->fault ? rn_fault_status(m->fault, 0, 0) : RN_OK;
}

rn_status rn_reference_map(const rn_kernel_desc *desc, void *const *operands) {
    machine m = {.desc = desc, .operands = operands, .rank = desc->map.rank};
    bool only_moves = rn_kernel_is_move(desc);
    int source = desc->code[0].slot;
    do {
        if (only_moves)
            rn_operand_copy(desc, operands, source,
                            rn_view_at(&desc->views[source], m.rank, m.point), m.position, 1);
        else
            RN_TRY(run_point(&m));
        m.position++;
    } while (rn_next_point(&desc->map, m.point));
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
    machine m = {desc, operands, 2, {row, column}, position, &product, RN_NO_FAULT};
    return run_point(&m);
}
