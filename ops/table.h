/* The list of the ops that this folder defines. graph/op_table.h looks them up by name. */
#ifndef RN_OPS_TABLE_H
#define RN_OPS_TABLE_H

#include "ops/op.h"

/* clang-format off */
#define RN_ARITHMETIC_OPS(X)                                                                     \
    X(add) X(subtract) X(multiply) X(divide) X(divide_no_nan) X(floordiv) X(floormod)            \
    X(truncatediv) X(truncatemod) X(pow) X(maximum) X(minimum) X(squared_difference) X(add_n)    \
    X(bias_add) X(clip_by_value) X(negative) X(abs) X(sign) X(square) X(reciprocal)
#define RN_MATHS_OPS(X)                                                                          \
    X(floor) X(ceil) X(round) X(sqrt) X(rsqrt) X(exp) X(expm1) X(log) X(log1p) X(sin) X(cos)     \
    X(tan) X(asin) X(acos) X(atan) X(atan2) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh)   \
    X(erf) X(erfc)
#define RN_COMPARISON_OPS(X)                                                                     \
    X(equal) X(not_equal) X(less) X(less_equal) X(greater) X(greater_equal) X(is_nan) X(is_inf)  \
    X(is_finite)
#define RN_LOGIC_OPS(X)                                                                          \
    X(logical_and) X(logical_or) X(logical_xor) X(logical_not) X(bitwise_and) X(bitwise_or)      \
    X(bitwise_xor) X(invert) X(left_shift) X(right_shift)
#define RN_ACTIVATION_OPS(X)                                                                     \
    X(relu) X(relu6) X(leaky_relu) X(elu) X(selu) X(gelu) X(silu) X(sigmoid) X(log_sigmoid)      \
    X(softplus) X(softsign)
#define RN_REDUCTION_OPS(X)                                                                      \
    X(reduce_sum) X(reduce_mean) X(reduce_prod) X(reduce_max) X(reduce_min) X(reduce_all)        \
    X(reduce_any) X(reduce_logsumexp) X(reduce_variance) X(reduce_std) X(moments)                \
    X(count_nonzero) X(argmax) X(argmin) X(cumsum) X(cumprod)
#define RN_LAYER_OPS(X)                                                                          \
    X(matmul) X(einsum) X(conv2d) X(conv2d_transpose) X(depthwise_conv2d) X(max_pool)            \
    X(max_pool_with_argmax) X(avg_pool) X(conv1d) X(conv3d) X(conv3d_transpose) X(max_pool3d)    \
    X(avg_pool3d) X(attention) X(rotary_embedding) X(quantized_matmul)
#define RN_QUANTIZATION_OPS(X)                                                                   \
    X(quantize_linear) X(dequantize_linear) X(unpack_int4) X(matmul_integer) X(conv2d_integer)
#define RN_IMAGE_OPS(X)                                                                          \
    X(resize) X(scale_and_translate) X(crop_and_resize) X(non_max_suppression)                   \
    X(batched_non_max_suppression)
#define RN_FOURIER_OPS(X)                                                                        \
    X(fft) X(ifft) X(rfft) X(irfft)
#define RN_NORMALIZATION_OPS(X)                                                                  \
    X(softmax) X(log_softmax) X(l2_normalize) X(layer_norm) X(rms_norm) X(batch_normalization)   \
    X(moving_batch_norm) X(local_response_normalization) X(dropout)
#define RN_LOSS_OPS(X)                                                                           \
    X(softmax_cross_entropy_with_logits) X(sparse_softmax_cross_entropy_with_logits)             \
    X(sigmoid_cross_entropy_with_logits)
#define RN_SHAPE_OPS(X)                                                                          \
    X(shape) X(size) X(rank) X(broadcast_dynamic_shape) X(identity) X(cast) X(bitcast)           \
    X(reshape) X(squeeze) X(expand_dims) X(ensure_shape) X(placeholder_with_default)
#define RN_LAYOUT_OPS(X)                                                                         \
    X(transpose) X(reverse) X(broadcast_to) X(tile) X(slice) X(strided_slice) X(split)           \
    X(unstack) X(concat) X(stack) X(pad) X(roll) X(reverse_sequence) X(space_to_batch)           \
    X(batch_to_space) X(space_to_depth) X(depth_to_space)
#define RN_SELECTION_OPS(X)                                                                      \
    X(where) X(boolean_mask) X(gather) X(gather_nd) X(gather_elements) X(embedding_lookup)       \
    X(scatter_nd) X(tensor_scatter_nd_update) X(tensor_scatter_nd_add) X(tensor_scatter_nd_mul)  \
    X(tensor_scatter_nd_min) X(tensor_scatter_nd_max) X(scatter_elements)                        \
    X(unsorted_segment_sum) X(one_hot) X(top_k) X(sort) X(argsort) X(searchsorted) X(band_part)  \
    X(triu) X(tril)
#define RN_CREATION_OPS(X)                                                                       \
    X(constant) X(load) X(zeros) X(ones) X(fill) X(zeros_like) X(ones_like) X(eye) X(range)      \
    X(linspace) X(random_uniform) X(random_normal) X(truncated_normal) X(random_categorical)     \
    X(glorot_uniform) X(glorot_normal) X(he_uniform) X(he_normal)
#define RN_VARIABLE_OPS(X)                                                                       \
    X(assign) X(assign_add) X(assign_sub)
#define RN_GRADIENT_OPS(X)                                                                       \
    X(stop_gradient) X(global_norm) X(clip_by_global_norm)
#define RN_CHECKING_OPS(X)                                                                       \
    X(with_dependencies) X(assert) X(check_numerics) X(print)
#define RN_TENSOR_LIST_OPS(X)                                                                    \
    X(tensor_list) X(tensor_list_from_tensor) X(tensor_list_set_item) X(tensor_list_scatter)     \
    X(tensor_list_length) X(tensor_list_get_item) X(tensor_list_gather) X(tensor_list_stack)     \
    X(tensor_list_concat)

#define RN_OP_GROUPS(G)                                   \
    G("Arithmetic", RN_ARITHMETIC_OPS)                    \
    G("Maths", RN_MATHS_OPS)                              \
    G("Comparisons", RN_COMPARISON_OPS)                   \
    G("Logic and bits", RN_LOGIC_OPS)                     \
    G("Activations", RN_ACTIVATION_OPS)                   \
    G("Reductions", RN_REDUCTION_OPS)                     \
    G("Products, convolution and pooling", RN_LAYER_OPS)  \
    G("Quantisation", RN_QUANTIZATION_OPS)                \
    G("Images and boxes", RN_IMAGE_OPS)                   \
    G("Fourier transforms", RN_FOURIER_OPS)               \
    G("Normalisation and dropout", RN_NORMALIZATION_OPS)  \
    G("Losses", RN_LOSS_OPS)                              \
    G("Shapes and dtypes", RN_SHAPE_OPS)                  \
    G("Rearranging", RN_LAYOUT_OPS)                       \
    G("Selecting", RN_SELECTION_OPS)                      \
    G("Making tensors", RN_CREATION_OPS)                  \
    G("Tensor lists", RN_TENSOR_LIST_OPS)                 \
    G("Checks and dependencies", RN_CHECKING_OPS)         \
    G("Variables", RN_VARIABLE_OPS)

/* The ops that are marked RN_INTERNAL_OP. */
#define RN_INTERNAL_OPS(X)                                                                       \
    X(select) X(compact) X(take_masked) X(sum_like) X(broadcast_like) X(reshape_like)            \
    X(split_like) X(pow_slope) X(reduction_rows) X(layer_weights) X(max_pool_grad) X(cond)       \
    X(while_loop) X(all_reduce) X(sgd_update) X(momentum_update) X(adam_update) X(unsupported)  \
    X(einsum_grad) X(neighbour_sum) X(suppress) X(count_true) X(regroup_heads) X(linear_scan)  \
    X(tensor_list_written)

/* X(another name that users may write, the op). The op's summary mentions it. */
#define RN_OP_SYNONYMS(X)                                                                        \
    X(truediv, divide) X(mod, floormod) X(clip, clip_by_value) X(rint, round) X(swish, silu)     \
    X(max_pool2d, max_pool) X(avg_pool2d, avg_pool) X(batch_norm, batch_normalization)           \
    X(lrn, local_response_normalization)
/* clang-format on */

#define RN_DECLARE_OP(name) extern const rn_op_def rn_op_##name;
#define RN_DECLARE_GROUP(title, ops) ops(RN_DECLARE_OP)
RN_OP_GROUPS(RN_DECLARE_GROUP)
RN_GRADIENT_OPS(RN_DECLARE_OP)
RN_INTERNAL_OPS(RN_DECLARE_OP)

#endif
