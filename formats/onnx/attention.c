/* Attention and its position embeddings. Heads are [batch, head, position, feature]. */
#include "formats/onnx/expansion.h"

/* From [batch, position, head * feature]. */
static void split_heads(rn_onnx_call *n, const char *name, const char *count) {
    if (!rn_onnx_has(n, count))
        rn_onnx_refuse(n, "an input of three axes needs '%s'", count);
    rn_onnx_let(n, "packed", rn_onnx_get(n, name));
    rn_onnx_let(n, "heads", rn_onnx_get(n, count));
    rn_onnx_do(n, "width = shape(packed, i64)[2] // heads"); /* -1 says nothing of an empty one */
    rn_onnx_let(
        n, name,
        rn_onnx_get(n, "transpose(reshape(packed, [0, 0, heads, width], true), [0, 2, 1, 3])"));
}

static void split_all_heads(rn_onnx_call *n, const char *value_count) {
    split_heads(n, "q", "q_num_heads");
    split_heads(n, "k", "kv_num_heads");
    split_heads(n, "v", value_count);
}

/* Repeats each head of a name in place, until it has as many as `like`. */
static void share_heads(rn_onnx_call *n, const char *name, const char *like) {
    rn_onnx_let(n, "few", rn_onnx_get(n, name));
    rn_onnx_let(n, "many", rn_onnx_get(n, like));
    rn_onnx_do(n, "heads = shape(many)[1]; shared = range(heads) // (heads // shape(few)[1])");
    rn_onnx_let(n, name, rn_onnx_get(n, "gather(few, shared, 1)"));
}

static void join_heads(rn_onnx_call *n) {
    rn_onnx_do(n, "y = reshape(transpose(y, [0, 2, 1, 3]), [0, 0, -1], true)");
}

/* Where nothing else tells, a count of heads is a sign of three axes. */
static bool is_packed(rn_onnx_call *n, const char *name, const char *count) {
    int rank = rn_onnx_rank(n, name);
    return rank == RN_UNKNOWN ? rn_onnx_has(n, count) : rank == 3;
}

/* A size that is known at load, or else RN_UNKNOWN. */
static int64_t known_size(rn_onnx_call *n, const char *name, int axis) {
    const rn_value *x = rn_onnx_value_of(n, name);
    return x && x->shape.rank == 4 ? RN_MAX(x->shape.dims[axis], RN_UNKNOWN) : RN_UNKNOWN;
}

static void default_scale(rn_onnx_call *n) {
    rn_onnx_do(n, "scale = rsqrt(cast(shape(q)[3], T))");
}

/* Adds to `bias`. */
static void hide_unless(rn_onnx_call *n, const char *seen) {
    rn_onnx_let(n, "seen", rn_onnx_get(n, seen));
    rn_onnx_do(n, "hidden = where(seen, zeros([], T), -inf)");
    rn_onnx_do(n, rn_onnx_has(n, "bias") ? "bias = bias + hidden" : "bias = hidden");
}

/* Binds `bias` to what is added to the scores, or to none. True if it may hide a whole row. */
static bool make_bias(rn_onnx_call *n) {
    bool has_mask = rn_onnx_has(n, "mask"), has_lengths = rn_onnx_has(n, "lengths");
    bool looks_back = rn_onnx_int(n, "left_window_size >= 0");
    if (rn_onnx_is_of(n, "mask", RN_BOOLS))
        rn_onnx_do(n, "mask = where(mask, zeros([], T), -inf)");
    rn_onnx_do(n, has_mask ? "missing = shape(k)[2] - shape(mask)[-1];"
                             "bias = pad(cast(mask, T), [0, missing], 'CONSTANT', -inf, -1)"
                           : "bias = none");
    /* The queries are the last of the keys that count. */
    if (has_lengths)
        rn_onnx_do(n, "ends = lengths[:, none, none, none]; past_length = ends - shape(q, i64)[2]");
    rn_onnx_do(n, "keys = range(shape(k, i64)[2]);"
                  "queries = range(shape(q, i64)[2])[:, none] + past_length");
    if (has_lengths)
        hide_unless(n, "keys < ends");
    if (rn_onnx_int(n, "is_causal"))
        hide_unless(n, "keys <= queries");
    if (looks_back)
        hide_unless(n, "queries - keys <= left_window_size");
    if (rn_onnx_int(n, "right_window_size >= 0"))
        hide_unless(n, "keys - queries <= right_window_size");
    return has_mask || has_lengths || looks_back;
}

static void attend(rn_onnx_call *n) {
    bool packed = is_packed(n, "q", "q_num_heads");
    if (packed)
        split_all_heads(n, "kv_num_heads");
    rn_onnx_do(n, rn_onnx_has(n, "past_key")
                      ? "past_length = shape(past_key, i64)[2]; k = concat([past_key, k], 2);"
                        "v = concat([past_value, v], 2)"
                      : "past_length = 0");
    rn_onnx_do(n, "present_key = k; present_value = v");
    int64_t heads = known_size(n, "q", 1);
    if (heads == RN_UNKNOWN || heads != known_size(n, "k", 1)) {
        share_heads(n, "k", "q");
        share_heads(n, "v", "q");
    }
    if (!rn_onnx_has(n, "scale"))
        default_scale(n);
    rn_onnx_do(n, "scores = matmul(q, k, transpose_b=true) * scale; raw = scores");
    if (rn_onnx_int(n, "softcap > 0"))
        rn_onnx_do(n, "scores = tanh(scores / softcap) * softcap");
    rn_onnx_do(n, "capped = scores");
    bool may_hide_row = make_bias(n);
    if (rn_onnx_has(n, "bias"))
        rn_onnx_do(n, "scores = scores + bias");
    rn_onnx_do(n, "weights = softmax(scores); y = weights @ cast(v, T)");
    if (may_hide_row)
        rn_onnx_do(n, "blind = reduce_max(bias, -1, true) == -inf;"
                      "y = where(blind, 0, y); weights = where(blind, 0, weights)");
    n->typed_like[2] = 2;
    if (packed)
        join_heads(n);
    rn_onnx_do(n, "y = [y, present_key, present_value,"
                  "     [raw, capped, scores, weights][qk_matmul_output_mode]]");
}

static void rotate(rn_onnx_call *n) {
    bool packed = is_packed(n, "x", "num_heads");
    if (packed)
        split_heads(n, "x", "num_heads");
    if (rn_onnx_has(n, "positions"))
        rn_onnx_do(n, "cos = gather(cos, positions); sin = gather(sin, positions)");
    bool is_partial = rn_onnx_int(n, "rotary_embedding_dim") != 0;
    if (is_partial)
        rn_onnx_do(n, "x, rest = split(x, [rotary_embedding_dim, -1], 3)");
    bool interleaved = rn_onnx_int(n, "interleaved");
    rn_onnx_do(n, interleaved ? "a = x[..., ::2]; b = x[..., 1::2]" : "a, b = split(x, 2, 3)");
    rn_onnx_do(n, "cos = cos[:, none]; sin = sin[:, none];"
                  "turned = [a * cos - b * sin, a * sin + b * cos]");
    rn_onnx_do(n,
               interleaved ? "y = reshape(stack(turned, 4), shape(x))" : "y = concat(turned, 3)");
    if (is_partial)
        rn_onnx_do(n, "y = concat([y, rest], 3)");
    if (packed)
        join_heads(n);
}

/* ---- Linear attention, whose memory is [batch, head, key feature, value feature] ---- */

static void remember(rn_onnx_call *n) {
    rn_onnx_do(n, "memory = state[0]; key = gather(k, t, 2)[..., none];"
                  "value = gather(v, t, 2)[:, :, none]");
    if (rn_onnx_has(n, "decay"))
        rn_onnx_do(n, "memory = memory * exp(gather(decay, t, 2))[..., none]");
    if (rn_onnx_has(n, "beta"))
        rn_onnx_do(n, "value = gather(beta, t, 1)[..., none, none]"
                      " * (value - reduce_sum(memory * key, 2, true))");
    rn_onnx_do(n, "memory = memory + key * value; state = [memory];"
                  "queries = reshape(gather(q, t, 2), [0, v_num_heads, -1, shape(q)[3]], true);"
                  "read = queries @ memory");
    rn_onnx_do(n, rn_onnx_wants(n, 2) ? "rows = [read, memory]" : "rows = [read]");
}

/* The update rule follows from which of `decay` and `beta` are given. */
static void attend_linearly(rn_onnx_call *n) {
    bool has_more_values = rn_onnx_int(n, "v_num_heads != 0"), gives_states = rn_onnx_wants(n, 2);
    if (!has_more_values)
        rn_onnx_do(n, "v_num_heads = kv_num_heads");
    split_all_heads(n, "v_num_heads");
    if (has_more_values) {
        share_heads(n, "q", "v");
        share_heads(n, "k", "v");
    }
    if (rn_onnx_has(n, "decay"))
        split_heads(n, "decay", "v_num_heads");
    if (rn_onnx_int(n, "scale == 0"))
        default_scale(n);
    if (rn_onnx_has(n, "past"))
        n->typed_like[1] = n->typed_like[2] = 3;
    else
        rn_onnx_do(n, "past = zeros([shape(k)[0], v_num_heads, shape(k)[3], shape(v)[3]], T)");
    rn_onnx_do(n, "state = [past]; steps = shape(q, i64)[2]");
    rn_onnx_repeat(
        n, &(rn_onnx_loop){.count = "steps", .step = remember, .row_count = 1 + gives_states});
    rn_onnx_do(n, "width = shape(q, i64)[1] * shape(v, i64)[3];"
                  "y = transpose(reshape(rows[0], [steps, shape(q, i64)[0], width]), [1, 0, 2]);"
                  "y = [y * scale, state[0]]");
    if (gives_states)
        rn_onnx_do(n, "states = reshape(rows[1], concat([[steps], shape(past, i64)]));"
                      "y = [y[0], y[1], transpose(states, [1, 0, 2, 3, 4])]");
}

const rn_onnx_op rn_onnx_attention_ops[] = {
    {.signature =
         "Attention(q, k, v, mask=none, past_key=none, past_value=none, lengths=none, scale=none,"
         "is_causal=false, q_num_heads=none, kv_num_heads=none, softcap=0.0, "
         "qk_matmul_output_mode=0,"
         "left_window_size=-1, right_window_size=-1)",
     .rule = attend,
     .widens = true},
    {.signature = "RotaryEmbedding(x, cos, sin, positions=none, interleaved=false, num_heads=none,"
                  "rotary_embedding_dim=0)",
     .rule = rotate,
     .widens = true},
    {.signature = "LinearAttention(q, k, v, past=none, decay=none, beta=none, q_num_heads=none,"
                  "kv_num_heads=none, v_num_heads=0, scale=0.0)",
     .rule = attend_linearly,
     .widens = true},
    {0}};
