/* The signature of a custom op. */
#ifndef RN_GRAPH_DSL_SIGNATURE_H
#define RN_GRAPH_DSL_SIGNATURE_H

#include "graph/dsl/source.h"
#include "ops/op.h"

typedef struct rn_custom_signature {
    const char *name;
    rn_param params[RN_MAX_PARAMS + 1];
    const char *results[RN_MAX_OUTPUTS];
    rn_dtype result_dtypes[RN_MAX_OUTPUTS];
    int result_count;
} rn_custom_signature;

/* Its strings are put in `arena`. */
rn_status rn_parse_signature(const rn_source *source, rn_arena *arena, rn_custom_signature *out);

#endif
