/* The operators: how tightly each binds, the op it stands for, and what it does to literals. */
#ifndef RN_GRAPH_DSL_OPERATORS_H
#define RN_GRAPH_DSL_OPERATORS_H

#include "graph/dsl/lexer.h"

typedef enum rn_precedence {
    RN_BINDS_COMPARISON,
    RN_BINDS_OR,
    RN_BINDS_XOR,
    RN_BINDS_AND,
    RN_BINDS_SHIFT,
    RN_BINDS_SUM,
    RN_BINDS_PRODUCT,
    RN_BINDS_PREFIX,
    RN_BINDS_POWER
} rn_precedence;

/* An integer literal. The sign stands apart, so that all of i64 and of u64 fits. */
typedef struct rn_whole {
    uint64_t size;
    bool negative;
} rn_whole;

enum rn_ordering { RN_BELOW = 1, RN_LEVEL = 2, RN_ABOVE = 4, RN_UNORDERED = 8 };

typedef struct rn_operator {
    const char *symbol;
    rn_precedence precedence;
    const rn_op_def *op, *op_on_bools; /* the second is NULL where the first does for all */
    /* On literals, as in Python. A prefix operator ignores its second operand. */
    rn_status (*on_wholes)(rn_whole a, rn_whole b, rn_term *out);
    double (*on_reals)(double a, double b);
    unsigned true_when; /* the orderings that make a comparison true */
} rn_operator;

/* NULL if the token is no such operator. */
const rn_operator *rn_operator_find(const rn_token *token, bool prefix);
/* The one that gives `op` on tensors of that dtype, or NULL. */
const rn_operator *rn_operator_of(const rn_op_def *op, rn_dtype dtype);

bool rn_term_is_number(const rn_term *term);
/* Whether it is a number, or a list of them at any depth. */
bool rn_term_is_numeric(const rn_term *term);
/* Applies an operator other than @ to two numbers. */
rn_status rn_operator_fold(const rn_operator *operation, const rn_term *a, const rn_term *b,
                           rn_term *out);

#endif
