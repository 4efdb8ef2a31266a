/* runnel beside the host's own CUDA code, on the doubles. */
#include "base/platform/library.h"
#include "base/platform/thread.h"
#include "base/text.h"
#include "tests/gpu/scene.h"

static rn_shared *driver;

#define DRIVER(name, ...) ((unsigned (*)(__VA_ARGS__))rn_shared_function(driver, #name))

typedef struct guest {
    scene scene;
    rn_status status;
    unsigned mode_after;
} guest;

static void run_three_times(void *context) {
    guest *g = context;
    for (int i = 0; !g->status && i < 3; i++)
        g->status = scene_run(&g->scene);
    DRIVER(cuThreadExchangeStreamCaptureMode, unsigned *)(&g->mode_after);
}

/* The global mode is PyTorch's default, and forbids other threads to allocate or wait. */
static void a_capture_of_the_hosts_survives_runs_on_another_thread(void **state) {
    (void)state;
    enum { NON_BLOCKING = 1, GLOBAL = 0 };
    assert_ok(rn_shared_load(rn_label_printf("%s/libcuda.so.1", use_doubles("13")).text, &driver));
    guest g = {0};
    scene_open(&g.scene, "input x: f32[n]\ny = x * x + 1", "soft_placement=false", 8);
    void *context, *stream, *graph;
    require(!DRIVER(cuDevicePrimaryCtxRetain, void **, int)(&context, 0));
    require(!DRIVER(cuCtxPushCurrent_v2, void *)(context));
    require(!DRIVER(cuStreamCreate, void **, unsigned)(&stream, NON_BLOCKING));
    require(!DRIVER(cuStreamBeginCapture_v2, void *, unsigned)(stream, GLOBAL));
    rn_thread thread;
    assert_ok(rn_thread_start(&thread, run_three_times, &g));
    rn_thread_join(&thread);
    assert_int_equal(DRIVER(cuStreamEndCapture, void *, void **)(stream, &graph), 0);
    assert_int_equal(g.status, RN_OK);
    assert_int_equal(g.mode_after, GLOBAL);
    assert_placed(&g.scene, "y", GPU_0);
    require(!DRIVER(cuGraphDestroy, void *)(graph) && !DRIVER(cuStreamDestroy_v2, void *)(stream));
    require(!DRIVER(cuCtxPopCurrent_v2, void **)(&context));
    require(!DRIVER(cuDevicePrimaryCtxRelease_v2, int)(0));
    scene_close(&g.scene);
    assert_all_returned();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_capture_of_the_hosts_survives_runs_on_another_thread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
