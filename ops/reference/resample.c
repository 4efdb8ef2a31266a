/* The reference resampling: for each result, a sum along one axis of sums along the other. */
#include "ops/reference/families.h"

typedef struct sample {
    const rn_kernel_desc *desc;
    void *const *operands;
    int64_t cells[2]; /* the result's row and column */
} sample;

static double rounded(const sample *s, double number) {
    return rn_scalar_cast((rn_scalar){.f = number}, RN_F64, rn_core_input(s->desc).dtype).f;
}

/* Blends along `axis`, and before that along the other one, unless this is the first. */
static rn_scalar blend(const sample *s, int axis, int64_t position) {
    const rn_resample_desc *resample = &s->desc->resample;
    const rn_resampled_axis *along = &resample->axes[axis];
    int64_t step = resample->inner * (axis == 0 ? resample->axes[1].input : 1);
    double sum = 0;
    for (int64_t tap = 0; tap < along->taps; tap++) {
        int64_t entry = tap * along->output + s->cells[axis];
        int64_t at = position + rn_operand_load(s->desc, s->operands, 1 + axis, entry).i * step;
        rn_scalar cell = axis == resample->first_axis ? rn_core_load(s->desc, s->operands, at)
                                                      : blend(s, 1 - axis, at);
        if (!resample->blends)
            return cell;
        double term = rounded(s, cell.f * rn_operand_load(s->desc, s->operands, 3 + axis, entry).f);
        sum = tap ? rounded(s, sum + term) : term;
    }
    return (rn_scalar){.f = sum};
}

rn_status rn_reference_resample(const rn_kernel_desc *desc, void *const *operands) {
    const rn_resample_desc *resample = &desc->resample;
    const rn_resampled_axis *rows = &resample->axes[0];
    const rn_resampled_axis *columns = &resample->axes[1];
    for (int64_t at = 0; at < rn_core_result(desc).count; at++) {
        int64_t cell = at / resample->inner;
        int64_t line = cell / columns->output;
        sample s = {desc, operands, {line % rows->output, cell % columns->output}};
        int64_t image = line / rows->output * rows->input * columns->input * resample->inner;
        rn_core_store(desc, operands, at,
                      blend(&s, 1 - resample->first_axis, image + at % resample->inner));
    }
    return RN_OK;
}
