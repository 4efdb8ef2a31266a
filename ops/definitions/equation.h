/* An einsum's equation, read and matched to the shapes of its tensors. */
#ifndef RN_OPS_DEFINITIONS_EQUATION_H
#define RN_OPS_DEFINITIONS_EQUATION_H

#include "ops/builder.h"

/* Labels number the letters A to Z, then a to z, and then the axes of the ellipsis. */
enum { RN_LETTERS = 52, RN_LABELS = RN_LETTERS + RN_MAX_RANK, RN_MOST_FACTORS = 32 };

typedef struct rn_subscripts {
    int rank;
    uint8_t labels[RN_MAX_RANK];
} rn_subscripts;

typedef struct rn_equation {
    rn_subscripts inputs[RN_MOST_FACTORS], output;
    int64_t sizes[RN_LABELS]; /* after broadcasting; may be unknown */
} rn_equation;

rn_status rn_equation_read(const char *text, rn_values inputs, rn_equation *out);
rn_shape rn_equation_result(const rn_equation *equation);

#endif
