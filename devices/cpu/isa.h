/* The inner loops that are compiled once for each instruction set, from simd/. None of them reads
 * or writes past the elements that it is given. */
#ifndef RN_DEVICES_CPU_ISA_H
#define RN_DEVICES_CPU_ISA_H

#include "devices/backend.h"
#include "devices/cpu/compiler.h"

enum { RN_CPU_CACHE_LINE = 64 };

/* One opcode on `count` elements. `out` may be the very memory of an operand of its width. */
typedef rn_fault rn_cpu_loop(void *out, const void *a, const void *b, const void *c, int64_t count);

/* Defines a loop in plain C. `expression` sees elements i of the operands as x and y. */
#define RN_CPU_PLAIN_LOOP(name, out_type, type, expression)                                       \
    static rn_fault name(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) {                                  \
            type x = ((const type *)a)[i], y = ((const type *)b)[i];                              \
            ((out_type *)out)[i] = (out_type)(expression);                                        \
            (void)y, (void)c;                                                                     \
        }                                                                                         \
        return RN_NO_FAULT;                                                                       \
    }

#define RN_CPU_SELECT_LOOP(name, type)                                                            \
    static rn_fault name(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        RN_CPU_INDEPENDENT for (int64_t i = 0; i < count; i++) {                                  \
            type if_true = ((const type *)b)[i], if_false = ((const type *)c)[i];                 \
            ((type *)out)[i] = ((const uint8_t *)a)[i] ? if_true : if_false;                      \
        }                                                                                         \
        return RN_NO_FAULT;                                                                       \
    }

/* What a microkernel does to a finished sum, in this order. */
typedef struct rn_cpu_bias_clamp {
    const void *bias;     /* one for each column, or NULL */
    const void *residual; /* laid out as the result, or NULL */
    bool has_low, has_high;
    float low, high; /* bounds, which are infinite if it has none */
} rn_cpu_bias_clamp;

/* A block of a product, c[i][j] = sum over k of a[starts[i] + offsets[k]] * b[k][j]. With those two
 * tables, `a` may be a matrix, its transpose, or the windows of an image. */
typedef struct rn_cpu_gemm_block {
    int64_t rows, columns, depth;
    const void *a;
    const int64_t *starts, *offsets;
    int64_t run; /* for multiply_by_dots: the offsets come in runs of this many adjacent ones */
    /* b[k][j] is at j / panel * panel_step + k * b_step + j % panel. Whole vectors are read, and a
     * panel is some of them, no more than the microkernels' own. */
    const void *b;
    int64_t b_step, panel, panel_step;
    void *c;
    int64_t c_step;
    bool accumulate; /* adds to what c holds */
    bool pooled;     /* of f32: each row of c is the maximum of four of the product */
    bool cold;       /* c and the residual are unlikely to be in the core's own caches */
    rn_cpu_bias_clamp finish;
    /* The next block's weights lie `ahead` bytes from b. If `ahead_tiles` is not 0, each of the
     * first so many tiles down a panel, at most, prefetches its share of them. */
    int64_t ahead, ahead_tiles;
} rn_cpu_gemm_block;

/* A block is fastest with a multiple of this many rows, or if it is one vector wide, of the next.
 */
enum { RN_CPU_TILE_ROWS = 6, RN_CPU_NARROW_TILE_ROWS = 8, RN_CPU_DOT_ROWS = 4 };

typedef struct rn_cpu_microkernels {
    int64_t lanes, panel; /* the columns in a vector, and in a register tile */
    void (*multiply)(const rn_cpu_gemm_block *block);
    /* Reads a[... + j] for column j, in whole vectors. May be NULL. */
    void (*multiply_depthwise)(const rn_cpu_gemm_block *block);
    /* Reads b[k][j] at j * panel_step + k, and has no finish. May be NULL. */
    void (*multiply_by_dots)(const rn_cpu_gemm_block *block);
    /* Copies `depth` rows as dense panels, and fills up the last vector of each row with zeros. */
    void (*pack)(void *to, int64_t panel, const void *from, int64_t step, int64_t depth,
                 int64_t columns);
} rn_cpu_microkernels;

/* The input pixels under some adjacent windows: cells[i * span + j] points to the channels of the
 * jth in row i, or for padding to as many zeros. */
typedef struct rn_cpu_pixel_table {
    const float *const *cells;
    int64_t span, channels;
} rn_cpu_pixel_table;

enum { RN_CPU_DEPTHWISE_PIXELS = 4 };

/* Output pixels in a row. Its cells go on as if they were a multiple of RN_CPU_DEPTHWISE_PIXELS. */
typedef struct rn_cpu_depthwise_row {
    rn_cpu_pixel_table input;
    int64_t pixels, rows, columns, stride, dilation; /* the last four of a window */
    const float *filter;
    float *out;
    rn_cpu_bias_clamp finish;
} rn_cpu_depthwise_row;

/* Winograd's F(2x2, 3x3) turns a tile of 4x4 cells, and a filter, into this many points each. */
enum { RN_CPU_WINOGRAD_POINTS = 16 };

/* Channel j of point p of tile or filter row i is at p * point_step + i * step + j. */
typedef struct rn_cpu_winograd_points {
    float *data;
    int64_t step, point_step;
} rn_cpu_winograd_points;

/* One or two rows of output pixels, as in rn_cpu_bias_clamp from their first pixel and channel. */
typedef struct rn_cpu_winograd_output {
    float *out;
    int64_t rows, pixels, channels, row_step, pixel_step;
    bool pooled; /* each tile gives one pixel, its maximum */
    rn_cpu_bias_clamp finish;
} rn_cpu_winograd_output;

/* Points are read and written in whole vectors. */
typedef struct rn_cpu_winograd_loops {
    /* Channels [first, first + count) of `tiles` tiles in a row. */
    void (*from_cells)(rn_cpu_winograd_points to, const rn_cpu_pixel_table *from, int64_t tiles,
                       int64_t first, int64_t count);
    /* `rows` input channels of a filter, whose nine taps take the place of points. */
    void (*from_filter)(rn_cpu_winograd_points to, rn_cpu_winograd_points from, int64_t rows,
                        int64_t columns);
    /* False if it met an infinity or NaN, or a tile whose four sums add up to one. */
    bool (*to_pixels)(const rn_cpu_winograd_output *to, rn_cpu_winograd_points from);
} rn_cpu_winograd_loops;

/* Output pixels in a row, whose windows have the same size and lie inside the image. */
typedef struct rn_cpu_pooling_row {
    int64_t pixels, channels, pixel_step;
    int64_t rows, row_step, columns, column_step; /* of a window */
    int64_t ahead;                                /* how far past each cell to prefetch */
    bool average;
    bool tiles; /* each cell of the images is in just one window */
} rn_cpu_pooling_row;

typedef struct rn_cpu_isa {
    const char *name;
    int vector_bits;
    /* An entry may be NULL. */
    rn_cpu_loop *f32[RN_OPCODE_COUNT];
    rn_cpu_loop *to_f32[RN_BOOL + 1], *from_f32[RN_BOOL + 1];
    rn_cpu_microkernels f32_gemm, f64_gemm;
    rn_cpu_winograd_loops winograd;
    void (*depthwise)(const rn_cpu_depthwise_row *run);

    /* to[i][j] = from[j][i], for elements of 4 bytes and at least a vector of columns. */
    void (*transpose)(float *to, int64_t to_step, const float *from, int64_t from_step,
                      int64_t rows, int64_t columns);
    /* By ADD, MAX or MIN. */
    double (*reduce_row)(rn_opcode combine, const float *x, int64_t count);
    void (*add_rows)(double *totals, const float *x, int64_t step, int64_t rows, int64_t columns);
    /* The first i where sign * x[i] < bound is false, or `count`. */
    int64_t (*skip_less)(const float *x, int64_t count, float sign, float bound);
    /* Normalises `columns` adjacent columns of one [length, inner] matrix. */
    void (*normalize)(const rn_axis_desc *axis, float *out, const float *x, int64_t columns);
    void (*pool)(const rn_cpu_pooling_row *run, float *out, const float *x);
    /* Adds to dx what the run's windows send back, or stores it if they tile the images. An average
     * does not read x. */
    void (*pool_grad)(const rn_cpu_pooling_row *run, float *dx, const float *dy, const float *x);
    /* `count` blocks of four numbers, from block `first` of the stream. */
    void (*random)(rn_distribution distribution, void *out, uint64_t seed, uint64_t first,
                   int64_t count);
} rn_cpu_isa;

extern const rn_cpu_isa rn_cpu_isa_plain, rn_cpu_isa_avx2, rn_cpu_isa_avx512, rn_cpu_isa_neon;

/* NULL if this processor cannot run them. RN_CPU_AUTO gives the widest that it can. */
const rn_cpu_isa *rn_cpu_isa_find(rn_cpu_kernels kernels);

#endif
