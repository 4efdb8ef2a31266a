/* A model replayed as a CUDA graph, beside the same model with gpu_replay=false. */
#include <stdio.h>
#include <string.h>

#include "bench/gpu/measure.h"

/* Enough runs for a plain launch, two captures and several replays of each graph. */
enum { CHECKED_RUNS = 8, MAX_TENSORS = 4 };

typedef struct model_run {
    rn_graph *graph; /* it owns the names */
    rn_session *session;
    rn_feed feeds[MAX_TENSORS];
    rn_fetch fetches[MAX_TENSORS];
    size_t feed_count, fetch_count;
} model_run;

static void run_model(void *context) {
    model_run *work = context;
    must(rn_session_run(work->session, work->feeds, work->feed_count, work->fetches,
                        work->fetch_count));
}

/* Bytes are pixels. Other numbers are 0 or 1, which are valid as labels and as indices. */
static rn_tensor *random_feed(const rn_value *input, int batch, uint64_t *seed) {
    int64_t dims[RN_MAX_RANK];
    rn_tensor *bytes, *feed;
    rn_dtype dtype = rn_value_dtype(input);
    for (int axis = 0; axis < rn_value_rank(input); axis++)
        dims[axis] = rn_value_dim(input, axis) == RN_UNKNOWN ? batch : rn_value_dim(input, axis);
    must(rn_tensor_create(RN_U8, rn_value_rank(input), dims, &bytes));
    for (size_t i = 0; i < rn_tensor_count(bytes); i++)
        ((uint8_t *)rn_tensor_data(bytes))[i] = random_byte(seed) & (dtype == RN_U8 ? 255 : 1);
    must(rn_tensor_convert(bytes, dtype, &feed));
    rn_tensor_free(bytes);
    return feed;
}

static void feed_anew(model_run *work, int batch, uint64_t seed) {
    for (size_t i = 0; i < work->feed_count; i++) {
        const rn_value *input = rn_graph_at(work->graph, RN_INPUTS, i);
        rn_tensor_free((rn_tensor *)work->feeds[i].tensor);
        work->feeds[i] = (rn_feed){rn_value_name(input), random_feed(input, batch, &seed)};
    }
}

static size_t count_values(const rn_graph *graph, rn_graph_list list) {
    size_t count = 0;
    while (rn_graph_at(graph, list, count))
        count++;
    if (count > MAX_TENSORS)
        die("the model has more than %d inputs or outputs", MAX_TENSORS);
    return count;
}

static model_run open_model(const char *path, rn_session *(*open)(rn_graph *)) {
    model_run work = {0};
    rn_graph *given_away;
    must(rn_graph_load(path, &work.graph));
    must(rn_graph_load(path, &given_away));
    work.session = open(given_away);
    work.feed_count = count_values(work.graph, RN_INPUTS);
    work.fetch_count = count_values(work.graph, RN_OUTPUTS);
    for (size_t i = 0; i < work.fetch_count; i++)
        work.fetches[i].name = rn_value_name(rn_graph_at(work.graph, RN_OUTPUTS, i));
    return work;
}

static void release(model_run *work) {
    for (size_t i = 0; i < MAX_TENSORS; i++) {
        rn_tensor_free((rn_tensor *)work->feeds[i].tensor);
        rn_tensor_free(work->fetches[i].tensor);
    }
    rn_session_free(work->session);
    rn_graph_free(work->graph);
}

static void require_same_bits(const model_run *replayed, const model_run *plain, int run) {
    for (size_t i = 0; i < replayed->fetch_count; i++) {
        const rn_tensor *got = replayed->fetches[i].tensor, *wanted = plain->fetches[i].tensor;
        size_t bytes = rn_tensor_count(got) * rn_dtype_size(rn_tensor_dtype(got));
        if (memcmp(rn_tensor_data(got), rn_tensor_data(wanted), bytes) != 0)
            die("'%s' differs in run %d from what gpu_replay=false gives",
                replayed->fetches[i].name, run);
    }
}

void measure_replay(const char *model, int batch, double seconds) {
    model_run replayed = open_model(model, strict_session);
    model_run plain = open_model(model, unreplayed_session);
    for (int run = 1; run <= CHECKED_RUNS; run++) {
        feed_anew(&replayed, batch, (uint64_t)run);
        feed_anew(&plain, batch, (uint64_t)run);
        run_model(&replayed);
        run_model(&plain);
        require_same_bits(&replayed, &plain, run);
    }
    contender contenders[] = {{run_model, &replayed, 0}, {run_model, &plain, 0}};
    race(contenders, 2, seconds);
    printf("runnel %.9f\npeer %.9f\npeer_name gpu_replay=false\n", contenders[0].median_seconds,
           contenders[1].median_seconds);
    release(&replayed);
    release(&plain);
}
