/* The reference matrix product. */
#include "ops/reference/families.h"

/* Where a row of the first matrix or a column of the second starts, and its step. */
typedef struct line {
    int64_t first, step;
} line;

static line line_of(const rn_matrix *matrix, int64_t base, int64_t index, bool is_row) {
    if (is_row != matrix->transposed)
        return (line){base + index * matrix->leading, 1};
    return (line){base + index, matrix->leading};
}

static rn_scalar dot(const rn_kernel_desc *desc, void *const *operands, line row, line column,
                     int64_t j) {
    rn_scalar sum = {0};
    for (int64_t i = 0; i < desc->matmul.k; i++) {
        rn_scalar a = rn_operand_load(desc, operands, 0, row.first + i * row.step);
        rn_scalar b = rn_operand_load(desc, operands, 1, column.first + i * column.step);
        rn_multiply_add(desc, operands, j, a, b, &sum);
    }
    return sum;
}

rn_status rn_reference_matmul(const rn_kernel_desc *desc, void *const *operands) {
    const rn_matmul_desc *product = &desc->matmul;
    int64_t batch[RN_MAX_RANK] = {0}, out_row = 0;
    do {
        int64_t a = rn_view_at(&product->a.batches, product->batch.rank, batch);
        int64_t b = rn_view_at(&product->b.batches, product->batch.rank, batch);
        for (int64_t i = 0; i < product->m; i++, out_row++) {
            for (int64_t j = 0; j < product->n; j++) {
                rn_scalar sum = dot(desc, operands, line_of(&product->a, a, i, true),
                                    line_of(&product->b, b, j, false), j);
                RN_TRY(rn_core_store(desc, operands, out_row * product->n + j, sum));
            }
        }
    } while (rn_next_point(&product->batch, batch));
    return RN_OK;
}
