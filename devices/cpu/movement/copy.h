/* Copies between strided layouts. */
#ifndef RN_DEVICES_CPU_MOVEMENT_COPY_H
#define RN_DEVICES_CPU_MOVEMENT_COPY_H

#include <string.h>

#include "devices/cpu/cpu.h"
#include "ops/view.h"

/* memcpy, without a call for the commonest sizes. */
static inline void rn_cpu_copy_element(void *to, const void *from, size_t bytes) {
    if (bytes == 4)
        memcpy(to, from, 4);
    else if (bytes == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, bytes);
}

/* Element (i, j) is at data + i * row + j * column, counted in elements. */
typedef struct rn_cpu_strided_2d {
    void *data;
    int64_t row, column;
} rn_cpu_strided_2d;

/* Fast for rows, fills and transposes of a block that fits in the cache. */
void rn_cpu_copy_2d(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                    rn_cpu_strided_2d from, int64_t rows, int64_t columns);

/* A copy of any size and rank, cut into blocks of its last two axes. */
typedef struct rn_cpu_copy_plan {
    size_t size;
    rn_shape blocks;  /* how many there are along each axis */
    rn_view from, to; /* of each block's first element */
    int64_t rows, columns, block_rows, block_columns;
    rn_cpu_strided_2d from_block, to_block; /* without data */
    rn_cpu_split split;
} rn_cpu_copy_plan;

rn_cpu_copy_plan rn_cpu_copy_prepare(const rn_cpu *cpu, size_t size, const rn_shape *shape,
                                     const rn_view *from, const rn_view *to);
void rn_cpu_copy_run(const rn_cpu_copy_plan *move, const rn_cpu *cpu, void *to, const void *from);
/* The axis along which a simplified view is dense, if that is not its last; or else -1. */
int rn_cpu_transposed_axis(const rn_view *view, const rn_shape *shape);

#endif
