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
    bool has_header; /* a cache line before the panels, whose first byte says that they are f16 */
} rn_cpu_panels;

/* The layout of the kernel's input of that number, with no data yet. It holds weights, or if it is
 * f32, scales or zero points. */
rn_cpu_panels rn_cpu_panels_of(const rn_cpu_kernel *kernel, int input, int64_t columns);
/* What so many of the columns take, when they are packed. */
size_t rn_cpu_panel_bytes(const rn_cpu_panels *panels, int64_t columns);
/* Packs a constant input, which is then absorbed. Scales and zero points are kept in f16 if that
 * changes none of them, as is usual where the weights were once halves. */
rn_status rn_cpu_prepack_panels(rn_cpu_kernel *kernel, rn_constant *const *constants, int input,
                                rn_cpu_panels *panels);
/* Packs some columns of an input that comes with the launch, and gives just those. */
rn_cpu_panels rn_cpu_pack_columns(const rn_cpu_panels *layout, void *to, const void *from,
                                  int64_t first, int64_t count);
void rn_cpu_unpack_column(const rn_cpu_panels *panels, int64_t column, void *to);
/* The numbers of the panel that starts at that column, from a block on. */
rn_cpu_block_numbers rn_cpu_block_numbers_at(const rn_cpu_panels *numbers, int64_t column,
                                             int64_t block);

static inline int64_t rn_cpu_narrow_width(const rn_cpu_isa *isa) {
    return RN_CPU_NARROW_VECTORS * isa->f32_gemm.lanes;
}

#endif
