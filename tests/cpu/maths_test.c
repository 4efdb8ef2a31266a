/* The error of the vector functions, against the C library in f64. It prints what it measures. The
 * full run takes every f32, except under emulation. */
#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/platform/system.h"
#include "tensor/half.h"
#include "tests/cpu/support.h"

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

typedef struct function {
    rn_opcode opcode;
    double (*exact)(double);
    double ulps; /* as docs/cpu.md states */
} function;

static const function functions[] = {
    {RN_EW_EXP, exp, 1.5},       {RN_EW_EXPM1, expm1, 2}, {RN_EW_LOG, log, 1},
    {RN_EW_LOG1P, log1p, 2},     {RN_EW_SIN, sin, 2},     {RN_EW_COS, cos, 2},
    {RN_EW_TANH, tanh, 3},       {RN_EW_ERF, erf, 1.5},   {RN_EW_ERFC, erfc, 5},
    {RN_EW_SIGMOID, sigmoid, 3},
};

/* NaNs, and the signs of zeros, must be right. Infinity counts as the number after the largest. */
static double ulps_off(float got, double exact) {
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    if (!signbit(got) != !signbit(exact))
        return INFINITY;
    double size = RN_MIN(fabs(exact), 0x1p128), error = fabs(RN_MIN(fabsf(got), 0x1p128) - size);
    float binade = rn_f32_from_bits(rn_f32_bits((float)RN_MIN(size, FLT_MAX)) & 0x7f800000);
    return error / (RN_MAX(binade > size ? binade / 2 : binade, FLT_MIN) * (double)FLT_EPSILON);
}

enum { BATCH = 1000, MOST_THREADS = 16 };

typedef struct sweep {
    const rn_cpu_isa *isa;
    const function *function;
    int64_t step; /* between the bit patterns that are tried */
    double worst[MOST_THREADS];
} sweep;

static double worst_of(const sweep *s, const float *x, int64_t count) {
    float y[BATCH];
    double worst = 0;
    s->isa->f32[s->function->opcode](y, x, x, NULL, count);
    for (int64_t i = 0; i < count; i++) {
        double error = ulps_off(y[i], s->function->exact(x[i]));
        worst = RN_MAX(worst, error);
    }
    return worst;
}

static void sweep_batches(void *context, int64_t first, int64_t end, int worker) {
    sweep *s = context;
    for (int64_t batch = first; batch < end; batch++) {
        float x[BATCH];
        for (int64_t i = 0; i < BATCH; i++)
            x[i] = rn_f32_from_bits((uint32_t)((batch * BATCH + i) * s->step));
        s->worst[worker] = fmax(s->worst[worker], worst_of(s, x, BATCH));
    }
}

static void functions_are_within_their_stated_error(void **isa) {
    static const float edges[] = {NAN,     INFINITY, -INFINITY, 0,       -0.0F,        1,
                                  -1,      FLT_MIN,  -FLT_MIN,  FLT_MAX, -FLT_MAX,     FLT_TRUE_MIN,
                                  -103.9F, -104,     88.72283F, 88.73F,  -FLT_TRUE_MIN};
    bool all = full_run() && *isa != &emulated_avx512;
    rn_cpu_thread_pool *pool =
        rn_cpu_thread_pool_create(all ? RN_MIN(rn_system_processors(), MOST_THREADS) : 1);
    require(pool);
    for (size_t i = 0; i < RN_COUNT(functions); i++) {
        sweep s = {*isa, &functions[i], all ? 1 : 30011};
        rn_cpu_split split =
            rn_cpu_split_work(pool, rn_cpu_divide_up(INT64_C(1) << 32, s.step * BATCH), 1e9);
        rn_cpu_parallel_for(pool, &split, sweep_batches, &s);
        double worst = worst_of(&s, edges, RN_COUNT(edges));
        for (int worker = 0; worker < MOST_THREADS; worker++)
            worst = fmax(worst, s.worst[worker]);
        const char *name = rn_opcodes[functions[i].opcode].name;
        printf("%-8s %.2f ulp\n", name, worst);
        if (worst > functions[i].ulps)
            fail_test("%s is off by %g ulp", name, worst);
    }
    rn_cpu_thread_pool_free(pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(functions_are_within_their_stated_error)};
    return run_for_each_isa(tests, RN_COUNT(tests));
}
