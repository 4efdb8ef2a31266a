/* The rules for the families of ops that particular kinds of model reach: tables and embeddings,
 * images and detection, sound, and graphs that a tool has fused or quantised. table.h says how to
 * read a formula. */
#include "formats/graphdef/table.h"

#define SEGMENTS(op, kind) RULE("Segment" op, "sorted_segments('" kind "', x0, x1, none)")
#define UNSORTED_SEGMENTS(op, kind) \
    RULE("UnsortedSegment" op "|Segment" op "V2", "unsorted_segments('" kind "', x0, x1, x2)")
#define SPARSE_SEGMENTS(op, kind)                                                      \
    RULE("SparseSegment" op, "sorted_segments('" kind "', gather(x0, x1), x2, none)"), \
        RULE("SparseSegment" op "WithNumSegments",                                     \
             "sorted_segments('" kind "', gather(x0, x1), x2, x3)")
#define FUSED(op, product) \
    RULE(op, "with_fused_ops(" product ", fused_ops, inputs[2:], epsilon, leakyrelu_alpha)")
#define STATELESS(op, distribution, type)                       \
    RULE(op, distribution "(seeded_stream(x1), x0, " type ")"), \
        RULE(op "V2", distribution "(given_stream(x1, x2, x3), x0, " type ")")

#define ALIGNED "default(align, 'RIGHT_LEFT'))"
#define LSTM_OPTIONS "[1, 2], default(forget_bias, 1), default(cell_clip, 3), use_peephole)"

const rn_tf_rule rn_tf_family_rules[] = {
    /* segments.rnl */
    SEGMENTS("Sum", "sum"),
    SEGMENTS("Mean", "mean"),
    SEGMENTS("Prod", "prod"),
    SEGMENTS("Max", "max"),
    SEGMENTS("Min", "min"),
    RULE("SegmentSumV2", "unsorted_segment_sum(x0, x1, x2)"),
    UNSORTED_SEGMENTS("Prod", "prod"),
    UNSORTED_SEGMENTS("Max", "max"),
    UNSORTED_SEGMENTS("Min", "min"),
    SPARSE_SEGMENTS("Sum", "sum"),
    SPARSE_SEGMENTS("Mean", "mean"),
    SPARSE_SEGMENTS("SqrtN", "sqrt_n"),
    RULE("Bincount", "bin_counts(reshape(x0, [-1]), x1, x2, false)"),
    RULE("DenseBincount", "bin_counts(x0, x1, x2, binary_output)"),
    RULE("HistogramFixedWidth", "histogram(x0, x1, x2, dtype)"),
    RULE("PopulationCount", "count_of_set_bits(x0)"),
    RULE("Bucketize", "bucketize(x0, boundaries)"),
    RULE("LowerBound", "searchsorted(x0, x1, 'left', out_type)"),
    RULE("UpperBound", "searchsorted(x0, x1, 'right', out_type)"),
    RULE("NthElement", "top_k(x0, x1 + 1, largest=default(reverse, false))[0][..., -1]"),
    RULE("InTopK", "in_top_k(x0, x1, required(k))"),
    RULE("InTopKV2", "in_top_k(x0, x1, x2)"),
    RULE("ListDiff", "list_difference(x0, x1, default(out_idx, i32))"),
    RULE("Unique", "unique_with_counts(x0, none, out_idx)[:2]"),
    RULE("UniqueV2", "unique_with_counts(x0, scalar(x1), out_idx)[:2]"),
    RULE("UniqueWithCounts", "unique_with_counts(x0, none, out_idx)"),
    RULE("UniqueWithCountsV2", "unique_with_counts(x0, scalar(x1), out_idx)"),
    RULE("DynamicPartition", "partitioned(x0, x1, required(num_partitions))"),
    RULE("DynamicStitch|ParallelDynamicStitch", "stitched(inputs)"),

    /* matrices.rnl */
    RULE("Diag", "tensor_from_diagonal(x0)"),
    RULE("DiagPart", "tensor_diagonal(x0)"),
    RULE("MatrixDiag|BatchMatrixDiag", "from_diagonals(x0, none, none, none, none, 'LEFT_LEFT')"),
    RULE("MatrixDiagV2", "from_diagonals(x0, x1, x2, x3, x4, 'LEFT_LEFT')"),
    RULE("MatrixDiagV3", "from_diagonals(x0, x1, x2, x3, x4, " ALIGNED),
    RULE("MatrixDiagPart|BatchMatrixDiagPart", "diagonals_of(x0, none, none, 'LEFT_LEFT')"),
    RULE("MatrixDiagPartV2", "diagonals_of(x0, x1, x2, 'LEFT_LEFT')"),
    RULE("MatrixDiagPartV3", "diagonals_of(x0, x1, x2, " ALIGNED),
    RULE("MatrixSetDiag|BatchMatrixSetDiag", "set_diagonals(x0, x1, none, 'LEFT_LEFT')"),
    RULE("MatrixSetDiagV2", "set_diagonals(x0, x1, x2, 'LEFT_LEFT')"),
    RULE("MatrixSetDiagV3", "set_diagonals(x0, x1, x2, " ALIGNED),
    RULE("MatrixSolve", "solved(x0, x1, adjoint)"),
    RULE("MatrixInverse", "inverted(x0, adjoint)"),
    RULE("MatrixDeterminant", "as(reduce_prod(pivots_of(x0), -1), x0)"),
    RULE("LogMatrixDeterminant", "log_determinant(x0)"),

    /* pixels.rnl */
    RULE("RGBToHSV", "rgb_to_hsv(x0)"),
    RULE("HSVToRGB", "hsv_to_rgb(x0)"),
    RULE("AdjustHue", "adjust_hue(x0, x1)"),
    RULE("AdjustSaturation", "adjust_saturation(x0, x1)"),
    RULE("AdjustContrastv2", "adjust_contrast(x0, x1)"),
    RULE("ExtractImagePatches", "patches(x0, 2, ksizes, strides, rates, padding)"),
    RULE("ExtractVolumePatches", "patches(x0, 3, ksizes, strides, [1, 1, 1, 1], padding)"),
    RULE("Dilation2D", "dilated(x0, x1, strides, rates, padding)"),
    RULE("ImageProjectiveTransformV2", "projected(x0, x1, x2, 0, interpolation, fill_mode)"),
    RULE("ImageProjectiveTransformV3", "projected(x0, x1, x2, x3, interpolation, fill_mode)"),

    /* boxes.rnl */
    RULE("NonMaxSuppression", "non_max_suppression(x0, x1, x2, iou_threshold)"),
    RULE("NonMaxSuppressionV2", "non_max_suppression(x0, x1, x2, x3)"),
    RULE("NonMaxSuppressionV3", "non_max_suppression(x0, x1, x2, x3, x4)"),
    RULE("NonMaxSuppressionV4",
         "counted_indices(non_max_suppression(x0, x1, x2, x3, x4), x2, pad_to_max_output_size)"),
    RULE("NonMaxSuppressionV5",
         "suppressed_with_scores(x0, x1, x2, x3, x4, x5, pad_to_max_output_size)"),
    RULE("NonMaxSuppressionWithOverlaps", "suppressed_by_overlaps(x0, x1, x2, x3, x4)"),
    /* This keeps a box that scores below -1 if the threshold allows it, where TensorFlow may put
     * its padding in that box's place. */
    RULE("CombinedNonMaxSuppression",
         "suppressed_combined(x0, x1, x2, x3, x4, x5, pad_per_class, clip_boxes)"),

    /* layers.rnl */
    FUSED("_FusedMatMul", "matmul(x0, x1, transpose_a, transpose_b)"),
    FUSED("_MklFusedBatchMatMulV2", "matmul(x0, x1, adj_x, adj_y)"),
    FUSED("_FusedConv2D", CONVOLUTION("conv2d")),
    FUSED("_FusedConv3D", CONVOLUTION("conv3d")),
    FUSED("_FusedDepthwiseConv2dNative", CONVOLUTION("depthwise_conv2d")),
    RULE("_FusedBatchNormEx", "extended_batch_norm(inputs, epsilon, activation_mode, is_training)"),
    RULE("_MklSwish", "silu(x0)"),
    RULE("_MklFusedMish", "activated(x0, 'Mish', none)"),
    RULE("_MklLayerNorm", "layer_norm(x0, x1, x2, -1, default(epsilon, 0.001))"),
    /* These two give each image its own result. TensorFlow 2.19's kernel gives the first image's
     * result to the whole batch. */
    RULE("FusedPadConv2D", "conv2d(pad(x0, x1, mode), x2, strides, padding)"),
    RULE("FusedResizeAndPadConv2D",
         "conv2d(pad(resize(x0, x1, axes=[1, 2], coordinates=resize_coordinates("
         "resize_align_corners, false)), x2, mode), x3, strides, padding)"),
    RULE("FakeQuantWithMinMaxArgs",
         "fake_quantized(x0, default(min, -6), default(max, 6), num_bits, narrow_range, false)"),
    RULE("FakeQuantWithMinMaxVars", "fake_quantized(x0, x1, x2, num_bits, narrow_range, true)"),
    RULE("FakeQuantWithMinMaxVarsPerChannel",
         "fake_quantized(x0, x1, x2, num_bits, narrow_range, false)"),
    RULE("QuantizeAndDequantizeV2|QuantizeAndDequantizeV4",
         "quantized_and_back(x0, x1, x2, num_bits, signed_input, "
         "default(range_given, false), narrow_range, round_mode, axis)"),
    RULE("QuantizeAndDequantizeV3", "quantized_and_back(x0, x1, x2, x3, signed_input, "
                                    "default(range_given, true), narrow_range, none, axis)"),
    RULE("LSTMBlockCell", "lstm_cell(inputs, " LSTM_OPTIONS),
    RULE("BlockLSTM", "lstm_sequence(inputs, " LSTM_OPTIONS),
    RULE("BlockLSTMV2", "lstm_sequence(inputs, [2, 1], 0, default(cell_clip, 0), use_peephole)"),
    RULE("GRUBlockCell", "gru_cell(x0, x1, x2, x3, x4, x5)"),

    /* signals.rnl. complex.c has the ops that take real tensors too. */
    RULE("Complex", "complex_of(x0, x1)"),
    RULE("Real", "x0[..., 0]"),
    RULE("Imag", "x0[..., 1]"),
    RULE("ComplexAbs", "magnitude(x0)"),
    RULE("Angle", "atan2(x0[..., 1], x0[..., 0])"),
    RULE("Conj", "conjugate(x0)"),
    RULE("FFT", "fft(x0)"),
    RULE("FFT2D", "fft(fft(x0), axis=-2)"),
    RULE("FFT3D", "fft(fft(fft(x0), axis=-2), axis=-3)"),
    RULE("IFFT", "ifft(x0)"),
    RULE("IFFT2D", "ifft(ifft(x0), axis=-2)"),
    RULE("IFFT3D", "ifft(ifft(ifft(x0), axis=-2), axis=-3)"),
    RULE("RFFT", "rfft(x0, x1[0])"),
    RULE("RFFT2D", "fft(rfft(x0, x1[1]), x1[0], -2)"),
    RULE("RFFT3D", "fft(fft(rfft(x0, x1[2]), x1[1], -2), x1[0], -3)"),
    RULE("IRFFT", "irfft(x0, x1[0])"),
    RULE("IRFFT2D", "irfft(ifft(x0, x1[0], -2), x1[1])"),
    RULE("IRFFT3D", "irfft(ifft(ifft(x0, x1[0], -3), x1[1], -2), x1[2])"),
    RULE("AudioSpectrogram",
         "spectrogram(x0, required(window_size), required(stride), magnitude_squared)"),
    RULE("Mfcc", "cepstrum(x0, x1, default(lower_frequency_limit, 20), "
                 "default(upper_frequency_limit, 4000), "
                 "default(filterbank_channel_count, 40), default(dct_coefficient_count, 13))"),

    /* stateless.rnl */
    RULE("StatelessRandomGetKeyCounter", "seeded_stream(x0)"),
    RULE("StatelessRandomGetKeyCounterAlg", "join(seeded_stream(x0), [1])"),
    RULE("StatelessRandomGetAlg", "1"),
    STATELESS("StatelessRandomUniform", "stateless_uniform", "default(dtype, f32)"),
    STATELESS("StatelessRandomNormal", "stateless_normal", "default(dtype, f32)"),
    STATELESS("StatelessTruncatedNormal", "stateless_truncated", "default(dtype, f32)"),
    STATELESS("StatelessRandomUniformFullInt", "stateless_integers",
              "default(dtype, u64), none, none"),
    RULE("StatelessRandomUniformInt",
         "stateless_integers(seeded_stream(x1), x0, dtype_of(x2), x2, x3)"),
    RULE("StatelessRandomUniformIntV2",
         "stateless_integers(given_stream(x1, x2, x3), x0, dtype_of(x4), x4, x5)"),
    /* This draws the classes that TensorFlow draws on one thread. */
    RULE("StatelessMultinomial",
         "stateless_classes(seeded_stream(x2), x0, x1, default(output_dtype, i64))"),
    RULE("StatelessRandomGammaV2", "stateless_gamma(seeded_stream(x1), x0, x2)"),
    RULE("StatelessRandomGammaV3", "stateless_gamma(given_stream(x1, x2, x3), x0, x4)"),
    {0}};
