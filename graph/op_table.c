/* Looking ops up by name, and describing them through the public API. */
#include "graph/op_table.h"

#include <stdio.h>
#include <string.h>

#include "graph/graph.h"

typedef struct op_name {
    const char *text;
    size_t length;
    const rn_op_def *op;
} op_name;

#define ALL_GROUPS(G) RN_OP_GROUPS(G) G("Gradients and optimisers", RN_TRAINING_OPS)

#define AS_NAME(name) {#name, sizeof #name - 1, &rn_op_##name},
#define AS_NAMES(title, ops) ops(AS_NAME)
#define AS_SYNONYM(name, op) {#name, sizeof #name - 1, &rn_op_##op},
/* The ops in the order of their groups, then the synonyms. */
static const op_name names[] = {ALL_GROUPS(AS_NAMES) RN_OP_SYNONYMS(AS_SYNONYM)};

#define AS_ITEM(name) 0,
#define AS_GROUP(title, ops) {title, sizeof(char[]){ops(AS_ITEM)}},
static const struct {
    const char *title;
    size_t count;
} groups[] = {ALL_GROUPS(AS_GROUP)};

const rn_op_def *rn_op_find(const char *name) {
    size_t length = strlen(name);
    for (const op_name *known = names; known < names + RN_COUNT(names); known++)
        if (known->length == length && known->text[0] == name[0] && !strcmp(known->text, name))
            return known->op;
    return NULL;
}

const rn_op_def *rn_graph_find_op(const rn_graph *graph, const char *name) {
    const rn_op_def *op = rn_op_find(name);
    return op || !graph ? op : rn_custom_find(graph->custom_ops, name);
}

const rn_op_def *rn_control_op_find(const char *name) {
    return !strcmp(name, "cond")         ? &rn_op_cond
           : !strcmp(name, "while_loop") ? &rn_op_while_loop
                                         : NULL;
}

void rn_op_offer_names(const rn_graph *graph, rn_guess *guess) {
    if (graph)
        rn_custom_offer_names(graph->custom_ops, guess);
    for (size_t i = 0; i < RN_COUNT(names); i++)
        rn_guess_offer(guess, names[i].text);
}

const char *rn_op_group(size_t index) {
    for (size_t i = 0; i < RN_COUNT(groups); i++) {
        if (index < groups[i].count)
            return groups[i].title;
        index -= groups[i].count;
    }
    return NULL;
}

static const rn_op_def *op_at(size_t index) {
    return rn_op_group(index) ? names[index].op : NULL;
}

const char *rn_op_name(size_t index) {
    const rn_op_def *op = op_at(index);
    return op ? op->name : NULL;
}

const char *rn_op_summary(size_t index) {
    const rn_op_def *op = op_at(index);
    return op ? op->summary : NULL;
}

/* Text that is counted in full, and kept as far as there is room. */
typedef struct bounded_text {
    char *chars;
    size_t size, length;
} bounded_text;

static void put(bounded_text *text, const char *part) {
    if (text->length < text->size)
        (void)snprintf(text->chars + text->length, text->size - text->length, "%s", part);
    text->length += strlen(part);
}

static void put_param(bounded_text *text, const rn_param *param) {
    put(text, param->name);
    if (!param->default_value)
        return;
    bool is_word = param->choices && rn_choice_index(param->choices, param->default_value) >= 0;
    put(text, is_word ? "=\"" : "=");
    put(text, param->default_value);
    put(text, is_word ? "\"" : "");
}

size_t rn_op_signature(size_t index, char *buffer, size_t size) {
    bounded_text text = {buffer, buffer ? size : 0, 0};
    const rn_op_def *op = op_at(index);
    put(&text, op ? op->name : "");
    if (!op)
        return 0;
    put(&text, "(");
    for (const rn_param *param = op->params; param->name; param++) {
        if (param != op->params)
            put(&text, ", ");
        put_param(&text, param);
    }
    put(&text, op->results ? ") -> " : ")");
    put(&text, op->results ? op->results : "");
    return text.length;
}

/* An op works on the dtypes of its shared tensors, or failing those on what it can be asked to
 * make, or else on those of its first tensor. */
static unsigned working_dtypes(const rn_op_def *op) {
    unsigned made = rn_param_is_tensor(op->params) ? op->params->dtypes : RN_ANY_DTYPE;
    for (const rn_param *param = op->params; param->name; param++) {
        if (rn_param_is_tensor(param) && !(param->flags & RN_OWN_DTYPE))
            return param->dtypes;
        if (param->kind == RN_PARAM_DTYPE)
            made = param->dtypes;
    }
    return made;
}

int rn_op_accepts(size_t index, rn_dtype dtype) {
    const rn_op_def *op = op_at(index);
    return op && rn_dtype_in(dtype, working_dtypes(op));
}
