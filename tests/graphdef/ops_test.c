/* The ops whose meaning in TensorFlow is not simply that of a runnel op. */
#include "base/text.h"
#include "tests/graphdef/sketch.h"
#include "tests/support/model_case.h"

#define IMAGE "f32:[[[[1,2],[3,4]],[[5,6],[7,8]]]]"
#define NCHW " data_format='NCHW' "

typedef struct row {
    const char *node, *inputs[7], *fetch, *wanted;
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
    {"SegmentMax a b", {"f32:[-3,-1,5]", "i32:[0,0,2]"}, "y", "f32:[-1, 0, 5]"},
    {"UnsortedSegmentMin a b c",
     {"i32:[4,2,7]", "i32:[1,-1,1]", "i32:2"},
     "y",
     "i32:[2147483647, 4]"},
    {"SparseSegmentSqrtN a b c",
     {"f32:[1,2,4]", "i32:[2,2,1,1,0]", "i32:[0,0,0,0,2]"},
     "y",
     "f32:[6, 0, 1]"},
    {"DenseBincount a b c",
     {"i32:[[0,2,2],[1,9,1]]", "i32:3", "f32:[[1,2,3],[4,5,6]]"},
     "y",
     "f32:[[1, 0, 5], [0, 10, 0]]"},
    {"HistogramFixedWidth a b c", {"f32:[-9,0.5,1,9]", "f32:[0,3]", "i32:3"}, "y", "i32:[2, 1, 1]"},
    {"PopulationCount a", {"i32:[-1,5]"}, "y", "u8:[32, 2]"},
    {"Bucketize a boundaries=[0.0,2.0]", {"i32:[-1,0,1,2]"}, "y", "i32:[0, 1, 1, 2]"},
    {"InTopKV2 a b c", {"f32:[[1,1,2],[3,2,1]]", "i32:[0,2]", "i32:2"}, "y", "bool:[true, false]"},
    {"UniqueWithCounts a", {"i32:[7,3,7]"}, "y:2", "i32:[2, 1]"},
    {"DynamicPartition a b num_partitions=3", {"i32:[5,6,7]", "i32:[2,0,2]"}, "y:2", "i32:[5, 7]"},
    {"DynamicStitch a b c d", {"i32:[2,0]", "i32:1", "i32:[5,6]", "i32:7"}, "y", "i32:[6, 7, 5]"},
    {"MatrixDiagV3 a b c c d",
     {"i32:[[1,2],[3,4]]", "i32:[0,1]", "i32:-1", "i32:9"},
     "y",
     "i32:[[3, 2], [9, 4]]"},
    {"MatrixDiagPartV3 a b c",
     {"i32:[[1,2],[3,4]]", "i32:[-1,1]", "i32:9"},
     "y",
     "i32:[[9, 2], [1, 4], [3, 9]]"},
    {"MatrixSetDiag a b", {"i32:[[1,2],[3,4]]", "i32:[8,9]"}, "y", "i32:[[8, 2], [3, 9]]"},
    {"MatrixInverse a", {"f32:[[0,2],[4,2]]"}, "y", "f32:[[-0.25, 0.25], [0.5, 0]]"},
    {"MatrixDeterminant a", {"f32:[[0,2],[4,2]]"}, "y", "f32:-8.0"},
    {"CumulativeLogsumexp a b", {"f32:[-1000,0,0]", "i32:0"}, "y", "f32:[-1000, 0, 0.6931]"},
    {"TensorStridedSliceUpdate a b c d e",
     {"i32:[1,2,3]", "i32:[2]", "i32:[0]", "i32:[-1]", "i32:[8,9]"},
     "y",
     "i32:[1, 9, 8]"},
    {"HSVToRGB a", {"f32:[0.25,0.5,8]"}, "y", "f32:[6, 8, 4]"},
    {"AdjustHue a b", {"f32:[[[4,2,0]]]", "f32:0.5"}, "y", "f32:[[[0, 2, 4]]]"},
    {"AdjustSaturation a b", {"f32:[[[4,2,0]]]", "f32:0.5"}, "y", "f32:[[[4, 3, 2]]]"},
    {"Dilation2D a b strides=[1,1,1,1] rates=[1,1,1,1] padding='SAME'",
     {"f32:[[[[1],[2]],[[3],[4]]]]", "f32:[[[0],[2]]]"},
     "y",
     "f32:[[[[4], [2]], [[6], [4]]]]"},
    {"ImageProjectiveTransformV3 a b c d interpolation='BILINEAR' fill_mode='REFLECT'",
     {"f32:[[[[1],[2]],[[3],[4]]]]", "f32:[[1,0,0.5,0,1,1,0,0]]", "i32:[1,3]", "f32:0"},
     "y",
     "f32:[[[[3.5], [4], [3.5]]]]"},
    {"MaxPool3D a ksize=[1,2,1,1,1] strides=[1,1,1,1,1] padding='VALID'",
     {"f32:[[[[[1,4]]],[[[3,2]]]]]"},
     "y",
     "f32:[[[[[3, 4]]]]]"},
    {"NonMaxSuppressionV5 a b c d e f",
     {"f32:[[0,0,2,2],[0,0,2,1],[5,5,6,6]]", "f32:[4,3,2]", "i32:9", "f32:1", "f32:0", "f32:0.125"},
     "y:1",
     "f32:[4, 2, 1.1036]"},
    {"QuantizeAndDequantizeV2 a b b num_bits=3",
     {"f32:[-4,0.4,1.6]", "f32:0"},
     "y",
     "f32:[-4, 0, 2]"},
    {"GRUBlockCell a a b c d e",
     {"f32:[[1]]", "f32:[[1,0],[0,-1]]", "f32:[[1],[2]]", "f32:[0,0]", "f32:[-2]"},
     "y:3",
     "f32:[[0.5846]]"},
    {"AudioSpectrogram a window_size=4 stride=1",
     {"f32:[[9],[2],[3],[4]]"},
     "y",
     "f32:[[[6, 3.1623, 0]]]"},
    {"Mfcc a b filterbank_channel_count=2 dct_coefficient_count=2",
     {"f32:[[[1,4,9,16,25]]]", "i32:8000"},
     "y",
     "f32:[[[1.8218, -0.97]]]"},
    {"StatelessRandomUniform a b", {"i32:[3]", "i32:[1,-2]"}, "y", "f32:[0.7477, 0.7566, 0.8433]"},
    {"StatelessRandomNormal a b dtype=f64",
     {"i32:[3]", "i32:[1,-2]"},
     "y",
     "f64:[-0.1935, -0.0043, 0.4649]"},
    {"StatelessTruncatedNormal a b",
     {"i32:[3]", "i32:[1,-2]"},
     "y",
     "f32:[-0.7619, 0.0317, 0.5835]"},
    {"StatelessRandomUniformInt a b c d",
     {"i32:[3]", "i32:[1,-2]", "i64:-5", "i64:1000"},
     "y",
     "i64:[468, 91, 774]"},
    {"StatelessRandomGammaV2 a b c",
     {"i32:[3]", "i32:[1,-2]", "f32:[0.5,1,9]"},
     "y",
     "f32:[0.5219, 0.1398, 7.3219]"},
    {"Conv3D a b strides=[1,1,1,1,1] padding='SAME' data_format='NCDHW'",
     {"f32:[[[[[1]],[[2]],[[3]]]]]", "f32:[[[[[1]]]],[[[[10]]]]]"},
     "y",
     "[[[[[21.0]], [[32]], [[3]]]]]"},
    {"_FusedBatchNormEx a b b b b a is_training=false epsilon=0.0 activation_mode='Relu'",
     {"f32:[[[[-2],[3]]]]", "f32:[4]"},
     "y",
     "[[[[0.0], [5]]]]"},
    {"_FusedMatMul a a b a fused_ops=['BiasAdd','Add','Relu']",
     {"f32:[[1,2],[0,1]]", "f32:[1,-3]"},
     "y",
     "[[3.0, 3], [1, 0]]"},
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

/* The axis that holds the two parts must never be taken for one of the tensor's own. */
static void complex_tensors_keep_their_shapes(void **state) {
    (void)state;
    rn_session *s = sketched("x Placeholder dtype=f32; n Const value=i32:[4]; z RFFT x n;"
                             "axis Const value=i32:[-1]; back ReverseV2 z axis T=complex;"
                             "product Mul z back T=complex; y Imag product;"
                             "sizes Shape z T=complex; root Sqrt z T=complex;");
    assert_gives(s, "x=[1.0, 2, 3]", "back", "[[2, 0], [-2, -2], [6, 0]]");
    assert_gives(s, "x=[1.0, 2, 3]", "y", "[0, 8, 0]");
    assert_gives(s, "x=[1.0, 2, 3]", "sizes", "[3]");
    assert_fails(run_status(s, "x=[1.0]", "root"), RN_UNSUPPORTED, "for complex tensors");
}

static void bad_data_is_refused(void **state) {
    (void)state;
    rn_session *s = sketched("x Placeholder dtype=f32; ids Placeholder dtype=i32;"
                             "two Const value=i32:2; counts Bincount ids two x;"
                             "parts DynamicPartition x ids num_partitions=2;"
                             "inverse MatrixInverse x;");
    assert_fails(run_status(s, "x=[1.0]; ids=[-1]", "counts"), RN_INVALID_ARGUMENT, "negative");
    assert_fails(run_status(s, "x=[1.0]; ids=[2]", "parts"), RN_INVALID_ARGUMENT, "out of range");
    assert_fails(run_status(s, "x=[[1.0, 2], [2, 4]]", "inverse"), RN_INVALID_ARGUMENT,
                 "not invertible");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_constants),
        cmocka_unit_test(on_feeds_of_unknown_rank),
        cmocka_unit_test(complex_tensors_keep_their_shapes),
        cmocka_unit_test(bad_data_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
