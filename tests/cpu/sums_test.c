/* Long sums and large means, where arithmetic in f32 alone would go wrong. */
#include <stdlib.h>

#include "tests/cpu/support.h"

static void long_sums_lose_nothing(void **isa) {
    /* After 2^24, adding 1 in f32 changes nothing. */
    enum { LENGTH = 300001, FIRST = 1 << 24, MOST_INNER = 3 };
    static const rn_family families[] = {RN_REDUCE, RN_SCAN};
    float *x = malloc(sizeof *x * LENGTH * MOST_INNER),
          *out = malloc(sizeof *x * LENGTH * MOST_INNER);
    require(x && out);
    test_cpu cpu;
    open_cpu(&cpu, *isa, (rn_device_config){.threads = 2});
    for (int64_t inner = 1; inner <= MOST_INNER; inner++)
        for (size_t f = 0; f < RN_COUNT(families); f++) {
            int64_t count = LENGTH * inner, results = families[f] == RN_SCAN ? count : inner;
            for (int64_t i = 0; i < count; i++)
                x[i] = i < inner ? FIRST : 1;
            kernel_case c;
            case_begin(&c, families[f], 0);
            c.desc.axis =
                (rn_axis_desc){.outer = 1, .length = LENGTH, .inner = inner, .combine = RN_EW_ADD};
            c.operands[c.desc.input_count++] = (rn_operand){RN_F32, count};
            case_add_output(&c, RN_F32, results);
            assert_ok(launch_case(&cpu, &c, (void *[]){x, out}));
            for (int64_t i = results - inner; i < results; i++)
                require(out[i] == FIRST + LENGTH - 1);
        }
    close_cpu(&cpu);
    free(x);
    free(out);
}

static void normalising_survives_large_numbers(void **isa) {
    static const struct {
        rn_normalization normalization;
        double shift, scale;
    } rows[] = {{RN_STANDARDIZE, 1e6, 1},
                {RN_STANDARDIZE, 0, 1e30},
                {RN_SOFTMAX, 1e4, 1},
                {RN_SOFTMAX, 0, 1e30},
                {RN_LOG_SOFTMAX, -1e4, 200}};
    test_cpu cpu;
    open_cpu(&cpu, *isa, (rn_device_config){.threads = 1});
    for (size_t i = 0; i < 2 * RN_COUNT(rows); i++) {
        kernel_case c;
        case_begin(&c, RN_NORMALIZE, i);
        c.desc.axis = (rn_axis_desc){.outer = 1,
                                     .length = 1001,
                                     .inner = i % 2 ? 19 : 1,
                                     .epsilon = 1e-5,
                                     .normalization = rows[i / 2].normalization};
        int64_t count = c.desc.axis.length * c.desc.axis.inner;
        float *x = c.inputs[case_add_input(&c, RN_F32, count, VALUES_UNIT)];
        for (int64_t j = 0; j < count; j++)
            x[j] = (float)(x[j] * rows[i / 2].scale + rows[i / 2].shift);
        case_add_output(&c, RN_F32, count);
        c.ulps = 4;
        c.magnitude = rows[i / 2].normalization != RN_SOFTMAX;
        finish_case(&cpu, &c);
    }
    close_cpu(&cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_sums_lose_nothing),
        cmocka_unit_test(normalising_survives_large_numbers),
    };
    return run_for_each_isa(tests, RN_COUNT(tests));
}
