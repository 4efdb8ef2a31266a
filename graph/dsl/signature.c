/* Parses the signature of a custom op, such as
 *
 *     crop(image: f32|f64, sizes: const i64, mode: string = "edge") -> cropped, count: i32 */
#include "graph/dsl/signature.h"

#include <math.h>

#include "graph/dsl/parser.h"

typedef struct attribute_type {
    const char *name;
    rn_param_kind kind;
    rn_term_kind literal; /* of a default */
} attribute_type;

static const attribute_type attribute_types[] = {{"int", RN_PARAM_INT, RN_TERM_INT},
                                                 {"ints", RN_PARAM_INTS, RN_TERM_INT},
                                                 {"float", RN_PARAM_REAL, RN_TERM_REAL},
                                                 {"flag", RN_PARAM_FLAG, RN_TERM_FLAG},
                                                 {"string", RN_PARAM_STRING, RN_TERM_STRING}};

/* Consumes the token if it is that one. */
static rn_status accept(rn_parser *p, const char *text, bool *out_is_there) {
    *out_is_there = rn_parser_at(p, text);
    return *out_is_there ? rn_parser_advance(p) : RN_OK;
}

static rn_status read_plain_name(rn_parser *p, const char **out) {
    rn_expr *name = NULL;
    RN_TRY(rn_read_name(p, &name));
    *out = name->name;
    if (rn_is_plain_name(*out))
        return RN_OK;
    return rn_syntax_error(p, name->location, "a name here must need no backquotes");
}

static rn_status read_dtype(rn_parser *p, const char *expected, rn_dtype *out) {
    *out = rn_dtype_from_name(p->token.text, (size_t)p->token.length);
    if (!*out)
        return rn_unexpected(p, expected);
    return rn_parser_advance(p);
}

/* A tensor of one dtype has it to itself. Those that take several all share one. */
static rn_status read_tensor_type(rn_parser *p, rn_param *param) {
    bool is_const = false, has_more = true;
    RN_TRY(accept(p, "const", &is_const));
    param->dtypes = 0;
    rn_dtype dtype = RN_NO_DTYPE;
    while (has_more) {
        RN_TRY(read_dtype(p, "a dtype, int, ints, float, flag or string", &dtype));
        param->dtypes |= (uint16_t)RN_ONLY(dtype);
        RN_TRY(accept(p, "|", &has_more));
    }
    param->flags = (uint16_t)((is_const ? RN_NEEDS_DATA : 0) |
                              (param->dtypes == RN_ONLY(dtype) ? RN_OWN_DTYPE : 0));
    return RN_OK;
}

/* An op keeps its defaults as text. */
static rn_status read_default(rn_parser *p, rn_term_kind wanted, const char **out) {
    bool is_negative = false;
    if (wanted == RN_TERM_INT || wanted == RN_TERM_REAL)
        RN_TRY(accept(p, "-", &is_negative));
    const rn_term *literal = &p->token.literal;
    bool fits = literal->kind == wanted || (literal->kind == RN_TERM_NONE && !is_negative) ||
                (literal->kind == RN_TERM_INT && wanted == RN_TERM_REAL);
    bool is_nan = literal->kind == RN_TERM_REAL && isnan(literal->number.f);
    if (p->token.kind != RN_TOKEN_LITERAL || !fits || is_nan)
        return rn_unexpected(p, wanted ? "none, or one literal of that type" : "none");
    if (literal->kind == RN_TERM_STRING && !strcmp(literal->string, "none"))
        return rn_unexpected(p, "none without quotes, which gives the op NULL");
    const char *sign = is_negative ? "-" : "";
    rn_arena *arena = p->lexer.arena;
    if (literal->kind == RN_TERM_STRING)
        *out = literal->string;
    else if (literal->kind == RN_TERM_INT)
        *out = rn_arena_printf(arena, "%s%lld", sign, (long long)literal->number.i);
    else if (literal->kind == RN_TERM_REAL && isinf(literal->number.f))
        *out = is_negative ? "-1e999" : "1e999";
    else if (literal->kind == RN_TERM_REAL)
        *out = rn_arena_printf(arena, "%s%s", sign, rn_number_label(literal->number.f).text);
    else
        *out = literal->kind == RN_TERM_NONE ? "none" : literal->number.i ? "true" : "false";
    return *out ? rn_parser_advance(p) : RN_OUT_OF_MEMORY;
}

static rn_status read_parameter(rn_parser *p, rn_param *param) {
    *param = (rn_param){.kind = RN_PARAM_TENSOR, .dtypes = RN_ANY_DTYPE};
    RN_TRY(read_plain_name(p, &param->name));
    bool has_type = false, has_default = false;
    RN_TRY(accept(p, ":", &has_type));
    const attribute_type *type = NULL;
    for (size_t i = 0; has_type && i < RN_COUNT(attribute_types); i++)
        if (rn_parser_at(p, attribute_types[i].name))
            type = &attribute_types[i];
    if (type)
        param->kind = type->kind;
    if (has_type)
        RN_TRY(type ? rn_parser_advance(p) : read_tensor_type(p, param));
    RN_TRY(accept(p, "=", &has_default));
    return has_default ? read_default(p, type ? type->literal : RN_TERM_NONE, &param->default_value)
                       : RN_OK;
}

static rn_status check_new(const rn_parser *p, rn_location location,
                           const rn_custom_signature *signature, const char *name) {
    int uses = 0;
    for (int i = 0; i < signature->result_count; i++)
        uses += !strcmp(signature->results[i], name);
    for (const rn_param *param = signature->params; param->name; param++)
        uses += !strcmp(param->name, name);
    return uses == 1 ? RN_OK : rn_syntax_error(p, location, "the name '%s' is used twice", name);
}

static rn_status read_parameters(rn_parser *p, rn_custom_signature *out) {
    rn_location opened = p->token.location;
    RN_TRY(rn_parser_expect(p, "("));
    bool has_more = true;
    for (rn_param *param = out->params; has_more; param++) {
        rn_location location = p->token.location;
        if (param == out->params + RN_MAX_PARAMS)
            return rn_syntax_error(p, location, "an op has at most %d parameters", RN_MAX_PARAMS);
        RN_TRY(read_parameter(p, param));
        RN_TRY(check_new(p, location, out, param->name));
        if (param == out->params && (!rn_param_is_tensor(param) || param->default_value))
            return rn_syntax_error(p, location, "the first parameter must be a required tensor");
        RN_TRY(accept(p, ",", &has_more));
    }
    return rn_parser_close(p, ")", opened);
}

static rn_status read_results(rn_parser *p, rn_custom_signature *out) {
    bool has_more = false, has_type = false;
    RN_TRY(accept(p, "->", &has_more));
    while (has_more) {
        rn_location location = p->token.location;
        int index = out->result_count;
        if (index == RN_MAX_OUTPUTS)
            return rn_syntax_error(p, location, "an op has at most %d results", RN_MAX_OUTPUTS);
        RN_TRY(read_plain_name(p, &out->results[out->result_count++]));
        RN_TRY(check_new(p, location, out, out->results[index]));
        RN_TRY(accept(p, ":", &has_type));
        if (has_type)
            RN_TRY(read_dtype(p, "a dtype", &out->result_dtypes[index]));
        RN_TRY(accept(p, ",", &has_more));
    }
    if (!out->result_count)
        out->results[out->result_count++] = "result";
    return RN_OK;
}

rn_status rn_parse_signature(const rn_source *source, rn_arena *arena, rn_custom_signature *out) {
    *out = (rn_custom_signature){0};
    rn_parser p;
    RN_TRY(rn_parser_start(&p, source, arena));
    RN_TRY(read_plain_name(&p, &out->name));
    RN_TRY(read_parameters(&p, out));
    RN_TRY(read_results(&p, out));
    if (p.token.kind != RN_TOKEN_END)
        return rn_unexpected(&p, "'->', or the end");
    return RN_OK;
}
