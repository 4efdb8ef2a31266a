/* How the op all_reduce is lowered in a session that trains together with other ranks. */
#ifndef RN_RUNTIME_COMPILER_PASSES_ALL_REDUCE_H
#define RN_RUNTIME_COMPILER_PASSES_ALL_REDUCE_H

#include "ops/builder.h"

/* Adds the step that gives the mean of an f32 or f64 value over the ranks. */
typedef rn_status rn_reduce_bucket(rn_builder *b, const rn_value *bucket, const rn_value **out);

/* Gives the means of `count` values, in as few all-reduces as it can. */
rn_status rn_all_reduce_in_buckets(rn_builder *b, rn_reduce_bucket *all_reduce,
                                   const rn_value *const *values, int count, const rn_value **out);

#endif
