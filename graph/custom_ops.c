/* Sets of custom ops, and their gradients, which are formulas in the language. */
#include "graph/custom_ops.h"

#include "base/platform/float_mode.h"
#include "graph/dsl/dsl.h"
#include "graph/dsl/signature.h"
#include "graph/dsl/syntax.h"
#include "graph/op_table.h"
#include "ops/custom.h"
#include "ops/gradient.h"

typedef struct rn_custom_entry {
    rn_custom_op op;
    rn_custom_signature signature;
    rn_source gradient_source;
    const rn_expr *gradients[RN_MAX_PARAMS];    /* of each parameter, or NULL */
    const char *gradient_names[RN_MAX_OUTPUTS]; /* "dy" for the result y */
    const struct rn_custom_entry *older;
} entry;

struct rn_custom_ops {
    atomic_int references;
    rn_arena arena;
    const entry *newest;
};

/* ---- Gradients ---- */

static rn_term value_or_none(const rn_value *value) {
    return value ? RN_VAL(value) : RN_NONE;
}

static const rn_value *differentiate(rn_builder *b, const rn_grad *g) {
    const entry *e = (const entry *)g->call->op;
    const rn_custom_signature *signature = &e->signature;
    if (!e->gradients[g->param]) {
        rn_builder_check(b, rn_refuse_gradient(g->call->op, &signature->params[g->param]));
        return NULL;
    }
    rn_term names[RN_MAX_PARAMS + 2 * RN_MAX_OUTPUTS];
    int count = 0;
    for (; signature->params[count].name; count++) {
        names[count] = rn_arg_term(g->call, count);
        names[count].keyword = signature->params[count].name;
    }
    for (int i = 0; i < signature->result_count; i++) {
        names[count] = RN_VAL(g->y[i]);
        names[count++].keyword = signature->results[i];
        names[count] = value_or_none(g->dy[i]);
        names[count++].keyword = e->gradient_names[i];
    }
    const rn_value *gradient = NULL;
    rn_builder_check(b, rn_dsl_evaluate(rn_graph_of(b), &e->gradient_source, e->gradients[g->param],
                                        names, (size_t)count, &gradient));
    const rn_value *x = rn_grad_tensor(g);
    gradient = gradient ? rn_term_to_value(b, &RN_VAL(gradient), x->dtype) : NULL;
    return gradient ? RN_BINARY(b, sum_like, gradient, x) : NULL;
}

static rn_status keep_gradient(entry *e, const rn_expr *formula) {
    const rn_param *params = e->signature.params;
    for (int i = 0; formula->kind == RN_EXPR_KEYWORD && params[i].name; i++) {
        if (strcmp(params[i].name, formula->name) != 0 || !rn_param_is_tensor(&params[i]))
            continue;
        if (e->gradients[i])
            break;
        e->gradients[i] = formula->first;
        return RN_OK;
    }
    return rn_source_fail(&e->gradient_source, formula->location, RN_INVALID_ARGUMENT,
                          "expected NAME=FORMULA, at most once for each of the op's tensors");
}

static rn_status read_gradients(entry *e, rn_arena *arena, const char *text) {
    const char *name = rn_arena_printf(arena, "<gradient of %s>", e->signature.name);
    if (!name)
        return RN_OUT_OF_MEMORY;
    rn_expr *formulas = NULL;
    RN_TRY(rn_source_decode(arena, name, (const uint8_t *)text, strlen(text), &e->gradient_source));
    RN_TRY(rn_parse_arguments(&e->gradient_source, arena, &formulas));
    for (const rn_expr *formula = formulas->first; formula; formula = formula->next)
        RN_TRY(keep_gradient(e, formula));
    for (int i = 0; i < e->signature.result_count; i++) {
        e->gradient_names[i] = rn_arena_printf(arena, "d%s", e->signature.results[i]);
        if (!e->gradient_names[i])
            return RN_OUT_OF_MEMORY;
    }
    e->op.def.grad = differentiate;
    return RN_OK;
}

/* ---- Sets ---- */

rn_status rn_custom_ops_create(rn_custom_ops **ops) {
    RN_REQUIRE(ops);
    *ops = rn_zalloc(sizeof **ops);
    if (!*ops)
        return rn_out_of_memory();
    atomic_init(&(*ops)->references, 1);
    return RN_OK;
}

void rn_custom_ops_free(rn_custom_ops *ops) {
    if (!ops || atomic_fetch_sub(&ops->references, 1) > 1)
        return;
    rn_arena_release(&ops->arena);
    rn_free(ops);
}

static rn_status read_signature(entry *e, rn_arena *arena, const char *text) {
    rn_source source;
    rn_custom_signature *signature = &e->signature;
    RN_TRY(rn_source_decode(arena, "<signature>", (const uint8_t *)text, strlen(text), &source));
    RN_TRY(rn_parse_signature(&source, arena, signature));
    rn_op_def *def = &e->op.def;
    def->name = signature->name;
    def->params = signature->params;
    memcpy(e->op.result_dtypes, signature->result_dtypes, sizeof e->op.result_dtypes);
    for (int i = 1; i < signature->result_count; i++) {
        def->results = rn_arena_printf(
            arena, "%s, %s", i > 1 ? def->results : signature->results[0], signature->results[i]);
        if (!def->results)
            return RN_OUT_OF_MEMORY;
    }
    return RN_OK;
}

static rn_status add(rn_custom_ops *ops, const rn_custom_op *op, const char *signature,
                     const char *gradient) {
    entry *e = RN_NEW(&ops->arena, entry, 1);
    if (!e)
        return RN_OUT_OF_MEMORY;
    *e = (entry){.op = *op, .older = ops->newest};
    RN_TRY(read_signature(e, &ops->arena, signature));
    const char *name = e->signature.name;
    if (rn_op_find(name) || rn_control_op_find(name) ||
        rn_custom_find((rn_custom_list){ops, ops->newest}, name))
        return rn_fail(RN_INVALID_ARGUMENT, "there is already an op called '%s'", name);
    if (gradient)
        RN_TRY(read_gradients(e, &ops->arena, gradient));
    rn_custom_op_finish(&e->op);
    ops->newest = e;
    return RN_OK;
}

rn_status rn_custom_ops_add(rn_custom_ops *ops, const char *signature, rn_shape_rule *shape_rule,
                            rn_cpu_function *function, const char *gradient, void *context) {
    RN_REQUIRE(ops);
    RN_REQUIRE(signature);
    RN_REQUIRE(function);
    const rn_custom_op op = {.shape_rule = shape_rule, .function = function, .context = context};
    rn_float_mode host;
    rn_float_mode_enter(&host);
    return rn_float_mode_leave(&host, add(ops, &op, signature, gradient));
}

rn_custom_list rn_custom_list_copy(rn_custom_list list) {
    if (list.owner)
        atomic_fetch_add(&list.owner->references, 1);
    return list;
}

rn_custom_list rn_custom_list_of(const rn_custom_ops *ops) {
    return rn_custom_list_copy((rn_custom_list){(rn_custom_ops *)ops, ops ? ops->newest : NULL});
}

const rn_op_def *rn_custom_find(rn_custom_list list, const char *name) {
    for (const entry *e = list.newest; e; e = e->older)
        if (!strcmp(e->signature.name, name))
            return &e->op.def;
    return NULL;
}

void rn_custom_offer_names(rn_custom_list list, rn_guess *guess) {
    for (const entry *e = list.newest; e; e = e->older)
        rn_guess_offer(guess, e->signature.name);
}

int rn_custom_result_index(const rn_op_def *op, const char *name) {
    const rn_custom_signature *signature = &((const entry *)op)->signature;
    for (int i = 0; i < signature->result_count; i++)
        if (signature->result_count == 1 || !strcmp(signature->results[i], name))
            return i;
    return -1;
}
