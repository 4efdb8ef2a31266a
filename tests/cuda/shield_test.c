/* The real NVRTC leaves the process's signal handlers, stack limit and locale alone, also while it
 * compiles. Only a process's first compilation takes the signals, so this is a program by itself.
 */
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "devices/cuda/codegen/compiler.h"
#include "devices/cuda/loader/loader.h"
#include "tests/support/check.h"

static const int signals[] = {SIGINT, SIGTERM, SIGXFSZ};
static const int flags = SA_SIGINFO | SA_ONSTACK;
static const rn_device_config config = {.logger = {.level = RN_LOG_OFF}};
static rn_cuda_loader loader = {.config = &config};
static struct rlimit stack;
static atomic_int handled, sent, changes;
static atomic_bool is_done;

static void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    handled += info->si_signo == number;
}

static void look_and_signal(void) {
    struct rlimit limit;
    changes += getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur != stack.rlim_cur;
    for (size_t i = 0; i < RN_COUNT(signals); i++) {
        struct sigaction now;
        sigaction(signals[i], NULL, &now);
        bool is_ours = now.sa_sigaction == on_signal && (now.sa_flags & flags) == flags;
        changes += !is_ours;
        sent += is_ours && raise(signals[i]) == 0;
    }
}

static void *watch(void *unused) {
    while (!is_done) {
        look_and_signal();
        usleep(200);
    }
    return unused;
}

static void need_nvrtc(void) {
    if (!rn_cuda_loader_open(&loader, RN_NVRTC))
        skip_because(loader.libraries[RN_NVRTC].info.reason);
}

static void the_process_stays_as_it_was(void **state) {
    (void)state;
    need_nvrtc();
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = flags};
    for (size_t i = 0; i < RN_COUNT(signals); i++)
        require(!sigaction(signals[i], &action, NULL));
    require(!getrlimit(RLIMIT_STACK, &stack));
    locale_t locale = uselocale((locale_t)0);
    pthread_t watcher;
    require(!pthread_create(&watcher, NULL, watch, NULL));
    rn_status status = rn_cuda_compiler_check(&loader.api);
    is_done = true;
    require(!pthread_join(watcher, NULL));
    assert_ok(status);
    look_and_signal();
    assert_int_equal(changes, 0);
    assert_int_equal(handled, sent);
    assert_ptr_equal(uselocale((locale_t)0), locale);
}

#define KERNEL(body) "extern \"C\" __global__ void k(float *x) { " body " }"

static void threads_compile_what_one_would(void **state) {
    (void)state;
    need_nvrtc();
    rn_cuda_target target;
    assert_ok(rn_cuda_choose_target(&loader.api, 80, &target));
    rn_cuda_compilation items[] = {{.source = KERNEL("*x += 1;")},
                                   {.source = KERNEL("*x *= 2;")},
                                   {.source = KERNEL("*x = sinf(*x);")}};
    assert_ok(rn_cuda_compile_all(&loader.api, target, 3, items, RN_COUNT(items)));
    for (size_t i = 0; i < RN_COUNT(items); i++) {
        rn_cuda_image alone;
        assert_ok(rn_cuda_compile(&loader.api, items[i].source, target, &alone));
        assert_int_equal(items[i].image.size, alone.size);
        assert_memory_equal(items[i].image.bytes, alone.bytes, alone.size);
        rn_free(alone.bytes);
        rn_free(items[i].image.bytes);
        items[i].image.bytes = NULL;
    }
    items[1].source = KERNEL("*x = undeclared;");
    assert_fails(rn_cuda_compile_all(&loader.api, target, 3, items, RN_COUNT(items)),
                 RN_DEVICE_ERROR, "undeclared");
    for (size_t i = 0; i < RN_COUNT(items); i++)
        rn_free(items[i].image.bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_process_stays_as_it_was),
                                       cmocka_unit_test(threads_compile_what_one_would)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rn_cuda_loader_release(&loader);
    return failures;
}
