/* A decoder whose cache is a variable: a token is one replay, and a failure leaves the cache alone.
 */
#include <stdio.h>

#include "tests/gpu/scene.h"

static const char decoder[] =
    "input x: f32[n, 2, 8]; input start: i32[]\n"
    "positions = (start + range(shape(x)[0]))[:, none]\n"
    "var keys = zeros([16, 2, 8]); var values = zeros([16, 2, 8])\n"
    "def stored(cache, rows) {\n"
    "  return transpose(assign(cache, tensor_scatter_nd_update(cache, positions, rows)), [1, 0, "
    "2])\n"
    "}\n"
    "y = attention(transpose(x, [1, 0, 2]), stored(keys, x * 2), stored(values, x + 1),\n"
    "              mask=range(16) <= positions)\n"
    "output y";

static rn_status run_at(scene *s, int32_t position) {
    float *x = rn_tensor_data(s->feeds[0].tensor);
    for (size_t i = 0; i < rn_tensor_count(s->feeds[0].tensor); i++)
        x[i] = (float)((position * 7 + (int)i) % 11) / 11;
    *(int32_t *)rn_tensor_data(s->feeds[1].tensor) = position;
    return scene_run(s);
}

static void assert_same_cache(const scene *s, const scene *wanted, const char *name) {
    rn_tensor *got, *other;
    assert_ok(rn_session_get_variable(s->session, name, &got));
    assert_ok(rn_session_get_variable(wanted->session, name, &other));
    assert_memory_equal(rn_tensor_data(got), rn_tensor_data(other),
                        rn_tensor_count(got) * sizeof(float));
    rn_tensor_free(got);
    rn_tensor_free(other);
}

static void test_a_token_is_one_replay(void **state) {
    use_doubles("12");
    scene s, cpu;
    scene_open(&s, decoder, "", 1);
    scene_open(&cpu, decoder, "disable=cuda", 1);
    for (int32_t position = 0; position < 8; position++) {
        doubles_reset_counts();
        assert_ok(run_at(&s, position));
        assert_ok(run_at(&cpu, position));
        assert_true(scenes_agree(&s, &cpu));
    }
    const doubles_counts token = doubles_count();
    assert_int_equal(token.graph_launches, 1);
    assert_int_equal(token.waits, 1);
    assert_int_equal(token.launches + token.copies + token.captures + token.allocations, 0);
    /* A GPU carries on after an index out of range, and writes to row 0. */
    assert_fails(run_at(&s, 16), RN_INVALID_ARGUMENT, "16");
    assert_same_cache(&s, &cpu, "keys");
    assert_same_cache(&s, &cpu, "values");
    scene_close(&s);
    scene_close(&cpu);
    assert_all_returned();
}

static void test_a_failed_launch_leaves_the_cache_alone(void **state) {
    use_doubles("12");
    scene s, cpu;
    scene_open(&s, decoder, "gpu_replay=false", 1);
    scene_open(&cpu, decoder, "disable=cuda", 1);
    assert_ok(run_at(&s, 0));
    assert_ok(run_at(&cpu, 0));
    int failures = 0;
    for (rn_status status = RN_DEVICE_ERROR; status; failures++) {
        assert_same_cache(&s, &cpu, "keys");
        assert_same_cache(&s, &cpu, "values");
        char rule[64];
        snprintf(rule, sizeof rule, "cuLaunchKernel:%d", failures + 1);
        doubles_set("FAIL", rule);
        status = run_at(&s, 1);
        doubles_set("FAIL", NULL);
    }
    assert_true(failures > 8);
    scene_close(&s);
    scene_close(&cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_token_is_one_replay),
        cmocka_unit_test(test_a_failed_launch_leaves_the_cache_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
