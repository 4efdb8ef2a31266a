/* Argument binding: matches a call's arguments to an op's parameters, and converts literals. */
#include <string.h>

#include "ops/call.h"
#include "ops/table.h"

enum { MOST_TENSORS = 1 << 20 };

static rn_status find_keyword(const rn_op_def *op, const char *keyword, int *out_index) {
    rn_guess guess = {.typo = keyword};
    rn_label all = {""};
    for (int i = 0; op->params[i].name; i++) {
        const rn_param *param = &op->params[i];
        *out_index = i;
        if (!strcmp(param->name, keyword) || (param->alias && !strcmp(param->alias, keyword)))
            return RN_OK;
    }
    for (const rn_param *param = op->params; param->name; param++) {
        rn_guess_offer(&guess, param->name);
        rn_label_append(&all, "%s%s", *all.text ? ", " : "; it takes ", param->name);
    }
    return rn_fail(RN_INVALID_ARGUMENT, "there is no parameter '%s'%s", keyword,
                   guess.best ? rn_guess_hint(&guess).text : all.text);
}

/* Leaves RN_TERM_NONE for each parameter that takes its default. */
static rn_status match_terms(const rn_op_def *op, const rn_term *terms, size_t count,
                             rn_term *matched) {
    bool taken[RN_MAX_PARAMS] = {false};
    int param_count = rn_op_param_count(op), position = 0;
    for (size_t i = 0; i < count; i++) {
        int index = position;
        if (terms[i].keyword)
            RN_TRY(find_keyword(op, terms[i].keyword, &index));
        else if (position++ == param_count)
            return rn_fail(RN_INVALID_ARGUMENT, "it takes at most %d argument%s, not %zu",
                           param_count, param_count == 1 ? "" : "s", count);
        if (taken[index])
            return rn_fail(RN_INVALID_ARGUMENT, "'%s' is given twice", op->params[index].name);
        taken[index] = true;
        matched[index] = terms[i];
    }
    for (int i = 0; i < param_count; i++)
        if (matched[i].kind == RN_TERM_NONE && !op->params[i].default_value)
            return rn_fail(RN_INVALID_ARGUMENT, "the argument '%s' is missing", op->params[i].name);
    return RN_OK;
}

static rn_term default_term(const rn_param *param) {
    const char *text = param->default_value;
    size_t length = strlen(text);
    double number = 0;
    if (!strcmp(text, "none"))
        return RN_NONE;
    if (param->kind == RN_PARAM_STRING)
        return RN_STRING(text);
    if (!strcmp(text, "true") || !strcmp(text, "false"))
        return RN_FLAG(*text == 't');
    if (!rn_parse_number(text, length, &number))
        return RN_STRING(text);
    return param->kind == RN_PARAM_REAL || strpbrk(text, ".e") ? RN_REAL(number)
                                                               : RN_INT((int64_t)number);
}

/* A dtype may also be written as a string, such as "float32". */
static rn_dtype term_dtype(const rn_term *term) {
    if (term->kind == RN_TERM_STRING)
        return rn_dtype_from_name(term->string, strlen(term->string));
    return term->kind == RN_TERM_DTYPE ? (rn_dtype)term->number.i : RN_NO_DTYPE;
}

/* Gives the dtype for literals that are not combined with a tensor: their natural dtype, or else
 * the nearest one in `accepted`. */
static rn_dtype dtype_of_literals(const rn_term *literals, unsigned accepted) {
    rn_dtype own = rn_literal_dtype(literals);
    if (rn_dtype_in(own, accepted))
        return own;
    if (own != RN_BOOL && rn_dtype_in(RN_F32, accepted))
        return RN_F32;
    bool is_empty = rn_term_is_list(literals) && !literals->count;
    if (is_empty && rn_dtype_in(RN_I32, accepted))
        return RN_I32;
    if (own == RN_I32 && rn_dtype_in(RN_I64, accepted))
        return RN_I64;
    unsigned holders = own == RN_BOOL ? 0 : own == RN_F32 ? RN_FLOATS : RN_NUMBERS;
    for (rn_dtype dtype = RN_F16; dtype < RN_BOOL; dtype++)
        if (accepted == RN_ONLY(dtype) && rn_dtype_in(dtype, holders))
            return dtype;
    return own;
}

static bool shares_dtype(const rn_param *param) {
    return rn_param_is_tensor(param) && !(param->flags & RN_OWN_DTYPE);
}

static rn_dtype shared_dtype(const rn_op_def *op, const rn_term *matched) {
    rn_term shared[RN_MAX_PARAMS];
    size_t shared_count = 0;
    unsigned accepted = RN_ANY_DTYPE;
    rn_dtype default_value = RN_NO_DTYPE, result = RN_NO_DTYPE;
    for (int i = 0; op->params[i].name; i++) {
        const rn_param *param = &op->params[i];
        bool given = matched[i].kind != RN_TERM_NONE;
        if (param->flags & RN_SETS_DTYPE) {
            if (given)
                return term_dtype(&matched[i]);
            default_value = rn_dtype_from_name(param->default_value, strlen(param->default_value));
        } else if (param->kind == RN_PARAM_DTYPE) {
            result = term_dtype(&matched[i]);
        } else if (shares_dtype(param) && given) {
            shared[shared_count++] = matched[i];
            accepted &= param->dtypes;
        }
    }
    rn_term all = RN_ITEMS(shared, shared_count);
    const rn_value *first = rn_term_first_value(&all);
    if (first)
        return first->dtype;
    if (default_value || !shared_count)
        return default_value;
    rn_dtype dtype = dtype_of_literals(&all, accepted);
    /* A literal that is cast to f64, as in cast(0.1, f64), must not be rounded to f32 first. */
    return dtype == RN_F32 && result == RN_F64 ? RN_F64 : dtype;
}

static rn_status expected(const char *wanted, const rn_term *term) {
    return rn_fail(RN_INVALID_ARGUMENT, "expected %s, not %s", wanted,
                   term->kind == RN_TERM_VALUE
                       ? rn_type_label(term->value->dtype, &term->value->shape, NULL).text
                       : rn_term_description(term));
}

static rn_status check_dtype(rn_dtype dtype, unsigned accepted) {
    if (rn_dtype_in(dtype, accepted))
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT, "expected %s, not %s", rn_dtypes_label(accepted).text,
                   rn_dtype_name(dtype));
}

static rn_status keep_tensor(rn_builder *b, const rn_value *value, rn_arg *arg) {
    if (!value)
        return b->status;
    arg->tensors = rn_arena_copy(b->arena, &value, 1, sizeof(const rn_value *));
    arg->tensor_count = 1;
    return arg->tensors ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_dtype own_dtype(const rn_param *param, const rn_term *term) {
    const rn_value *first = rn_term_first_value(term);
    return first ? first->dtype : dtype_of_literals(term, param->dtypes);
}

static const rn_value *bind_tensor(rn_builder *b, const rn_param *param, const rn_term *term,
                                   rn_dtype dtype) {
    if (param->flags & RN_LOOSE_LIST)
        dtype = own_dtype(param, term);
    if (!b->status)
        rn_builder_check(b, check_dtype(dtype, param->dtypes));
    return rn_term_to_value(b, term, dtype);
}

static rn_status bind_tensors(rn_builder *b, const rn_param *param, const rn_term *term,
                              rn_dtype dtype, rn_arg *arg) {
    if (!shares_dtype(param) || !dtype)
        dtype = own_dtype(param, term);
    arg->is_list = param->kind == RN_PARAM_TENSORS && rn_term_is_list(term);
    if (param->kind == RN_PARAM_TENSOR || (!arg->is_list && param->flags & RN_LOOSE_LIST))
        return keep_tensor(b, bind_tensor(b, param, term, dtype), arg);
    if (!arg->is_list)
        return expected("a list of tensors, such as [a, b]", term);
    if (!term->count)
        return rn_fail(RN_INVALID_ARGUMENT, "the list is empty");
    if (term->count > MOST_TENSORS)
        return rn_fail(RN_LIMIT_EXCEEDED, "a list holds at most %d tensors", MOST_TENSORS);
    const rn_value **values = RN_NEW(b->arena, const rn_value *, term->count);
    if (!values)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < term->count; i++) {
        rn_term item = rn_term_item(term, i);
        values[i] = bind_tensor(b, param, &item, dtype);
    }
    arg->tensors = values;
    arg->tensor_count = (int)term->count;
    return b->status;
}

static rn_status bind_choice(const rn_param *param, const rn_term *term, rn_arg *arg) {
    if (term->kind != RN_TERM_STRING)
        return expected(rn_label_printf("a string, one of %s", param->choices).text, term);
    arg->integer = rn_choice_index(param->choices, term->string);
    if (arg->integer >= 0)
        return RN_OK;
    return rn_fail(RN_INVALID_ARGUMENT, "expected one of %s, not \"%s\"", param->choices,
                   term->string);
}

/* A size may be an i32 or an i64, so a list of sizes may mix the two. Both become i64. */
static const rn_value *stack_as_i64(rn_builder *b, const rn_term *term) {
    if (!rn_term_first_value(term))
        return rn_term_to_value(b, term, RN_I64);
    if (term->kind == RN_TERM_VALUE) {
        if (!rn_builder_check(b, check_dtype(term->value->dtype, RN_INTEGERS)))
            return NULL;
        if (term->value->dtype == RN_I64)
            return term->value;
        return RN_CALL(b, cast, RN_VAL(term->value), RN_TYPE(RN_I64));
    }
    const rn_value **values = RN_NEW(b->arena, const rn_value *, term->count);
    if (!rn_builder_check(b, values ? RN_OK : RN_OUT_OF_MEMORY))
        return NULL;
    for (size_t i = 0; values && i < term->count; i++) {
        rn_term item = rn_term_item(term, i);
        values[i] = stack_as_i64(b, &item);
    }
    return RN_CALL(b, stack, RN_VALS(values, term->count));
}

static rn_status keep_ints(rn_builder *b, const int64_t *ints, size_t count, rn_arg *arg) {
    if (count > INT32_MAX)
        return rn_fail(RN_LIMIT_EXCEEDED, "the list is too long");
    arg->ints = rn_arena_copy(b->arena, ints, count, sizeof *ints);
    arg->count = (int)count;
    arg->integer = count == 1 ? ints[0] : 0;
    return arg->ints ? RN_OK : RN_OUT_OF_MEMORY;
}

static rn_status bind_ints(rn_builder *b, const rn_term *term, rn_arg *arg) {
    arg->is_list = rn_term_is_list(term);
    if (term->kind == RN_TERM_INT)
        return keep_ints(b, &term->number.i, 1, arg);
    if (term->kind == RN_TERM_INTS)
        return keep_ints(b, term->ints, term->count, arg);
    if (term->kind == RN_TERM_VALUE) {
        RN_TRY(check_dtype(term->value->dtype, RN_INTEGERS));
        return keep_tensor(b, term->value, arg);
    }
    if (!arg->is_list)
        return expected("an integer or a list of integers", term);
    if (rn_term_first_value(term))
        return keep_tensor(b, stack_as_i64(b, term), arg);
    rn_tensor *tensor;
    RN_TRY(rn_literal_to_tensor(term, RN_I64, &tensor));
    rn_status status = keep_ints(b, tensor->data, rn_tensor_count(tensor), arg);
    rn_tensor_free(tensor);
    return status;
}

static rn_status bind_number(rn_builder *b, const rn_param *param, const rn_term *term,
                             rn_arg *arg) {
    static const struct {
        const char *description;
        rn_term_kind literal;
        unsigned dtypes;
    } rules[] = {[RN_PARAM_INT] = {"an integer", RN_TERM_INT, RN_INTEGERS},
                 [RN_PARAM_REAL] = {"a number", RN_TERM_REAL, RN_NUMBERS},
                 [RN_PARAM_FLAG] = {"true or false", RN_TERM_FLAG, RN_BOOLS}};
    if (term->kind == RN_TERM_VALUE && rn_dtype_in(term->value->dtype, rules[param->kind].dtypes))
        return keep_tensor(b, term->value, arg);
    if (param->kind == RN_PARAM_REAL && (term->kind == RN_TERM_REAL || term->kind == RN_TERM_INT)) {
        arg->real = term->kind == RN_TERM_REAL ? term->number.f : (double)term->number.i;
        return RN_OK;
    }
    if (term->kind != rules[param->kind].literal)
        return expected(rules[param->kind].description, term);
    return keep_ints(b, &term->number.i, 1, arg);
}

static rn_status bind_dtype(const rn_param *param, const rn_term *term, rn_dtype shared,
                            rn_arg *arg) {
    rn_dtype dtype = term_dtype(term);
    if (!dtype)
        return expected("a dtype such as f32", term);
    if (param->flags & RN_SETS_DTYPE)
        dtype = shared;
    arg->integer = dtype;
    return check_dtype(dtype, param->dtypes);
}

static rn_status bind_arg(rn_builder *b, const rn_param *param, const rn_term *term,
                          rn_dtype shared, rn_arg *arg) {
    bool is_string = term->kind == RN_TERM_STRING;
    if (is_string && param->kind != RN_PARAM_DTYPE) {
        arg->string = rn_arena_printf(b->arena, "%s", term->string);
        if (!arg->string)
            return RN_OUT_OF_MEMORY;
    }
    if (rn_param_is_tensor(param))
        return bind_tensors(b, param, term, shared, arg);
    if (param->kind == RN_PARAM_CHOICE || (is_string && param->flags & RN_OR_CHOICE))
        return bind_choice(param, term, arg);
    if (param->kind == RN_PARAM_STRING)
        return is_string ? RN_OK : expected("a string", term);
    if (param->kind == RN_PARAM_DTYPE)
        return bind_dtype(param, term, shared, arg);
    return param->kind == RN_PARAM_INTS ? bind_ints(b, term, arg)
                                        : bind_number(b, param, term, arg);
}

/* A dtype argument decides the dtype that the tensors share, so it is bound and checked first. */
static rn_status bind_args(rn_builder *b, const rn_term *matched, bool dtypes, const rn_call *call,
                           rn_arg *args) {
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_param *param = &call->op->params[i];
        if ((param->kind == RN_PARAM_DTYPE) != dtypes)
            continue;
        rn_term term = matched[i].kind == RN_TERM_NONE ? default_term(param) : matched[i];
        args[i].given = term.kind != RN_TERM_NONE;
        rn_status status = args[i].given ? bind_arg(b, param, &term, call->dtype, &args[i]) : RN_OK;
        RN_TRY(rn_annotate(status, "argument '%s'", param->name));
    }
    return RN_OK;
}

rn_status rn_call_bind(rn_builder *b, const rn_op_def *op, const rn_term *terms, size_t count,
                       rn_call *out) {
    rn_term matched[RN_MAX_PARAMS] = {{.kind = RN_TERM_NONE}};
    RN_TRY(match_terms(op, terms, count, matched));
    rn_arg *args = RN_NEW(b->arena, rn_arg, rn_op_param_count(op));
    if (!args)
        return RN_OUT_OF_MEMORY;
    *out = (rn_call){op, args, shared_dtype(op, matched), 1};
    RN_TRY(bind_args(b, matched, true, out, args));
    return bind_args(b, matched, false, out, args);
}
