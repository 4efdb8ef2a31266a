/* What the methods for matrix products share. */
#ifndef RN_DEVICES_CPU_GEMM_MATMUL_H
#define RN_DEVICES_CPU_GEMM_MATMUL_H

#include "devices/cpu/gemm/gemm.h"

/* The same product with the fewest batch axes, at least one. Matrices of `a` that lie end to end
 * and share one `b` become the rows of a single matrix. */
rn_matmul_desc rn_matmul_simplify(const rn_matmul_desc *product);

/* The strides of one of its matrices. */
static inline rn_grid rn_matrix_grid(const rn_matrix *matrix) {
    return matrix->transposed ? (rn_grid){NULL, 1, matrix->leading}
                              : (rn_grid){NULL, matrix->leading, 1};
}

/* Where element (row, column) of a batch's matrix is. */
static inline int64_t rn_matrix_locate(const rn_matrix *matrix, const rn_shape *batches,
                                       int64_t batch, int64_t row, int64_t column) {
    rn_grid grid = rn_matrix_grid(matrix);
    return rn_view_locate(&matrix->batches, batches, batch) + row * grid.row + column * grid.column;
}

#endif
