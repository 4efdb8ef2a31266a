/* The function library: calls, which are expanded in place, and If, Case and While. */
#include "formats/graphdef/resources/resources.h"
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
    callee found = {.body = rn_tf_function(file, reference)};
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
        out[i] = rn_tf_edge_handle(instance, body->returning->inputs[i]);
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

/* Gives the inputs from `first` on. A handle is passed as it is, and a reference is read. */
static rn_values arguments_of(rn_tf_call *c, int first) {
    int count = RN_MAX(c->node->data_count - first, 0);
    const rn_value **values = new_results(c, count);
    for (int i = 0; values && i < count; i++) {
        values[i] = rn_tf_handle(c, first + i);
        const rn_tf_resource *resource = rn_tf_resource_of(c->instance->importer, values[i]);
        if (resource && resource->is_reference)
            values[i] = rn_tf_read(c->instance, values[i]);
    }
    return c->b->status ? (rn_values){0} : (rn_values){values, count};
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
    expand(c, function, arguments_of(c, 0), count, results);
    rn_tf_give_all(c, (rn_values){results, count});
}

/* ---- If and Case ---- */

typedef struct branching {
    rn_tf_call *c;
    const callee *branches;
    rn_values arguments;
    rn_tf_carried carried;
} branching;

static void build_branch(void *context, int side, const rn_value **out) {
    const branching *w = context;
    rn_tf_call *c = w->c;
    int count = result_count(w->branches[0]);
    rn_tf_carry_in(c, w->carried, w->carried.values, true);
    expand(c, w->branches[side], w->arguments, count, out);
    rn_tf_carry_out(w->carried, out + count);
    for (int i = 0; !c->b->status && i < count; i++) {
        const rn_tf_resource *resource = rn_tf_resource_of(c->instance->importer, out[i]);
        if (resource && (resource->variable || c->instance->importer->is_initializing))
            c->b->status = rn_fail(RN_UNSUPPORTED, "a branch gives the handle of a variable");
    }
}

static void choose(rn_tf_call *c, const rn_value *selector, const callee *branches, int count) {
    branching w = {.c = c, .branches = branches, .arguments = arguments_of(c, 1)};
    w.carried = rn_tf_carry(c);
    int own = result_count(branches[0]);
    const rn_value **out = new_results(c, own + w.carried.count);
    if (!out)
        return;
    rn_tf_choose(c->instance->importer->graph, selector, count, build_branch, &w,
                 own + w.carried.count, out);
    rn_tf_assign_carried(c, w.carried, out + own);
    rn_tf_give_all(c, (rn_values){out, own});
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

/* The loop's variables are the node's inputs and then the carried values. A handle is not read from
 * its loop variable but from outside, so that a weight is a constant to the body too. */
typedef struct looping {
    rn_tf_call *c;
    callee test, body;
    rn_values initial;
    rn_tf_resource **resources; /* for each input, or NULL if it is not a handle */
    rn_tf_carried carried;
} looping;

static void expand_part(const looping *w, callee part, const rn_value *const *variables, int count,
                        const rn_value **out) {
    const rn_value **arguments = new_results(w->c, w->initial.count);
    for (int i = 0; arguments && i < w->initial.count; i++)
        arguments[i] = w->resources[i] ? w->initial.items[i] : variables[i];
    expand(w->c, part, (rn_values){arguments, w->initial.count}, count, out);
}

static rn_status build_test(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const looping *w = context;
    rn_tf_carry_in(w->c, w->carried, variables + w->initial.count, false);
    expand_part(w, w->test, variables, 1, out);
    *out = truth_of(w->c, *out);
    return graph->builder.status;
}

static rn_status build_body(rn_graph *graph, void *context, const rn_value *const *variables,
                            const rn_value **out) {
    const looping *w = context;
    int count = w->initial.count;
    rn_tf_carry_in(w->c, w->carried, variables + count, true);
    expand_part(w, w->body, variables, count, out);
    rn_tf_carry_out(w->carried, out + count);
    for (int i = 0; !graph->builder.status && i < count; i++) {
        if (!w->resources[i])
            continue;
        if (rn_tf_resource_of(w->c->instance->importer, out[i]) != w->resources[i])
            return rn_fail(RN_UNSUPPORTED, "its body swaps one variable's handle for another");
        out[i] = variables[i];
    }
    return graph->builder.status;
}

/* A constant is its own handle, so only the dtype tells that from a value that was read from it. */
static void find_resources(const looping *w) {
    rn_numbers codes = rn_tf_dtype_codes(rn_tf_field(w->c, "T", RN_TF_LIST));
    uint64_t code = 0;
    for (int i = 0; i < w->initial.count; i++) {
        rn_tf_resource *resource = rn_tf_resource_of(w->c->instance->importer, w->initial.items[i]);
        bool is_handle = rn_numbers_next(&codes, &code) && code == RN_TF_DT_RESOURCE;
        if (resource && (is_handle || resource->variable || resource->asset))
            w->resources[i] = resource;
    }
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
    looping w = {.c = c, .initial = arguments_of(c, 0)};
    w.test = named_callee(c, "cond");
    w.body = named_callee(c, "body");
    w.carried = rn_tf_carry(c);
    int own = w.initial.count, count = own + w.carried.count;
    w.resources = rn_tf_allocate(c->instance, (size_t)own, sizeof(rn_tf_resource *));
    rn_shape *shapes = rn_tf_allocate(c->instance, (size_t)count, sizeof *shapes);
    const rn_value **initial = new_results(c, count), **results = new_results(c, count);
    if (c->b->status || !w.initial.items)
        return;
    find_resources(&w);
    find_invariants(&w, shapes);
    for (int i = 0; i < count; i++) {
        initial[i] = i < own ? w.initial.items[i] : w.carried.values[i - own];
        if (i < own && w.resources[i])
            initial[i] = rn_integer(c->b, RN_BOOL, 0);
        if (initial[i] && (i >= own || w.resources[i]))
            shapes[i] = initial[i]->shape;
    }
    rn_loop loop = {initial, count, shapes, build_test, build_body, &w};
    rn_graph_add_loop(c->instance->importer->graph, &loop, results);
    rn_tf_assign_carried(c, w.carried, results + own);
    for (int i = 0; i < own; i++)
        rn_tf_give(c, w.resources[i] ? w.initial.items[i] : results[i]);
}
