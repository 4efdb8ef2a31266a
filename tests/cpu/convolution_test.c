/* The convolutions that have methods of their own, on seeded random shapes. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/reference.h"
#include "ops/view.h"
#include "tests/cpu/support.h"

static int case_count(int usual) {
    return usual * (full_run() ? 20 : 1);
}

/* Picks any padding that leaves each window at least one pixel of the image. */
static rn_window window_of(kernel_case *c, int64_t input, int64_t size, int64_t stride,
                           int64_t dilation) {
    int64_t reach = (size - 1) * dilation, before = case_between(c, 0, reach);
    int64_t after = case_between(c, RN_MAX(reach + 1 - input - before, 0), reach);
    int64_t output = (input + before + after - reach - 1) / stride + 1;
    return (rn_window){input, output, size, stride, dilation, before};
}

static rn_status prepare_pooled(rn_device *device, const rn_kernel_desc *desc,
                                rn_constant *const *constants, rn_kernel **out) {
    return rn_cpu_prepare_as((rn_cpu *)device, desc, (rn_cpu_mode){.is_pooled = true}, constants,
                             out);
}

/* What a pooled convolution means, as three reference kernels. */
static rn_status convolve_then_pool(const rn_kernel_desc *desc, void *const *operands) {
    const rn_image_desc *d = &desc->image;
    rn_operand pooled = desc->operands[desc->input_count];
    rn_operand whole = {RN_F32, 4 * pooled.count};
    float *sums = malloc((size_t)(whole.count + pooled.count) * sizeof *sums);
    require(sums);
    float *maxima = desc->code_length ? sums + whole.count : operands[desc->input_count];
    rn_kernel_desc conv = {.family = RN_CONV,
                           .input_count = 2,
                           .output_count = 1,
                           .operands = (rn_operand[]){desc->operands[0], desc->operands[1], whole},
                           .image = *d};
    assert_ok(rn_reference_run(&conv, (void *[]){operands[0], operands[1], sums}));
    rn_kernel_desc pool = {.family = RN_POOL,
                           .input_count = 1,
                           .output_count = 1,
                           .operands = (rn_operand[]){whole, pooled},
                           .image = {d->batch,
                                     d->out_channels,
                                     d->out_channels,
                                     1,
                                     {d->rows.output, d->rows.output / 2, 2, 2, 1, 0},
                                     {d->columns.output, d->columns.output / 2, 2, 2, 1, 0},
                                     false}};
    assert_ok(rn_reference_run(&pool, (void *[]){sums, maxima}));

    rn_kernel_desc epilogue = *desc;
    rn_view views[RN_MAX_MAP_INPUTS];
    void *arrays[CASE_MAX_OPERANDS];
    memcpy(views, desc->views, sizeof views);
    memcpy(arrays, operands, (size_t)(desc->input_count + 1) * sizeof *arrays);
    epilogue.family = RN_MAP;
    epilogue.map = rn_product_rows(desc);
    epilogue.views = views;
    views[0] = rn_view_dense(&epilogue.map);
    arrays[0] = maxima;
    rn_status status = desc->code_length ? rn_reference_run(&epilogue, arrays) : RN_OK;
    free(sums);
    return status;
}

static void add_operands(kernel_case *c, case_values images, case_values filter, bool epilogue) {
    const rn_image_desc *d = &c->desc.image;
    int64_t pixels =
        d->batch * d->rows.output * d->columns.output / (c->prepare == prepare_pooled ? 4 : 1);
    int64_t depth = d->rows.size * d->columns.size * d->channels / d->groups;
    case_add_input(c, RN_F32, d->batch * d->rows.input * d->columns.input * d->channels, images);
    case_add_input(c, RN_F32, depth * d->out_channels, filter);
    if (epilogue)
        case_random_epilogue(c, pixels, d->out_channels);
    case_add_output(c, RN_F32, pixels * d->out_channels);
    c->constants = (uint32_t)case_one_in(c, 2) << 1;
}

static void begin_3x3(kernel_case *c, uint64_t seed, int64_t side, int64_t in, int64_t out) {
    case_begin(c, RN_CONV, seed);
    rn_image_desc *d = &c->desc.image;
    *d = (rn_image_desc){in < 20 ? case_between(c, 1, 2) : 1, in, out, 1};
    d->rows = window_of(c, side + case_between(c, 0, 1), 3, 1, 1);
    d->columns = window_of(c, side + case_between(c, 0, 3), 3, 1, 1);
}

/* On small numbers Winograd's method is exact, and an infinity or NaN gives what direct convolution
 * does. */
static void winograd_is_the_same_convolution(void **isa) {
    /* Side, inputs, outputs: for several panels, pieces of the filter, and blocks of tiles. */
    static const int64_t shapes[][3] = {
        {12, 16, 17}, {9, 17, 70}, {7, 70, 50}, {7, 270, 16}, {17, 19, 15}};
    int taken = 0, count = case_count(2 * RN_COUNT(shapes));
    for (int i = 0; i < count; i++) {
        const int64_t *shape = shapes[i / 2 % RN_COUNT(shapes)];
        kernel_case c;
        begin_3x3(&c, (uint64_t)i, shape[0], shape[1] + i / 10, shape[2] + i / 10);
        add_operands(&c, i % 2 ? VALUES_GAPPED : VALUES_COARSE, VALUES_COARSE, true);
        taken += strstr(check_on_any_threads(*isa, &c).kernel, "Winograd") != NULL;
    }
    assert_true(taken >= count * 2 / 3);
}

static void winograd_takes_halves_too(void **isa) {
    for (uint32_t constant = 0; constant < 2; constant++) {
        kernel_case c;
        begin_3x3(&c, constant, 12, 16, 16);
        const rn_image_desc *d = &c.desc.image;
        case_add_input(&c, RN_F16, d->batch * d->rows.input * d->columns.input * 16, VALUES_COARSE);
        case_add_input(&c, RN_F16, 9 * 16 * 16, VALUES_COARSE);
        case_add_output(&c, RN_F16, d->batch * d->rows.output * d->columns.output * 16);
        c.constants = constant << 1;
        assert_contains(check_on_any_threads(*isa, &c).kernel, "Winograd");
    }
}

static float *run_3x3(const rn_cpu_isa *isa, const kernel_case *c, bool winograd) {
    test_cpu cpu;
    open_cpu(&cpu, isa, (rn_device_config){.threads = 1, .winograd = winograd});
    float *result = rn_alloc((size_t)c->operands[2].count * sizeof *result);
    require(result);
    assert_ok(launch_case(&cpu, c, (void *[]){c->inputs[0], c->inputs[1], result}));
    close_cpu(&cpu);
    return result;
}

/* The root mean square of the error, in epsilons of that of the result. */
static double error_of(float *got, const float *wanted, int64_t count) {
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        errors += pow((double)got[i] - wanted[i], 2);
        squares += pow(wanted[i], 2);
    }
    rn_free(got);
    return sqrt(errors / squares) / FLT_EPSILON;
}

static void winograd_is_as_accurate_as_a_plain_sum(void **isa) {
    for (int64_t channels = 16; channels <= 256; channels *= 4) {
        kernel_case c;
        begin_3x3(&c, 1, 10, channels, 16);
        add_operands(&c, VALUES_UNIT, VALUES_UNIT, false);
        int64_t count = c.operands[2].count;
        float *wanted = run_3x3(NULL, &c, false);
        double direct = error_of(run_3x3(*isa, &c, false), wanted, count);
        double winograd = error_of(run_3x3(*isa, &c, true), wanted, count);
        printf("%d channels: error %.2f, and by Winograd %.2f\n", (int)channels, direct, winograd);
        assert_true(winograd != direct && winograd < 1.5 * direct);
        rn_free(wanted);
        case_release(&c);
    }
}

/* A blank background must stay exactly zero beside a bright object, so that a relu there gives
 * zero. */
static void winograd_keeps_each_input_to_its_windows(void **isa) {
    kernel_case c;
    begin_3x3(&c, 2, 14, 16, 32);
    add_operands(&c, VALUES_UNIT, VALUES_UNIT, false);
    float *cells = c.inputs[0];
    for (int64_t i = 0; i < c.operands[0].count; i++)
        cells[i] *= i / 16 % 23 ? 0 : 1e20F;
    float *got = run_3x3(*isa, &c, true), *wanted = run_3x3(NULL, &c, false);
    int zeros = 0;
    for (int64_t i = 0; i < c.operands[2].count; i++) {
        assert_int_equal(got[i] == 0, wanted[i] == 0);
        zeros += wanted[i] == 0;
    }
    assert_true(zeros > 1000);
    rn_free(got);
    rn_free(wanted);
    case_release(&c);
}

static float *run_on_magnitudes(kernel_case *c) {
    for (int input = 0; input < 2; input++)
        for (float *x = c->inputs[input], *end = x + c->operands[input].count; x < end; x++)
            *x = fabsf(*x);
    return run_3x3(NULL, c, false);
}

/* Each case has a few huge inputs or weights, which zeros and small numbers in the other hide. */
static void winograd_stays_accurate_over_a_wide_range(void **isa) {
    for (int i = 0; i < case_count(24); i++) {
        kernel_case c;
        begin_3x3(&c, (uint64_t)i, 12, i % 2 ? 16 : 35, 20);
        add_operands(&c, VALUES_UNIT, VALUES_UNIT, false);
        int spiked = i / 2 % 2;
        int64_t run = i / 4 % 2 ? c.desc.image.channels : 1; /* whole pixels, or single cells */
        float *spikes = c.inputs[spiked], *holes = c.inputs[!spiked];
        for (int64_t j = 0; j < c.operands[spiked].count; j += run) {
            float scale = case_one_in(&c, 400 / run) ? powf(10, (float)case_between(&c, 1, 9)) : 1;
            for (int64_t k = j; k < RN_MIN(j + run, c.operands[spiked].count); k++)
                spikes[k] *= scale;
        }
        for (int64_t j = 0; j < c.operands[!spiked].count; j++)
            holes[j] *= j / (run * 20) % 3 ? (float)case_one_in(&c, 2) : 1e-7F;
        float *got = run_3x3(*isa, &c, true), *wanted = run_3x3(NULL, &c, false);
        float *magnitudes = run_on_magnitudes(&c);
        /* The guard allows a growth of 32, and each channel adds its own rounding errors. */
        float bound = 32 * 2 * FLT_EPSILON * sqrtf((float)c.desc.image.channels);
        for (int64_t j = 0; j < c.operands[2].count; j++)
            if (!(fabsf(got[j] - wanted[j]) <= bound * magnitudes[j]))
                fail_test("case %d: %g, not %g, of terms %g", i, got[j], wanted[j], magnitudes[j]);
        rn_free(got);
        rn_free(wanted);
        rn_free(magnitudes);
        case_release(&c);
    }
}

/* Large but finite results must not trigger the fallback to direct convolution, which rounds
 * differently. */
static void winograd_scales_exactly_up_to_overflow(void **isa) {
    const float scale = 0x1p119F; /* a tile's four results add up to about 150 of these */
    kernel_case c;
    begin_3x3(&c, 3, 14, 16, 32);
    add_operands(&c, VALUES_UNIT, VALUES_UNIT, false);
    float *cells = c.inputs[0], *filter = c.inputs[1];
    for (int64_t i = 0; i < c.operands[0].count; i++)
        cells[i] = fabsf(cells[i]);
    for (int64_t i = 0; i < c.operands[1].count; i++)
        filter[i] = fabsf(filter[i]);
    float *small = run_3x3(*isa, &c, true);
    for (int64_t i = 0; i < c.operands[0].count; i++)
        cells[i] *= scale;
    float *large = run_3x3(*isa, &c, true);
    for (int64_t i = 0; i < c.operands[2].count; i++)
        assert_true(large[i] == small[i] * scale);
    rn_free(small);
    rn_free(large);
    case_release(&c);
}

static void depthwise_windows_of_every_kind(void **isa) {
    for (int i = 0; i < case_count(60); i++) {
        kernel_case c;
        case_begin(&c, RN_CONV, (uint64_t)i);
        int64_t channels = case_between(&c, 2, i % 10 ? 70 : 3);
        int64_t size = i % 3 ? 3 + i / 3 % 3 * 2 : case_between(&c, 1, 8),
                stride = case_between(&c, 1, 3);
        rn_image_desc *d = &c.desc.image;
        *d = (rn_image_desc){case_between(&c, 1, 2), channels, channels, channels};
        d->rows = window_of(&c, case_between(&c, 1, 7), size, stride, case_between(&c, 1, 2));
        d->columns =
            window_of(&c, i % 10 ? case_between(&c, 1, 20) : 600, size, stride, i % 4 ? 1 : 2);
        add_operands(&c, VALUES_GAPPED, VALUES_COARSE, true);
        assert_contains(check_on_any_threads(*isa, &c).kernel, "depthwise");
    }
}

/* Whole and ragged runs, every remainder of rows and columns, and several blocks of depth. */
static void few_output_channels(void **isa) {
    enum { TWO_NANS = 169 }; /* a case in which NaNs of both signs meet in one sum */
    for (int turn = 0; turn <= case_count(40); turn++) {
        int i = turn ? turn - 1 : TWO_NANS;
        kernel_case c;
        case_begin(&c, RN_CONV, (uint64_t)i);
        int64_t groups = i % 5 ? 1 : 2, channels = i % 13 ? case_between(&c, 3, 50) : 700;
        rn_image_desc *d = &c.desc.image;
        *d = (rn_image_desc){1, groups * channels, groups * (1 + i % 7), groups};
        d->rows = window_of(&c, case_between(&c, 1, 4), case_between(&c, 1, 3), 1, 1);
        d->columns = window_of(&c, case_between(&c, 1, 9), case_between(&c, 1, 9),
                               case_between(&c, 1, 2), i % 4 ? 1 : 2);
        add_operands(&c, VALUES_GAPPED, VALUES_COARSE, true);
        check_on_any_threads(*isa, &c);
    }
}

static void pooling_on_the_way_out(void **isa) {
    int by_winograd = 0;
    for (int i = 0; i < case_count(15); i++) {
        kernel_case c;
        if (i % 3 == 0) {
            begin_3x3(&c, (uint64_t)i, 10, i % 12 ? 16 : 44, 17 + i % 24);
        } else {
            case_begin(&c, RN_CONV, (uint64_t)i);
            rn_image_desc *d = &c.desc.image;
            *d = (rn_image_desc){case_between(&c, 1, 3), 1 + i % 4,
                                 case_between(&c, 16, i == 10 ? 16 : 70), 1};
            d->rows = window_of(&c, i % 7 ? 6 : 40, case_between(&c, 1, 4), 1 + i % 2, 1);
            d->columns =
                window_of(&c, i == 10 ? 500 : 10, case_between(&c, 1, 4), 1, 1 + i / 2 % 2);
        }
        c.prepare = prepare_pooled;
        c.reference = convolve_then_pool;
        c.desc.image.rows.output &= ~1;
        c.desc.image.columns.output &= ~1;
        add_operands(&c, i % 2 ? VALUES_GAPPED : VALUES_COARSE, VALUES_COARSE, true);
        by_winograd += strstr(check_on_any_threads(*isa, &c).kernel, "Winograd") != NULL;
    }
    assert_true(by_winograd > 0);
}

/* The phases may use any method. With a constant filter, each prepacks its own taps. */
static void transposed_convolutions(void **isa) {
    for (int i = 0; i < case_count(8); i++) {
        kernel_case c;
        case_begin(&c, RN_CONV_INPUT_GRAD, (uint64_t)i);
        int64_t stride = 1 + i / 2 % 2, size = i % 16 < 4 ? 3 * stride : case_between(&c, 1, 5);
        rn_image_desc *d = &c.desc.image;
        *d = (rn_image_desc){1, i % 3 ? 16 : 2, case_between(&c, 16, 20), 1};
        d->rows = window_of(&c, 12 * stride, size, stride, 1);
        d->columns = window_of(&c, 9 * stride, size, stride, 1);
        case_add_conv_grad(&c, RN_F32, VALUES_COARSE);
        c.constants = (uint32_t)(i % 2) << 1;
        check_on_any_threads(*isa, &c);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(winograd_is_the_same_convolution),
        cmocka_unit_test(winograd_takes_halves_too),
        cmocka_unit_test(winograd_is_as_accurate_as_a_plain_sum),
        cmocka_unit_test(winograd_keeps_each_input_to_its_windows),
        cmocka_unit_test(winograd_stays_accurate_over_a_wide_range),
        cmocka_unit_test(winograd_scales_exactly_up_to_overflow),
        cmocka_unit_test(depthwise_windows_of_every_kind),
        cmocka_unit_test(pooling_on_the_way_out),
        cmocka_unit_test(transposed_convolutions),
        cmocka_unit_test(few_output_channels),
    };
    return run_for_each_isa(tests, RN_COUNT(tests));
}
