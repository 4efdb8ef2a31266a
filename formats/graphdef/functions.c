/* The function library: calls, which are expanded in place, and If, Case and While. */
#include "formats/graphdef/table.h"
#include "ops/formula.h"
#include "ops/rules.h"

enum { NAME = 1, ATTRIBUTE = 2 }; /* the fields of a NameAttrList */

/* A function, and the values for the placeholders among its attributes. */
typedef struct callee {
    rn_tf_body *body;
    rn_tf_attributes bindings;
} callee;

static rn_status prepare(rn_tf_file *file, rn_tf_body *function) {
    if (function->is_running)
        return rn_fail(RN_LIMIT_EXCEEDED,
                       "the function '%.200s' calls itself, and runnel expands every call",
                       function->name);
    RN_TRY(rn_tf_charge_work(file, function->argument_count + function->ports.count));
    return rn_tf_parse_body(file, function);
}

/* After a failure, the result's body is NULL. */
static callee find_callee(rn_tf_call *c, rn_message reference) {
    rn_tf_file *file = &c->instance->importer->file;
    rn_message name = rn_message_body(reference, NAME);
    callee found = {.body = name.at ? rn_map_get(&file->functions, name.at, rn_message_size(name))
                                    : NULL};
    if (c->b->status)
        return (callee){0};
    if (!found.body) {
        c->b->status =
            rn_fail(RN_NOT_FOUND, "the file has no function '%.*s'",
                    (int)RN_MIN(rn_message_size(name), 200), name.at ? (const char *)name.at : "");
        return found;
    }
    rn_status status = rn_tf_read_attributes(file, reference, ATTRIBUTE, &found.bindings);
    rn_tf_reject(c->instance, c->node, status ? status : prepare(file, found.body));
    return c->b->status ? (callee){0} : found;
}

static callee named_callee(rn_tf_call *c, const char *attribute) {
    return find_callee(c, rn_tf_field(c, attribute, RN_TF_FUNCTION));
}

/* A function with no results gives one scalar, which depends on the checks in its body. */
static int result_count(callee function) {
    return function.body ? RN_MAX(function.body->returning->data_count, 1) : 0;
}

static void run_body(rn_tf_instance *instance, const rn_value *const *arguments, int count,
                     const rn_value **out) {
    const rn_tf_body *body = instance->body;
    for (size_t i = 0; i < body->argument_count; i++)
        instance->outputs[i] = (rn_values){&arguments[i], 1};
    rn_tf_build_block(instance, body->block);
    if (!body->returning->data_count)
        *out = rn_integer(instance->b, RN_BOOL, 1);
    for (int i = 0; i < body->returning->data_count; i++)
        out[i] = rn_tf_value(instance, body->returning->inputs[i]);
    rn_tf_add_control_dependencies(instance, body->returning, out, (size_t)count);
}

static void expand(rn_tf_call *c, callee function, rn_values arguments, int count,
                   const rn_value **out) {
    if (c->b->status)
        return;
    rn_tf_importer *importer = c->instance->importer;
    rn_tf_body *body = function.body;
    if (body->argument_count != (size_t)arguments.count || result_count(function) != count) {
        c->b->status = rn_refuse(
            "the function '%.200s' takes %zu tensors and gives %d, not %d and %d", body->name,
            body->argument_count, result_count(function), arguments.count, count);
        return;
    }
    const char *prefix = importer->graph->prefix;
    rn_tf_instance instance;
    rn_builder_check(c->b, rn_tf_instance_create(importer, body, &instance));
    instance.caller = c->instance;
    instance.name = c->import.name;
    instance.bindings = function.bindings;
    body->is_running = true;
    if (rn_tf_descend(c->instance, c->node))
        run_body(&instance, arguments.items, count, out);
    body->is_running = false;
    importer->depth--;
    importer->graph->prefix = prefix;
    rn_tf_instance_release(&instance);
}

static const rn_value **new_results(rn_tf_call *c, int count) {
    return rn_tf_allocate(c->instance, (size_t)count, sizeof(const rn_value *));
}

void rn_tf_build_call(rn_tf_call *c) {
    callee function = {c->node->callee, c->node->attributes};
    if (!function.body)
        function = named_callee(c, "f");
    else
        rn_tf_reject(c->instance, c->node, prepare(&c->instance->importer->file, function.body));
    if (c->b->status)
        return;
    int count = result_count(function);
    const rn_value **results = new_results(c, count);
    expand(c, function, rn_tf_inputs(c, 0, c->node->data_count), count, results);
    rn_tf_give_all(c, (rn_values){results, count});
}

/* ---- If and Case ---- */

typedef struct branching {
    rn_tf_call *c;
    const callee *branches;
    rn_values arguments;
} branching;

static void build_branch(void *context, int side, const rn_value **out) {
    const branching *w = context;
    expand(w->c, w->branches[side], w->arguments, result_count(w->branches[0]), out);
}

static void choose(rn_tf_call *c, const rn_value *selector, const callee *branches, int count) {
    branching w = {c, branches, rn_tf_inputs(c, 1, c->node->data_count)};
    if (c->b->status)
        return;
    rn_values results = {.count = result_count(branches[0])};
    const rn_value **out = new_results(c, results.count);
    rn_tf_choose(c->instance->importer->graph, selector, count, build_branch, &w, results.count,
                 out);
    results.items = out;
    rn_tf_give_all(c, results);
}

static const rn_value *truth_of(rn_tf_call *c, const rn_value *value) {
    if (!value)
        return NULL;
    if (!value->shape.rank)
        return rn_cast(c->b, value, RN_BOOL);
    /* TensorFlow's Python makes every predicate a scalar bool, even if its shape is unknown
     * here. */
    if (value->dtype == RN_BOOL && value->shape.rank == RN_UNKNOWN)
        return value;
    return rn_eval_tensor(&c->scope, rn_eval_def(&c->scope, "truth_of", RN_TERMS(RN_VAL(value))));
}

void rn_tf_build_if(rn_tf_call *c) {
    callee branches[2];
    branches[0] = named_callee(c, "else_branch");
    branches[1] = named_callee(c, "then_branch");
    choose(c, truth_of(c, rn_tf_input(c, 0)), branches, 2);
}

void rn_tf_build_case(rn_tf_call *c) {
    rn_message list = rn_tf_field(c, "branches", RN_TF_LIST);
    size_t count = rn_message_count(list, RN_TF_LISTED_FUNCTION), found = 0;
    if (!count || count > RN_TF_MAX_SIDES)
        c->b->status = rn_refuse("it has %zu branches", count);
    callee *branches = rn_tf_allocate(c->instance, count, sizeof *branches);
    for (rn_field field; branches && rn_message_seek(&list, RN_TF_LISTED_FUNCTION, &field);)
        branches[found++] = find_callee(c, rn_field_body(&field));
    if (found)
        choose(c, rn_tf_input(c, 0), branches, (int)found);
}

/* ---- While ---- */

typedef struct looping {
    rn_tf_call *c;
    callee test, body;
    rn_values initial;
} looping;

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const looping *w = context;
    expand(w->c, w->test, (rn_values){variables, w->initial.count}, 1, out);
    *out = truth_of(w->c, *out);
    return graph->builder.status;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const looping *w = context;
    expand(w->c, w->body, (rn_values){variables, w->initial.count}, w->initial.count, out);
    return graph->builder.status;
}

static void find_invariants(const looping *w, rn_shape *shapes) {
    rn_message declared = rn_tf_field(w->c, "output_shapes", RN_TF_LIST);
    for (int i = 0; i < w->initial.count; i++) {
        const rn_value *initial = w->initial.items[i];
        rn_field field;
        if (!rn_message_seek(&declared, RN_TF_SHAPE, &field) ||
            rn_tf_read_shape(rn_field_body(&field), &shapes[i]) ||
            !rn_shapes_may_agree(&shapes[i], &initial->shape))
            shapes[i].rank = RN_UNKNOWN;
        if (rn_port_of(initial)->is_list)
            shapes[i].rank = 0;
    }
}

void rn_tf_build_while(rn_tf_call *c) {
    looping w = {.c = c, .initial = rn_tf_inputs(c, 0, c->node->data_count)};
    w.test = named_callee(c, "cond");
    w.body = named_callee(c, "body");
    rn_shape *shapes = rn_tf_allocate(c->instance, (size_t)w.initial.count, sizeof *shapes);
    const rn_value **results = new_results(c, w.initial.count);
    if (c->b->status)
        return;
    find_invariants(&w, shapes);
    rn_loop loop = {w.initial.items, w.initial.count, shapes, build_test, build_body, &w};
    rn_graph_add_loop(c->instance->importer->graph, &loop, results);
    rn_tf_give_all(c, (rn_values){results, w.initial.count});
}
