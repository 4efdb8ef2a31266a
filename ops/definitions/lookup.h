/* Which places of a tensor a tensor of indices names: what gathering and scattering share. */
#ifndef RN_OPS_DEFINITIONS_LOOKUP_H
#define RN_OPS_DEFINITIONS_LOOKUP_H

#include "ops/emit.h"
#include "ops/gradient.h"

/* Of the data, axes [0, batch_dims) are matched with those of the indices, and `depth` axes from
 * `axis` on are indexed. The indices have `index_rank` axes, not counting one for the depth. */
typedef struct rn_lookup {
    const rn_value *data, *indices;
    int batch_dims, axis, depth, index_rank;
    bool wrap_negative;
    /* An index gives only the coordinate for axis `along`, and its own place gives the others. */
    bool is_by_element;
    int along;
} rn_lookup;

/* For a call that starts with the data and the indices: as gather_nd reads them, where the depth
 * may be RN_UNKNOWN, and as gather_elements does. */
rn_status rn_lookup_slices(const rn_call *call, int64_t batch_dims, bool wrap_negative,
                           rn_lookup *l);
rn_status rn_lookup_elements(const rn_call *call, int64_t along, rn_lookup *l);

/* The shape of all that is named. */
rn_status rn_lookup_shape(const rn_lookup *l, rn_shape *out);
/* For `lower`: the descriptor of an RN_GATHER or RN_SCATTER, and its indices. */
rn_gather_desc rn_lookup_kernel(rn_builder *b, const rn_lookup *l);
const rn_value *rn_lookup_indices(rn_builder *b, const rn_lookup *l);

/* Integers in a dtype that those kernels take. */
const rn_value *rn_kernel_indices(rn_builder *b, const rn_value *indices);

#endif
