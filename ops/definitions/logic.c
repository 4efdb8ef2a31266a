/* Comparisons, logic and bits. */
#include <math.h>

#include "ops/definitions/elementwise.h"

#define COMPARISON(op, opcode, set, text) \
    RN_OPCODE_OP(op, opcode, text, RN_X_Y(set), .result_dtype = rn_gives_bool)

COMPARISON(equal, EQUAL, RN_ANY_DTYPE, "x == y.");
COMPARISON(not_equal, NOT_EQUAL, RN_ANY_DTYPE, "x != y.");
COMPARISON(less, LESS, RN_NUMBERS, "x < y.");
COMPARISON(less_equal, LESS_EQUAL, RN_NUMBERS, "x <= y.");

RN_FORMULA_OP(greater, RN_BINARY(b, less, rn_call_tensor(call, 1), x), "x > y.", RN_X_Y(RN_NUMBERS),
              .result_dtype = rn_gives_bool);
RN_FORMULA_OP(greater_equal, RN_BINARY(b, less_equal, rn_call_tensor(call, 1), x), "x >= y.",
              RN_X_Y(RN_NUMBERS), .result_dtype = rn_gives_bool);

RN_FORMULA_OP(is_nan, RN_BINARY(b, not_equal, x, x), "Whether x is NaN.", RN_X(RN_FLOATS),
              .result_dtype = rn_gives_bool);
RN_FORMULA_OP(is_inf, RN_BINARY(b, equal, RN_UNARY(b, abs, x), rn_like(b, x, INFINITY)),
              "Whether x is infinite.", RN_X(RN_FLOATS), .result_dtype = rn_gives_bool);
RN_FORMULA_OP(is_finite, RN_BINARY(b, less, RN_UNARY(b, abs, x), rn_like(b, x, INFINITY)),
              "Whether x is neither infinite nor NaN.", RN_X(RN_FLOATS),
              .result_dtype = rn_gives_bool);

RN_OPCODE_OP(logical_and, AND, "Whether both are true.", RN_X_Y(RN_BOOLS));
RN_OPCODE_OP(logical_or, OR, "Whether either is true.", RN_X_Y(RN_BOOLS));
RN_OPCODE_OP(logical_xor, XOR, "Whether just one is true.", RN_X_Y(RN_BOOLS));
RN_OPCODE_OP(logical_not, NOT, "Whether x is false.", RN_X(RN_BOOLS));

RN_OPCODE_OP(bitwise_and, AND, "x & y.", RN_X_Y(RN_INTEGERS | RN_BOOLS));
RN_OPCODE_OP(bitwise_or, OR, "x | y.", RN_X_Y(RN_INTEGERS | RN_BOOLS));
RN_OPCODE_OP(bitwise_xor, XOR, "x ^ y.", RN_X_Y(RN_INTEGERS | RN_BOOLS));
RN_OPCODE_OP(invert, NOT, "~x: flips every bit, or a bool.", RN_X(RN_INTEGERS | RN_BOOLS));
RN_OPCODE_OP(left_shift, SHIFT_LEFT, "x << y, with y clamped between 0 and bits - 1.",
             RN_X_Y(RN_INTEGERS));
RN_OPCODE_OP(right_shift, SHIFT_RIGHT,
             "x >> y, with y clamped between 0 and bits - 1. The sign is kept.",
             RN_X_Y(RN_INTEGERS));
