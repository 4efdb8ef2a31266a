/* Values at load: tensors whose elements are known, ranges, f-strings and named dimensions. */
#include "graph/dsl/evaluator.h"

#include "ops/table.h"

/* ---- Tensors as literals ---- */

static rn_term element_term(const rn_value *value, int64_t index) {
    rn_scalar element = rn_scalar_load(value->dtype, value->data, index);
    if (rn_dtype_in(value->dtype, RN_FLOATS))
        return RN_REAL(element.f);
    if (value->dtype == RN_BOOL)
        return RN_FLAG(element.u);
    bool is_big = value->dtype == RN_U64 && element.u > INT64_MAX;
    return (rn_term){.kind = is_big ? RN_TERM_BIG_INT : RN_TERM_INT, .number = element};
}

static rn_status new_list(rn_evaluator *ev, uint64_t count, rn_term **items, rn_term *out) {
    RN_TRY(rn_evaluator_count_steps(ev, (size_t)RN_MIN(count, INT32_MAX)));
    *items = RN_NEW(&ev->arena, rn_term, count);
    *out = RN_ITEMS(*items, count);
    return *items ? RN_OK : RN_OUT_OF_MEMORY;
}

/* Makes nested lists of the axes from `axis` on. `next` is the index of the next element. */
static rn_status read_elements(rn_evaluator *ev, const rn_value *value, int axis, int64_t *next,
                               rn_term *out) {
    if (axis == value->shape.rank) {
        *out = element_term(value, (*next)++);
        return RN_OK;
    }
    rn_term *items = NULL;
    RN_TRY(new_list(ev, (uint64_t)value->shape.dims[axis], &items, out));
    for (size_t i = 0; i < out->count; i++)
        RN_TRY(read_elements(ev, value, axis + 1, next, &items[i]));
    return RN_OK;
}

static rn_status make_known(rn_evaluator *ev, const rn_need *need, rn_term *term) {
    const rn_term given = *term;
    if (!rn_term_first_value(&given))
        return RN_OK;
    if (given.kind != RN_TERM_VALUE) {
        rn_term *items = NULL;
        RN_TRY(new_list(ev, given.count, &items, term));
        for (size_t i = 0; i < given.count; i++) {
            items[i] = rn_term_item(&given, i);
            RN_TRY(make_known(ev, need, &items[i]));
        }
        return RN_OK;
    }
    if (!given.value->data || given.value->symbols)
        return rn_fail(RN_INVALID_ARGUMENT, "this is not known at load; %s", need->advice);
    rn_graph_assume_contents(ev->graph, given.value, need->use);
    RN_TRY(ev->graph->builder.status);
    rn_port_record_of(ev->graph, given.value)->read = true;
    return read_elements(ev, given.value, 0, &(int64_t){0}, term);
}

rn_status rn_make_known(rn_evaluator *ev, rn_location location, const rn_need *need,
                        rn_term *term) {
    RN_TRY_AT(ev, location, rn_evaluator_count_items(ev, term));
    RN_TRY_AT(ev, location, make_known(ev, need, term));
    return RN_OK;
}

/* ---- Ranges ---- */

enum { START, LIMIT, DELTA, RANGE_NUMBERS };

/* Matches the arguments of a call of `range` to its numbers. Gives false if it has any other, or is
 * wrong in a way that the op will report. */
static bool match_range(const rn_expr *call, const rn_expr *out[RANGE_NUMBERS]) {
    int position = 0;
    for (const rn_expr *argument = call->first; argument; argument = argument->next) {
        bool is_keyword = argument->kind == RN_EXPR_KEYWORD;
        int index = is_keyword ? START : position++;
        while (is_keyword && index < RANGE_NUMBERS &&
               strcmp(rn_op_range.params[index].name, argument->name) != 0)
            index++;
        if (index >= RANGE_NUMBERS || out[index])
            return false;
        out[index] = is_keyword ? argument->first : argument;
    }
    return out[START];
}

bool rn_is_range(rn_evaluator *ev, const rn_expr *expr) {
    rn_object callee;
    return expr->kind == RN_EXPR_CALL && strcmp(expr->name, "range") == 0 &&
           !rn_look_up_callee(ev, expr, &callee) && callee.op == &rn_op_range;
}

/* The arithmetic is unsigned, because the distance between two i64s may not fit in one. */
static rn_status list_range(rn_evaluator *ev, int64_t start, int64_t limit, int64_t delta,
                            rn_term *out) {
    if (!delta)
        return rn_fail(RN_INVALID_ARGUMENT, "the step of a range cannot be 0");
    uint64_t distance = (uint64_t)RN_MAX(start, limit) - (uint64_t)RN_MIN(start, limit);
    uint64_t stride = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
    bool is_empty = delta > 0 ? start >= limit : start <= limit;
    rn_term *items = NULL;
    RN_TRY(new_list(ev, is_empty ? 0 : (distance - 1) / stride + 1, &items, out));
    for (size_t i = 0; i < out->count; i++)
        items[i] = RN_INT((int64_t)((uint64_t)start + i * (uint64_t)delta));
    return RN_OK;
}

rn_status rn_evaluate_at_load(rn_evaluator *ev, const rn_expr *expr, const rn_need *need,
                              rn_object *out) {
    const rn_expr *written[RANGE_NUMBERS] = {0};
    if (!rn_is_range(ev, expr) || !match_range(expr, written))
        return rn_evaluate(ev, expr, out);
    if (!written[LIMIT]) {
        written[LIMIT] = written[START];
        written[START] = NULL;
    }
    rn_term given[] = {RN_INT(0), RN_INT(0), RN_INT(1)};
    bool are_integers = true;
    for (int i = 0; i < RANGE_NUMBERS; i++) {
        if (!written[i])
            continue;
        RN_TRY(rn_evaluate_term(ev, written[i], &given[i]));
        RN_TRY(rn_make_known(ev, written[i]->location, need, &given[i]));
        are_integers &= given[i].kind == RN_TERM_INT;
    }
    if (!are_integers)
        return rn_apply_at(ev, expr->location, &rn_op_range, given, RN_COUNT(given), out);
    *out = (rn_object){0};
    RN_TRY_AT(ev, expr->location,
              list_range(ev, given[START].number.i, given[LIMIT].number.i, given[DELTA].number.i,
                         &out->term));
    return RN_OK;
}

/* ---- F-strings ---- */

bool rn_append_literal(rn_text *text, const rn_term *term, int width) {
    if (term->kind == RN_TERM_INT) {
        rn_text_printf(text, "%0*lld", width, (long long)term->number.i);
    } else if (term->kind == RN_TERM_BIG_INT) {
        rn_text_printf(text, "%0*llu", width, (unsigned long long)term->number.u);
    } else if (term->kind == RN_TERM_REAL) {
        rn_label number = rn_number_label(term->number.f);
        rn_text_printf(text, "%s%s", number.text, strpbrk(number.text, ".en") ? "" : ".0");
    } else if (term->kind == RN_TERM_FLAG) {
        rn_text_printf(text, "%s", term->number.i ? "true" : "false");
    } else if (term->kind == RN_TERM_DTYPE) {
        rn_text_printf(text, "%s", rn_dtype_name((rn_dtype)term->number.i));
    } else if (term->kind == RN_TERM_STRING) {
        rn_text_append(text, term->string, strlen(term->string));
    } else {
        return false;
    }
    return true;
}

/* The result counts as written where its first characters were, since a path starts there. */
static rn_status append_parts(rn_evaluator *ev, const rn_expr *format, rn_text *text,
                              size_t *out_file) {
    static const rn_need need = {"gone into a string", "to see a value in each run, use print"};
    for (const rn_expr *part = format->first; part; part = part->next) {
        rn_term term;
        RN_TRY(rn_evaluate_term(ev, part, &term));
        RN_TRY(rn_make_known(ev, part->location, &need, &term));
        size_t start = text->length;
        if (!start && term.kind == RN_TERM_STRING)
            *out_file = term.count;
        if (part->width && term.kind != RN_TERM_INT && term.kind != RN_TERM_BIG_INT)
            return rn_refuse_at(ev, part->location, "only an integer can be padded with zeros");
        if (!rn_append_literal(text, &term, part->width))
            return rn_refuse_at(ev, part->location, "an f-string takes numbers and strings, not %s",
                                rn_term_description(&term));
        RN_TRY(rn_text_status(text));
        RN_TRY_AT(ev, part->location, rn_evaluator_count_text(ev, rn_text_chars(text) + start));
    }
    return RN_OK;
}

rn_status rn_evaluate_format(rn_evaluator *ev, const rn_expr *format, rn_term *out) {
    rn_text text = {0};
    *out = RN_STRING(NULL);
    rn_status status = append_parts(ev, format, &text, &out->count);
    if (!status)
        out->string = rn_arena_copy(&ev->arena, rn_text_chars(&text), text.length + 1, 1);
    rn_text_release(&text);
    return status || out->string ? status : RN_OUT_OF_MEMORY;
}

/* ---- Named dimensions ---- */

static rn_status read_size(rn_evaluator *ev, rn_location location, const rn_value *input, int axis,
                           rn_object *out) {
    RN_TRY(rn_apply_at(ev, location, &rn_op_shape, RN_TERMS(RN_VAL(input)), out));
    rn_term shrink = RN_INT(1);
    shrink.keyword = "shrink_axis_mask";
    int64_t bounds[] = {axis, axis + 1, 1};
    return rn_apply_at(ev, location, &rn_op_strided_slice,
                       RN_TERMS(out->term, RN_INTS(bounds, 1), RN_INTS(bounds + 1, 1),
                                RN_INTS(bounds + 2, 1), shrink),
                       out);
}

/* The size is read from the first input that has it. An imported file does not see these names. */
rn_status rn_read_dimension(rn_evaluator *ev, const rn_expr *name, rn_object *out) {
    if (!ev->graph || !ev->frame->file || ev->frame->file->importer)
        return RN_OK;
    const int64_t *dim = rn_map_get(&ev->graph->dims, name->name, strlen(name->name));
    for (size_t i = 0; dim && i < ev->graph->inputs.count; i++) {
        const rn_value *input = ev->graph->inputs.items[i];
        RN_TRY_AT(ev, name->location, rn_evaluator_count_steps(ev, 1));
        for (int axis = 0; axis < input->shape.rank; axis++)
            if (input->shape.dims[axis] == *dim)
                return read_size(ev, name->location, input, axis, out);
    }
    return RN_OK;
}
