/* ONNX's If, Loop and Scan, whose bodies are subgraphs. The rest of Scan is in control.rnl. */
#include "graph/control.h"

#include "formats/counted_loop.h"
#include "formats/onnx/expansion.h"

/* ---- If ---- */

static rn_status build_branch(rn_onnx_call *n, const char *attribute, const rn_value **out) {
    return rn_onnx_import_subgraph(n->node, attribute, (rn_values){0}, n->node->output_count, out);
}

static rn_status build_then(rn_graph *graph, void *n, const rn_value *const *variables,
                            const rn_value **out) {
    (void)graph;
    (void)variables;
    return build_branch(n, "then_branch", out);
}

static rn_status build_else(rn_graph *graph, void *n, const rn_value *const *variables,
                            const rn_value **out) {
    (void)graph;
    (void)variables;
    return build_branch(n, "else_branch", out);
}

/* Exporters branch on shapes, and the branch that is not taken may be invalid for those shapes. So
 * if the condition is known at load, only the branch that is taken is imported. */
static rn_term branch(rn_onnx_call *n) {
    const rn_value *condition = rn_onnx_tensor_argument(n, "condition");
    int count = n->node->output_count;
    const rn_value **results = rn_new_values(n->b, count);
    if (!results || !condition)
        return RN_NONE;
    const rn_node *producer = rn_port_of(condition)->node;
    rn_graph *graph = rn_graph_of(n->b);
    if (rn_is_known_number(condition) &&
        (producer->kind == RN_NODE_OP || !producer->named_by_user)) {
        rn_graph_assume_contents(graph, condition, "chosen the branch of an If");
        n->b->status =
            build_branch(n, rn_is_number(condition, 0) ? "else_branch" : "then_branch", results);
    } else if (count) {
        rn_graph_add_cond(graph, condition, build_then, build_else, n, count, results);
    }
    return RN_VALS(results, count);
}

/* ---- Loop and Scan ---- */

/* A loop whose step is the node's body. */
typedef struct body_loop {
    rn_counted_loop loop;
    rn_onnx_call *n;
    rn_values sequences; /* only for a Scan */
} body_loop;

/* A Loop's body takes the counter and the state. A Scan's takes the state and a slice of each
 * sequence. Both give the next state, and then the rows. */
static rn_values import_body(const void *context, const rn_value *t, rn_values state) {
    const body_loop *body = context;
    rn_builder *b = body->n->b;
    int output_count = state.count + body->loop.row_count, input_count = 0;
    const rn_value **inputs = rn_new_values(b, 1 + state.count + body->sequences.count);
    const rn_value **outputs = rn_new_values(b, output_count);
    if (!inputs || !outputs)
        return (rn_values){0};
    if (!body->sequences.count)
        inputs[input_count++] = t;
    for (int i = 0; i < state.count; i++)
        inputs[input_count++] = state.items[i];
    for (int i = 0; i < body->sequences.count; i++)
        inputs[input_count++] = RN_BINARY(b, gather, body->sequences.items[i], t);
    b->status = rn_onnx_import_subgraph(body->n->node, "body", (rn_values){inputs, input_count},
                                        output_count, outputs);
    return (rn_values){outputs, output_count};
}

/* If a loop takes no steps, only the body's declaration can give the shape of a row of unknown
 * rank. The declaration is used only then, because exporters often get it wrong. */
static rn_term shaped_rows(rn_onnx_call *n, const rn_value *rows, rn_message declaration) {
    rn_type type;
    if (n->b->status || rows->shape.rank != RN_UNKNOWN ||
        rn_onnx_declared_type(declaration, NULL, &type) || type.shape.rank <= 0)
        return RN_VAL(rows);
    return rn_eval_def(&n->scope, "shaped_if_empty", RN_TERMS(RN_VAL(rows), RN_DIMS(&type.shape)));
}

/* Gives the last state, less its first `hidden` values, and the stacked rows. A node may leave out
 * its last outputs, but the body still gives all of the state. */
static rn_term build_body_loop(body_loop body, int hidden) {
    rn_onnx_call *n = body.n;
    rn_onnx_model *model = n->node->scope->model;
    body.loop.row_count = RN_MAX(n->node->output_count + hidden - body.loop.state.count, 0);
    body.loop.step = import_body;
    body.loop.context = &body;
    rn_values results = rn_counted_loop_build(model->graph, &body.loop);
    rn_term *outputs = rn_eval_new_terms(&n->scope, (size_t)results.count);
    if (!outputs)
        return RN_NONE;
    rn_message graph =
        rn_message_body(rn_onnx_find_attribute(n->node, "body").proto, ATTRIBUTE_GRAPH);
    rn_field declared;
    for (int i = 0; i < results.count && rn_message_seek(&graph, GRAPH_OUTPUT, &declared); i++)
        outputs[i] = i < body.loop.state.count ? RN_VAL(results.items[i])
                                               : shaped_rows(n, results.items[i], declared.body);
    if (!n->b->status)
        n->b->status = rn_proto_status(&model->file);
    return RN_ITEMS(outputs + hidden, results.count - hidden);
}

/* The condition is the first value of the state. As in ONNX Runtime, the body can end even a loop
 * that was given none. */
static rn_term loop(rn_onnx_call *n) {
    body_loop body = {.loop.is_open = true, .n = n};
    body.loop.state =
        rn_eval_tensors(&n->scope, rn_eval(&n->scope, "join([default(condition, true)], inputs)"));
    body.loop.count = rn_onnx_tensor_argument(n, "trips");
    return build_body_loop(body, 1);
}

/* scan_body(state, sequences), of which there is at least one. */
rn_term rn_onnx_scan_body(const rn_builtin_call *c) {
    body_loop body = {.n = c->scope->node};
    body.loop.state = rn_eval_tensors(c->scope, c->args[0].term);
    body.sequences = rn_eval_tensors(c->scope, c->args[1].term);
    body.loop.count =
        rn_eval_tensor(c->scope, rn_eval_def(c->scope, "step_count", &c->args[1].term, 1));
    return build_body_loop(body, 0);
}

const rn_onnx_op rn_onnx_control_ops[] = {
    {.signature = "If(condition)", .build = branch},
    {.signature = "Loop(trips=none, condition=none, inputs=none)", .build = loop},
    {.signature = "Scan(lengths=none, inputs=none, num_scan_inputs=none, directions=none)",
     .formula = "scan_each_example(lengths, inputs, num_scan_inputs, directions)",
     .before = 9},
    {.signature = "Scan"},
    {0}};
