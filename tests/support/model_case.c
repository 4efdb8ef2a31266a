/* Models with recorded feeds and results, run and compared. */
#include "tests/support/model_case.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "graph/graph.h"
#include "tensor/dtype.h"
#include "tensor/files/header.h"
#include "tensor/tensor.h"
#include "tests/support/session.h"

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static rn_names paths_in(rn_arena *arena, const char *folder) {
    rn_names listed = {0};
    assert_ok(rn_folder_names(arena, folder, &listed));
    rn_names paths = {RN_NEW(arena, const char *, listed.count), listed.count, listed.count};
    require(paths.items);
    for (size_t i = 0; i < listed.count; i++)
        paths.items[i] = rn_path_join(arena, folder, listed.items[i]);
    rn_free(listed.items);
    qsort(paths.items, paths.count, sizeof *paths.items, compare_names);
    return paths;
}

rn_names shared_cases(rn_arena *arena, const char *kind) {
    const char *shared = getenv("RUNNEL_SHARED");
    if (!shared || !*shared)
        skip_because("the public models need RUNNEL_SHARED");
    rn_names cases = paths_in(arena, rn_arena_printf(arena, "%s/cases/%s", shared, kind));
    require(cases.count);
    return cases;
}

/* The names that case.json lists under `key`, each with the tensor in its file. */
static size_t read_tensors(rn_arena *arena, const char *folder, const char *json, const char *key,
                           const char *stem, rn_fetch *out) {
    const char *at = strstr(json, key);
    require(at);
    rn_header list = {(const uint8_t *)json, (const uint8_t *)at + strlen(key),
                      (const uint8_t *)json + strlen(json)};
    assert_ok(rn_header_expect(&list, "["));
    size_t count = 0;
    for (; !rn_header_accept(&list, "]"); count++) {
        require(count < MOST_CASE_TENSORS && (!count || rn_header_accept(&list, ",")));
        assert_ok(rn_header_json_string(&list, arena, &out[count].name));
        const char *path = rn_arena_printf(arena, "%s/%s_%zu.npy", folder, stem, count);
        assert_ok(rn_tensor_load(path, NULL, &out[count].tensor));
    }
    return count;
}

/* The string that case.json has under `key`, or a list of them with commas between; or NULL. */
static const char *read_setting(rn_arena *arena, const char *json, const char *key) {
    const char *at = strstr(json, key), *joined = NULL, *item = NULL;
    if (!at)
        return NULL;
    rn_header list = {(const uint8_t *)json, (const uint8_t *)at + strlen(key),
                      (const uint8_t *)json + strlen(json)};
    bool is_list = rn_header_accept(&list, "[");
    do {
        assert_ok(rn_header_json_string(&list, arena, &item));
        joined = joined ? rn_arena_printf(arena, "%s,%s", joined, item) : item;
    } while (is_list && rn_header_accept(&list, ","));
    return joined;
}

void model_case_read(const char *folder, model_case *out) {
    *out = (model_case){0};
    rn_arena *arena = &out->arena;
    rn_names files = paths_in(arena, folder);
    for (size_t i = 0; i < files.count; i++)
        if (rn_name_matches(files.items[i], "*.pb") || rn_name_matches(files.items[i], "*.onnx") ||
            !strcmp(rn_path_file_name(files.items[i]), "model"))
            out->path = files.items[i];
    require(out->path);
    rn_blob *blob = NULL;
    assert_ok(rn_blob_read(rn_path_join(arena, folder, "case.json"), &blob));
    const char *json = rn_arena_printf(arena, "%.*s", (int)blob->size, (const char *)blob->bytes);
    rn_blob_release(blob);
    rn_fetch fed[MOST_CASE_TENSORS];
    out->feed_count = read_tensors(arena, folder, json, "\"feeds\":", "feed", fed);
    for (size_t i = 0; i < out->feed_count; i++)
        out->feeds[i] = (rn_feed){fed[i].name, fed[i].tensor};
    out->fetch_count = read_tensors(arena, folder, json, "\"fetches\":", "fetch", out->expected);
    require(out->fetch_count);
    out->signature = read_setting(arena, json, "\"signature\":");
    out->tags = read_setting(arena, json, "\"tags\":");
    const char *runs = strstr(json, "\"runs\":");
    out->runs = runs ? (int)strtol(strchr(runs, ':') + 1, NULL, 10) : out->signature != NULL;
}

rn_status model_case_load(const model_case *c, rn_graph **out) {
    const rn_setting settings[] = {{"signature", c->signature}, {"tags", c->tags}};
    return rn_graph_load_with(c->path, settings, RN_COUNT(settings), out);
}

void model_case_release(model_case *c) {
    for (size_t i = 0; i < c->feed_count; i++)
        rn_tensor_free((rn_tensor *)c->feeds[i].tensor);
    for (size_t i = 0; i < c->fetch_count; i++)
        rn_tensor_free(c->expected[i].tensor);
    rn_arena_release(&c->arena);
}

static double absolute_tolerance(const rn_tensor *expected) {
    double largest = 1;
    for (size_t i = 0; i < rn_tensor_count(expected); i++) {
        double size = fabs(rn_scalar_load(expected->dtype, expected->data, (int64_t)i).f);
        if (isfinite(size))
            largest = fmax(largest, size);
    }
    return largest * (rn_dtype_in(expected->dtype, RN_HALVES) ? 1e-2 : 1e-4);
}

static bool is_close(double got, double expected, double tolerance) {
    if (!isfinite(expected))
        return isnan(expected) ? isnan(got) : got == expected;
    return fabs(got - expected) <= tolerance + 1e-3 * fabs(expected);
}

rn_status compare_with_expected(const rn_tensor *got, const rn_tensor *expected) {
    rn_dtype dtype = expected->dtype;
    if (!rn_tensor_has_type(got, dtype, &expected->shape))
        return rn_fail(RN_INTERNAL, "it is %s, not %s",
                       rn_type_label(got->dtype, &got->shape, NULL).text,
                       rn_type_label(dtype, &expected->shape, NULL).text);
    bool is_float = rn_dtype_in(dtype, RN_FLOATS);
    double tolerance = is_float ? absolute_tolerance(expected) : 0;
    for (size_t i = 0; i < rn_tensor_count(expected); i++) {
        rn_scalar a = rn_scalar_load(dtype, got->data, (int64_t)i);
        rn_scalar b = rn_scalar_load(dtype, expected->data, (int64_t)i);
        if (is_float ? !is_close(a.f, b.f, tolerance) : a.u != b.u)
            return rn_fail(RN_INTERNAL, "element %zu is %s, not %s", i,
                           rn_scalar_label(a, dtype).text, rn_scalar_label(b, dtype).text);
    }
    return RN_OK;
}

static rn_status run_and_compare(const model_case *c, rn_session *session, rn_fetch *fetches) {
    RN_TRY(rn_session_run(session, c->feeds, c->feed_count, fetches, c->fetch_count));
    for (size_t i = 0; i < c->fetch_count; i++) {
        rn_status status = compare_with_expected(fetches[i].tensor, c->expected[i].tensor);
        RN_TRY(rn_annotate(status, "'%s'", fetches[i].name));
    }
    return RN_OK;
}

rn_status model_case_run(const model_case *c, const rn_graph *graph, const char *settings) {
    rn_fetch fetches[MOST_CASE_TENSORS] = {{0}};
    for (size_t i = 0; i < c->fetch_count; i++)
        fetches[i].name = c->expected[i].name;
    rn_session *session = session_of(graph, settings);
    /* On a GPU, the second run captures a graph, and the third only replays it. */
    int runs = strstr(settings, "disable=cuda") ? 2 : 3;
    rn_status status = RN_OK;
    if (c->runs && rn_graph_count(graph, RN_VARIABLES)) {
        for (int run = 1; !status && run < c->runs; run++)
            status = rn_session_run(session, c->feeds, c->feed_count, fetches, c->fetch_count);
        runs = 1;
    }
    for (int run = 0; !status && run < runs; run++)
        status = run_and_compare(c, session, fetches);
    for (size_t i = 0; i < c->fetch_count; i++)
        rn_tensor_free(fetches[i].tensor);
    rn_session_free(session);
    return status;
}

rn_status model_case_check(const model_case *c, const char *settings) {
    rn_graph *graph = NULL;
    RN_TRY(model_case_load(c, &graph));
    rn_status status = model_case_run(c, graph, settings);
    rn_graph_free(graph);
    return status;
}

static rn_tensor *carried(rn_session *session, const char *kind, const char *name) {
    rn_label whole = rn_label_printf("%s:%s", kind, name);
    rn_fetch fetch = {whole.text, NULL};
    assert_ok(rn_session_run(session, NULL, 0, &fetch, 1));
    return fetch.tensor;
}

void read_carried_case(const rn_graph *graph, model_case *c) {
    require(RN_MAX(graph->inputs.count, graph->outputs.count) <= MOST_CASE_TENSORS);
    rn_session *session = session_of(graph, "threads=1 disable=cuda");
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const char *name = graph->inputs.items[i]->name;
        c->feeds[c->feed_count++] = (rn_feed){name, carried(session, "feed", name)};
    }
    for (size_t i = 0; i < graph->outputs.count; i++) {
        const char *name = graph->outputs.items[i]->name;
        c->expected[c->fetch_count++] = (rn_fetch){name, carried(session, "expected", name)};
    }
    rn_session_free(session);
}
