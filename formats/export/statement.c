/* Writes the statements of an outline: inputs, bindings, device scopes, bodies and outputs. */
#include "formats/export/export.h"

#include "graph/dsl/dsl.h"
#include "ops/table.h"

enum { MAX_HOPS = 64 }; /* along a chain of colocations */

/* The `with` blocks that are open, within the top level or one def. */
typedef struct scopes {
    rn_request outer, inner;
    int open;
} scopes;

static void start_line(rn_export *e, const char *text) {
    rn_text_printf(&e->text, "%*s%s", 2 * e->indent, "", text);
}

static void close_block(rn_export *e) {
    e->indent--;
    start_line(e, "}\n");
}

/* ---- Devices ---- */

static void close_scopes(rn_export *e, scopes *s) {
    for (; s->open; s->open--)
        close_block(e);
    s->inner = s->outer;
}

static void open_block(rn_export *e, scopes *s) {
    rn_write(e, ") {\n");
    e->indent++;
    s->open++;
}

static void enter_scopes(rn_export *e, scopes *s, rn_request request) {
    /* A colocation whose leader is not written takes over the leader's own request. */
    for (int hops = 0; request.colocated && !e->ports[request.colocated->results->id].is_bound;
         hops++) {
        request = *request.colocated->request;
        if (hops == MAX_HOPS)
            request.colocated = NULL;
    }
    if (rn_same_request(&request, &s->inner))
        return;
    close_scopes(e, s);
    s->inner = request;
    if (rn_same_request(&request, &s->outer))
        return;
    if (*s->outer.text || s->outer.colocated) {
        start_line(e, "with device(none");
        open_block(e, s);
    }
    if (*request.text) {
        start_line(e, "with device(");
        rn_write_string(e, request.text);
        open_block(e, s);
    }
    if (request.colocated) {
        start_line(e, "with colocate_with(");
        rn_write_value(e, &request.colocated->results->value, 0);
        open_block(e, s);
    }
}

/* ---- Names ---- */

static void bind(rn_export *e, const rn_value *value) {
    rn_write_name(e, rn_first_name(e, value));
    rn_outline_of(e, value)->is_bound = true;
}

static void write_other_names(rn_export *e, const rn_value *value) {
    rn_port_outline *port = rn_outline_of(e, value);
    if (port->has_all_names)
        return; /* two gradients may be one value */
    port->has_all_names = true;
    rn_names names = {0};
    if (!e->status)
        e->status = rn_value_names(value, &names);
    bool from_last = rn_first_name(e, value) == value->name;
    for (size_t i = names.count; i-- > 1;) {
        start_line(e, "");
        rn_write_name(e, names.items[from_last ? i : i - 1]);
        rn_write(e, " = ");
        rn_write_name(e, names.items[from_last ? 0 : i]);
        rn_write(e, "\n");
    }
    rn_free(names.items);
}

/* Generates a name such as "body_3", which hides none of the graph's names. */
static const char *generate_name(rn_export *e, const char *stem) {
    const char *name;
    do
        name = rn_arena_printf(&e->arena, "%s%zu", stem, ++e->generated_names);
    while (name && rn_map_get(&e->graph->names, name, strlen(name)));
    if (!name)
        e->status = RN_OUT_OF_MEMORY;
    return name ? name : "";
}

/* ---- Inputs ---- */

/* In source, dimensions of one name must agree, but an importer may label unrelated ones alike.
 * Those are taken to agree only if they are on the same axis. */
static const char *dim_name(rn_export *e, int64_t dim, int axis) {
    typedef struct use {
        int64_t dim;
        int axis;
    } use;
    const char *name = dim < RN_UNKNOWN ? e->graph->dim_names.items[rn_dim_name_index(dim)] : "";
    if (!*name || strlen(name) > RN_MAX_NAME)
        return NULL;
    use *first = rn_map_get(&e->dims, name, strlen(name));
    if (first)
        return first->dim == dim || first->axis == axis ? name : NULL;
    first = rn_arena_copy(&e->arena, &(use){dim, axis}, 1, sizeof *first);
    if (!first || rn_map_put(&e->dims, name, strlen(name), first))
        e->status = RN_OUT_OF_MEMORY;
    return name;
}

/* Writes a shape as part of a type, or else as a loop's invariant, with -1 for any size. */
static void write_dims(rn_export *e, const rn_shape *shape, bool as_type) {
    rn_write(e, "[");
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        const char *name = as_type ? dim_name(e, dim, axis) : NULL;
        rn_write(e, axis ? ", " : "");
        if (dim >= 0)
            rn_write_number(e, (rn_scalar){.i = dim}, RN_I64);
        else if (name)
            rn_write_name(e, name);
        else
            rn_write(e, as_type ? "?" : "-1");
    }
    rn_write(e, shape->rank == RN_UNKNOWN ? "...]" : "]");
}

/* The inputs are written first, so that no constant can be mistaken for the name of a dimension. */
static void write_inputs(rn_export *e, scopes *s) {
    for (size_t i = 0; i < e->graph->inputs.count; i++) {
        const rn_port *port = rn_port_of(e->graph->inputs.items[i]);
        enter_scopes(e, s, *port->node->request);
        start_line(e, "input ");
        bind(e, &port->value);
        rn_text_printf(&e->text, ": %s", rn_dtype_name(port->value.dtype));
        if (port->value.shape.rank)
            write_dims(e, &port->value.shape, true);
        rn_write(e, "\n");
        write_other_names(e, &port->value);
    }
}

/* ---- Conditionals and loops ---- */

static void write_statement(rn_export *e, scopes *s, const rn_unit *unit);

static const char *write_def(rn_export *e, const scopes *around, const rn_region *region,
                             const char *stem) {
    const char *name = generate_name(e, stem);
    for (int i = 0; i < region->parameters.count; i++)
        rn_outline_of(e, region->parameters.items[i])->local_name = generate_name(e, "v");
    start_line(e, "def ");
    rn_text_printf(&e->text, "%s(", name);
    rn_write_values(e, region->parameters);
    rn_write(e, ") {\n");
    e->indent++;
    scopes s = {.outer = around->inner, .inner = around->inner};
    for (const rn_node *node = region->first; node; node = node->next)
        write_statement(e, &s, &e->units[node->id]);
    close_scopes(e, &s);
    start_line(e, "return ");
    rn_write_values(e, region->results);
    rn_write(e, "\n");
    close_block(e);
    return name;
}

static void write_invariants(rn_export *e, rn_values variables, rn_values initial) {
    bool any_differs = false;
    for (int i = 0; i < variables.count; i++)
        any_differs |= !rn_shape_equal(&variables.items[i]->shape, &initial.items[i]->shape);
    for (int i = 0; any_differs && i < variables.count; i++) {
        const rn_shape *shape = &variables.items[i]->shape;
        rn_write(e, i ? ", " : ", shape_invariants=[");
        if (shape->rank == RN_UNKNOWN)
            rn_write(e, "none");
        else
            write_dims(e, shape, false);
    }
    rn_write(e, any_differs ? "]" : "");
}

static void write_control(rn_export *e, const rn_node *node, const char *const defs[2]) {
    rn_values first = rn_call_values(&node->call, 0);
    if (node->call.op == &rn_op_cond) {
        rn_write(e, "cond(");
        rn_write_values(e, first);
        rn_text_printf(&e->text, ", %s, %s)", defs[RN_THEN], defs[RN_ELSE]);
        return;
    }
    rn_text_printf(&e->text, "while_loop(%s, %s, [", defs[RN_TEST], defs[RN_BODY]);
    rn_write_values(e, first);
    rn_write(e, "]");
    write_invariants(e, node->regions[RN_BODY].parameters, first);
    rn_write(e, ")");
}

/* ---- Bindings ---- */

static bool binds(const rn_export *e, const rn_unit *unit, const rn_value *result) {
    const rn_port_outline *port = rn_outline_of(e, result);
    return port->producer == unit && (port->reads || port->needs_name);
}

static void write_left_side(rn_export *e, const rn_unit *unit) {
    start_line(e, unit->node->initial ? "var " : "");
    int count = rn_unit_result_count(unit);
    for (int i = 0; i < count; i++) {
        const rn_value *result = rn_unit_result(unit, i);
        rn_write(e, i ? ", " : "");
        if (binds(e, unit, result) && !rn_outline_of(e, result)->is_bound)
            bind(e, result);
        else
            rn_write(e, "_");
    }
    rn_write(e, count == 1 && rn_unit_gives_list(unit) ? ", = " : " = ");
}

static void write_statement(rn_export *e, scopes *s, const rn_unit *unit) {
    static const char *const stems[2][2] = {{[RN_TEST] = "test_", [RN_BODY] = "body_"},
                                            {[RN_THEN] = "then_", [RN_ELSE] = "else_"}};
    const rn_node *node = unit->node;
    if (!unit->is_statement || node->kind == RN_NODE_INPUT || node->kind == RN_NODE_PARAMETER)
        return;
    enter_scopes(e, s, *unit->request);
    const char *defs[2] = {NULL};
    for (int i = 0; node->regions && !unit->expansion && i < 2; i++)
        defs[i] = write_def(e, s, &node->regions[i], stems[node->call.op == &rn_op_cond][i]);
    write_left_side(e, unit);
    if (defs[0])
        write_control(e, node, defs);
    else
        rn_write_unit(e, unit);
    rn_write(e, "\n");
    for (int i = 0; i < rn_unit_result_count(unit); i++)
        if (binds(e, unit, rn_unit_result(unit, i)))
            write_other_names(e, rn_unit_result(unit, i));
}

/* Loads the text, to be sure that it is within the language's limits. */
static rn_status check_text(const rn_export *e) {
    rn_graph *graph = NULL;
    rn_map weights = {0};
    RN_TRY(rn_graph_create_with(rn_custom_list_copy(e->graph->custom_ops), &graph));
    graph->weights = &weights;
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < e->keys.count; i++) {
        const char *key = e->keys.items[i];
        status = rn_map_put(&weights, key, strlen(key), (void *)e->weights.items[i]);
    }
    if (!status)
        status = rn_dsl_read(graph, "<converted>", (const uint8_t *)e->text.chars, e->text.length);
    rn_graph_free(graph);
    rn_map_release(&weights);
    return status;
}

rn_status rn_export_write(rn_export *e) {
    scopes s = {.outer.text = "", .inner.text = ""};
    rn_write(e, "# Written by runnel " RN_VERSION ".\n");
    write_inputs(e, &s);
    rn_write(e, "\n");
    for (size_t id = 0; id < e->graph->nodes.count; id++)
        if (!e->units[id].node->region)
            write_statement(e, &s, &e->units[id]);
    close_scopes(e, &s);
    const rn_value_list *outputs = &e->graph->outputs;
    if (outputs->count) {
        rn_write(e, "\noutput ");
        rn_write_values(e, (rn_values){outputs->items, (int)outputs->count});
        rn_write(e, "\n");
    }
    RN_TRY(e->status);
    RN_TRY(rn_text_status(&e->text));
    return check_text(e);
}
