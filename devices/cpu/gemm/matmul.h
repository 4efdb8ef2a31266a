/* Addressing within the batched matrices of a matmul descriptor, which its methods share. */
#ifndef RN_DEVICES_CPU_GEMM_MATMUL_H
#define RN_DEVICES_CPU_GEMM_MATMUL_H

#include "devices/cpu/gemm/gemm.h"

/* The strides of one matrix of the batch. */
static inline rn_cpu_strided_2d rn_cpu_matrix_strides(const rn_matrix *matrix) {
    return matrix->transposed ? (rn_cpu_strided_2d){NULL, 1, matrix->leading}
                              : (rn_cpu_strided_2d){NULL, matrix->leading, 1};
}

/* The position of element (row, column) in one matrix of the batch. */
static inline int64_t rn_cpu_matrix_locate(const rn_matrix *matrix, const rn_shape *batches,
                                           int64_t batch, int64_t row, int64_t column) {
    rn_cpu_strided_2d strides = rn_cpu_matrix_strides(matrix);
    return rn_view_position(&matrix->batches, batches, batch) + row * strides.row +
           column * strides.column;
}

#endif
