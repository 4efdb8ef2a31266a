/* What ONNX adds to the language of formulas: its prelude, and builtins that ask about the node. */
#include "formats/onnx/expansion.h"
#include "formats/onnx/quantization.h"

rn_term rn_onnx_argument(rn_onnx_call *n, const char *name) {
    const rn_object *bound = n->b->status ? NULL : rn_find_binding(&n->scope.evaluator, name);
    return bound ? bound->term : RN_NONE;
}

int64_t rn_onnx_int(rn_onnx_call *n, const char *name) {
    return rn_eval_int(&n->scope, rn_onnx_argument(n, name), name);
}

const rn_value *rn_onnx_tensor_argument(rn_onnx_call *n, const char *name) {
    return rn_eval_tensor(&n->scope, rn_onnx_argument(n, name));
}

void rn_onnx_lack(rn_onnx_call *n, const char *what) {
    if (!n->b->status)
        n->b->status = rn_fail(RN_UNSUPPORTED, "runnel lacks %s", what);
}

bool rn_onnx_wants(const rn_onnx_call *n, int output) {
    return output < n->node->output_count && rn_message_size(n->node->output_names[output]);
}

/* The rank of one of the node's inputs as it is inferred, or else as the model declares it. */
static int rank_of_input(const rn_onnx_value *input) {
    rn_type type = {.shape = input->value->shape};
    if (type.shape.rank == RN_UNKNOWN && rn_onnx_declared_type(input->info, NULL, &type))
        return RN_UNKNOWN;
    return type.shape.rank;
}

int rn_onnx_spatial_rank(rn_onnx_call *n) {
    const rn_onnx_value *input = rn_onnx_input(n->node, 0);
    int position = !input || input->value->shape.rank == RN_UNKNOWN;
    input = rn_onnx_input(n->node, position);
    if (!input)
        rn_onnx_refuse(n, "input %d is missing", position);
    if (!input || n->b->status)
        return 0;
    int rank = rank_of_input(input);
    if (rank != RN_UNKNOWN)
        return rank - 2;
    if (input->doubts.guessed)
        rn_onnx_refuse(n, "the rank of its input is not known");
    rn_onnx_lack(n, "this op for an input whose rank is neither known at load nor declared");
    return 0;
}

bool rn_onnx_assume_number(rn_onnx_call *n, const rn_value *x, const char *done) {
    const rn_node *producer = rn_port_of(x)->node;
    if (!rn_is_known_number(x) || (producer->kind != RN_NODE_OP && producer->named_by_user))
        return false;
    rn_graph_assume_contents(rn_graph_of(n->b), x, done);
    return true;
}

rn_dtype rn_onnx_dtype(rn_onnx_call *n, rn_term code, const char *name) {
    int64_t number = code.kind == RN_TERM_STRING ? rn_tensor_proto_dtype_code(code.string)
                                                 : rn_eval_int(&n->scope, code, name);
    rn_dtype dtype = RN_NO_DTYPE;
    if (!n->b->status)
        n->b->status = rn_tensor_proto_dtype(number, &dtype);
    if (rn_tensor_proto_packed_bits(number))
        rn_onnx_lack(n, "this op for dtypes of under 8 bits");
    return dtype;
}

/* ---- Builtins ---- */

static rn_term opset(const rn_builtin_call *c) {
    return RN_INT(((const rn_onnx_call *)c->scope->node)->opset);
}

/* wants(output) */
static rn_term wants(const rn_builtin_call *c) {
    return RN_FLAG(rn_onnx_wants(c->scope->node, (int)c->args[0].term.number.i));
}

static rn_term output_count(const rn_builtin_call *c) {
    return RN_INT(((const rn_onnx_call *)c->scope->node)->node->output_count);
}

static rn_term spatial_rank(const rn_builtin_call *c) {
    return RN_INT(rn_onnx_spatial_rank(c->scope->node));
}

/* declared_rank(x) is known_rank(x), or for an input of the node what the model declares. */
static rn_term declared_rank(const rn_builtin_call *c) {
    const rn_onnx_node *node = ((const rn_onnx_call *)c->scope->node)->node;
    rn_term x = c->args[0].term;
    for (int i = 0; x.kind == RN_TERM_VALUE && i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->value == x.value)
            return RN_INT(rank_of_input(node->inputs[i]));
    return RN_INT(rn_term_rank(x));
}

/* known_integer(x) is x as a literal, or `none` unless it is one integer that is known at load. */
static rn_term known_integer(const rn_builtin_call *c) {
    rn_term x = c->args[0].term;
    if (x.kind != RN_TERM_VALUE)
        return x.kind == RN_TERM_INT ? x : RN_NONE;
    if (!rn_dtype_in(x.value->dtype, RN_INTEGERS) ||
        !rn_onnx_assume_number(c->scope->node, x.value, "decided how a sequence is made or read"))
        return RN_NONE;
    return RN_INT(rn_scalar_load(x.value->dtype, x.value->data, 0).i);
}

/* onnx_dtype(code, like) is the dtype of that code, or if it is `none` that of `like`. The code is
 * always written as a name. */
static rn_term onnx_dtype(const rn_builtin_call *c) {
    rn_term code = c->args[0].term, like = c->args[1].term;
    if (code.kind == RN_TERM_NONE && like.kind == RN_TERM_VALUE)
        return RN_TYPE(like.value->dtype);
    return RN_TYPE(rn_onnx_dtype(c->scope->node, code, c->written->first->name));
}

/* integer_seed(seed), since a seed is a float in every op but Dropout. */
static rn_term integer_seed(const rn_builtin_call *c) {
    rn_term seed = c->args[0].term;
    return seed.kind == RN_TERM_REAL ? RN_INT(rn_scalar_cast(seed.number, RN_F64, RN_I64).i) : seed;
}

/* axes_from(x, first) lists the axes of x from that one on. */
static rn_term axes_from(const rn_builtin_call *c) {
    static const int64_t numbers[] = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
    _Static_assert(RN_COUNT(numbers) == 2 * RN_MAX_RANK, "every axis, from either end");
    int64_t first = rn_eval_int(c->scope, c->args[1].term, "axis");
    int rank = rn_term_rank(c->args[0].term), most = rank == RN_UNKNOWN ? RN_MAX_RANK : rank;
    if (first < -most || first > most) {
        rn_eval_refuse(c->scope, "axis %lld is outside rank %d", (long long)first, most);
        return RN_NONE;
    }
    if (first >= 0 && rank == RN_UNKNOWN)
        return RN_VAL(
            RN_CALL(c->b, range, RN_INT(first), RN_VAL(RN_CALL(c->b, rank, c->args[0].term))));
    return RN_INTS(numbers + RN_MAX_RANK + first, (first < 0 ? 0 : rank) - first);
}

static const rn_builtin builtins[] = {{.name = "aligned", .run = rn_onnx_aligned},
                                      {.name = "opset", .run = opset},
                                      {.name = "wants", .run = wants},
                                      {.name = "output_count", .run = output_count},
                                      {.name = "spatial_rank", .run = spatial_rank},
                                      {.name = "declared_rank", .run = declared_rank},
                                      {.name = "known_integer", .run = known_integer},
                                      {.name = "container", .run = rn_onnx_container},
                                      {.name = "contents", .run = rn_onnx_contents},
                                      {.name = "onnx_dtype", .run = onnx_dtype},
                                      {.name = "integer_seed", .run = integer_seed},
                                      {.name = "axes_from", .run = axes_from},
                                      {.name = "reduced_axes", .run = rn_onnx_reduced_axes},
                                      {.name = "is_single", .run = rn_onnx_is_single},
                                      {.name = "quantized_type", .run = rn_onnx_quantized_type},
                                      {.name = "unpack_bits", .run = rn_onnx_unpack_bits},
                                      {.name = "activation", .run = rn_onnx_activation},
                                      {.name = "scan_body", .run = rn_onnx_scan_body},
                                      {.name = ""}};

#define DECLARE_SOURCE(name) extern const char rn_onnx_##name##_source[];
RN_ONNX_PRELUDE(DECLARE_SOURCE)
extern const char rn_formats_common_source[];

#define SOURCE(name) rn_onnx_##name##_source,
static const char *const prelude[] = {rn_formats_common_source, RN_ONNX_PRELUDE(SOURCE) NULL};

const rn_format_dialect rn_onnx_dialect = {.prelude = prelude, .builtins = builtins};
