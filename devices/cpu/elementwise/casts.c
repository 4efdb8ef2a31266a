/* Casts between any two dtypes. A pair that has no loop of its own is chained through other dtypes,
 * as in i8 to i32 to f64. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/elementwise/loops.h"

static rn_cpu_loop *portable_cast(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to) {
    rn_cpu_loop *loop = isa->portable->find_cast(from, to);
    return loop ? loop : rn_cpu_portable_baseline.find_cast(from, to);
}

/* Casts that only keep or drop bits do not depend on signs, so they share the unsigned loops. */
static rn_cpu_loop *direct_cast(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to) {
    size_t from_size = rn_dtype_size(from), to_size = rn_dtype_size(to);
    if (to == RN_F32 && isa->to_f32[from])
        return isa->to_f32[from];
    if (from == RN_F32 && isa->from_f32[to])
        return isa->from_f32[to];
    if (from == RN_BOOL)
        return to_size == 1 ? portable_cast(isa, RN_U8, RN_BOOL) : NULL;
    if (from == to ||
        (rn_dtype_in(from, RN_INTEGERS) && to != RN_CPU_ODD_F32 && !rn_dtype_in(to, RN_FLOATS))) {
        from = to_size <= from_size ? rn_cpu_bits_dtype(from_size) : from;
        to = to == RN_BOOL ? to : rn_cpu_bits_dtype(to_size);
    }
    return portable_cast(isa, from, to);
}

rn_dtype rn_cpu_wider_dtype(rn_dtype dtype) {
    if (rn_dtype_in(dtype, RN_FLOATS))
        return rn_dtype_in(dtype, RN_HALVES) ? RN_F32 : RN_F64;
    if (dtype == RN_BOOL)
        return RN_U8;
    return rn_dtype_size(dtype) < 4 ? RN_I32 : RN_I64;
}

static rn_dtype next_in_chain(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to) {
    if (direct_cast(isa, from, to))
        return to;
    if (rn_dtype_in(to, RN_HALVES) && direct_cast(isa, from, RN_CPU_ODD_F32))
        return RN_CPU_ODD_F32;
    if (rn_dtype_in(to, RN_HALVES) && (from == RN_I8 || from == RN_U8))
        return RN_F32;
    return from == RN_I64 || from == RN_U64 ? RN_U32 : rn_cpu_wider_dtype(from);
}

rn_cpu_cast rn_cpu_cast_find(const rn_cpu_isa *isa, rn_dtype from, rn_dtype to) {
    rn_cpu_cast cast = {.from_size = rn_dtype_size(from), .to_size = rn_dtype_size(to)};
    /* From f64 to a small integer, i32 truncates, and then f32 saturates. */
    bool saturates_twice = from == RN_F64 && rn_dtype_in(to, RN_INTEGERS) && cast.to_size < 4;
    do {
        rn_dtype next = saturates_twice && from != RN_F32 ? from == RN_F64 ? RN_I32 : RN_F32
                                                          : next_in_chain(isa, from, to);
        cast.loops[cast.length] = direct_cast(isa, from, next);
        from = next == RN_CPU_ODD_F32 ? RN_F32 : next;
        cast.results[cast.length++] = from;
    } while (from != to);
    return cast;
}

void rn_cpu_cast_run(const rn_cpu_cast *cast, void *to, const void *from, int64_t count) {
    if (cast->length == 1) {
        (void)cast->loops[0](to, from, from, NULL, count);
        return;
    }
    rn_cpu_chunk between[2];
    for (int64_t at = 0; at < count; at += RN_CPU_CHUNK) {
        const void *in = rn_cpu_element(from, at, cast->from_size);
        for (int i = 0; i < cast->length; i++) {
            void *out = i == cast->length - 1 ? rn_cpu_element(to, at, cast->to_size) : &between[i];
            (void)cast->loops[i](out, in, in, NULL, RN_MIN(count - at, RN_CPU_CHUNK));
            in = out;
        }
    }
}
