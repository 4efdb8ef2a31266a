/* Arguments as they are written, before they are matched to an op's parameters. */
#ifndef RN_OPS_TERM_H
#define RN_OPS_TERM_H

#include "ops/op.h"
#include "tensor/tensor.h"

typedef enum rn_term_kind {
    RN_TERM_NONE, /* takes the default */
    RN_TERM_VALUE,
    RN_TERM_FLAG,
    RN_TERM_INT,
    RN_TERM_BIG_INT, /* past INT64_MAX */
    RN_TERM_REAL,
    RN_TERM_DTYPE,
    RN_TERM_STRING,
    RN_TERM_LIST,
    RN_TERM_INTS,  /* a list, of C integers */
    RN_TERM_VALUES /* a list, of values */
} rn_term_kind;

typedef struct rn_term {
    rn_term_kind kind;
    const char *keyword; /* NULL for an argument given by position */
    size_t count;        /* of a list */
    union {
        const rn_value *value;
        rn_scalar number; /* i for FLAG, INT and DTYPE; u for BIG_INT; f for REAL */
        const char *string;
        const struct rn_term *items;
        const int64_t *ints;
        const rn_value *const *values;
    };
} rn_term;

#define RN_NONE ((rn_term){.kind = RN_TERM_NONE})
#define RN_VAL(x) ((rn_term){.kind = RN_TERM_VALUE, .value = (x)})
#define RN_FLAG(x) ((rn_term){.kind = RN_TERM_FLAG, .number.i = (x) ? 1 : 0})
#define RN_INT(x) ((rn_term){.kind = RN_TERM_INT, .number.i = (x)})
#define RN_REAL(x) ((rn_term){.kind = RN_TERM_REAL, .number.f = (x)})
#define RN_TYPE(x) ((rn_term){.kind = RN_TERM_DTYPE, .number.i = (x)})
#define RN_STRING(x) ((rn_term){.kind = RN_TERM_STRING, .string = (x)})
#define RN_ITEMS(x, n) ((rn_term){.kind = RN_TERM_LIST, .count = (size_t)(n), .items = (x)})
#define RN_INTS(x, n) ((rn_term){.kind = RN_TERM_INTS, .count = (size_t)(n), .ints = (x)})
#define RN_VALS(x, n) ((rn_term){.kind = RN_TERM_VALUES, .count = (size_t)(n), .values = (x)})
#define RN_DIMS(shape) RN_INTS((shape)->dims, (shape)->rank)

bool rn_term_is_list(const rn_term *term);
/* Item `index` of any kind of list. */
rn_term rn_term_item(const rn_term *list, size_t index);
/* "a string", "a list" and so on. */
const char *rn_term_description(const rn_term *term);
/* Gives the first tensor in the term, at any depth, or NULL for a pure literal. */
const rn_value *rn_term_first_value(const rn_term *term);
/* Gives the dtype of a literal on its own: f32, bool, or i32 unless it needs more bits. */
rn_dtype rn_literal_dtype(const rn_term *literal);
/* Refuses ragged lists, and numbers that an integer or bool dtype cannot hold. */
rn_status rn_literal_to_tensor(const rn_term *literal, rn_dtype dtype, rn_tensor **out);

#endif
