/* Random elementwise programs. Only the last step of one may be inexact, so that a comparison or a
 * cancellation never magnifies a rounding error that is allowed. */
#include "ops/view.h"
#include "tests/support/kernel_case.h"

enum { INEXACT_ULPS = 8 };

static bool is_exact(rn_opcode opcode, rn_dtype dtype) {
    if (!rn_dtype_in(dtype, RN_FLOATS))
        return true;
    if (opcode >= RN_EW_EXP && opcode <= RN_EW_SIGMOID)
        return false;
    return opcode != RN_EW_POW && opcode != RN_EW_ATAN2;
}

/* Whether the sign of a zero that it gives is left open. */
static bool leaves_zero_open(rn_opcode opcode) {
    return opcode == RN_EW_MAX || opcode == RN_EW_MIN || opcode == RN_EW_SIGN ||
           opcode == RN_EW_FLOOR_MOD;
}

static rn_dtype dtype_of(const kernel_case *c, int reg) {
    return (rn_dtype)c->code[reg].dtype;
}

static int apply(kernel_case *c, rn_opcode opcode, rn_dtype dtype, int a, int b) {
    return case_add_instr(c, (rn_instr){.opcode = opcode, .dtype = dtype, .args = {a, b}});
}

static int constant(kernel_case *c, rn_dtype dtype, double value) {
    rn_scalar scalar = rn_scalar_cast((rn_scalar){.f = value}, RN_F64, dtype);
    return case_add_instr(c, (rn_instr){.opcode = RN_EW_CONST, .dtype = dtype, .constant = scalar});
}

static int load(kernel_case *c, int input) {
    rn_dtype dtype = c->operands[input].dtype;
    return case_add_instr(c, (rn_instr){.opcode = RN_EW_LOAD, .dtype = dtype, .slot = input});
}

static void store(kernel_case *c, int reg, int output) {
    rn_instr instr = {.opcode = RN_EW_STORE, .dtype = dtype_of(c, reg), .slot = output};
    instr.args[0] = reg;
    case_add_instr(c, instr);
}

/* A constant or an earlier register, as `dtype`. */
static int any_value(kernel_case *c, rn_dtype dtype) {
    if (case_one_in(c, 5))
        return constant(c, dtype, (double)case_between(c, -4, 6) / 2);
    int reg = (int)case_between(c, 0, c->desc.code_length - 1);
    return dtype_of(c, reg) == dtype ? reg : apply(c, RN_EW_CAST, dtype, reg, 0);
}

/* Mostly keeps an integer's right operand from faulting. */
static int right_operand(kernel_case *c, rn_opcode opcode, rn_dtype dtype) {
    int reg = any_value(c, dtype);
    bool can_fault = opcode >= RN_EW_DIV && opcode <= RN_EW_POW && rn_dtype_in(dtype, RN_INTEGERS);
    if (!can_fault || case_one_in(c, 8))
        return reg;
    if (opcode == RN_EW_POW)
        return apply(c, RN_EW_AND, dtype, reg, constant(c, dtype, 127));
    return apply(c, RN_EW_OR, dtype, reg, constant(c, dtype, 1));
}

/* Adds at most 6 instructions. */
static int random_step(kernel_case *c, int reg, bool last) {
    rn_dtype dtype = dtype_of(c, reg);
    rn_opcode opcode;
    do
        opcode = (rn_opcode)case_between(c, RN_EW_CAST, RN_OPCODE_COUNT - 1);
    while (!rn_dtype_in(dtype, rn_opcodes[opcode].dtypes) || !(last || is_exact(opcode, dtype)));
    if (opcode == RN_EW_CAST || case_one_in(c, 8)) {
        rn_dtype to = case_dtype(c, RN_ANY_DTYPE & ~RN_ONLY(dtype));
        return apply(c, RN_EW_CAST, to, reg, 0);
    }
    if (opcode == RN_EW_SELECT) {
        int condition = any_value(c, RN_BOOL), other = any_value(c, dtype);
        rn_instr instr = {.opcode = opcode, .dtype = dtype, .args = {condition, reg, other}};
        return case_add_instr(c, instr);
    }
    if (!is_exact(opcode, dtype))
        c->ulps = INEXACT_ULPS;
    int right = rn_opcodes[opcode].arity == 2 ? right_operand(c, opcode, dtype) : 0;
    reg = apply(c, opcode, opcode >= RN_EW_EQUAL ? RN_BOOL : dtype, reg, right);
    if (!leaves_zero_open(opcode))
        return reg;
    return apply(c, RN_EW_ADD, dtype, reg, constant(c, dtype, 0));
}

void case_random_map(kernel_case *c, int64_t size) {
    rn_shape *shape = &c->desc.map;
    *shape = case_shape(c, (int)case_extent(c, 5), size);
    int steps = case_one_in(c, 5) ? 0 : (int)case_extent(c, 7);
    int inputs = steps ? (int)case_between(c, 1, 4) : 1;
    rn_dtype usual = case_dtype(c, RN_ANY_DTYPE);
    for (int i = 0; i < inputs; i++) {
        rn_dtype dtype = case_one_in(c, 4) ? case_dtype(c, RN_ANY_DTYPE) : usual;
        load(c, case_add_viewed_input(c, dtype, shape, &c->views[i]));
    }
    int results[2] = {0, 0}, outputs = steps && case_one_in(c, 5) ? 2 : 1;
    for (int step = 0; step < steps; step++) {
        results[1] = results[0];
        results[0] = random_step(c, results[0], step == steps - 1);
    }
    for (int i = 0; i < outputs; i++) {
        store(c, results[i], i);
        case_add_output(c, dtype_of(c, results[i]), rn_shape_count(shape));
    }
    c->in_place = outputs == 1 && rn_view_is_dense(&c->views[0], shape) && case_one_in(c, 2) &&
                  rn_dtype_size(c->operands[0].dtype) == rn_dtype_size(dtype_of(c, results[0]));
}

static int load_matrix(kernel_case *c, int64_t count, int64_t row_stride) {
    int input = case_add_input(c, c->operands[0].dtype, count, VALUES_GAPPED);
    c->views[input] = (rn_view){.strides = {row_stride, 1}};
    return load(c, input);
}

/* The operands of a commutative step come in either order. */
static int combine(kernel_case *c, rn_opcode opcode, int a, int b) {
    bool swapped = case_one_in(c, 2);
    return apply(c, opcode, dtype_of(c, a), swapped ? b : a, swapped ? a : b);
}

void case_random_epilogue(kernel_case *c, int64_t rows, int64_t columns) {
    rn_dtype dtype = c->operands[0].dtype;
    int reg = load(c, 0);
    if (!case_one_in(c, 4))
        reg = combine(c, RN_EW_ADD, reg, load_matrix(c, columns, 0));
    if (case_one_in(c, 3))
        reg = combine(c, RN_EW_ADD, reg, load_matrix(c, rows * columns, columns));
    if (case_one_in(c, 2))
        reg = combine(c, RN_EW_MAX, reg, constant(c, dtype, 0));
    if (case_one_in(c, 4))
        reg = combine(c, RN_EW_MIN, reg, constant(c, dtype, 6));
    if (case_one_in(c, 4)) {
        rn_shape shape = {2, {rows, columns}};
        int input = case_add_viewed_input(c, dtype, &shape, &c->views[c->desc.input_count]);
        reg = combine(c, case_one_in(c, 2) ? RN_EW_ADD : RN_EW_MUL, reg, load(c, input));
    }
    if (rn_dtype_in(dtype, RN_FLOATS) && case_one_in(c, 6)) {
        reg = apply(c, RN_EW_TANH, dtype, reg, 0);
        c->ulps = INEXACT_ULPS;
    }
    store(c, reg, 0);
}
