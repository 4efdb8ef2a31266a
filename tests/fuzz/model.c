/* The fuzz target for models: whatever loads is planned, run on made-up feeds and converted. */
#include <stdlib.h>
#include <time.h>

#include "base/platform/thread.h"
#include "formats/export/export.h"
#include "tensor/dtype.h"
#include "tensor/tensor.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/whole_clone.h"

enum { MOST_NAMES = 16, LARGEST_FEED = 4096, LARGE_GRAPH = 128, TICK_NANOSECONDS = 20000000 };

/* A loop may be endless and still be valid, so a second thread cancels runs that last. */
static struct {
    rn_mutex mutex;
    rn_thread thread;
    rn_session *session;
    int ticks;
} watch = {.mutex = RN_MUTEX_INIT};

static void keep_watch(void *unused) {
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK_NANOSECONDS}, NULL);
        rn_mutex_lock(&watch.mutex);
        if (watch.session && watch.ticks++)
            rn_session_cancel(watch.session);
        rn_mutex_unlock(&watch.mutex);
    }
}

static void set_watch(rn_session *session) {
    if (!watch.thread.run && rn_thread_start(&watch.thread, keep_watch, NULL))
        abort();
    rn_mutex_lock(&watch.mutex);
    watch.session = session;
    watch.ticks = 0;
    rn_mutex_unlock(&watch.mutex);
}

/* NULL for an input that is too large to be worth feeding. */
static rn_tensor *made_up_feed(const rn_value *input, int64_t unknown_size) {
    int64_t dims[RN_MAX_RANK] = {unknown_size, unknown_size};
    int rank = rn_value_rank(input) == RN_UNKNOWN ? 2 : rn_value_rank(input);
    double count = 1;
    for (int axis = 0; axis < rn_value_rank(input); axis++) {
        int64_t dim = rn_value_dim(input, axis);
        dims[axis] = dim == RN_UNKNOWN ? unknown_size : dim;
        count *= (double)dims[axis];
    }
    rn_tensor *tensor = NULL;
    if (count > LARGEST_FEED || rn_tensor_create(rn_value_dtype(input), rank, dims, &tensor))
        return NULL;
    for (int64_t i = 0; i < (int64_t)rn_tensor_count(tensor); i++)
        rn_scalar_store(tensor->dtype, tensor->data, i,
                        rn_scalar_cast((rn_scalar){.i = (i + 1) % 3}, RN_I64, tensor->dtype));
    return tensor;
}

static void plan_and_run(const rn_graph *graph, rn_session *session, int64_t unknown_size) {
    rn_feed feeds[MOST_NAMES] = {{0}};
    rn_fetch fetches[MOST_NAMES] = {{0}};
    size_t feed_count = 0, fetch_count = RN_MIN(rn_graph_count(graph, RN_OUTPUTS), MOST_NAMES);
    for (size_t i = 0; i < RN_MIN(rn_graph_count(graph, RN_INPUTS), MOST_NAMES); i++) {
        const rn_value *input = rn_graph_at(graph, RN_INPUTS, i);
        feeds[feed_count] = (rn_feed){rn_value_name(input), made_up_feed(input, unknown_size)};
        feed_count += feeds[feed_count].tensor != NULL;
    }
    for (size_t i = 0; i < fetch_count; i++)
        fetches[i].name = rn_value_name(rn_graph_at(graph, RN_OUTPUTS, i));
    rn_report *report = NULL;
    if (!fuzz_check(rn_session_run(session, feeds, feed_count, fetches, fetch_count)))
        fuzz_check(rn_session_profile(session, feeds, feed_count, fetches, fetch_count, &report));
    rn_report_free(report);
    for (size_t i = 0; i < feed_count; i++)
        rn_tensor_free((rn_tensor *)feeds[i].tensor);
    for (size_t i = 0; i < fetch_count; i++)
        rn_tensor_free(fetches[i].tensor);
}

/* The input's size picks one of these, so that each is met. Disabling CUDA would turn the simulated
 * GPUs off too. */
static const rn_setting variations[][2] = {
    {{"optimize", "true"}, {"disable", "cuda,openblas"}},
    {{"constant_folding", "false"}, {"disable", "cuda,openblas"}},
    {{"optimize", "false"}, {"disable", "cuda,openblas"}},
    {{"sim_gpus", "2"}, {"disable", "openblas"}}};

static const rn_setting settings[] = {{"threads", "1"},
                                      {"log", "off"},
                                      {"memory_limit", "1M"},
                                      {"gpu_memory_limit", "1M"},
                                      {"seed", "1"}};

static void set_all(rn_options *options, const rn_setting *list, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (rn_options_set(options, list[i].key, list[i].value))
            abort();
}

static rn_session *open_session(const rn_graph *graph, size_t variation) {
    rn_options *options = NULL;
    rn_session *session = NULL;
    if (rn_options_create(&options))
        abort();
    set_all(options, settings, RN_COUNT(settings));
    set_all(options, variations[variation % RN_COUNT(variations)], RN_COUNT(*variations));
    fuzz_check(rn_session_create(graph, options, &session));
    rn_options_free(options);
    return session;
}

/* Does all that rn_graph_save does, but for writing the files. */
static void copy_and_export(const rn_graph *graph) {
    rn_graph *copy = NULL;
    fuzz_check(clone_graph(graph, &copy));
    rn_graph_free(copy);
    if (fuzz_check(rn_graph_cut(graph, NULL, 0, NULL, 0, &copy)))
        return;
    rn_export e;
    rn_status status = rn_export_start(&e, copy);
    e.weights_file = "weights";
    if (!status)
        status = rn_export_outline(&e);
    if (!status)
        status = rn_export_write(&e);
    fuzz_check(status);
    rn_export_release(&e);
    rn_graph_free(copy);
}

void fuzz_model_at(const char *path, size_t variation) {
    rn_graph *graph = NULL;
    if (fuzz_check(rn_graph_load(path, &graph)))
        return;
    rn_session *session = open_session(graph, variation);
    set_watch(session);
    /* A large program is cut again once it has met a few shapes. */
    size_t shapes = rn_graph_count(graph, RN_NODES) >= LARGE_GRAPH ? 5 : 1;
    for (size_t i = 0; session && i < shapes; i++)
        plan_and_run(graph, session, (int64_t)(variation % 5 + i));
    set_watch(NULL);
    rn_session_free(session);
    copy_and_export(graph);
    rn_graph_free(graph);
}

void fuzz_model(rn_bytes input) {
    fuzz_model_at(fuzz_file(input), input.size);
}
