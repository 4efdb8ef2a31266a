/* The error of the vector functions, against the C library in a higher precision. It prints what it
 * measures. The full run takes every f32 for the common functions, except under emulation. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/platform/system.h"
#include "devices/cpu/elementwise/loops.h"
#include "tensor/half.h"
#include "tests/cpu/support.h"

/* X(opcode, its bound in ulps, the exact value). F picks a precision. acosh is spelled out, as
 * MinGW's own loses its digits near 1. */
#define COMMON(X)            \
    X(EXP, 1.5, F(exp)(x))   \
    X(EXPM1, 2, F(expm1)(x)) \
    X(LOG, 1, F(log)(x))     \
    X(LOG1P, 2, F(log1p)(x)) \
    X(SIN, 2, F(sin)(x))     \
    X(COS, 2, F(cos)(x))     \
    X(TANH, 3, F(tanh)(x))   \
    X(ERF, 1.5, F(erf)(x))   \
    X(ERFC, 5, F(erfc)(x))   \
    X(SIGMOID, 3, (x < 0 ? F(exp)(x) : 1) / (1 + F(exp)(-F(fabs)(x))))
#define RARER(X)                                                                 \
    X(TAN, 4, F(tan)(x))                                                         \
    X(ASIN, 3, F(asin)(x))                                                       \
    X(ACOS, 3, F(acos)(x))                                                       \
    X(ATAN, 3, F(atan)(x))                                                       \
    X(SINH, 3, F(sinh)(x))                                                       \
    X(COSH, 2, F(cosh)(x))                                                       \
    X(ASINH, 3, F(asinh)(x))                                                     \
    X(ACOSH, 3, x < 1 ? NAN : F(log1p)(x - 1 + F(sqrt)(x - 1) * F(sqrt)(x + 1))) \
    X(ATANH, 3, F(atanh)(x))                                                     \
    X(CUBE, 1.5, F(pow)(x, 3))                                                   \
    X(INVERSE, 0.501, F(pow)(x, -1))                                             \
    X(ROOT, 0.501, F(pow)(x, 0.5))                                               \
    X(INVERSE_ROOT, 1.5, F(pow)(x, -0.5))                                        \
    X(ATAN2, 3, F(atan2)(x, y))                                                  \
    X(POW, 1, F(pow)(x, y))                                                      \
    X(MOD, 0, F(fmod)(x, y))                                                     \
    X(FLOOR_MOD, 0.501,                                                          \
      F(fmod)(x, y) != 0 && (x < 0) != (y < 0) ? F(fmod)(x, y) + y : F(fmod)(x, y))

#define AS_EXACT(opcode, ulps, expression)             \
    static EXACT F(exact_##opcode)(EXACT x, EXACT y) { \
        (void)y;                                       \
        return expression;                             \
    }
#define EXACT double
#define F(function) function
COMMON(AS_EXACT)
RARER(AS_EXACT)
#undef EXACT
#undef F
#define EXACT long double
#define F(function) function##l
COMMON(AS_EXACT)
RARER(AS_EXACT)

typedef struct function {
    const char *name;
    int opcode;
    bool is_common;
    double ulps;
    double (*for_f32)(double, double);
    long double (*for_f64)(long double, long double);
} function;

#define AS_COMMON(opcode, ulps, ...) \
    {#opcode, RN_EW_##opcode, true, ulps, exact_##opcode, exact_##opcode##l},
#define AS_RARER(opcode, ulps, ...) \
    {#opcode, RN_EW_##opcode, false, ulps, exact_##opcode, exact_##opcode##l},

static const function functions[] = {COMMON(AS_COMMON) RARER(AS_RARER)};

/* NaNs, and the signs of zeros, must be right. Infinity counts as the number after the largest. */
static double ulps_off(rn_dtype dtype, double got, long double exact) {
    bool is_f32 = dtype == RN_F32;
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(exact))
        return INFINITY;
    double largest = is_f32 ? FLT_MAX : DBL_MAX, least = is_f32 ? FLT_MIN : DBL_MIN;
    double size = (double)RN_MIN(fabsl(exact), largest);
    double binade = ldexp(1, ilogb(RN_MAX(size, least)));
    double ulp = binade * (is_f32 ? FLT_EPSILON : DBL_EPSILON);
    if (isinf(got))
        return (double)(RN_MAX(largest - fabsl(exact) + ulp, 0) / ulp);
    return (double)(fabsl(got - exact) / ulp);
}

enum { BATCH = 1003, MOST_THREADS = 16 }; /* A batch ends in a partial vector. */

typedef struct sweep {
    rn_cpu_loop *loop;
    const function *function;
    rn_dtype dtype;
    int64_t step; /* between the bit patterns that are tried */
    double worst[MOST_THREADS];
} sweep;

/* The result overwrites the first operand, as it may in the interpreter. */
static double worst_of(const sweep *s, const double *x, const double *y, int64_t count) {
    union {
        float f32[BATCH];
        double f64[BATCH];
    } a, b;
    for (int64_t i = 0; i < count; i++) {
        rn_scalar_store(s->dtype, &a, i, (rn_scalar){.f = x[i]});
        rn_scalar_store(s->dtype, &b, i, (rn_scalar){.f = y[i]});
    }
    s->loop(&a, &a, &b, NULL, count);
    double worst = 0;
    for (int64_t i = 0; i < count; i++) {
        double error = s->dtype == RN_F32
                           ? ulps_off(RN_F32, a.f32[i], s->function->for_f32((float)x[i], b.f32[i]))
                           : ulps_off(RN_F64, a.f64[i], s->function->for_f64(x[i], y[i]));
        worst = RN_MAX(worst, error);
    }
    return worst;
}

/* A number whose exponent is random, and is every other time from -10 to 5. */
static double scattered(rn_dtype dtype, uint64_t index) {
    uint64_t bits = index * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    int range = index % 2 ? 16 : dtype == RN_F32 ? 278 : 2099;
    int least = index % 2 ? -10 : dtype == RN_F32 ? -150 : -1075;
    double number = ldexp(1 + (double)(bits >> 12) * 0x1p-52, least + (int)(bits % 65521) % range);
    return bits & 0x800 ? -number : number;
}

static void sweep_batches(void *context, int64_t first, int64_t end, int worker) {
    sweep *s = context;
    bool in_order = s->dtype == RN_F32 && s->function->is_common;
    for (int64_t batch = first; batch < end; batch++) {
        double x[BATCH], y[BATCH] = {0};
        for (int64_t i = 0; i < BATCH; i++) {
            uint64_t index = (uint64_t)(batch * BATCH + i);
            x[i] = in_order ? rn_f32_from_bits((uint32_t)(index * (uint64_t)s->step))
                            : scattered(s->dtype, index);
            if (!s->function->is_common)
                y[i] = scattered(s->dtype, ~index + (i % 3 != 0));
            if (i % 5 == 0)
                y[i] = round(y[i]);
        }
        s->worst[worker] = fmax(s->worst[worker], worst_of(s, x, y, BATCH));
    }
}

/* Tries every pair of them, with each sign. */
static double worst_at_edges(const sweep *s) {
    static const double edges[] = {NAN,
                                   INFINITY,
                                   0,
                                   1,
                                   2,
                                   3,
                                   0.5,
                                   1 - 0x1p-24,
                                   FLT_MIN,
                                   FLT_MAX,
                                   DBL_MIN,
                                   DBL_MAX,
                                   103.9,
                                   104,
                                   FLT_TRUE_MIN,
                                   1 + 0x1p-23,
                                   88.7228,
                                   88.73,
                                   89.4,
                                   709.7827,
                                   710.4,
                                   745.1,
                                   DBL_TRUE_MIN,
                                   1 - 0x1p-53,
                                   27.2,
                                   32768,
                                   1e22,
                                   0x1p24,
                                   8388609,
                                   0x1p-537,
                                   1.5707963267948966,
                                   1 + 0x1p-52};
    enum { COUNT = 2 * RN_COUNT(edges) };
    double x[COUNT], y[COUNT], worst = 0;
    for (size_t i = 0; i < COUNT; i++)
        x[i] = i % 2 ? -edges[i / 2] : edges[i / 2];
    for (size_t shift = 0; shift < COUNT; shift++) {
        for (size_t i = 0; i < COUNT; i++)
            y[i] = x[(i + shift) % COUNT];
        worst = fmax(worst, worst_of(s, x, y, COUNT));
    }
    return worst;
}

static bool is_within_bound(const rn_cpu_isa *isa, rn_cpu_thread_pool *pool, const function *f,
                            rn_dtype dtype) {
    /* Where a set has no loop of its own, the error is the C library's. */
    sweep s = {rn_cpu_loop_find(isa, f->opcode, dtype), f, dtype, 200003, {0}};
    if (s.loop == rn_cpu_library_loop(f->opcode, dtype))
        return true;
    if (dtype == RN_F32 && f->is_common)
        s.step = full_run() && isa != &emulated_avx512 ? 1 : 30011;
    else if (full_run())
        s.step = 10007;
    rn_cpu_split split =
        rn_cpu_split_work(pool, rn_cpu_divide_up(INT64_C(1) << 32, s.step * BATCH), 1e9);
    rn_cpu_parallel_for(pool, &split, sweep_batches, &s);
    double worst = worst_at_edges(&s);
    for (int worker = 0; worker < MOST_THREADS; worker++)
        worst = fmax(worst, s.worst[worker]);
    printf("%-12s %s %.2f ulp\n", f->name, rn_dtype_name(dtype), worst);
    return worst <= f->ulps;
}

/* MinGW leaves the angles of long doubles to the x87, which knows only 66 bits of pi. */
static bool has_exact_f64(const function *f) {
    volatile long double right_angle = 1.5707963267948966;
    bool is_of_angle = f->opcode == RN_EW_SIN || f->opcode == RN_EW_COS || f->opcode == RN_EW_TAN;
    if (LDBL_MANT_DIG > DBL_MANT_DIG &&
        (!is_of_angle || (double)cosl(right_angle) == 6.123233995736766e-17))
        return true;
    printf("SKIPPED: %s in f64, of which this C library has no better value\n", f->name);
    return false;
}

static void functions_are_within_their_stated_error(void **isa) {
    rn_cpu_thread_pool *pool =
        rn_cpu_thread_pool_create(full_run() ? RN_MIN(rn_system_processors(), MOST_THREADS) : 1);
    require(pool);
    const char *wrong = NULL;
    for (const function *f = functions; f < functions + RN_COUNT(functions); f++) {
        if (!is_within_bound(*isa, pool, f, RN_F32))
            wrong = f->name;
        if (has_exact_f64(f) && !is_within_bound(*isa, pool, f, RN_F64))
            wrong = f->name;
    }
    rn_cpu_thread_pool_free(pool);
    if (wrong)
        fail_test("%s is past its bound", wrong);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_within_their_stated_error)};
    return run_for_each_isa(tests, RN_COUNT(tests));
}
