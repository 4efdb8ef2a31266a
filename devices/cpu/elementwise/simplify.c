/* Peephole optimisation of elementwise instructions, into the CPU's own opcodes: strength reduction
 * of powers with a constant exponent, and one clamp for a maximum and a minimum. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/elementwise/program.h"

static const struct {
    double exponent;
    uint8_t opcode;
} powers[] = {{2, RN_EW_MUL},
              {3, RN_EW_CUBE},
              {-1, RN_EW_INVERSE},
              {0.5, RN_EW_ROOT},
              {-0.5, RN_EW_INVERSE_ROOT}};

static bool has_constant(const rn_instr *code, const rn_instr *instr, int opcode) {
    return instr->opcode == opcode && code[instr->args[1]].opcode == RN_EW_CONST;
}

static bool has_loop(const rn_cpu_isa *isa, int opcode, rn_dtype dtype) {
    return rn_cpu_loop_find(isa, opcode, rn_dtype_in(dtype, RN_HALVES) ? RN_F32 : dtype);
}

static void reduce_power(const rn_cpu_isa *isa, const rn_instr *code, rn_instr *instr) {
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (!rn_dtype_in(dtype, RN_FLOATS))
        return;
    double exponent = rn_scalar_cast(code[instr->args[1]].constant, RN_F64, dtype).f;
    for (size_t i = 0; i < RN_COUNT(powers); i++)
        if (exponent == powers[i].exponent && has_loop(isa, powers[i].opcode, dtype)) {
            instr->opcode = powers[i].opcode;
            instr->args[1] = instr->args[0];
        }
}

/* With its bounds in order, a clamp may apply either first. NaN is in order with nothing. */
static void merge_clamp(const rn_cpu_isa *isa, const rn_instr *code, rn_instr *instr) {
    const rn_instr *inner = &code[instr->args[0]];
    bool ends_low = instr->opcode == RN_EW_MAX;
    rn_dtype dtype = (rn_dtype)instr->dtype;
    if (!has_constant(code, inner, ends_low ? RN_EW_MIN : RN_EW_MAX) ||
        !has_loop(isa, RN_EW_CLAMP, dtype))
        return;
    uint8_t low = (ends_low ? instr : inner)->args[1], high = (ends_low ? inner : instr)->args[1];
    rn_scalar least = code[low].constant, greatest = code[high].constant;
    if (rn_dtype_in(dtype, RN_FLOATS) ? least.f <= greatest.f : least.i <= greatest.i)
        *instr = (rn_instr){
            .opcode = RN_EW_CLAMP, .dtype = instr->dtype, .args = {inner->args[0], low, high}};
}

void rn_cpu_simplify_code(const rn_cpu_isa *isa, rn_instr *code, int length) {
    for (rn_instr *instr = code; instr < code + length; instr++) {
        if (has_constant(code, instr, RN_EW_POW))
            reduce_power(isa, code, instr);
        else if (has_constant(code, instr, RN_EW_MAX) || has_constant(code, instr, RN_EW_MIN))
            merge_clamp(isa, code, instr);
    }
}
