/* A session with its feeds, fetches and log. */
#include "tests/gpu/scene.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char every_library[] =
    "input x: f32[n, 4, 4, 3]\n"
    "input wanted_rows: i32[3]\n"
    "def ramp(count) { return cast(range(count), f32) / count - 0.4 }\n"
    "with device('/GPU:0') {\n"
    "  features = conv2d(x, reshape(ramp(144), [4, 4, 3, 3]), strides=1, padding='SAME')\n"
    "  pooled = max_pool(features, ksize=2, strides=2, padding='VALID')\n"
    "  scores = reshape(pooled, [-1, 4]) @ reshape(ramp(20), [4, 5])\n"
    "  noise = random_normal([5], seed=7)\n"
    "  picked = gather(scores, wanted_rows)\n"
    "  result = tanh(picked + noise)\n"
    "}\n"
    "output result\n";

/* ---- Opening and closing ---- */

static void keep_warning(void *context, rn_log_level level, const char *line) {
    scene *s = context;
    size_t used = strlen(s->warnings);
    if (level >= RN_LOG_WARNING)
        snprintf(s->warnings + used, sizeof s->warnings - used, "%s\n", line);
}

static void open_session(scene *s, const rn_graph *graph, const char *settings) {
    rn_options *options;
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set_log_callback(options, keep_warning, s));
    assert_ok(rn_options_set(options, "threads", "1"));
    assert_ok(rn_options_set(options, "blas", "builtin"));
    char key[64], value[1024];
    for (int length; sscanf(settings, " %63[^=]=%1023s%n", key, value, &length) == 2;) {
        assert_ok(rn_options_set(options, key, value));
        settings += length;
    }
    assert_ok(rn_session_create(graph, options, &s->session));
    rn_options_free(options);
}

static rn_tensor *seeded_tensor(rn_dtype dtype, int rank, const int64_t *dims, uint64_t seed) {
    rn_tensor *wide, *tensor;
    assert_ok(rn_tensor_create(RN_F64, rank, dims, &wide));
    double *values = rn_tensor_data(wide);
    bool is_float = rn_dtype_name(dtype)[0] == 'f';
    for (size_t i = 0; i < rn_tensor_count(wide); i++)
        values[i] = is_float ? random_real(&seed, -1, 1) : (double)random_between(&seed, 0, 1);
    assert_ok(rn_tensor_convert(wide, dtype, &tensor));
    rn_tensor_free(wide);
    return tensor;
}

static const char *keep_name(scene *s, const rn_value *value) {
    require(s->feed_count < MOST_TENSORS && s->fetch_count < MOST_TENSORS);
    char *name = s->names[s->feed_count + s->fetch_count];
    snprintf(name, sizeof s->names[0], "%s", rn_value_name(value));
    return name;
}

static void open_graph(scene *s, rn_graph *graph, const char *options, int64_t rows) {
    *s = (scene){0};
    open_session(s, graph, options);
    for (const rn_value *input; (input = rn_graph_at(graph, RN_INPUTS, s->feed_count));) {
        int64_t dims[RN_MAX_RANK];
        for (int axis = 0; axis < rn_value_rank(input); axis++)
            dims[axis] = rn_value_dim(input, axis) == RN_UNKNOWN ? rows : rn_value_dim(input, axis);
        s->feeds[s->feed_count] = (rn_feed){
            keep_name(s, input),
            seeded_tensor(rn_value_dtype(input), rn_value_rank(input), dims, s->feed_count + 1)};
        s->feed_count++;
    }
    for (const rn_value *output; (output = rn_graph_at(graph, RN_OUTPUTS, s->fetch_count));) {
        s->fetches[s->fetch_count].name = keep_name(s, output);
        s->fetch_count++;
    }
    rn_graph_free(graph);
}

void scene_open(scene *s, const char *source, const char *options, int64_t rows) {
    rn_graph *graph;
    assert_ok(rn_graph_parse(source, &graph));
    open_graph(s, graph, options, rows);
}

void scene_load(scene *s, const char *path, const char *options, int64_t rows) {
    rn_graph *graph;
    assert_ok(rn_graph_load(path, &graph));
    open_graph(s, graph, options, rows);
}

void scene_feed_anew(scene *s, int64_t rows, uint64_t seed) {
    for (size_t i = 0; i < s->feed_count; i++) {
        rn_tensor *old = (rn_tensor *)s->feeds[i].tensor;
        int64_t dims[RN_MAX_RANK];
        for (int axis = 0; axis < rn_tensor_rank(old); axis++)
            dims[axis] = axis == 0 && rows ? rows : rn_tensor_dims(old)[axis];
        s->feeds[i].tensor =
            seeded_tensor(rn_tensor_dtype(old), rn_tensor_rank(old), dims, MOST_TENSORS * seed + i);
        rn_tensor_free(old);
    }
}

rn_status scene_run(scene *s) {
    return rn_session_run(s->session, s->feeds, s->feed_count, s->fetches, s->fetch_count);
}

void scene_close(scene *s) {
    for (size_t i = 0; i < s->feed_count; i++)
        rn_tensor_free((rn_tensor *)s->feeds[i].tensor);
    for (size_t i = 0; i < s->fetch_count; i++)
        rn_tensor_free(s->fetches[i].tensor);
    rn_session_free(s->session);
}

/* ---- Judging ---- */

bool tensor_is_close(const rn_tensor *got, const float *wanted) {
    const float *values = rn_tensor_data(got);
    float largest = 0;
    for (size_t i = 0; i < rn_tensor_count(got); i++)
        largest = fmaxf(largest, fabsf(wanted[i]));
    for (size_t i = 0; i < rn_tensor_count(got); i++)
        if (!(fabsf(values[i] - wanted[i]) <= 1e-4F * largest))
            return false;
    return largest > 0;
}

bool scenes_agree(const scene *s, const scene *wanted) {
    for (size_t i = 0; i < s->fetch_count; i++) {
        const rn_tensor *got = s->fetches[i].tensor, *right = wanted->fetches[i].tensor;
        if (rn_tensor_dtype(got) != RN_F32 || rn_tensor_count(got) != rn_tensor_count(right) ||
            !tensor_is_close(got, rn_tensor_data(right)))
            return false;
    }
    return s->fetch_count > 0;
}

bool scenes_are_identical(const scene *s, const scene *wanted) {
    for (size_t i = 0; i < s->fetch_count; i++) {
        const rn_tensor *got = s->fetches[i].tensor, *right = wanted->fetches[i].tensor;
        size_t bytes = rn_tensor_count(got) * rn_dtype_size(rn_tensor_dtype(got));
        if (rn_tensor_count(got) != rn_tensor_count(right) ||
            memcmp(rn_tensor_data(got), rn_tensor_data(right), bytes) != 0)
            return false;
    }
    return s->fetch_count > 0;
}

void assert_runs_as_on_cpu(scene *s, const char *source, int64_t rows) {
    scene cpu;
    scene_open(&cpu, source, "disable=cuda", rows);
    assert_ok(scene_run(&cpu));
    assert_ok(scene_run(s));
    require(scenes_agree(s, &cpu));
    scene_close(&cpu);
}

void assert_placed(scene *s, const char *name_or_op, const char *device) {
    rn_report *report;
    assert_ok(rn_session_explain(s->session, s->feeds, s->feed_count, s->fetches, s->fetch_count,
                                 &report));
    size_t found = 0;
    const rn_placement_info *node;
    for (size_t i = 0; (node = rn_report_placement(report, i)); i++) {
        if (strcmp(node->name, name_or_op) != 0 && strcmp(node->op, name_or_op) != 0)
            continue;
        if (strcmp(node->device, device) != 0)
            fail_test("%s is on %s, not %s: %s", node->name, node->device, device, node->reason);
        found++;
    }
    rn_report_free(report);
    if (!found)
        fail_test("no node is called %s, or is of that op", name_or_op);
}

void assert_all_returned(void) {
    assert_int_equal(doubles_count().live_bytes, 0);
    assert_int_equal(doubles_count().live_objects, 0);
}
