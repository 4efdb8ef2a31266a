/* Training the clothing classifier on the doubles gives what it does on the CPU. */
#include "tests/gpu/scene.h"

#define MODEL RUNNEL_SOURCE_DIR "/bench/gpu/train.rnl"

enum { BATCH = 2, STEPS = 3 };

/* Fetches the loss and the gradients of both filters, which pass through every layer, then steps.
 */
static void open_training(scene *s, const char *options) {
    static const char *const names[] = {"loss", "gradient1", "gradient2", "step"};
    scene_load(s, MODEL, options, BATCH);
    rn_tensor_free((rn_tensor *)s->feeds[0].tensor);
    rn_tensor *images;
    assert_ok(rn_tensor_create(RN_U8, 3, (int64_t[]){BATCH, 28, 28}, &images));
    /* The blank margins give windows whose maxima are all equal. */
    uint64_t seed = 1;
    for (size_t i = 0; i < rn_tensor_count(images); i++)
        ((uint8_t *)rn_tensor_data(images))[i] = i % 28 < 6 ? 0 : (uint8_t)random_bits(&seed);
    s->feeds[0].tensor = images;
    s->fetch_count = COUNT(names);
    for (size_t i = 0; i < COUNT(names); i++)
        s->fetches[i].name = names[i];
}

/* Leaves `gpu` open. */
static void assert_steps_follow_the_cpu(scene *gpu, const char *options) {
    scene cpu;
    open_training(gpu, options);
    open_training(&cpu, "disable=cuda");
    for (int step = 1; step <= STEPS; step++) {
        assert_ok(scene_run(gpu));
        assert_ok(scene_run(&cpu));
        for (size_t i = 0; i + 1 < gpu->fetch_count; i++)
            if (!tensor_is_close(gpu->fetches[i].tensor, rn_tensor_data(cpu.fetches[i].tensor)))
                fail_test("%s differs at step %d", gpu->fetches[i].name, step);
    }
    scene_close(&cpu);
}

static void test_on_release(void **release) {
    static const char *const ops[] = {"conv2d_input_grad", "conv2d_filter_grad", "max_pool_grad",
                                      "gather_grad", "adam_update"};
    scene s;
    use_doubles(*release);
    assert_steps_follow_the_cpu(&s, "soft_placement=false");
    for (size_t i = 0; i < COUNT(ops); i++)
        assert_placed(&s, ops[i], GPU_0);
    scene_close(&s);
    assert_all_returned();
}

static void test_without_cudnn_the_filter_gradients_stay(void **state) {
    scene s;
    use_doubles("13");
    assert_steps_follow_the_cpu(&s, "disable=cudnn");
    assert_placed(&s, "gradient1", GPU_0);
    assert_placed(&s, "gradient2", GPU_0);
    assert_placed(&s, "adam_update", GPU_0);
    scene_close(&s);
    assert_all_returned();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        {.name = "on CUDA 11.2 with cuDNN 8",
         .test_func = test_on_release,
         .initial_state = "11.2"},
        {.name = "on CUDA 13", .test_func = test_on_release, .initial_state = "13"},
        cmocka_unit_test(test_without_cudnn_the_filter_gradients_stay)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
