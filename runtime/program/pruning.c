/* Pruning, by a depth-first search from the fetches back to what they need, into branches and round
 * loops. */
#include "runtime/program/pruning.h"

#include "graph/assumptions.h"
#include "graph/unsupported.h"
#include "ops/slicing.h"
#include "ops/table.h"
#include "runtime/program/program.h"

/* ---- What is known before any run ---- */

/* Of one bool: RN_FED_FALSE, RN_FED_TRUE, or 0 if only a run can tell. */
static int known_flag(const rn_pruning *pruning, const rn_value *flag) {
    const rn_port_facts *facts = rn_facts_of(pruning, flag);
    if (!flag->data || facts->is_overridden)
        return rn_facts_of(pruning, &facts->origin->value)->fed_flag;
    return *(const uint8_t *)flag->data ? RN_FED_TRUE : RN_FED_FALSE;
}

const rn_region *rn_known_branch(const rn_pruning *pruning, const rn_node *cond) {
    int known = known_flag(pruning, rn_call_tensor(&cond->call, 0));
    return known ? &cond->regions[known == RN_FED_TRUE ? RN_THEN : RN_ELSE] : NULL;
}

bool rn_is_known_assert(const rn_pruning *pruning, const rn_node *node) {
    if (node->call.op != &rn_op_assert)
        return false;
    const rn_value *condition = rn_call_tensor(&node->call, 0);
    return !condition->shape.rank && known_flag(pruning, condition) == RN_FED_TRUE;
}

static bool reads_loop_variant(const rn_pruning *pruning, const rn_node *node, int first_input) {
    for (rn_input_cursor in = rn_node_inputs(node); node->region && rn_input_next(&in);)
        if (in.index >= first_input && !(in.param->flags & RN_SHAPE_ONLY) &&
            rn_facts_of(pruning, &in.port->value)->is_loop_variant)
            return true;
    return false;
}

/* The host has a counter, and would have to upload it for a GPU to gather there. A constant is left
 * to the kernel, as it would have to be copied to a slot in every run. */
static bool gathers_at_counter(const rn_pruning *pruning, const rn_call *call) {
    const rn_port *data = rn_source_of(pruning, rn_call_tensor(call, 0));
    const rn_port_facts *facts = rn_facts_of(pruning, &data->value);
    const rn_arg *batch_dims = &call->args[RN_GATHER_BATCH_DIMS];
    return facts->is_run_variant && !facts->is_loop_variant && !batch_dims->tensor_count &&
           !batch_dims->integer && rn_is_counter(pruning, rn_call_tensor(call, RN_GATHER_INDICES));
}

bool rn_is_dynamic_slice(const rn_pruning *pruning, const rn_node *node) {
    if (node->call.op == &rn_op_gather)
        return node->region && gathers_at_counter(pruning, &node->call);
    bool is_slice = node->call.op == &rn_op_slice || node->call.op == &rn_op_strided_slice;
    return is_slice && reads_loop_variant(pruning, node, 1);
}

/* An invariant that says more than is known of the initial value has to be checked by the run. */
static bool implies(const rn_shape *initial, const rn_shape *invariant) {
    if (invariant->rank != initial->rank)
        return invariant->rank == RN_UNKNOWN;
    for (int axis = 0; axis < invariant->rank; axis++)
        if (invariant->dims[axis] != RN_UNKNOWN && invariant->dims[axis] != initial->dims[axis])
            return false;
    return true;
}

bool rn_is_loop_invariant(const rn_pruning *pruning, const rn_node *loop, int variable) {
    const rn_region *body = &loop->regions[RN_BODY];
    const rn_value *parameter = body->parameters.items[variable];
    return rn_facts_of(pruning, body->results.items[variable])->origin == rn_port_of(parameter) &&
           implies(&loop->call.args[0].tensors[variable]->shape, &parameter->shape);
}

const rn_port *rn_source_of(const rn_pruning *pruning, const rn_value *value) {
    const rn_port *port = rn_facts_of(pruning, value)->origin;
    const rn_node *node = port->node;
    if (node->kind != RN_NODE_PARAMETER ||
        !rn_is_loop_invariant(pruning, node->region->owner, node->position))
        return port;
    return rn_source_of(pruning, rn_parameter_initial(node));
}

bool rn_is_counter(const rn_pruning *pruning, const rn_value *value) {
    const rn_node *node = rn_source_of(pruning, value)->node;
    if (node->kind != RN_NODE_PARAMETER || rn_parameter_initial(node)->shape.rank ||
        (value->dtype != RN_I32 && value->dtype != RN_I64))
        return false;
    const rn_region *body = &node->region->owner->regions[RN_BODY];
    const rn_call *next = &rn_source_of(pruning, body->results.items[node->position])->node->call;
    if (next->op != &rn_op_add && next->op != &rn_op_subtract)
        return false;
    const rn_port *step = rn_source_of(pruning, rn_call_tensor(next, 1));
    return &rn_source_of(pruning, rn_call_tensor(next, 0))->value ==
               body->parameters.items[node->position] &&
           step->node->kind == RN_NODE_CONSTANT && !step->value.shape.rank;
}

static bool is_run_variant(const rn_pruning *pruning, const rn_node *node) {
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        if (!(in.param->flags & RN_SHAPE_ONLY) &&
            rn_facts_of(pruning, &in.port->value)->is_run_variant)
            return true;
    return node->kind == RN_NODE_OP ? node->call.op->flags & (RN_DRAWS | RN_ACTS)
                                    : node->kind != RN_NODE_CONSTANT;
}

static const rn_port *origin_of(const rn_pruning *pruning, const rn_port *port) {
    const rn_call *call = &port->node->call;
    bool passes_on =
        call->op == &rn_op_identity || call->op == &rn_op_with_dependencies ||
        (call->op == &rn_op_while_loop && rn_is_loop_invariant(pruning, port->node, port->index));
    if (!passes_on || rn_facts_of(pruning, &port->value)->feed)
        return port;
    return rn_facts_of(pruning, call->args[0].tensors[port->index])->origin;
}

static void trace_origins(const rn_pruning *pruning) {
    bool any_overridden = false;
    for (size_t i = 0; i < pruning->nodes.count; i++) {
        const rn_node *node = pruning->nodes.items[i];
        /* A parameter comes before the loop that says what it starts as. */
        bool is_overridden = node->kind == RN_NODE_PARAMETER && any_overridden;
        bool is_loop_variant = node->kind == RN_NODE_PARAMETER ||
                               reads_loop_variant(pruning, node, 0) ||
                               (node->region && node->call.op->flags & RN_DRAWS);
        for (rn_input_cursor in = rn_node_inputs(node); any_overridden && rn_input_next(&in);)
            is_overridden |= rn_facts_of(pruning, &in.port->value)->is_overridden;
        bool varies = is_run_variant(pruning, node);
        for (const rn_port *port = node->results; port < node->results + node->result_count;
             port++) {
            rn_port_facts *facts = rn_facts_of(pruning, &port->value);
            facts->is_loop_variant = is_loop_variant;
            facts->is_run_variant = varies || facts->feed;
            facts->origin = origin_of(pruning, port);
            facts->is_overridden = is_overridden || (facts->feed && node->kind != RN_NODE_INPUT);
            any_overridden |= facts->is_overridden;
        }
    }
}

/* ---- Marking ---- */

typedef struct marking {
    const rn_pruning *pruning;
    const rn_port *fetch;
    const rn_node *reader; /* that is being followed, or NULL */
    const rn_port **stack; /* has room for every port of the cone */
    size_t count;
} marking;

static void mark(marking *m, const rn_value *value) {
    rn_port_facts *facts = rn_facts_of(m->pruning, value);
    facts->only_reader = facts->needed_for ? NULL : m->reader;
    if (facts->needed_for)
        return;
    facts->needed_for = m->fetch;
    if (!facts->feed)
        m->stack[m->count++] = rn_port_of(value);
}

/* A loop variable is needed just if the body's parameter for it is. */
static void mark_loop_variable(marking *m, const rn_node *loop, int variable) {
    const rn_region *body = &loop->regions[RN_BODY];
    mark(m, loop->regions[RN_TEST].results.items[0]);
    mark(m, loop->call.args[0].tensors[variable]);
    mark(m, body->parameters.items[variable]);
    mark(m, body->results.items[variable]);
}

static void mark_cond_result(marking *m, const rn_node *cond, int index) {
    const rn_region *known = rn_known_branch(m->pruning, cond);
    mark(m, rn_call_tensor(&cond->call, 0));
    for (const rn_region *branch = cond->regions; branch < cond->regions + 2; branch++)
        if (!known || branch == known)
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a cond has two regions */
            mark(m, branch->results.items[index]);
}

static void follow(marking *m, const rn_port *port) {
    const rn_node *node = m->reader = port->node;
    bool *is_followed = &rn_facts_of(m->pruning, &node->results->value)->is_followed;
    const rn_node *twin = rn_chosen_twin(m->pruning, node);
    if (twin && twin != node)
        mark(m, &twin->results[port->index].value);
    else if (node->kind == RN_NODE_PARAMETER)
        mark_loop_variable(m, node->region->owner, node->position);
    else if (node->call.op == &rn_op_while_loop)
        mark_loop_variable(m, node, port->index);
    else if (node->call.op == &rn_op_cond)
        mark_cond_result(m, node, port->index);
    else if (node->kind == RN_NODE_VARIABLE && m->pruning->initializes)
        mark(m, node->initial);
    else if (rn_is_known_assert(m->pruning, node))
        mark(m, rn_call_tensor(&node->call, 0));
    else if (!*is_followed)
        for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
            mark(m, &in.port->value);
    *is_followed = true;
}

const rn_port *rn_node_needed_for(const rn_pruning *pruning, const rn_node *node) {
    for (int i = 0; i < node->result_count; i++) {
        const rn_port_facts *facts = rn_facts_of(pruning, &node->results[i].value);
        if (facts->needed_for && !facts->feed)
            return facts->needed_for;
    }
    return NULL;
}

/* ---- What cannot be had ---- */

static rn_status check_ops_are_supported(const rn_pruning *pruning) {
    rn_unsupported found = {0};
    for (size_t i = 0; i < pruning->nodes.count; i++)
        if (rn_node_needed_for(pruning, pruning->nodes.items[i]))
            rn_unsupported_note(&found, pruning->nodes.items[i]);
    return rn_unsupported_finish(&found);
}

static rn_status check_inputs_are_fed(const rn_pruning *pruning) {
    rn_text missing = {0};
    for (size_t i = 0; i < pruning->nodes.count && missing.length < RN_MESSAGE_SIZE; i++) {
        const rn_node *node = pruning->nodes.items[i];
        const rn_port *fetch =
            node->kind == RN_NODE_INPUT ? rn_node_needed_for(pruning, node) : NULL;
        if (!fetch)
            continue;
        const rn_value *input = &node->results[0].value;
        rn_text_printf(&missing, "%smissing feed for input '%s' (%s), which '%s' needs",
                       missing.length ? "; " : "", input->name,
                       rn_type_label(input->dtype, &input->shape, pruning->graph->dim_names).text,
                       fetch->value.name);
    }
    rn_status status = rn_text_status(&missing);
    if (!status && missing.length)
        status = rn_fail(RN_INVALID_ARGUMENT, "%s", missing.chars);
    rn_text_release(&missing);
    return status;
}

static bool is_fed_value(const void *pruning, const rn_value *value) {
    return rn_facts_of(pruning, value)->feed;
}

static bool is_needed_variable(const void *pruning, const rn_node *variable) {
    return rn_node_needed_for(pruning, variable);
}

rn_status rn_pruning_mark(rn_pruning *pruning, const rn_port *const *fetches, size_t count) {
    size_t port_count = 0;
    for (size_t i = 0; i < pruning->nodes.count; i++)
        port_count += (size_t)pruning->nodes.items[i]->result_count;
    marking m = {.pruning = pruning, .stack = rn_zalloc_array(port_count, sizeof(rn_port *))};
    if (!m.stack)
        return rn_out_of_memory();
    rn_pruning_choose_twins(pruning);
    trace_origins(pruning);
    for (size_t i = 0; i < count; i++) {
        m.fetch = fetches[i];
        m.reader = NULL;
        mark(&m, &m.fetch->value);
        while (m.count)
            follow(&m, m.stack[--m.count]);
    }
    rn_free(m.stack);
    RN_TRY(check_ops_are_supported(pruning));
    if (pruning->feeds_inner_values)
        RN_TRY(
            rn_check_assumptions(pruning->graph, &(rn_replacements){.verb = "feed",
                                                                    .is_replaced = is_fed_value,
                                                                    .is_needed = is_needed_variable,
                                                                    .context = pruning}));
    return check_inputs_are_fed(pruning);
}
