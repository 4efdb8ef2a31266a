/* Building TensorFlow's variables, and their reads and writes. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "ops/formula.h"
#include "ops/rules.h"

/* `dependency` may be NULL. */
static const rn_value *after(rn_builder *b, const rn_value *value, const rn_value *dependency) {
    return dependency ? RN_CALL(b, with_dependencies, RN_VAL(value), RN_VAL(dependency)) : value;
}

/* ---- Declaring ---- */

/* A second variable says whether it has been assigned, and a read asserts that it has. */
static void start_uninitialized(rn_tf_call *c, rn_tf_resource *r, const rn_type *type) {
    rn_graph *graph = c->instance->importer->graph;
    rn_builder *b = c->b;
    if (!r->is_assigned || !rn_shape_is_known(&type->shape)) {
        b->status = rn_fail(RN_UNSUPPORTED, "it is a variable, and " RN_TF_NO_VALUE);
        return;
    }
    const char *message = rn_arena_printf(
        b->arena, "the variable '%.200s' is uninitialised: no run has assigned it, and %s", r->name,
        RN_TF_NO_VALUE);
    rn_builder_check(b, message ? RN_OK : RN_OUT_OF_MEMORY);
    r->variable = rn_graph_add_variable(
        graph, RN_CALL(b, zeros, RN_DIMS(&type->shape), RN_TYPE(type->dtype)));
    r->is_set = rn_graph_add_variable(graph, rn_integer(b, RN_BOOL, 0));
    r->start = after(b, r->variable, RN_CALL(b, assert, RN_VAL(r->is_set), RN_STRING(message)));
}

static rn_status check_type(const rn_type *declared, const rn_value *value) {
    /* Old files declare a variable of any shape as a scalar. */
    if (declared->dtype == value->dtype &&
        (!declared->shape.rank || rn_shapes_may_agree(&declared->shape, &value->shape)))
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "the variable is %s, but its saved value is %s",
                   rn_type_label(declared->dtype, &declared->shape, NULL).text,
                   rn_type_label(value->dtype, &value->shape, NULL).text);
}

/* What the init op computes may be random, so it is held by a variable and computed once. */
static void start_variable(rn_tf_call *c, rn_tf_resource *r) {
    rn_graph *graph = c->instance->importer->graph;
    rn_type type = {0};
    if (!rn_builder_check(c->b, rn_tf_declared_type(c, &type)))
        return;
    const rn_value *initial = rn_tf_initial(c->instance, r, 0);
    if (!initial) {
        if (!c->b->status)
            start_uninitialized(c, r, &type);
        return;
    }
    if (!r->initial[0])
        rn_tf_reject(c->instance, c->node, check_type(&type, initial));
    if (r->is_assigned || r->initial[0]) {
        r->start = r->variable = rn_graph_add_variable(graph, initial);
        return;
    }
    rn_node_record_of(graph, initial)->is_trainable = r->is_trainable;
    r->start = initial;
}

void rn_tf_build_variable(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    rn_tf_resource *r = NULL;
    if (!rn_builder_check(c->b, rn_tf_find_resource(importer, c->node, &r)))
        return;
    if (importer->is_initializing) {
        rn_tf_give(c, rn_tf_new_handle(importer, r));
        return;
    }
    if (!r->start)
        start_variable(c, r);
    rn_tf_give(c, rn_tf_tag(importer, r->start, r));
}

/* ---- Reading ---- */

static const rn_value *current(rn_tf_instance *instance, rn_tf_resource *r) {
    if (r->latest)
        return r->latest->value;
    if (!instance->importer->is_initializing)
        return r->start;
    const rn_value *value = rn_tf_initial(instance, r, 0);
    if (!value && !instance->b->status)
        instance->b->status =
            rn_fail(RN_UNSUPPORTED, "it reads '%.200s' before anything has set it", r->name);
    return value;
}

/* A handle may have gained control dependencies on its way, and its users keep them. The handle of
 * an uninitialised variable also asserts that the run started with a value, so it is not kept. */
static const rn_value *dependency_of(const rn_tf_resource *r, const rn_value *handle) {
    return handle == r->start || r->is_set ? NULL : handle;
}

/* The result is a new value, so that it is never taken for the handle. */
const rn_value *rn_tf_read(rn_tf_instance *instance, const rn_value *value) {
    rn_tf_resource *r = rn_tf_resource_of(instance->importer, value);
    rn_builder *b = instance->b;
    if (r && instance->importer->is_initializing)
        return r->asset ? value : current(instance, r);
    if (!r || !r->variable)
        return value;
    if (r->latest)
        value = after(b, r->latest->value, dependency_of(r, value));
    return RN_UNARY(b, identity, value);
}

/* TensorFlow's Identity of a reference shares the variable's memory, so those that read it see
 * later writes too. A fetch of it sees the value as it is now. */
const rn_value *rn_tf_forwarded(rn_tf_call *c, int index) {
    rn_tf_importer *importer = c->instance->importer;
    const rn_value *value = rn_tf_handle(c, index);
    rn_tf_resource *r = rn_tf_resource_of(importer, value);
    if (!r || !r->is_reference || !r->latest || importer->is_initializing)
        return value;
    return rn_tf_tag(importer, rn_tf_read(c->instance, value), r);
}

void rn_tf_build_forward(rn_tf_call *c) {
    rn_tf_give(c, rn_tf_forwarded(c, 0));
}

void rn_tf_build_identities(rn_tf_call *c) {
    for (int i = 0; i < c->node->data_count; i++)
        rn_tf_give(c, rn_tf_forwarded(c, i));
}

void rn_tf_build_is_initialized(rn_tf_call *c) {
    rn_tf_resource *r = rn_tf_target(c);
    if (!r)
        return;
    if (r->is_set && !r->latest)
        rn_tf_give(c, r->is_set);
    else
        rn_tf_give(c, rn_integer(c->b, RN_BOOL, r->latest || r->start || r->saved->key));
}

/* ---- Writing ---- */

/* A run chains the updates of a variable that it needs, so each depends on the one before. */
static const rn_value *update_variable(rn_tf_call *c, rn_tf_resource *r, const rn_op_def *op,
                                       const rn_value *operand) {
    rn_builder *b = c->b;
    if (r->latest)
        operand = after(b, operand, r->latest->value);
    else if (r->is_set && op != &rn_op_assign)
        operand = after(b, operand, r->start);
    else if (r->is_set)
        operand = after(b, operand, RN_CALL(b, assign, RN_VAL(r->is_set), RN_FLAG(true)));
    return rn_apply_first(b, op, RN_TERMS(RN_VAL(r->variable), RN_VAL(operand)));
}

void rn_tf_assign(rn_tf_call *c, rn_tf_resource *variable, const rn_op_def *op,
                  const rn_value *operand) {
    rn_tf_importer *importer = c->instance->importer;
    const rn_region *region = importer->graph->region;
    rn_builder *b = c->b;
    if (!b->status &&
        (region != variable->region || (!variable->variable && !importer->is_initializing)))
        b->status =
            rn_fail(RN_UNSUPPORTED,
                    "runnel cannot keep this write of '%.200s' in TensorFlow's order: it is "
                    "in a loop's test, between a Switch and a Merge, or beside its handle",
                    variable->name);
    if (b->status)
        return;
    /* runnel's `assign` would broadcast a scalar, where TensorFlow changes the shape. */
    if (variable->variable && !rn_shape_equal(&operand->shape, &variable->variable->shape))
        operand = RN_CALL(b, ensure_shape, RN_VAL(operand), RN_DIMS(&variable->variable->shape));
    const rn_value *value = operand;
    if (!region && !importer->is_initializing)
        value = update_variable(c, variable, op, operand);
    else if (op != &rn_op_assign)
        value =
            (op == &rn_op_assign_add ? rn_add : rn_sub)(b, current(c->instance, variable), operand);
    rn_tf_record_write(c->instance, variable, value);
}

/* Two updates that nothing orders must both take effect, as they do in TensorFlow. Subtracting zero
 * joins the run's chain of updates, and so reads what the earlier ones left. */
const rn_value *rn_tf_read_to_update(rn_tf_call *c, rn_tf_resource *variable) {
    const rn_value *own = variable->variable;
    if (own && own->dtype != RN_BOOL && !c->instance->importer->graph->region)
        rn_tf_record_write(c->instance, variable,
                           update_variable(c, variable, &rn_op_assign_sub, rn_like(c->b, own, 0)));
    return current(c->instance, variable);
}

/* A reference is given back, so that writes can be chained. */
static void build_write(rn_tf_call *c, const rn_op_def *op) {
    rn_tf_importer *importer = c->instance->importer;
    rn_tf_resource *r = rn_tf_target(c);
    const rn_value *operand = rn_eval_tensor(&c->scope, rn_eval(&c->scope, c->node->rule->formula));
    if (c->b->status)
        return;
    const rn_tf_resource *source = rn_tf_resource_of(importer, operand);
    if (source && source->asset)
        r->asset = source->asset;
    else if (importer->is_initializing)
        rn_tf_assign(c, r, op, operand);
    else
        rn_tf_assign(c, r, op, after(c->b, operand, dependency_of(r, rn_tf_handle(c, 0))));
    if (!r->is_reference || !r->latest)
        rn_tf_give(c, rn_integer(c->b, RN_BOOL, 1));
    else
        rn_tf_give(c, rn_tf_tag(importer, RN_UNARY(c->b, identity, r->latest->value), r));
}

void rn_tf_build_assign(rn_tf_call *c) {
    build_write(c, &rn_op_assign);
}

void rn_tf_build_assign_add(rn_tf_call *c) {
    build_write(c, &rn_op_assign_add);
}

void rn_tf_build_assign_sub(rn_tf_call *c) {
    build_write(c, &rn_op_assign_sub);
}

void rn_tf_build_update(rn_tf_call *c) {
    rn_tf_resource *r = rn_tf_target(c);
    if (r && rn_tf_read_to_update(c, r))
        build_write(c, &rn_op_assign);
}

/* The state of a tf.random.Generator is given as it was before the update. */
void rn_tf_build_read_and_skip(rn_tf_call *c) {
    rn_tf_resource *r = rn_tf_target(c);
    const rn_value *before = r ? rn_tf_read_to_update(c, r) : NULL;
    if (!before)
        return;
    build_write(c, &rn_op_assign);
    c->outputs.count = 0;
    rn_tf_give(c, RN_UNARY(c->b, identity, before));
}

bool rn_tf_is_write(const rn_tf_node *node) {
    rn_tf_builder *build = node->rule ? node->rule->build : NULL;
    return build == rn_tf_build_assign || build == rn_tf_build_assign_add ||
           build == rn_tf_build_assign_sub || build == rn_tf_build_update ||
           build == rn_tf_build_read_and_skip;
}
