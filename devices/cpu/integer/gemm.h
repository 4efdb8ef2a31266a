/* The 8-bit GEMM, which integer matrix products and convolutions share.
 *
 * The microkernel multiplies bytes as they are, but for their signs. The zero points come out of
 * the sum, so they cost one term for each column and, if b has any, one for each row:
 *
 *     sum of (a - za)(b - zb)  =  sum of a b  -  za * sum of b  -  zb * sum of (a - za)
 *
 * A byte of the wrong signedness has its top bit flipped, which moves it and its zero point alike
 * by 128. */
#ifndef RN_DEVICES_CPU_INTEGER_GEMM_H
#define RN_DEVICES_CPU_INTEGER_GEMM_H

#include "devices/cpu/cpu.h"

enum { RN_CPU_SIGN_BIT = 0x80 };

/* Where partial sums have 16 bits, activations are clipped to a narrow range that suits any
 * weights, or to the widest that these weights allow. See activations.c. */
typedef enum rn_cpu_range { RN_CPU_NARROW_RANGE, RN_CPU_WIDE_RANGE, RN_CPU_RANGES } rn_cpu_range;
enum { RN_CPU_NARROW_CEILING = 127 };

/* ---- Weights (packing.c) ---- */

/* Matrices of k rows and n columns in the kernel's input 1, a stride apart. */
typedef struct rn_cpu_integer_weights {
    int64_t matrices, k, n;
    int64_t offset, matrix_stride, row_stride, column_stride;
} rn_cpu_integer_weights;

/* Packed panels. Each array has one entry for each panel in turn. */
typedef struct rn_cpu_integer_panels {
    int8_t *weights;       /* [quads, panel_width, 4], padded with zeros */
    int32_t *column_sums;  /* [panel_width] */
    uint8_t *run_lengths;  /* [RN_CPU_RANGES, quads], if partial sums have 16 bits */
    uint8_t *wide_ceiling; /* one for all the panels; only a prepacked constant has it */
} rn_cpu_integer_panels;

size_t rn_cpu_integer_panels_bytes(const rn_cpu_integer_isa *isa, int64_t panels, int64_t k);
/* Finds panel `first` of so many in their memory. */
rn_cpu_integer_panels rn_cpu_integer_panels_at(const rn_cpu_integer_isa *isa, void *memory,
                                               int64_t panels, int64_t k, int64_t first);
/* Packs `columns` columns of one matrix, of which `from` is the first element, with the runs of the
 * narrow range. Returns the widest ceiling that they allow. */
int rn_cpu_integer_pack(const rn_cpu_kernel *kernel, const rn_cpu_integer_weights *w,
                        const uint8_t *from, int64_t columns, rn_cpu_integer_panels to);
/* Packs all of a constant once, for every plan that uses it. Each matrix starts a panel. */
rn_status rn_cpu_integer_prepack(rn_cpu_kernel *kernel, const rn_cpu_integer_weights *w,
                                 rn_constant *constant, void **out);

/* ---- Activations (activations.c) ---- */

/* Where a block of rows is staged in the workspace. */
typedef struct rn_cpu_activation_buffers {
    int64_t k, quads;
    size_t gathered, planes, row_sums, positions, outliers;
    const uint8_t *nibble_run_lengths;
} rn_cpu_activation_buffers;

/* A block of rows as the microkernel reads them. It is a thread's state between items. */
typedef struct rn_cpu_activations {
    int64_t block; /* one more than its number, so that zeroed state holds none */
    int64_t rows;
    const uint8_t *raw;     /* dense rows of whole quads, as the input has them */
    const uint8_t *plane;   /* the same as they are multiplied */
    const uint8_t *nibbles; /* if `plane` has only the low four bits, the high four; or NULL */
    int64_t outlier_count;
    rn_cpu_range range; /* which the next block then tries first */
    int32_t zero;       /* the zero point of what is multiplied */
    bool has_row_sums;
} rn_cpu_activations;

rn_status rn_cpu_activations_reserve(rn_cpu_kernel *kernel, int64_t rows, int64_t k,
                                     rn_cpu_activation_buffers *out);
/* Fills in the rest from `rows`, `raw` and `range`. */
void rn_cpu_activations_stage(const rn_cpu_call *call, const rn_cpu_activation_buffers *buffers,
                              int wide_ceiling, rn_cpu_activations *a);
/* Gives sums[i][j] for so many panels, as if the weights had no zero point and the activations had
 * none but a->zero, which is left to the caller. */
void rn_cpu_activations_multiply(const rn_cpu_call *call, const rn_cpu_activation_buffers *buffers,
                                 const rn_cpu_activations *a, rn_cpu_integer_panels b,
                                 int64_t panels, int32_t *sums);
/* The sum of (a - za) for each row, which is computed when it is first wanted. */
const uint32_t *rn_cpu_activations_row_sums(const rn_cpu_call *call,
                                            const rn_cpu_activation_buffers *buffers,
                                            rn_cpu_activations *a);

/* ---- Windows (windows.c) ---- */

/* A buffer of windows has this much room after its last. */
enum { RN_CPU_WINDOW_SLACK = 32 };

/* im2col: copies the windows of `count` output pixels from `pixel` on, for one group of channels,
 * into rows that are `stride` apart. Padding, and the end of each row, get the zero point. */
void rn_cpu_gather_windows(const rn_image_desc *image_desc, const uint8_t *images, uint8_t zero,
                           int64_t group, int64_t pixel, int64_t count, uint8_t *to,
                           int64_t stride);

#endif
