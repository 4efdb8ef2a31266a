/* What the readers of an RN_ATTENTION descriptor share: which operand is which, and where it lies.
 */
#ifndef RN_OPS_ATTENTION_H
#define RN_OPS_ATTENTION_H

#include "ops/view.h"

/* The masks are followed by the appended keys and values, if there are any, and by the result. */
enum { RN_QUERIES, RN_KEYS, RN_VALUES, RN_FIRST_MASK };
enum { RN_MAX_ATTENTION_OPERANDS = RN_FIRST_MASK + RN_MAX_MASKS + 3 };

static inline int rn_attention_masks_end(const rn_kernel_desc *desc) {
    return desc->input_count - (desc->attention.appended ? 2 : 0);
}

static inline int rn_attention_first_weight_mask(const rn_kernel_desc *desc) {
    return rn_attention_masks_end(desc) - desc->attention.weight_masks;
}

/* An operand within one head. The rows of a mask are the queries, and its columns are the keys. */
typedef struct rn_head_matrix {
    int64_t rows, columns, row_step, column_step;
} rn_head_matrix;

typedef struct rn_attention_layout {
    /* Where each operand starts, for each head of the queries. The shape is [batch..., key_heads,
     * heads / key_heads], so grouped heads are just a stride of 0. */
    rn_view_set heads;
    rn_head_matrix matrices[RN_MAX_ATTENTION_OPERANDS];
} rn_attention_layout;

rn_attention_layout rn_attention_layout_of(const rn_kernel_desc *desc);
/* Whether the matrices that start at each point of `starts` lie in the first `count` elements. */
bool rn_heads_stay_within(const rn_view *starts, const rn_shape *heads,
                          const rn_head_matrix *matrix, int64_t count);

#endif
