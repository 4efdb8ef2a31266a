/* ONNX's ops on sequences of tokens or steps. Their defs are in attention.rnl and recurrent.rnl. */
#include "formats/onnx/expansion.h"

#define ACTIVATION_NAMES                                                                   \
    "Sigmoid|Tanh|Relu|Softsign|Softplus|LeakyRelu|ThresholdedRelu|Elu|Affine|ScaledTanh|" \
    "HardSigmoid"

/* For each activation: whether it takes no parameter, an alpha, or a beta too, and their
 * defaults. */
static const struct {
    int count;
    double defaults[2];
} activation_parameters[] = {[5] = {1, {0.01}}, {1, {1}},    {1, {1}},
                             {2, {1, 0}},       {2, {1, 1}}, {2, {0.2, 0.5}}};

/* activation(names, alphas, betas, index) is [name, alpha, beta] for one activation of a recurrent
 * op. The lists of alphas and of betas have entries only for the activations that take one. */
rn_term rn_onnx_activation(const rn_builtin_call *c) {
    const rn_term *names = &c->args[0].term;
    if (!rn_term_is_list(names) || !names->count) {
        rn_eval_refuse(c->scope, "'activations' must be a list of names");
        return RN_NONE;
    }
    rn_term *result = rn_eval_new_terms(c->scope, 3);
    if (!result)
        return RN_NONE;
    size_t wanted = (size_t)c->args[3].term.number.i % names->count, taken[2] = {0, 0};
    for (size_t i = 0; i <= wanted; i++) {
        result[0] = rn_term_item(names, i);
        int kind = rn_eval_choice(c->scope, result[0], "activations", ACTIVATION_NAMES);
        for (int which = 0; which < RN_MIN(activation_parameters[kind].count, 2); which++) {
            const rn_term *listed = &c->args[1 + which].term;
            size_t at = taken[which]++;
            result[1 + which] = rn_term_is_list(listed) && at < listed->count
                                    ? rn_term_item(listed, at)
                                    : RN_REAL(activation_parameters[kind].defaults[which]);
        }
    }
    return RN_ITEMS(result, 3);
}

const rn_onnx_op rn_onnx_sequence_ops[] = {
    {.signature = "Attention"},
    {.signature = "RotaryEmbedding"},
    {.signature = "LinearAttention", .widens = true, .typed_like = {0, 3, 3}},
    {.signature = "RNN", .widens = true},
    {.signature = "GRU", .widens = true},
    {.signature = "LSTM", .widens = true},
    {0}};
