/* Loops whose steps the host knows: what they cost on the doubles, and that they give what the CPU
 * does, whether they are unrolled or not. */
#include <stdatomic.h>

#include "base/platform/thread.h"
#include "base/text.h"
#include "tests/gpu/scene.h"
#include "tests/support/random_graph.h"

enum { WARM_RUNS = 3 };

static doubles_counts counted_run(scene *s) {
    doubles_reset_counts();
    assert_ok(scene_run(s));
    return doubles_count();
}

/* Every run is compared with the same run on the CPU. Gives the counts of the last. */
static doubles_counts steady_counts(const char *source, const char *options, int64_t rows) {
    scene s, cpu;
    doubles_counts counts = {0};
    scene_open(&s, source, options, rows);
    scene_open(&cpu, source, "disable=cuda optimize=false", rows);
    for (uint64_t run = 1; run <= WARM_RUNS + 1; run++) {
        scene_feed_anew(&s, 0, run);
        scene_feed_anew(&cpu, 0, run);
        assert_ok(scene_run(&cpu));
        counts = counted_run(&s);
        if (!scenes_agree(&s, &cpu))
            fail_test("with \"%s\", run %d differs from the CPU's:\n%s", options, (int)run, source);
    }
    assert_string_equal(s.warnings, "");
    scene_close(&cpu);
    scene_close(&s);
    assert_all_returned();
    return counts;
}

/* ---- Unrolled ---- */

/* As Keras writes it, with the input's product in the step. */
#define LSTM                                                                               \
    "input x: f32[n, 3, 8]; input w: f32[8, 32]; input r: f32[8, 32]\n"                    \
    "rows = tensor_list_from_tensor(x)\n"                                                  \
    "def more(i, h, c, all) { return i < shape(x)[0] }\n"                                  \
    "def cell(i, h, c, all) {\n"                                                           \
    "  a, f, g, o = split(tensor_list_get_item(rows, i, f32, [3, 8]) @ w + h @ r, 4, 1)\n" \
    "  next = sigmoid(f) * c + sigmoid(a) * tanh(g)\n"                                     \
    "  out = sigmoid(o) * tanh(next)\n"                                                    \
    "  return i + 1, out, next, tensor_list_set_item(all, i, out)\n"                       \
    "}\n"                                                                                  \
    "_, _, _, all = while_loop(more, cell, [0, zeros([3, 8]), zeros([3, 8]), tensor_list()])\n"

static void a_recurrent_layer_is_one_graph_with_two_launches_a_step(void **state) {
    static const char source[] = LSTM "y = tensor_list_stack(all, f32); output y";
    use_doubles("13");
    doubles_counts few = steady_counts(source, "", 12), many = steady_counts(source, "", 42);
    assert_int_equal(many.graph_launches, 1);
    assert_int_equal(many.waits, 1);
    assert_int_equal(many.launches + many.library_work + many.uploads + many.downloads, 0);
    assert_int_equal(many.replayed_nodes - few.replayed_nodes, 2 * 30);
}

static void a_counter_is_never_uploaded(void **state) {
    static const char source[] = "input x: f32[n, 5]\n"
                                 "def more(i, h) { return i < shape(x)[0] }\n"
                                 "def step(i, h) { return i + 1, sin(h * cast(i, f32) + x[i]) }\n"
                                 "_, y = while_loop(more, step, [0, x[0]]); output y";
    use_doubles("13");
    doubles_counts counts = steady_counts(source, "gpu_replay=false", 9);
    require(counts.uploads == 1 && counts.downloads == 1 && counts.waits == 1);
}

/* Only the last step's numbers are used, but the others must have been drawn. */
static void a_step_that_draws_in_vain_still_uses_up_its_numbers(void **state) {
    use_doubles("13");
    steady_counts("def more(i, h) { return i < 5 }\n"
                  "def step(i, h) { return i + 1, random_uniform([70], seed=2) }\n"
                  "_, y = while_loop(more, step, [0, zeros([70])]); output y",
                  "", 1);
}

static void a_loop_over_constants_still_runs_on_the_gpu(void **state) {
    use_doubles("13");
    doubles_counts counts =
        steady_counts("def more(i, h) { return i < 5 }\n"
                      "def step(i, h) { return i + 1, h @ h / 9 }\n"
                      "_, y = while_loop(more, step, [0, ones([9, 9])]); output y",
                      "gpu_replay=false", 1);
    require(counts.launches + counts.library_work >= 5);
}

static void a_long_loop_is_replayed_in_blocks(void **state) {
    use_doubles("13");
    doubles_counts counts = steady_counts("input w: f32[2, 2]\n"
                                          "def more(i, h) { return i < 4200 }\n"
                                          "def step(i, h) { return i + 1, cumsum(h) * 0 + w }\n"
                                          "_, y = while_loop(more, step, [0, w]); output y",
                                          "", 1);
    assert_in_range(counts.graph_launches, 2, 3);
    require(counts.waits == 1 && counts.launches == 0);
}

/* ---- Not unrolled ---- */

/* The check keeps the whole program from being unrolled. */
static void a_loop_that_is_not_unrolled_waits_no_more_for_more_steps(void **state) {
    static const char source[] =
        LSTM "y = check_numerics(tensor_list_stack(all, f32), 'y'); output y";
    use_doubles("13");
    doubles_counts few = steady_counts(source, "", 12), many = steady_counts(source, "", 42);
    assert_int_equal(many.waits, few.waits);
    assert_int_equal(many.downloads, few.downloads);
    assert_int_equal(many.captures, few.captures);
    assert_int_equal(many.allocations, few.allocations);
}

/* Its buffers outgrow each other, and none may be freed while the GPU is still to use it. */
static void memory_is_not_freed_under_queued_work(void **state) {
    use_doubles("13");
    scene s;
    scene_open(&s,
               "input x: f32[n]\n"
               "def more(i, h) { return i < 3 }\n"
               "def step(i, h) { return i + 1, x[:270000 + 20000 * i] }\n"
               "_, h = while_loop(more, step, [0, x], shape_invariants=[[], [-1]])\n"
               "y = check_numerics(h, 'h'); output y",
               "", 330000);
    for (int run = 0; run < 2; run++)
        assert_ok(scene_run(&s));
    scene_close(&s);
}

static void a_fault_in_a_step_names_its_op(void **state) {
    static const char *const options[] = {"", "constant_folding=false"};
    use_doubles("13");
    for (size_t i = 0; i < COUNT(options); i++) {
        scene s;
        scene_open(&s,
                   "input k: i32[n]\n"
                   "def more(i, h) { return i < 9 }\n"
                   "def step(i, h) { part = h // (k * 0 + 4 - i); return i + 1, cumsum(part) }\n"
                   "_, y = while_loop(more, step, [0, k]); output y",
                   options[i], 3);
        for (int run = 0; run < WARM_RUNS; run++)
            assert_fails(scene_run(&s), RN_INVALID_ARGUMENT, "computing 'y/step/part'");
        scene_close(&s);
    }
    assert_all_returned();
}

typedef struct endless_run {
    scene scene;
    rn_status status;
    atomic_bool is_done;
} endless_run;

static void run_endlessly(void *context) {
    endless_run *run = context;
    run->status = scene_run(&run->scene);
    run->is_done = true;
}

/* Planning gives up, and the steps are queued with no wait until the run is cancelled. */
static void an_endless_loop_is_cancelled(void **state) {
    endless_run run = {0};
    rn_thread thread;
    use_doubles("13");
    scene_open(&run.scene,
               "input x: f32[n]\n"
               "def always(h) { return true }\n"
               "y = while_loop(always, sin, [x]); output y",
               "gpu_replay=false", 3);
    assert_ok(rn_thread_start(&thread, run_endlessly, &run));
    while (!run.is_done && doubles_count().launches < 200)
        rn_thread_yield();
    doubles_counts before = doubles_count();
    for (; !run.is_done; rn_thread_yield())
        rn_session_cancel(run.scene.session);
    rn_thread_join(&thread);
    assert_int_equal(run.status, RN_CANCELLED);
    assert_in_range(before.waits, 0, 20);
    scene_close(&run.scene);
    assert_all_returned();
}

/* ---- Seeded random loops ---- */

/* Each is a [rows, size] tensor, of two others, $a and $b. */
static const char *const statements[] = {
    "tanh(x[i] @ w + $a @ w + v)",
    "tanh(tensor_list_get_item(rows, i, f32) @ w + v) * $a",
    "matmul(gather(x, i), w, transpose_b=true) - $b",
    "sigmoid($a) * $b",
    "sin($a + $b)",
    "$a * cast(i + 1, f32) / 8",
    "cond(i % 2 == 0, tanh, sin, $a)",
    "where(i < 3, $a, $b)",
    "x[shape(x)[0] - 1 - i] + tanh($a)",
    "tensor_list_get_item(all, maximum(i - 2, 0), f32, shape($a)) / 2 + $b / 2",
    "$a * random_uniform(shape($a), seed=5)",
    "softmax($a) - $b",
    "twice($a, i)",
};

static void write_loop(uint64_t seed, rn_text *source) {
    int rows = (int)random_between(&seed, 1, 5), size = (int)random_between(&seed, 1, 19);
    int count = (int)random_between(&seed, 2, 6);
    rn_text_printf(source,
                   "input x: f32[n, %d, %d]; input u: f32[%d, %d]; input v: f32[%d]\n"
                   "w = u / %d; rows = tensor_list_from_tensor(x)\n"
                   "def twice(start, i) {\n"
                   "  def more(j, t) { return j < i %% 3 }\n"
                   "  def step(j, t) { return j + 1, cos(t) + v }\n"
                   "  _, t = while_loop(more, step, [0, start]); return t\n"
                   "}\n"
                   "def more(i, t0, t1, all) { return i < shape(x)[0] }\n"
                   "def step(i, t0, t1, all) {\n",
                   rows, size, size, size, size, size);
    for (int t = 2; t < 2 + count; t++) {
        rn_text_printf(source, "  t%d = ", t);
        int operands[] = {t - 1, (int)random_between(&seed, 0, t - 1)};
        for (const char *at = statements[random_between(&seed, 0, COUNT(statements) - 1)]; *at;
             at++)
            if (*at == '$')
                rn_text_printf(source, "t%d", operands[*++at - 'a']);
            else
                rn_text_printf(source, "%c", *at);
        rn_text_printf(source, "\n");
    }
    rn_text_printf(source,
                   "  return i + 1, t%d, tanh(t%d), tensor_list_set_item(all, i, t%d)\n}\n"
                   "_, _, last, all = while_loop(more, step, [0, x[0], x[-1], tensor_list(1)])\n"
                   "y = tensor_list_stack(all, f32) + 2; z = last + 2; output y, z",
                   (int)random_between(&seed, 0, 1 + count), 1 + count, 1 + count);
}

static void random_loops_match_the_cpu(void **state) {
    use_doubles("13");
    doubles_set("CAPABILITY", "90");
    for (uint64_t seed = 0; seed < (full_run() ? 600U : 100U); seed++) {
        rn_text source = {0};
        write_loop(seed, &source);
        int64_t steps = 1 + (int64_t)seed * 5 % 13;
        steady_counts(source.chars, "sim_gpus=h100", steps);
        /* The doubles take about a second to compile each new kernel. */
        if (seed < (full_run() ? 8U : 1U)) {
            doubles_counts counts = steady_counts(source.chars, "", steps + 2);
            require(counts.graph_launches == 1 && counts.waits == 1);
            steady_counts(source.chars, "constant_folding=false", steps + 2);
        }
        rn_text_release(&source);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recurrent_layer_is_one_graph_with_two_launches_a_step),
        cmocka_unit_test(a_counter_is_never_uploaded),
        cmocka_unit_test(a_step_that_draws_in_vain_still_uses_up_its_numbers),
        cmocka_unit_test(a_loop_over_constants_still_runs_on_the_gpu),
        cmocka_unit_test(a_long_loop_is_replayed_in_blocks),
        cmocka_unit_test(a_loop_that_is_not_unrolled_waits_no_more_for_more_steps),
        cmocka_unit_test(memory_is_not_freed_under_queued_work),
        cmocka_unit_test(a_fault_in_a_step_names_its_op),
        cmocka_unit_test(an_endless_loop_is_cancelled),
        cmocka_unit_test(random_loops_match_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
