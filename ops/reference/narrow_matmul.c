/* The reference product by narrow weights. It never rounds its input. */
#include "ops/reference/families.h"

static double weight(const rn_kernel_desc *desc, void *const *operands, int64_t column, int64_t i) {
    const rn_narrow_desc *format = &desc->narrow;
    int64_t row = column * (desc->operands[RN_NARROW_WEIGHTS].count / desc->matmul.n);
    if (!format->block_size)
        return rn_operand_load(desc, operands, RN_NARROW_WEIGHTS, row + i).f;
    int64_t bit = i * format->bits,
            block = column * rn_narrow_blocks(desc) + i / format->block_size;
    uint8_t byte = ((const uint8_t *)operands[RN_NARROW_WEIGHTS])[row + bit / 8];
    float code = (float)(byte >> bit % 8 & ((1 << format->bits) - 1));
    float zero = format->has_zero_points ? ((const float *)operands[RN_NARROW_ZERO_POINTS])[block]
                                         : (float)(1 << (format->bits - 1));
    return (code - zero) * ((const float *)operands[RN_NARROW_SCALES])[block];
}

rn_status rn_reference_narrow_matmul(const rn_kernel_desc *desc, void *const *operands) {
    const rn_matmul_desc *p = &desc->matmul;
    for (int64_t at = 0; at < p->m * p->n; at++) {
        rn_scalar sum = {0};
        for (int64_t i = 0; i < p->k; i++)
            sum.f += rn_operand_load(desc, operands, RN_NARROW_X, at / p->n * p->k + i).f *
                     weight(desc, operands, at % p->n, i);
        RN_TRY(rn_core_store(desc, operands, at, sum));
    }
    return RN_OK;
}
