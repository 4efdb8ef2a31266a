/* Kernel descriptors: all that a device is told about the work it must do.
 *
 * A kernel reads and writes flat arrays, its operands: inputs first, then outputs. None is empty,
 * and sizes, strides and offsets count elements. An output shares no memory with another operand,
 * except as RN_MAP and a scatter say. Every output element is written. Bool inputs may hold any
 * byte, and bools that a kernel computes are 0 or 1. f16 and bf16 compute in at least f32.
 * ops/reference.h is the executable meaning of this file.
 *
 * For example, relu(x @ w + b) with x: f32[32, 784] and w: f32[784, 128] lowers to an RN_MATMUL and
 * two RN_MAP kernels. The compiler fuses the maps into the product as its epilogue, so the device
 * gets one descriptor:
 *
 *     family    RN_MATMUL, with m = 32, n = 128 and k = 784
 *     operands  x, w and b, and then the result
 *     code      load the product, load b, ADD, MAX with the constant 0, STORE
 *     views[2]  strides {0, 1}, which broadcast b over the rows */
#ifndef RN_OPS_KERNEL_H
#define RN_OPS_KERNEL_H

#include "base/hash.h"
#include "base/memory.h"
#include "tensor/dtype.h"
#include "tensor/shape.h"

/* ---- Elementwise programs ---- */

/* X(name, operands, the dtypes of those operands) */
#define RN_OPCODES(X)                                                                \
    X(LOAD, 0, RN_ANY_DTYPE)   /* the element of input `slot` */                     \
    X(CONST, 0, RN_ANY_DTYPE)  /* `constant` */                                      \
    X(STORE, 1, RN_ANY_DTYPE)  /* to output `slot`; has no result */                 \
    X(CAST, 1, RN_ANY_DTYPE)   /* as rn_scalar_cast */                               \
    X(SELECT, 3, RN_ANY_DTYPE) /* a bool, the value if true, the value if false */   \
    X(NEG, 1, RN_NUMBERS)                                                            \
    X(ABS, 1, RN_NUMBERS)                                                            \
    X(SIGN, 1, RN_NUMBERS) /* NaN for NaN */                                         \
    X(NOT, 1, RN_INTEGERS | RN_BOOLS)                                                \
    X(FLOOR, 1, RN_FLOATS)                                                           \
    X(CEIL, 1, RN_FLOATS)                                                            \
    X(ROUND, 1, RN_FLOATS) /* halves to even */                                      \
    X(SQRT, 1, RN_FLOATS)                                                            \
    X(EXP, 1, RN_FLOATS)                                                             \
    X(EXPM1, 1, RN_FLOATS)                                                           \
    X(LOG, 1, RN_FLOATS)                                                             \
    X(LOG1P, 1, RN_FLOATS)                                                           \
    X(SIN, 1, RN_FLOATS)                                                             \
    X(COS, 1, RN_FLOATS)                                                             \
    X(TAN, 1, RN_FLOATS)                                                             \
    X(ASIN, 1, RN_FLOATS)                                                            \
    X(ACOS, 1, RN_FLOATS)                                                            \
    X(ATAN, 1, RN_FLOATS)                                                            \
    X(SINH, 1, RN_FLOATS)                                                            \
    X(COSH, 1, RN_FLOATS)                                                            \
    X(TANH, 1, RN_FLOATS)                                                            \
    X(ASINH, 1, RN_FLOATS)                                                           \
    X(ACOSH, 1, RN_FLOATS)                                                           \
    X(ATANH, 1, RN_FLOATS)                                                           \
    X(ERF, 1, RN_FLOATS)                                                             \
    X(ERFC, 1, RN_FLOATS)                                                            \
    X(SIGMOID, 1, RN_FLOATS)                                                         \
    X(ADD, 2, RN_NUMBERS)                                                            \
    X(SUB, 2, RN_NUMBERS)                                                            \
    X(MUL, 2, RN_NUMBERS)                                                            \
    X(DIV, 2, RN_NUMBERS)       /* integers round toward zero; INT_MIN / -1 wraps */ \
    X(MOD, 2, RN_NUMBERS)       /* C's % and fmod */                                 \
    X(FLOOR_DIV, 2, RN_NUMBERS) /* for floats, floor(a / b) */                       \
    X(FLOOR_MOD, 2, RN_NUMBERS) /* takes the divisor's sign */                       \
    X(POW, 2, RN_NUMBERS)                                                            \
    X(ATAN2, 2, RN_FLOATS)                                                           \
    X(MAX, 2, RN_NUMBERS) /* NaN if either is; of two zeros, either */               \
    X(MIN, 2, RN_NUMBERS)                                                            \
    X(AND, 2, RN_INTEGERS | RN_BOOLS)                                                \
    X(OR, 2, RN_INTEGERS | RN_BOOLS)                                                 \
    X(XOR, 2, RN_INTEGERS | RN_BOOLS)                                                \
    X(SHIFT_LEFT, 2, RN_INTEGERS)  /* the count is clamped to [0, bits - 1] */       \
    X(SHIFT_RIGHT, 2, RN_INTEGERS) /* likewise; keeps the sign */                    \
    X(EQUAL, 2, RN_ANY_DTYPE)      /* these four give bool */                        \
    X(NOT_EQUAL, 2, RN_ANY_DTYPE)                                                    \
    X(LESS, 2, RN_NUMBERS)                                                           \
    X(LESS_EQUAL, 2, RN_NUMBERS)

#define RN_AS_OPCODE(name, arity, dtypes) RN_EW_##name,
typedef enum rn_opcode { RN_OPCODES(RN_AS_OPCODE) RN_OPCODE_COUNT } rn_opcode;

typedef struct rn_opcode_info {
    const char *name;
    int arity;
    unsigned dtypes;
} rn_opcode_info;

extern const rn_opcode_info rn_opcodes[RN_OPCODE_COUNT];

enum { RN_MAX_CODE = 64, RN_MAX_MAP_INPUTS = 12, RN_MAX_OUTPUTS = 4 };

/* Instruction i defines register i, rounded or wrapped to its dtype, so that fusing never changes
 * a result. A program ends with its STOREs, one for each output in order. */
typedef struct rn_instr {
    uint8_t opcode;  /* rn_opcode */
    uint8_t dtype;   /* rn_dtype of the result, or of what is stored */
    uint8_t args[3]; /* earlier registers */
    uint8_t slot;
    uint8_t unused[2]; /* leaves no padding for a fingerprint to read */
    rn_scalar constant;
} rn_instr;

/* Element (i, j, ...) is at offset + i * strides[0] + j * strides[1] + ...; a stride may be zero or
 * negative. */
typedef struct rn_view {
    int64_t offset;
    int64_t strides[RN_MAX_RANK];
} rn_view;

/* A program, and the shape at whose points it runs. */
typedef struct rn_code {
    const rn_instr *instrs;
    int length;
    rn_shape shape;
} rn_code;

/* ---- Families ---- */

typedef enum rn_family {
    /* Runs `code` at each point of `map`, whose rank is at least 1. Input i is read through
     * views[i], and outputs are dense. A lone output may be the very memory of an input that has
     * its element size and a dense view. Transposes, slices and broadcasts are LOAD, STORE; a fill
     * has no input. */
    RN_MAP,
    /* Copies `pieces` of the inputs, which together cover the output once: concat and pad. */
    RN_ASSEMBLE,
    /* [outer, length, inner] to [outer, inner], by ADD, MUL, MAX, MIN, or for bool AND or OR. Float
     * sums stay accurate at any length: 2^25 ones give 2^25. */
    RN_REDUCE,
    /* The same shapes, giving the i64 index of the first MAX or MIN, or of the first NaN. */
    RN_ARG_REDUCE,
    /* Running ADD or MUL along `length`, as accurate as RN_REDUCE. */
    RN_SCAN,
    /* An rn_normalization along `length`. Floats. */
    RN_NORMALIZE,
    /* Data [batch, outer, lengths..., inner] and i32 or i64 indices [batch, count, depth] to
     * [batch, outer, count, inner]. It moves bits, so the result may have another dtype of the same
     * size. */
    RN_GATHER,
    /* [rows, length] to the k largest of each row, [rows, k], largest first, and their i32 indices.
     * NaN is largest, and of equals the earlier comes first. Numbers. */
    RN_TOP_K,
    /* [batch..., m, k] by [batch..., k, n] to a dense [batch..., m, n]. Numbers. */
    RN_MATMUL,
    /* Images NHWC and a filter [height, width, channels / groups, out_channels]. Floats. */
    RN_CONV,
    /* NHWC. Padding takes no part in a maximum or in an average's count. Every window holds at
     * least one cell of the image. Maxima take numbers, averages floats. */
    RN_POOL,
    /* Numbers from cuRAND's Philox4x32-10 stream. The input is u64 {seed, offset}, and is in host
     * memory on every device. */
    RN_RANDOM,
    /* Compacts a bool tensor of shape `compact`, of rank at least 1. The first output, i64 [any,
     * rank], has the coordinates of as many true elements as fit, in order, and then zeros. The
     * second, an i64, is the number of true elements. */
    RN_COMPACT,
    /* The reverse of RN_GATHER. Updates [batch, outer, count, inner] are combined at the indices
     * into the result, [batch, outer, lengths..., inner], which starts as a third input, or else as
     * zeros. They are applied in order along `count`, and each step is rounded to the dtype, so
     * every device gives the same bits. */
    RN_SCATTER,
    /* The next three use the `image` of the RN_CONV or RN_POOL whose result has the gradient dy.
     * They take floats, and have no epilogue. This one maps dy and the filter to the images'
     * gradient. */
    RN_CONV_INPUT_GRAD,
    /* Maps the images and dy to the filter's gradient. */
    RN_CONV_FILTER_GRAD,
    /* Maps dy, and for a maximum also the images and the pool's result, to the images' gradient. If
     * a window has equal maxima or several NaNs, the first in row-major order gets the gradient. */
    RN_POOL_GRAD,
    /* Non-max suppression of f32 boxes [batch, count, 4] by f32 scores [batch, classes, count], to
     * i32 of the scores' shape: the boxes that are chosen, best first, and then -1s. Of equal
     * scores the earlier is better. Only the CPU has it. */
    RN_SUPPRESS,
    /* Queries, keys, values and perhaps a mask to softmax(query @ key' * scale + mask) @ value; see
     * rn_attention_desc. Floats. It is the whole form of a composite op, so any device may decline
     * it, and then runs the op's lowering. */
    RN_ATTENTION,
    /* Resizes two neighbouring axes by tables; see rn_resample_desc. It too is the whole form of a
     * composite op. */
    RN_RESAMPLE,
    /* RN_MATMUL and RN_CONV for quantised tensors; see rn_integer_input. Each gives the i32 sums of
     * (a - a's zero point) * (b - b's zero point), which wrap, and to which padding adds nothing.
     * They are the whole forms of composite ops. */
    RN_INTEGER_MATMUL,
    RN_INTEGER_CONV,
    /* Floats by weights that are stored in fewer bits; see rn_narrow_desc. It is the whole form of
     * a composite op, and is also found in graphs that widen a constant for a product. */
    RN_NARROW_MATMUL,
    /* Calls a function that the program supplied; see rn_custom_desc. Only the CPU has it. */
    RN_CUSTOM,
    /* The discrete Fourier transform of each row; see rn_fourier_desc. f32 or f64. It is the whole
     * form of a composite op. */
    RN_FOURIER,
    RN_FAMILY_COUNT
} rn_family;

typedef struct rn_piece {
    int input;
    rn_shape shape; /* of rank at least 1 */
    rn_view from, to;
} rn_piece;

typedef enum rn_normalization {
    RN_SOFTMAX,
    RN_LOG_SOFTMAX,
    RN_STANDARDIZE,      /* (x - mean) / sqrt(variance + epsilon) */
    RN_ROOT_MEAN_SQUARE, /* x / sqrt(mean(x * x) + epsilon) */
    RN_NORMALIZATION_COUNT
} rn_normalization;

/* For the families that work along one axis. */
typedef struct rn_axis_desc {
    int64_t outer, length, inner;
    double epsilon;
    rn_opcode combine;
    rn_normalization normalization;
    bool exclusive, reverse; /* for a scan */
} rn_axis_desc;

/* For gathering and scattering. */
typedef struct rn_gather_desc {
    int64_t batch, outer, count, inner;
    int64_t lengths[RN_MAX_RANK];
    int depth;
    bool wrap_negative; /* -1 is the last; otherwise it is out of range */
    /* A hint: the data is a constant, whose slices are also the columns of a product's weights. */
    bool is_tied;
    /* For a scatter: ADD, MUL, MAX or MIN, for numbers; or STORE, where the last update wins. */
    rn_opcode combine;
    /* A scatter of depth 1 ignores the updates at negative indices. That makes it the whole form of
     * a composite op, which a device may decline. */
    bool skips_negative;
    bool is_in_place; /* a scatter's result is the very memory of its third input */
} rn_gather_desc;

typedef struct rn_top_k_desc {
    int64_t rows, length, k;
} rn_top_k_desc;

/* At most `most` boxes are chosen. Each scores above `score`, and its intersection over union with
 * every better one is at most `overlap`. */
typedef struct rn_suppress_desc {
    int64_t batch, classes, count, most;
    float overlap, score;
} rn_suppress_desc;

/* Element (row, column) of one matrix is at row * leading + column, or if transposed at
 * column * leading + row, from where `batches` puts it. `leading` is at least the length of what
 * it steps over, as BLAS requires. */
typedef struct rn_matrix {
    rn_view batches;
    int64_t leading;
    bool transposed;
} rn_matrix;

typedef struct rn_matmul_desc {
    rn_shape batch; /* rank 0 for a single product */
    int64_t m, n, k;
    rn_matrix a, b;
} rn_matmul_desc;

/* The core's inputs of an integer product. Each factor is u8 or i8, and its zero point has its
 * dtype. That of `a` is one element, and that of `b` is one or has one for each of the result's
 * columns. */
typedef enum rn_integer_input {
    RN_INTEGER_A,
    RN_INTEGER_B,
    RN_INTEGER_A_ZERO,
    RN_INTEGER_B_ZERO,
    RN_INTEGER_INPUTS
} rn_integer_input;

/* The core's inputs of RN_NARROW_MATMUL, of which it has two, three or four. */
typedef enum rn_narrow_input {
    RN_NARROW_X,
    RN_NARROW_WEIGHTS,
    RN_NARROW_SCALES,
    RN_NARROW_ZERO_POINTS
} rn_narrow_input;

/* x is a dense [m, k] of f32, f16 or bf16, and the result has its dtype. The weights are n equal
 * rows, one for each of the result's columns. They are k halves, or else u8 that hold at least k
 * unsigned codes, lowest bits first. A weight is then (code - zero point) * scale, and those two
 * are f32 [n, blocks]. The zero point is by default 2^(bits - 1). */
typedef struct rn_narrow_desc {
    int bits;           /* 2, 4 or 8; 16 for halves */
    int64_t block_size; /* in codes, of which the last block may have fewer; 0 for halves */
    bool has_zero_points;
    bool may_round_input; /* to 8 bits, with a scale for each block of a row; not for halves */
} rn_narrow_desc;

enum { RN_MAX_MASKS = 4 };

/* What a mask does to each score or weight x of an attention that a graph spelled out. A bool mask
 * keeps x where it is true, or if `inverted` where it is false, and elsewhere gives `fill`. A float
 * mask gives combine(x, mask), and a score is then rounded to the mask's dtype. */
typedef struct rn_attention_mask {
    rn_opcode combine; /* ADD, SUB, MUL, DIV or MAX; or SELECT, for a bool */
    bool inverted;
    double fill;
} rn_attention_mask;

/* Input i is read through views[i], over these axes:
 *
 *     0       query   [batch..., heads, queries, size]
 *     1       key     [batch..., key_heads, keys - appended, size]
 *     2       value   [batch..., key_heads, keys - appended, value_size]
 *     3, ...  masks   [batch..., heads, queries, keys]
 *     and then, unless `appended` is 0, the keys and the values that come after those of 1 and 2
 *
 * The result is [batch..., heads, queries, value_size]. Head h of the queries reads head
 * h / (heads / key_heads) of the keys and values. ops/attention.h restates all this.
 *
 * The op `attention` has at most one mask. It is a bool, or is added to the scores and has the
 * query's dtype or f32. A query does not see a key whose mask is false or -inf. A query that sees
 * no key gives zeros.
 *
 * A `literal` attention does just what a graph spelled out. Its masks are applied in order, and the
 * softmax of scores that are all -inf is NaN. */
typedef struct rn_attention_desc {
    rn_shape batch;
    int64_t heads, key_heads, queries, keys, size, value_size;
    int64_t appended;
    double scale;
    rn_view result;   /* which visits each element once; all zeros stand for the dense view */
    bool causal;      /* query i also sees no key after i + keys - queries */
    bool literal;     /* only then does the rest count */
    bool zeroes_nan;  /* a softmax of NaNs becomes zeros */
    int weight_masks; /* the last so many apply after the softmax, by MUL or with a fill of 0 */
    rn_attention_mask masks[RN_MAX_MASKS];
} rn_attention_desc;

/* One spatial axis: output cell o reads input cells o * stride - pad_before + i * dilation, for i
 * below size. Cells outside the input are padding. RN_CONV may leave the last cells unread. */
typedef struct rn_window {
    int64_t input, output, size, stride, dilation, pad_before;
} rn_window;

/* For convolution and pooling. */
typedef struct rn_image_desc {
    int64_t batch, channels, out_channels, groups;
    rn_window rows, columns;
    bool average; /* for a pool: the average if true, and otherwise the maximum */
} rn_image_desc;

typedef struct rn_resampled_axis {
    int64_t input, output, taps;
} rn_resampled_axis;

/* Input 0 is [outer, rows, columns, inner]. Inputs 1 and 2, for the rows and the columns, are i64
 * [taps, output]: the cells that make each of the result's, all of which lie in the input. If it
 * `blends`, which takes f32 or f64, inputs 3 and 4 are their weights. Otherwise there is one tap.
 * Taps are added in order, along `first_axis` first, and each product and sum is rounded. */
typedef struct rn_resample_desc {
    int64_t outer, inner;
    rn_resampled_axis axes[2];
    int first_axis;
    bool blends;
} rn_resample_desc;

/* One side of a transform: `count` numbers of one part, or of two, which are real and imaginary. */
typedef struct rn_fourier_side {
    int64_t count, parts;
} rn_fourier_side;

/* Input 0 is [rows, from.count, from.parts], and the result is [rows, to.count, to.parts]. y[k] is
 * the sum of x[j] * w^(j * k), for j and k below the length, and a real result is the real part of
 * that. w is exp(sign * 2 pi i / length), and input 1 has its powers, as [length, 2]. */
typedef struct rn_fourier_desc {
    int64_t length;
    int sign;
    rn_fourier_side from, to;
    int64_t rows;
} rn_fourier_desc;

typedef enum rn_distribution {
    RN_RANDOM_BITS,    /* u32, as curandGenerate */
    RN_RANDOM_UNIFORM, /* f32, as curandGenerateUniform with 1 turned into 0 */
    RN_RANDOM_NORMAL   /* f32, as curandGenerateNormal; the offset is even, the count need not be */
} rn_distribution;

/* `types` has the arguments' and then the results'. One that was left out has no dtype. The
 * operands are those that have elements. */
typedef struct rn_custom_desc {
    rn_cpu_function *function;
    void *context;
    const rn_type *types;
    int argument_count, result_count;
} rn_custom_desc;

typedef struct rn_operand {
    rn_dtype dtype;
    int64_t count;
} rn_operand;

/* A kernel other than a map may have elementwise code fused into it, on either side of its own
 * work, which is called its core. Inputs beyond the core's own are for that code. Each is read
 * through views[i], by the prologue or by the epilogue but not by both.
 *
 * `code` is an epilogue, for the products, the families with an `axis`, pools and their
 * gradients, RN_RESAMPLE and RN_RANDOM. It runs at each point of the result, where LOAD 0 gives the
 * core's element, rounded to its dtype, and it stores output 0. The products see their result as
 * [rows, n or out_channels], and only the integer ones may change its dtype. The others see it as
 * `epilogue_shape`.
 *
 * `prologue` is for the families with an `axis`, RN_CONV, RN_POOL and RN_RESAMPLE. It is a map over
 * the inputs, input 0 among them, and what it stores to slot 0 is what the core reads in place of
 * input 0. Padding is added afterwards. With an `axis` it may also store to slot 1, which is output
 * 1: that is how the sum before a normalisation is kept for the next residual. Only the fused
 * code of RN_MATMUL and RN_CONV can fault. */
typedef struct rn_kernel_desc {
    rn_family family;
    int input_count, output_count;
    const rn_operand *operands;
    /* Bit i says that input i is a constant. It may decide how a device works, but not the result.
     */
    uint32_t constant_inputs;
    int code_length, piece_count;
    const rn_instr *code;
    const rn_view *views; /* one for each input, where there is code, and for RN_ATTENTION */
    const rn_piece *pieces;
    rn_code prologue; /* of length 0 if there is none */
    rn_shape epilogue_shape;
    union {
        rn_shape map, compact;
        rn_axis_desc axis;
        rn_gather_desc gather;
        rn_top_k_desc top_k;
        rn_suppress_desc suppress;
        struct {
            rn_matmul_desc matmul;
            rn_narrow_desc narrow;
        };
        rn_attention_desc attention;
        rn_image_desc image;
        rn_resample_desc resample;
        rn_fourier_desc fourier;
        rn_distribution distribution;
        rn_custom_desc custom;
    };
} rn_kernel_desc;

static inline int rn_kernel_operand_count(const rn_kernel_desc *desc) {
    return desc->input_count + desc->output_count;
}

static inline bool rn_family_is_integer_product(rn_family family) {
    return family == RN_INTEGER_MATMUL || family == RN_INTEGER_CONV;
}

/* An RN_NARROW_MATMUL, with no operands yet. */
rn_kernel_desc rn_narrow_product(int64_t m, int64_t n, int64_t k, rn_narrow_desc narrow);
/* Whether its weights, scales and zero points are all constants. */
bool rn_narrow_weights_are_constant(const rn_kernel_desc *desc);

static inline int64_t rn_narrow_blocks(const rn_kernel_desc *desc) {
    return (desc->matmul.k - 1) / desc->narrow.block_size + 1;
}

/* Whether it is a matrix product or a convolution, of any kind of numbers. */
bool rn_family_is_product(rn_family family);
/* "matmul", "elementwise" and so on. */
const char *rn_family_name(rn_family family);
/* Whether its descriptor is an `image`. */
bool rn_family_has_windows(rn_family family);
/* Copies the arrays that the descriptor points to into an arena, and points it to the copies. */
rn_status rn_kernel_keep(rn_kernel_desc *desc, rn_arena *arena);
/* Simplifies the views of a map or an assembly in place, so rn_kernel_keep must come first. */
void rn_kernel_simplify(rn_kernel_desc *desc);
/* Adds every field of the descriptor that affects the kernel to the fingerprint. */
void rn_kernel_fingerprint(const rn_kernel_desc *desc, rn_fingerprint *fingerprint);
/* Bit i says that input i is in host memory, on every device. */
uint32_t rn_kernel_host_inputs(const rn_kernel_desc *desc);
/* Whether it is a map that only moves elements: one LOAD and one STORE. */
bool rn_kernel_is_move(const rn_kernel_desc *desc);
/* The opcode of a map that applies just one, to its inputs in order; otherwise RN_EW_LOAD. */
rn_opcode rn_kernel_lone_opcode(const rn_kernel_desc *desc);
/* Gives the shape of a product's result as its epilogue sees it: [rows, columns]. */
rn_shape rn_product_rows(const rn_kernel_desc *desc);
/* A map's program or an epilogue, with its shape. The descriptor must have one. */
rn_code rn_kernel_code(const rn_kernel_desc *desc);
/* What the core reads as its input 0, and writes as its output 0. */
rn_operand rn_core_input(const rn_kernel_desc *desc);
rn_operand rn_core_result(const rn_kernel_desc *desc);
/* How many of the inputs are the core's own. */
int rn_core_input_count(const rn_kernel_desc *desc);
/* Whether the prologue reads that input. */
bool rn_prologue_reads(const rn_kernel_desc *desc, int input);
/* Drops the batch axes of size 1, and merges those that both operands walk as one. The batch keeps
 * a rank of at least 1. */
void rn_matmul_simplify(rn_matmul_desc *product);
/* Simplifies the product, and folds its innermost batch axis into its rows, if the matrices of `a`
 * along that axis lie end to end, all meet the same `b`, and have at most `most_rows` rows in all.
 * [8, 10, k] by [k, n] becomes [80, k] by [k, n]: one tall GEMM is faster than eight short ones. */
void rn_matmul_fold_batch(rn_matmul_desc *product, int64_t most_rows);

/* The errors that a kernel can find in its data. After one it still accesses only its operands, but
 * its outputs are unspecified. */
typedef enum rn_fault {
    RN_NO_FAULT,
    RN_FAULT_DIVISION, /* an integer DIV, MOD, FLOOR_DIV or FLOOR_MOD by zero */
    RN_FAULT_POWER,    /* an integer POW with a negative exponent */
    RN_FAULT_INDEX     /* a gather's or scatter's `index` is outside `length` */
} rn_fault;

bool rn_kernel_can_fault(const rn_kernel_desc *desc);
/* The error for a fault, worded alike on every device. */
rn_status rn_fault_status(rn_fault fault, int64_t index, int64_t length);

#endif
