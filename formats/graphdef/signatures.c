/* The names of ops' outputs and the types of their inputs, which a GraphDef does not store but
 * takes from TensorFlow's op registry. */
#include <string.h>

#include "formats/graphdef/table.h"

typedef struct row {
    const char *ops, *words;
} row;

/* An op that is in neither of these has one output, or one list of them. The outputs here are all
 * results. */
static const row results[] = {
    {"TopK|TopKV2", "values|indices"},
    {"MaxPoolWithArgmax", "output|argmax"},
    {"ListDiff", "out|idx"},
    {"BroadcastGradientArgs", "r0|r1"},
    {"Unique|UniqueV2|UniqueWithCounts|UniqueWithCountsV2", "y|idx|count"},
    {"NonMaxSuppressionV4", "selected_indices|valid_outputs"},
    {"NonMaxSuppressionV5", "selected_indices|selected_scores|valid_outputs"},
    {"CombinedNonMaxSuppression", "nmsed_boxes|nmsed_scores|nmsed_classes|valid_detections"},
    {"LogMatrixDeterminant", "sign|log_abs_determinant"},
    {"LSTMBlockCell|BlockLSTM|BlockLSTMV2", "i|cs|f|o|ci|co|h"},
    {"GRUBlockCell", "r|u|c|h"},
    {"StatelessRandomGetKeyCounter|StatelessRandomGetKeyCounterAlg", "key|counter|alg"},
};

/* Here, those after the first are auxiliary. */
static const row outputs[] = {
    {"FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3|_FusedBatchNormEx",
     "y|batch_mean|batch_variance|reserve_space_1|reserve_space_2|reserve_space_3"},
    {"SoftmaxCrossEntropyWithLogits|SparseSoftmaxCrossEntropyWithLogits", "loss|backprop"},
    {"Switch", "output_false|output_true"},
    {"Merge", "output|value_index"},
    {"TensorArrayV3", "handle|flow"},
    {"TensorArrayConcatV3", "value|lengths"},
    {"TensorListConcat|TensorListConcatV2", "tensor|lengths"},
    {"TensorListPopBack", "output_handle|tensor"},
};

/* The last type in a row also applies to all later inputs. Every other op's inputs have type
 * "T". */
static const row inputs[] = {
    {"Sum|Mean|Prod|Max|Min|All|Any|EuclideanNorm|ArgMax|ArgMin|Cumsum|Cumprod|BroadcastTo|"
     "ReverseV2",
     "T Tidx"},
    {"Cast", "SrcT"},
    {"Range", "Tidx"},
    {"Reshape", "T Tshape"},
    {"ExpandDims", "T Tdim"},
    {"Transpose", "T Tperm"},
    {"Tile", "T Tmultiples"},
    {"Slice|StridedSlice", "T Index"},
    {"Pad|PadV2|MirrorPad", "T Tpaddings T"},
    {"Fill", "index_type T"},
    {"Gather|GatherV2|GatherNd", "Tparams Tindices Taxis"},
    {"ScatterNd", "Tindices T Tindices"},
    {"UnsortedSegmentSum|UnsortedSegmentProd|UnsortedSegmentMax|UnsortedSegmentMin|SegmentSum|"
     "SegmentMean|SegmentProd|SegmentMax|SegmentMin",
     "T Tindices Tnumsegments"},
    {"TensorScatterUpdate|TensorScatterAdd|TensorScatterSub|TensorScatterMin|TensorScatterMax",
     "T Tindices T"},
    {"OneHot", "TI i32 T"},
    {"SplitV|ReverseSequence", "T Tlen i32"},
    {"SparseSoftmaxCrossEntropyWithLogits", "T Tlabels"},
    {"Split|Concat|Conv2DBackpropInput|DepthwiseConv2dNativeBackpropInput", "i32 T"},
    {"TopKV2|MaxPoolV2|ResizeBilinear|ResizeBicubic|ResizeNearestNeighbor|SpaceToBatchND|"
     "BatchToSpaceND|Roll|MatrixBandPart|ResizeArea|DynamicPartition|NthElement",
     "T i32"},
    {"CropAndResize", "T f32 i32"},
    {"NonMaxSuppression|NonMaxSuppressionV2|NonMaxSuppressionV3|NonMaxSuppressionV4|"
     "NonMaxSuppressionV5|NonMaxSuppressionWithOverlaps",
     "f32 f32 i32 f32"},
    {"CombinedNonMaxSuppression", "f32 f32 i32 i32 f32"},
    {"AudioSpectrogram|Mfcc|RFFT|RFFT2D|RFFT3D", "f32 i32"},
    {"FakeQuantWithMinMaxArgs|FakeQuantWithMinMaxVars|FakeQuantWithMinMaxVarsPerChannel", "f32"},
    {"ScaleAndTranslate", "T i32 f32"},
    {"ImageProjectiveTransformV2|ImageProjectiveTransformV3", "dtype f32 i32 f32"},
    {"SparseSegmentSum|SparseSegmentMean|SparseSegmentSqrtN|SparseSegmentSumWithNumSegments|"
     "SparseSegmentMeanWithNumSegments|SparseSegmentSqrtNWithNumSegments",
     "T Tidx Tsegmentids Tnumsegments"},
    {"SparseToDense", "Tindices Tindices T"},
    {"Bincount", "i32 i32 T"},
    {"DenseBincount", "Tidx Tidx T"},
    {"LogicalAnd|LogicalOr|LogicalNot|LoopCond", "bool"},
    {"Select|SelectV2|Assert", "bool T"},
    {"Switch", "T bool"},
    {"PlaceholderWithDefault|ReadVariableOp|ResourceGather|ResourceGatherNd", "dtype Tindices"},
    {"PartitionedCall|StatefulPartitionedCall", "Tin"},
    {"If|StatelessIf", "Tcond Tin"},
    {"Case|StatelessCase", "i32 Tin"},
    {"TensorArrayWriteV3|TensorArrayScatterV3", "i32 i32 T i64"},
    {"TensorListFromTensor", "element_dtype shape_type"},
    {"TensorListSetItem", "i64 i32 element_dtype"},
    {"TensorListGetItem|TensorListGather|TensorListStack|TensorListLength", "i64 i32"},
};

static const char *look_up(const row *rows, size_t count, const char *op) {
    for (size_t i = 0; i < count; i++)
        if (rn_choice_index(rows[i].ops, op) >= 0)
            return rows[i].words;
    return NULL;
}

int rn_tf_output_position(const char *op, const char *output) {
    const char *names = look_up(outputs, RN_COUNT(outputs), op);
    if (!names)
        names = look_up(results, RN_COUNT(results), op);
    return names ? rn_choice_index(names, output) : 0;
}

int rn_tf_main_output_count(const char *op, int count) {
    if (rn_choice_index("NoOp|ControlTrigger|Assert|PrintV2|TensorArrayV3|TensorArrayCloseV3",
                        op) >= 0)
        return 0;
    return look_up(outputs, RN_COUNT(outputs), op) ? 1 : count;
}

rn_label rn_tf_input_type(const char *op, int *index) {
    const char *words = look_up(inputs, RN_COUNT(inputs), op);
    if (!words)
        words = "T";
    for (const char *space; *index && (space = strchr(words, ' ')) != NULL; --*index)
        words = space + 1;
    return rn_label_printf("%.*s", (int)strcspn(words, " "), words);
}
