/* Pruning a graph to what the fetches need, and wiring in the feeds and the variables. */
#include "runtime/program.h"

#include <limits.h>

#include "graph/unsupported.h"

bool rn_input_next(rn_input_cursor *cursor) {
    const rn_call *call = cursor->call;
    for (; call && call->op->params[cursor->next_param].name; cursor->next_param++) {
        const rn_arg *arg = &call->args[cursor->next_param];
        if (cursor->next_tensor < arg->tensor_count) {
            cursor->param = &call->op->params[cursor->next_param];
            cursor->port = rn_port_of(arg->tensors[cursor->next_tensor++]);
            cursor->index = cursor->next_index++;
            return true;
        }
        cursor->next_tensor = 0;
    }
    return false;
}

static rn_input_cursor node_inputs(const rn_node *node) {
    return (rn_input_cursor){.call = node->kind == RN_NODE_OP ? &node->call : NULL};
}

rn_input_cursor rn_op_inputs(const rn_program_op *op) {
    return op->fed ? (rn_input_cursor){0} : node_inputs(op->node);
}

/* What is known of one port of the graph. Indices are kept plus one, so that zero means none. */
typedef struct port_notes {
    const rn_port *needed_for; /* a fetch that needs it, or NULL */
    int feed, value;
    int update; /* of a variable: the value that it last got */
} port_notes;

typedef struct pruning {
    const rn_snapshot *graph;
    rn_program *program;
    port_notes *ports;
    RN_LIST(rn_passage) results;
} pruning;

static int value_of(const pruning *p, const rn_port *port) { return p->ports[port->id].value - 1; }

static const rn_port *node_needed_for(const pruning *p, const rn_node *node) {
    for (int i = 0; i < node->result_count; i++) {
        const port_notes *notes = &p->ports[node->results[i].id];
        if (notes->needed_for && !notes->feed) return notes->needed_for;
    }
    return NULL;
}

static void mark_needed(pruning *p) {
    for (size_t i = p->graph->node_count; i-- > 0;) {
        const rn_node *node = p->graph->nodes[i];
        const rn_port *fetch = node_needed_for(p, node);
        if (!fetch) continue;
        if (node->kind == RN_NODE_VARIABLE && p->program->initializes)
            p->ports[rn_port_of(node->initial)->id].needed_for = fetch;
        for (rn_input_cursor in = node_inputs(node); rn_input_next(&in);)
            p->ports[in.port->id].needed_for = fetch;
    }
}

static rn_status check_ops_are_supported(const pruning *p) {
    rn_unsupported found = {0};
    for (size_t i = 0; i < p->graph->node_count; i++)
        if (node_needed_for(p, p->graph->nodes[i])) rn_unsupported_note(&found, p->graph->nodes[i]);
    return rn_unsupported_finish(&found);
}

static rn_status check_inputs_are_fed(const pruning *p) {
    rn_text missing = {0};
    for (size_t i = 0; i < p->graph->node_count && missing.length < RN_MESSAGE_SIZE; i++) {
        const rn_node *node = p->graph->nodes[i];
        const rn_port *fetch = node->kind == RN_NODE_INPUT ? node_needed_for(p, node) : NULL;
        if (!fetch) continue;
        const rn_value *input = &node->results[0].value;
        rn_text_printf(&missing, "%smissing feed for input '%s' (%s), which '%s' needs",
                       missing.length ? "; " : "", input->name,
                       rn_type_label(input->dtype, &input->shape, p->graph->dim_names).text,
                       fetch->value.name);
    }
    rn_status status = rn_text_status(&missing);
    if (!status && missing.length) status = rn_fail(RN_INVALID_ARGUMENT, "%s", missing.chars);
    rn_text_release(&missing);
    return status;
}

static rn_status add_slot(rn_program *program, rn_slot_role role, const rn_port *port) {
    program->uses_variables |= role == RN_SLOT_READ || role == RN_SLOT_WRITE;
    program->writes_variables |= role == RN_SLOT_WRITE;
    return RN_PUSH(program->slots, (rn_slot_info){role, port});
}

static rn_status add_result(pruning *p, int value, rn_slot_role role, const rn_port *port) {
    RN_TRY(RN_PUSH(p->results, (rn_passage){value, (int)p->program->slots.count, false}));
    return add_slot(p->program, role, port);
}

/* Adds an op and its results, which come from `slot` if it computes nothing. */
static rn_status add_op(pruning *p, rn_program_op op, int slot) {
    rn_program *program = p->program;
    const rn_node *leader = op.node->request->colocated;
    int followed = leader ? value_of(p, &leader->results[0]) : RN_NO_INDEX;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a port's value is in the list */
    op.colocated = followed == RN_NO_INDEX ? RN_NO_INDEX : program->values.items[followed].op;
    op.first_result = (int)program->values.count;
    for (int i = 0; i < (op.fed ? 1 : op.node->result_count); i++) {
        const rn_port *port = op.fed ? op.fed : &op.node->results[i];
        port_notes *notes = &p->ports[port->id];
        if (op.fed || !notes->feed) notes->value = (int)program->values.count + 1;
        RN_TRY(RN_PUSH(program->values, (rn_program_value){port, (int)program->ops.count, slot}));
    }
    return RN_PUSH(program->ops, op);
}

/* Updates of one variable are chained in the graph's order, so that none is lost. Every other read
 * sees the value from the start of the run. */
static rn_status add_computed(pruning *p, const rn_node *node) {
    if (node->kind == RN_NODE_OP && node->call.op->flags & RN_ACTS)
        return rn_fail(RN_UNSUPPORTED, "%s cannot be run", node->call.op->name);
    rn_program_op op = {.node = node};
    int input_count = 0, update_count = 0;
    for (rn_input_cursor in = node_inputs(node); rn_input_next(&in);) input_count++;
    int *inputs = RN_NEW(&p->program->arena, int, input_count);
    if (!inputs) return RN_OUT_OF_MEMORY;
    for (rn_input_cursor in = node_inputs(node); rn_input_next(&in);) {
        port_notes *notes = &p->ports[in.port->id];
        inputs[in.index] = notes->value - 1;
        if (!(in.param->flags & RN_UPDATED) || p->program->initializes) continue;
        if (notes->update > (int)p->program->values.count)
            return rn_fail(RN_INVALID_ARGUMENT, "'%s' updates '%s' twice", node->name,
                           in.port->value.name);
        if (notes->update) inputs[in.index] = notes->update - 1;
        notes->update = (int)p->program->values.count + update_count++ + 1;
        if (!op.updates) op.updates = in.port->node;
    }
    op.inputs = inputs;
    return add_op(p, op, RN_NO_INDEX);
}

static rn_status add_node(pruning *p, const rn_node *node) {
    rn_program *program = p->program;
    for (int i = 0; i < node->result_count; i++) {
        const port_notes *notes = &p->ports[node->results[i].id];
        if (notes->feed && notes->needed_for)
            RN_TRY(add_op(p, (rn_program_op){node, .fed = &node->results[i]}, notes->feed - 1));
    }
    if (!node_needed_for(p, node)) return RN_OK;
    if (node->kind != RN_NODE_VARIABLE) return add_computed(p, node);
    if (program->initializes) {
        p->ports[node->results[0].id].value = value_of(p, rn_port_of(node->initial)) + 1;
        return RN_OK;
    }
    RN_TRY(add_op(p, (rn_program_op){.node = node}, (int)program->slots.count));
    return add_slot(program, RN_SLOT_READ, &node->results[0]);
}

static rn_status add_feed(pruning *p, const rn_port *port) {
    if (p->ports[port->id].feed)
        return rn_fail(RN_INVALID_ARGUMENT, "'%s' is fed twice", port->value.name);
    p->ports[port->id].feed = (int)p->program->slots.count + 1;
    return add_slot(p->program, RN_SLOT_FEED, port);
}

static rn_status prune(pruning *p, const rn_port *const *ports, size_t count) {
    rn_program *program = p->program;
    rn_slot_role role = program->initializes ? RN_SLOT_WRITE : RN_SLOT_FETCH;
    for (size_t i = 0; i < program->feed_count; i++) RN_TRY(add_feed(p, ports[i]));
    for (size_t i = program->feed_count; i < count; i++) {
        p->ports[ports[i]->id].needed_for = ports[i];
        RN_TRY(add_result(p, RN_NO_INDEX, role, ports[i]));
    }
    mark_needed(p);
    RN_TRY(check_ops_are_supported(p));
    RN_TRY(check_inputs_are_fed(p));
    for (size_t i = 0; i < p->graph->node_count; i++) RN_TRY(add_node(p, p->graph->nodes[i]));
    for (size_t i = 0; i < p->results.count; i++)
        p->results.items[i].value = value_of(p, ports[program->feed_count + i]);
    for (size_t i = 0; i < program->values.count; i++) {
        const rn_port *port = program->values.items[i].port;
        int update = p->ports[port->id].update;
        if (update) RN_TRY(add_result(p, update - 1, RN_SLOT_WRITE, port));
    }
    return rn_program_cut(program, p->results.items, p->results.count);
}

static rn_status create(const rn_snapshot *graph, const rn_program *blank,
                        const rn_port *const *ports, size_t count, rn_program **out) {
    if (count > INT_MAX / 4) return rn_fail(RN_LIMIT_EXCEEDED, "too many feeds and fetches");
    pruning p = {graph, rn_alloc(sizeof *blank),
                 .ports = rn_zalloc_array(graph->port_count, sizeof(port_notes))};
    if (p.program) *p.program = *blank;
    rn_status status = p.program && p.ports ? prune(&p, ports, count) : rn_out_of_memory();
    rn_free(p.ports);
    rn_free(p.results.items);
    if (status) rn_program_free(p.program);
    else *out = p.program;
    return status;
}

rn_status rn_program_create(const rn_snapshot *graph, const rn_port *const *ports,
                            size_t feed_count, size_t fetch_count, rn_program **out) {
    rn_program blank = {.feed_count = feed_count, .fetch_count = fetch_count};
    return create(graph, &blank, ports, feed_count + fetch_count, out);
}

rn_status rn_program_create_initializer(const rn_snapshot *graph, const rn_port *const *variables,
                                        size_t count, rn_program **out) {
    return create(graph, &(rn_program){.initializes = true}, variables, count, out);
}

void rn_program_free(rn_program *program) {
    if (!program) return;
    for (int i = 0; program->segments && i < program->segment_count; i++) {
        rn_free(program->segments[i].ops.items);
        rn_free(program->segments[i].imports.items);
        rn_free(program->segments[i].exports.items);
    }
    rn_free(program->ops.items);
    rn_free(program->values.items);
    rn_free(program->slots.items);
    rn_arena_release(&program->arena);
    rn_free(program);
}
