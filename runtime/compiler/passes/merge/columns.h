/* Making a kernel read some columns of a wider matrix, in place of a matrix of its own. */
#ifndef RN_RUNTIME_COMPILER_PASSES_MERGE_COLUMNS_H
#define RN_RUNTIME_COMPILER_PASSES_MERGE_COLUMNS_H

#include "ops/kernel.h"

/* A dense [rows, count] has become the columns from `first` on of a dense [rows, total]. */
typedef struct rn_columns {
    int64_t rows, count, first, total;
} rn_columns;

/* Changes how the kernel reads that input, and the input's length. It writes to the descriptor's
 * arrays, so rn_kernel_keep must come first. On false, no strides can express the change, and the
 * descriptor is spoilt. */
bool rn_read_columns(rn_kernel_desc *desc, int input, const rn_columns *columns);

#endif
