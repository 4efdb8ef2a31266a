/* Recognises the elementwise code of quantised models, and runs it as one pass of
 * simd/requantize.h. It serves the epilogues of integer products, and maps that stand alone. */
#ifndef RN_DEVICES_CPU_INTEGER_REQUANTIZE_H
#define RN_DEVICES_CPU_INTEGER_REQUANTIZE_H

#include "devices/cpu/cpu.h"

/* An operand of the code that is the same in every row: a number, or an input that has one element
 * or one for each column. */
typedef struct rn_cpu_parameter {
    bool is_used, is_input;
    int slot;
    double number;
} rn_cpu_parameter;

/* round(min(max(x, low), high) / divisor) + zero, cast to `dtype`. */
typedef struct rn_cpu_quantizing {
    rn_dtype dtype;
    float low, high;
    rn_cpu_parameter divisor, zero;
} rn_cpu_quantizing;

/* (q - zero) * scale */
typedef struct rn_cpu_dequantizing {
    rn_cpu_parameter zero, scale;
} rn_cpu_dequantizing;

/* The longest start of a program that has the stages of rn_cpu_requantization. */
typedef struct rn_cpu_requantizer {
    const rn_kernel_desc *desc;
    int source; /* the input that it starts from, which for a product stands for the sums */
    unsigned stages;
    rn_cpu_parameter source_zero, offset, scale, bias;
    rn_cpu_quantizing rounding, quantizing;
    rn_cpu_dequantizing rounded, residual;
    int residual_slot;
    rn_dtype dtype; /* of its result */
    int value;      /* the register that holds that, or -1 if nothing could be matched */
    bool is_whole;  /* the program has nothing else, which is also so where there is none */
} rn_cpu_requantizer;

/* Matches the code that follows the load of one input. */
rn_cpu_requantizer rn_cpu_requantizer_match(const rn_kernel_desc *desc, int source);

/* Room for the parameters of some columns. They are read in whole vectors. */
enum { RN_CPU_MAX_REQUANTIZED_COLUMNS = 256 };
typedef struct rn_cpu_column_parameters {
    uint32_t offsets[RN_CPU_MAX_REQUANTIZED_COLUMNS];
    float scales[RN_CPU_MAX_REQUANTIZED_COLUMNS], biases[RN_CPU_MAX_REQUANTIZED_COLUMNS];
} rn_cpu_column_parameters;

/* Reads the parameters of one launch for `count` columns from `column` on. It leaves `from` and
 * `to` to the caller, and points `residual` to the start of its input. */
rn_cpu_requantization rn_cpu_requantizer_bind(const rn_cpu_requantizer *r, void *const *operands,
                                              int64_t column, int64_t count,
                                              rn_cpu_column_parameters *parameters);
/* Requantises any number of columns. It touches no element beyond them, but for those of sums. */
void rn_cpu_requantize(const rn_cpu_isa *isa, const rn_cpu_requantization *job, int64_t rows,
                       int64_t columns);

/* The same matrix from element `at` on. */
static inline rn_cpu_rows rn_cpu_rows_from(rn_cpu_rows m, int64_t at) {
    if (m.data)
        m.data = rn_cpu_element(m.data, at, m.dtype == RN_F32 || m.dtype == RN_I32 ? 4 : 1);
    return m;
}

/* One element of a u8 or i8 operand. */
static inline int rn_cpu_byte_at(const void *data, rn_dtype dtype, int64_t i) {
    return dtype == RN_U8 ? ((const uint8_t *)data)[i] : ((const int8_t *)data)[i];
}

#endif
