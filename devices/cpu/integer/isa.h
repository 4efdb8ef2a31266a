/* The table of 8-bit dot-product loops, which simd/integer/ compiles once for each instruction set.
 * It is apart from rn_cpu_isa, because processors with the same float instructions differ here.
 *
 * All of these instructions multiply a quad, four bytes that are adjacent along the depth, by
 * another, and add the products to one lane. */
#ifndef RN_DEVICES_CPU_INTEGER_ISA_H
#define RN_DEVICES_CPU_INTEGER_ISA_H

#include "devices/cpu/isa.h"

enum {
    RN_CPU_QUAD = 4,
    /* The columns of a block of sums, a whole number of panels on every instruction set. */
    RN_CPU_SUM_COLUMNS = 64
};

/* The product of some rows of activations and one panel of weights, or if the rows are too few for
 * a register tile, several adjacent panels. */
typedef struct rn_cpu_integer_block {
    int64_t rows, quads, panels;
    const uint8_t *a; /* dense rows of `quads` quads */
    const int8_t *b;  /* [quads, panel_width, 4] */
    /* Where partial sums have 16 bits: how many quads can be added without overflow, in turn. */
    const uint8_t *run_lengths;
    int32_t *sums;   /* [rows, RN_CPU_SUM_COLUMNS] */
    bool accumulate; /* adds to the sums, in place of overwriting them */
} rn_cpu_integer_block;

/* What a register tile adds its first partial sums to, so that no sums need clearing. */
extern const int32_t rn_cpu_zero_sums[RN_CPU_TILE_ROWS * RN_CPU_SUM_COLUMNS];

/* How activations are clipped: to (x ^ flip) - base, between 0 and the ceiling. */
typedef struct rn_cpu_clipping {
    uint8_t flip, base, ceiling;
} rn_cpu_clipping;

/* What clipping took off one activation. */
typedef struct rn_cpu_outlier {
    uint32_t quad;
    int32_t pick; /* a quad with 1 in the outlier's place, and 0 elsewhere */
    int16_t row, excess;
} rn_cpu_outlier;

typedef struct rn_cpu_integer_isa {
    const char *name;
    int64_t panel_width;
    bool has_signed_activations; /* weights are always signed */
    void (*multiply)(const rn_cpu_integer_block *block);

    /* The last two are NULL unless partial sums have 16 bits. This one clips some rows, and lists
     * where that changed them. It returns how often, and gives up once that is over `most`. The
     * list needs room for RN_CPU_CACHE_LINE more. */
    int64_t (*clip)(uint8_t *to, const uint8_t *from, int64_t rows, int64_t depth,
                    rn_cpu_clipping how, int32_t *positions, int64_t most);
    /* Adds the outliers' products with adjacent panels to the block's sums. */
    void (*add_outliers)(const rn_cpu_integer_block *block, int64_t panels,
                         const rn_cpu_outlier *outliers, int64_t count);
} rn_cpu_integer_isa;

extern const rn_cpu_integer_isa rn_cpu_integer_plain, rn_cpu_integer_avx2, rn_cpu_integer_avx_vnni,
    rn_cpu_integer_avx512_vnni, rn_cpu_integer_neon, rn_cpu_integer_neon_dot;

/* The best that this processor has and that goes with those float kernels. `kernels` is the option,
 * since asking for AVX2 rules out AVX-VNNI. */
const rn_cpu_integer_isa *rn_cpu_integer_isa_find(const rn_cpu_isa *isa, rn_cpu_kernels kernels);

#endif
