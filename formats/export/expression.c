/* Writes a call as a person would: with operators, bare numbers, and no argument at its default. */
#include "formats/export/export.h"

#include <math.h>

#include "graph/op_table.h"

/* How one call is written. */
typedef struct call_form {
    const rn_call *call;
    bool is_left_out[RN_MAX_PARAMS];
    bool has_dtype; /* a tensor or a dtype argument gives one, which literals can take */
} call_form;

bool rn_is_literal(const rn_export *e, const rn_value *value) {
    const rn_port_outline *port = rn_outline_of(e, value);
    return port->producer->is_inline && !port->producer->call && !port->key;
}

/* ---- Defaults ---- */

static bool is_among(const rn_param *param, const char *names) {
    return rn_choice_index(names, param->name) >= 0;
}

/* Whether an argument is written as numbers, and not as a tensor. */
static bool is_spelt_out(const rn_export *e, const rn_param *param, const rn_arg *arg) {
    return !rn_param_is_tensor(param) && (!arg->tensor_count || rn_is_literal(e, arg->tensors[0]));
}

/* Other formats hold these settings as f32, and an op on f32 or narrower applies them as f32. So
 * such a setting is written with only the digits that f32 needs. */
static rn_dtype precision_of(const rn_call *call, const rn_param *param, double number) {
    bool is_rounded = call->dtype != RN_F64 && !(call->op->flags & RN_CUSTOM_OP) &&
                      is_among(param, "alpha|epsilon|variance_epsilon");
    return is_rounded && rn_scalar_cast((rn_scalar){.f = number}, RN_F64, RN_F32).f == number
               ? RN_F32
               : RN_F64;
}

static bool is_number(double number, double wanted) {
    return number == wanted && !signbit(number) == !signbit(wanted);
}

static bool is_default(const rn_export *e, const rn_call *call, const rn_param *param,
                       const rn_arg *arg) {
    const char *default_value = param->default_value;
    if (!arg->given)
        return true;
    if (!default_value || !strcmp(default_value, "none"))
        return false;
    if (arg->string)
        return param->choices ? rn_equal_ignoring_case(arg->string, default_value)
                              : !strcmp(arg->string, default_value);
    if (param->kind == RN_PARAM_DTYPE)
        return !strcmp(rn_dtype_name((rn_dtype)arg->integer), default_value);
    double wanted = *default_value == 't';
    if (param->kind != RN_PARAM_FLAG &&
        !rn_parse_number(default_value, strlen(default_value), &wanted))
        return false;
    if (param->kind == RN_PARAM_TENSOR) {
        const rn_value *x = arg->tensors[0];
        return rn_is_literal(e, x) && !x->shape.rank && !(param->flags & RN_OWN_DTYPE) &&
               is_number(rn_scalar_cast(rn_scalar_load(x->dtype, x->data, 0), x->dtype, RN_F64).f,
                         wanted);
    }
    if (!is_spelt_out(e, param, arg))
        return false;
    if (param->kind == RN_PARAM_REAL)
        return is_number(arg->real, rn_scalar_cast((rn_scalar){.f = wanted}, RN_F64,
                                                   precision_of(call, param, arg->real))
                                        .f);
    if (arg->is_list && param->kind == RN_PARAM_INTS && !is_among(param, "strides|dilations"))
        return false;
    for (int i = 0; i < arg->count; i++)
        if ((double)arg->ints[i] != wanted)
            return false;
    return true;
}

static call_form form_of(const rn_export *e, const rn_call *call) {
    call_form w = {.call = call};
    for (int p = 0; call->op->params[p].name; p++) {
        const rn_param *param = &call->op->params[p];
        const rn_arg *arg = &call->args[p];
        w.is_left_out[p] = is_default(e, call, param, arg);
        w.has_dtype |= param->flags & RN_SETS_DTYPE && arg->given;
        for (int i = 0; rn_param_is_tensor(param) && i < arg->tensor_count; i++)
            w.has_dtype |= !(param->flags & RN_OWN_DTYPE) && !rn_is_literal(e, arg->tensors[i]);
    }
    return w;
}

/* ---- Arguments ---- */

static void write_bare(rn_export *e, const rn_value *literal, int min_precedence) {
    bool needs_parentheses =
        min_precedence > RN_PRECEDENCE_PREFIX && !literal->shape.rank &&
        signbit(
            rn_scalar_cast(rn_scalar_load(literal->dtype, literal->data, 0), literal->dtype, RN_F64)
                .f);
    rn_write(e, needs_parentheses ? "(" : "");
    rn_write_literal(e, literal, false);
    rn_write(e, needs_parentheses ? ")" : "");
}

/* A literal states its dtype only if nothing else in the call does. `min_precedence` is 0 unless
 * the call is written as an operator. */
static void write_tensor(rn_export *e, call_form *w, int p, const rn_value *value,
                         int min_precedence) {
    const rn_param *param = &w->call->op->params[p];
    bool has_call_dtype = rn_param_is_tensor(param) && !(param->flags & RN_OWN_DTYPE);
    if (!rn_is_literal(e, value)) {
        rn_write_value(e, value, min_precedence);
        return;
    }
    /* An operator on two bare literals would be folded when the source is loaded, and cast(0.1,
     * f64) would skip the rounding to f32. So those state their dtype. */
    bool stands_alone =
        rn_literal_shows_dtype(value) && !min_precedence && w->call->op != &rn_op_cast;
    bool is_index =
        is_among(param, "indices") && value->dtype == RN_I64 && rn_shape_count(&value->shape) > 0;
    if (stands_alone || (has_call_dtype ? w->has_dtype : is_index)) {
        write_bare(e, value, min_precedence);
    } else {
        rn_write_literal(e, value, true);
        w->has_dtype |= has_call_dtype;
    }
}

static void write_ints(rn_export *e, const rn_param *param, const rn_arg *arg) {
    bool in_pairs = is_among(param, "paddings|padding|crops") && arg->count && arg->count % 2 == 0;
    rn_write(e, in_pairs ? "[[" : "[");
    for (int i = 0; i < arg->count; i++) {
        rn_write(e, !i ? "" : in_pairs && i % 2 == 0 ? "], [" : ", ");
        rn_write_number(e, (rn_scalar){.i = arg->ints[i]}, RN_I64);
    }
    rn_write(e, in_pairs ? "]]" : "]");
}

static void write_argument(rn_export *e, call_form *w, int p) {
    const rn_param *param = &w->call->op->params[p];
    const rn_arg *arg = &w->call->args[p];
    if (!is_spelt_out(e, param, arg)) {
        bool is_list = param->kind == RN_PARAM_TENSORS && arg->is_list;
        rn_write(e, is_list ? "[" : "");
        for (int i = 0; i < arg->tensor_count; i++) {
            rn_write(e, i ? ", " : "");
            write_tensor(e, w, p, arg->tensors[i], 0);
        }
        rn_write(e, is_list ? "]" : "");
    } else if (arg->string) {
        rn_write_string(e, arg->string);
    } else if (param->kind == RN_PARAM_DTYPE) {
        rn_write_dtype(e, (rn_dtype)arg->integer);
    } else if (param->kind == RN_PARAM_REAL) {
        rn_write_number(e, (rn_scalar){.f = arg->real}, precision_of(w->call, param, arg->real));
    } else if (param->kind == RN_PARAM_INTS && arg->is_list) {
        write_ints(e, param, arg);
    } else {
        rn_write_number(e, (rn_scalar){.i = arg->integer},
                        param->kind == RN_PARAM_FLAG ? RN_BOOL : RN_I64);
    }
}

/* ---- Calls ---- */

static void write_function(rn_export *e, call_form *w) {
    const rn_op_def *op = w->call->op;
    if (op != &rn_op_select && rn_graph_find_op(e->graph, op->name) != op && !e->status)
        e->status = rn_fail(RN_UNSUPPORTED,
                            "a value inside a gradient or another compound op is used on its own, "
                            "and the language has no way to write its %s",
                            op->name);
    rn_text_printf(&e->text, "%s(", op->name);
    bool by_keyword = false, is_first = true;
    for (int p = 0; op->params[p].name; p++) {
        const rn_param *param = &op->params[p];
        by_keyword |= w->is_left_out[p] || (!rn_param_is_tensor(param) &&
                                            (param->default_value || is_among(param, "strides")));
        if (w->is_left_out[p])
            continue;
        rn_text_printf(&e->text, "%s%s%s", is_first ? "" : ", ", by_keyword ? param->name : "",
                       by_keyword ? "=" : "");
        write_argument(e, w, p);
        is_first = false;
    }
    rn_write(e, ")");
}

static const rn_operator *operator_for(const call_form *w) {
    const rn_operator *operation = rn_operator_of(w->call->op, w->call->dtype);
    if (!operation || w->call->op == &rn_op_identity)
        return NULL;
    for (int p = 0; w->call->op->params[p].name; p++)
        if (p > 1 && !w->is_left_out[p])
            return NULL;
    return operation;
}

static void write_operator(rn_export *e, call_form *w, const rn_operator *operation,
                           int min_precedence) {
    int own = (int)operation->precedence;
    bool is_prefix = own == RN_PRECEDENCE_PREFIX;
    bool groups_from_left =
        own != RN_PRECEDENCE_COMPARISON && own != RN_PRECEDENCE_POWER && !is_prefix;
    rn_text_printf(&e->text, "%s%s", own < min_precedence ? "(" : "",
                   is_prefix ? operation->symbol : "");
    write_tensor(e, w, 0, rn_call_tensor(w->call, 0), own + !groups_from_left);
    if (!is_prefix) {
        rn_text_printf(&e->text, " %s ", operation->symbol);
        write_tensor(e, w, 1, rn_call_tensor(w->call, 1), own + 1);
    }
    rn_write(e, own < min_precedence ? ")" : "");
}

static void write_expression(rn_export *e, const rn_unit *unit, int min_precedence) {
    const rn_value *value = rn_unit_result(unit, 0);
    const char *key = rn_outline_of(e, value)->key;
    if (unit->call) {
        call_form w = form_of(e, unit->call);
        const rn_operator *operation = operator_for(&w);
        if (operation)
            write_operator(e, &w, operation, min_precedence);
        else if (!rn_write_subscript(e, unit->call))
            write_function(e, &w);
    } else if (key) {
        rn_write(e, "load(");
        rn_write_string(e, e->weights_file);
        rn_write(e, ", ");
        rn_write_string(e, key);
        rn_write(e, ")");
    } else {
        rn_write_literal(e, value, min_precedence || !rn_literal_shows_dtype(value));
    }
}

void rn_write_value(rn_export *e, const rn_value *value, int min_precedence) {
    const rn_port_outline *port = rn_outline_of(e, value);
    if (port->producer->is_inline)
        write_expression(e, port->producer, min_precedence);
    else
        rn_write_name(e, port->local_name ? port->local_name : value->name);
}

void rn_write_values(rn_export *e, rn_values values) {
    for (int i = 0; i < values.count; i++) {
        rn_write(e, i ? ", " : "");
        rn_write_value(e, values.items[i], 0);
    }
}

void rn_write_unit(rn_export *e, const rn_unit *unit) {
    const rn_value *same = unit->node->initial;
    if (unit->call && unit->call->op == &rn_op_identity) {
        same = rn_call_tensor(unit->call, 0);
        /* A random op that stood alone here would take the statement's name, which would reseed
         * it. */
        const rn_unit *producer = rn_outline_of(e, same)->producer;
        if (producer->is_inline && producer->call && producer->call->op->flags & RN_DRAWS)
            same = NULL;
    }
    if (same)
        rn_write_value(e, same, 0);
    else
        write_expression(e, unit, 0);
}
