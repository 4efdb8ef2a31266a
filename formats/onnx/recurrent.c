/* RNN, GRU and LSTM, as a loop for each direction. The product of the inputs is made for all steps
 * at once, so a step is one product and elementwise work. */
#include "formats/onnx/expansion.h"

/* `parameters` is how many it takes: none, an alpha, or a beta as well. */
static const struct {
    const char *formula;
    int parameters;
    double alpha, beta;
} activations[] = {{.formula = "sigmoid(z)"},
                   {.formula = "tanh(z)"},
                   {.formula = "relu(z)"},
                   {.formula = "softsign(z)"},
                   {.formula = "softplus(z)"},
                   {.formula = "leaky_relu(z, alpha)", .parameters = 1, .alpha = 0.01},
                   {.formula = "where(z > alpha, z, 0)", .parameters = 1, .alpha = 1},
                   {.formula = "where(z < 0, alpha * expm1(z), z)", .parameters = 1, .alpha = 1},
                   {"alpha * z + beta", 2, 1, 0},
                   {"alpha * tanh(beta * z)", 2, 1, 1},
                   {"clip(alpha * z + beta, 0, 1)", 2, 0.2, 0.5}};
#define ACTIVATION_NAMES                                                                   \
    "Sigmoid|Tanh|Relu|Softsign|Softplus|LeakyRelu|ThresholdedRelu|Elu|Affine|ScaledTanh|" \
    "HardSigmoid"

static rn_term item_or(rn_onnx_call *n, const char *name, size_t index, double otherwise) {
    rn_term list = rn_onnx_get(n, name);
    return rn_term_is_list(&list) && index < list.count ? rn_term_item(&list, index)
                                                        : RN_REAL(otherwise);
}

/* Applies that one of the direction's activations to a name. The lists of alphas and of betas have
 * entries only for the activations that take one. */
static void activate(rn_onnx_call *n, const char *name, int which) {
    int64_t listed = rn_onnx_length(n, "activations");
    int64_t wanted = (rn_onnx_int(n, "d * per_direction") + which) % RN_MAX(listed, 1);
    size_t alphas = 0, betas = 0;
    int kind = 0;
    for (int64_t i = 0; i <= wanted; i++) {
        alphas += activations[kind].parameters >= 1;
        betas += activations[kind].parameters == 2;
        rn_onnx_let(n, "k", RN_INT(i));
        kind = rn_onnx_choice(n, "activations[k]", ACTIVATION_NAMES);
    }
    rn_onnx_let(n, "alpha", item_or(n, "activation_alpha", alphas, activations[kind].alpha));
    rn_onnx_let(n, "beta", item_or(n, "activation_beta", betas, activations[kind].beta));
    rn_onnx_let(n, "z", rn_onnx_get(n, name));
    if (which < 2 && rn_onnx_has(n, "clip"))
        rn_onnx_do(n, "z = clip(z, -clip, clip)");
    rn_onnx_let(n, name, rn_onnx_get(n, activations[kind].formula));
}

/* ---- Steps, from h (and c) to new_h (and new_c) ---- */

#define START_STEP "h = state[0]; given = gather(projected, t);"
#define RECURRENT_PRODUCT "matmul(h, r_d, transpose_b=true)"

/* Past its length, a sequence keeps its state and gives zeros. */
static void finish_step(rn_onnx_call *n, bool has_cell) {
    rn_onnx_do(n, "rows = [new_h]");
    if (rn_onnx_has(n, "lengths")) {
        rn_onnx_do(n, "live = t < ends; rows = [where(live, new_h, 0)];"
                      "new_h = where(live, new_h, h)");
        if (has_cell)
            rn_onnx_do(n, "new_c = where(live, new_c, c)");
    }
    rn_onnx_do(n, has_cell ? "state = [new_h, new_c]" : "state = [new_h]");
}

static void rnn_step(rn_onnx_call *n) {
    rn_onnx_do(n, START_STEP "new_h = " RECURRENT_PRODUCT " + given");
    activate(n, "new_h", 0);
    finish_step(n, false);
}

static void gru_step(rn_onnx_call *n) {
    bool resets_product = rn_onnx_int(n, "linear_before_reset");
    rn_onnx_do(n, START_STEP "update, reset, candidate = split(given, 3, 1)");
    rn_onnx_do(n, resets_product ? "from_h = split(" RECURRENT_PRODUCT ", 3, 1)"
                                 : "from_h = split(matmul(h, r_gates, transpose_b=true), 2, 1)");
    rn_onnx_do(n, "update = update + from_h[0]; reset = reset + from_h[1]");
    activate(n, "update", 0);
    activate(n, "reset", 0);
    rn_onnx_do(n, resets_product
                      ? "candidate = candidate + reset * (from_h[2] + candidate_bias)"
                      : "candidate = candidate + matmul(reset * h, r_candidate, transpose_b=true)");
    activate(n, "candidate", 1);
    rn_onnx_do(n, "new_h = candidate + update * (h - candidate)");
    finish_step(n, false);
}

static void lstm_step(rn_onnx_call *n) {
    bool peeps = rn_onnx_has(n, "p");
    rn_onnx_do(n, START_STEP "c = state[1];"
                             "i, o, f, g = split(" RECURRENT_PRODUCT " + given, 4, 1)");
    if (peeps)
        rn_onnx_do(n, "i = i + peepholes[0] * c; f = f + peepholes[2] * c");
    activate(n, "i", 0);
    if (rn_onnx_int(n, "input_forget"))
        rn_onnx_do(n, "f = 1 - i");
    else
        activate(n, "f", 0);
    activate(n, "g", 1);
    rn_onnx_do(n, "new_c = f * c + i * g; squashed = new_c");
    if (peeps)
        rn_onnx_do(n, "o = o + peepholes[1] * new_c");
    activate(n, "o", 0);
    activate(n, "squashed", 2);
    rn_onnx_do(n, "new_h = o * squashed");
    finish_step(n, true);
}

/* ---- What a direction works out before its loop ---- */

static void prepare_gru(rn_onnx_call *n) {
    if (!rn_onnx_int(n, "linear_before_reset"))
        rn_onnx_do(n,
                   "gates = 2 * shape(r_d)[1]; r_gates = r_d[:gates]; r_candidate = r_d[gates:]");
    else if (!rn_onnx_has(n, "b"))
        rn_onnx_do(n, "candidate_bias = 0");
    else
        rn_onnx_do(n, "parts = split(r_bias, 3); candidate_bias = parts[2];"
                      "r_bias = concat([parts[0], parts[1], zeros_like(parts[2])])");
}

static void prepare_lstm(rn_onnx_call *n) {
    if (rn_onnx_has(n, "p"))
        rn_onnx_do(n, "peepholes = split(p[d], 3)");
}

typedef struct cell {
    rn_onnx_rule *prepare, *step;
    int activation_count;
    bool has_cell;
} cell;

static void start_state(rn_onnx_call *n, const char *name, const char *initial) {
    rn_onnx_let(n, "given", rn_onnx_get(n, initial));
    const char *formula = !rn_onnx_has(n, "given")   ? "zeros([shape(x)[1], shape(r)[2]], T)"
                          : rn_onnx_int(n, "layout") ? "given[:, d]"
                                                     : "given[d]";
    rn_onnx_let(n, "given", rn_onnx_get(n, formula));
    /* An empty sequence ends with zeros, as in ONNX Runtime. */
    rn_onnx_let(n, name,
                rn_onnx_get(n, rn_onnx_has(n, "lengths") ? "where(ends > 0, given, 0)" : "given"));
}

static rn_term reversed(rn_onnx_call *n, const char *name) {
    rn_onnx_let(n, "given", rn_onnx_get(n, name));
    return rn_onnx_get(n, rn_onnx_has(n, "lengths") ? "reverse_sequence(given, lengths, 0, 1)"
                                                    : "reverse(given, 0)");
}

/* Binds `results` to the outputs of direction d, without an axis for it. */
static void run_direction(rn_onnx_call *n, const cell *c, bool backwards) {
    bool has_bias = rn_onnx_has(n, "b"), gives_rows = rn_onnx_wants(n, 0);
    rn_onnx_let(n, "ordered", backwards ? reversed(n, "x") : rn_onnx_get(n, "x"));
    rn_onnx_do(n, "r_d = r[d]; projected = matmul(ordered, w[d], transpose_b=true)");
    if (has_bias)
        rn_onnx_do(n, "w_bias, r_bias = split(b[d], 2)");
    if (c->prepare)
        c->prepare(n);
    if (has_bias)
        rn_onnx_do(n, "projected = projected + (w_bias + r_bias)");
    start_state(n, "h", "initial_h");
    if (c->has_cell)
        start_state(n, "c", "initial_c");
    rn_onnx_do(n, c->has_cell ? "state = [h, c]" : "state = [h]");
    rn_onnx_repeat(n, &(rn_onnx_loop){.count = "steps", .step = c->step, .row_count = gives_rows});
    rn_onnx_let(n, "all_h",
                !gives_rows ? RN_NONE
                : backwards ? reversed(n, "rows[0]")
                            : rn_onnx_get(n, "rows[0]"));
    rn_onnx_do(n, "results = [all_h, state[0], state[-1]]");
}

static void recur(rn_onnx_call *n, const cell *c) {
    enum { FORWARD, REVERSE, BOTH };
    int direction = rn_onnx_choice(n, "direction", "forward|reverse|bidirectional");
    bool batch_first = rn_onnx_int(n, "layout");
    if (batch_first)
        rn_onnx_do(n, "x = transpose(x, [1, 0, 2])");
    if (rn_onnx_has(n, "lengths"))
        rn_onnx_do(n, "ends = cast(lengths, i64)[:, none]");
    rn_onnx_let(n, "per_direction", RN_INT(c->activation_count));
    rn_onnx_do(n, "steps = shape(x, i64)[0]; d = 0");
    run_direction(n, c, direction == REVERSE);
    if (direction == BOTH) {
        rn_onnx_do(n, "forward = results; d = 1");
        run_direction(n, c, true);
    }
    const rn_value **outputs = rn_new_values(n->b, 2 + c->has_cell);
    for (int i = 0; outputs && i < 2 + c->has_cell; i++) {
        if (!rn_onnx_wants(n, i))
            continue;
        rn_onnx_let(n, "i", RN_INT(i));
        rn_onnx_do(n, direction == BOTH ? "y = stack([forward[i], results[i]], -3)"
                                        : "y = expand_dims(results[i], -3)");
        if (batch_first)
            rn_onnx_do(n, i ? "y = transpose(y, [1, 0, 2])" : "y = transpose(y, [2, 0, 1, 3])");
        outputs[i] = rn_onnx_value_of(n, "y");
    }
    rn_onnx_let(n, "y", RN_VALS(outputs, 2 + c->has_cell));
}

static void rnn(rn_onnx_call *n) {
    recur(n, &(cell){.step = rnn_step, .activation_count = 1});
}
static void gru(rn_onnx_call *n) {
    recur(n, &(cell){prepare_gru, gru_step, 2, false});
}
static void lstm(rn_onnx_call *n) {
    recur(n, &(cell){prepare_lstm, lstm_step, 3, true});
}

#define INPUTS "(x, w, r, b=none, lengths=none, initial_h=none,"
#define ATTRIBUTES \
    "direction='forward', layout=false, clip=none, activation_alpha=none, activation_beta=none)"

const rn_onnx_op rn_onnx_recurrent_ops[] = {
    {.signature = "RNN" INPUTS "activations=['Tanh']," ATTRIBUTES, .rule = rnn, .widens = true},
    {.signature =
         "GRU" INPUTS "activations=['Sigmoid', 'Tanh'], linear_before_reset=false," ATTRIBUTES,
     .rule = gru,
     .widens = true},
    {.signature = "LSTM" INPUTS "initial_c=none, p=none, activations=['Sigmoid', 'Tanh', 'Tanh'],"
                  "input_forget=false," ATTRIBUTES,
     .rule = lstm,
     .widens = true},
    {0}};
