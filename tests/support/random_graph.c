/* Seeded random graphs. Their values are small whole numbers in f32, so that the order of a sum
 * cannot matter and any difference is a bug. */
#include "tests/support/random_graph.h"

#include <string.h>

#include "tensor/tensor.h"
#include "tests/support/session.h"

enum { MOST_VALUES = 64, INPUTS = 3, FETCHES = 4, LARGEST = 2000 };

/* A is a recent value, B any value, and D a small number. One that does not load is dropped. */
static const char *const general_forms[] = {
    "A + B",
    "A - B",
    "A + D",
    "maximum(A, B)",
    "relu(A)",
    "-A",
    "abs(A) - A",
    "A * B % 7",
    "where(A > B, A, D)",
    "cast(cast(A, i32) // D, f32)",
    "cast(A > 0, f32) * B",
    "A",
    "transpose(A)",
    "transpose(A, [1, 0, 2])",
    "transpose(A, [0, 2, 1])",
    "A[::-1]",
    "A[1:]",
    "A[..., ::2]",
    "A[:, 1]",
    "A[..., -2::-1]",
    "A[1:] + A[:-1]",
    "A[none]",
    "A[..., none]",
    "reshape(A, [-1])",
    "reshape(A, [D, -1])",
    "reshape(A, [-1, 2, D])",
    "reshape(A, shape(B))",
    "tile(A, [2, 1])",
    "broadcast_to(A, shape(B))",
    "concat([A, B], axis=-1)",
    "stack([A, A])",
    "pad(A, [[1, 0], [0, D]])",
    "reduce_sum(A, axis=-1, keepdims=true)",
    "reduce_max(A, axis=0)",
    "cumsum(A, axis=-1)",
    "A @ transpose(A)",
    "A @ B + B",
    "relu(A @ ones([shape(A)[-1], D]) - D)",
    "matmul(A, A, transpose_a=true) + range(cast(shape(A)[-1], f32))",
    "maximum(conv2d(A[none], ones([2, 2, shape(A)[-1], 2]), 1, 'SAME') + [1, 2], B)",
    "A[constant([-1, 0, -1])]",
    "zeros_like(A) + B",
    "fill([D, 1], 2.0) * A",
    "[1.0, -2, 3] * D",
    "A * reduce_sum(ones_like(B[B > 0]))",
    "top_k(A, 2)[0]",
};

/* For channels-first images, written as importers write them. */
static const char network_prelude[] =
    "def w(dims) { return reshape(cast(range(reduce_prod(dims)) * 7 % 5 - 2, f32), dims) }\n"
    "def last(x) { return transpose(x, [0, 2, 3, 1]) }\n"
    "def first(x) { return transpose(x, [0, 3, 1, 2]) }\n"
    "def each(x) { return w([shape(x)[1], 1, 1]) }\n"
    "def taps(x, size, n) { return transpose(w([n, shape(x)[1], size, size]), [2, 3, 1, 0]) }\n"
    "def conv(x, size, n, stride, padding) {\n"
    "  return first(conv2d(last(x), taps(x, size, n), stride, padding))\n"
    "}\n"
    "def dilated(x, n) {\n"
    "  s = shape(x); p = pad(last(x), [[0, 0], [1, 1 + s[2] % 2], [2, 2 + s[3] % 2], [0, 0]])\n"
    "  blocks = reshape(p, [s[0], -1, 2, shape(p)[2] // 2, 2, s[1]])\n"
    "  phases = reshape(transpose(blocks, [2, 4, 0, 1, 3, 5]), [4 * s[0], -1, shape(p)[2] // 2, "
    "s[1]])\n"
    "  y = conv2d(phases, taps(x, 2, n)); t = shape(y)\n"
    "  back = transpose(reshape(y, [2, 2, s[0], t[1], t[2], n]), [2, 3, 0, 4, 1, 5])\n"
    "  return first(reshape(back, [s[0], 2 * t[1], 2 * t[2], n])[:, :s[2], :s[3]])\n"
    "}\n";

static const char *const network_forms[] = {
    "conv(A, 1, D, 1, 0)",
    "conv(A, 1, 1, 1, 0)",
    "conv(A, D, shape(A)[1], 1, 'SAME') + A",
    "conv(A, 2, D, 2, 'SAME') * w([D, 1, 1]) - 1",
    "relu((conv(A, 2, D, 1, 'SAME') - w([D, 1, 1])) / 0.5 * 3 + w([D, 1, 1]))",
    "conv(pad(A, [[0, 0], [0, 0], [1, 0], [D - 2, 1]]), 3, 2, 1, 0)",
    "conv(pad(A, [[0, 0], [0, 0], [1, 1], [0, 1]], constant_values=D - 2), 2, 2, 2, 'SAME')",
    "conv(A, 3, D, 1, 'SAME')[:, :, D - 2:, :-1]",
    "dilated(A, D)",
    "first(depthwise_conv2d(last(A), w([2, 2, shape(A)[1], 1]), 1, 'SAME')) * each(A)",
    "first(max_pool(last(A), 2, 2, 'SAME'))",
    "first(max_pool(last(pad(A, [[0, 0], [0, 0], [1, 1], [1, 1]])), 3, 2))",
    "relu(A)",
    "A + B",
    "A * each(A)",
    "A - each(A)",
    "A * w(shape(A)[-1:])",
    "maximum(A, reduce_max(B))",
    "concat([A, B], axis=D - 1)",
    "concat([A, -A], axis=D - 2)",
    "reshape(stack([A, -A], axis=D), shape(A) * [1, 1, 2, 1])",
    "pad(A, [[0, 0], [0, 1], [1, 0], [0, D]])",
    "pad(A, [[0, 0], [0, 0], [1, 1], [1, 0]], 'SYMMETRIC')",
    "A[:, 1:]",
    "A[:, :, ::2, ::-1]",
    "tile(A, [1, 1, 2, 1])",
    "reduce_sum(A, [2, 3], true)",
    "A - reduce_max(A, D - 1, true)",
    "reduce_max(A, [1, 2], true) + B",
    "cast(expand_dims(argmax(A, D - 1), 1), f32)",
    "cumsum(A, D - 1)",
    "gather(A, [0, 0, 0], axis=D - 1)",
    "transpose(A, [0, 2, 1, 3])",
    "transpose(A, [2, 1, 0, 3])",
    "last(A)",
    "reshape(transpose(reshape(A, [shape(A)[0], 2, -1, shape(A)[3]]), [0, 2, 1, 3]), shape(A))",
    "reshape(A, [shape(A)[0], shape(A)[1], -1, 1])",
    "A @ transpose(A, [0, 1, 3, 2])",
    "A[..., 1:] @ transpose(B, [0, 1, 3, 2])[:, :, 1:]",
    "(A @ transpose(w([D, shape(A)[3]])) + w([D])) * w([D])",
    "A @ broadcast_to(w([shape(A)[3], D]), [shape(A)[1], shape(A)[3], D]) * 2",
    "first(last(A) @ w([shape(A)[1], D]))",
    "w([D, shape(A)[2]]) @ A",
    "(w([D, shape(A)[1]]) @ reshape(A, [shape(A)[0], shape(A)[1], -1]))[..., none]",
};

enum { SHAPES = 6 };

struct graph_kind {
    const char *prelude;
    const char *const *forms;
    int form_count;
    rn_shape input_shapes[SHAPES];
};

const graph_kind general_graphs = {
    "",
    general_forms,
    RN_COUNT(general_forms),
    {{2, {4, 6}}, {2, {6, 6}}, {3, {2, 3, 4}}, {3, {3, 4, 6}}, {1, {6}}, {2, {4, 1}}}};
const graph_kind imported_networks = {network_prelude,
                                      network_forms,
                                      RN_COUNT(network_forms),
                                      {{4, {1, 2, 4, 6}},
                                       {4, {2, 3, 5, 4}},
                                       {4, {2, 2, 4, 6}},
                                       {4, {3, 1, 4, 4}},
                                       {4, {1, 4, 1, 7}},
                                       {4, {2, 4, 6, 1}}}};

typedef struct generator {
    const graph_kind *kind;
    uint64_t random;
    int count;
    rn_text source;
} generator;

static rn_label fill_in(generator *g, const char *form) {
    int recent = g->count - 1 - (int)random_between(&g->random, 0, 1);
    int any = (int)random_between(&g->random, 0, g->count - 1);
    int number = (int)random_between(&g->random, 2, 4);
    rn_label text = {""};
    for (const char *c = form; *c; c++) {
        bool stands_alone = c[1] < 'A' || c[1] > 'Z';
        if (stands_alone && (*c == 'A' || *c == 'B'))
            rn_label_append(&text, "v%d", *c == 'A' ? recent : any);
        else if (stands_alone && *c == 'D')
            rn_label_append(&text, "%d", number);
        else
            rn_label_append(&text, "%c", *c);
    }
    return text;
}

static bool newest_value_is_usable(const generator *g) {
    rn_graph *graph;
    const rn_value *value;
    if (rn_graph_parse(rn_text_chars(&g->source), &graph))
        return false;
    assert_ok(rn_graph_find(graph, rn_label_printf("v%d", g->count).text, &value));
    int64_t count = rn_value_rank(value) < 0 ? -1 : 1;
    for (int axis = 0; count > 0 && axis < rn_value_rank(value); axis++)
        count *= rn_value_dim(value, axis);
    rn_graph_free(graph);
    return count > 0 && count <= LARGEST;
}

static void add_statement(generator *g, int gpu_count) {
    const char *form = g->kind->forms[random_between(&g->random, 0, g->kind->form_count - 1)];
    bool grows = strpbrk(form, "@*") || strstr(form, "sum") || strstr(form, "mul") ||
                 strstr(form, "conv") || strstr(form, "dilated");
    int64_t place = random_between(&g->random, -2, gpu_count - 1);
    rn_label device = place >= 0 ? rn_label_printf("/GPU:%d", (int)place)
                                 : rn_label_printf(gpu_count && place == -1 ? "/CPU:0" : "/");
    size_t length = g->source.length;
    rn_text_printf(&g->source, "with device('%s') { v%d = (%s)%s }\n", device.text, g->count,
                   fill_in(g, form).text, grows ? " % 5" : "");
    if (newest_value_is_usable(g))
        g->count++;
    else
        g->source.chars[g->source.length = length] = '\0';
}

static rn_tensor *add_input(generator *g) {
    const rn_shape *shape = &g->kind->input_shapes[random_between(&g->random, 0, SHAPES - 1)];
    rn_text_printf(&g->source, "input v%d: %s\n", g->count++,
                   rn_type_label(RN_F32, shape, NULL).text);
    rn_tensor *tensor;
    assert_ok(rn_tensor_alloc(RN_F32, shape, &tensor));
    for (size_t i = 0; i < rn_tensor_count(tensor); i++)
        ((float *)tensor->data)[i] = (float)random_between(&g->random, -4, 4);
    return tensor;
}

static bool are_equal(const rn_tensor *a, const rn_tensor *b) {
    for (size_t i = 0; rn_shape_equal(&a->shape, &b->shape) && i < rn_tensor_count(a); i++)
        if (((float *)a->data)[i] != ((float *)b->data)[i])
            return false;
    return rn_shape_equal(&a->shape, &b->shape);
}

static void run_twice(const generator *g, const char *settings, graph_change *change,
                      const rn_feed *feeds, rn_fetch *fetches) {
    rn_graph *graph, *changed = NULL;
    assert_ok(rn_graph_parse(g->source.chars, &graph));
    if (change && change(graph, &changed))
        fail_test("%s\nin\n%s", rn_error_message(), g->source.chars);
    rn_session *session = session_of(change ? changed : graph, settings);
    rn_graph_free(changed);
    rn_graph_free(graph);
    for (int i = 0; i < 2; i++)
        if (rn_session_run(session, feeds, INPUTS, fetches, FETCHES))
            fail_test("%s\nin\n%s", rn_error_message(), g->source.chars);
    rn_session_free(session);
}

void check_random_graph(const graph_kind *kind, uint64_t seed, int length, int gpu_count,
                        const char *settings) {
    check_changed_random_graph(kind, seed, length, gpu_count, settings, NULL);
}

void check_changed_random_graph(const graph_kind *kind, uint64_t seed, int length, int gpu_count,
                                const char *settings, graph_change *change) {
    static const char *const input_names[INPUTS] = {"v0", "v1", "v2"};
    generator g = {.kind = kind, .random = seed};
    rn_text_printf(&g.source, "%s", kind->prelude);
    rn_feed feeds[INPUTS];
    rn_fetch wanted[FETCHES], got[FETCHES];
    rn_label names[FETCHES];
    require(length <= MOST_VALUES);
    for (int i = 0; i < INPUTS; i++)
        feeds[i] = (rn_feed){input_names[i], add_input(&g)};
    for (int tries = 0; g.count < length && tries < 4 * length; tries++)
        add_statement(&g, gpu_count);
    for (int i = 0; i < FETCHES; i++) {
        names[i] = rn_label_printf("v%d", i < 2 ? g.count - 1 - i
                                                : (int)random_between(&g.random, 0, g.count - 1));
        wanted[i] = got[i] = (rn_fetch){names[i].text, NULL};
    }
    run_twice(&g, "optimize=false cpu_kernels=reference disable=cuda log=off", NULL, feeds, wanted);
    run_twice(&g, settings, change, feeds, got);
    for (int i = 0; i < FETCHES; i++) {
        if (!are_equal(wanted[i].tensor, got[i].tensor))
            fail_test("seed %d: %s differs in\n%s", (int)seed, names[i].text, g.source.chars);
        rn_tensor_free(wanted[i].tensor);
        rn_tensor_free(got[i].tensor);
    }
    for (int i = 0; i < INPUTS; i++)
        rn_tensor_free((rn_tensor *)feeds[i].tensor);
    rn_text_release(&g.source);
}
