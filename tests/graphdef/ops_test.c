/* The ops whose meaning in TensorFlow is not simply that of a runnel op. */
#include "base/text.h"
#include "tests/graphdef/sketch.h"
#include "tests/support/model_case.h"

#define IMAGE "f32:[[[[1,2],[3,4]],[[5,6],[7,8]]]]"
#define NCHW " data_format='NCHW' "

typedef struct row {
    const char *node, *inputs[4], *fetch, *wanted;
} row;

/* Small enough to check by eye. scripts/check-keras compares many more with TensorFlow. */
static const row rows[] = {
    {"Div a b", {"i32:[-7,7]", "i32:2"}, "y", "[-3, 3]"},
    {"Mod a b", {"i32:[-7,7]", "i32:2"}, "y", "[-1, 1]"},
    {"Mean a b", {"i32:[-1,-2]", "i32:0"}, "y", "-1"},
    {"Sum a b", {"i32:[1,2]", "i32:[]"}, "y", "[1, 2]"},
    {"Select a b c",
     {"bool:[true,false]", "i32:[[1,2],[3,4]]", "i32:[[5,6],[7,8]]"},
     "y",
     "[[1, 2], [7, 8]]"},
    {"SelectV2 a b c",
     {"bool:[true,false]", "i32:[[1,2],[3,4]]", "i32:0"},
     "y",
     "[[1, 0], [3, 0]]"},
    {"Cast a DstT=bf16 Truncate=true",
     {"f32:[1.99999,-1.99999]"},
     "y",
     "bf16:[1.9921875, -1.9921875]"},
    {"Concat a b b", {"i32:1", "i32:[[1],[2]]"}, "y", "[[1, 1], [2, 2]]"},
    {"SplitV a b c num_split=2", {"i32:[1,2,3]", "i64:[1,-1]", "i32:0"}, "y:1", "[2, 3]"},
    {"Squeeze a squeeze_dims=[0,0,-2]", {"i32:[[1,2]]"}, "y", "[1, 2]"},
    {"EnsureShape a shape=<-1,2>", {"i32:[[1,2]]"}, "y", "[[1, 2]]"},
    {"ListDiff a b", {"i32:[5,6,7,5]", "i32:[7,6]"}, "y", "[5, 5]"},
    {"ListDiff a b", {"i32:[5,6,7,5]", "i32:[7,6]"}, "y:1", "[0, 3]"},
    {"ShapeN a b out_type=i64", {"i32:1", "f32:[1,2]"}, "y:1", "i64:[2]"},
    {"BiasAdd a b" NCHW, {"f32:[[[1,2],[3,4]]]", "f32:[10,20]"}, "y", "[[[11.0, 12], [23, 24]]]"},
    {"Conv2D a b strides=[1,1,1,2] padding='EXPLICIT' explicit_paddings=[0,0,0,0,0,0,1,0]" NCHW,
     {IMAGE, "f32:[[[[1],[10]]]]"},
     "y",
     "[[[[0.0, 62], [0, 84]]]]"},
    {"DepthwiseConv2dNative a b strides=[1,1,2,1] padding='VALID'" NCHW,
     {IMAGE, "f32:[[[[1],[10]]]]"},
     "y",
     "[[[[1.0, 2]], [[50, 60]]]]"},
    {"Conv2DBackpropInput a b c strides=[1,1,1,2] padding='SAME'" NCHW,
     {"i32:[1,1,2,3]", "f32:[[[[1,10]]]]", IMAGE},
     "y",
     "[[[[51.0, 0, 62], [73, 0, 84]]]]"},
    {"MaxPool a ksize=[1,1,2,1] strides=[1,1,1,1] padding='VALID'" NCHW,
     {IMAGE},
     "y",
     "[[[[3.0, 4]], [[7, 8]]]]"},
    {"AvgPool a ksize=[1,1,1,2] strides=[1,1,1,1] padding='VALID'" NCHW,
     {IMAGE},
     "y",
     "[[[[1.5], [3.5]], [[5.5], [7.5]]]]"},
    {"MaxPool a ksize=[1,1,1,2] strides=[1,1,1,2] padding='VALID'",
     {IMAGE},
     "y",
     "[[[[2.0], [4]], [[6], [8]]]]"},
    {"FusedBatchNormV3 a b b b c is_training=false epsilon=0.0" NCHW,
     {IMAGE, "f32:[1,2]", "f32:[1,4]"},
     "y",
     "[[[[1.0, 2], [3, 4]], [[5, 6], [7, 8]]]]"},
    {"FusedBatchNorm a b b c c", {IMAGE, "f32:[1,1]", "f32:[]"}, "y:1", "[4.0, 5]"},
    {"FusedBatchNorm a b b c c", {IMAGE, "f32:[1,1]", "f32:[]"}, "y:2", "[6.6667, 6.6667]"},
    {"BatchNormWithGlobalNormalization a b c b c variance_epsilon=0.0",
     {"f32:[[5]]", "f32:[1]", "f32:[4]"},
     "y",
     "[[3.0]]"},
    {"SparseSoftmaxCrossEntropyWithLogits a b", {"f32:[[0,0]]", "i64:[1]"}, "y:1", "[[0.5, -0.5]]"},
    {"ResizeBilinear a b align_corners=true",
     {"u8:[[[[0],[3]]]]", "i32:[1,3]"},
     "y",
     "[[[[0.0], [1.5], [3]]]]"},
    {"ScatterNd a b c", {"i32:[[1],[1]]", "bool:[true,true]", "i32:[2]"}, "y", "[false, true]"},
    {"Conv2D a a strides=[1,1,1,1] padding='SAME'",
     {"i32:[[[[-46339]]]]"},
     "y",
     "[[[[2147302921]]]]"},
    {"Lgamma a", {"f32:[1,5,-0.5]"}, "y", "[0, 3.17805, 1.26551]"},
    {"Digamma a", {"f32:[1,-0.5]"}, "y", "[-0.577216, 0.03649]"},
    {"Ndtri a", {"f32:[0.025,0.5]"}, "y", "[-1.95996, 0]"},
    {"Erfinv a", {"f32:[0.5,-1]"}, "y", "[0.476936, -inf]"},
};

static void check_row(const row *r, bool is_fed) {
    rn_text text = {0}, feeds = {0};
    rn_text_printf(&text, "y %s;", r->node);
    for (int i = 0; r->inputs[i]; i++) {
        const char *literal = r->inputs[i];
        rn_tensor *tensor = tensor_from(literal);
        if (is_fed)
            rn_text_printf(&text, "%c Placeholder dtype=%s;", 'a' + i,
                           rn_dtype_name(rn_tensor_dtype(tensor)));
        else
            rn_text_printf(&text, "%c Const value=%s;", 'a' + i, literal);
        rn_text_printf(&feeds, "%s%c=%s", i ? "; " : "", 'a' + i, literal);
        rn_tensor_free(tensor);
    }
    rn_tensor *got = fetched(sketched(text.chars), is_fed ? feeds.chars : "", r->fetch);
    rn_tensor *wanted = tensor_from(r->wanted);
    if (compare_with_expected(got, wanted))
        fail_test("%s: %s", r->node, rn_error_message());
    rn_tensor_free(got);
    rn_tensor_free(wanted);
    rn_text_release(&text);
    rn_text_release(&feeds);
}

static void on_constants(void **state) {
    (void)state;
    for (size_t i = 0; i < RN_COUNT(rows); i++)
        check_row(&rows[i], false);
}

static void on_feeds_of_unknown_rank(void **state) {
    (void)state;
    for (size_t i = 0; i < RN_COUNT(rows); i++)
        check_row(&rows[i], true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_constants),
        cmocka_unit_test(on_feeds_of_unknown_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
