/* Finding a node's expansion, and binding its inputs and attributes to the signature. */
#include <string.h>

#include "formats/onnx/expansion.h"
#include "tensor/half.h"

#define TABLE(name, domain) {rn_onnx_##name##_ops, domain},
static const struct {
    const rn_onnx_op *ops;
    const char *domain;
} tables[] = {RN_ONNX_TABLES(TABLE)};

static const rn_onnx_op *find_in_table(const rn_onnx_op *op, rn_message name, int64_t opset) {
    size_t length = rn_message_size(name);
    for (; length && op->signature; op++)
        if (*op->signature == (char)*name.at && strcspn(op->signature, "(") == length &&
            memcmp(op->signature, name.at, length) == 0 && (!op->before || opset < op->before))
            return op;
    return NULL;
}

static const rn_onnx_op *find_op(const rn_onnx_node *node) {
    rn_message domain = rn_message_body(node->proto, NODE_DOMAIN);
    rn_message name = rn_message_body(node->proto, NODE_OP_TYPE);
    if (rn_message_size(rn_message_body(node->proto, NODE_OVERLOAD)))
        return NULL;
    const rn_onnx_op *op = NULL;
    for (size_t i = 0; !op && i < RN_COUNT(tables); i++)
        if (*tables[i].domain ? rn_message_equals(domain, tables[i].domain)
                              : rn_onnx_is_default_domain(domain))
            op = find_in_table(tables[i].ops, name, node->scope->opset);
    return op;
}

/* Says why an op is missing, where the start of its name tells. */
static rn_status refuse_op(const char *name) {
    static const char strings[] = "runnel has no strings";
    static const char classical[] = "classical machine learning is out of runnel's scope";
    static const struct {
        const char *start, *reason;
    } families[] = {
        {"ai.onnx.ml::", classical},
        {"ai.onnx.contrib::",
         "runnel lacks the tokenisers and other ops of onnxruntime-extensions"},
        {"String", strings},
        {"RegexFullMatch", strings},
        {"TfIdfVectorizer", classical},
        {"com.microsoft::Tokenizer", strings},
        {"com.microsoft.nchwc::",
         "ONNX Runtime laid out its weights for one processor, and the file does not say how. Save "
         "the model at ORT_ENABLE_EXTENDED rather than ORT_ENABLE_ALL"}};
    for (size_t i = 0; i < RN_COUNT(families); i++)
        if (strncmp(name, families[i].start, strlen(families[i].start)) == 0)
            return rn_fail(RN_UNSUPPORTED, "%s", families[i].reason);
    return RN_NOT_FOUND;
}

/* ---- Attributes ---- */

enum { FLOAT = 1, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS, SPARSE_TENSOR = 11 };
enum { SPARSE_TENSOR_FIELD = 22, LONGEST_LIST = 1 << 20 };

/* The field that holds the value of an attribute of that type. */
static uint32_t field_of(int64_t type) {
    return (uint32_t)type + 1;
}

static int64_t attribute_type(rn_message attribute) {
    int64_t declared = rn_message_int(attribute, ATTRIBUTE_TYPE);
    /* IR version 1 does not declare the type */
    for (int64_t type = FLOAT; !declared && type <= STRINGS; type++)
        if (rn_message_count(attribute, field_of(type)))
            return type;
    return declared;
}

static rn_term string_term(rn_onnx_call *n, rn_message string) {
    const char *text = rn_message_text(&n->node->arena, string);
    return rn_builder_check(n->b, text ? RN_OK : RN_OUT_OF_MEMORY) ? RN_STRING(text) : RN_NONE;
}

static rn_term list_term(rn_onnx_call *n, rn_message attribute, int64_t type) {
    rn_numbers numbers = {.message = attribute,
                          .number = field_of(type),
                          .type = type == INTS ? RN_WIRE_VARINT : RN_WIRE_FIXED32};
    size_t count =
        type == STRINGS ? rn_message_count(attribute, numbers.number) : rn_numbers_count(numbers);
    if (count > LONGEST_LIST) {
        rn_onnx_refuse(n, "an attribute passes the limit of %d items", LONGEST_LIST);
        return RN_NONE;
    }
    rn_term *items = RN_NEW(&n->node->arena, rn_term, count);
    if (!rn_builder_check(n->b, items ? RN_OK : RN_OUT_OF_MEMORY))
        return RN_NONE;
    for (size_t i = 0; items && i < count; i++) {
        uint64_t bits = 0;
        rn_field field;
        if (type != STRINGS && rn_numbers_next(&numbers, &bits))
            items[i] =
                type == INTS ? RN_INT((int64_t)bits) : RN_REAL(rn_f32_from_bits((uint32_t)bits));
        else if (rn_message_seek(&attribute, numbers.number, &field))
            items[i] = string_term(n, rn_field_body(&field));
    }
    return RN_ITEMS(items, count);
}

static rn_term attribute_term(rn_onnx_call *n, const char *name) {
    rn_onnx_model *model = n->node->scope->model;
    rn_message attribute = rn_onnx_find_attribute(n->node, name).proto;
    int64_t type = attribute_type(attribute);
    rn_field field;
    switch (type) {
    case FLOAT:
        return RN_REAL(rn_message_seek(&attribute, field_of(type), &field) ? rn_field_float(&field)
                                                                           : 0);
    case INT:
        return RN_INT(rn_message_int(attribute, field_of(type)));
    case STRING:
        return string_term(n, rn_message_body(attribute, field_of(type)));
    case TENSOR:
        return RN_VAL(rn_onnx_tensor(model, rn_message_body(attribute, field_of(type))));
    case SPARSE_TENSOR:
        return RN_VAL(
            rn_onnx_sparse_tensor(model, rn_message_body(attribute, SPARSE_TENSOR_FIELD)));
    case FLOATS:
    case INTS:
    case STRINGS:
        return list_term(n, attribute, type);
    default:
        return RN_NONE;
    }
}

/* ---- Parameters ---- */

static rn_term input_term(rn_onnx_call *n, const rn_onnx_op *op, int position) {
    const rn_onnx_value *input = rn_onnx_input(n->node, position);
    if (!input)
        return RN_NONE;
    const rn_value *x = input->value;
    if (!op->widens)
        return RN_VAL(x);
    bool is_whole = position == 0 && !rn_dtype_in(x->dtype, RN_FLOATS);
    return RN_VAL(is_whole ? rn_cast(n->b, x, RN_F64) : rn_widen(n->b, x));
}

static rn_term remaining_inputs(rn_onnx_call *n, int first) {
    int count = RN_MAX(n->node->input_count - first, 0);
    const rn_value **values = rn_new_values(n->b, count);
    for (int i = 0; values && i < count; i++) {
        const rn_onnx_value *input = n->node->inputs[first + i];
        if (input)
            values[i] = input->value;
        else
            rn_onnx_refuse(n, "input %d is missing", first + i);
    }
    return RN_VALS(values, count);
}

static rn_term argument(rn_onnx_call *n, const rn_onnx_op *op, const rn_expr *parameter,
                        int position) {
    rn_term given = input_term(n, op, position);
    if (given.kind == RN_TERM_NONE)
        given = attribute_term(n, parameter->name);
    if (parameter->kind != RN_EXPR_KEYWORD) {
        if (given.kind == RN_TERM_NONE)
            rn_onnx_refuse(n, "'%s' is missing", parameter->name);
        return given;
    }
    rn_term default_value = rn_eval_expr(&n->scope, parameter->first);
    if (given.kind == RN_TERM_INT && default_value.kind == RN_TERM_FLAG)
        return RN_FLAG(given.number.i);
    return given.kind == RN_TERM_NONE ? default_value : given;
}

/* Attributes that are safe to ignore. If and the loops read their subgraphs themselves. The others
 * repeat what shapes and inputs already say, ask for no more precision than is used anyway, are
 * hints, or apply only to dtypes that runnel lacks. */
#define HARMLESS_ATTRIBUTES                                                                     \
    "body|then_branch|else_branch|"                                                             \
    "broadcast|spatial|group|kernel_shape|hidden_size|num_outputs|output_sequence|update_rule|" \
    "stash_type|softmax_precision|consumed_inputs|is_test|sorted|chunk_size|saturate|round_mode"

/* Refuses unknown attributes, so that one from a later opset is not silently ignored. Names that
 * start with an underscore are tools' own notes, and are allowed. */
static void check_attributes(rn_onnx_call *n, const rn_expr *parameters) {
    rn_message fields = n->node->proto;
    for (rn_field field; !n->b->status && rn_message_seek(&fields, NODE_ATTRIBUTE, &field);) {
        rn_message name = rn_message_body(rn_field_body(&field), ATTRIBUTE_NAME);
        const rn_expr *parameter = parameters;
        while (parameter && !rn_message_equals(name, parameter->name))
            parameter = parameter->next;
        if (parameter)
            continue;
        rn_label label = rn_onnx_label(name);
        if (*label.text != '_' && rn_choice_index(HARMLESS_ATTRIBUTES, label.text) < 0)
            rn_onnx_lack(n, rn_label_printf("its attribute '%.60s'", label.text).text);
    }
}

/* Gives a term for each parameter of the signature, or NULL after a failure. */
static const rn_term *read_arguments(rn_onnx_call *n, const rn_onnx_op *op,
                                     const rn_expr *signature) {
    rn_term *terms = rn_eval_new_terms(&n->scope, signature->count), *next = terms;
    check_attributes(n, signature->first);
    int position = 0;
    for (const rn_expr *parameter = signature->first; terms && parameter;
         parameter = parameter->next) {
        bool takes_rest = strcmp(parameter->name, "inputs") == 0;
        *next++ = takes_rest ? remaining_inputs(n, position) : argument(n, op, parameter, position);
        position = takes_rest ? RN_MAX(position, n->node->input_count) : position + 1;
    }
    if (position < n->node->input_count)
        rn_onnx_refuse(n, "it has %d inputs, which is too many", n->node->input_count);
    return n->b->status ? NULL : terms;
}

static rn_term expand_def(rn_onnx_call *n, const rn_onnx_op *op) {
    bool is_standard = rn_onnx_is_default_domain(rn_message_body(n->node->proto, NODE_DOMAIN));
    rn_label name = rn_label_printf("%s%s", is_standard ? "" : "contrib_", op->signature);
    rn_object callee = {.def = rn_eval_find_def(&n->scope, name.text)};
    if (!callee.def)
        return RN_NONE;
    const rn_expr *signature = callee.def->value;
    return rn_eval_apply(&n->scope, &callee, read_arguments(n, op, signature), signature->count);
}

static rn_term expand_row(rn_onnx_call *n, const rn_onnx_op *op) {
    const rn_expr *signature = rn_eval_parse(&n->scope, op->signature);
    const rn_term *term = signature ? read_arguments(n, op, signature) : NULL;
    if (!term)
        return RN_NONE;
    for (const rn_expr *parameter = signature->first; parameter; parameter = parameter->next)
        rn_eval_bind(&n->scope, parameter, *term++);
    return op->build ? op->build(n) : rn_eval(&n->scope, op->formula);
}

static const rn_onnx_op plain_row = {0};

/* The inputs go to a custom op by position, and the attributes by name. */
static rn_term apply_custom(rn_onnx_call *n, const rn_op_def *op) {
    rn_message fields = n->node->proto;
    size_t count = 0;
    rn_term *terms = rn_eval_new_terms(&n->scope, (size_t)n->node->input_count +
                                                      rn_message_count(fields, NODE_ATTRIBUTE));
    for (int i = 0; terms && i < n->node->input_count; i++)
        terms[count++] = input_term(n, &plain_row, i);
    for (rn_field field; terms && rn_message_seek(&fields, NODE_ATTRIBUTE, &field);) {
        rn_term name = string_term(n, rn_message_body(rn_field_body(&field), ATTRIBUTE_NAME));
        if (name.kind == RN_TERM_STRING && *name.string != '_')
            terms[count++] =
                rn_import_custom_attribute(n->b, op, name.string, attribute_term(n, name.string));
    }
    rn_results results = rn_apply(n->b, op, terms, count);
    return RN_VALS(results.values, results.count);
}

static const rn_value *narrowed(rn_onnx_call *n, const rn_onnx_op *op, int output,
                                const rn_value *value) {
    int position = output < (int)RN_COUNT(op->typed_like) ? op->typed_like[output] : 0;
    const rn_onnx_value *like = rn_onnx_input(n->node, position);
    if (!like)
        like = rn_onnx_input(n->node, 0);
    return like ? rn_cast(n->b, value, like->value->dtype) : value;
}

static void take_outputs(rn_onnx_call *n, const rn_onnx_op *op, rn_term outputs) {
    rn_term list = rn_term_is_list(&outputs) ? outputs : RN_ITEMS(&outputs, 1);
    for (int i = 0; !n->b->status && i < n->node->output_count; i++) {
        if (!rn_onnx_wants(n, i))
            continue;
        rn_term item = (size_t)i < list.count ? rn_term_item(&list, (size_t)i) : RN_NONE;
        if (item.kind != RN_TERM_VALUE)
            rn_onnx_refuse(n, "the op has no output %d", i);
        else
            n->node->outputs[i] = op->widens ? narrowed(n, op, i, item.value) : item.value;
    }
}

rn_status rn_onnx_expand(rn_onnx_node *node) {
    const rn_onnx_op *op = find_op(node);
    rn_graph *graph = node->scope->model->graph;
    rn_label type = rn_onnx_label(rn_message_body(node->proto, NODE_OP_TYPE));
    const rn_op_def *custom = op ? NULL : rn_custom_find(graph->custom_ops, type.text);
    if (!op && !custom)
        return refuse_op(node->import.op);
    for (int i = op ? op->containers : 0; i < node->input_count; i++)
        if (node->inputs[i] && rn_onnx_is_container(node->scope->model, node->inputs[i]->value))
            return rn_fail(RN_INVALID_ARGUMENT, "input %d must be a tensor", i);
    rn_onnx_call n = {.b = &graph->builder, .node = node, .opset = node->scope->opset};
    rn_eval_open(&n.scope, graph, &node->scope->model->formulas, &n);
    if (custom)
        take_outputs(&n, &plain_row, apply_custom(&n, custom));
    else
        take_outputs(&n, op, op->formula || op->build ? expand_row(&n, op) : expand_def(&n, op));
    rn_eval_close(&n.scope);
    return n.b->status;
}
