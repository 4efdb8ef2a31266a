/* Finds the stages of a requantisation in elementwise code. It follows a value from one instruction
 * to its only reader, for as long as that reader is the next stage. The epilogue of a quantised
 * convolution that ends a residual block is matched whole:
 *
 *     sum  ADD bias  CAST  MUL scale                  scaled
 *          ROUND  ADD zero  CAST u8                   quantised,
 *          CAST  SUB zero  MUL scale                  and dequantised again
 *          ADD (residual  CAST  SUB zero  MUL scale)
 *          DIV scale  ROUND  ADD zero  CAST u8        quantised
 *
 * Each `take` moves past what it matches, and leaves the cursor alone if it returns false. */
#include <math.h>

#include "devices/cpu/integer/requantize.h"

enum { NONE = -1 };

typedef struct cursor {
    const rn_kernel_desc *desc;
    int value;
} cursor;

static bool is_byte(unsigned dtype) {
    return dtype == RN_U8 || dtype == RN_I8;
}

static int only_reader(const rn_kernel_desc *desc, int value) {
    int reader = NONE, reads = 0;
    for (int i = value + 1; i < desc->code_length; i++)
        for (int j = 0; j < rn_opcodes[desc->code[i].opcode].arity; j++)
            if (desc->code[i].args[j] == value) {
                reader = i;
                reads++;
            }
    return reads == 1 ? reader : NONE;
}

/* The only reader if it has that opcode, or else NULL. */
static const rn_instr *next_is(const cursor *c, rn_opcode opcode) {
    int reader = only_reader(c->desc, c->value);
    return reader != NONE && c->desc->code[reader].opcode == opcode ? c->desc->code + reader : NULL;
}

static bool move_to(cursor *c, const rn_instr *instr) {
    c->value = (int)(instr - c->desc->code);
    return true;
}

/* The reader's second operand, or its first if the two may be swapped. NULL if there is none. */
static const rn_instr *other_operand(const cursor *c, const rn_instr *reader) {
    if (!reader)
        return NULL;
    bool is_first = reader->args[0] == c->value;
    bool commutes = reader->opcode != RN_EW_SUB && reader->opcode != RN_EW_DIV;
    return is_first || commutes ? c->desc->code + reader->args[is_first] : NULL;
}

/* The input that an instruction loads, or NONE. A product's sums are no input. */
static int input_of(const rn_kernel_desc *desc, const rn_instr *instr) {
    bool is_input = instr->opcode == RN_EW_LOAD && (instr->slot || desc->family == RN_MAP);
    return is_input ? instr->slot : NONE;
}

/* Whether the input has one stride along the last axis, and another along any before it. */
static bool has_strides(const rn_kernel_desc *desc, int input, int64_t row, int64_t column) {
    rn_shape shape = rn_kernel_code(desc).shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] > 1 &&
            desc->views[input].strides[axis] != (axis == shape.rank - 1 ? column : row))
            return false;
    return true;
}

static bool is_dense(const rn_kernel_desc *desc, int input) {
    rn_shape shape = rn_kernel_code(desc).shape;
    return input != NONE && shape.rank <= 2 &&
           has_strides(desc, input, shape.dims[shape.rank - 1], 1);
}

static bool find_parameter(const rn_kernel_desc *desc, const rn_instr *instr, bool may_vary,
                           rn_cpu_parameter *out) {
    if (instr->opcode == RN_EW_CONST) {
        double number = instr->dtype == RN_F32 ? instr->constant.f : (double)instr->constant.i;
        *out = (rn_cpu_parameter){.is_used = true, .number = number};
        return true;
    }
    /* Every byte is exact as a float, so its cast can wait until it is read. */
    bool is_cast = instr->opcode == RN_EW_CAST && is_byte(desc->code[instr->args[0]].dtype);
    int input = input_of(desc, is_cast ? desc->code + instr->args[0] : instr);
    if (input == NONE)
        return false;
    bool varies = may_vary && !is_cast && desc->family != RN_MAP && has_strides(desc, input, 0, 1);
    if (!varies && !has_strides(desc, input, 0, 0))
        return false;
    *out = (rn_cpu_parameter){.is_used = true, .is_input = true, .slot = input};
    return true;
}

static bool take_with(cursor *c, rn_opcode opcode, bool may_vary, rn_cpu_parameter *out) {
    const rn_instr *reader = next_is(c, opcode), *other = other_operand(c, reader);
    return other && find_parameter(c->desc, other, may_vary, out) && move_to(c, reader);
}

static bool take_cast_to_f32(cursor *c) {
    const rn_instr *cast = next_is(c, RN_EW_CAST);
    return cast && cast->dtype == RN_F32 && move_to(c, cast);
}

static bool take_bound(cursor *c, rn_opcode opcode, float *out) {
    const rn_instr *reader = next_is(c, opcode), *other = other_operand(c, reader);
    if (!other || other->opcode != RN_EW_CONST || isnan(other->constant.f))
        return false;
    *out = (float)other->constant.f;
    return move_to(c, reader);
}

static bool is_number_above(const rn_cpu_parameter *p, double least) {
    return !p->is_used || (!p->is_input && isfinite(p->number) && p->number > least);
}

static bool take_quantizing(cursor *c, rn_cpu_quantizing *out) {
    cursor at = *c;
    rn_cpu_quantizing q = {.low = -INFINITY, .high = INFINITY};
    take_bound(&at, RN_EW_MAX, &q.low);
    take_bound(&at, RN_EW_MIN, &q.high);
    bool is_clamped = at.value != c->value;
    take_with(&at, RN_EW_DIV, false, &q.divisor);
    const rn_instr *round = next_is(&at, RN_EW_ROUND);
    if (!round)
        return false;
    move_to(&at, round);
    take_with(&at, RN_EW_ADD, false, &q.zero);
    const rn_instr *cast = next_is(&at, RN_EW_CAST);
    /* A clamp is moved past the rest, which must therefore keep the order of any two numbers. */
    bool keeps_order = is_number_above(&q.divisor, 0) && is_number_above(&q.zero, -INFINITY);
    if (!cast || !is_byte(cast->dtype) || (is_clamped && !keeps_order))
        return false;
    q.dtype = (rn_dtype)cast->dtype;
    *out = q;
    return move_to(c, cast);
}

static bool take_dequantizing(cursor *c, rn_cpu_dequantizing *out) {
    if (!take_cast_to_f32(c))
        return false;
    take_with(c, RN_EW_SUB, false, &out->zero);
    take_with(c, RN_EW_MUL, false, &out->scale);
    return true;
}

/* Whether `value` is a dense input of floats, or one of bytes that has been dequantised. */
static bool find_residual(const rn_kernel_desc *desc, int value, rn_cpu_requantizer *r) {
    for (int load = 0; load <= value; load++) {
        cursor c = {desc, load};
        rn_cpu_dequantizing how = {0};
        int input = input_of(desc, desc->code + load);
        if (is_byte(desc->code[load].dtype))
            take_dequantizing(&c, &how);
        if (c.value == value && is_dense(desc, input)) {
            r->residual = how;
            r->residual_slot = input;
            return true;
        }
    }
    return false;
}

static void take_later_stages(cursor *c, rn_cpu_requantizer *r) {
    if (take_with(c, RN_EW_MUL, true, &r->scale))
        r->stages |= RN_CPU_SCALES;
    if (take_with(c, RN_EW_ADD, true, &r->bias))
        r->stages |= RN_CPU_BIASES;
    cursor at = *c;
    if (take_quantizing(&at, &r->rounding) && take_dequantizing(&at, &r->rounded)) {
        r->stages |= RN_CPU_ROUNDS | (r->rounding.divisor.is_used ? RN_CPU_ROUNDING_DIVIDES : 0U);
        *c = at;
    }
    const rn_instr *add = next_is(c, RN_EW_ADD), *other = other_operand(c, add);
    if (other && find_residual(c->desc, (int)(other - c->desc->code), r)) {
        bool has_bytes = is_byte(c->desc->operands[r->residual_slot].dtype);
        r->stages |= has_bytes ? RN_CPU_BYTE_RESIDUAL : RN_CPU_FLOAT_RESIDUAL;
        move_to(c, add);
    }
    if (take_quantizing(c, &r->quantizing))
        r->stages |= RN_CPU_TO_BYTES | (r->quantizing.divisor.is_used ? RN_CPU_DIVIDES : 0U);
}

/* The one instruction that loads the source, or NONE. */
static int find_load(const rn_kernel_desc *desc, int source) {
    int load = NONE, loads = 0;
    for (int i = 0; i < desc->code_length; i++)
        if (desc->code[i].opcode == RN_EW_LOAD && desc->code[i].slot == source) {
            load = i;
            loads++;
        }
    return loads == 1 ? load : NONE;
}

rn_cpu_requantizer rn_cpu_requantizer_match(const rn_kernel_desc *desc, int source) {
    cursor c = {desc, find_load(desc, source)};
    rn_cpu_requantizer r = {.desc = desc,
                            .source = source,
                            .stages = desc->family == RN_MAP ? 0 : RN_CPU_OFFSETS,
                            .dtype = RN_I32,
                            .value = NONE,
                            .is_whole = !desc->code_length};
    if (c.value == NONE)
        return r;
    if (desc->family != RN_MAP) {
        take_with(&c, RN_EW_ADD, true, &r.offset);
        if (take_cast_to_f32(&c))
            r.stages |= RN_CPU_TO_FLOATS;
    } else if (is_byte(desc->code[c.value].dtype) && take_cast_to_f32(&c)) {
        take_with(&c, RN_EW_SUB, false, &r.source_zero);
        r.stages |= RN_CPU_FROM_BYTES;
    }
    if (desc->code[c.value].dtype == RN_F32)
        take_later_stages(&c, &r);
    r.value = c.value;
    r.dtype = (rn_dtype)desc->code[c.value].dtype;
    r.is_whole = next_is(&c, RN_EW_STORE) != NULL;
    return r;
}
