/* Casts between any two dtypes, from tables of loops. A pair that has no loop of its own is
 * chained through a wider dtype, as in i8 to i64 to f32. */
#include "devices/cpu/elementwise/loops.h"

/* X(dtype, C type, least, greatest) */
#define INTEGERS(X)                       \
    X(I8, int8_t, INT8_MIN, INT8_MAX)     \
    X(I16, int16_t, INT16_MIN, INT16_MAX) \
    X(I32, int32_t, INT32_MIN, INT32_MAX) \
    X(I64, int64_t, INT64_MIN, INT64_MAX) \
    X(U8, uint8_t, 0, UINT8_MAX)          \
    X(U16, uint16_t, 0, UINT16_MAX)       \
    X(U32, uint32_t, 0, UINT32_MAX)       \
    X(U64, uint64_t, 0, UINT64_MAX)

#define AS_INTEGER_LOOPS(dtype, type, least, greatest)           \
    RN_CPU_PLAIN_LOOP(widen_##dtype, int64_t, type, x)           \
    RN_CPU_PLAIN_LOOP(wrap_to_##dtype, type, uint64_t, x)        \
    RN_CPU_PLAIN_LOOP(saturate_to_##dtype, type, double,         \
                      x >= (double)(greatest) ? (type)(greatest) \
                      : x > (double)(least)   ? (type)x          \
                                              : (type)(x <= (double)(least) ? (least) : 0))

INTEGERS(AS_INTEGER_LOOPS)

/* Rounds straight to a half, since going through f32 would round twice. */
static uint16_t to_half(rn_scalar value, rn_dtype from, rn_dtype to) {
    uint16_t half;
    rn_scalar_store(to, &half, 0, rn_scalar_cast(value, from, to));
    return half;
}

#define WIDEST(X) X(F64, double, f) X(I64, int64_t, i) X(U64, uint64_t, u)

#define AS_WIDEST_LOOPS(dtype, type, field)                                  \
    RN_CPU_PLAIN_LOOP(dtype##_to_f16, uint16_t, type,                        \
                      to_half((rn_scalar){.field = x}, RN_##dtype, RN_F16))  \
    RN_CPU_PLAIN_LOOP(dtype##_to_bf16, uint16_t, type,                       \
                      to_half((rn_scalar){.field = x}, RN_##dtype, RN_BF16)) \
    RN_CPU_PLAIN_LOOP(dtype##_to_f32, float, type, x)                        \
    RN_CPU_PLAIN_LOOP(dtype##_to_f64, double, type, x)                       \
    RN_CPU_PLAIN_LOOP(dtype##_to_bool, uint8_t, type, x != 0)

WIDEST(AS_WIDEST_LOOPS)

RN_CPU_PLAIN_LOOP(widen_bool, int64_t, uint8_t, x != 0)
RN_CPU_PLAIN_LOOP(normalize_bool, uint8_t, uint8_t, x != 0)
RN_CPU_PLAIN_LOOP(copy_1, uint8_t, uint8_t, x)
RN_CPU_PLAIN_LOOP(copy_2, uint16_t, uint16_t, x)
RN_CPU_PLAIN_LOOP(copy_4, uint32_t, uint32_t, x)

#define AS_INTEGER_ENTRIES(dtype, type, least, greatest) \
    [RN_##dtype] = {widen_##dtype, wrap_to_##dtype, saturate_to_##dtype},
#define AS_WIDEST_ENTRIES(dtype, type, field)    \
    [RN_##dtype] = {[RN_F16] = dtype##_to_f16,   \
                    [RN_BF16] = dtype##_to_bf16, \
                    [RN_F32] = dtype##_to_f32,   \
                    [RN_F64] = dtype##_to_f64,   \
                    [RN_BOOL] = dtype##_to_bool},

static const struct {
    rn_cpu_loop *to_i64, *from_64_bits, *from_f64;
} integer_casts[RN_BOOL + 1] = {[RN_BOOL] = {widen_bool, NULL, NULL}, INTEGERS(AS_INTEGER_ENTRIES)};

static rn_cpu_loop *const widest_casts[RN_BOOL + 1][RN_BOOL + 1] = {WIDEST(AS_WIDEST_ENTRIES)};

static rn_cpu_loop *direct_cast(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to) {
    static rn_cpu_loop *const copies[] = {
        [1] = copy_1, [2] = copy_2, [4] = copy_4, [8] = wrap_to_U64};
    if (from == to)
        return from == RN_BOOL ? normalize_bool : copies[rn_dtype_size(from)];
    if (to == RN_F32 && isa->to_f32[from])
        return isa->to_f32[from];
    if (from == RN_F32)
        return isa->from_f32[to];
    if (!rn_dtype_in(to, RN_INTEGERS))
        return widest_casts[from][to];
    if (from == RN_F64)
        return integer_casts[to].from_f64;
    if (from == RN_I64 || from == RN_U64)
        return integer_casts[to].from_64_bits;
    return to == RN_I64 ? integer_casts[from].to_i64 : NULL;
}

rn_dtype rn_cpu_wider_dtype(rn_dtype dtype) {
    if (rn_dtype_in(dtype, RN_HALVES))
        return RN_F32;
    return dtype == RN_F32 ? RN_F64 : RN_I64;
}

rn_cpu_cast rn_cpu_cast_find(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to) {
    rn_cpu_cast cast = {0};
    do {
        rn_dtype next = to;
        /* f32 holds every byte exactly, and has vector loops from bytes and to halves. */
        bool byte_to_half = (from == RN_U8 || from == RN_BOOL) && rn_dtype_in(to, RN_HALVES);
        if (!direct_cast(isa, from, to))
            next = byte_to_half ? RN_F32 : rn_cpu_wider_dtype(from);
        cast.loops[cast.length] = direct_cast(isa, from, next);
        cast.results[cast.length++] = next;
        from = next;
    } while (from != to);
    return cast;
}

void rn_cpu_cast_run(const rn_cpu_cast *cast, void *to, const void *from, int64_t count) {
    rn_cpu_chunk between[2];
    for (int i = 0; i < cast->length; i++) {
        void *out = i == cast->length - 1 ? to : &between[i];
        (void)cast->loops[i](out, from, from, NULL, count);
        from = out;
    }
}
