/* The kernel that a matrix product lowers to. */
#ifndef RN_OPS_DEFINITIONS_MATMUL_H
#define RN_OPS_DEFINITIONS_MATMUL_H

#include "ops/builder.h"

/* For a call of matmul whose shapes are known, and have passed its shape rule. */
rn_matmul_desc rn_describe_matmul(rn_builder *b, const rn_call *call);

#endif
