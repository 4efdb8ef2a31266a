/* Restates the views of an attention as a matrix for each operand and head. */
#include "ops/attention.h"

#include <stdlib.h>
#include <string.h>

static rn_view view_of(const rn_kernel_desc *desc, int operand) {
    const rn_attention_desc *a = &desc->attention;
    if (operand < desc->input_count)
        return desc->views[operand];
    if (memcmp(&a->result, &(rn_view){0}, sizeof a->result) != 0)
        return a->result;
    rn_shape result = a->batch;
    result.dims[result.rank++] = a->heads;
    result.dims[result.rank++] = a->queries;
    result.dims[result.rank++] = a->value_size;
    return rn_view_dense(&result);
}

rn_attention_layout rn_attention_layout_of(const rn_kernel_desc *desc) {
    const rn_attention_desc *a = &desc->attention;
    const int result = desc->input_count;
    const int masks_end = rn_attention_masks_end(desc);
    const int axis = a->batch.rank;
    const int64_t group = a->heads / a->key_heads;
    rn_attention_layout layout = {.heads = {.shape = a->batch, .view_count = result + 1}};
    layout.heads.shape.dims[layout.heads.shape.rank++] = a->key_heads;
    layout.heads.shape.dims[layout.heads.shape.rank++] = group;
    for (int i = 0; i <= result; i++) {
        bool is_appended = i >= masks_end && i < result;
        int role = is_appended ? RN_KEYS + i - masks_end : i;
        bool has_keys_as_rows = role == RN_KEYS || role == RN_VALUES;
        int64_t keys = is_appended ? a->appended : a->keys - a->appended;
        int64_t columns = role == RN_VALUES || role == result ? a->value_size : a->keys;
        rn_view view = view_of(desc, i);
        int64_t *strides = view.strides + axis;
        layout.matrices[i] = (rn_head_matrix){.rows = has_keys_as_rows ? keys : a->queries,
                                              .columns = role <= RN_KEYS ? a->size : columns,
                                              .row_step = strides[1],
                                              .column_step = strides[2]};
        strides[2] = 0;
        strides[1] = has_keys_as_rows ? 0 : strides[0];
        strides[0] *= has_keys_as_rows ? 1 : group;
        layout.heads.views[i] = view;
    }
    return layout;
}

bool rn_heads_stay_within(const rn_view *starts, const rn_shape *heads,
                          const rn_head_matrix *matrix, int64_t count) {
    int64_t down = (matrix->rows - 1) * matrix->row_step;
    int64_t across = (matrix->columns - 1) * matrix->column_step;
    rn_view lowest = *starts;
    lowest.offset += RN_MIN(down, 0) + RN_MIN(across, 0);
    return rn_view_stays_within(&lowest, heads, count - llabs(down) - llabs(across));
}
