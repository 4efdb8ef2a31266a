/* The operators: the precedence of each, the op that it stands for, and how it folds literals. */
#include "graph/dsl/operators.h"

#include <math.h>

#include "ops/table.h"

/* ---- Integers ---- */

static rn_wide_int integer_of(const rn_term *term) {
    bool negative = term->kind == RN_TERM_INT && term->number.i < 0;
    return (rn_wide_int){negative ? 0 - term->number.u : term->number.u, negative};
}

static double real_of_integer(rn_wide_int a) {
    return a.negative ? -(double)a.magnitude : (double)a.magnitude;
}

static uint64_t twos_complement(rn_wide_int a) {
    return a.negative ? 0 - a.magnitude : a.magnitude;
}

static rn_status too_large(void) {
    return rn_fail(RN_INVALID_ARGUMENT,
                   "the result does not fit in 64 bits; for a float, write a decimal point");
}

static rn_status make_integer(uint64_t magnitude, bool negative, rn_term *out) {
    if (negative && magnitude > (uint64_t)INT64_MAX + 1)
        return too_large();
    *out = (rn_term){.kind = !negative && magnitude > INT64_MAX ? RN_TERM_BIG_INT : RN_TERM_INT,
                     .number.u = negative ? 0 - magnitude : magnitude};
    return RN_OK;
}

static rn_status add(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (a.negative == b.negative)
        return a.magnitude > UINT64_MAX - b.magnitude
                   ? too_large()
                   : make_integer(a.magnitude + b.magnitude, a.negative, out);
    return a.magnitude > b.magnitude ? make_integer(a.magnitude - b.magnitude, a.negative, out)
                                     : make_integer(b.magnitude - a.magnitude, b.negative, out);
}

static rn_status subtract(rn_wide_int a, rn_wide_int b, rn_term *out) {
    return add(a, (rn_wide_int){b.magnitude, !b.negative}, out);
}

static rn_status multiply(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (b.magnitude && a.magnitude > UINT64_MAX / b.magnitude)
        return too_large();
    return make_integer(a.magnitude * b.magnitude, a.negative != b.negative, out);
}

static rn_status by_zero(void) {
    return rn_fail(RN_INVALID_ARGUMENT, "integer division by zero");
}

static rn_status divide(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (!b.magnitude)
        return by_zero();
    *out = RN_REAL(real_of_integer(a) / real_of_integer(b));
    return RN_OK;
}

static rn_status floor_divide(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (!b.magnitude)
        return by_zero();
    bool negative = a.negative != b.negative;
    return make_integer(a.magnitude / b.magnitude + (negative && a.magnitude % b.magnitude),
                        negative, out);
}

static rn_status floor_modulo(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (!b.magnitude)
        return by_zero();
    uint64_t rest = a.magnitude % b.magnitude;
    return make_integer(rest && a.negative != b.negative ? b.magnitude - rest : rest, b.negative,
                        out);
}

static rn_status power(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (b.negative) {
        *out = RN_REAL(pow(real_of_integer(a), real_of_integer(b)));
        return a.magnitude ? RN_OK : by_zero();
    }
    uint64_t magnitude = b.magnitude ? a.magnitude : 1;
    for (uint64_t i = 1; i < b.magnitude && a.magnitude > 1; i++) {
        if (magnitude > UINT64_MAX / a.magnitude)
            return too_large();
        magnitude *= a.magnitude;
    }
    return make_integer(magnitude, a.negative && b.magnitude % 2, out);
}

static rn_status negative_shift(void) {
    return rn_fail(RN_INVALID_ARGUMENT, "the count of a shift is negative");
}

static rn_status shift_left(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (b.negative)
        return negative_shift();
    if (b.magnitude > 63)
        return a.magnitude ? too_large() : make_integer(0, false, out);
    return multiply(a, (rn_wide_int){UINT64_C(1) << b.magnitude, false}, out);
}

static rn_status shift_right(rn_wide_int a, rn_wide_int b, rn_term *out) {
    if (b.negative)
        return negative_shift();
    if (b.magnitude > 63)
        return make_integer(a.negative, a.negative, out);
    return floor_divide(a, (rn_wide_int){UINT64_C(1) << b.magnitude, false}, out);
}

/* Makes an integer from 65 bits of two's complement, of which `negative` is the highest. */
static rn_status from_twos_complement(uint64_t bits, bool negative, rn_term *out) {
    return negative && !bits ? too_large()
                             : make_integer(negative ? 0 - bits : bits, negative, out);
}

static rn_status and_bits(rn_wide_int a, rn_wide_int b, rn_term *out) {
    return from_twos_complement(twos_complement(a) & twos_complement(b), a.negative && b.negative,
                                out);
}

static rn_status or_bits(rn_wide_int a, rn_wide_int b, rn_term *out) {
    return from_twos_complement(twos_complement(a) | twos_complement(b), a.negative || b.negative,
                                out);
}

static rn_status xor_bits(rn_wide_int a, rn_wide_int b, rn_term *out) {
    return from_twos_complement(twos_complement(a) ^ twos_complement(b), a.negative != b.negative,
                                out);
}

static rn_status invert_bits(rn_wide_int a, rn_wide_int unused, rn_term *out) {
    (void)unused;
    return from_twos_complement(~twos_complement(a), !a.negative, out);
}

static rn_status negate(rn_wide_int a, rn_wide_int unused, rn_term *out) {
    (void)unused;
    return make_integer(a.magnitude, !a.negative, out);
}

static rn_status keep(rn_wide_int a, rn_wide_int unused, rn_term *out) {
    (void)unused;
    return make_integer(a.magnitude, a.negative, out);
}

/* ---- Real numbers ---- */

static double real_of(const rn_term *term) {
    return term->kind == RN_TERM_REAL ? term->number.f : real_of_integer(integer_of(term));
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
     .precedence = RN_PRECEDENCE_SUM,
     .op = &rn_op_add,
     .on_integers = add,
     .on_reals = add_reals},
    {.symbol = "-",
     .precedence = RN_PRECEDENCE_SUM,
     .op = &rn_op_subtract,
     .on_integers = subtract,
     .on_reals = subtract_reals},
    {.symbol = "*",
     .precedence = RN_PRECEDENCE_PRODUCT,
     .op = &rn_op_multiply,
     .on_integers = multiply,
     .on_reals = multiply_reals},
    {.symbol = "/",
     .precedence = RN_PRECEDENCE_PRODUCT,
     .op = &rn_op_divide,
     .on_integers = divide,
     .on_reals = divide_reals},
    {.symbol = "//",
     .precedence = RN_PRECEDENCE_PRODUCT,
     .op = &rn_op_floordiv,
     .on_integers = floor_divide,
     .on_reals = floor_divide_reals},
    {.symbol = "%",
     .precedence = RN_PRECEDENCE_PRODUCT,
     .op = &rn_op_floormod,
     .on_integers = floor_modulo,
     .on_reals = modulo_reals},
    {.symbol = "@", .precedence = RN_PRECEDENCE_PRODUCT, .op = &rn_op_matmul},
    {.symbol = "**",
     .precedence = RN_PRECEDENCE_POWER,
     .op = &rn_op_pow,
     .on_integers = power,
     .on_reals = pow},
    {.symbol = "<<",
     .precedence = RN_PRECEDENCE_SHIFT,
     .op = &rn_op_left_shift,
     .on_integers = shift_left},
    {.symbol = ">>",
     .precedence = RN_PRECEDENCE_SHIFT,
     .op = &rn_op_right_shift,
     .on_integers = shift_right},
    {.symbol = "&",
     .precedence = RN_PRECEDENCE_AND,
     .op = &rn_op_bitwise_and,
     .op_on_bools = &rn_op_logical_and,
     .on_integers = and_bits},
    {.symbol = "^",
     .precedence = RN_PRECEDENCE_XOR,
     .op = &rn_op_bitwise_xor,
     .op_on_bools = &rn_op_logical_xor,
     .on_integers = xor_bits},
    {.symbol = "|",
     .precedence = RN_PRECEDENCE_OR,
     .op = &rn_op_bitwise_or,
     .op_on_bools = &rn_op_logical_or,
     .on_integers = or_bits},
    COMPARISON("==", equal, RN_EQUAL),
    COMPARISON("!=", not_equal, RN_LESS | RN_GREATER | RN_UNORDERED),
    COMPARISON("<", less, RN_LESS),
    COMPARISON("<=", less_equal, RN_LESS | RN_EQUAL),
    COMPARISON(">", greater, RN_GREATER),
    COMPARISON(">=", greater_equal, RN_GREATER | RN_EQUAL),
    {.symbol = "-",
     .precedence = RN_PRECEDENCE_PREFIX,
     .op = &rn_op_negative,
     .on_integers = negate,
     .on_reals = negate_real},
    {.symbol = "+",
     .precedence = RN_PRECEDENCE_PREFIX,
     .op = &rn_op_identity,
     .on_integers = keep,
     .on_reals = keep_real},
    {.symbol = "~",
     .precedence = RN_PRECEDENCE_PREFIX,
     .op = &rn_op_invert,
     .op_on_bools = &rn_op_logical_not,
     .on_integers = invert_bits},
};

const rn_operator *rn_operator_find(const rn_token *token, bool prefix) {
    for (size_t i = 0; token->kind == RN_TOKEN_SYMBOL && i < RN_COUNT(operators); i++)
        if (rn_token_is(token, operators[i].symbol) &&
            prefix == (operators[i].precedence == RN_PRECEDENCE_PREFIX))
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
        return x < y ? RN_LESS : x > y ? RN_GREATER : x == y ? RN_EQUAL : RN_UNORDERED;
    }
    rn_wide_int x = integer_of(a), y = integer_of(b);
    if (x.negative != y.negative)
        return x.negative ? RN_LESS : RN_GREATER;
    if (x.magnitude == y.magnitude)
        return RN_EQUAL;
    return (x.magnitude < y.magnitude) != x.negative ? RN_LESS : RN_GREATER;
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
        RN_TRY(operation->on_integers(integer_of(a), integer_of(b), out));
        if (logical)
            *out = RN_FLAG(out->number.u & 1);
    }
    return RN_OK;
}
