/* The table of inner loops that simd/ compiles once for each instruction set (ISA), and their
 * arguments. No loop reads or writes past the elements that it is given, unless it says that it
 * uses whole vectors. Strides and offsets count elements, unless they are said to be in bytes. */
#ifndef RN_DEVICES_CPU_ISA_H
#define RN_DEVICES_CPU_ISA_H

#include "devices/backend.h"
#include "devices/cpu/compiler.h"
#include "devices/cpu/narrow/loops.h"

enum { RN_CPU_CACHE_LINE = 64 };

/* Applies one opcode to `count` elements. `out` may alias an operand of the same element size. */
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

/* The fused bias and clamp: a microkernel stores clamp(sum + bias + residual, low, high). */
typedef struct rn_cpu_bias_clamp {
    const void *bias;     /* one for each column, or NULL */
    const void *residual; /* laid out as the result, or NULL */
    bool has_low, has_high;
    float low, high; /* infinite where there is no bound */
} rn_cpu_bias_clamp;

/* One cache block of a GEMM, as the microkernels get it:
 *
 *   c[i][j] = sum over k of a[row_offsets[i] + depth_offsets[k]] * b[k][j]
 *
 * Reading `a` through two tables makes it an indirect GEMM. The same code then serves a matrix, its
 * transpose, and the windows of a convolution, with no copy. */
typedef struct rn_cpu_gemm_block {
    int64_t rows, columns, depth;
    const void *a;
    const int64_t *row_offsets, *depth_offsets;
    int64_t run_length; /* for multiply_dots: depth_offsets has runs of so many adjacent elements */
    /* b[k][j] is at j / panel_width * panel_stride + k * b_stride + j % panel_width. It is read in
     * whole vectors. A panel is a whole number of vectors wide, and at most tile_columns. */
    const void *b;
    int64_t b_stride, panel_width, panel_stride;
    void *c;
    int64_t c_stride;
    bool accumulate;     /* adds to what c holds, in place of overwriting it */
    bool pooled;         /* f32 only: each row of c is the maximum of four rows of the product */
    bool is_output_cold; /* c and the residual are probably not in this core's caches */
    rn_cpu_bias_clamp bias_clamp;
    /* The next block's weights lie `prefetch_offset` bytes from b. Up to `prefetch_tiles` tiles at
     * the top of each panel prefetch an equal part of them; 0 turns that off. */
    int64_t prefetch_offset, prefetch_tiles;
} rn_cpu_gemm_block;

/* The rows of a register tile: in general, when it is one vector wide, and for dot products. A
 * block is fastest with a multiple of them. */
enum { RN_CPU_TILE_ROWS = 6, RN_CPU_NARROW_TILE_ROWS = 8, RN_CPU_DOT_ROWS = 4 };
/* The tile for a single row is this many vectors wide, so that it has enough independent sums to
 * hide the latency of a multiply-add. */
enum { RN_CPU_SINGLE_ROW_VECTORS = 8 };

typedef struct rn_cpu_microkernels {
    int64_t lanes, tile_columns; /* the columns in one vector, and in a full register tile */
    void (*multiply)(const rn_cpu_gemm_block *block);
    /* The depthwise variant: column j reads a[... + j], in whole vectors. May be NULL. */
    void (*multiply_depthwise)(const rn_cpu_gemm_block *block);
    /* The dot-product variant: it reads b[k][j] at j * panel_stride + k, and applies no bias or
     * clamp. May be NULL. */
    void (*multiply_dots)(const rn_cpu_gemm_block *block);
    /* Packs `depth` rows into dense panels, padding the last vector of each row with zeros. */
    void (*pack)(void *to, int64_t panel_width, const void *from, int64_t stride, int64_t depth,
                 int64_t columns);
} rn_cpu_microkernels;

/* An indirection table of the input pixels under some adjacent windows. pixels[i * span + j] points
 * to the channels of pixel j in row i, or to as many zeros where that is padding. */
typedef struct rn_cpu_pixel_table {
    const float *const *pixels;
    int64_t span, channels;
} rn_cpu_pixel_table;

/* The depthwise loop computes this many adjacent output pixels at once. */
enum { RN_CPU_DEPTHWISE_PIXELS = 4 };

/* Adjacent output pixels of a depthwise convolution. The input table must cover their number
 * rounded up to a multiple of RN_CPU_DEPTHWISE_PIXELS. */
typedef struct rn_cpu_depthwise_row {
    rn_cpu_pixel_table input;
    int64_t pixels;
    int64_t rows, columns, stride, dilation; /* of the window; the last two along a row */
    const float *filter;
    float *out;
    rn_cpu_bias_clamp bias_clamp;
} rn_cpu_depthwise_row;

/* The same for some channels of bytes, whose sums it gives as floats. It reads and writes whole
 * vectors, and whole groups of RN_CPU_DEPTHWISE_PIXELS. */
typedef struct rn_cpu_byte_depthwise_row {
    const uint8_t *const *input; /* as in rn_cpu_pixel_table */
    int64_t span;
    bool is_signed;
    int64_t channel, channels, pixels; /* `channel` is the first that it reads of the input */
    int64_t rows, columns, stride, dilation;
    const float *filter, *starts; /* each sum starts at its channel's number */
    float *out;
    int64_t pitch; /* between the filter's taps, and between output pixels */
} rn_cpu_byte_depthwise_row;

/* Winograd's F(2x2, 3x3) transforms a 4x4 input tile, or a 3x3 filter, into this many points. */
enum { RN_CPU_WINOGRAD_POINTS = 16, RN_CPU_WINOGRAD_TAPS = 9 };

/* Transformed tiles, or rows of a transformed filter. Channel j of point p of the ith is at p *
 * point_stride + i * stride + j. */
typedef struct rn_cpu_winograd_points {
    float *data;
    int64_t stride, point_stride;
} rn_cpu_winograd_points;

/* The magnitudes in an input tile, over all of its channels: the largest, and a lower bound of the
 * sum of those in any of its four windows. */
typedef struct rn_cpu_winograd_sizes {
    float peak, mass;
} rn_cpu_winograd_sizes;

/* Where a row of Winograd tiles goes: one or two rows of output pixels. The bias and the residual
 * start at the first pixel and channel that `out` does. */
typedef struct rn_cpu_winograd_output {
    float *out;
    int64_t rows, pixels, channels, row_stride, pixel_stride;
    bool pooled; /* each tile gives one pixel, its maximum */
    rn_cpu_bias_clamp bias_clamp;
    /* For conv/winograd_guard.c. A sum is in doubt if its tile's mass is below its channel's
     * spread times the peak, and its own size is below its channel's limit times the peak.
     * `recheck` then gets the sums of `lanes` channels of its pixel, and may replace them. */
    const rn_cpu_winograd_sizes *sizes;
    const float *spreads, *limits;
    void (*recheck)(const struct rn_cpu_winograd_output *run, int64_t row, int64_t pixel,
                    int64_t channel, int lanes, float *sums);
    const void *context;
} rn_cpu_winograd_output;

/* Winograd's three transforms. They read and write points in whole vectors. */
typedef struct rn_cpu_winograd_loops {
    /* Transforms channels [first, first + count) of `tiles` adjacent tiles. */
    void (*transform_input)(rn_cpu_winograd_points to, const rn_cpu_pixel_table *from,
                            int64_t tiles, int64_t first, int64_t count);
    void (*measure_input)(rn_cpu_winograd_sizes *sizes, const rn_cpu_pixel_table *from,
                          int64_t tiles);
    /* Gives each column's largest magnitude, and the sum of what its magnitudes lack of `fraction`
     * times that. */
    void (*measure_filter)(float *peaks, float *shortfalls, float fraction,
                           rn_cpu_winograd_points from, int64_t rows, int64_t columns);
    /* Transforms `rows` input channels of a filter. `from` has nine taps in place of points. */
    void (*transform_filter)(rn_cpu_winograd_points to, rn_cpu_winograd_points from, int64_t rows,
                             int64_t columns);
    /* Returns false if an output, or the total of a tile's four outputs, is not finite. */
    bool (*transform_output)(const rn_cpu_winograd_output *to, rn_cpu_winograd_points from);
} rn_cpu_winograd_loops;

/* Adjacent output pixels of a pool, whose windows are equally large and lie inside the image. */
typedef struct rn_cpu_pooling_row {
    int64_t pixels, channels, pixel_stride;
    int64_t rows, row_stride, columns, column_stride; /* of a window */
    int64_t prefetch_offset;                          /* from each input pixel that is read */
    bool average;
    bool is_partition; /* each input pixel is in exactly one window */
} rn_cpu_pooling_row;

/* A matrix with dense rows, of u8, i8, i32 or f32. Bytes are read less their zero point. */
typedef struct rn_cpu_rows {
    void *data;
    int64_t stride;
    rn_dtype dtype;
    float zero;
} rn_cpu_rows;

/* The integer clamp(round(x / divisor) + zero, low, high), or 0 for NaN. */
typedef struct rn_cpu_quantizer {
    float divisor, zero, low, high;
} rn_cpu_quantizer;

/* The stages that a requantisation may have, in order. */
enum {
    RN_CPU_FROM_BYTES = 1 << 0,
    RN_CPU_FROM_WHOLE_FLOATS = 1 << 1, /* takes them as i32 */
    RN_CPU_OFFSETS = 1 << 2,
    RN_CPU_TO_FLOATS = 1 << 3,
    RN_CPU_SCALES = 1 << 4,
    RN_CPU_BIASES = 1 << 5,
    RN_CPU_ROUNDS = 1 << 6, /* quantises and dequantises again */
    RN_CPU_ROUNDING_DIVIDES = 1 << 7,
    RN_CPU_BYTE_RESIDUAL = 1 << 8,
    RN_CPU_FLOAT_RESIDUAL = 1 << 9,
    RN_CPU_DIVIDES = 1 << 10,
    RN_CPU_TO_BYTES = 1 << 11,
    RN_CPU_MAY_BE_NAN = 1 << 12, /* of what is quantised */
    /* The result is bytes, each quantiser's zero point is a small integer, and `rounded_zero` is
     * the same as its quantiser's. That saves some operations. */
    RN_CPU_WHOLE_ZEROS = 1 << 13
};

typedef struct rn_cpu_requantization {
    unsigned stages;
    rn_cpu_rows from, residual, to;
    const uint32_t *offsets; /* these three have one for each column */
    const float *scales, *biases;
    rn_cpu_quantizer rounding, quantizer;
    float rounded_zero, rounded_scale, residual_scale;
} rn_cpu_requantization;

/* One block's step of the online softmax (attention/attention.h), for a vector of queries. Scores
 * become weights, and the sums and totals so far are scaled to the new maxima. All are in whole
 * vectors, which lie `stride` apart. */
typedef struct rn_cpu_softmax_step {
    float *scores, *sums, *maxima, *totals;
    int64_t score_count, sum_count, stride;
    bool is_one_query; /* the lanes all belong to one, and share their maximum */
} rn_cpu_softmax_step;

typedef struct rn_cpu_isa {
    const char *name;
    int vector_bits;
    /* The set's own elementwise loops, and its casts of halves. An entry is NULL if there is no
     * such loop. elementwise/loops.h finds the others. */
    rn_cpu_loop *f32[RN_OPCODE_COUNT], *f64[RN_OPCODE_COUNT];
    rn_cpu_loop *to_f32[RN_BOOL + 1], *from_f32[RN_BOOL + 1];
    const struct rn_cpu_portable_loops *portable;
    const struct rn_cpu_isa *narrower; /* whose loops serve for the rarer functions, or NULL */
    rn_cpu_microkernels f32_gemm, f64_gemm;
    const rn_cpu_narrow_loops *narrow; /* for each rn_cpu_narrow_format */
    rn_cpu_winograd_loops winograd;
    void (*depthwise)(const rn_cpu_depthwise_row *row);
    void (*byte_depthwise)(const rn_cpu_byte_depthwise_row *row);
    /* Reads and writes whole pairs of vectors. */
    void (*requantize)(const rn_cpu_requantization *job, int64_t rows, int64_t columns);
    /* sums[i][j] -= left[i] * right[j] */
    void (*subtract_products)(uint32_t *sums, const uint32_t *left, const int8_t *right,
                              int64_t rows, int64_t columns);

    /* to[i][j] = from[j][i], for elements of 4 bytes and at least a vector of columns. */
    void (*transpose)(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns);
    /* Reduces a row by ADD, MUL, MAX or MIN. The first is for f32, and the second for f64. */
    double (*reduce_row[2])(rn_opcode combine, const void *x, int64_t count);
    /* Adds each column of x to its total. */
    void (*add_rows)(double *totals, const float *x, int64_t stride, int64_t rows, int64_t columns);
    /* The first i where sign * x[i] < bound is false, or `count`. */
    int64_t (*find_not_less)(const float *x, int64_t count, float sign, float bound);
    /* Normalises `columns` adjacent columns of one [length, inner] matrix, of f32 or of f64. */
    void (*normalize[2])(const rn_axis_desc *axis, void *out, const void *x, int64_t columns);
    void (*scale_row)(float *out, const float *x, int64_t count, float factor);
    void (*online_softmax)(const rn_cpu_softmax_step *step);
    /* The dot products of a query with `count` keys, stored in whole vectors. */
    void (*score_keys)(float *scores, const float *query, int64_t size, const float *keys,
                       int64_t stride, int64_t count);
    void (*pool)(const rn_cpu_pooling_row *row, float *out, const float *x);
    /* Adds the windows' gradients to dx, or stores them if the windows are a partition. The
     * gradient of an average does not read x. */
    void (*pool_grad)(const rn_cpu_pooling_row *row, float *dx, const float *dy, const float *x);
    /* Makes `count` Philox blocks of four numbers, from block `first` of the stream. */
    void (*random)(rn_distribution distribution, void *out, uint64_t seed, uint64_t first,
                   int64_t count);
} rn_cpu_isa;

extern const rn_cpu_isa rn_cpu_isa_plain, rn_cpu_isa_avx2, rn_cpu_isa_avx512, rn_cpu_isa_neon;

/* Returns NULL if this processor cannot run those kernels. RN_CPU_AUTO gives the widest that it
 * can. */
const rn_cpu_isa *rn_cpu_isa_find(rn_cpu_kernels kernels);

#endif
