/* runnel, running into a reused fetch tensor. */
#include <stdio.h>

#include "bench/engines/engine.h"
#include "runnel.h"

#define AS_CODE(numpy, bytes, runnel, tensorflow, onnx) RN_##runnel,
static const int dtypes[] = {BENCH_DTYPES(AS_CODE)};

static rn_session *session;
static rn_feed feeds[MAX_FEEDS];
static rn_fetch fetches[MAX_FETCHES];
static size_t feed_count, fetch_count;

static void check(rn_status status) {
    if (status)
        fail(rn_error_message());
}

void engine_open(const job *work) {
    char threads[16];
    snprintf(threads, sizeof threads, "%d", work->threads);
    rn_graph *graph;
    rn_options *options;
    check(rn_graph_load(work->model, &graph));
    check(rn_options_create(&options));
    check(rn_options_set(options, "threads", threads));
    check(rn_options_set(options, "disable", "cuda")); /* the peers are CPU builds */
    check(rn_session_create(graph, options, &session));
    rn_options_free(options);
    rn_graph_free(graph);

    for (; feed_count < work->feed_count; feed_count++) {
        const feed *input = &work->feeds[feed_count];
        rn_tensor *tensor;
        check(rn_tensor_wrap((rn_dtype)dtypes[input->dtype], input->rank, input->dims, input->data,
                             &tensor));
        feeds[feed_count] = (rn_feed){input->name, tensor};
    }
    for (; fetch_count < work->fetch_count; fetch_count++)
        fetches[fetch_count].name = work->fetches[fetch_count];
}

void engine_run(void) {
    check(rn_session_run(session, feeds, feed_count, fetches, fetch_count));
}

answer engine_answer(size_t index) {
    const rn_tensor *tensor = fetches[index].tensor;
    rn_dtype dtype = rn_tensor_dtype(tensor);
    return (answer){find_dtype(dtypes, (int)dtype), rn_tensor_data(tensor),
                    rn_tensor_count(tensor) * rn_dtype_size(dtype)};
}

const char *engine_version(void) {
    return rn_version();
}
