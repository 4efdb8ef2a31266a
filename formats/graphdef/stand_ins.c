/* Stand-ins for the outputs of a node that runnel cannot run. They can be fed, so this infers a
 * dtype for each. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "tensor/dtype.h"

enum { LONGEST_LIST_SEARCHED = 1000 };

/* The dtype of a "type" attribute, or of that entry of a list of them. */
static rn_dtype dtype_in(rn_message value, int index) {
    rn_message list = rn_message_body(value, RN_TF_LIST);
    uint64_t code = list.at ? 0 : (uint64_t)rn_message_int(value, RN_TF_TYPE);
    rn_numbers codes = rn_tf_dtype_codes(list);
    for (int i = 0; list.at && i <= index; i++)
        if (index > LONGEST_LIST_SEARCHED || !rn_numbers_next(&codes, &code))
            return RN_NO_DTYPE;
    if (code == RN_TF_DT_VARIANT)
        return RN_I64; /* the dtype of a tensor list's handle */
    return rn_tf_dtype((int64_t)code);
}

static rn_dtype dtype_wanted(const rn_tf_instance *instance, const rn_tf_use *use) {
    if (!use->reader->rule)
        return RN_NO_DTYPE;
    int index = use->index;
    rn_label name = rn_tf_input_type(use->reader->op, &index);
    rn_dtype fixed = rn_dtype_from_name(name.text, strlen(name.text));
    if (fixed)
        return fixed;
    rn_message value = rn_tf_attribute_of(instance, use->reader, name.text);
    /* Files leave out attributes that have their default, and only index types have one: i32. */
    return value.at || !strcmp(name.text, "T") ? dtype_in(value, index) : RN_I32;
}

static rn_dtype dtype_declared(const rn_tf_call *c, int port) {
    static const char names[][16] = {"output_types", "component_types", "Tout",        "DstT",
                                     "dtype",        "out_type",        "output_type", "T"};
    if (c->node->kind == RN_TF_MERGE && port)
        return RN_I32;
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        rn_message value = rn_tf_attribute_of(c->instance, c->node, names[i]);
        if (!value.at)
            continue;
        rn_dtype dtype = dtype_in(value, port);
        return dtype ? dtype : RN_U8;
    }
    return RN_F32;
}

int rn_tf_count_outputs(const rn_tf_call *c) {
    static const char lists[][16] = {"output_types", "component_types", "Tout"};
    int64_t count = RN_MAX(rn_tf_number(c, "num_split", 1), rn_tf_number(c, "num", 1));
    if (c->node->kind == RN_TF_MERGE)
        count = 2;
    for (size_t i = 0; i < RN_COUNT(lists); i++) {
        rn_numbers codes = rn_tf_dtype_codes(rn_tf_field(c, lists[i], RN_TF_LIST));
        int64_t listed = (int64_t)rn_numbers_count(codes);
        count = RN_MAX(count, listed);
    }
    return RN_MAX(c->node->used_ports, (int)RN_MIN(RN_MAX(count, 1), RN_TF_MAX_PORT));
}

/* The dtype that a reader expects comes first, because an op's own "T" is often its input's
 * dtype. */
static void find_types(const rn_tf_call *c, rn_type *types, int count) {
    for (const rn_tf_use *use = c->node->uses; use; use = use->next) {
        int port = use->reader->inputs[use->index].port;
        if (port != RN_TF_CONTROL && !types[port].dtype)
            types[port].dtype = dtype_wanted(c->instance, use);
    }
    for (int port = 0; port < count; port++) {
        if (!types[port].dtype)
            types[port].dtype = dtype_declared(c, port);
        types[port].shape.rank = RN_UNKNOWN;
    }
}

/* Finds the inputs that are in scope, so that one error can list every unsupported op that a fetch
 * needs. */
static void find_inputs(const rn_tf_call *c, const rn_value **out) {
    for (int i = 0; i < c->node->data_count; i++)
        out[i] = rn_tf_built_value(c->instance, c->node->inputs[i]);
}

static rn_status give_up(rn_tf_call *c, rn_type *types, int count, const rn_value **inputs) {
    rn_value_list *outputs = &c->outputs;
    RN_TRY(rn_list_reserve(&outputs->items, &outputs->capacity, (size_t)count,
                           sizeof(const rn_value *)));
    outputs->count = (size_t)count;
    find_types(c, types, count);
    find_inputs(c, inputs);
    return rn_import_stand_ins(c->instance->importer->graph, &c->import,
                               (rn_values){inputs, c->node->data_count}, types, count,
                               outputs->items);
}

void rn_tf_use_stand_ins(rn_tf_call *c) {
    if (c->instance->importer->is_initializing)
        rn_tf_spoil_inputs(c);
    int count = rn_tf_count_outputs(c);
    rn_type *types = rn_zalloc_array((size_t)count, sizeof *types);
    const rn_value **inputs =
        rn_zalloc_array((size_t)c->node->data_count, sizeof(const rn_value *));
    c->b->status = types && inputs ? give_up(c, types, count, inputs) : rn_out_of_memory();
    rn_free(types);
    rn_free(inputs);
}
