/* TensorFlow's ops on images whose formula depends on the node. Their defs are in images.rnl. */
#include <string.h>

#include "formats/graphdef/table.h"

/* MaxPool may instead pool along the channels, with a stride equal to the window's size. */
void rn_tf_build_max_pool(rn_tf_call *c) {
    rn_term size = rn_tf_term(c, "ksize");
    bool pools_channels = !rn_tf_is_channels_first(c) && size.kind == RN_TERM_INTS &&
                          size.count == 4 && size.ints[3] > 1 && size.ints[1] == 1 &&
                          size.ints[2] == 1;
    rn_tf_evaluate(c, pools_channels
                          ? "reduce_max(reshape(x0, [0, 0, 0, -1, ksize[3]], copy_zeros=true), -1)"
                          : c->node->rule->formula);
}

static rn_term normalize_by_batch(rn_tf_call *c) {
    static const int64_t last[] = {0, 1, 2, 3}, first[] = {0, 2, 3, 4};
    int axis_count = rn_message_size(rn_tf_field(c, "data_format", RN_TF_STRING)) == 5 ? 4 : 3;
    rn_term factor = rn_tf_term(c, "exponential_avg_factor");
    bool blends = factor.kind == RN_TERM_REAL && factor.number.f != 1;
    rn_term arguments[8] = {[5] = rn_tf_term(c, "epsilon"),
                            [6] = blends ? factor : RN_NONE,
                            [7] = RN_INTS(rn_tf_is_channels_first(c) ? first : last, axis_count)};
    for (int i = 0; i < (blends ? 5 : 3); i++)
        arguments[i] = RN_VAL(rn_tf_input(c, i));
    return rn_eval_def(&c->scope, "training_batch_norm", arguments, RN_COUNT(arguments));
}

void rn_tf_build_batch_norm(rn_tf_call *c) {
    if (rn_tf_number(c, "is_training", 1))
        rn_tf_give_term(c, normalize_by_batch(c));
    else
        rn_tf_evaluate(c, "fused_batch_norm(x0, x1, x2, x3, x4, epsilon)");
    if (!strcmp(c->node->op, "FusedBatchNormV3"))
        rn_tf_give_term(c, RN_REAL(0));
}
