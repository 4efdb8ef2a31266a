/* Strided copies: a 2-D copy of one cache block, and a blocked parallel copy of any rank. */
#ifndef RN_DEVICES_CPU_MOVEMENT_COPY_H
#define RN_DEVICES_CPU_MOVEMENT_COPY_H

#include <string.h>

#include "devices/cpu/cpu.h"
#include "ops/view.h"

/* memcpy, inlined for a short run as two moves that may overlap. */
RN_CPU_INLINE void rn_cpu_copy_element(void *to, const void *from, size_t bytes) {
    char *out = to;
    const char *in = from;
    if (bytes > 32) {
        memcpy(out, in, bytes);
    } else if (bytes > 16) {
        memcpy(out, in, 16);
        memcpy(out + bytes - 16, in + bytes - 16, 16);
    } else if (bytes >= 8) {
        memcpy(out, in, 8);
        memcpy(out + bytes - 8, in + bytes - 8, 8);
    } else if (bytes >= 4) {
        memcpy(out, in, 4);
        memcpy(out + bytes - 4, in + bytes - 4, 4);
    } else {
        if (bytes > 1)
            memcpy(out, in, 2);
        out[bytes - 1] = in[bytes - 1];
    }
}

/* Copies the listed slices of a table, each of so many bytes, to lie side by side. */
void rn_cpu_copy_slices(void *out, const void *table, const int64_t *slices, int64_t count,
                        size_t bytes);

/* A matrix whose element (i, j) is i * row + j * column elements from `data`. */
typedef struct rn_cpu_strided_2d {
    void *data;
    int64_t row, column;
} rn_cpu_strided_2d;

/* Copies a block that fits in the cache. It has fast paths for dense rows, fills and transposes. */
void rn_cpu_copy_2d(const rn_cpu_isa *isa, size_t size, rn_cpu_strided_2d to,
                    rn_cpu_strided_2d from, int64_t rows, int64_t columns);

/* A copy of any size and rank. Its last two axes, after reordering, are cut into cache blocks. */
typedef struct rn_cpu_copy_plan {
    size_t size;      /* of an element */
    rn_shape blocks;  /* how many there are along each axis */
    rn_view from, to; /* of each block's first element */
    int64_t rows, columns, block_rows, block_columns;
    rn_cpu_strided_2d from_block, to_block; /* only their strides */
    rn_cpu_split split;
} rn_cpu_copy_plan;

rn_cpu_copy_plan rn_cpu_copy_prepare(const rn_cpu_thread_pool *threads, size_t size,
                                     const rn_shape *shape, const rn_view *from, const rn_view *to);
/* Copies blocks [first, end), of the `split.items` that there are. */
void rn_cpu_copy_blocks(const rn_cpu_copy_plan *plan, const rn_cpu_isa *isa, void *target,
                        const void *source, int64_t first, int64_t end);
void rn_cpu_copy_run(const rn_cpu_copy_plan *plan, const rn_cpu *cpu, void *to, const void *from);
/* If a simplified view is transposed, the axis along which its elements are adjacent.
 * Otherwise -1. */
int rn_cpu_transposed_axis(const rn_view *view, const rn_shape *shape);

#endif
