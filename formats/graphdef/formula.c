/* A node's inputs and attributes as the names in its formulas, and their results as its outputs. */
#include <string.h>

#include "formats/graphdef/table.h"

static rn_term look_up(void *context, const char *name) {
    rn_tf_call *c = context;
    if (name[0] == 'x' && name[1] >= '0' && name[1] <= '9')
        return RN_VAL(rn_tf_input(c, name[1] - '0'));
    if (strcmp(name, "inputs") != 0)
        return rn_tf_term(c, name);
    rn_values inputs = rn_tf_inputs(c, 0, RN_MAX(c->node->data_count, 1));
    return RN_VALS(inputs.items, inputs.count);
}

const rn_dialect rn_tf_dialect = {.look_up = look_up, .find_helper = rn_tf_find_helper};

void rn_tf_let(rn_tf_call *c, const char *name, rn_term term) {
    rn_worksheet_let(&c->sheet, name, term);
}

void rn_tf_do(rn_tf_call *c, const char *statements) {
    rn_worksheet_do(&c->sheet, statements);
}

const rn_value *rn_tf_compute(rn_tf_call *c, const char *formula) {
    rn_term term = rn_worksheet_get(&c->sheet, formula);
    return rn_term_to_value(c->b, &term, RN_NO_DTYPE);
}

void rn_tf_evaluate(rn_tf_call *c, const char *formula) {
    rn_term term = rn_worksheet_get(&c->sheet, formula);
    rn_term list = rn_term_is_list(&term) ? term : RN_ITEMS(&term, 1);
    for (size_t i = 0; !c->b->status && i < list.count; i++) {
        rn_term item = rn_term_item(&list, i);
        rn_tf_give(c, rn_term_to_value(c->b, &item, RN_NO_DTYPE));
    }
}

void rn_tf_follow_rule(rn_tf_call *c) {
    if (c->node->rule->steps)
        rn_tf_do(c, c->node->rule->steps);
    if (c->node->rule->formula)
        rn_tf_evaluate(c, c->node->rule->formula);
}
