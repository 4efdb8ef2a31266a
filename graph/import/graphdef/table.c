/* What each of TensorFlow's ops becomes. table.h says how to read a formula. */
#include "graph/import/graphdef/table.h"

#include <string.h>

#define RULE(ops, formula) \
    { ops, formula, NULL }
#define BUILT(ops, builder) \
    { ops, NULL, rn_tf_build_##builder }
#define BOTH(ops, builder, formula) \
    { ops, formula, rn_tf_build_##builder }

#define REDUCTION(op, name) RULE(op, name "($0, $1, @keep_dims)")
#define WINDOWS "reordered(@strides), padding()"
#define DILATED_WINDOWS WINDOWS ", dilations=reordered(@dilations)"

static const rn_tf_rule rules[] = {
    /* Sources, and ops that pass their input on */
    BUILT("Const|HostConst", const),
    BUILT("Placeholder|PlaceholderV2", placeholder),
    BUILT("PlaceholderWithDefault", default),
    BUILT("Variable|VariableV2|VarHandleOp", variable),
    RULE("Identity|RefIdentity|Snapshot|DeepCopy|GuaranteeConst|DebugIdentityV2|Print|"
         "ReadVariableOp|Enter|RefEnter|Exit|RefExit|NextIteration|RefNextIteration|LoopCond",
         "$0"),
    RULE("EnsureShape", "ensure_shape($0, @shape)"),
    RULE("PreventGradient", "stop_gradient($0)"),
    BOTH("IdentityN", each, "x"),
    RULE("NoOp|ControlTrigger|PrintV2|TensorArrayCloseV3", "true"),

    /* Those that are runnel's op of the same name and the same inputs */
    BUILT("Abs|Acos|Acosh|Add|Asin|Asinh|Atan|Atan2|Atanh|BitwiseAnd|BitwiseOr|BitwiseXor|"
          "BroadcastTo|Ceil|ClipByValue|Cos|Cosh|Elu|Erf|Erfc|Exp|ExpandDims|Expm1|Fill|"
          "Floor|Gather|GatherNd|Greater|GreaterEqual|Invert|IsFinite|IsInf|IsNan|LeftShift|"
          "Less|LessEqual|Log|Log1p|LogSoftmax|LogicalAnd|LogicalNot|LogicalOr|Maximum|Minimum|"
          "OnesLike|Pad|Pow|Range|Rank|Relu|Relu6|Reshape|RightShift|Rint|Roll|Round|Rsqrt|"
          "Selu|Sigmoid|Sign|Sin|Sinh|Slice|Softmax|Softplus|Softsign|Sqrt|Square|"
          "SquaredDifference|StopGradient|Tan|Tanh|Tile|Transpose|UnsortedSegmentSum|Where|"
          "ZerosLike",
          namesake),

    /* Arithmetic */
    RULE("AddV2", "$0 + $1"),
    RULE("Sub", "$0 - $1"),
    RULE("Mul", "$0 * $1"),
    RULE("Div|RealDiv", "quotient($0, $1)"),
    RULE("Reciprocal|Inv", "quotient(1, $0)"),
    RULE("Neg", "negative($0)"),
    RULE("AddN|AccumulateNV2", "add_n($0:)"),
    RULE("DivNoNan", "divide_no_nan($0, $1)"),
    RULE("MulNoNan", "where(equal($1, 0), 0, $0 * $1)"),
    RULE("FloorDiv", "floordiv($0, $1)"),
    RULE("FloorMod", "floormod($0, $1)"),
    RULE("TruncateDiv", "truncatediv($0, $1)"),
    RULE("Mod|TruncateMod", "truncatemod($0, $1)"),
    RULE("Xdivy", "where(equal($0, 0), 0, $0 / $1)"),
    RULE("Xlogy", "where(equal($0, 0), 0, $0 * log($1))"),
    RULE("Xlog1py", "where(equal($0, 0), 0, $0 * log1p($1))"),
    BUILT("Lgamma", lgamma),
    BUILT("Digamma", digamma),
    BUILT("Erfinv", erfinv),
    BUILT("Ndtri", ndtri),
    BOTH("Equal", equality, "equal($0, $1)"),
    BOTH("NotEqual", equality, "not_equal($0, $1)"),
    RULE("ApproximateEqual", "less(abs($0 - $1), @tolerance|1.0e-5)"),
    BUILT("Cast", cast),

    /* Reductions */
    REDUCTION("Sum", "reduce_sum"),
    REDUCTION("Mean", "reduce_mean"),
    REDUCTION("Prod", "reduce_prod"),
    REDUCTION("Max", "reduce_max"),
    REDUCTION("Min", "reduce_min"),
    REDUCTION("All", "reduce_all"),
    REDUCTION("Any", "reduce_any"),
    RULE("EuclideanNorm", "sqrt(reduce_sum(square($0), $1, @keep_dims))"),
    RULE("ArgMax", "as(argmax($0, $1), @output_type)"),
    RULE("ArgMin", "as(argmin($0, $1), @output_type)"),
    RULE("Cumsum", "cumsum($0, $1, @exclusive, @reverse)"),
    RULE("Cumprod", "cumprod($0, $1, @exclusive, @reverse)"),
    RULE("L2Loss", "reduce_sum(square($0) * 0.5)"),

    /* Layers */
    RULE("MatMul", "matmul($0, $1, @transpose_a, @transpose_b)"),
    RULE("BatchMatMul|BatchMatMulV2|BatchMatMulV3",
         "matmul(as($0, @Tout), as($1, @Tout), @adj_x, @adj_y)"),
    RULE("Einsum", "einsum(@equation, $0:)"),
    RULE("BiasAdd|BiasAddV1", "$0 + by_channel($1, $0)"),
    RULE("LeakyRelu", "leaky_relu($0, @alpha)"),
    RULE("Conv2D", "as(formatted(conv2d(nhwc(real($0)), real($1), " DILATED_WINDOWS ")), $0)"),
    RULE("DepthwiseConv2dNative", "formatted(depthwise_conv2d(nhwc($0), $1, " DILATED_WINDOWS "))"),
    BOTH("Conv2DBackpropInput", conv_input_grad,
         "formatted(conv2d_transpose(nhwc($2), $1, s, " DILATED_WINDOWS "))"),
    RULE("DepthwiseConv2dNativeBackpropInput",
         "f = reshape($1, [0, 0, 1, -1], copy_zeros=true);"
         "formatted(conv2d_transpose(nhwc($2), f, reordered($0), " DILATED_WINDOWS "))"),
    BOTH("MaxPool", max_pool, "formatted(max_pool(nhwc($0), reordered(@ksize), " WINDOWS "))"),
    RULE("MaxPoolV2", "formatted(max_pool(nhwc($0), reordered($1), reordered($2), @padding))"),
    RULE("MaxPoolWithArgmax", "max_pool_with_argmax($0, @ksize, @strides, @padding, "
                              "include_batch_in_index=@include_batch_in_index)"),
    RULE("AvgPool", "formatted(avg_pool(nhwc($0), reordered(@ksize), " WINDOWS "))"),
    BUILT("FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3", batch_norm),
    BUILT("BatchNormWithGlobalNormalization", global_batch_norm),
    RULE("LRN", "local_response_normalization($0, @depth_radius, @bias, @alpha, @beta)"),
    RULE("SoftmaxCrossEntropyWithLogits",
         "x = broadcast_to($0, shape($1), mutual=true); l = broadcast_to($1, shape(x));"
         "softmax_cross_entropy_with_logits(l, x); softmax(x) - l"),
    RULE("SparseSoftmaxCrossEntropyWithLogits",
         "sparse_softmax_cross_entropy_with_logits($1, $0);"
         "softmax($0) - as(one_hot($1, gather(shape($0), 1)), $0)"),

    /* Images */
    BOTH("ResizeBilinear", resize, "resize(as($0, f32), $1, axes=[1, 2], coordinates=c)"),
    BOTH("ResizeNearestNeighbor", resize, "resize($0, $1, 'nearest', axes=[1, 2], coordinates=c)"),
    BOTH("ResizeBicubic", resize,
         "resize(as($0, f32), $1, 'bicubic', axes=[1, 2], coordinates=c, cubic_coefficient=a, "
         "exclude_outside=h)"),
    RULE("CropAndResize",
         "crop_and_resize(as($0, f32), $1, $2, $3, @method, @extrapolation_value)"),
    RULE("NonMaxSuppression", "non_max_suppression($0, $1, $2, @iou_threshold)"),
    RULE("NonMaxSuppressionV2", "non_max_suppression($0, $1, $2, $3)"),
    RULE("NonMaxSuppressionV3", "non_max_suppression($0, $1, $2, $3, $4)"),
    BUILT("NonMaxSuppressionV4", padded_suppression),
    RULE("SpaceToDepth", "space_to_depth($0, @block_size, @data_format)"),
    RULE("DepthToSpace", "depth_to_space($0, @block_size, @data_format)"),
    RULE("SpaceToBatchND", "space_to_batch($0, $1, $2)"),
    RULE("BatchToSpaceND", "batch_to_space($0, $1, $2)"),
    RULE("SpaceToBatch", "space_to_batch($0, [@block_size|0, @block_size|0], $1)"),
    RULE("BatchToSpace", "batch_to_space($0, [@block_size|0, @block_size|0], $1)"),

    /* Shapes, and moving elements */
    RULE("Shape", "shape($0, @out_type)"),
    BOTH("ShapeN", each, "shape(x, @out_type)"),
    RULE("Size", "size($0, @out_type)"),
    RULE("BroadcastArgs", "broadcast_dynamic_shape($0, $1)"),
    RULE("Squeeze", "squeeze($0, @squeeze_dims)"),
    RULE("Concat", "concat($1:, $0)"),
    RULE("ConcatV2", "concat($0:-1, $-1)"),
    RULE("Pack", "stack($0:, @axis)"),
    RULE("Unpack", "unstack($0, @num|0, @axis)"),
    RULE("Split", "split($1, @num_split, $0)"),
    BUILT("SplitV", split_v),
    RULE("StridedSlice", "strided_slice($0, $1, $2, $3, @begin_mask, @end_mask, @ellipsis_mask, "
                         "@new_axis_mask, @shrink_axis_mask)"),
    RULE("PadV2", "pad($0, $1, constant_values=$2)"),
    RULE("MirrorPad", "pad($0, $1, @mode)"),
    RULE("Reverse", "reverse($0, reshape(where($1), [-1]))"),
    RULE("ReverseV2", "reverse($0, $1)"),
    RULE("ReverseSequence", "reverse_sequence($0, $1, @seq_dim, @batch_dim)"),
    RULE("MatrixBandPart|BatchMatrixBandPart", "band_part($0, $1, $2)"),
    RULE("InvertPermutation", "scatter_nd(expand_dims($0, 1), as(range(size($0)), $0), shape($0))"),

    /* Selecting */
    BUILT("Select", select),
    RULE("SelectV2", "where($0, $1, $2)"),
    RULE("GatherV2", "gather($0, $1, $2, @batch_dims)"),
    RULE("ResourceGather", "gather($0, $1, batch_dims=@batch_dims)"),
    RULE("ListDiff", "i = reshape(where(reduce_all(not_equal(expand_dims($0, 1), $1), 1)), [-1]);"
                     "gather($0, i); as(i, @out_idx|i32)"),
    RULE("OneHot", "one_hot($0, $1, $2, $3, @axis)"),
    RULE("TopK", "top_k($0, @k|0)"),
    BUILT("TopKV2", top_k),
    RULE("ScatterNd", "as(scatter_nd($0, number($1), $2), $1)"),
    RULE("TensorScatterUpdate", "tensor_scatter_nd_update($0, $1, $2)"),
    RULE("TensorScatterAdd", "tensor_scatter_nd_add($0, $1, $2)"),
    RULE("TensorScatterSub", "tensor_scatter_nd_add($0, $1, negative($2))"),
    RULE("TensorScatterMin", "tensor_scatter_nd_min($0, $1, $2)"),
    RULE("TensorScatterMax", "tensor_scatter_nd_max($0, $1, $2)"),

    /* Making tensors */
    RULE("LinSpace", "linspace($0, $1, $2)"),
    RULE("Empty", "zeros($0, @dtype)"),
    RULE("RandomUniform", "random_uniform($0, dtype=@dtype, seed=seed())"),
    RULE("RandomUniformInt", "random_uniform($0, $1, $2, @Tout, seed())"),
    RULE("RandomStandardNormal", "random_normal($0, dtype=@dtype, seed=seed())"),
    RULE("TruncatedNormal", "truncated_normal($0, dtype=@dtype, seed=seed())"),

    /* Control */
    BUILT("Assert", assert),
    RULE("CheckNumerics|CheckNumericsV2", "check_numerics($0, @message|'')"),
    BUILT("PartitionedCall|StatefulPartitionedCall", call),
    BUILT("If|StatelessIf", if),
    BUILT("Case|StatelessCase", case),
    BUILT("While|StatelessWhile", while),
    BUILT("Switch|RefSwitch|_SwitchN", switch),
    BUILT("Merge|RefMerge", merge),

    /* A TensorArray's `flow` orders its reads and writes, so here it is the list itself. */
    RULE("TensorArrayV3", "0; tensor_list($0, @element_shape)"),
    BOTH("TensorArrayWriteV3", array_write, "tensor_list_set_item($3, $1, $2)"),
    BOTH("TensorArrayScatterV3", array_write, "tensor_list_scatter($3, $1, $2)"),
    RULE("TensorArraySizeV3", "tensor_list_length($1)"),
    RULE("TensorArrayReadV3", "tensor_list_get_item($2, $1, @dtype)"),
    RULE("TensorArrayGatherV3", "tensor_list_gather($2, $1, @dtype, @element_shape)"),
    BOTH("TensorArrayConcatV3", list_concat, "l = $1; t = @dtype"),
    BOTH("TensorArraySplitV3", list_split, "l = $3; x = $1; n = $2"),

    RULE("EmptyTensorList", "tensor_list(0, $0)"),
    RULE("TensorListReserve", "tensor_list($1, $0)"),
    RULE("TensorListFromTensor", "tensor_list_from_tensor($0)"),
    RULE("TensorListLength", "tensor_list_length($0)"),
    RULE("TensorListSetItem", "tensor_list_set_item($0, $1, $2)"),
    RULE("TensorListPushBack", "tensor_list_set_item($0, tensor_list_length($0), $1)"),
    RULE("TensorListScatter", "tensor_list_scatter(tensor_list(0, $2), $1, $0)"),
    RULE("TensorListScatterV2", "tensor_list_scatter(tensor_list(maximum($3, 0), $2), $1, $0)"),
    RULE("TensorListScatterIntoExistingList", "tensor_list_scatter($0, $2, $1)"),
    RULE("TensorListGetItem", "tensor_list_get_item($0, $1, @element_dtype, $2)"),
    RULE("TensorListGather", "tensor_list_gather($0, $1, @element_dtype, $2)"),
    RULE("TensorListStack", "tensor_list_stack($0, @element_dtype, $1)"),
    BOTH("TensorListConcat", list_concat, "l = $0; t = @element_dtype; e = @element_shape"),
    BOTH("TensorListConcatV2", list_concat, "l = $0; t = @element_dtype; e = $1"),
    BOTH("TensorListSplit", list_split, "l = tensor_list(); x = $0; n = $2"),
    BUILT("TensorListPopBack", list_pop),
};

rn_status rn_tf_index_rules(rn_map *out) {
    for (const rn_tf_rule *rule = rules; rule < rules + RN_COUNT(rules); rule++) {
        for (const char *op = rule->ops; *op;) {
            size_t length = strcspn(op, "|");
            RN_TRY(rn_map_put(out, op, length, (void *)rule));
            op += length + (op[length] == '|');
        }
    }
    return RN_OK;
}
