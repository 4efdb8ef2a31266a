/* Loops, branches and tensor lists whose tensors are on a GPU. */
#include "tests/gpu/scene.h"

static const char recurrent[] =
    "input x: f32[n, 4, 8]; input w: f32[8, 8]\n"
    "rows = tensor_list_from_tensor(x * 2)\n"
    "def more(i, h, all) { return i < shape(x)[0] }\n"
    "def cell(i, h, all) {\n"
    "  z = tensor_list_get_item(rows, i, f32, [4, 8]) @ w + h\n"
    "  next = cond(reduce_sum(z) > 0, tanh, sin, check_numerics(z, 'z')) * z[:, i:i + 1]\n"
    "  return i + 1, next, tensor_list_set_item(all, i, next)\n"
    "}\n"
    "_, last, all = while_loop(more, cell, [0, zeros([4, 8]), tensor_list()])\n"
    "stacked = tensor_list_stack(all, f32) + 1\n"
    "gapped = tensor_list_stack(tensor_list_set_item(all, 9, x[0]), f32)\n"
    "output last, stacked, gapped";

static void a_loop_runs_as_on_the_cpu(void **state) {
    use_doubles("13");
    scene s;
    scene_open(&s, recurrent, "", 5);
    for (int run = 0; run < 2; run++)
        assert_runs_as_on_cpu(&s, recurrent, 5);
    assert_placed(&s, "matmul", GPU_0);
    assert_placed(&s, "less", CPU_0);
    scene_close(&s);
    assert_all_returned();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_loop_runs_as_on_the_cpu)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
