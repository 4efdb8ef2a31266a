/* The loops that the elementwise interpreter calls for the functions of maths.h, and for the
 * arithmetic of f32. This is a template of reals.h. The other loops are in portable/. */

/* Each list has X(opcode, whether the function is partial, its value at x and y). */
#define COMMON_FUNCTIONS(X)          \
    X(EXP, false, V(exp)(x))         \
    X(EXPM1, false, V(expm1)(x))     \
    X(LOG, false, V(log)(x))         \
    X(LOG1P, false, V(log1p)(x))     \
    X(TANH, false, V(tanh)(x))       \
    X(ERF, false, V(erf)(x))         \
    X(ERFC, false, V(erfc)(x))       \
    X(SIGMOID, false, V(sigmoid)(x)) \
    X(SIN, true, V(sin)(x))          \
    X(COS, true, V(cos)(x))
#define RARER_FUNCTIONS(X)         \
    X(TAN, true, V(tan)(x))        \
    X(ASIN, true, V(asin)(x))      \
    X(ACOS, true, V(acos)(x))      \
    X(ATAN, true, V(atan)(x))      \
    X(SINH, true, V(sinh)(x))      \
    X(COSH, true, V(cosh)(x))      \
    X(ASINH, true, V(asinh)(x))    \
    X(ACOSH, true, V(acosh)(x))    \
    X(ATANH, true, V(atanh)(x))    \
    X(ATAN2, true, V(atan2)(x, y)) \
    X(MOD, true, V(mod)(x, y))     \
    X(FLOOR_MOD, true, V(floor_mod)(x, y))

#define OPERAND(p) V(load_some)((const real *)(p) + i, lanes)

/* Stores the finite lanes of a partial function's result, and has the C library do the others. */
static inline void NAME(store_and_mend)(rn_opcode opcode, real *out, const real *a, const real *b,
                                        int lanes, vreal result) {
    rn_cpu_loop *library = rn_cpu_library_loop((int)opcode, PICK(RN_F32, RN_F64));
    real results[WIDTH];
    V(store)(results, result);
    for (int i = 0; i < lanes; i++) {
        if (isfinite(results[i]))
            out[i] = results[i];
        else
            (void)library(out + i, a + i, b + i, NULL, 1);
    }
}

/* There is one call of the function, for whole vectors and for the last one alike. */
RN_CPU_INLINE rn_fault NAME(apply)(real *out, const real *a, const real *b, int64_t count,
                                   vreal (*function)(vreal, vreal), rn_opcode if_partial) {
    for (int64_t i = 0; i < count; i += WIDTH) {
        int lanes = (int)RN_MIN(count - i, WIDTH);
        vreal result = function(OPERAND(a), OPERAND(b));
        if (if_partial && !vmask_all(V(less)(V(abs)(result), ALL(INFINITY))))
            NAME(store_and_mend)(if_partial, out + i, a + i, b + i, lanes, result);
        else
            V(store_some)(out + i, lanes, result);
    }
    return RN_NO_FAULT;
}

#define FUNCTION_LOOP(apply, opcode, is_partial, expression)                                    \
    static inline vreal NAME(value_of_##opcode)(vreal x, vreal y) {                             \
        (void)y;                                                                                \
        return expression;                                                                      \
    }                                                                                           \
    static rn_fault NAME(loop_##opcode)(void *out, const void *a, const void *b, const void *c, \
                                        int64_t count) {                                        \
        (void)c;                                                                                \
        return apply(out, a, b, count, NAME(value_of_##opcode),                                 \
                     (is_partial) ? RN_EW_##opcode : RN_EW_LOAD);                               \
    }

/* The common functions of f32 are inlined into loops of their own. The rest share one loop. */
#define AS_OWN_LOOP(...) FUNCTION_LOOP(NAME(apply), __VA_ARGS__)
#define AS_SHARED_LOOP(...) FUNCTION_LOOP(NAME(apply_shared), __VA_ARGS__)

#ifndef ONLY_COMMON_FUNCTIONS
RN_CPU_NOINLINE rn_fault NAME(apply_shared)(real *out, const real *a, const real *b, int64_t count,
                                            vreal (*function)(vreal, vreal), rn_opcode if_partial) {
    return NAME(apply)(out, a, b, count, function, if_partial);
}

RARER_FUNCTIONS(AS_SHARED_LOOP)
#ifdef FOR_F32
AS_SHARED_LOOP(POW, true, vf_pow(x, y))
#else
COMMON_FUNCTIONS(AS_SHARED_LOOP)
#endif
#endif

#ifdef FOR_F32
COMMON_FUNCTIONS(AS_OWN_LOOP)

RN_CPU_INLINE vf vf_floor_div(vf a, vf b) {
    return vf_floor(vf_div(a, b));
}

#define UNARY_OPCODES(X) \
    X(NEG, vf_neg)       \
    X(ABS, vf_abs)       \
    X(FLOOR, vf_floor)   \
    X(CEIL, vf_ceil)     \
    X(ROUND, vf_round)   \
    X(SQRT, vf_sqrt)

#define BINARY_OPCODES(X)      \
    X(ADD, vf_add)             \
    X(SUB, vf_sub)             \
    X(MUL, vf_mul)             \
    X(DIV, vf_div)             \
    X(FLOOR_DIV, vf_floor_div) \
    X(MAX, vf_maximum)         \
    X(MIN, vf_minimum)

#define VECTOR_LOOP(name, expression)                                                             \
    static rn_fault name(void *out, const void *a, const void *b, const void *c, int64_t count) { \
        (void)b;                                                                                  \
        (void)c;                                                                                  \
        EACH_VECTOR(i, lanes, count, vf_store_some((float *)out + i, lanes, expression));         \
        return RN_NO_FAULT;                                                                       \
    }
#define AS_UNARY_LOOP(opcode, function) VECTOR_LOOP(loop_##opcode##_f32, function(OPERAND(a)))
#define AS_BINARY_LOOP(opcode, function) \
    VECTOR_LOOP(loop_##opcode##_f32, function(OPERAND(a), OPERAND(b)))

UNARY_OPCODES(AS_UNARY_LOOP)
BINARY_OPCODES(AS_BINARY_LOOP)

/* The last few halves go through a buffer, since there is no partial load or store of them. */
static rn_fault from_f16(void *out, const void *a, const void *b, const void *c, int64_t count) {
    (void)b;
    (void)c;
    EACH_VECTOR(i, lanes, count, {
        uint16_t last[LANES] = {0};
        const uint16_t *from = (const uint16_t *)a + i;
        if (lanes < LANES)
            from = memcpy(last, from, (size_t)lanes * sizeof *from);
        vf_store_some((float *)out + i, lanes, vf_load_f16(from));
    });
    return RN_NO_FAULT;
}

static rn_fault to_f16(void *out, const void *a, const void *b, const void *c, int64_t count) {
    (void)b;
    (void)c;
    EACH_VECTOR(i, lanes, count, {
        uint16_t last[LANES], *to = (uint16_t *)out + i;
        vf_store_f16(lanes < LANES ? last : to, OPERAND(a));
        if (lanes < LANES)
            memcpy(to, last, (size_t)lanes * sizeof *to);
    });
    return RN_NO_FAULT;
}

RN_CPU_PLAIN_LOOP(from_bf16, float, uint16_t, rn_bf16_to_f32(x))
RN_CPU_PLAIN_LOOP(to_bf16, uint16_t, float,
                  (isnan(x) ? rn_f32_bits(x) | 0x400000
                            : rn_f32_bits(x) + 0x7fff + (rn_f32_bits(x) >> 16 & 1)) >>
                      16)

/* The entries of rn_cpu_isa's two tables. */
#define AS_F32_ENTRY(opcode, ...) [RN_EW_##opcode] = loop_##opcode##_f32,
#define AS_F64_ENTRY(opcode, ...) [RN_EW_##opcode] = loop_##opcode##_f64,
#ifdef ONLY_COMMON_FUNCTIONS
#define F32_FUNCTIONS COMMON_FUNCTIONS(AS_F32_ENTRY)
#define F64_LOOPS NULL
#else
#define F32_FUNCTIONS \
    COMMON_FUNCTIONS(AS_F32_ENTRY) RARER_FUNCTIONS(AS_F32_ENTRY) AS_F32_ENTRY(POW, )
#define F64_LOOPS COMMON_FUNCTIONS(AS_F64_ENTRY) RARER_FUNCTIONS(AS_F64_ENTRY)
#endif
#define F32_LOOPS F32_FUNCTIONS UNARY_OPCODES(AS_F32_ENTRY) BINARY_OPCODES(AS_F32_ENTRY)
#endif
