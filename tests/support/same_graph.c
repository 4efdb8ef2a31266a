/* Checks that one graph is a faithful clone of another. */
#include "tests/support/same_graph.h"

#include <math.h>
#include <string.h>

#include "graph/names.h"
#include "tests/support/whole_clone.h"

static bool same_text(const char *a, const char *b) {
    return a && b ? a != b && !strcmp(a, b) : a == b;
}

static bool same_node(const rn_node *a, const rn_node *b) {
    return a && b ? a->graph != b->graph && a->id == b->id : a == b;
}

static bool same_values(rn_values a, rn_values b) {
    for (int i = 0; i < a.count && i < b.count; i++)
        if (a.items[i] == b.items[i] || rn_port_of(a.items[i])->id != rn_port_of(b.items[i])->id)
            return false;
    return a.count == b.count;
}

static void compare_calls(const rn_call *a, const rn_call *b) {
    require(a->op == b->op && a->dtype == b->dtype && a->result_count == b->result_count);
    for (int p = 0; a->op && a->op->params[p].name; p++) {
        const rn_arg *x = &a->args[p], *y = &b->args[p];
        require(same_values(rn_call_values(a, p), rn_call_values(b, p)));
        require(x->given == y->given && x->is_list == y->is_list && x->count == y->count);
        require(x->integer == y->integer);
        require(x->real == y->real || (isnan(x->real) && isnan(y->real)));
        require(same_text(x->string, y->string));
        for (int i = 0; x->ints && i < x->count; i++)
            require(x->ints != y->ints && x->ints[i] == y->ints[i]);
    }
}

static void compare_ports(const rn_port *a, const rn_port *b) {
    const rn_value *x = &a->value, *y = &b->value;
    require(x->dtype == y->dtype && rn_shape_equal(&x->shape, &y->shape));
    if (a->is_list != b->is_list || !x->data != !y->data || !x->symbols != !y->symbols)
        fail_test("'%s', made by %s, is not known as well as its copy", x->name, rn_value_op(x));
    if (a->node->kind == RN_NODE_CONSTANT)
        require(x->data == y->data && a->node->deferred == b->node->deferred);
    for (int axis = 0; axis < x->shape.rank; axis++)
        require(same_text(rn_value_dim_name(x, axis), rn_value_dim_name(y, axis)));
    const char *name = x->name, *copied = y->name;
    for (; name && copied; name = rn_graph_earlier_name(a->node->graph, name)) {
        assert_string_equal(name, copied);
        copied = rn_graph_earlier_name(b->node->graph, copied);
    }
    require(!name && !copied);
}

static void compare_requests(const rn_request *a, const rn_request *b) {
    require(same_text(a->text, b->text));
    require(same_node(a->colocated, b->colocated) && same_node(a->root, b->root));
}

static void compare_nodes(const rn_node *a, const rn_node *b) {
    require(a->kind == b->kind && a->result_count == b->result_count);
    require(same_text(a->name, b->name) && a->named_by_user == b->named_by_user);
    require(same_text(a->location, b->location) && a->position == b->position);
    require(a->is_optimizer_state == b->is_optimizer_state);
    require(same_node(a->gradient_seed, b->gradient_seed) && same_node(a->next, b->next));
    require(same_node(a->region ? a->region->owner : NULL, b->region ? b->region->owner : NULL));
    require(same_values((rn_values){&a->initial, a->initial != NULL},
                        (rn_values){&b->initial, b->initial != NULL}));
    compare_requests(a->request, b->request);
    compare_calls(&a->call, &b->call);
    for (int i = 0; i < a->result_count; i++)
        compare_ports(&a->results[i], &b->results[i]);
    for (int side = 0; a->regions && side < 2; side++) {
        require(same_node(a->regions[side].first, b->regions[side].first));
        require(same_values(a->regions[side].parameters, b->regions[side].parameters));
        require(same_values(a->regions[side].results, b->regions[side].results));
    }
}

static void compare_expansions(const rn_expansion *a, const rn_expansion *b) {
    require(!a == !b);
    if (!a)
        return;
    require(a->first_node == b->first_node && a->last_node == b->last_node);
    require(same_text(a->prefix, b->prefix));
    compare_requests(a->request, b->request);
    compare_calls(&a->call, &b->call);
    int count = a->call.result_count;
    require(same_values((rn_values){a->results, count}, (rn_values){b->results, count}));
}

void assert_same_graph(const rn_graph *graph, const rn_graph *copy) {
    assert_int_equal(graph->nodes.count, copy->nodes.count);
    for (size_t id = 0; id < graph->nodes.count; id++) {
        compare_nodes(graph->nodes.items[id].node, copy->nodes.items[id].node);
        compare_expansions(graph->nodes.items[id].ends, copy->nodes.items[id].ends);
    }
    for (rn_graph_list list = RN_INPUTS; list <= RN_VARIABLES; list++) {
        assert_int_equal(rn_graph_count(graph, list), rn_graph_count(copy, list));
        for (size_t i = 0; i < rn_graph_count(graph, list); i++)
            assert_string_equal(rn_graph_at(graph, list, i)->name,
                                rn_graph_at(copy, list, i)->name);
    }
}

rn_status checked_clone(const rn_graph *graph, rn_graph **out) {
    RN_TRY(clone_graph(graph, out));
    assert_same_graph(graph, *out);
    return RN_OK;
}
