/* Evaluating the formulas of an expansion, and what its rules ask of their arguments. */
#include "formats/onnx/expansion.h"

rn_term rn_onnx_get(rn_onnx_call *n, const char *expression) {
    return rn_worksheet_get(&n->sheet, expression);
}

void rn_onnx_let(rn_onnx_call *n, const char *name, rn_term term) {
    rn_worksheet_let(&n->sheet, name, term);
}

void rn_onnx_do(rn_onnx_call *n, const char *formula) {
    rn_worksheet_do(&n->sheet, formula);
}

void rn_onnx_lack(rn_onnx_call *n, const char *what) {
    if (!n->b->status)
        n->b->status = rn_fail(RN_UNSUPPORTED, "runnel lacks %s", what);
}

/* ---- Asking ---- */

bool rn_onnx_has(rn_onnx_call *n, const char *expression) {
    return rn_onnx_get(n, expression).kind != RN_TERM_NONE;
}

bool rn_onnx_is_of(rn_onnx_call *n, const char *expression, unsigned dtypes) {
    rn_term term = rn_onnx_get(n, expression);
    return term.kind == RN_TERM_VALUE && rn_dtype_in(term.value->dtype, dtypes);
}

int64_t rn_onnx_int(rn_onnx_call *n, const char *expression) {
    rn_term term = rn_onnx_get(n, expression);
    if (term.kind == RN_TERM_INT || term.kind == RN_TERM_FLAG)
        return term.number.i;
    rn_onnx_refuse(n, "'%s' must be an integer, not %s", expression, rn_term_description(&term));
    return 0;
}

int rn_onnx_choice(rn_onnx_call *n, const char *expression, const char *choices) {
    rn_term term = rn_onnx_get(n, expression);
    const char *word = term.kind == RN_TERM_STRING ? term.string : "";
    int index = rn_choice_index(choices, word);
    if (index < 0)
        rn_onnx_refuse(n, "'%s' must be one of %s, not \"%.60s\"", expression, choices, word);
    return RN_MAX(index, 0);
}

const rn_value *rn_onnx_value_of(rn_onnx_call *n, const char *expression) {
    rn_term term = rn_onnx_get(n, expression);
    return term.kind == RN_TERM_NONE ? NULL : rn_term_to_value(n->b, &term, RN_NO_DTYPE);
}

int rn_onnx_rank(rn_onnx_call *n, const char *expression) {
    rn_term term = rn_onnx_get(n, expression);
    return term.kind == RN_TERM_VALUE ? term.value->shape.rank : RN_UNKNOWN;
}

int64_t rn_onnx_length(rn_onnx_call *n, const char *expression) {
    rn_term term = rn_onnx_get(n, expression);
    if (term.kind == RN_TERM_VALUE)
        return rn_shape_count(&term.value->shape);
    return rn_term_is_list(&term) ? (int64_t)term.count : term.kind != RN_TERM_NONE;
}

int rn_onnx_input_rank(rn_onnx_call *n, int position) {
    if (n->b->status)
        return 0;
    const rn_onnx_value *input = rn_onnx_input(n->node, position);
    if (!input)
        rn_onnx_refuse(n, "input %d is missing", position);
    if (!input)
        return 0;
    rn_type type = {.shape = input->value->shape};
    if (type.shape.rank == RN_UNKNOWN && rn_onnx_declared_type(input->info, NULL, &type))
        type.shape.rank = RN_UNKNOWN;
    if (type.shape.rank != RN_UNKNOWN)
        return type.shape.rank;
    rn_onnx_lack(n, "this op for an input whose rank is neither known at load nor declared");
    return 0;
}

bool rn_onnx_wants(const rn_onnx_call *n, int output) {
    return output < n->node->output_count && rn_message_size(n->node->output_names[output]);
}

/* ---- Binding anew ---- */

void rn_onnx_as_dtype(rn_onnx_call *n, const char *name) {
    rn_term term = rn_onnx_get(n, name);
    rn_dtype dtype = RN_NO_DTYPE;
    if (term.kind != RN_TERM_NONE) {
        int64_t code = term.kind == RN_TERM_STRING ? rn_tensor_proto_dtype_code(term.string)
                                                   : rn_onnx_int(n, name);
        if (!n->b->status)
            n->b->status = rn_tensor_proto_dtype(code, &dtype);
    }
    rn_onnx_let(n, name, dtype ? RN_TYPE(dtype) : rn_onnx_get(n, "T"));
}

void rn_onnx_as_scalar(rn_onnx_call *n, const char *name) {
    rn_term term = rn_onnx_get(n, name);
    if (term.kind != RN_TERM_VALUE || term.value->shape.rank == 0)
        return;
    rn_onnx_let(n, name,
                rn_shape_count(&term.value->shape) == 0
                    ? RN_NONE
                    : RN_VAL(RN_CALL(n->b, reshape, term, RN_ITEMS(&term, 0))));
}

void rn_onnx_as_channels(rn_onnx_call *n, const char *name) {
    static const int64_t column[RN_MAX_RANK] = {-1, 1, 1, 1, 1, 1, 1, 1};
    int rank = rn_onnx_rank(n, "x");
    if (rank != RN_UNKNOWN && rank <= 2)
        return;
    rn_term shape = rank == RN_UNKNOWN
                        ? rn_onnx_get(n, "concat([[-1], ones([relu(rank(x) - 2)], i32)])")
                        : RN_INTS(column, rank - 1);
    rn_onnx_let(n, name, RN_VAL(RN_CALL(n->b, reshape, rn_onnx_get(n, name), shape)));
}

void rn_onnx_axes_from(rn_onnx_call *n, int64_t first) {
    static const int64_t numbers[] = {-8, -7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
    _Static_assert(RN_COUNT(numbers) == 2 * RN_MAX_RANK, "every axis, from either end");
    int rank = rn_onnx_rank(n, "x"), most = rank == RN_UNKNOWN ? RN_MAX_RANK : rank;
    if (first < -most || first > most) {
        rn_onnx_refuse(n, "axis %lld is outside rank %d", (long long)first, most);
    } else if (first >= 0 && rank == RN_UNKNOWN) {
        rn_onnx_let(n, "axes", RN_INT(first));
        rn_onnx_do(n, "axes = range(axes, rank(x))");
    } else {
        rn_onnx_let(n, "axes",
                    RN_INTS(numbers + RN_MAX_RANK + first, (first < 0 ? 0 : rank) - first));
    }
}

void rn_onnx_axis_to_front(rn_onnx_call *n) {
    if (rn_onnx_int(n, "axis"))
        rn_onnx_do(n,
                   "all = range(rank(x)); moved = all[axis];"
                   "x = transpose(x, where(all == 0, moved, where(all <= moved, all - 1, all)))");
}

void rn_onnx_axis_from_front(rn_onnx_call *n) {
    if (rn_onnx_int(n, "axis"))
        rn_onnx_do(n, "all = range(rank(x)); moved = all[axis];"
                      "x = transpose(x, where(all == moved, 0, where(all < moved, all + 1, all)))");
}
