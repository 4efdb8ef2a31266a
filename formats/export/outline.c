/* Outlines a graph's source in one backward pass. That meets each node after all of its readers, so
 * it knows whether to drop the node, inline it in its reader, or give it a statement. */
#include "base/deferred.h"
#include "formats/export/export.h"

#include "ops/call.h"

enum { MAX_INLINE_DEPTH = 5 };

static const rn_node *node_at(const rn_export *e, size_t id) {
    return e->graph->nodes.items[id].node;
}

rn_status rn_export_start(rn_export *e, const rn_graph *graph) {
    *e = (rn_export){.graph = graph};
    e->units = RN_NEW(&e->arena, rn_unit, graph->nodes.count);
    e->ports = RN_NEW(&e->arena, rn_port_outline, graph->ports.count);
    if (!e->units || !e->ports)
        return RN_OUT_OF_MEMORY;
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const rn_node *node = node_at(e, id);
        e->units[id] = (rn_unit){.node = node,
                                 .call = node->kind == RN_NODE_OP ? &node->call : NULL,
                                 .request = node->request};
        for (int i = 0; i < node->result_count; i++)
            e->ports[node->results[i].id].producer = &e->units[id];
    }
    return RN_OK;
}

void rn_export_release(rn_export *e) {
    rn_text_release(&e->text);
    rn_map_release(&e->dims);
    rn_free(e->keys.items);
    rn_free(e->weights.items);
    for (size_t i = 0; i < e->pinned.count; i++)
        rn_blob_unpin(e->pinned.items[i]);
    rn_free(e->pinned.items);
    rn_arena_release(&e->arena);
}

/* ---- Units ---- */

int rn_unit_result_count(const rn_unit *unit) {
    return unit->call ? unit->call->result_count : 1;
}

const rn_value *rn_unit_result(const rn_unit *unit, int index) {
    return unit->expansion ? unit->expansion->results[index] : &unit->node->results[index].value;
}

bool rn_unit_gives_list(const rn_unit *unit) {
    if (!unit->call)
        return false;
    const rn_arg *each = rn_call_result_list(unit->call);
    return each ? each->is_list : unit->call->op->count_results != NULL;
}

/* A checkpoint knows a variable by its last name, and a random op is seeded by its last name, so
 * those bind that one. Any other value is bound to each of its names in turn, the earliest first,
 * so that each can be fed. */
const char *rn_first_name(const rn_export *e, const rn_value *value) {
    const rn_node *node = rn_port_of(value)->node;
    const char *name = value->name;
    if (node->initial || rn_node_is_random(node))
        return name;
    for (const char *earlier; (earlier = rn_graph_earlier_name(e->graph, name));)
        name = earlier;
    return name;
}

/* As rn_node_needs. An expansion needs the arguments of its call. */
static bool inputs_of(const rn_unit *unit, int group, rn_values *out) {
    if (!unit->expansion)
        return rn_node_needs(unit->node, group, out);
    if (!unit->call->op->params[group].name)
        return false;
    *out = rn_call_values(unit->call, group);
    return true;
}

/* ---- What must be written ---- */

/* An imported constant is written for what reads it. One that nothing reads is written if small. */
static bool keeps_name(const rn_export *e, const rn_port_record *record) {
    const rn_node *node = record->port->node;
    if (node->kind == RN_NODE_INPUT || record->is_output)
        return true;
    if (!record->named_by_user || node->region || node->is_optimizer_state)
        return false;
    if (node->kind == RN_NODE_CONSTANT && e->graph->nodes.items[node->id].is_imported)
        return !record->read && rn_fits_in_source(&record->port->value);
    return true;
}

static bool is_wanted(const rn_port_outline *port) {
    return port->reads || port->needs_name;
}

/* ---- Where it is written ---- */

/* Whether `name` is the one that a node of that op gets in a statement that binds `statement`. */
static bool is_generated_for(const char *name, const char *statement, const rn_op_def *op) {
    size_t length = strlen(statement);
    return !strncmp(name, statement, length) && name[length] == '/' &&
           !strcmp(name + length + 1, op->name);
}

/* A random op without a seed is seeded by its name, so loading must generate the same name for
 * it. */
static bool keeps_random_names(const rn_export *e, size_t first, size_t last,
                               const char *statement) {
    for (size_t id = first; id <= last; id++) {
        const rn_node *node = node_at(e, id);
        if (rn_node_is_random(node) && !node->original &&
            !is_generated_for(node->name, statement, node->call.op))
            return false;
    }
    return true;
}

/* Updates and checks must stay in the graph's order, so they are never inlined. */
static bool has_effects(const rn_export *e, size_t first, size_t last) {
    for (size_t id = first; id <= last; id++) {
        const rn_call *call = &node_at(e, id)->call;
        if (call->op && (call->op->flags & RN_ACTS || call->op->params->flags & RN_UPDATED))
            return true;
    }
    return false;
}

/* Other frameworks name every axis and scale factor. Those read best as bare numbers, but a weight
 * keeps its name. */
static bool is_written_as_number(const rn_export *e, const rn_value *constant) {
    if (!rn_port_record_of(e->graph, constant)->named_by_user)
        return true;
    const char *reader = rn_outline_of(e, constant)->reader->statement;
    size_t length = strlen(reader);
    return rn_node_record_of(e->graph, constant)->is_imported &&
           (!rn_dtype_in(constant->dtype, RN_FLOATS) || strstr(constant->name, "Constant") ||
            (!constant->shape.rank && !strncmp(constant->name, reader, length) &&
             constant->name[length] == '/'));
}

static bool fits_inline(const rn_export *e, const rn_unit *unit) {
    const rn_value *value = rn_unit_result(unit, 0);
    const rn_port_outline *port = rn_outline_of(e, value);
    const rn_unit *reader = port->reader;
    if (rn_unit_result_count(unit) > 1 || rn_unit_gives_list(unit) || port->needs_name ||
        port->is_leader || !reader)
        return false;
    bool is_constant = unit->node->kind == RN_NODE_CONSTANT;
    if (is_constant && rn_fits_in_source(value))
        return is_written_as_number(e, value);
    if (port->reads > 1 || rn_port_record_of(e->graph, value)->named_by_user ||
        !rn_same_request(unit->request, reader->request))
        return false;
    size_t last = unit->node->id, first = unit->expansion ? unit->expansion->first_node : last;
    return is_constant ||
           (unit->call && reader->depth < MAX_INLINE_DEPTH && !has_effects(e, first, last) &&
            keeps_random_names(e, first, last, reader->statement));
}

static void choose_position(const rn_export *e, rn_unit *unit) {
    const rn_value *wanted = NULL;
    for (int i = rn_unit_result_count(unit); i--;) {
        const rn_port_outline *port = rn_outline_of(e, rn_unit_result(unit, i));
        if (port->producer == unit && is_wanted(port))
            wanted = rn_unit_result(unit, i);
    }
    if (!wanted)
        return;
    unit->is_inline = fits_inline(e, unit);
    unit->is_statement = !unit->is_inline;
    const rn_unit *reader = rn_outline_of(e, wanted)->reader;
    unit->statement = unit->is_inline ? reader->statement : rn_first_name(e, wanted);
    unit->depth = unit->is_inline ? reader->depth + 1 : 0;
}

/* Whether the only values of an expansion that others use are its results. */
static bool is_opaque(const rn_export *e, const rn_unit *unit) {
    const rn_port *last = &unit->node->results[unit->node->result_count - 1];
    for (size_t id = node_at(e, unit->expansion->first_node)->results->id; id <= last->id; id++) {
        const rn_port_outline *port = &e->ports[id];
        if (port->producer != unit && (port->reads || port->needs_name))
            return false;
    }
    return true;
}

/* Makes `whole` the producer of an expansion's results, or with NULL their own nodes again. */
static void set_producer(const rn_export *e, const rn_expansion *expansion, rn_unit *whole) {
    for (int i = 0; i < expansion->call.result_count; i++) {
        size_t id = rn_port_of(expansion->results[i])->node->id;
        if (id >= expansion->first_node)
            rn_outline_of(e, expansion->results[i])->producer = whole ? whole : &e->units[id];
    }
}

/* Collapses the expansion that ends at this unit back into one call, if that loses nothing. */
static bool collapse(const rn_export *e, rn_unit *unit) {
    const rn_expansion *expansion = e->graph->nodes.items[unit->node->id].ends;
    if (!expansion || !unit->call)
        return false;
    const rn_arg *each = rn_call_result_list(&expansion->call);
    if (each && expansion->call.result_count > each->tensor_count)
        return false;
    rn_unit whole = {.node = unit->node,
                     .expansion = expansion,
                     .call = &expansion->call,
                     .request = expansion->request};
    set_producer(e, expansion, &whole);
    choose_position(e, &whole);
    bool collapses = is_opaque(e, &whole) &&
                     (!whole.statement || keeps_random_names(e, expansion->first_node,
                                                             unit->node->id, whole.statement));
    if (collapses)
        *unit = whole;
    set_producer(e, expansion, collapses ? unit : NULL);
    return collapses;
}

static void record_reads(const rn_export *e, const rn_unit *unit) {
    rn_values inputs;
    for (int group = 0; inputs_of(unit, group, &inputs); group++) {
        /* The xs of `gradients` must be the very values that the ys read. */
        bool by_name = unit->expansion && unit->call->op->params[group].flags & RN_RESULT_EACH;
        const rn_region *region = !unit->expansion && unit->node->regions && group
                                      ? &unit->node->regions[group - 1]
                                      : unit->node->region;
        for (int i = 0; i < inputs.count; i++) {
            const rn_node *node = rn_port_of(inputs.items[i])->node;
            rn_port_outline *port = rn_outline_of(e, inputs.items[i]);
            port->reads++;
            port->reader = unit;
            port->needs_name |= by_name || (node->kind == RN_NODE_OP && node->region != region);
        }
    }
    const rn_node *leader = unit->request->colocated;
    if (leader)
        e->ports[leader->results->id].is_leader = true;
}

rn_status rn_export_outline(rn_export *e) {
    for (size_t id = 0; id < e->graph->ports.count; id++)
        e->ports[id].needs_name = keeps_name(e, &e->graph->ports.items[id]);
    for (size_t id = e->graph->nodes.count; id--;) {
        rn_unit *unit = &e->units[id];
        if (collapse(e, unit))
            id = unit->expansion->first_node;
        else
            choose_position(e, unit);
        if (unit->statement)
            record_reads(e, unit);
    }
    return rn_export_list_weights(e);
}
