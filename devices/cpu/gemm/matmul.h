/* What the methods for matrix products share. */
#ifndef RN_DEVICES_CPU_GEMM_MATMUL_H
#define RN_DEVICES_CPU_GEMM_MATMUL_H

#include "devices/cpu/gemm/gemm.h"

/* The strides of one of its matrices. */
static inline rn_cpu_strided_2d rn_cpu_matrix_strides(const rn_matrix *matrix) {
    return matrix->transposed ? (rn_cpu_strided_2d){NULL, 1, matrix->leading}
                              : (rn_cpu_strided_2d){NULL, matrix->leading, 1};
}

/* Where element (row, column) of a batch's matrix is. */
static inline int64_t rn_cpu_matrix_locate(const rn_matrix *matrix, const rn_shape *batches,
                                           int64_t batch, int64_t row, int64_t column) {
    rn_cpu_strided_2d grid = rn_cpu_matrix_strides(matrix);
    return rn_view_position(&matrix->batches, batches, batch) + row * grid.row +
           column * grid.column;
}

#endif
