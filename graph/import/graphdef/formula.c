/* Evaluating the formulas of the table. They are the importer's own text, never the file's. */
#include <string.h>

#include "core/dtype.h"
#include "graph/import/graphdef/table.h"
#include "ops/table.h"

enum { LONGEST_WORD = 47 };

typedef struct reader {
    rn_tf_call *c;
    const char *at;
    rn_results last; /* of the op that was applied last */
} reader;

typedef struct word {
    char text[LONGEST_WORD + 1];
} word;

static rn_term read_sum(reader *r);

static bool accept(reader *r, char mark) {
    while (*r->at == ' ') r->at++;
    return *r->at == mark && r->at++;
}

static word read_word(reader *r, const char *characters) {
    word read = {""};
    size_t length = RN_MIN(strspn(r->at, characters), LONGEST_WORD);
    memcpy(read.text, r->at, length);
    r->at += length;
    return read;
}

static word read_name(reader *r) {
    while (*r->at == ' ') r->at++;
    return read_word(r, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
}

static rn_term refuse(reader *r, const char *what) {
    if (!r->c->b->status)
        r->c->b->status = rn_fail(RN_INTERNAL, "the importer's formula is wrong at '%s'", what);
    return RN_NONE;
}

static rn_term read_number(reader *r) {
    const char *start = r->at;
    r->at += *r->at == '-';
    r->at += strspn(r->at, "0123456789");
    bool is_real = *r->at == '.';
    if (is_real) r->at += strspn(r->at, "0123456789.e-");
    double number = 0;
    if (!rn_parse_number(start, (size_t)(r->at - start), &number)) return refuse(r, start);
    return is_real ? RN_REAL(number) : RN_INT((int64_t)number);
}

static rn_term read_inputs(reader *r) {
    int count = r->c->node->data_count, first = (int)read_number(r).number.i;
    if (!accept(r, ':')) return RN_VAL(rn_tf_input(r->c, first < 0 ? count + first : first));
    int end = *r->at == '-' ? count + (int)read_number(r).number.i : count;
    rn_values values = rn_tf_inputs(r->c, first, end);
    return RN_VALS(values.items, values.count);
}

static const char *keep(reader *r, word text) {
    char *kept = rn_tf_allocate(r->c->instance, strlen(text.text) + 1, 1);
    return kept ? memcpy(kept, text.text, strlen(text.text)) : "";
}

/* Up to the closing mark. Each item may have a keyword. */
static rn_term read_items(reader *r, char closer, rn_term *items) {
    size_t count = 0;
    while (!r->c->b->status && !accept(r, closer)) {
        if (count == RN_MAX_PARAMS || (count && !accept(r, ','))) return refuse(r, r->at);
        const char *start = r->at, *keyword = NULL;
        word name = read_name(r);
        if (accept(r, '=')) keyword = keep(r, name);
        else r->at = start;
        items[count] = read_sum(r);
        items[count++].keyword = keyword;
    }
    return RN_ITEMS(items, count);
}

static rn_term apply(reader *r, const rn_op_def *op, const rn_term *terms, size_t count) {
    r->last = rn_apply(r->c->b, op, terms, count);
    return r->last.values ? RN_VAL(r->last.values[0]) : RN_NONE;
}

static rn_term read_call(reader *r, const char *name) {
    rn_term arguments[RN_MAX_PARAMS] = {{.kind = RN_TERM_NONE}};
    size_t count = read_items(r, ')', arguments).count;
    if (r->c->b->status) return RN_NONE;
    const rn_op_def *op = rn_op_find(name);
    if (op) return apply(r, op, arguments, count);
    rn_tf_helper *helper = rn_tf_find_helper(name);
    return helper ? helper(r->c, arguments) : refuse(r, name);
}

static rn_term read_named(reader *r) {
    word name = read_name(r);
    if (accept(r, '(')) return read_call(r, name.text);
    if (!name.text[1] && name.text[0] >= 'a') return RN_TF_LOCAL(r->c, name.text[0]);
    int flag = rn_choice_index("false|true", name.text);
    rn_dtype dtype = rn_dtype_from_name(name.text, strlen(name.text));
    if (flag >= 0 || dtype) return dtype ? RN_TYPE(dtype) : RN_FLAG(flag);
    return strcmp(name.text, "none") ? refuse(r, r->at) : RN_NONE;
}

static rn_term read_operand(reader *r) {
    if (accept(r, '$')) return read_inputs(r);
    if (accept(r, '@')) {
        rn_term given = rn_tf_term(r->c, read_name(r).text);
        rn_term fallback = accept(r, '|') ? read_operand(r) : RN_NONE;
        return given.kind == RN_TERM_NONE ? fallback : given;
    }
    if (accept(r, '\'')) {
        rn_term text = RN_STRING(keep(r, read_name(r)));
        return accept(r, '\'') ? text : refuse(r, r->at);
    }
    if (accept(r, '[')) {
        rn_term *items = rn_tf_allocate(r->c->instance, RN_MAX_PARAMS, sizeof *items);
        return read_items(r, ']', items);
    }
    if (accept(r, '(')) {
        rn_term inner = read_sum(r);
        return accept(r, ')') ? inner : refuse(r, r->at);
    }
    return *r->at == '-' || (*r->at >= '0' && *r->at <= '9') ? read_number(r) : read_named(r);
}

/* Operators of one precedence, from the left. */
static rn_term read_chain(reader *r, rn_term (*read)(reader *), const char marks[2],
                          const rn_op_def *first, const rn_op_def *second) {
    rn_term pair[2] = {read(r)};
    while (!r->c->b->status) {
        const rn_op_def *op = accept(r, marks[0]) ? first : accept(r, marks[1]) ? second : NULL;
        if (!op) break;
        pair[1] = read(r);
        pair[0] = apply(r, op, pair, 2);
    }
    return pair[0];
}

static rn_term read_product(reader *r) {
    return read_chain(r, read_operand, "*/", &rn_op_multiply, &rn_op_divide);
}

static rn_term read_sum(reader *r) {
    return read_chain(r, read_product, "+-", &rn_op_add, &rn_op_subtract);
}

static void give(reader *r, const rn_term *term) {
    rn_tf_call *c = r->c;
    if (c->b->status) return;
    if (term->kind == RN_TERM_VALUE && r->last.values && term->value == r->last.values[0])
        rn_tf_give_all(c, (rn_values){r->last.values, r->last.count});
    else rn_tf_give(c, rn_term_to_value(c->b, term, RN_NO_DTYPE));
}

static rn_term run(rn_tf_call *c, const char *formula, bool gives) {
    reader r = {.c = c, .at = formula};
    rn_term term = RN_NONE;
    for (bool more = true; more && !c->b->status; more = accept(&r, ';')) {
        const char *start = r.at;
        word name = read_name(&r);
        bool is_local = accept(&r, '=');
        if (!is_local) r.at = start;
        r.last = (rn_results){0};
        term = read_sum(&r);
        if (is_local) RN_TF_LOCAL(c, name.text[0]) = term;
        else if (gives) give(&r, &term);
    }
    return *r.at ? refuse(&r, r.at) : term;
}

void rn_tf_evaluate(rn_tf_call *c, const char *formula) { run(c, formula, true); }

const rn_value *rn_tf_compute(rn_tf_call *c, const char *formula) {
    rn_term term = run(c, formula, false);
    return rn_term_to_value(c->b, &term, RN_NO_DTYPE);
}
