/* The optimisers: SGD with momentum, Adam and AdamW. Each differentiates its loss, and then adds an
 * update for each variable, the slot variables that hold its state, and a step count. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "graph/names.h"
#include "graph/op_table.h"
#include "graph/training/autodiff.h"
#include "graph/training/loss_scale.h"
#include "ops/formula.h"
#include "ops/rules.h"

enum { LOSS, LEARNING_RATE };
/* Every optimiser ends with these parameters; they are counted from the end. */
enum {
    GROWTH_STEPS = 1,
    LOSS_SCALE,
    SKIP_NONFINITE,
    GLOBAL_STEP,
    GLOBAL_CLIPNORM,
    GRADIENTS,
    VARIABLES
};
enum { MAX_SCALARS = 5 };

static int from_end(const rn_call *call, int back) {
    return rn_op_param_count(call->op) - back;
}

/* Adds a variable that belongs to the optimiser. Its name is `role`, under the current prefix. */
static rn_status add_slot(rn_graph *graph, const rn_value *initial, const char *role,
                          const rn_value **out) {
    const char *name = rn_arena_printf(&graph->arena, "%s/%s", rn_graph_prefix(graph), role);
    if (!name)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_graph_unused_name(graph, &graph->arena, name, &name));
    *out = rn_graph_add_variable(graph, initial);
    RN_TRY(graph->builder.status);
    graph->nodes.items[rn_port_of(*out)->node->id].node->is_optimizer_state = true;
    return rn_graph_name(graph, *out, name);
}

static const rn_value *add_zeros(rn_builder *b, const char *role, rn_dtype dtype,
                                 const rn_shape *shape) {
    const rn_value *zeros = RN_CALL(b, zeros, RN_DIMS(shape), RN_TYPE(dtype)), *variable = NULL;
    if (zeros)
        rn_builder_check(b, add_slot(rn_graph_of(b), zeros, role, &variable));
    return variable;
}

/* ---- What to update ---- */

typedef struct targets {
    const rn_value **variables, **gradients;
    int count;
    const rn_value *scale; /* the variable that holds the loss scale, or NULL */
} targets;

/* `unlisted` maps each variable of the graph to itself, until the list has named it. */
static rn_status check_listed(rn_values all, rn_values listed, rn_map *unlisted) {
    const size_t size = sizeof(const rn_value *);
    for (int i = 0; i < all.count; i++)
        RN_TRY(rn_map_put(unlisted, &all.items[i], size, (void *)all.items[i]));
    for (int i = 0; i < listed.count; i++) {
        const char *name = listed.items[i]->name ? listed.items[i]->name : "an expression";
        const void *found = rn_map_get(unlisted, &listed.items[i], size);
        if (!found)
            return rn_refuse("'%s' is not a variable; declare one with 'var'", name);
        if (found == unlisted)
            return rn_refuse("the variable '%s' is listed twice", name);
        RN_TRY(rn_map_put(unlisted, &listed.items[i], size, unlisted));
    }
    return RN_OK;
}

static rn_status choose_variables(rn_builder *b, const rn_call *call, rn_values *out) {
    rn_values listed = rn_call_values(call, from_end(call, VARIABLES));
    rn_values given = rn_call_values(call, from_end(call, GRADIENTS));
    if (call->args[LOSS].given == (given.count > 0))
        return rn_refuse("give either 'loss', or 'gradients' and 'variables'");
    if (given.count && given.count != listed.count)
        return rn_refuse("'gradients' has %d tensors, and 'variables' has %d", given.count,
                         listed.count);
    const rn_value_list *variables = &rn_graph_of(b)->variables;
    rn_values all = {variables->items, (int)variables->count};
    *out = listed.count ? listed : all;
    rn_map unlisted = {0};
    rn_status status = check_listed(all, listed, &unlisted);
    rn_map_release(&unlisted);
    return status;
}

static rn_status add_loss_scale(rn_builder *b, const rn_call *call, const rn_value **out) {
    const rn_arg *scale = &call->args[from_end(call, LOSS_SCALE)];
    const rn_arg *period = &call->args[from_end(call, GROWTH_STEPS)];
    if (!scale->given)
        return RN_OK;
    if (!call->args[LOSS].given)
        return rn_refuse("'loss_scale' needs the 'loss', and not its gradients");
    if (scale->symbols || !(scale->real > 0 && scale->real <= (double)FLT_MAX))
        return rn_refuse("'loss_scale' must be known at load, above 0, and fit an f32");
    if (!period->symbols && period->integer < 1)
        return rn_refuse("'growth_steps' must be at least 1");
    const rn_value *initial = rn_real(b, RN_F32, scale->real);
    return initial ? add_slot(rn_graph_of(b), initial, "loss_scale", out) : b->status;
}

static rn_status find_targets(rn_builder *b, const rn_call *call, targets *t) {
    rn_values chosen = {0};
    RN_TRY(choose_variables(b, call, &chosen));
    *t = (targets){.variables = rn_new_values(b, chosen.count),
                   .gradients = rn_new_values(b, chosen.count)};
    if (!t->variables || !t->gradients)
        return b->status;
    /* Adding the scale may move the graph's list of variables. */
    for (int i = 0; i < chosen.count; i++)
        t->variables[i] = chosen.items[i];
    chosen.items = t->variables;
    RN_TRY(add_loss_scale(b, call, &t->scale));
    const rn_value *const *found = call->args[from_end(call, GRADIENTS)].tensors;
    if (!found) {
        RN_TRY(rn_graph_differentiate_loss(rn_graph_of(b), rn_call_tensor(call, LOSS), t->scale,
                                           chosen, t->gradients));
        found = t->gradients;
    }
    for (int i = 0; i < chosen.count; i++) {
        if (!found[i])
            continue;
        t->variables[t->count] = chosen.items[i];
        t->gradients[t->count++] = t->scale ? rn_unscale(b, found[i], t->scale) : found[i];
    }
    return t->count ? RN_OK
                    : rn_refuse("the loss has a gradient for no variable, so nothing would change");
}

/* Clipping comes after the all-reduce, so that it sees the gradient of the whole batch. */
static const rn_value *const *reduce_and_clip(rn_builder *b, const rn_call *call,
                                              const targets *t) {
    int clip = from_end(call, GLOBAL_CLIPNORM);
    rn_results all = rn_apply(b, &rn_op_all_reduce, RN_TERMS(RN_VALS(t->gradients, t->count)));
    if (!call->args[clip].given)
        return all.values;
    return rn_apply(b, &rn_op_clip_by_global_norm,
                    RN_TERMS(RN_VALS(all.values, t->count), rn_arg_term(call, clip)))
        .values;
}

/* ---- How to update it ---- */

typedef struct update_rule {
    const rn_op_def *update;
    const rn_value *scalars[MAX_SCALARS]; /* NULL after the last */
    rn_term flag;                         /* the update's last argument, if it has one */
} update_rule;

/* The value of the parameter with that name, or NULL if this optimiser has no such parameter. */
static const rn_value *setting(rn_builder *b, const rn_call *call, const char *name) {
    for (int i = 0; call->op->params[i].name; i++)
        if (!strcmp(call->op->params[i].name, name))
            return rn_real_arg(b, call, i, RN_F64);
    return NULL;
}

static update_rule sgd_rule(rn_builder *b, const rn_call *call) {
    enum { MOMENTUM = 2, NESTEROV };
    const rn_value *rate = setting(b, call, "learning_rate");
    if (!call->args[MOMENTUM].tensor_count && call->args[MOMENTUM].real == 0)
        return (update_rule){&rn_op_sgd_update, {rate}, RN_NONE};
    return (update_rule){
        &rn_op_momentum_update, {rate, setting(b, call, "momentum")}, rn_arg_term(call, NESTEROV)};
}

/* Adam's bias correction, 1 - beta ** count. It is rounded where TensorFlow rounds it, because the
 * subtraction magnifies the difference enough to show in a loss curve. */
static const rn_value *bias_correction(rn_builder *b, const rn_value *beta, const rn_value *count,
                                       rn_dtype dtype) {
    const rn_value *base = rn_cast(b, rn_cast(b, beta, dtype), RN_F64);
    return rn_one_minus(b, rn_cast(b, RN_BINARY(b, pow, base, rn_cast(b, count, RN_F64)), dtype));
}

static update_rule adam_rule(rn_builder *b, const rn_call *call, const rn_value *count,
                             rn_dtype dtype) {
    const rn_value *rate = rn_cast(b, setting(b, call, "learning_rate"), dtype);
    const rn_value *beta1 = setting(b, call, "beta1"), *beta2 = setting(b, call, "beta2");
    const rn_value *decay = rn_cast(b, setting(b, call, "weight_decay"), dtype);
    const rn_value *top =
        rn_mul(b, rate, RN_UNARY(b, sqrt, bias_correction(b, beta2, count, dtype)));
    update_rule rule = {
        &rn_op_adam_update, {rn_div(b, top, bias_correction(b, beta1, count, dtype))}, RN_NONE};
    rule.scalars[1] = rn_one_minus(b, beta1);
    rule.scalars[2] = rn_one_minus(b, beta2);
    rule.scalars[3] = setting(b, call, "epsilon");
    rule.scalars[4] = decay ? rn_mul(b, decay, rate) : NULL;
    return rule;
}

static rn_dtype working_dtype(const rn_value *variable) {
    return variable->dtype == RN_F64 ? RN_F64 : RN_F32;
}

static update_rule rule_in(rn_builder *b, const rn_call *call, const rn_value *count,
                           rn_dtype dtype) {
    update_rule rule =
        call->op == &rn_op_sgd ? sgd_rule(b, call) : adam_rule(b, call, count, dtype);
    for (int i = 0; i < MAX_SCALARS; i++)
        rule.scalars[i] = rn_cast(b, rule.scalars[i], dtype);
    return rule;
}

static const rn_value *add_update(rn_builder *b, const update_rule *rule, const rn_value *variable,
                                  const rn_value *gradient, const rn_value *applies) {
    rn_term terms[RN_MAX_PARAMS] = {RN_VAL(variable)};
    size_t count = 1;
    for (const rn_param *slot = rule->update->params + 1; slot->flags & RN_UPDATED; slot++)
        terms[count++] =
            RN_VAL(add_zeros(b, slot->name, working_dtype(variable), &variable->shape));
    terms[count++] = RN_VAL(gradient);
    for (int i = 0; i < MAX_SCALARS && rule->scalars[i]; i++)
        terms[count++] = RN_VAL(rule->scalars[i]);
    if (rule->flag.kind != RN_TERM_NONE)
        terms[count++] = rule->flag;
    if (applies)
        terms[count++] = (rn_term){.kind = RN_TERM_VALUE, .keyword = "applies", .value = applies};
    return rn_apply_first(b, rule->update, terms, count);
}

/* ---- The step ---- */

static rn_status check_settings(const rn_call *call) {
    for (int i = LEARNING_RATE; call->op->params[i].name; i++) {
        const rn_param *param = &call->op->params[i];
        const rn_arg *arg = &call->args[i];
        if (param->kind != RN_PARAM_REAL || !arg->given || arg->symbols)
            continue;
        bool is_beta = !strncmp(param->name, "beta", 4);
        if (!(arg->real >= 0 && arg->real < (is_beta ? 1 : (double)INFINITY)))
            return rn_refuse("'%s' must be at least 0, and %s", param->name,
                             is_beta ? "below 1" : "finite");
    }
    return rn_check_rank(call, from_end(call, GLOBAL_STEP), 0, 0);
}

static const rn_value *count_step(rn_builder *b, const rn_call *call, const rn_value *applies) {
    const rn_value *count = rn_call_tensor(call, from_end(call, GLOBAL_STEP));
    if (!count)
        count = add_zeros(b, "count", RN_I64, &(rn_shape){0});
    if (applies && count)
        return RN_BINARY(b, assign_add, count, rn_cast(b, applies, count->dtype));
    return RN_CALL(b, assign_add, RN_VAL(count), RN_INT(1));
}

/* Whether the step is taken, or NULL if it always is. The gradients are those of all the ranks
 * together, so every rank decides alike. */
static const rn_value *decide(rn_builder *b, const rn_call *call, rn_values gradients) {
    const rn_arg *skips = &call->args[from_end(call, SKIP_NONFINITE)];
    bool has_scale = call->args[from_end(call, LOSS_SCALE)].given;
    if (!b->status && skips->symbols)
        b->status = rn_refuse("'skip_nonfinite' must be known at load");
    return !b->status && (skips->integer || has_scale) ? rn_all_finite(b, gradients) : NULL;
}

static rn_status add_step(rn_builder *b, const rn_call *call, const rn_value **out) {
    targets t = {0};
    RN_TRY(check_settings(call));
    RN_TRY(find_targets(b, call, &t));
    int update_count = t.count + (t.scale ? 2 : 0);
    const rn_value **updates = rn_new_values(b, update_count);
    if (!updates || !t.count)
        return b->status;
    /* The nodes that all the updates share are colocated with the first variable, so that their
     * scalars need not be copied between devices. */
    RN_TRY(rn_graph_enter_part_beside(rn_graph_of(b), t.variables[0], NULL));
    const rn_value *const *gradients = reduce_and_clip(b, call, &t);
    const rn_value *applies = decide(b, call, (rn_values){gradients, t.count});
    const rn_value *count = count_step(b, call, applies);
    if (t.scale)
        rn_adjust_loss_scale(b, t.scale, add_zeros(b, "finite_steps", RN_I64, &(rn_shape){0}),
                             applies, rn_arg_term(call, from_end(call, GROWTH_STEPS)),
                             updates + t.count);
    update_rule rules[2] = {{.update = NULL}}; /* in f32 and in f64, as they are needed */
    for (int i = 0; !b->status && i < t.count; i++) {
        const rn_value *variable = t.variables[i];
        update_rule *rule = &rules[working_dtype(variable) == RN_F64];
        if (!rule->update)
            *rule = rule_in(b, call, count, working_dtype(variable));
        RN_TRY(rn_graph_enter_part_beside(rn_graph_of(b), variable, variable->name));
        updates[i] = add_update(b, rule, variable, gradients[i], applies);
        rn_graph_leave_part(rn_graph_of(b));
    }
    *out = RN_CALL(b, with_dependencies, RN_VAL(count), RN_VALS(updates, update_count));
    rn_graph_leave_part(rn_graph_of(b));
    return b->status;
}

static void build_step(rn_builder *b, const rn_call *call, const rn_value **out) {
    rn_builder_check(b, add_step(b, call, out));
}

#define SETTING(keyword, value, other_name) \
    { .name = keyword, .kind = RN_PARAM_REAL, .default_value = (value), .alias = (other_name) }
#define LIST(keyword, other_name)                                                                \
    {                                                                                            \
        .name = keyword, .kind = RN_PARAM_TENSORS, .dtypes = RN_FLOATS, .default_value = "none", \
        .flags = RN_OWN_DTYPE | RN_LOOSE_LIST, .alias = (other_name)                             \
    }
#define OPTIMIZER(op, text, rate, ...)                                                        \
    const rn_op_def rn_op_##op = {                                                            \
        .name = #op,                                                                          \
        .summary = text,                                                                      \
        .params = RN_PARAMS(                                                                  \
            {.name = "loss",                                                                  \
             .kind = RN_PARAM_TENSOR,                                                         \
             .dtypes = RN_FLOATS,                                                             \
             .default_value = "none"},                                                        \
            SETTING("learning_rate", rate, NULL), __VA_ARGS__, LIST("variables", "var_list"), \
            LIST("gradients", "grads"), SETTING("global_clipnorm", "none", NULL),             \
            {.name = "global_step",                                                           \
             .kind = RN_PARAM_TENSOR,                                                         \
             .dtypes = RN_INDEX_DTYPES,                                                       \
             .default_value = "none",                                                         \
             .flags = RN_OWN_DTYPE},                                                          \
            RN_OPTION("skip_nonfinite"), SETTING("loss_scale", "none", NULL),                 \
            {.name = "growth_steps", .kind = RN_PARAM_INT, .default_value = "2000"}),         \
        .build = build_step}
#define ADAM_SETTINGS                                                       \
    SETTING("beta1", "0.9", "beta_1"), SETTING("beta2", "0.999", "beta_2"), \
        SETTING("epsilon", "1e-8", NULL)

OPTIMIZER(sgd,
          "A step of gradient descent. Fetching it updates the variables, by default all that "
          "the loss has a gradient for, and gives the number of steps taken.",
          "0.01", SETTING("momentum", "0.0", NULL), RN_OPTION("nesterov"));
OPTIMIZER(adam, "A step of Adam, which is used as sgd is.", "0.001", ADAM_SETTINGS);
OPTIMIZER(adamw, "adam, after shrinking each variable by learning_rate * weight_decay of itself.",
          "0.001", SETTING("weight_decay", "0.004", NULL), ADAM_SETTINGS);
