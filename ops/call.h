/* The stages of calling an op, shared by the files that implement ops/builder.h. */
#ifndef RN_OPS_CALL_H
#define RN_OPS_CALL_H

#include "ops/builder.h"

/* Matches terms to the op's parameters. The arguments go in b->arena. */
rn_status rn_call_bind(rn_builder *b, const rn_op_def *op, const rn_term *terms, size_t count,
                       rn_call *out);
/* Fills in the numbers that were given as tensors, as far as they are known. An argument with
 * unknown entries gets `symbols`, and one whose length is unknown gets a count of RN_UNKNOWN. */
rn_status rn_call_resolve(rn_builder *b, const rn_call *call, rn_call *out);
/* Gives the argument whose parameter is marked RN_RESULT_EACH, or NULL. */
const rn_arg *rn_call_result_list(const rn_call *call);
/* Counts the results of a call that rn_call_resolve has resolved. */
rn_status rn_call_count_results(const rn_builder *b, const rn_call *call, int *out_count);
/* If all the types are empty, gives constants of them and returns true. */
bool rn_builder_give_empties(rn_builder *b, const rn_type *types, int count, const rn_value **out);

#endif
