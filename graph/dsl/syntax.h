/* Abstract syntax trees. They never change, so a def's body can be evaluated any number of times.
 * parser.h has an example. */
#ifndef RN_GRAPH_DSL_SYNTAX_H
#define RN_GRAPH_DSL_SYNTAX_H

#include "graph/dsl/operators.h"

typedef enum rn_expr_kind {
    RN_EXPR_LITERAL,
    RN_EXPR_NAME,
    RN_EXPR_LIST,  /* [children] */
    RN_EXPR_TUPLE, /* (children) */
    /* An operand and then STEPs, applied from left to right. It is flat so that a long sum needs no
     * deep recursion. */
    RN_EXPR_CHAIN,
    RN_EXPR_STEP,    /* an operator and its one child; outside a chain, a prefix operator */
    RN_EXPR_CALL,    /* name(children) */
    RN_EXPR_KEYWORD, /* name=child */
    RN_EXPR_INDEX,   /* the first child[the others] */
    RN_EXPR_SLICE,   /* start:stop:step, with the literal none for each that is left out */
    RN_EXPR_ELLIPSIS,
    RN_EXPR_FORMAT, /* f"...", whose children are its pieces of text and its fields */
    RN_EXPR_TYPE    /* name[children] */
} rn_expr_kind;

typedef struct rn_expr {
    rn_expr_kind kind;
    rn_location location;
    bool is_quoted;       /* a name between backquotes */
    uint8_t width;        /* of a field, which is padded to it with zeros */
    struct rn_expr *next; /* among its parent's children */
    union {
        rn_term literal;
        struct {
            const char *name;
            const rn_operator *operation;
            struct rn_expr *first, *last;
            size_t count;
            size_t ordinal; /* of a name that a block binds; see rn_number_bindings */
        };
    };
} rn_expr;

typedef enum rn_statement_kind {
    RN_STATEMENT_INPUT,  /* input names: value */
    RN_STATEMENT_VAR,    /* var name = value */
    RN_STATEMENT_BIND,   /* name = value */
    RN_STATEMENT_UNPACK, /* names = value */
    RN_STATEMENT_WITH,   /* with value { body } */
    RN_STATEMENT_DEF,    /* def value { body }, where the value is a CALL of NAMEs and KEYWORDs */
    RN_STATEMENT_RETURN, /* return value */
    RN_STATEMENT_OUTPUT, /* output value */
    RN_STATEMENT_CONST,  /* const name = value */
    RN_STATEMENT_FOR,    /* for value's first child in its second { body } */
    RN_STATEMENT_IF,     /* if value { body } else { otherwise } */
    RN_STATEMENT_IMPORT  /* import value */
} rn_statement_kind;

typedef struct rn_statement {
    rn_statement_kind kind;
    rn_location location;
    rn_expr *names; /* a TUPLE of NAMEs, or NULL */
    rn_expr *value;
    struct rn_statement *body, *otherwise, *next;
} rn_statement;

/* The first of the names that a statement binds, or NULL. Those of a `for` are not among them. */
static inline rn_expr *rn_bound_names(const rn_statement *statement) {
    if (statement->kind == RN_STATEMENT_DEF)
        return statement->value;
    return statement->names ? statement->names->first : NULL;
}

/* Each of these parses the whole of a source, and puts the tree in `arena`. */
rn_status rn_parse_program(const rn_source *source, rn_arena *arena, rn_statement **out);
rn_status rn_parse_expression(const rn_source *source, rn_arena *arena, rn_expr **out);
/* Parses text such as "2, padding='SAME'" as the children of a CALL with no name. */
rn_status rn_parse_arguments(const rn_source *source, rn_arena *arena, rn_expr **out);
rn_status rn_parse_type(const rn_source *source, rn_arena *arena, rn_expr **out);

#endif
