/* Building a program: listing in topological order the ops that the fetches need, and giving slots
 * to the feeds, the fetches and the variables. */
#include "runtime/program/program.h"

#include <limits.h>

#include "runtime/program/assembly.h"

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

rn_input_cursor rn_node_inputs(const rn_node *node) {
    return (rn_input_cursor){.call = node->kind == RN_NODE_OP ? &node->call : NULL};
}

rn_input_cursor rn_op_inputs(const rn_program_op *op) {
    return op->fed || op->node->regions ? (rn_input_cursor){0} : rn_node_inputs(op->node);
}

static rn_status add_slot(rn_program *program, rn_slot_role role, const rn_port *port) {
    program->uses_variables |= role == RN_SLOT_READ || role == RN_SLOT_WRITE;
    program->writes_variables |= role == RN_SLOT_WRITE;
    return RN_PUSH(program->slots, (rn_slot_info){.role = role, .port = port});
}

static rn_status add_result(rn_assembly *a, int value, rn_slot_role role, const rn_port *port) {
    RN_TRY(RN_PUSH(a->results, (rn_segment_value){value, (int)a->program->slots.count, false}));
    return add_slot(a->program, role, port);
}

rn_status rn_assemble_value(rn_assembly *a, const rn_port *port, int slot) {
    rn_program *program = a->program;
    rn_port_facts *facts = rn_facts_of(&a->pruning, &port->value);
    if (!facts->feed || slot == facts->feed - 1)
        facts->value = (int)program->values.count + 1;
    return RN_PUSH(program->values, (rn_program_value){port, (int)program->ops.count, slot});
}

rn_status rn_assemble_op(rn_assembly *a, rn_program_op op) {
    rn_program *program = a->program;
    const rn_program_value *values = program->values.items;
    int index = (int)program->ops.count;
    const rn_node *leader = op.node->request->colocated;
    int followed = leader ? rn_value_index(a, &leader->results->value) : RN_NO_INDEX;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a port's value is in the list */
    op.colocated = followed == RN_NO_INDEX ? RN_NO_INDEX : values[followed].op;
    if (op.action)
        op.action->op = index;
    op.first_result = (int)program->values.count;
    while (op.first_result && values[op.first_result - 1].op == index)
        op.first_result--;
    op.root = followed == RN_NO_INDEX ? index : program->ops.items[op.colocated].root;
    if (op.root != index) {
        op.next_follower = program->ops.items[op.root].next_follower;
        program->ops.items[op.root].next_follower = index;
    }
    return RN_PUSH(program->ops, op);
}

/* Updates of one variable are chained in the graph's order, so that none is lost. Every other read
 * sees the value from the start of the run. */
rn_status rn_assemble_computed(rn_assembly *a, const rn_node *node) {
    rn_program *program = a->program;
    rn_program_op op = {.node = node};
    int input_count = 0, update_count = 0;
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        input_count++;
    int *inputs = RN_NEW(&program->arena, int, input_count);
    if (!inputs)
        return RN_OUT_OF_MEMORY;
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);) {
        rn_port_facts *facts = rn_facts_of(&a->pruning, &in.port->value);
        inputs[in.index] = facts->value - 1;
        if (!(in.param->flags & RN_UPDATED) || program->initializes)
            continue;
        if (facts->update > (int)program->values.count)
            return rn_fail(RN_INVALID_ARGUMENT, "'%s' updates '%s' twice", node->name,
                           in.port->value.name);
        if (facts->update)
            inputs[in.index] = facts->update - 1;
        facts->update = (int)program->values.count + update_count++ + 1;
        if (!op.updates)
            op.updates = in.port->node;
    }
    op.inputs = inputs;
    program->draws_in_regions |= node->region && node->call.op->flags & RN_DRAWS;
    for (int i = 0; i < node->result_count; i++)
        RN_TRY(rn_assemble_value(a, &node->results[i], RN_NO_INDEX));
    return rn_assemble_op(a, op);
}

rn_status rn_assemble_extra_op(rn_assembly *a, const rn_node *node, const rn_op_def *def,
                               const int *inputs) {
    rn_arena *arena = &a->program->arena;
    int count = rn_op_param_count(def);
    const rn_value *result = &node->results->value;
    const rn_value **tensor = rn_arena_copy(arena, &result, 1, sizeof(rn_value *));
    rn_node *copy = rn_arena_copy(arena, node, 1, sizeof *node);
    rn_arg *args = RN_NEW(arena, rn_arg, count);
    inputs = rn_arena_copy(arena, inputs, (size_t)count, sizeof *inputs);
    if (!tensor || !copy || !args || !inputs)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        args[i] = (rn_arg){.given = true, .tensor_count = 1, .tensors = tensor};
    copy->call.op = def;
    copy->call.args = args;
    RN_TRY(rn_assemble_value(a, node->results, RN_NO_INDEX));
    return rn_assemble_op(a, (rn_program_op){.node = copy, .inputs = inputs});
}

rn_status rn_assemble_node(rn_assembly *a, const rn_node *node) {
    rn_program *program = a->program;
    bool *is_assembled = &rn_facts_of(&a->pruning, &node->results->value)->is_assembled;
    if (*is_assembled)
        return RN_OK;
    *is_assembled = true;
    for (const rn_port *port = node->results; port < node->results + node->result_count; port++) {
        const rn_port_facts *facts = rn_facts_of(&a->pruning, &port->value);
        if (!facts->feed || !facts->needed_for)
            continue;
        RN_TRY(rn_assemble_value(a, port, facts->feed - 1));
        RN_TRY(rn_assemble_op(a, (rn_program_op){.node = node, .fed = port}));
    }
    if (!rn_node_needed_for(&a->pruning, node))
        return RN_OK;
    const rn_node *twin = rn_chosen_twin(&a->pruning, node);
    if (twin)
        return rn_assemble_twin(a, node, twin);
    if (rn_facts_of(&a->pruning, &node->results->value)->hoisted)
        return rn_assemble_hoisted_row(a, node);
    if (node->kind == RN_NODE_OP && node->call.op->flags & RN_ACTS)
        return rn_assemble_actions(a, node);
    if (rn_is_counter_node(a, node))
        return rn_assemble_actions(a, node);
    if (rn_is_dynamic_slice(&a->pruning, node))
        return rn_assemble_dynamic_slice(a, node);
    if (node->kind != RN_NODE_VARIABLE)
        return rn_assemble_computed(a, node);
    if (program->initializes) {
        rn_assemble_alias(a, &node->results->value, node->initial);
        return RN_OK;
    }
    RN_TRY(rn_assemble_value(a, node->results, (int)program->slots.count));
    RN_TRY(rn_assemble_op(a, (rn_program_op){.node = node}));
    return add_slot(program, RN_SLOT_READ, node->results);
}

static rn_status check_reachable(const rn_port *port, const char *verb) {
    const rn_region *region = port->node->region;
    if (port->is_list && !region)
        return rn_fail(RN_INVALID_ARGUMENT,
                       "cannot %s '%s': it is a tensor list, which lasts for one run; "
                       "tensor_list_from_tensor and tensor_list_stack convert to and from a tensor",
                       verb, port->value.name);
    if (!region)
        return RN_OK;
    if (!region->owner)
        return rn_fail(RN_INVALID_ARGUMENT, "cannot %s '%s': it is inside a branch or a loop", verb,
                       port->value.name);
    return rn_fail(
        RN_INVALID_ARGUMENT,
        "cannot %s '%s': it is inside the %s '%s', and only its results are seen outside", verb,
        port->value.name, rn_node_op_name(region->owner), region->owner->name);
}

static rn_status add_feed(rn_assembly *a, const rn_port *port) {
    RN_TRY(check_reachable(port, "feed"));
    rn_port_facts *facts = rn_facts_of(&a->pruning, &port->value);
    if (facts->feed)
        return rn_fail(RN_INVALID_ARGUMENT, "'%s' is fed twice", port->value.name);
    size_t index = a->program->slots.count;
    facts->feed = (int)index + 1;
    if (index < RN_FEEDS_WITH_FLAGS)
        facts->fed_flag = a->program->flags >> 2 * index & 3;
    return add_slot(a->program, RN_SLOT_FEED, port);
}

static rn_status assemble(rn_assembly *a, const rn_port *const *ports, size_t count) {
    rn_program *program = a->program;
    const rn_port *const *fetches = ports + program->feed_count;
    size_t fetch_count = count - program->feed_count;
    rn_slot_role role = program->initializes ? RN_SLOT_WRITE : RN_SLOT_FETCH;
    for (size_t i = 0; i < program->feed_count; i++)
        a->pruning.feeds_inner_values |=
            ports[i]->node->kind == RN_NODE_OP || ports[i]->node->kind == RN_NODE_CONSTANT;
    RN_TRY(rn_pruning_open(&a->pruning, ports, count));
    for (size_t i = 0; i < program->feed_count; i++)
        RN_TRY(add_feed(a, ports[i]));
    for (size_t i = 0; i < fetch_count; i++) {
        RN_TRY(check_reachable(fetches[i], "fetch"));
        RN_TRY(add_result(a, RN_NO_INDEX, role, fetches[i]));
    }
    RN_TRY(rn_pruning_mark(&a->pruning, fetches, fetch_count));
    for (size_t i = 0; i < a->pruning.nodes.count; i++)
        if (!a->pruning.nodes.items[i]->region)
            RN_TRY(rn_assemble_node(a, a->pruning.nodes.items[i]));
    for (size_t i = 0; i < fetch_count; i++)
        a->results.items[i].value = rn_value_index(a, &fetches[i]->value);
    for (size_t i = 0; i < program->values.count; i++) {
        const rn_port *port = program->values.items[i].port;
        int update = rn_facts_of(&a->pruning, &port->value)->update;
        if (!update)
            continue;
        RN_TRY(add_result(a, update - 1, RN_SLOT_WRITE, port));
        rn_program_note_partial_update(program, a->results.items[a->results.count - 1]);
    }
    return rn_program_partition(program, a->results.items, a->results.count);
}

static rn_status create(const rn_snapshot *graph, const rn_program *blank,
                        const rn_port *const *ports, size_t count, rn_program **out) {
    if (count > INT_MAX / 4)
        return rn_fail(RN_LIMIT_EXCEEDED, "too many feeds and fetches");
    rn_assembly a = {.pruning = {.graph = graph, .initializes = blank->initializes},
                     .program = rn_alloc(sizeof *blank)};
    if (a.program)
        *a.program = *blank;
    rn_status status = a.program ? assemble(&a, ports, count) : rn_out_of_memory();
    rn_pruning_release(&a.pruning);
    rn_free(a.results.items);
    if (status)
        rn_program_free(a.program);
    else
        *out = a.program;
    return status;
}

rn_status rn_program_create(const rn_snapshot *graph, const rn_port *const *ports,
                            size_t feed_count, size_t fetch_count, rn_fed_flags flags,
                            rn_program **out) {
    rn_program blank = {.feed_count = feed_count, .fetch_count = fetch_count, .flags = flags};
    return create(graph, &blank, ports, feed_count + fetch_count, out);
}

rn_status rn_program_create_initializer(const rn_snapshot *graph, const rn_port *const *variables,
                                        size_t count, rn_program **out) {
    return create(graph, &(rn_program){.initializes = true}, variables, count, out);
}

rn_status rn_program_recut(const rn_snapshot *graph, const rn_program *original,
                           const bool *changed_ops, rn_program **out) {
    size_t count = original->feed_count + original->fetch_count;
    rn_program blank = {.feed_count = original->feed_count,
                        .fetch_count = original->fetch_count,
                        .flags = original->flags,
                        .changed_ops = changed_ops};
    const rn_port **ports = rn_zalloc_array(count, sizeof(rn_port *));
    if (!ports)
        return rn_out_of_memory();
    for (size_t i = 0; i < count; i++)
        ports[i] = original->slots.items[i].port;
    rn_status status = create(graph, &blank, ports, count, out);
    rn_free(ports);
    return status;
}

void rn_program_free(rn_program *program) {
    if (!program)
        return;
    for (int i = 0; program->segments && i < program->segment_count; i++) {
        rn_free(program->segments[i].ops.items);
        rn_free(program->segments[i].inputs.items);
        rn_free(program->segments[i].outputs.items);
        rn_free(program->segments[i].last_uses.items);
    }
    rn_free(program->ops.items);
    rn_free(program->values.items);
    rn_free(program->slots.items);
    rn_arena_release(&program->arena);
    rn_free(program);
}
