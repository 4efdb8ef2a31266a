/* Pruning: dead-code elimination into a clone, in three linear passes.
 *
 * The first goes forward, and finds what the new inputs and variables affect. The second goes
 * backward from the roots, and finds what is live. The third clones that.
 *
 * An expansion, such as a call of `adam`, lives or dies as a whole if only its results are used.
 * One that is affected is called again, since it may now need other nodes: after a cut, a gradient
 * stops at the new input. */
#include "graph/prune.h"

#include "graph/clone.h"
#include "graph/unsupported.h"
#include "ops/table.h"

typedef struct port_state {
    bool becomes_input, becomes_variable;
    bool is_root, is_read;
    bool is_blocked;   /* it needs an op that runnel cannot run */
    bool is_front_end; /* it needs such an op that itself reads nothing */
    const rn_expansion *result_of;
} port_state;

typedef struct node_state {
    bool is_affected; /* it is, or it depends on, a new input or variable */
    bool is_copied;
    bool is_expanded_again; /* said of the last node of an expansion */
} node_state;

typedef struct pruner {
    const rn_graph *graph;
    const rn_prune_options *options;
    port_state *ports;
    node_state *nodes;
} pruner;

static port_state *state_of(const pruner *p, const rn_value *value) {
    return &p->ports[rn_port_of(value)->id];
}

static bool *affected_flag(const pruner *p, const rn_value *value) {
    return &p->nodes[rn_port_of(value)->node->id].is_affected;
}

static bool is_stand_in(const rn_node *node) {
    return node->call.op == &rn_op_unsupported;
}

static size_t output_count(const pruner *p) {
    int given = p->options->outputs.count;
    return given ? (size_t)given : rn_graph_count(p->graph, RN_OUTPUTS);
}

static const rn_value *output_at(const pruner *p, size_t index) {
    rn_values given = p->options->outputs;
    return given.count ? given.items[index] : rn_graph_at(p->graph, RN_OUTPUTS, index);
}

/* ---- Forward: what is affected, and what cannot be computed ---- */

static void propagate(const pruner *p, const rn_node *node) {
    bool is_affected = false, is_blocked = is_stand_in(node), is_front_end = false, reads = false;
    rn_values inputs;
    for (int group = 0; rn_node_needs(node, group, &inputs); group++) {
        for (int i = 0; i < inputs.count; i++) {
            is_affected |= *affected_flag(p, inputs.items[i]);
            is_blocked |= state_of(p, inputs.items[i])->is_blocked;
            is_front_end |= state_of(p, inputs.items[i])->is_front_end;
            reads = true;
        }
    }
    if (node->kind == RN_NODE_PARAMETER && node->region->owner)
        is_affected = *affected_flag(p, rn_parameter_initial(node));
    for (int i = 0; i < node->result_count; i++) {
        port_state *port = state_of(p, &node->results[i].value);
        port->is_blocked = is_blocked && !port->becomes_input;
        port->is_front_end = port->is_blocked && (is_front_end || !reads);
        is_affected |= port->becomes_input || port->becomes_variable;
    }
    p->nodes[node->id].is_affected = is_affected;
}

static bool is_made_by(const rn_expansion *expansion, const rn_value *value) {
    return rn_port_of(value)->node->id >= expansion->first_node;
}

/* An argument can decide what an op expands to although no node reads it, as `training=false` does
 * for dropout. So an expansion is affected by its arguments, and then so are its results. */
static void propagate_through(const pruner *p, const rn_expansion *expansion) {
    const rn_call *call = &expansion->call;
    bool is_affected = false;
    for (int param = 0; call->op->params[param].name; param++)
        for (int i = 0; i < call->args[param].tensor_count; i++)
            is_affected |= *affected_flag(p, call->args[param].tensors[i]);
    for (int i = 0; i < call->result_count; i++)
        is_affected |= *affected_flag(p, expansion->results[i]);
    for (int i = 0; i < call->result_count; i++)
        if (is_made_by(expansion, expansion->results[i]))
            *affected_flag(p, expansion->results[i]) = is_affected;
    p->nodes[expansion->last_node].is_affected |= is_affected;
}

/* ---- The roots ---- */

/* An imported constant that something reads is kept only for its readers. */
static bool keeps_name(const pruner *p, const rn_port_record *record) {
    const rn_node *node = record->port->node;
    if (node->kind == RN_NODE_INPUT)
        return true;
    if (!record->named_by_user || node->region || node->is_optimizer_state)
        return false;
    if (node->kind == RN_NODE_CONSTANT && p->graph->nodes.items[node->id].is_imported)
        return !record->read;
    return !p->ports[record->port->id].is_blocked;
}

static void mark_roots(const pruner *p) {
    for (size_t id = 0; id < p->graph->ports.count; id++) {
        port_state *port = &p->ports[id];
        port->is_root = port->becomes_input || port->becomes_variable ||
                        (p->options->keeps_names && keeps_name(p, &p->graph->ports.items[id]));
    }
    for (size_t i = 0, count = output_count(p); i < count; i++)
        state_of(p, output_at(p, i))->is_root = true;
}

/* ---- Backward: what is live ---- */

static bool must_be_computed(const port_state *port) {
    return (port->is_root || port->is_read) && !port->becomes_input && !port->becomes_variable;
}

static void mark_read(const pruner *p, rn_values values) {
    for (int i = 0; i < values.count; i++)
        state_of(p, values.items[i])->is_read = true;
}

/* Whether the only values of an expansion that are used outside it are its results. */
static bool is_opaque(const pruner *p, const rn_expansion *expansion) {
    for (int i = 0; i < expansion->call.result_count; i++)
        state_of(p, expansion->results[i])->result_of = expansion;
    for (size_t id = expansion->first_node; id <= expansion->last_node; id++) {
        const rn_node *node = p->graph->nodes.items[id].node;
        for (int i = 0; i < node->result_count; i++) {
            const port_state *port = state_of(p, &node->results[i].value);
            bool is_used = port->is_root || port->is_read;
            if (port->becomes_variable || (is_used && port->result_of != expansion))
                return false;
        }
    }
    return true;
}

/* A result that the expansion itself reads is live, and so keeps its name. */
static void mark_inner_reads(const pruner *p, const rn_expansion *expansion, const rn_node *node) {
    rn_values inputs;
    for (int group = 0; rn_node_needs(node, group, &inputs); group++)
        for (int i = 0; i < inputs.count; i++)
            state_of(p, inputs.items[i])->is_read |= is_made_by(expansion, inputs.items[i]);
}

/* Whatever its nodes read from outside is an argument, or something that an argument needs. */
static void mark_expansion(const pruner *p, const rn_expansion *expansion) {
    const rn_call *call = &expansion->call;
    bool is_live = false;
    for (int i = 0; i < call->result_count; i++)
        if (is_made_by(expansion, expansion->results[i]))
            is_live |= must_be_computed(state_of(p, expansion->results[i]));
    if (!is_live)
        return;
    for (int param = 0; call->op->params[param].name; param++)
        mark_read(p, rn_call_values(call, param));
    node_state *last = &p->nodes[expansion->last_node];
    last->is_expanded_again = last->is_affected;
    for (size_t id = expansion->first_node; id <= expansion->last_node; id++) {
        p->nodes[id].is_copied = !last->is_affected;
        mark_inner_reads(p, expansion, p->graph->nodes.items[id].node);
    }
}

static void mark_node(const pruner *p, const rn_node *node) {
    port_state *first = state_of(p, &node->results->value);
    if (is_stand_in(node) && first->is_front_end && first->is_read && !p->graph->inputs.count)
        first->becomes_input = true;
    bool is_live = false;
    for (int i = 0; i < node->result_count; i++)
        is_live |= must_be_computed(first + i);
    if (!is_live)
        return;
    p->nodes[node->id].is_copied = true;
    rn_values inputs;
    for (int group = 0; rn_node_needs(node, group, &inputs); group++)
        mark_read(p, inputs);
    for (int side = 0; node->regions && side < 2; side++)
        mark_read(p, node->regions[side].parameters);
}

static rn_status mark_live(const pruner *p) {
    rn_unsupported lacking = {0};
    for (size_t id = p->graph->nodes.count; id--;) {
        const rn_node_record *record = &p->graph->nodes.items[id];
        if (record->ends && record->node->kind == RN_NODE_OP && is_opaque(p, record->ends)) {
            mark_expansion(p, record->ends);
            id = record->ends->first_node;
            continue;
        }
        mark_node(p, record->node);
        if (p->nodes[id].is_copied)
            rn_unsupported_note(&lacking, record->node);
    }
    return rn_unsupported_finish(&lacking);
}

/* ---- The copy ---- */

/* A dead result of a live op is still computed, but users no longer see its name. */
static bool loses_name(const pruner *p, const rn_value *value) {
    const port_state *port = state_of(p, value);
    return rn_port_of(value)->node->kind == RN_NODE_OP && !port->is_root && !port->is_read &&
           rn_port_record_of(p->graph, value)->named_by_user;
}

static rn_status clone_live_node(const pruner *p, rn_cloner *c, const rn_node_record *record) {
    const rn_node *node = record->node;
    for (int i = 0; i < node->result_count; i++) {
        const rn_value *value = &node->results[i].value;
        if (state_of(p, value)->becomes_input)
            RN_TRY(rn_clone_as_input(c, value));
        else if (state_of(p, value)->becomes_variable)
            RN_TRY(rn_clone_as_variable(c, value));
        else if (loses_name(p, value))
            RN_TRY(rn_cloner_drop_names(c, value));
    }
    if (p->nodes[node->id].is_expanded_again)
        return rn_clone_expansion(c, record->ends);
    return p->nodes[node->id].is_copied ? rn_clone_node(c, node) : RN_OK;
}

static rn_status prune_into(rn_cloner *c, void *context) {
    pruner *p = context;
    const rn_graph *graph = p->graph;
    p->ports = RN_NEW(&c->arena, port_state, graph->ports.count);
    p->nodes = RN_NEW(&c->arena, node_state, graph->nodes.count);
    if (!p->ports || !p->nodes)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < p->options->inputs.count; i++)
        state_of(p, p->options->inputs.items[i])->becomes_input = true;
    for (int i = 0; i < p->options->variables.count; i++)
        state_of(p, p->options->variables.items[i])->becomes_variable = true;
    for (size_t id = 0; id < graph->nodes.count; id++) {
        propagate(p, graph->nodes.items[id].node);
        if (graph->nodes.items[id].ends)
            propagate_through(p, graph->nodes.items[id].ends);
    }
    mark_roots(p);
    RN_TRY(mark_live(p));
    for (size_t id = 0; id < graph->nodes.count; id++)
        RN_TRY(clone_live_node(p, c, &graph->nodes.items[id]));
    for (size_t i = 0, count = output_count(p); i < count; i++)
        RN_TRY(rn_graph_add_output(c->target, rn_cloner_find(c, output_at(p, i))));
    return RN_OK;
}

rn_status rn_graph_prune(const rn_graph *graph, const rn_prune_options *options, rn_graph **out) {
    return rn_graph_clone_with(graph, prune_into, &(pruner){.graph = graph, .options = options},
                               out);
}
