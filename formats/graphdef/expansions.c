/* TensorFlow's general ops whose formula depends on the node. Their defs are in general.rnl. */
#include <string.h>

#include "formats/graphdef/table.h"
#include "graph/op_table.h"
#include "ops/formula.h"
#include "tensor/dtype.h"

/* Calls the op of the same name in snake case: "LogSoftmax" is log_softmax. */
void rn_tf_build_same_name(rn_tf_call *c) {
    rn_label name = {""};
    size_t length = 0;
    for (const char *at = c->node->op; *at; at++) {
        bool is_capital = *at >= 'A' && *at <= 'Z';
        if (is_capital && length)
            name.text[length++] = '_';
        name.text[length++] = (char)(is_capital ? *at - 'A' + 'a' : *at);
    }
    const rn_op_def *op = rn_op_find(name.text);
    /* The inputs are read by name, as a formula reads them, since complex.c may have bound it. */
    rn_term listed = rn_eval(&c->scope, "inputs"), inputs[RN_MAX_PARAMS];
    size_t count = RN_MIN(listed.count, RN_MAX_PARAMS);
    for (size_t i = 0; i < count; i++)
        inputs[i] = rn_term_item(&listed, i);
    if (op)
        rn_tf_give(c, rn_apply_first(c->b, op, inputs, count));
}

void rn_tf_build_shapes(rn_tf_call *c) {
    rn_term dtype = rn_tf_term(c, "out_type");
    for (int i = 0; i < c->node->data_count; i++)
        rn_tf_give(c, RN_CALL(c->b, shape, RN_VAL(rn_tf_input(c, i)), dtype));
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
    rn_tf_give(c,
               RN_CALL(c->b, assert, RN_VAL(rn_tf_input(c, 0)), RN_STRING(rn_text_chars(&message)),
                       count ? RN_VALS(data, count) : RN_NONE));
    rn_text_release(&message);
}

/* TensorFlow's == and != give one bool, and no error, if the shapes do not broadcast. */
void rn_tf_build_equality(rn_tf_call *c) {
    const rn_value *x = rn_tf_input(c, 0), *y = rn_tf_input(c, 1);
    bool clash = false;
    for (int i = 1; x && y && i <= RN_MIN(x->shape.rank, y->shape.rank); i++) {
        int64_t one = x->shape.dims[x->shape.rank - i], other = y->shape.dims[y->shape.rank - i];
        clash |= one != other && RN_MIN(one, other) >= 0 && one != 1 && other != 1;
    }
    if (!clash || rn_tf_number(c, "incompatible_shape_error", 1))
        rn_tf_evaluate(c, c->node->rule->formula);
    else
        rn_tf_give(c, rn_integer(c->b, RN_BOOL, !strcmp(c->node->op, "NotEqual")));
}

/* In Select, a vector of conditions chooses rows, whereas broadcasting would choose columns. */
void rn_tf_build_select(rn_tf_call *c) {
    const rn_value *condition = rn_tf_input(c, 0), *x = rn_tf_input(c, 1), *y = rn_tf_input(c, 2);
    if (c->b->status)
        return;
    int own = condition->shape.rank, rank = RN_MAX(x->shape.rank, y->shape.rank);
    rn_term shaped = RN_VAL(condition);
    if (own == 1 && rank > 1)
        shaped = rn_eval_column(&c->scope, shaped, rank);
    else if ((own == 1 || own == RN_UNKNOWN) && rank != 0 && rank != 1)
        shaped = rn_eval(&c->scope, "row_condition(x0, x1)");
    rn_tf_give(c, RN_CALL(c->b, where, shaped, RN_VAL(x), RN_VAL(y)));
}

/* The number of results comes from `num_split`, because the list of sizes may have an unknown
 * length, or be a constant that repeats one number a huge number of times. */
void rn_tf_build_split_v(rn_tf_call *c) {
    const rn_value *sizes = rn_tf_input(c, 1);
    bool is_counted =
        sizes && sizes->shape.rank == 1 && sizes->shape.dims[0] == rn_tf_number(c, "num_split", 0);
    rn_tf_evaluate(c, is_counted ? "split(x0, x1, x2)"
                                 : "split(x0, reshape(x1, [default(num_split, 0)]), x2)");
}

/* ---- TensorArrays and TensorLists ---- */

/* A tensor list is a value, so a reader with only a control dependency on a write would not see
 * what was written. */
void rn_tf_build_array_write(rn_tf_call *c) {
    bool is_missed = c->node->uses && !c->node->used_ports;
    for (const rn_tf_use *use = c->node->uses; use; use = use->next)
        is_missed |=
            use->reader->inputs[use->index].port == RN_TF_CONTROL &&
            rn_choice_index(
                "TensorArrayReadV3|TensorArrayGatherV3|TensorArrayConcatV3|TensorArraySizeV3",
                use->reader->op) >= 0;
    if (is_missed)
        c->b->status = rn_fail(RN_UNSUPPORTED, "only a control input follows this write, and "
                                               "runnel needs a reader to take its flow");
    rn_tf_evaluate(c, c->node->rule->formula);
}
