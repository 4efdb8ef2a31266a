/* The cases of the rules for quantised graphs. */
#include "tests/support/quantized_cases.h"

#include "base/memory.h"
#include "base/text.h"

/* `snap` quantises and dequantises, and `bytes` makes weights with a scale for each column. */
static const char prelude[] =
    "def snap(t, s, z, type) {\n"
    "  return dequantize_linear(quantize_linear(t, s, z, type), s, cast(z, type)) }\n"
    "def u(t) { return snap(t, 0.031, 120, u8) }\n"
    "def v(t) { return snap(t, 0.13, 7, u8) }\n"
    "def whole(dims) { return cast(w(dims) * 127, i8) }\n"
    "def bytes(dims) { return dequantize_linear(whole(dims), (w([dims[-1]]) + 2) / 900, 3) }\n"
    "def layer(t) { return conv2d(t, bytes([3, 3, 8, 8]), 1, 'SAME') + shift }\n"
    "ids = cast(x[0, :, :, 0] * 40, i32) + 80\n";

#define Q "map+div+round+add+cast"
#define DQ "+cast+sub+mul"
#define SCALED "integer+cast+mul"
#define AGAIN "+div+round+add+cast"
#define REQUANTIZED SCALED "+add+round+add+cast"

const rewrite_case quantized_cases[] = {
    /* ---- Products ---- */
    {"y = u(rows) @ bytes([8, 5])", Q " " SCALED},
    {"y = matmul(u(rows), dequantize_linear(whole([5, 8]), w([5, 1]), whole([5, 1])), false, true)",
     Q " " SCALED},
    {"y = u(heads(rows)) @ transpose(v(heads(rows)), [0, 1, 3, 2])", Q " " Q " " SCALED},
    {"y = v(layer(u(x)))", Q " " REQUANTIZED " map" DQ},
    {"y = v(relu6(layer(u(x))))", Q " " SCALED "+add+max+min+round+add+cast map" DQ},
    {"y = last(v(first(layer(last(v(first(layer(u(x)))))))))",
     Q " " REQUANTIZED " " REQUANTIZED " map" DQ},
    {"y = depthwise_conv2d(snap(x, 0.02, -9, i8), dequantize_linear(whole([3, 3, 8, 1]), w([8, "
     "1])), 2, 'SAME')",
     Q " " SCALED},
    {"a = u(x); y = u(v(layer(a)) + a)", Q " " REQUANTIZED DQ DQ "+add+div+round+add+cast map" DQ},
    {"y = v(layer(u(x))) + u(layer(v(x)))", Q " " REQUANTIZED " " Q " " REQUANTIZED DQ DQ "+add"},
    {"a = v(layer(u(x))); y = u(a * snap(sigmoid(a), 0.004, 0, u8))",
     Q " " REQUANTIZED DQ "+sigmoid" AGAIN DQ "+mul" AGAIN " map" DQ},
    {"a = u(layer(u(x))); y = v(u(a * u(tanh(a))) + u(x))",
     Q " " REQUANTIZED DQ "+tanh" AGAIN DQ "+mul" AGAIN DQ DQ "+add" AGAIN " map" DQ},
    {"a = u(tile(x, [3, 1, 1, 1])); y = u(a * u(tanh(a))) @ bytes([8, 5]) + a @ bytes([8, 5])",
     Q " map" DQ "+tanh" AGAIN DQ "+mul" AGAIN " " SCALED " " SCALED "+add"},
    /* The floats are read again, so the output's scale cannot join the product's. */
    {"c = layer(u(x)); y = v(c) + c", Q " " SCALED "+add+div+round+add+cast" DQ "+add"},
    /* A scale that changes along the sum, and integers too wide for the kernels. */
    {"y = dequantize_linear(cast(rows * 60, i8), gain) @ bytes([8, 5])",
     "map+mul+cast" DQ " matmul"},
    {"y = layer(snap(x, 0.001, 0, i16))", Q DQ " conv+add"},

    /* ---- What only moves elements keeps their 8 bits ---- */
    {"y = u(max_pool(u(x), 2, 2))", Q " pool map" DQ},
    {"y = v(max_pool(u(x), 2, 2))", Q " pool map" DQ AGAIN DQ},
    {"y = max_pool(snap(x, -0.03, 120, u8), 2, 2)", Q DQ " pool"},
    {"y = u(concat([u(x), v(layer(u(x)))], 3))",
     Q " " REQUANTIZED DQ "+div+round+add+cast assemble map" DQ},
    {"y = layer(u(pad(u(x), [[0, 0], [1, 0], [0, 2], [0, 0]])))", Q " assemble " SCALED "+add"},
    {"y = u(reshape(transpose(u(x), [0, 2, 1, 3]), [60, 8])) @ bytes([8, 5])",
     Q " " SCALED " move"},

    /* ---- Tables stay narrow ---- */
    {"y = gather(bytes([200, 32]), ids)", "map+mul+cast+add gather map" DQ},
    {"y = gather(bytes([32, 200]), ids, axis=1)", "map+mul+cast+add gather gather map" DQ},
    {"t = reshape(unpack_int4(whole([200, 128])), [200, 8, 32])\n"
     "y = gather(dequantize_linear(t, w([200, 8, 1])), ids)",
     "map+mul+cast+add gather gather map+shift_left+shift_right" DQ},
    {"y = gather(cast(cast(w([200, 32]), f16), f32), ids)", "map+mul+cast+add gather map+cast"},
    /* A small table is folded, and so is one whose rows share their scales in blocks. */
    {"y = gather(bytes([200, 4]), ids)", "map+mul+cast+add gather"},
    {"y = gather(reshape(dequantize_linear(whole([25, 8, 32]), w([25, 1, 32])), [200, 32]), ids)",
     "map+mul+cast+add gather"},
};

const size_t quantized_case_count = RN_COUNT(quantized_cases);

rn_session *check_quantized_case(const rewrite_case *c, const char *settings) {
    rn_text source = {0};
    rn_text_printf(&source, "%s%s", prelude, c->source);
    rn_session *session =
        check_rewrite_case(&(rewrite_case){rn_text_chars(&source), NULL}, settings);
    rn_text_release(&source);
    return session;
}
