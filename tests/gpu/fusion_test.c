/* Prologues and epilogues from end to end: which are fused, that seeded graphs at odd sizes and
 * addresses give the CPU's answers, and that new sizes seldom compile anything. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tests/gpu/scene.h"
#include "tests/support/ir_dump.h"

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#define HAVE_DLPACK
#endif

/* ---- What is fused ---- */

#define IMAGES "input x: f32[n, 6, 6, 4]; input z: f32[n, 6, 6, 4]; input b: f32[4]\n"
#define FILTERED(x) "depthwise_conv2d(" x ", cumsum(ones([3, 3, 4, 1])), strides=1, padding='SAME')"
#define POOLED(x, stride) "max_pool(" x ", ksize=2, strides=" stride ", padding='VALID')"

static const struct {
    const char *source;
    int launches;
} fusions[] = {
    {IMAGES "y = layer_norm(x + z, b, b)", 1},
    /* The sum is stored by the norm, unless something needs it sooner. */
    {IMAGES "h = x + z; y = rms_norm(h, b); w = cumsum(y) + h; output y, w", 2},
    {IMAGES "h = x + z; w = reverse(h, [0]); y = softmax(h); output w, y", 3},
    {IMAGES "y = cast(reduce_mean(cast(x, f16), axis=[1, 2]), f32)", 1},
    {IMAGES "y = sqrt(reduce_sum(square(x - z), axis=-1))", 1},
    {IMAGES "y = relu6(" FILTERED("relu6(x + b)") " + b)", 1},
    /* Windows that overlap would repeat a costly function, and a transpose would not coalesce. */
    {IMAGES "y = " POOLED("tanh(x)", "2"), 1},
    {IMAGES "y = " POOLED("tanh(x)", "1"), 2},
    {IMAGES "y = softmax(transpose(x * z, perm=[0, 3, 2, 1]) * 2, axis=-1)", 2},
    {IMAGES "y = dropout(x, 0.25, seed=3)", 1},
    {IMAGES "y = cast(resize(cast(x * 99, i8), [9, 4], method='bicubic'), f32)", 1},
    {IMAGES "y = resize(x, [6, 11], method='bilinear')", 1},
    {IMAGES "y = resize(x, [4, 7], method='nearest')", 1},
    {IMAGES "y = pad(x, [[0, 0], [1, 2], [2, 1], [0, 0]])", 1},
};

static void each_kernel_takes_what_suits_it(void **state) {
    for (size_t i = 0; i < COUNT(fusions); i++) {
        scene s;
        rn_report *report;
        scene_open(&s, fusions[i].source, "sim_gpus=h100", 3);
        assert_ok(rn_session_explain(s.session, s.feeds, s.feed_count, s.fetches, s.fetch_count,
                                     &report));
        if (rn_report_timing(report)->launches != fusions[i].launches)
            fail_test("%d launches for %s", (int)rn_report_timing(report)->launches,
                      fusions[i].source);
        assert_runs_as_on_cpu(&s, fusions[i].source, 3);
        rn_report_free(report);
        scene_close(&s);
        if (!full_run())
            continue;
        use_doubles("13");
        scene_open(&s, fusions[i].source, "", 3);
        assert_runs_as_on_cpu(&s, fusions[i].source, 3);
        scene_close(&s);
    }
}

static void the_ir_shows_both_sides(void **state) {
    static const char source[] = "input x: f32[2, 3]; input b: f32[3]\n"
                                 "h = x + b; y = -softmax(h); output y, h";
    scene s;
    scene_open(&s, source, dumping_to("fusion.dump", "sim_gpus=h100"), 0);
    assert_ok(scene_run(&s));
    assert_contains(ir_after("fuse"), "    prologue [2, 3]\n"
                                      "    r0 = load %0\n"
                                      "    r1 = load %1 strides=[0, 1]\n"
                                      "    r2 = add r0, r1\n"
                                      "    yield r2\n"
                                      "    store %2, r2\n"
                                      "    epilogue [6]\n"
                                      "    r0 = result\n"
                                      "    r1 = neg r0\n"
                                      "    store %4, r1\n");
    scene_close(&s);
    scene_open(&s, source, dumping_to("fusion.dump", "disable=cuda"), 0);
    assert_ok(scene_run(&s));
    assert_string_equal(steps_after("fuse"), "map+add norm map+neg");
    scene_close(&s);
}

/* ---- Seeded graphs ---- */

/* Each keeps its operands' shape. $ is the latest value, and @ is any earlier one. */
static const char *const statements[] = {
    "$ + @",
    "$ * b - @",
    "relu6($ * 4)",
    "tanh($) * 2",
    "where(x > 0, $, @)",
    "$ + reverse(@, [3])",
    "$ * @[:, :1, :, :1]",
    "softmax($) * 3",
    "log_softmax($, axis=1)",
    "layer_norm($, b, b, epsilon=0.1)",
    "layer_norm($, axis=[1, 2], epsilon=0.1)",
    "rms_norm($ + @, epsilon=0.1)",
    "cumsum($, axis=-1, reverse=true) / 4",
    "cumsum($, axis=2) / 4",
    "@ - reduce_mean($, axis=-1, keepdims=true)",
    "@ + reduce_max($, axis=[0, 1], keepdims=true)",
    "max_pool($, ksize=3, strides=1, padding='SAME')",
    "avg_pool($, ksize=2, strides=1, padding='SAME')",
    "depthwise_conv2d($, reshape(tile(b, [9]), [3, 3, -1, 1]), strides=1, padding='SAME') / 4",
    "resize(max_pool($, ksize=2, strides=2, padding='SAME'), shape(x)[1:3], method='bilinear')",
    "gradients(reduce_sum(max_pool(x, ksize=2, strides=1, padding='SAME') * stop_gradient($)), x)",
    "concat([$[:, :, 1:], @[:, :, :1]], axis=2)",
    "dropout($, 0.25, seed=5)",
};

static void write_graph(rn_text *text, uint64_t *random, const char *dtype) {
    enum { LENGTH = 6 };
    static const int channels[] = {1, 3, 4, 8, 12, 16, 21};
    int depth = channels[random_between(random, 0, COUNT(channels) - 1)];
    int height = (int)random_between(random, 1, 7);
    rn_text_printf(text, "input x: %s[n, %d, %d, %d]; input b: %s[%d]; v0 = x\n", dtype, height,
                   (int)random_between(random, 2, 9), depth, dtype, depth);
    for (int i = 0; i < LENGTH; i++) {
        const char *at = statements[random_between(random, 0, COUNT(statements) - 1)];
        rn_text_printf(text, "v%d = ", i + 1);
        for (; *at; at++) {
            if (*at == '$' || *at == '@')
                rn_text_printf(text, "v%d", *at == '$' ? i : (int)random_between(random, 0, i));
            else
                rn_text_append(text, at, 1);
        }
        rn_text_printf(text, "\n");
    }
    rn_text_printf(text, "output v%d, v%d\n", LENGTH, (int)random_between(random, 1, LENGTH - 1));
}

static void assert_agree(const scene *s, const scene *cpu, double tolerance, const char *source) {
    for (size_t i = 0; i < s->fetch_count; i++) {
        rn_tensor *got;
        rn_tensor *wanted;
        assert_ok(rn_tensor_convert(s->fetches[i].tensor, RN_F64, &got));
        assert_ok(rn_tensor_convert(cpu->fetches[i].tensor, RN_F64, &wanted));
        const double *a = rn_tensor_data(got);
        const double *b = rn_tensor_data(wanted);
        double largest = 1;
        for (size_t at = 0; at < rn_tensor_count(wanted); at++)
            largest = fmax(largest, fabs(b[at]));
        for (size_t at = 0; at < rn_tensor_count(wanted); at++)
            if (!(fabs(a[at] - b[at]) <= tolerance * largest))
                fail_test("%s[%zu] is %g, not %g, in\n%s", s->fetches[i].name, at, a[at], b[at],
                          source);
        rn_tensor_free(got);
        rn_tensor_free(wanted);
    }
}

/* Moves a feed to the GPU, that many elements past an aligned address, as a slice from another
 * framework might lie. Free `*out_room` after the feed. */
static void misalign(scene *s, rn_feed *feed, int64_t elements, rn_tensor **out_room) {
    const rn_tensor *host = feed->tensor;
    rn_dtype dtype = rn_tensor_dtype(host);
    int64_t count = (int64_t)rn_tensor_count(host) + elements;
    assert_ok(rn_tensor_create_on(s->session, "/GPU:0", dtype, 1, &count, out_room));
#ifdef HAVE_DLPACK
    static DLManagedTensor slices[MOST_TENSORS];
    DLManagedTensor *slice = &slices[feed - s->feeds];
    *slice =
        (DLManagedTensor){.dl_tensor = {.data = rn_tensor_data(*out_room),
                                        .device = {kDLCUDA, 0},
                                        .ndim = rn_tensor_rank(host),
                                        .dtype = {kDLFloat, (uint8_t)(8 * rn_dtype_size(dtype)), 1},
                                        .shape = (int64_t *)rn_tensor_dims(host),
                                        .byte_offset = (uint64_t)elements * rn_dtype_size(dtype)}};
    rn_tensor *moved;
    assert_ok(rn_tensor_from_dlpack(s->session, slice, &moved));
    assert_ok(rn_tensor_copy(moved, host));
    require((uintptr_t)rn_tensor_data(moved) % 16 == slice->dl_tensor.byte_offset % 16);
    rn_tensor_free((rn_tensor *)host);
    feed->tensor = moved;
#endif
}

/* The later runs are captured and replayed. */
static void check_seeded_graph(uint64_t seed, const char *options, bool misaligns) {
    rn_text text = {0};
    uint64_t random = seed;
    bool halves = seed % 3 == 2;
    write_graph(&text, &random, halves ? "f16" : "f32");
    int64_t rows = random_between(&random, 1, 5);
    scene s;
    scene cpu;
    rn_tensor *rooms[MOST_TENSORS] = {0};
    scene_open(&s, rn_text_chars(&text), options, rows);
    scene_open(&cpu, rn_text_chars(&text), "disable=cuda", rows);
    for (size_t i = 0; misaligns && i < s.feed_count; i++)
        misalign(&s, &s.feeds[i], random_between(&random, 0, 3), &rooms[i]);
    for (int run = 0; run < (misaligns ? 3 : 1); run++) {
        assert_ok(scene_run(&s));
        assert_ok(scene_run(&cpu));
        assert_agree(&s, &cpu, halves ? 1e-2 : 1e-5, rn_text_chars(&text));
    }
    assert_string_equal(s.warnings, "");
    scene_close(&s);
    scene_close(&cpu);
    for (size_t i = 0; i < MOST_TENSORS; i++)
        rn_tensor_free(rooms[i]);
    rn_text_release(&text);
}

static void seeded_graphs_match_the_cpu_when_simulated(void **state) {
    for (uint64_t seed = 1; seed <= (full_run() ? 1000U : 60U); seed++)
        check_seeded_graph(seed, "sim_gpus=h100", false);
}

static void seeded_graphs_match_the_cpu_on_the_doubles(void **state) {
    static const char *const capabilities[] = {"90", "86", "75"};
#ifndef HAVE_DLPACK
    print_message("dlpack.h was not found, so no feed is misaligned\n");
#endif
    for (uint64_t seed = 1; seed <= (full_run() ? 8U : 1U); seed++) {
        use_doubles("13");
        doubles_set("CAPABILITY", capabilities[seed / 3 % COUNT(capabilities)]);
        check_seeded_graph(seed, "", true);
    }
}

/* ---- Compiling ---- */

static void new_sizes_seldom_compile(void **state) {
    static const char source[] =
        "input x: f32[n, n]; input z: f32[n, 24]; input b: f32[24]\n"
        "scores = softmax(x * 0.125); y = layer_norm(z + z * z, b, b); output scores, y";
    scene s;
    use_doubles("13");
    scene_open(&s, source, "gpu_replay=false", 1);
    int compiling_lengths = 0;
    for (int64_t length = 2; length <= 70; length++) {
        int64_t dims[] = {length, length};
        for (size_t i = 0; i < 2; i++) {
            rn_tensor_free((rn_tensor *)s.feeds[i].tensor);
            assert_ok(rn_tensor_create(RN_F32, 2, dims, (rn_tensor **)&s.feeds[i].tensor));
            dims[1] = 24;
        }
        doubles_reset_counts();
        assert_ok(scene_run(&s));
        compiling_lengths += doubles_count().compilations > 0;
    }
    assert_int_equal(compiling_lengths, 2); /* the first, and the first that has vectors */
    scene_close(&s);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kernel_takes_what_suits_it),
        cmocka_unit_test(the_ir_shows_both_sides),
        cmocka_unit_test(seeded_graphs_match_the_cpu_when_simulated),
        cmocka_unit_test(seeded_graphs_match_the_cpu_on_the_doubles),
        cmocka_unit_test(new_sizes_seldom_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
