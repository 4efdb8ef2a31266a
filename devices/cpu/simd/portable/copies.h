/* The portable loops of strided copies. Those of fills, reversals and every other element have
 * constant strides, so that they are vectorised. */
#ifndef RN_DEVICES_CPU_SIMD_PORTABLE_COPIES_H
#define RN_DEVICES_CPU_SIMD_PORTABLE_COPIES_H

#include "devices/cpu/movement/copy.h"

#define EACH_COLUMN RN_CPU_INDEPENDENT for (int64_t j = 0; j < columns; j++)

#define COPY_ELEMENTS(name, type)                                                      \
    static void name(const rn_cpu_strided_2d *target, const rn_cpu_strided_2d *source, \
                     int64_t rows, int64_t columns) {                                  \
        const rn_cpu_strided_2d to = *target, from = *source;                          \
        for (int64_t i = 0; i < rows; i++) {                                           \
            type *out = (type *)to.data + i * to.row;                                  \
            const type *in = (const type *)from.data + i * from.row, first = *in;      \
            if (to.column == 1 && from.column == 0)                                    \
                EACH_COLUMN out[j] = first;                                            \
            else if (to.column == 1 && from.column == -1)                              \
                EACH_COLUMN out[j] = in[-j];                                           \
            else if (to.column == 1 && from.column == 2)                               \
                EACH_COLUMN out[j] = in[2 * j];                                        \
            else                                                                       \
                RN_CPU_UNROLL_BY_4 for (int64_t j = 0; j < columns; j++) {             \
                    out[j * to.column] = in[j * from.column];                          \
                }                                                                      \
        }                                                                              \
    }

COPY_ELEMENTS(copy_1, uint8_t)
COPY_ELEMENTS(copy_2, uint16_t)
COPY_ELEMENTS(copy_4, uint32_t)
COPY_ELEMENTS(copy_8, uint64_t)

#endif
