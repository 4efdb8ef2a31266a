/* Describes which elements a tensor of indices selects. Gathering and scattering share this. */
#ifndef RN_OPS_DEFINITIONS_LOOKUP_H
#define RN_OPS_DEFINITIONS_LOOKUP_H

#include "ops/emit.h"
#include "ops/gradient.h"

/* The data's axes [0, batch_dims) are matched with those of the indices, and its `depth` axes from
 * `axis` on are indexed. The indices have `index_rank` axes, not counting the one for the depth. */
typedef struct rn_lookup {
    const rn_value *data, *indices;
    int batch_dims, axis, depth, index_rank;
    bool wrap_negative;
    /* Each index gives only the coordinate on axis `along`. The index's position gives the
     * others. */
    bool is_by_element;
    int along;
} rn_lookup;

/* These describe a call whose first parameters are the data and the indices. The first follows
 * gather_nd, and may give a depth of RN_UNKNOWN. The second follows gather_elements. */
rn_status rn_lookup_slices(const rn_call *call, int64_t batch_dims, bool wrap_negative,
                           rn_lookup *l);
rn_status rn_lookup_elements(const rn_call *call, int64_t along, rn_lookup *l);

/* Gives the shape of the selected elements, which is the shape of a gather's result. */
rn_status rn_lookup_shape(const rn_lookup *l, rn_shape *out);
/* For `lower`: the descriptor of an RN_GATHER or RN_SCATTER, and its indices. */
rn_gather_desc rn_lookup_kernel(rn_builder *b, const rn_lookup *l);
const rn_value *rn_lookup_indices(rn_builder *b, const rn_lookup *l);

/* Converts indices to a dtype that those kernels take. */
const rn_value *rn_kernel_indices(rn_builder *b, const rn_value *indices);

#endif
