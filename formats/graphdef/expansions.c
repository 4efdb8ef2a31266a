/* The general ops that take more than a formula. */
#include <string.h>

#include "formats/graphdef/table.h"
#include "graph/op_table.h"
#include "ops/formula.h"
#include "tensor/dtype.h"

/* "LogSoftmax" is log_softmax. */
void rn_tf_build_namesake(rn_tf_call *c) {
    rn_label name = {""};
    size_t length = 0;
    for (const char *at = c->node->op; *at; at++) {
        bool is_capital = *at >= 'A' && *at <= 'Z';
        if (is_capital && length)
            name.text[length++] = '_';
        name.text[length++] = (char)(is_capital ? *at - 'A' + 'a' : *at);
    }
    const rn_op_def *op = rn_op_find(name.text);
    rn_term inputs[RN_MAX_PARAMS];
    int count = RN_MIN(c->node->data_count, RN_MAX_PARAMS);
    for (int i = 0; i < count; i++)
        inputs[i] = RN_VAL(rn_tf_input(c, i));
    if (op)
        rn_tf_give(c, rn_apply_first(c->b, op, inputs, (size_t)count));
}

/* The formula has each input in turn as x. */
void rn_tf_build_each(rn_tf_call *c) {
    for (int i = 0; i < c->node->data_count; i++) {
        rn_tf_let(c, "x", RN_VAL(rn_tf_input(c, i)));
        rn_tf_follow_rule(c);
    }
}

/* Appends the first string of a Const, if that is what the node is. */
static void add_message(const rn_tf_instance *instance, const rn_tf_node *node, rn_text *message) {
    enum { STRINGS = 8, LONGEST = 400 };
    rn_message tensor = rn_message_body(rn_tf_attribute_of(instance, node, "value"), RN_TF_TENSOR);
    rn_field field;
    if (message->length >= LONGEST || !rn_message_seek(&tensor, STRINGS, &field))
        return;
    rn_message text = rn_field_body(&field);
    if (!rn_message_size(text))
        return;
    if (message->length)
        rn_text_append(message, " ", 1);
    rn_text_append(message, (const char *)text.at, RN_MIN(rn_message_size(text), LONGEST));
}

/* Constant strings become the message, and computed ones are left out. */
void rn_tf_build_assert(rn_tf_call *c) {
    const rn_tf_node *node = c->node;
    const rn_value **data =
        rn_tf_allocate(c->instance, (size_t)node->data_count, sizeof(const rn_value *));
    rn_numbers codes = rn_tf_dtype_codes(rn_tf_field(c, "T", RN_TF_LIST));
    rn_text message = {0};
    size_t count = 0;
    uint64_t code = 0;
    for (int i = 1; data && i < node->data_count && rn_numbers_next(&codes, &code); i++) {
        if (rn_tf_dtype((int64_t)code))
            data[count++] = rn_tf_input(c, i);
        else
            add_message(c->instance, rn_tf_origin(node->inputs[i]).node, &message);
    }
    rn_builder_check(c->b, rn_text_status(&message));
    rn_tf_let(c, "m", RN_STRING(rn_text_chars(&message)));
    rn_tf_let(c, "d", count ? RN_VALS(data, count) : RN_NONE);
    rn_tf_evaluate(c, "assert(x0, m, d)");
    rn_text_release(&message);
}

/* With "Truncate", a float that was rounded away from zero goes back by one unit. */
void rn_tf_build_cast(rn_tf_call *c) {
    const rn_value *x = rn_tf_input(c, 0), *y = rn_tf_compute(c, "cast(x0, DstT)");
    if (!y || !rn_tf_number(c, "Truncate", 0) || !rn_dtype_in(x->dtype, RN_FLOATS) ||
        !rn_dtype_in(y->dtype, RN_FLOATS) || rn_dtype_size(y->dtype) >= rn_dtype_size(x->dtype)) {
        rn_tf_give(c, y);
        return;
    }
    int precision = y->dtype == RN_F32 ? 24 : y->dtype == RN_F16 ? 11 : 8;
    rn_tf_let(c, "u", RN_REAL(1 - 1.0 / (1 << precision)));
    rn_tf_let(c, "y", RN_VAL(y));
    rn_tf_do(c, "w = as(y, x0)");
    rn_tf_evaluate(c, "where(abs(w) > abs(x0), as(w * u, y), y)");
}

/* Python's == asks for a plain "no" where shapes do not broadcast. */
void rn_tf_build_equality(rn_tf_call *c) {
    const rn_value *x = rn_tf_input(c, 0), *y = rn_tf_input(c, 1);
    bool clash = false;
    for (int i = 1; x && y && i <= RN_MIN(x->shape.rank, y->shape.rank); i++) {
        int64_t one = x->shape.dims[x->shape.rank - i], other = y->shape.dims[y->shape.rank - i];
        clash |= one != other && RN_MIN(one, other) >= 0 && one != 1 && other != 1;
    }
    if (!clash || rn_tf_number(c, "incompatible_shape_error", 1))
        rn_tf_follow_rule(c);
    else
        rn_tf_give(c, rn_integer(c->b, RN_BOOL, !strcmp(c->node->op, "NotEqual")));
}

/* A vector of conditions chooses rows, where broadcasting would choose columns. */
void rn_tf_build_select(rn_tf_call *c) {
    const rn_value *condition = rn_tf_input(c, 0), *x = rn_tf_input(c, 1), *y = rn_tf_input(c, 2);
    if (c->b->status)
        return;
    int own = condition->shape.rank, rank = RN_MAX(x->shape.rank, y->shape.rank);
    if (own == 0 || own > 1 || rank == 0 || rank == 1) {
        rn_tf_evaluate(c, "where(x0, x1, x2)");
    } else if (own == 1 && rank > 1) {
        rn_tf_let(c, "s", rn_tf_column(rank));
        rn_tf_evaluate(c, "where(reshape(x0, s), x1, x2)");
    } else {
        rn_tf_do(c, "s = concat([shape(x0), ones([rank(x1) - rank(x0)], i32)])");
        rn_tf_evaluate(c, "where(reshape(x0, s), x1, x2)");
    }
}

/* `num_split` counts the results: the sizes may be of unknown length, or be a vast repeat. */
void rn_tf_build_split_v(rn_tf_call *c) {
    const rn_value *sizes = rn_tf_input(c, 1);
    bool is_counted =
        sizes && sizes->shape.rank == 1 && sizes->shape.dims[0] == rn_tf_number(c, "num_split", 0);
    rn_tf_evaluate(c, is_counted ? "split(x0, x1, x2)"
                                 : "split(x0, reshape(x1, [default(num_split, 0)]), x2)");
}

void rn_tf_build_top_k(rn_tf_call *c) {
    rn_tf_do(c, "v, i = top_k(x0, x1)");
    rn_tf_evaluate(c, "(v, as(i, index_type))");
}
