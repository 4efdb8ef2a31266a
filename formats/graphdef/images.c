/* The ops on images that take more than a formula. */
#include <string.h>

#include "formats/graphdef/table.h"

/* A window may instead lie along the channels, and then moves by its own size. */
void rn_tf_build_max_pool(rn_tf_call *c) {
    rn_term size = rn_tf_term(c, "ksize");
    bool pools_channels = !rn_tf_is_channels_first(c) && size.kind == RN_TERM_INTS &&
                          size.count == 4 && size.ints[3] > 1 && size.ints[1] == 1 &&
                          size.ints[2] == 1;
    if (pools_channels)
        rn_tf_let(c, "k", RN_INT(size.ints[3]));
    rn_tf_evaluate(c, pools_channels
                          ? "reduce_max(reshape(x0, [0, 0, 0, -1, k], copy_zeros=true), -1)"
                          : c->node->rule->formula);
}

/* Sets s to the result's shape, of which the node may give only the height and the width. */
void rn_tf_build_conv_input_grad(rn_tf_call *c) {
    const rn_value *sizes = rn_tf_input(c, 0);
    bool is_short = sizes && rn_shape_count(&sizes->shape) == 2;
    rn_tf_do(c, is_short ? "s = concat([gather(shape(x2), [0]), x0, gather(shape(x1), [2])])"
                         : "s = reordered(x0)");
    rn_tf_follow_rule(c);
}

/* The statistics may be f32 where the images are not. */
#define NORMALIZED                                                                          \
    "y = as(batch_normalization(x, by_channel(m, x), by_channel(v, x), by_channel(x2, x), " \
    "by_channel(x1, x), default(epsilon, 0.0001)), x0);"

static void normalize_by_batch(rn_tf_call *c) {
    static const int64_t last[] = {0, 1, 2, 3}, first[] = {0, 2, 3, 4};
    int count = rn_message_size(rn_tf_field(c, "data_format", RN_TF_STRING)) == 5 ? 4 : 3;
    rn_tf_let(c, "a", RN_INTS(rn_tf_is_channels_first(c) ? first : last, count));
    rn_tf_do(c, "x = as(x0, x1); m = reduce_mean(x, a); v = reduce_variance(x, a);" NORMALIZED
                "n = as(size(x, i64), v) / as(size(v), v); u = v * (n / maximum(n - 1, 1))");
    rn_term factor = rn_tf_term(c, "exponential_avg_factor");
    rn_tf_let(c, "f", factor);
    bool blends = factor.kind == RN_TERM_REAL && factor.number.f != 1;
    rn_tf_evaluate(c,
                   blends ? "(y, x3 + (m - x3) * f, x4 + (u - x4) * f, m, v)" : "(y, m, u, m, v)");
}

static void normalize_as_given(rn_tf_call *c) {
    rn_tf_do(c, "x = as(x0, x1); m = x3; v = x4;" NORMALIZED);
    rn_tf_evaluate(c, "(y, m, v, m, v)");
}

void rn_tf_build_batch_norm(rn_tf_call *c) {
    if (rn_tf_number(c, "is_training", 1))
        normalize_by_batch(c);
    else
        normalize_as_given(c);
    if (!strcmp(c->node->op, "FusedBatchNormV3"))
        rn_tf_evaluate(c, "0.0");
}

void rn_tf_build_global_batch_norm(rn_tf_call *c) {
    rn_tf_do(c, rn_tf_number(c, "scale_after_normalization", 0) ? "s = x4" : "s = none");
    rn_tf_evaluate(c, "batch_normalization(x0, x1, x2, x3, s, variance_epsilon)");
}

/* Sets c to the coordinates, and a and h to the cubic that goes with them. */
void rn_tf_build_resize(rn_tf_call *c) {
    bool is_centred = rn_tf_number(c, "half_pixel_centers", 0) != 0;
    rn_tf_let(c, "c",
              RN_STRING(rn_tf_number(c, "align_corners", 0) ? "align_corners"
                        : is_centred                        ? "half_pixel"
                                                            : "asymmetric"));
    rn_tf_let(c, "a", RN_REAL(is_centred ? -0.5 : -0.75));
    rn_tf_let(c, "h", RN_FLAG(is_centred));
    rn_tf_follow_rule(c);
}

void rn_tf_build_padded_suppression(rn_tf_call *c) {
    rn_tf_do(c, "i = non_max_suppression(x0, x1, x2, x3, x4); n = size(i)");
    rn_tf_evaluate(c, rn_tf_number(c, "pad_to_max_output_size", 0)
                          ? "(concat([i, zeros([x2 - n], i32)]), n)"
                          : "(i, n)");
}
