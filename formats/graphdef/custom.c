/* Nodes whose op the program supplied. The inputs go to it by position, and the attributes by name.
 */
#include "formats/graphdef/table.h"

/* Dtypes show in the tensors, and an attribute that starts with an underscore is a tool's note. Any
 * other may change the answer, so it is passed on, for the op to take or refuse. */
static bool is_argument(const rn_tf_attribute *attribute) {
    rn_message list = rn_message_body(attribute->value, RN_TF_LIST);
    return rn_message_size(attribute->name) && *attribute->name.at != '_' &&
           !rn_message_count(attribute->value, RN_TF_TYPE) && !rn_message_count(list, RN_TF_TYPE);
}

static void build_custom(rn_tf_call *c) {
    const rn_tf_node *node = c->node;
    size_t count = 0;
    rn_term *terms =
        rn_eval_new_terms(&c->scope, (size_t)node->data_count + (size_t)node->attributes.count);
    for (int i = 0; terms && i < node->data_count; i++)
        terms[count++] = RN_VAL(rn_tf_input(c, i));
    for (int i = 0; terms && i < node->attributes.count; i++) {
        const rn_tf_attribute *attribute = &node->attributes.items[i];
        if (!is_argument(attribute))
            continue;
        const char *name = rn_message_text(&c->scope.evaluator.arena, attribute->name);
        if (!rn_builder_check(c->b, name ? RN_OK : RN_OUT_OF_MEMORY))
            return;
        terms[count] = rn_import_custom_attribute(c->b, node->custom, name, rn_tf_term(c, name));
        count++;
    }
    rn_results results = rn_apply(c->b, node->custom, terms, count);
    rn_tf_give_all(c, (rn_values){results.values, results.count});
}

const rn_tf_rule rn_tf_custom_rule = {.ops = "", .build = build_custom};
