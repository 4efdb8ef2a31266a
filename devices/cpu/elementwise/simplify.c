/* Peephole optimisation of elementwise instructions, into the CPU's own opcodes. Powers with a
 * constant exponent are reduced in strength, and common pairs become superinstructions, which make
 * one pass over a chunk in place of two. */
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

static bool is_zero(const rn_instr *instr) {
    return instr->opcode == RN_EW_CONST && instr->constant.f == 0;
}

/* This is how activations and their gradients choose. */
static void merge_choice(const rn_cpu_isa *isa, const rn_instr *code, rn_instr *instr) {
    const rn_instr *test = &code[instr->args[0]];
    if (test->opcode != RN_EW_LESS || code[test->args[0]].dtype != instr->dtype ||
        !rn_cpu_loop_find(isa, RN_EW_IF_NEGATIVE, (rn_dtype)instr->dtype))
        return;
    for (int side = 0; side < 2; side++)
        if (is_zero(&code[test->args[side]])) {
            instr->opcode = side ? RN_EW_IF_NEGATIVE : RN_EW_IF_POSITIVE;
            instr->args[0] = test->args[!side];
        }
}

/* A product of halves must be rounded to a half, so it stays apart. */
static void merge_product(const rn_cpu_isa *isa, const rn_instr *code, const int *uses,
                          rn_instr *instr) {
    int side = code[instr->args[0]].opcode != RN_EW_MUL;
    const rn_instr *product = &code[instr->args[side]];
    if (product->opcode == RN_EW_MUL && uses[instr->args[side]] == 1 &&
        rn_cpu_loop_find(isa, RN_EW_MUL_ADD, (rn_dtype)instr->dtype))
        *instr = (rn_instr){.opcode = RN_EW_MUL_ADD,
                            .dtype = instr->dtype,
                            .args = {product->args[0], product->args[1], instr->args[!side]}};
}

void rn_cpu_simplify_code(const rn_cpu_isa *isa, rn_instr *code, int length) {
    int uses[RN_MAX_CODE] = {0};
    for (const rn_instr *instr = code; instr < code + length; instr++)
        for (int i = 0; i < rn_opcodes[instr->opcode].arity; i++)
            uses[instr->args[i]]++;
    for (rn_instr *instr = code; instr < code + length; instr++) {
        if (has_constant(code, instr, RN_EW_POW))
            reduce_power(isa, code, instr);
        else if (has_constant(code, instr, RN_EW_MAX) || has_constant(code, instr, RN_EW_MIN))
            merge_clamp(isa, code, instr);
        else if (instr->opcode == RN_EW_SELECT)
            merge_choice(isa, code, instr);
        else if (instr->opcode == RN_EW_ADD)
            merge_product(isa, code, uses, instr);
    }
}
