/* Reference kernels for assembly, gathering, scattering and compaction. */
#include "ops/reference/families.h"

rn_status rn_reference_assemble(const rn_kernel_desc *desc, void *const *operands) {
    for (int i = 0; i < desc->piece_count; i++) {
        const rn_piece *piece = &desc->pieces[i];
        int64_t point[RN_MAX_RANK] = {0};
        do {
            rn_operand_copy(desc, operands, piece->input,
                            rn_view_at(&piece->from, piece->shape.rank, point),
                            rn_view_at(&piece->to, piece->shape.rank, point), 1);
        } while (rn_next_point(&piece->shape, point));
    }
    return RN_OK;
}

/* Which run of `inner` elements index tuple `tuple` names, within data block `block`. */
static rn_status locate(const rn_kernel_desc *desc, void *const *operands, int64_t block,
                        int64_t tuple, int64_t *out_run) {
    const rn_gather_desc *gather = &desc->gather;
    *out_run = block;
    for (int level = 0; level < gather->depth; level++) {
        int64_t length = gather->lengths[level];
        int64_t written = rn_operand_load(desc, operands, 1, tuple * gather->depth + level).i;
        int64_t index = written < 0 && gather->wrap_negative ? written + length : written;
        if (index < 0 || index >= length)
            return rn_fault_status(RN_FAULT_INDEX, written, length);
        *out_run = *out_run * length + index;
    }
    return RN_OK;
}

rn_status rn_reference_gather(const rn_kernel_desc *desc, void *const *operands) {
    const rn_gather_desc *gather = &desc->gather;
    for (int64_t block = 0; block < gather->batch * gather->outer; block++) {
        for (int64_t i = 0; i < gather->count; i++) {
            int64_t run;
            RN_TRY(locate(desc, operands, block, block / gather->outer * gather->count + i, &run));
            rn_operand_copy(desc, operands, 0, run * gather->inner,
                            (block * gather->count + i) * gather->inner, gather->inner);
        }
    }
    return RN_OK;
}

static void scatter_run(const rn_kernel_desc *desc, void *const *operands, int64_t from,
                        int64_t to) {
    const rn_gather_desc *scatter = &desc->gather;
    if (scatter->combine == RN_EW_STORE) {
        rn_operand_copy(desc, operands, 0, from, to, scatter->inner);
        return;
    }
    rn_fault none = RN_NO_FAULT;
    for (int64_t i = 0; i < scatter->inner; i++) {
        rn_scalar so_far = rn_operand_load(desc, operands, desc->input_count, to + i);
        rn_scalar update = rn_operand_load(desc, operands, 0, from + i);
        rn_output_store(
            desc, operands, 0, to + i,
            rn_reference_opcode(scatter->combine, desc->operands[0].dtype, so_far, update, &none));
    }
}

rn_status rn_reference_scatter(const rn_kernel_desc *desc, void *const *operands) {
    const rn_gather_desc *scatter = &desc->gather;
    rn_operand result = desc->operands[desc->input_count];
    if (desc->input_count == 2)
        memset(operands[2], 0, (size_t)result.count * rn_dtype_size(result.dtype));
    else if (!scatter->is_in_place)
        rn_operand_copy(desc, operands, 2, 0, 0, result.count);
    for (int64_t block = 0; block < scatter->batch * scatter->outer; block++) {
        for (int64_t i = 0; i < scatter->count; i++) {
            int64_t run, tuple = block / scatter->outer * scatter->count + i;
            if (scatter->skips_negative && rn_operand_load(desc, operands, 1, tuple).i < 0)
                continue;
            RN_TRY(locate(desc, operands, block, tuple, &run));
            scatter_run(desc, operands, (block * scatter->count + i) * scatter->inner,
                        run * scatter->inner);
        }
    }
    return RN_OK;
}

rn_status rn_reference_compact(const rn_kernel_desc *desc, void *const *operands) {
    int rank = desc->compact.rank;
    int64_t *coordinates = operands[1], *found = operands[2];
    int64_t point[RN_MAX_RANK] = {0}, position = 0;
    memset(coordinates, 0, (size_t)desc->operands[1].count * sizeof *coordinates);
    *found = 0;
    do {
        if (!rn_operand_load(desc, operands, 0, position++).u)
            continue;
        if (*found * rank < desc->operands[1].count)
            memcpy(coordinates + *found * rank, point, (size_t)rank * sizeof *point);
        ++*found;
    } while (rn_next_point(&desc->compact, point));
    return RN_OK;
}
