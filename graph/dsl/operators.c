/* The operators: how tightly each binds, the op it stands for, and what it does to literals. */
#include "graph/dsl/operators.h"

#include <math.h>

#include "ops/table.h"

/* ---- Whole numbers ---- */

static rn_whole whole_of(const rn_term *term) {
    bool negative = term->kind == RN_TERM_INT && term->number.i < 0;
    return (rn_whole){negative ? 0 - term->number.u : term->number.u, negative};
}

static double real_of_whole(rn_whole a) {
    return a.negative ? -(double)a.size : (double)a.size;
}

static uint64_t twos_complement(rn_whole a) {
    return a.negative ? 0 - a.size : a.size;
}

static rn_status too_large(void) {
    return rn_fail(RN_INVALID_ARGUMENT,
                   "the result does not fit in 64 bits; for a float, write a decimal point");
}

static rn_status give(uint64_t size, bool negative, rn_term *out) {
    if (negative && size > (uint64_t)INT64_MAX + 1)
        return too_large();
    *out = (rn_term){.kind = !negative && size > INT64_MAX ? RN_TERM_BIG_INT : RN_TERM_INT,
                     .number.u = negative ? 0 - size : size};
    return RN_OK;
}

static rn_status add(rn_whole a, rn_whole b, rn_term *out) {
    if (a.negative == b.negative)
        return a.size > UINT64_MAX - b.size ? too_large() : give(a.size + b.size, a.negative, out);
    return a.size > b.size ? give(a.size - b.size, a.negative, out)
                           : give(b.size - a.size, b.negative, out);
}

static rn_status subtract(rn_whole a, rn_whole b, rn_term *out) {
    return add(a, (rn_whole){b.size, !b.negative}, out);
}

static rn_status multiply(rn_whole a, rn_whole b, rn_term *out) {
    if (b.size && a.size > UINT64_MAX / b.size)
        return too_large();
    return give(a.size * b.size, a.negative != b.negative, out);
}

static rn_status by_zero(void) {
    return rn_fail(RN_INVALID_ARGUMENT, "integer division by zero");
}

static rn_status divide(rn_whole a, rn_whole b, rn_term *out) {
    if (!b.size)
        return by_zero();
    *out = RN_REAL(real_of_whole(a) / real_of_whole(b));
    return RN_OK;
}

static rn_status floor_divide(rn_whole a, rn_whole b, rn_term *out) {
    if (!b.size)
        return by_zero();
    bool negative = a.negative != b.negative;
    return give(a.size / b.size + (negative && a.size % b.size), negative, out);
}

static rn_status floor_modulo(rn_whole a, rn_whole b, rn_term *out) {
    if (!b.size)
        return by_zero();
    uint64_t rest = a.size % b.size;
    return give(rest && a.negative != b.negative ? b.size - rest : rest, b.negative, out);
}

static rn_status power(rn_whole a, rn_whole b, rn_term *out) {
    if (b.negative) {
        *out = RN_REAL(pow(real_of_whole(a), real_of_whole(b)));
        return a.size ? RN_OK : by_zero();
    }
    uint64_t size = b.size ? a.size : 1;
    for (uint64_t i = 1; i < b.size && a.size > 1; i++) {
        if (size > UINT64_MAX / a.size)
            return too_large();
        size *= a.size;
    }
    return give(size, a.negative && b.size % 2, out);
}

static rn_status negative_shift(void) {
    return rn_fail(RN_INVALID_ARGUMENT, "the count of a shift is negative");
}

static rn_status shift_left(rn_whole a, rn_whole b, rn_term *out) {
    if (b.negative)
        return negative_shift();
    if (b.size > 63)
        return a.size ? too_large() : give(0, false, out);
    return multiply(a, (rn_whole){UINT64_C(1) << b.size, false}, out);
}

static rn_status shift_right(rn_whole a, rn_whole b, rn_term *out) {
    if (b.negative)
        return negative_shift();
    if (b.size > 63)
        return give(a.negative, a.negative, out);
    return floor_divide(a, (rn_whole){UINT64_C(1) << b.size, false}, out);
}

/* From two's complement, whose 65th bit is `negative`. */
static rn_status give_bits(uint64_t bits, bool negative, rn_term *out) {
    return negative && !bits ? too_large() : give(negative ? 0 - bits : bits, negative, out);
}

static rn_status and_bits(rn_whole a, rn_whole b, rn_term *out) {
    return give_bits(twos_complement(a) & twos_complement(b), a.negative && b.negative, out);
}

static rn_status or_bits(rn_whole a, rn_whole b, rn_term *out) {
    return give_bits(twos_complement(a) | twos_complement(b), a.negative || b.negative, out);
}

static rn_status xor_bits(rn_whole a, rn_whole b, rn_term *out) {
    return give_bits(twos_complement(a) ^ twos_complement(b), a.negative != b.negative, out);
}

static rn_status invert_bits(rn_whole a, rn_whole unused, rn_term *out) {
    (void)unused;
    return give_bits(~twos_complement(a), !a.negative, out);
}

static rn_status negate(rn_whole a, rn_whole unused, rn_term *out) {
    (void)unused;
    return give(a.size, !a.negative, out);
}

static rn_status keep(rn_whole a, rn_whole unused, rn_term *out) {
    (void)unused;
    return give(a.size, a.negative, out);
}

/* ---- Real numbers ---- */

static double real_of(const rn_term *term) {
    return term->kind == RN_TERM_REAL ? term->number.f : real_of_whole(whole_of(term));
}

static double add_reals(double a, double b) {
    return a + b;
}
static double subtract_reals(double a, double b) {
    return a - b;
}
static double multiply_reals(double a, double b) {
    return a * b;
}
static double divide_reals(double a, double b) {
    return a / b;
}
static double negate_real(double a, double unused) {
    (void)unused;
    return -a;
}
static double keep_real(double a, double unused) {
    (void)unused;
    return a;
}

static double modulo_reals(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0)
        return copysign(0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

static double floor_divide_reals(double a, double b) {
    return b == 0 || isinf(a) ? a / b : round((a - modulo_reals(a, b)) / b);
}

/* ---- The table ---- */

#define COMPARISON(text, name, orderings) \
    { .symbol = (text), .op = &rn_op_##name, .true_when = (orderings) }

static const rn_operator operators[] = {
    {.symbol = "+",
     .precedence = RN_BINDS_SUM,
     .op = &rn_op_add,
     .on_wholes = add,
     .on_reals = add_reals},
    {.symbol = "-",
     .precedence = RN_BINDS_SUM,
     .op = &rn_op_subtract,
     .on_wholes = subtract,
     .on_reals = subtract_reals},
    {.symbol = "*",
     .precedence = RN_BINDS_PRODUCT,
     .op = &rn_op_multiply,
     .on_wholes = multiply,
     .on_reals = multiply_reals},
    {.symbol = "/",
     .precedence = RN_BINDS_PRODUCT,
     .op = &rn_op_divide,
     .on_wholes = divide,
     .on_reals = divide_reals},
    {.symbol = "//",
     .precedence = RN_BINDS_PRODUCT,
     .op = &rn_op_floordiv,
     .on_wholes = floor_divide,
     .on_reals = floor_divide_reals},
    {.symbol = "%",
     .precedence = RN_BINDS_PRODUCT,
     .op = &rn_op_floormod,
     .on_wholes = floor_modulo,
     .on_reals = modulo_reals},
    {.symbol = "@", .precedence = RN_BINDS_PRODUCT, .op = &rn_op_matmul},
    {.symbol = "**",
     .precedence = RN_BINDS_POWER,
     .op = &rn_op_pow,
     .on_wholes = power,
     .on_reals = pow},
    {.symbol = "<<",
     .precedence = RN_BINDS_SHIFT,
     .op = &rn_op_left_shift,
     .on_wholes = shift_left},
    {.symbol = ">>",
     .precedence = RN_BINDS_SHIFT,
     .op = &rn_op_right_shift,
     .on_wholes = shift_right},
    {.symbol = "&",
     .precedence = RN_BINDS_AND,
     .op = &rn_op_bitwise_and,
     .op_on_bools = &rn_op_logical_and,
     .on_wholes = and_bits},
    {.symbol = "^",
     .precedence = RN_BINDS_XOR,
     .op = &rn_op_bitwise_xor,
     .op_on_bools = &rn_op_logical_xor,
     .on_wholes = xor_bits},
    {.symbol = "|",
     .precedence = RN_BINDS_OR,
     .op = &rn_op_bitwise_or,
     .op_on_bools = &rn_op_logical_or,
     .on_wholes = or_bits},
    COMPARISON("==", equal, RN_LEVEL),
    COMPARISON("!=", not_equal, RN_BELOW | RN_ABOVE | RN_UNORDERED),
    COMPARISON("<", less, RN_BELOW),
    COMPARISON("<=", less_equal, RN_BELOW | RN_LEVEL),
    COMPARISON(">", greater, RN_ABOVE),
    COMPARISON(">=", greater_equal, RN_ABOVE | RN_LEVEL),
    {.symbol = "-",
     .precedence = RN_BINDS_PREFIX,
     .op = &rn_op_negative,
     .on_wholes = negate,
     .on_reals = negate_real},
    {.symbol = "+",
     .precedence = RN_BINDS_PREFIX,
     .op = &rn_op_identity,
     .on_wholes = keep,
     .on_reals = keep_real},
    {.symbol = "~",
     .precedence = RN_BINDS_PREFIX,
     .op = &rn_op_invert,
     .op_on_bools = &rn_op_logical_not,
     .on_wholes = invert_bits},
};

const rn_operator *rn_operator_find(const rn_token *token, bool prefix) {
    for (size_t i = 0; token->kind == RN_TOKEN_SYMBOL && i < RN_COUNT(operators); i++)
        if (rn_token_is(token, operators[i].symbol) &&
            prefix == (operators[i].precedence == RN_BINDS_PREFIX))
            return &operators[i];
    return NULL;
}

const rn_operator *rn_operator_of(const rn_op_def *op, rn_dtype dtype) {
    for (const rn_operator *row = operators; row < operators + RN_COUNT(operators); row++)
        if (op == (dtype == RN_BOOL && row->op_on_bools ? row->op_on_bools : row->op))
            return row;
    return NULL;
}

bool rn_term_is_number(const rn_term *term) {
    return term->kind == RN_TERM_FLAG || term->kind == RN_TERM_INT ||
           term->kind == RN_TERM_BIG_INT || term->kind == RN_TERM_REAL;
}

bool rn_term_is_numeric(const rn_term *term) {
    if (term->kind != RN_TERM_LIST)
        return rn_term_is_number(term);
    for (size_t i = 0; i < term->count; i++)
        if (!rn_term_is_numeric(&term->items[i]))
            return false;
    return true;
}

static unsigned ordering_of(const rn_term *a, const rn_term *b) {
    if (a->kind == RN_TERM_REAL || b->kind == RN_TERM_REAL) {
        double x = real_of(a), y = real_of(b);
        return x < y ? RN_BELOW : x > y ? RN_ABOVE : x == y ? RN_LEVEL : RN_UNORDERED;
    }
    rn_whole x = whole_of(a), y = whole_of(b);
    if (x.negative != y.negative)
        return x.negative ? RN_BELOW : RN_ABOVE;
    if (x.size == y.size)
        return RN_LEVEL;
    return (x.size < y.size) != x.negative ? RN_BELOW : RN_ABOVE;
}

rn_status rn_operator_fold(const rn_operator *operation, const rn_term *a, const rn_term *b,
                           rn_term *out) {
    if (operation->true_when) {
        *out = RN_FLAG(operation->true_when & ordering_of(a, b));
    } else if (a->kind == RN_TERM_REAL || b->kind == RN_TERM_REAL) {
        if (!operation->on_reals)
            return rn_fail(RN_INVALID_ARGUMENT, "'%s' takes integers or bools, not floats",
                           operation->symbol);
        *out = RN_REAL(operation->on_reals(real_of(a), real_of(b)));
    } else {
        bool logical = operation->op_on_bools && a->kind == RN_TERM_FLAG && b->kind == RN_TERM_FLAG;
        RN_TRY(operation->on_wholes(whole_of(a), whole_of(b), out));
        if (logical)
            *out = RN_FLAG(out->number.u & 1);
    }
    return RN_OK;
}
