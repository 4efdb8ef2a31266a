/* Outlines a graph's source. One pass from the last node to the first meets each after all that
 * read it, and so knows whether to drop it, put it inside its reader, or give it a statement. */
#include "formats/export/export.h"

#include "graph/unsupported.h"
#include "ops/call.h"
#include "ops/table.h"

enum { DEEPEST_INLINE = 5 };

static const rn_node *node_at(const rn_export *e, size_t id) {
    return e->graph->nodes.items[id].node;
}

static const rn_port_record *record_of(const rn_export *e, const rn_value *value) {
    return &e->graph->ports.items[rn_port_of(value)->id];
}

rn_status rn_export_start(rn_export *e, const rn_graph *graph) {
    *e = (rn_export){.graph = graph, .keeps_all_names = true};
    RN_TRY(rn_graph_status(graph));
    size_t output_count = rn_graph_count(graph, RN_OUTPUTS);
    const rn_value **outputs = RN_NEW(&e->arena, const rn_value *, output_count);
    e->units = RN_NEW(&e->arena, rn_unit, graph->nodes.count);
    e->ports = RN_NEW(&e->arena, rn_port_outline, graph->ports.count);
    if (!outputs || !e->units || !e->ports)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = rn_graph_at(graph, RN_OUTPUTS, i);
    e->outputs = (rn_values){outputs, (int)output_count};
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const rn_node *node = node_at(e, id);
        e->units[id] = (rn_unit){.node = node,
                                 .call = node->kind == RN_NODE_OP ? &node->call : NULL,
                                 .request = node->request};
        for (int i = 0; i < node->result_count; i++)
            e->ports[node->results[i].id].giver = &e->units[id];
    }
    return RN_OK;
}

void rn_export_release(rn_export *e) {
    rn_text_release(&e->text);
    rn_map_release(&e->dims);
    rn_free(e->keys.items);
    rn_free(e->weights.items);
    rn_arena_release(&e->arena);
}

/* ---- Units ---- */

int rn_unit_result_count(const rn_unit *unit) {
    return unit->call ? unit->call->result_count : 1;
}

const rn_value *rn_unit_result(const rn_unit *unit, int index) {
    return unit->of ? unit->of->results[index] : &unit->node->results[index].value;
}

bool rn_unit_gives_list(const rn_unit *unit) {
    if (!unit->call)
        return false;
    const rn_arg *each = rn_call_result_list(unit->call);
    return each ? each->is_list : unit->call->op->count_results != NULL;
}

/* Checkpoints know a variable by its last name, and a random op draws by it. Any other value passes
 * through all its names in turn, so that each can be fed. */
const char *rn_first_name(const rn_export *e, const rn_value *value) {
    const rn_node *node = rn_port_of(value)->node;
    const rn_port_outline *port = rn_outline_of(e, value);
    const char *name = value->name;
    bool draws = node->kind == RN_NODE_OP && node->call.op->flags & RN_DRAWS;
    if (!port->becomes_input && (node->initial || port->becomes_variable || draws))
        return name;
    for (const char *earlier; (earlier = rn_graph_earlier_name(e->graph, name));)
        name = earlier;
    return name;
}

/* Lists what a unit reads, in runs. False past the last. */
static bool inputs_of(const rn_unit *unit, int run, rn_values *out) {
    const rn_node *node = unit->node;
    if (!unit->call) {
        *out = (rn_values){&node->initial, 1};
        return !run && node->kind == RN_NODE_VARIABLE;
    }
    /* What a body captures is read by its own nodes. */
    bool owns_regions = node->regions && !unit->of;
    if (owns_regions ? run > 2 : !unit->call->op->params[run].name)
        return false;
    *out = owns_regions && run ? node->regions[run - 1].results : rn_call_values(unit->call, run);
    return true;
}

static bool is_unsupported(const rn_unit *unit) {
    return unit->call && unit->call->op == &rn_op_unsupported;
}

/* ---- What must be written ---- */

static void mark_blocked(const rn_export *e, const rn_unit *unit) {
    bool is_blocked = is_unsupported(unit), is_front_end = false, reads = false;
    rn_values inputs;
    for (int run = 0; inputs_of(unit, run, &inputs); run++) {
        for (int i = 0; i < inputs.count; i++, reads = true) {
            is_blocked |= rn_outline_of(e, inputs.items[i])->is_blocked;
            is_front_end |= rn_outline_of(e, inputs.items[i])->is_front_end;
        }
    }
    for (int i = 0; i < unit->node->result_count; i++) {
        rn_port_outline *port = &e->ports[unit->node->results[i].id];
        port->is_blocked = is_blocked && !port->becomes_input;
        port->is_front_end = port->is_blocked && (is_front_end || !reads);
    }
}

/* An imported constant is there for what reads it, unless it is small and nothing does. */
static bool keeps_name(const rn_export *e, const rn_port_record *record) {
    const rn_node *node = record->port->node;
    if (node->kind == RN_NODE_INPUT)
        return true;
    if (!record->named_by_user || node->region || node->is_optimizer_state)
        return false;
    if (node->kind == RN_NODE_CONSTANT && e->graph->is_imported)
        return !record->read && rn_fits_in_source(&record->port->value);
    return !e->ports[record->port->id].is_blocked;
}

static void mark_roots(rn_export *e) {
    for (size_t id = 0; id < e->graph->nodes.count; id++)
        mark_blocked(e, &e->units[id]);
    for (size_t id = 0; id < e->graph->ports.count; id++)
        e->ports[id].needs_name = e->ports[id].becomes_input || e->ports[id].becomes_variable ||
                                  (e->keeps_all_names && keeps_name(e, &e->graph->ports.items[id]));
    for (int i = 0; i < e->outputs.count; i++)
        rn_outline_of(e, e->outputs.items[i])->needs_name = true;
}

static bool is_wanted(const rn_port_outline *port) {
    return (port->reads || port->needs_name) && !port->becomes_input;
}

/* ---- Where it is written ---- */

/* Whether `name` is the one that a node of that op gets in a statement that binds `statement`. */
static bool is_made_up_for(const char *name, const char *statement, const rn_op_def *op) {
    size_t length = strlen(statement);
    return !strncmp(name, statement, length) && name[length] == '/' &&
           !strcmp(name + length + 1, op->name);
}

/* A random op without a seed draws by its name, which must come out the same. */
static bool draws_alike(const rn_export *e, size_t first, size_t last, const char *statement) {
    for (size_t id = first; id <= last; id++) {
        const rn_node *node = node_at(e, id);
        if (node->kind == RN_NODE_OP && node->call.op->flags & RN_DRAWS &&
            !is_made_up_for(node->name, statement, node->call.op))
            return false;
    }
    return true;
}

/* Updates and checks must stay in the graph's order. */
static bool has_effects(const rn_export *e, size_t first, size_t last) {
    for (size_t id = first; id <= last; id++) {
        const rn_call *call = &node_at(e, id)->call;
        if (call->op && (call->op->flags & RN_ACTS || call->op->params->flags & RN_UPDATED))
            return true;
    }
    return false;
}

/* Exporters name every axis and factor. Those read best as numbers, but a weight keeps its name. */
static bool is_incidental(const rn_export *e, const rn_value *constant) {
    if (!record_of(e, constant)->named_by_user)
        return true;
    const char *reader = rn_outline_of(e, constant)->reader->statement;
    size_t length = strlen(reader);
    return e->graph->is_imported &&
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
        return is_incidental(e, value);
    if (port->reads > 1 || record_of(e, value)->named_by_user ||
        !rn_same_request(unit->request, reader->request))
        return false;
    size_t last = unit->node->id, first = unit->of ? unit->of->first_node : last;
    return is_constant ||
           (unit->call && reader->depth < DEEPEST_INLINE && !has_effects(e, first, last) &&
            draws_alike(e, first, last, reader->statement));
}

static void place(const rn_export *e, rn_unit *unit) {
    const rn_value *wanted = NULL;
    for (int i = rn_unit_result_count(unit); i--;) {
        const rn_port_outline *port = rn_outline_of(e, rn_unit_result(unit, i));
        if (port->giver == unit && is_wanted(port))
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
static bool shows_only_results(const rn_export *e, const rn_unit *unit) {
    const rn_port *last = &unit->node->results[unit->node->result_count - 1];
    for (size_t id = node_at(e, unit->of->first_node)->results->id; id <= last->id; id++) {
        const rn_port_outline *port = &e->ports[id];
        if (port->giver != unit && (port->reads || port->needs_name))
            return false;
    }
    return true;
}

/* `whole` is NULL to give each result back to its own node. */
static void give_results(const rn_export *e, const rn_expansion *of, rn_unit *whole) {
    for (int i = 0; i < of->call.result_count; i++) {
        size_t id = rn_port_of(of->results[i])->node->id;
        if (id >= of->first_node)
            rn_outline_of(e, of->results[i])->giver = whole ? whole : &e->units[id];
    }
}

/* Makes the unit stand for the whole call that ends with it, if that loses nothing. */
static bool fold(const rn_export *e, rn_unit *unit) {
    const rn_expansion *of = e->graph->nodes.items[unit->node->id].ends;
    if (!of || !unit->call)
        return false;
    const rn_arg *each = rn_call_result_list(&of->call);
    if (each && of->call.result_count > each->tensor_count)
        return false;
    rn_unit whole = {.node = unit->node, .of = of, .call = &of->call, .request = of->request};
    give_results(e, of, &whole);
    place(e, &whole);
    bool folds =
        shows_only_results(e, &whole) &&
        (!whole.statement || draws_alike(e, of->first_node, unit->node->id, whole.statement));
    if (folds)
        *unit = whole;
    give_results(e, of, folds ? unit : NULL);
    return folds;
}

static void note_reads(const rn_export *e, const rn_unit *unit) {
    rn_values inputs;
    for (int run = 0; inputs_of(unit, run, &inputs); run++) {
        /* The xs of `gradients` must be the very values that the ys read. */
        bool by_name = unit->of && unit->call->op->params[run].flags & RN_RESULT_EACH;
        const rn_region *region = !unit->of && unit->node->regions && run
                                      ? &unit->node->regions[run - 1]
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
    mark_roots(e);
    rn_unsupported lacking = {0};
    for (size_t id = e->graph->nodes.count; id--;) {
        rn_unit *unit = &e->units[id];
        rn_port_outline *first = &e->ports[unit->node->results->id];
        /* A model whose only input is, say, the bytes of a WAV file starts after its decoding. */
        if (is_unsupported(unit) && first->is_front_end && first->reads && !e->graph->inputs.count)
            first->becomes_input = true;
        if (fold(e, unit))
            id = unit->of->first_node;
        else
            place(e, unit);
        if (!unit->statement)
            continue;
        note_reads(e, unit);
        rn_unsupported_note(&lacking, unit->node);
    }
    RN_TRY(rn_unsupported_finish(&lacking));
    return rn_export_list_weights(e);
}
