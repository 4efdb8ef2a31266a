/* The reference Fourier transform: the sum that defines it. */
#include "ops/reference/families.h"

static double part_of_sum(const rn_kernel_desc *desc, void *const *operands, int64_t row, int64_t k,
                          int64_t part) {
    const rn_fourier_desc *d = &desc->fourier;
    double sum = 0;
    for (int64_t j = 0; j < d->from.count; j++)
        for (int64_t own = 0; own < d->from.parts; own++) {
            int64_t at = (row * d->from.count + j) * d->from.parts + own;
            double term =
                rn_operand_load(desc, operands, 0, at).f *
                rn_operand_load(desc, operands, 1, j * k % d->length * 2 + (own ^ part)).f;
            sum += own > part ? -term : term; /* i * i is -1 */
        }
    return sum;
}

rn_status rn_reference_fourier(const rn_kernel_desc *desc, void *const *operands) {
    const rn_fourier_side *to = &desc->fourier.to;
    for (int64_t at = 0; at < desc->operands[2].count; at++) {
        int64_t point = at / to->parts;
        double sum =
            part_of_sum(desc, operands, point / to->count, point % to->count, at % to->parts);
        rn_output_store(desc, operands, 0, at, (rn_scalar){.f = sum});
    }
    return RN_OK;
}
