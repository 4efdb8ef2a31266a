/* Narrow weights, scales and zero points, prepacked into the panels that narrow/loops.h shows. */
#ifndef RN_DEVICES_CPU_NARROW_PANELS_H
#define RN_DEVICES_CPU_NARROW_PANELS_H

#include "devices/cpu/cpu.h"

/* A constant of `columns` rows, each of which is one column of a product's weights. A row is cut
 * into units, and padded with zeros to `units` of them. Unit i of column j is unit
 * (j / width * units + i) * width + j % width of the packed form. */
typedef struct rn_cpu_panels {
    int64_t columns, row_bytes, unit_bytes, units, width;
    void *data;
} rn_cpu_panels;

/* Packs the kernel's input of that number, which is then absorbed. */
rn_status rn_cpu_pack_narrow_weights(rn_cpu_kernel *kernel, rn_constant *const *constants,
                                     int input, int64_t columns, rn_cpu_panels *out);
/* The same for scales or zero points. They are kept in f16 if that changes none of them, as is
 * usual where the weights were once halves. */
rn_status rn_cpu_pack_block_numbers(rn_cpu_kernel *kernel, rn_constant *const *constants, int input,
                                    int64_t columns, rn_cpu_panels *out);
/* The numbers of one panel, from a block on. */
rn_cpu_block_numbers rn_cpu_block_numbers_at(const rn_cpu_panels *numbers, int64_t panel,
                                             int64_t block);

static inline int64_t rn_cpu_narrow_width(const rn_cpu_isa *isa) {
    return RN_CPU_NARROW_VECTORS * isa->f32_gemm.lanes;
}

#endif
