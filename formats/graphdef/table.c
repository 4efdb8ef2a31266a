/* What each of TensorFlow's ops becomes. table.h says how to read a formula. */
#include "formats/graphdef/table.h"

#include <string.h>

#define REDUCTION(op, name) RULE(op, name "(x0, x1, keep_dims)")
#define RESIZED_AXES \
    "axes=[1, 2], coordinates=resize_coordinates(align_corners, half_pixel_centers)"

static const rn_tf_rule rules[] = {
    /* Sources, and ops that pass their input on */
    BUILT("Const|HostConst", const),
    BUILT("Placeholder|PlaceholderV2", placeholder),
    BUILT("PlaceholderWithDefault", default),
    BUILT("Identity|RefIdentity|Enter|RefEnter", forward),
    RULE("Snapshot|DeepCopy|GuaranteeConst|DebugIdentityV2|Print|Exit|RefExit|NextIteration|"
         "RefNextIteration|LoopCond",
         "x0"),
    RULE("EnsureShape", "ensure_shape(x0, shape)"),
    RULE("PreventGradient", "stop_gradient(x0)"),
    BUILT("IdentityN", identities),
    RULE("NoOp|ControlTrigger|PrintV2|TensorArrayCloseV3", "true"),

    /* Ops that have the same name and inputs in runnel */
    BUILT("Abs|Acos|Acosh|Add|Asin|Asinh|Atan|Atan2|Atanh|BitwiseAnd|BitwiseOr|BitwiseXor|"
          "BroadcastTo|Ceil|ClipByValue|Cos|Cosh|Elu|Erf|Erfc|Exp|ExpandDims|Expm1|Fill|"
          "Floor|Gather|GatherNd|Greater|GreaterEqual|Invert|IsFinite|IsInf|IsNan|LeftShift|"
          "Less|LessEqual|Log|Log1p|LogSoftmax|LogicalAnd|LogicalNot|LogicalOr|Maximum|Minimum|"
          "OnesLike|Pad|Pow|Range|Rank|Relu|Relu6|Reshape|RightShift|Rint|Roll|Round|Rsqrt|"
          "Selu|Sigmoid|Sign|Sin|Sinh|Slice|Softmax|Softplus|Softsign|Sqrt|Square|"
          "SquaredDifference|StopGradient|Tan|Tanh|Tile|Transpose|UnsortedSegmentSum|Where|"
          "ZerosLike",
          same_name),

    /* Arithmetic */
    RULE("AddV2", "x0 + x1"),
    RULE("Sub", "x0 - x1"),
    RULE("Mul", "x0 * x1"),
    RULE("Div|RealDiv", "quotient(x0, x1)"),
    RULE("Reciprocal|Inv", "quotient(1, x0)"),
    RULE("Neg", "-x0"),
    RULE("AddN|AccumulateNV2", "add_n(inputs)"),
    RULE("DivNoNan", "divide_no_nan(x0, x1)"),
    RULE("MulNoNan", "where(x1 == 0, 0, x0 * x1)"),
    RULE("FloorDiv", "floordiv(x0, x1)"),
    RULE("FloorMod", "floormod(x0, x1)"),
    RULE("TruncateDiv", "truncatediv(x0, x1)"),
    RULE("Mod|TruncateMod", "truncatemod(x0, x1)"),
    RULE("Xdivy", "where(x0 == 0, 0, x0 / x1)"),
    RULE("Xlogy", "where(x0 == 0, 0, x0 * log(x1))"),
    RULE("Xlog1py", "where(x0 == 0, 0, x0 * log1p(x1))"),
    RULE("Lgamma", "lgamma(x0)"),
    RULE("Digamma", "digamma(x0)"),
    RULE("Erfinv", "erfinv(x0)"),
    RULE("Ndtri", "ndtri(x0)"),
    BOTH("Equal", equality, "x0 == x1"),
    BOTH("NotEqual", equality, "x0 != x1"),
    RULE("ApproximateEqual", "abs(x0 - x1) < default(tolerance, 1e-5)"),
    BUILT("Cast", cast),
    RULE("Bitcast", "bitcast(x0, type)"),
    RULE("Cross", "cross_product(x0, x1)"),

    /* Reductions */
    REDUCTION("Sum", "reduce_sum"),
    REDUCTION("Mean", "reduce_mean"),
    REDUCTION("Prod", "reduce_prod"),
    REDUCTION("Max", "reduce_max"),
    REDUCTION("Min", "reduce_min"),
    REDUCTION("All", "reduce_all"),
    REDUCTION("Any", "reduce_any"),
    RULE("EuclideanNorm", "sqrt(reduce_sum(square(x0), x1, keep_dims))"),
    RULE("ArgMax", "as(argmax(x0, x1), output_type)"),
    RULE("ArgMin", "as(argmin(x0, x1), output_type)"),
    RULE("Cumsum", "cumsum(x0, x1, exclusive, reverse)"),
    RULE("Cumprod", "cumprod(x0, x1, exclusive, reverse)"),
    RULE("CumulativeLogsumexp", "running_logsumexp(x0, x1, exclusive, reverse)"),
    RULE("L2Loss", "reduce_sum(square(x0) * 0.5)"),

    /* Layers */
    RULE("MatMul", "matmul(x0, x1, transpose_a, transpose_b)"),
    RULE("SparseMatMul", "matmul(as(x0, f32), as(x1, f32), transpose_a, transpose_b)"),
    RULE("BatchMatMul|BatchMatMulV2|BatchMatMulV3",
         "matmul(as(x0, Tout), as(x1, Tout), adj_x, adj_y)"),
    RULE("Einsum", "einsum(equation, inputs)"),
    RULE("BiasAdd|BiasAddV1", "x0 + by_channel(x1, x0)"),
    RULE("LeakyRelu", "leaky_relu(x0, alpha)"),
    RULE("Conv2D", "as(formatted(conv2d(nhwc(real(x0)), real(x1), " DILATED_WINDOWS ")), x0)"),
    RULE("DepthwiseConv2dNative", CONVOLUTION("depthwise_conv2d")),
    RULE("Conv3D", CONVOLUTION("conv3d")),
    RULE("Conv3DBackpropInputV2",
         "formatted(conv3d_transpose(nhwc(x2), x1, reordered(x0), " DILATED_WINDOWS "))"),
    RULE("Conv3DBackpropInput", "conv3d_transpose(x2, x1, shape(x0), " DILATED_WINDOWS ")"),
    RULE("Conv2DBackpropInput",
         "formatted(conv2d_transpose(nhwc(x2), x1, input_shape(x0, x1, x2), " DILATED_WINDOWS "))"),
    RULE("DepthwiseConv2dNativeBackpropInput",
         "formatted(conv2d_transpose(nhwc(x2), reshape(x1, [0, 0, 1, -1], copy_zeros=true), "
         "reordered(x0), " DILATED_WINDOWS "))"),
    BOTH("MaxPool", max_pool, "formatted(max_pool(nhwc(x0), reordered(ksize), " WINDOWS "))"),
    RULE("MaxPoolV2", "formatted(max_pool(nhwc(x0), reordered(x1), reordered(x2), padding))"),
    RULE("MaxPoolWithArgmax", "max_pool_with_argmax(x0, ksize, strides, padding, "
                              "include_batch_in_index=include_batch_in_index)"),
    RULE("AvgPool", "formatted(avg_pool(nhwc(x0), reordered(ksize), " WINDOWS "))"),
    RULE("MaxPool3D", "formatted(max_pool3d(nhwc(x0), reordered(ksize), " WINDOWS "))"),
    RULE("AvgPool3D", "formatted(avg_pool3d(nhwc(x0), reordered(ksize), " WINDOWS "))"),
    BUILT("FusedBatchNorm|FusedBatchNormV2|FusedBatchNormV3", batch_norm),
    RULE("BatchNormWithGlobalNormalization",
         "batch_normalization(x0, x1, x2, x3, when(default(scale_after_normalization, false), x4), "
         "variance_epsilon)"),
    RULE("LRN", "local_response_normalization(x0, depth_radius, bias, alpha, beta)"),
    RULE("SoftmaxCrossEntropyWithLogits", "cross_entropy_and_gradient(x0, x1)"),
    RULE("SparseSoftmaxCrossEntropyWithLogits",
         "(sparse_softmax_cross_entropy_with_logits(x1, x0), "
         "softmax(x0) - as(one_hot(x1, gather(shape(x0), 1)), x0))"),

    /* Images */
    RULE("ResizeBilinear", "resize(as(x0, f32), x1, " RESIZED_AXES ")"),
    RULE("ResizeNearestNeighbor", "resize(x0, x1, 'nearest', " RESIZED_AXES ")"),
    RULE("ResizeBicubic", "resize_bicubic(x0, x1, align_corners, half_pixel_centers)"),
    RULE("ResizeArea", "resize(as(x0, f32), x1, 'area', " RESIZED_AXES ")"),
    RULE("ScaleAndTranslate",
         "scale_and_translate(as(x0, f32), x1, x2, x3, filter_named(kernel_type), antialias)"),
    RULE("CropAndResize", "crop_and_resize(as(x0, f32), x1, x2, x3, method, extrapolation_value)"),
    RULE("SpaceToDepth", "space_to_depth(x0, block_size, data_format)"),
    RULE("DepthToSpace", "depth_to_space(x0, block_size, data_format)"),
    RULE("SpaceToBatchND", "space_to_batch(x0, x1, x2)"),
    RULE("BatchToSpaceND", "batch_to_space(x0, x1, x2)"),
    RULE("SpaceToBatch",
         "space_to_batch(x0, [default(block_size, 0), default(block_size, 0)], x1)"),
    RULE("BatchToSpace",
         "batch_to_space(x0, [default(block_size, 0), default(block_size, 0)], x1)"),

    /* Shapes, and moving elements */
    RULE("Shape", "shape(x0, out_type)"),
    BUILT("ShapeN", shapes),
    RULE("Size", "size(x0, out_type)"),
    RULE("BroadcastArgs", "broadcast_dynamic_shape(x0, x1)"),
    RULE("BroadcastGradientArgs", "(repeated_axes(x0, x1), repeated_axes(x1, x0))"),
    RULE("Squeeze", "squeeze(x0, squeeze_dims)"),
    RULE("Concat", "concat(inputs[1:], x0)"),
    RULE("ConcatV2", "concat(inputs[:-1], inputs[-1])"),
    RULE("ParallelConcat", "concat(inputs)"),
    RULE("Pack", "stack(inputs, axis)"),
    RULE("Unpack", "unstack(x0, default(num, 0), axis)"),
    RULE("Split", "split(x1, num_split, x0)"),
    BUILT("SplitV", split_v),
    RULE("StridedSlice", STRIDED_SLICE("x0")),
    RULE("TensorStridedSliceUpdate", "updated_at(x0, " STRIDED_SLICE("places_in(x0)") ", x4)"),
    RULE("PadV2", "pad(x0, x1, constant_values=x2)"),
    RULE("MirrorPad", "pad(x0, x1, mode)"),
    RULE("Reverse", "reverse(x0, reshape(where(x1), [-1]))"),
    RULE("ReverseV2", "reverse(x0, x1)"),
    RULE("ReverseSequence", "reverse_sequence(x0, x1, seq_dim, batch_dim)"),
    RULE("MatrixBandPart|BatchMatrixBandPart", "band_part(x0, x1, x2)"),
    RULE("InvertPermutation", "scatter_nd(expand_dims(x0, 1), as(range(size(x0)), x0), shape(x0))"),
    RULE("UnravelIndex", "unraveled(x0, x1)"),

    /* Selecting */
    BUILT("Select", select),
    RULE("SelectV2", "where(x0, x1, x2)"),
    RULE("GatherV2", "gather(x0, x1, x2, batch_dims)"),
    RULE("ResourceGather", "gather(x0, x1, batch_dims=batch_dims)"),
    RULE("ResourceGatherNd", "gather_nd(x0, x1)"),
    RULE("OneHot", "one_hot(x0, x1, x2, x3, axis)"),
    RULE("TopK", "top_k(x0, default(k, 0))"),
    RULE("TopKV2", "top_k_with_index_dtype(x0, x1, index_type)"),
    RULE("ScatterNd", "as(scatter_nd(x0, number(x1), x2), x1)"),
    RULE("TensorScatterUpdate", "tensor_scatter_nd_update(x0, x1, x2)"),
    RULE("TensorScatterAdd", "tensor_scatter_nd_add(x0, x1, x2)"),
    RULE("TensorScatterSub", "tensor_scatter_nd_add(x0, x1, -x2)"),
    RULE("TensorScatterMin", "tensor_scatter_nd_min(x0, x1, x2)"),
    RULE("TensorScatterMax", "tensor_scatter_nd_max(x0, x1, x2)"),
    RULE("InplaceUpdate", "tensor_scatter_nd_update(x0, x1[:, none], x2)"),
    RULE("InplaceAdd", "tensor_scatter_nd_add(x0, x1[:, none], x2)"),
    RULE("InplaceSub", "tensor_scatter_nd_add(x0, x1[:, none], -x2)"),
    RULE("SparseToDense", "densified(x0, x1, x2, x3)"),

    /* Making tensors */
    RULE("LinSpace", "linspace(x0, x1, x2)"),
    RULE("Empty", "zeros(x0, dtype)"),
    RULE("RandomUniform", "random_uniform(x0, dtype=dtype, seed=seed())"),
    RULE("RandomUniformInt", "random_uniform(x0, x1, x2, Tout, seed())"),
    RULE("RandomStandardNormal", "random_normal(x0, dtype=dtype, seed=seed())"),
    RULE("TruncatedNormal", "truncated_normal(x0, dtype=dtype, seed=seed())"),
    RULE("Multinomial", "random_categorical(x0, x1, output_dtype, seed())"),
    RULE("RandomShuffle",
         "gather(x0, argsort(random_uniform(shape(x0)[:1], dtype=f64, seed=seed())))"),

    /* Control */
    BUILT("Assert", assert),
    RULE("CheckNumerics|CheckNumericsV2", "check_numerics(x0, default(message, ''))"),
    BUILT("PartitionedCall|StatefulPartitionedCall", call),
    BUILT("If|StatelessIf", if),
    BUILT("Case|StatelessCase", case),
    BUILT("While|StatelessWhile", while),
    BUILT("Switch|RefSwitch|_SwitchN", switch),
    BUILT("Merge|RefMerge", merge),

    /* A TensorArray's `flow` orders its reads and writes, so here it is the list itself. */
    RULE("TensorArrayV3", "(constant(0), tensor_list(x0, element_shape))"),
    BOTH("TensorArrayWriteV3", array_write, "tensor_list_set_item(x3, x1, x2, is_dynamic())"),
    BOTH("TensorArrayScatterV3", array_write, "tensor_list_scatter(x3, x1, x2, is_dynamic())"),
    RULE("TensorArraySizeV3", "tensor_list_length(x1)"),
    RULE("TensorArrayReadV3", "tensor_list_get_item(x2, x1, dtype)"),
    RULE("TensorArrayGatherV3", "tensor_list_gather(x2, x1, dtype, element_shape)"),
    RULE("TensorArrayConcatV3", "concat_list(x1, dtype, when(given(element_shape_except0), "
                                "join([-1], element_shape_except0)))"),
    BOTH("TensorArraySplitV3", array_write, "split_into_list(x3, x1, x2)"),

    RULE("EmptyTensorList", "tensor_list(0, x0)"),
    RULE("TensorListReserve", "tensor_list(x1, x0)"),
    RULE("TensorListFromTensor", "tensor_list_from_tensor(x0)"),
    RULE("TensorListLength", "tensor_list_length(x0)"),
    RULE("TensorListSetItem",
         "tensor_list_set_item(x0, x1, x2, default(resize_if_index_out_of_bounds, false))"),
    RULE("TensorListPushBack", "tensor_list_set_item(x0, tensor_list_length(x0), x1)"),
    RULE("TensorListScatter", "tensor_list_scatter(tensor_list(0, x2), x1, x0)"),
    RULE("TensorListScatterV2", "tensor_list_scatter(tensor_list(maximum(x3, 0), x2), x1, x0)"),
    RULE("TensorListScatterIntoExistingList", "tensor_list_scatter(x0, x2, x1)"),
    RULE("TensorListGetItem", "tensor_list_get_item(x0, x1, element_dtype, x2)"),
    RULE("TensorListGather", "tensor_list_gather(x0, x1, element_dtype, x2)"),
    RULE("TensorListStack", "tensor_list_stack(x0, element_dtype, x1)"),
    RULE("TensorListConcat", "concat_list(x0, element_dtype, element_shape)"),
    RULE("TensorListConcatV2", "concat_list(x0, element_dtype, x1)"),
    RULE("TensorListSplit", "split_into_list(tensor_list(), x0, x2)"),
    RULE("TensorListPopBack", "pop_list(x0, element_dtype, x1)"),
    {0}};

static rn_status index_table(const rn_tf_rule *table, rn_map *out) {
    for (const rn_tf_rule *rule = table; rule->ops; rule++) {
        for (const char *op = rule->ops; *op;) {
            size_t length = strcspn(op, "|");
            RN_TRY(rn_map_put(out, op, length, (void *)rule));
            op += length + (op[length] == '|');
        }
    }
    return RN_OK;
}

rn_status rn_tf_index_rules(rn_map *out) {
    static const rn_tf_rule *const tables[] = {rules, rn_tf_family_rules, rn_tf_resource_rules};
    for (size_t i = 0; i < RN_COUNT(tables); i++)
        RN_TRY(index_table(tables[i], out));
    return RN_OK;
}
