/* What NVIDIA's real compiler makes of the kernels that matter most, with no GPU: how wide their
 * accesses are, and that they have no spills, no f64 and about the registers of the prototype's.
 *
 * Each row is a graph. A simulated GPU plans it, and dumps the source that a real one would
 * compile.
 */
#include <stdio.h>
#include <string.h>

#include "base/platform/file.h"
#include "devices/cuda/loader/loader.h"
#include "tests/cuda/folder.h"
#include "tests/cuda/machine_code.h"
#include "tests/support/check.h"

static const struct card {
    const char *profile;
    int capability;
} cards[] = {{"t4", 75}, {"h100", 90}, {"h100", 120}};

typedef struct row {
    const char *name;
    const char *kernel; /* how the name of its dumped file starts */
    int load_bytes, store_bytes;
    /* Those of the kernel that was proved on an H100, as NVRTC 13.0 compiles it for each card. A
     * kernel that was not prototyped has zeros, and a negative number skips the card. */
    int registers[RN_COUNT(cards)];
    const char *source; /* of a graph whose output is y */
} row;

#define SQUARES(type) "input x: " type "[8192, 8192]; input z: " type "[8192, 8192]\n"
#define ROWS(type)                                                   \
    "input x: " type "[65536, 768]; input z: " type "[65536, 768]\n" \
    "input gain: " type "[768]; input offset: " type "[768]\n"
#define IMAGES "input x: f32[64, 56, 56, 128]\n"
#define RAMP(count, shape) "reshape(range(" count ".0), [" shape "])"
#define POOL "max_pool(x, ksize=2, strides=2, padding='VALID')"
#define HEADS(type) "input q, k, v: " type "[32, 12, 128, 64]\n"
#define ONE_QUERY "t = q[:, :, :1]; y = attention(t, concat([k, t], 2), concat([v, t], 2))"

/* clang-format off */
static const row rows[] = {
    {"bias and relu, f16", "elementwise", 16, 16, {18, 24, 22},
     "input x: f16[8192, 8192]; input b: f16[8192]; y = relu(x + b)"},
    {"five fused ops, f16", "elementwise", 16, 16, {30, 31, 31},
     SQUARES("f16") "y = sigmoid(x) * tanh(z) + relu(x) * z"},
    {"softmax of 128, f16", "normalize", 16, 16, {40, 38, 40},
     "input x: f16[524288, 128]; y = softmax(x)"},
    {"layer norm of 768, f32", "normalize", 16, 16, {64, 60, 60},
     ROWS("f32") "y = layer_norm(x + z, gain, offset)"},
    {"layer norm of 768, f16", "normalize", 16, 16, {50, 48, 48},
     ROWS("f16") "y = layer_norm(x + z, gain, offset)"},
    {"depthwise 3x3, f32", "depthwise", 16, 16, {72, 64, 72},
     IMAGES "input w: f32[3, 3, 128, 1]; input b: f32[128]\n"
     "y = relu6(depthwise_conv2d(relu6(x), w, strides=1, padding='SAME') + b)"},
    {"max pool 2x2", "pooling", 16, 16, {36, 40, 36}, IMAGES "y = " POOL},
    {"max pool's gradient", "pooling-gradient", 16, 16, {0},
     IMAGES "y = gradients(reduce_sum(square(" POOL ")), x)"},
    {"mean, f16", "reduce", 16, 4, {0}, SQUARES("f16") "y = reduce_mean(x)"},
    {"product of rows", "reduce", 16, 4, {0}, SQUARES("f32") "y = reduce_prod(x, axis=1)"},
    {"long softmax", "normalize", 16, 16, {0}, "input x: f32[8, 65536]; y = softmax(x)"},
    {"long cumsum", "scan", 16, 16, {0}, "input x: f32[67108864]; y = cumsum(x)"},
    {"concat, u8", "assemble", 16, 16, {0}, SQUARES("u8") "y = concat([x, z], axis=1)"},
    {"heads transposed, f16", "copy", 16, 16, {0},
     "input x: f16[512, 128, 12, 64]; y = transpose(x, perm=[0, 2, 1, 3])"},
    {"gather", "gather", 16, 16, {0}, "input x: f32[8192, 768]; input i: i64[65536]; y = gather(x, i)"},
    {"segment sum", "sorted-scatter", 16, 16, {0},
     ROWS("f32") "input i: i64[65536]; y = unsorted_segment_sum(x, i, 8192)"},
    {"top 10 of rows", "top-k-by-selection", 4, 4, {0}, SQUARES("f32") "y, i = top_k(x, 10)"},
    {"sort", "radix-sort", 4, 4, {0}, "input x: f32[4194304]; y, i = top_k(x, 4194304)"},
    {"resize", "resample", 16, 16, {0}, IMAGES "y = resize(x, [112, 112], method='bilinear')"},
    {"dropout, f16", "Philox", 16, 16, {0}, SQUARES("f16") "y = dropout(x, 0.1)"},
    {"one row and GELU, f32", "gemv", 16, 4, {64, 52, 44},
     "input x: f32[1, 768]; y = gelu(x @ " RAMP("49152", "768, 64") " + range(64.0))"},
    {"one row of 3072, f16", "gemv", 16, 2, {69, 70, 68},
     "input x: f16[1, 3072]; y = x @ cast(" RAMP("12288", "3072, 4") ", f16)"},
    {"direct 3x3 of 3 channels", "direct-convolution", 16, 16, {86, 80, 74},
     "input x: f32[64, 224, 224, 3]; input w: f32[3, 3, 3, 32]; input b: f32[32]\n"
     "y = relu6(conv2d(x, w, strides=2, padding='SAME') + b)"},
    {"direct 3x3 and pool", "direct-convolution-and-pool", 16, 16, {76, 78, 72},
     "input i: f32[256, 28, 28, 1]; input w: f32[3, 3, 1, 16]; input b: f32[16]\n"
     "x = relu(conv2d(i, w, padding='SAME') + b); y = " POOL},
    {"patches", "convolution-by-patches", 16, 16, {18, 18, 17},
     IMAGES "input w: f32[3, 3, 128, 128]; y = conv2d(x, w, padding='SAME')"},
    {"product of i32", "tiled-matmul", 4, 4, {0}, SQUARES("i32") "y = x @ z"},
    {"attention, f32", "attention-by-tiles", 16, 16, {127, 96, 129},
     HEADS("f32") "y = attention(q, k, v)"},
    /* The prototype did not compile for sm_75, which is held to its count for sm_90. */
    {"attention, f16", "attention-on-tensor-cores", 16, 4, {170, 170, 174},
     HEADS("f16") "input m: f16[32, 1, 1, 128]; y = attention(q, k, v, m)"},
    {"attention, bf16", "attention-on-tensor-cores", 16, 4, {-1, 170, 174},
     HEADS("bf16") "y = attention(q, k, v, causal=true)"},
    {"one query, f32", "attention-by-query", 16, 4, {48, 37, 36}, HEADS("f32") ONE_QUERY},
    {"one query, f16", "attention-by-query", 16, 2, {63, 44, 63}, HEADS("f16") ONE_QUERY},
};
/* clang-format on */

static const rn_device_config config = {.logger = {.level = RN_LOG_OFF}};
static rn_cuda_loader loader = {.config = &config};

enum { MOST_INPUTS = 8 };

/* Planning reads only the shape, so there are no elements behind it. */
static rn_tensor *stand_in_for(const rn_value *input) {
    static double nothing;
    int64_t dims[RN_MAX_RANK];
    for (int axis = 0; axis < rn_value_rank(input); axis++)
        dims[axis] = rn_value_dim(input, axis);
    rn_tensor *tensor;
    assert_ok(rn_tensor_wrap(rn_value_dtype(input), rn_value_rank(input), dims, &nothing, &tensor));
    return tensor;
}

static void dump_kernels(const row *r, const struct card *card, const char *folder) {
    rn_graph *graph;
    rn_options *options;
    rn_session *session;
    rn_report *report;
    assert_ok(rn_graph_parse(r->source, &graph));
    assert_ok(rn_options_create(&options));
    assert_ok(rn_options_set(options, "sim_gpus", card->profile));
    assert_ok(rn_options_set(options, "log", "error"));
    assert_ok(rn_options_set(options, "dump", folder));
    assert_ok(rn_session_create(graph, options, &session));
    rn_feed feeds[MOST_INPUTS];
    size_t count = 0;
    for (const rn_value *input; (input = rn_graph_at(graph, RN_INPUTS, count)); count++) {
        require(count < MOST_INPUTS);
        feeds[count] = (rn_feed){rn_value_name(input), stand_in_for(input)};
    }
    assert_ok(rn_session_explain(session, feeds, count, &(rn_fetch){.name = "y"}, 1, &report));
    for (size_t i = 0; i < count; i++)
        rn_tensor_free((rn_tensor *)feeds[i].tensor);
    rn_report_free(report);
    rn_session_free(session);
    rn_options_free(options);
    rn_graph_free(graph);
}

static machine_code inspect_row(const row *r, const struct card *card) {
    rn_arena arena = {0};
    rn_names names = {0};
    const char *folder =
        folder_path(rn_label_printf("%d-%d", (int)(r - rows), card->capability).text);
    dump_kernels(r, card, folder);
    assert_ok(rn_folder_names(&arena, folder, &names));
    const char *path = NULL;
    for (size_t i = 0; i < names.count; i++)
        if (strncmp(names.items[i], r->kernel, strlen(r->kernel)) == 0)
            path = rn_path_join(&arena, folder, names.items[i]);
    if (!path)
        fail_test("%s: its plan has no kernel named %s", r->name, r->kernel);
    rn_blob *file;
    assert_ok(rn_blob_read(path, &file));
    const char *source =
        rn_arena_printf(&arena, "%.*s", (int)file->size, (const char *)file->bytes);
    rn_blob_release(file);
    machine_code code = inspect_source(&loader.api, source, card->capability);
    rn_free(names.items);
    rn_arena_release(&arena);
    return code;
}

/* Registers limit how many threads run at once. Ours also carry general sizes, which may cost up to
 * half as many again. Any other kernel must leave room for two blocks on a multiprocessor. */
static void check_row(const row *r, size_t card) {
    enum { MOST_REGISTERS = 128 };
    int theirs = r->registers[card];
    machine_code code = inspect_row(r, &cards[card]);
    printf("%-28s sm_%-3d %3d registers (prototype %d), loads of %d bytes, stores of %d\n", r->name,
           cards[card].capability, code.registers, theirs, code.load_bytes, code.store_bytes);
    assert_in_range(code.registers, 1, theirs ? theirs * 3 / 2 : MOST_REGISTERS);
    assert_int_equal(code.stack_bytes, 0);
    assert_false(code.uses_f64);
    assert_in_range(code.load_bytes, r->load_bytes, 16);
    assert_in_range(code.store_bytes, r->store_bytes, 16);
}

static bool compiles_for(int capability) {
    rn_cuda_target target;
    if (!rn_cuda_loader_open(&loader, RN_NVRTC))
        skip_because(loader.libraries[RN_NVRTC].info.reason);
    return !rn_cuda_choose_target(&loader.api, capability, &target) && !target.ptx;
}

/* The default run takes every third row, and each on one card. */
static void kernels_compile_as_the_prototypes_did(void **state) {
    for (size_t card = 0; card < RN_COUNT(cards); card++) {
        if (!compiles_for(cards[card].capability)) {
            printf("skipped: this NVRTC does not compile for sm_%d\n", cards[card].capability);
            continue;
        }
        for (size_t i = 0; i < RN_COUNT(rows); i++)
            if (rows[i].registers[card] >= 0 && (full_run() || i % 9 == 3 * card))
                check_row(&rows[i], card);
    }
}

static void the_inspection_finds_each_flaw(void **state) {
    if (!compiles_for(90))
        skip_because("this NVRTC does not compile for sm_90");
    machine_code code = inspect_source(&loader.api,
                                       "extern \"C\" __global__ void f(short *y, float *x, int n) {"
                                       "  float held[64];"
                                       "  for (int i = 0; i < n; i++) held[i % 64] = x[i];"
                                       "  *y = held[n] * 0.1; }",
                                       90);
    assert_true(code.uses_f64 && code.stack_bytes > 0);
    assert_int_equal(code.load_bytes, 4);
    assert_int_equal(code.store_bytes, 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(kernels_compile_as_the_prototypes_did),
        cmocka_unit_test(the_inspection_finds_each_flaw),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rn_cuda_loader_release(&loader);
    return failures;
}
