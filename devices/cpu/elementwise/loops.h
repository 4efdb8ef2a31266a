/* Instruction selection for elementwise programs: finds the loop for an opcode or a cast. */
#ifndef RN_DEVICES_CPU_ELEMENTWISE_LOOPS_H
#define RN_DEVICES_CPU_ELEMENTWISE_LOOPS_H

#include "devices/cpu/isa.h"

/* A chunk is the elements that a loop gets in one call. It is small enough for a program's
 * temporaries to stay in the L1 cache. */
enum { RN_CPU_CHUNK = 512 };

/* Room for one chunk of any dtype. */
typedef struct rn_cpu_chunk {
    _Alignas(64) uint64_t elements[RN_CPU_CHUNK];
} rn_cpu_chunk;

/* The CPU's own opcodes, which follow those of rn_opcode. */
enum {
    /* Powers with a constant exponent: 3, -1, 1/2 and -1/2. */
    RN_EW_CUBE = RN_OPCODE_COUNT,
    RN_EW_INVERSE,
    RN_EW_ROOT,
    RN_EW_INVERSE_ROOT,
    /* These have three operands of one dtype. */
    RN_EW_CLAMP,       /* the minimum of c and the maximum of a and b */
    RN_EW_MUL_ADD,     /* a * b + c, which rounds twice as its parts do */
    RN_EW_IF_NEGATIVE, /* b where a is below 0, and elsewhere c */
    RN_EW_IF_POSITIVE,
    /* These reduce a row of integers to out[0]. */
    RN_EW_ROW_SUM,
    RN_EW_ROW_MAX,
    RN_EW_ROW_MIN,
    RN_CPU_OPCODE_COUNT
};

/* Loops are found by a switch on this, which unlike a table of pointers needs no relocations. */
#define RN_CPU_KEY(opcode, dtype) ((int)(dtype)*RN_CPU_OPCODE_COUNT + (int)(opcode))

/* As the target of a cast, this stands for f32 that is rounded to odd: an inexact result has its
 * last bit set. Rounding that to a half gives the same as rounding just once. */
#define RN_CPU_ODD_F32 RN_NO_DTYPE

struct rn_cpu_strided_2d;
struct rn_cpu_taps;
struct rn_cpu_fourier_pass;
struct rn_cpu_key_format;

/* The loops of simd/portable/. The two searches return NULL if there is no such loop. */
typedef struct rn_cpu_portable_loops {
    rn_cpu_loop *(*find)(int opcode, rn_dtype dtype);
    rn_cpu_loop *(*find_cast)(rn_dtype from, rn_dtype to);
    /* Strided copies, for elements of 1, 2, 4 and 8 bytes. */
    void (*copy[4])(const struct rn_cpu_strided_2d *to, const struct rn_cpu_strided_2d *from,
                    int64_t rows, int64_t columns);
    /* Adds `wrap` to the negative indices. Returns whether all are then from `least` to below the
     * length. `out` may be `indices`. */
    bool (*wrap_indices)(int64_t *out, const int64_t *indices, int64_t count, int64_t length,
                         int64_t wrap, int64_t least);
    /* The weighted sums of movement/resample.h, in f32 and in f64. */
    void (*blend[2])(void *out, const void *x, const struct rn_cpu_taps *taps);
    /* The pass of reduction/fourier.h, likewise. */
    void (*fourier_pass[2])(void *out, const void *x, const struct rn_cpu_fourier_pass *pass);
    /* The three loops of reduction/keys.h. The first turns bits into keys, in place. */
    void (*make_keys)(int64_t *keys, int64_t count, const struct rn_cpu_key_format *format);
    /* Where a key is greater than the best, replaces that and sets its place to `line`. */
    void (*keep_greater)(int64_t *best, int64_t *places, const int64_t *keys, int64_t count,
                         int64_t line);
    /* Counts the keys that are greater than each. The keys are read in whole fours. */
    void (*count_greater)(int64_t *ranks, const int64_t *keys, int64_t count);
} rn_cpu_portable_loops;

extern const rn_cpu_portable_loops rn_cpu_portable_baseline, rn_cpu_portable_avx2;

/* Returns NULL if the opcode must run in rn_cpu_wider_dtype instead. `dtype` is that of the
 * operands. Pass a unary loop its operand as both `a` and `b`. */
rn_cpu_loop *rn_cpu_loop_find(const rn_cpu_isa *isa, int opcode, rn_dtype dtype);
/* The scalar loop that calls the C library, or divides 64-bit integers; or NULL. */
rn_cpu_loop *rn_cpu_library_loop(int opcode, rn_dtype dtype);
/* The dtype to fall back on: f32 for halves, f64 for f32, u8 for bool, i32 for smaller integers,
 * and otherwise i64. */
rn_dtype rn_cpu_wider_dtype(rn_dtype dtype);

/* The unsigned dtype whose elements have that many bytes. */
static inline rn_dtype rn_cpu_bits_dtype(size_t size) {
    return (rn_dtype)(size == 8 ? RN_U64 : RN_U8 + size / 2);
}

/* A cast, as a chain of loops through wider dtypes. Only the last of them rounds. */
typedef struct rn_cpu_cast {
    int length;
    rn_cpu_loop *loops[3];
    rn_dtype results[3];
    size_t from_size, to_size;
} rn_cpu_cast;

/* A cast from a dtype to itself is a copy, which also makes each bool 0 or 1. */
rn_cpu_cast rn_cpu_cast_find(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to);
/* Casts any number of elements. */
void rn_cpu_cast_run(const rn_cpu_cast *cast, void *to, const void *from, int64_t count);

#endif
