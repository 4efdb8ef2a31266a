/* The table of patterns: how exporters spell out what has a faster form. */
#include "runtime/compiler/passes/rewrite/patterns.h"

#define NUMBERS(N)                        \
    N(ZERO, 0)                            \
    N(ONE, 1)                             \
    N(HALF, 0.5)                          \
    N(MINUS_HALF, -0.5)                   \
    N(ROOT_2, 1.4142135623730951)         \
    N(ROOT_HALF, 0.7071067811865476)      \
    N(CUBIC, 0.044715)                    \
    N(ROOT_2_OVER_PI, 0.7978845608028654) \
    N(ROOT_8_OVER_PI, 1.5957691216057308)
#define AS_TOKEN(name, value) name,
#define AS_VALUE(name, value) value,

enum { BEFORE_NUMBERS = RN_T_NUMBER - 1, NUMBERS(AS_TOKEN) };
const double rn_pattern_numbers[] = {NUMBERS(AS_VALUE)};

enum {
    X = RN_T_X,
    GAIN = RN_T_GAIN,
    OFFSET = RN_T_OFFSET,
    PRODUCT = RN_T_PRODUCT,
    BIAS = RN_T_BIAS,
    CHANNELS = RN_T_CHANNELS,
    DIVISOR = RN_T_DIVISOR,
    STANDARDIZED = RN_T_NORMALIZED + RN_STANDARDIZE
};

#define EITHER(a, b) RN_T_EITHER, a, b
#define ADD(a, b) RN_EW_ADD, a, b
#define SUB(a, b) RN_EW_SUB, a, b
#define MUL(a, b) RN_EW_MUL, a, b
#define DIV(a, b) RN_EW_DIV, a, b
#define POW(a, b) RN_EW_POW, a, b
#define MAX(a, b) RN_EW_MAX, a, b
#define OF(opcode, a) RN_EW_##opcode, a
#define SUM(a) RN_T_SUM, a
#define LARGEST(a) RN_T_LARGEST, a
#define PRODUCT_TIMES(a) RN_T_PRODUCT_TIMES, a

/* The macros above may be given patterns, but cannot pass them on; these take a pattern's name. */
#define ROOT(name) EITHER(OF(SQRT, name()), POW(name(), HALF))
#define INVERSE_ROOT(name) EITHER(DIV(ONE, ROOT(name)), POW(name(), MINUS_HALF))
#define HALF_X_TIMES(name) \
    EITHER(MUL(MUL(X, HALF), name()), EITHER(MUL(MUL(X, name()), HALF), MUL(X, MUL(name(), HALF))))

#define MEAN DIV(SUM(X), RN_T_LENGTH)
#define MEAN_SQUARE DIV(SUM(MUL(X, X)), RN_T_LENGTH)
#define CENTRED SUB(X, MEAN)
#define VARIANCE                                         \
    EITHER(DIV(SUM(MUL(CENTRED, CENTRED)), RN_T_LENGTH), \
           MAX(SUB(MEAN_SQUARE, MUL(MEAN, MEAN)), ZERO))
#define SAFE_VARIANCE() ADD(VARIANCE, RN_T_EPSILON)
#define SAFE_MEAN_SQUARE() ADD(MEAN_SQUARE, RN_T_EPSILON)
#define PLAIN_SCALE() INVERSE_ROOT(SAFE_VARIANCE)
#define GAINED_SCALE() MUL(PLAIN_SCALE(), GAIN)
/* Each EITHER chooses for itself, so a scale that appears twice needs a rule for each kind. */
#define SCALED_APART(scale)                                      \
    ADD(MUL(X, scale()), EITHER(SUB(OFFSET, MUL(MEAN, scale())), \
                                EITHER(OF(NEG, MUL(MEAN, scale())), MUL(OF(NEG, MEAN), scale()))))

#define SHIFTED SUB(X, LARGEST(X))

#define ERF_OF_X OF(ERF, EITHER(MUL(X, ROOT_HALF), DIV(X, ROOT_2)))
#define TWICE_NORMAL() EITHER(ADD(ERF_OF_X, ONE), OF(ERFC, MUL(OF(NEG, X), ROOT_HALF)))
#define TWICE_NEARLY_NORMAL()                                                           \
    ADD(OF(TANH, EITHER(MUL(ADD(X, MUL(MUL(MUL(X, X), X), CUBIC)), ROOT_2_OVER_PI),     \
                        MUL(MUL(X, ROOT_2_OVER_PI), ADD(MUL(MUL(X, CUBIC), X), ONE)))), \
        ONE)

#define RULE(pattern, replacement)                      \
    {                                                   \
        (const uint8_t[]){pattern}, (const uint8_t[]) { \
            replacement                                 \
        }                                               \
    }

const rn_pattern_rule rn_pattern_rules[] = {
    /* Any run of scales and shifts, such as batch normalisation, ends as product + bias. */
    RULE(MUL(PRODUCT, CHANNELS), PRODUCT_TIMES(CHANNELS)),
    RULE(DIV(PRODUCT, DIVISOR), PRODUCT_TIMES(DIV(ONE, DIVISOR))),
    RULE(SUB(PRODUCT, CHANNELS), ADD(PRODUCT, OF(NEG, CHANNELS))),
    RULE(MUL(ADD(PRODUCT, BIAS), CHANNELS), ADD(PRODUCT_TIMES(CHANNELS), MUL(BIAS, CHANNELS))),
    RULE(DIV(ADD(PRODUCT, BIAS), DIVISOR),
         ADD(PRODUCT_TIMES(DIV(ONE, DIVISOR)), DIV(BIAS, DIVISOR))),
    RULE(ADD(ADD(PRODUCT, BIAS), CHANNELS), ADD(PRODUCT, ADD(BIAS, CHANNELS))),
    RULE(SUB(ADD(PRODUCT, BIAS), CHANNELS), ADD(PRODUCT, SUB(BIAS, CHANNELS))),

    /* Layer normalisation, as PyTorch, Flax and Keras write it. */
    RULE(DIV(CENTRED, ROOT(SAFE_VARIANCE)), STANDARDIZED),
    RULE(MUL(CENTRED, EITHER(PLAIN_SCALE(), GAINED_SCALE())), MUL(STANDARDIZED, GAIN)),
    RULE(SCALED_APART(PLAIN_SCALE), ADD(STANDARDIZED, OFFSET)),
    RULE(SCALED_APART(GAINED_SCALE), ADD(MUL(STANDARDIZED, GAIN), OFFSET)),
    RULE(MUL(X, INVERSE_ROOT(SAFE_MEAN_SQUARE)), RN_T_NORMALIZED + RN_ROOT_MEAN_SQUARE),
    RULE(DIV(X, ROOT(SAFE_MEAN_SQUARE)), RN_T_NORMALIZED + RN_ROOT_MEAN_SQUARE),

    RULE(DIV(OF(EXP, SHIFTED), SUM(OF(EXP, SHIFTED))), RN_T_NORMALIZED + RN_SOFTMAX),
    RULE(SUB(SHIFTED, OF(LOG, SUM(OF(EXP, SHIFTED)))), RN_T_NORMALIZED + RN_LOG_SOFTMAX),

    /* Both kinds of GELU become what the op lowers to. */
    RULE(EITHER(HALF_X_TIMES(TWICE_NORMAL), MUL(X, ADD(MUL(ERF_OF_X, HALF), HALF))),
         MUL(MUL(X, HALF), ADD(OF(ERF, MUL(X, ROOT_HALF)), ONE))),
    RULE(HALF_X_TIMES(TWICE_NEARLY_NORMAL),
         MUL(X, OF(SIGMOID, MUL(MUL(X, ADD(MUL(MUL(X, X), CUBIC), ONE)), ROOT_8_OVER_PI)))),
    {NULL, NULL},
};
