/* Custom ops, which a program supplies as two C functions. Their `infer` and `lower` rules here
 * turn a call's arguments into the plain tensors that those functions see. */
#ifndef RN_OPS_CUSTOM_H
#define RN_OPS_CUSTOM_H

#include "ops/op.h"

typedef struct rn_custom_op {
    rn_op_def def; /* it has the flag RN_CUSTOM_OP */
    /* RN_NO_DTYPE stands for the dtype that the tensors share, or else that of the first. */
    rn_dtype result_dtypes[RN_MAX_OUTPUTS];
    rn_shape_rule *shape_rule;
    rn_cpu_function *function;
    void *context;
} rn_custom_op;

/* Fills in the rules of an op whose other fields are set. */
void rn_custom_op_finish(rn_custom_op *op);
/* Refuses a result whose shape in a run is not what the shape rule promised at load. */
rn_status rn_custom_check_result(const rn_value *at_load, const rn_value *in_run);

#endif
