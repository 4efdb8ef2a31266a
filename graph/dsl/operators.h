/* The operators: the precedence of each, the op that it stands for, and how it folds literals. */
#ifndef RN_GRAPH_DSL_OPERATORS_H
#define RN_GRAPH_DSL_OPERATORS_H

#include "graph/dsl/lexer.h"

typedef enum rn_precedence {
    RN_PRECEDENCE_COMPARISON,
    RN_PRECEDENCE_OR,
    RN_PRECEDENCE_XOR,
    RN_PRECEDENCE_AND,
    RN_PRECEDENCE_SHIFT,
    RN_PRECEDENCE_SUM,
    RN_PRECEDENCE_PRODUCT,
    RN_PRECEDENCE_PREFIX,
    RN_PRECEDENCE_POWER
} rn_precedence;

/* An integer literal as a sign and a magnitude, so that every i64 and every u64 fits. */
typedef struct rn_wide_int {
    uint64_t magnitude;
    bool negative;
} rn_wide_int;

enum rn_ordering { RN_LESS = 1, RN_EQUAL = 2, RN_GREATER = 4, RN_UNORDERED = 8 };

typedef struct rn_operator {
    const char *symbol;
    rn_precedence precedence;
    const rn_op_def *op, *op_on_bools; /* the second is NULL if the first also takes bools */
    /* These fold literals as Python would. A prefix operator ignores its second operand. */
    rn_status (*on_integers)(rn_wide_int a, rn_wide_int b, rn_term *out);
    double (*on_reals)(double a, double b);
    unsigned true_when; /* the orderings that make a comparison true */
} rn_operator;

/* Finds a prefix or an infix operator. Returns NULL if the token is not one. */
const rn_operator *rn_operator_find(const rn_token *token, bool prefix);
/* The operator that stands for `op` on tensors of that dtype, or NULL. */
const rn_operator *rn_operator_of(const rn_op_def *op, rn_dtype dtype);

bool rn_term_is_number(const rn_term *term);
/* Whether the term is a number, or a list of numbers at any depth. */
bool rn_term_is_numeric(const rn_term *term);
/* Applies an operator other than @ to two numbers. */
rn_status rn_operator_fold(const rn_operator *operation, const rn_term *a, const rn_term *b,
                           rn_term *out);

#endif
