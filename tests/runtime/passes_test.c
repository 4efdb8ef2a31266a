/* What each pass of the compiler does, seen in the IR that it leaves. */
#include <stdio.h>
#include <string.h>

#include "base/platform/file.h"
#include "base/text.h"
#include "tests/support/ir_dump.h"

static const char folder[] = "passes.dump";

static void compile(const char *source, const char *settings, const char *feeds,
                    const char *fetches) {
    rn_session *session = session_for(source, dumping_to(folder, settings));
    rn_report_free(explained(session, feeds, fetches));
    rn_session_free(session);
}

#define assert_steps(pass, steps) assert_string_equal(steps_after(pass), steps)

static const char dense_layer[] = "input x: f32[n, 2]; w = [[1.0, -1], [2, 0.5]]; b = [0.5, 3]\n"
                                  "y = relu(x @ w + b)";

static void a_dense_layer_becomes_one_kernel(void **state) {
    (void)state;
    compile(dense_layer, "", "x=[[1.0, 2], [3, 4], [5, 6]]", "y");
    assert_steps("lower", "matmul map+add map+max");
    assert_string_equal(ir_after("fuse"),
                        "%0: f32[6] = input {shape=[3, 2]} on CPU:0  # \"x\"\n"
                        "%1: f32[4] = constant [1, -1, 2, 0.5]  # \"w\"\n"
                        "%2: f32[2] = constant [0.5, 3]  # \"b\"\n"
                        "%6: f32[6] = matmul %0, %1, %2 {m=3, n=2, k=2} on CPU:0  # \"y\"\n"
                        "    r0 = product\n"
                        "    r1 = load %2 strides=[0, 1]\n"
                        "    r2 = add r0, r1\n"
                        "    r3 = 0\n"
                        "    r4 = max r2, r3\n"
                        "    store %6, r4\n"
                        "output %6 {shape=[3, 2]}  # \"y\"\n");
    assert_contains(ir_after("plan-memory"), "%6: f32[6] in slot 1 = matmul");
}

static void common_subexpressions_are_lowered_once(void **state) {
    (void)state;
    const char *source = "input x: f32[2]; y = cumsum(x) * cumsum(x)\n"
                         "with device('/CPU:0') { z = cumsum(x) + y }";
    compile(source, "", "x=[1.0, 2]", "y");
    assert_steps("lower", "scan map+mul");
    compile(source, "", "x=[1.0, 2]", "z");
    assert_steps("lower", "scan map+mul scan map+add");
    compile(source, "optimize=false", "x=[1.0, 2]", "y");
    assert_steps("lower", "scan scan map+mul");
}

static void constants_fold_and_dead_code_goes(void **state) {
    (void)state;
    const char *source = "input x: f32[n]; y = x + cumsum(sin([1.0, 2])); size = shape(exp(x))";
    compile(source, "", "x=[1.0, 2]", "y size");
    assert_steps("lower", "map+sin scan map+add map+exp");
    assert_steps("fold", "map+add map+exp");
    assert_contains(ir_after("fold"), ": f32[2] = folded");
    assert_steps("dead-code", "map+add");
    compile(source, "constant_folding=false", "x=[1.0, 2]", "y size");
    assert_steps("dead-code", "map+sin scan map+add");
}

static void a_value_with_two_readers_is_not_computed_twice(void **state) {
    (void)state;
    compile("input x: f32[2, 2]; turned = transpose(x * sigmoid(x))\n"
            "shared = tanh(x); u = cumsum(shared); v = shared + 1; flat = reshape(u, [-1])",
            "", "x=[[1.0, 2], [3, 4]]", "turned flat v");
    assert_steps("fuse", "map+sigmoid+mul map+tanh scan map+add");
}

static void two_steps_that_can_fault_stay_apart(void **state) {
    (void)state;
    compile("input x: i32[2]; y = -(7 // x) % x", "", "x=[1, 2]", "y");
    assert_steps("fuse", "map+floor_div+neg map+floor_mod");
}

static void a_tensor_crosses_to_each_device_once(void **state) {
    (void)state;
    compile("input x: f32[2]\n"
            "with device('/GPU:0') { a = cumsum(x); b = cumprod(x) }\n"
            "with device('/GPU:1') { y = a * b + a }",
            "sim_gpus=2 disable=none", "x=[1.0, 2]", "y");
    assert_steps("schedule", "copy scan scan copy wait copy copy wait copy map+mul+add copy wait");
    assert_int_equal(count_occurrences(ir_after("schedule"), "to GPU:1"), 2);
}

static void random_state_is_written_before_any_gpu_work(void **state) {
    (void)state;
    compile("input x: f32[2]; y = cumsum(x) + random_normal([2])", "sim_gpus=1 disable=none",
            "x=[1.0, 2]", "y");
    assert_steps("schedule", "rng-state random copy scan+add copy wait");
}

static void the_memory_planner_reuses_gaps_and_works_in_place(void **state) {
    (void)state;
    const char *source = "input x: f32[2]; a = cumsum(x); b = cumsum(a); c = cumsum(b)\n"
                         "d = exp(c); y = cumsum(d)";
    compile(source, "", "x=[1.0, 2]", "y");
    const char *ir = ir_after("plan-memory");
    assert_contains(ir, "%1: f32[2] at 0 = scan");
    assert_contains(ir, "%2: f32[2] at 64 = scan");
    assert_contains(ir, "%3: f32[2] at 0 = scan");
    assert_contains(ir, "%4: f32[2] at 0 = elementwise");
    assert_contains(ir, "arena of 128 bytes on CPU:0");
    compile(source, "optimize=false", "x=[1.0, 2]", "y");
    assert_contains(ir_after("plan-memory"), "arena of 256 bytes on CPU:0");
}

static void the_cpu_takes_only_a_long_plan_as_sequences(void **state) {
    (void)state;
    enum { LENGTH = 4200 };
    rn_text source = {0};
    rn_text_printf(&source, "input x0, d: i32[2]\n");
    for (int i = 0; i < LENGTH; i++)
        rn_text_printf(&source, "x%d = %s\n", i + 1,
                       rn_label_printf(i == 3000 ? "x%d // d" : "x%d + 1", i).text);
    const char *last = "x4200";
    compile(rn_text_chars(&source), "optimize=false", "x0=[0, 5]; d=[1, 1]", "x100");
    assert_null(strstr(ir_after("sequences"), "sequence"));

    rn_session *session = session_for(rn_text_chars(&source), dumping_to(folder, "optimize=false"));
    assert_gives(session, "x0=[0, 5]; d=[1, 5]", last, "[4199, 1800]");
    assert_int_equal(count_occurrences(ir_after("sequences"), "sequence by \"prefetching\""), 9);
    assert_fails(run_status(session, "x0=[0, 5]; d=[1, 0]", last), RN_INVALID_ARGUMENT,
                 "computing 'x3001': integer division by zero");
    rn_session_free(session);
    rn_text_release(&source);
}

static void names_stay_on_their_line(void **state) {
    (void)state;
    rn_graph *graph;
    assert_ok(rn_graph_create(&graph));
    const rn_value *x = rn_graph_input(graph, "a\"b\\c", "f32");
    require(x);
    rn_session *session = session_of(graph, dumping_to(folder, ""));
    rn_tensor *tensor = tensor_from("1.0");
    rn_fetch fetch = {"a\"b\\c", NULL};
    assert_ok(rn_session_run(session, &(rn_feed){fetch.name, tensor}, 1, &fetch, 1));
    assert_contains(ir_after("lower"), "# \"a\\\"b\\\\c\"\n");
    rn_tensor_free(fetch.tensor);
    rn_tensor_free(tensor);
    rn_session_free(session);
    rn_graph_free(graph);
}

static void a_folder_that_cannot_be_written_is_an_error(void **state) {
    (void)state;
    assert_ok(rn_file_replace("passes.file", &(rn_bytes){"x", 1}, 1));
    rn_session *session = session_for(dense_layer, "dump=passes.file/within");
    assert_fails(run_status(session, "x=[[1.0, 2]]", "y"), RN_IO_ERROR, "option 'dump'");
    assert_contains(rn_error_message(), "passes.file");
    rn_session_free(session);
    remove("passes.file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_dense_layer_becomes_one_kernel),
        cmocka_unit_test(common_subexpressions_are_lowered_once),
        cmocka_unit_test(constants_fold_and_dead_code_goes),
        cmocka_unit_test(a_value_with_two_readers_is_not_computed_twice),
        cmocka_unit_test(two_steps_that_can_fault_stay_apart),
        cmocka_unit_test(a_tensor_crosses_to_each_device_once),
        cmocka_unit_test(random_state_is_written_before_any_gpu_work),
        cmocka_unit_test(the_memory_planner_reuses_gaps_and_works_in_place),
        cmocka_unit_test(the_cpu_takes_only_a_long_plan_as_sequences),
        cmocka_unit_test(names_stay_on_their_line),
        cmocka_unit_test(a_folder_that_cannot_be_written_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
