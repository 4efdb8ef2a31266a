/* ONNX's Loop, Scan and SequenceMap, whose bodies are subgraphs. The rest of Scan is in
 * control.rnl. */
#include <limits.h>

#include "formats/counted_loop.h"
#include "formats/onnx/expansion.h"

/* A loop whose step is the node's body. */
typedef struct body_loop {
    rn_counted_loop loop;
    rn_onnx_call *n;
    rn_values sequences; /* for a Scan or a SequenceMap */
    /* The first state, and what the body gives, before any container among them is packed. */
    rn_values initial;
    const rn_value **outputs;
} body_loop;

/* A Loop's body takes the counter and the state. A Scan's takes the state and a slice of each
 * sequence. Both give the next state, and then the rows. */
static rn_values import_body(const void *context, const rn_value *t, rn_values state) {
    const body_loop *body = context;
    rn_builder *b = body->n->b;
    const rn_value *const *initial = body->initial.items;
    int output_count = state.count + body->loop.row_count, input_count = 0;
    const rn_value **inputs = rn_new_values(b, 1 + state.count + body->sequences.count);
    const rn_value **outputs = rn_new_values(b, output_count);
    if (!inputs || !outputs)
        return (rn_values){0};
    if (!body->sequences.count)
        inputs[input_count++] = t;
    for (int i = 0; i < state.count; i++)
        inputs[input_count++] = rn_onnx_from_list(body->n, state.items[i], initial[i], initial[i]);
    for (int i = 0; i < body->sequences.count; i++)
        inputs[input_count++] = RN_BINARY(b, gather, body->sequences.items[i], t);
    b->status = rn_onnx_import_subgraph(body->n->node, "body", (rn_values){inputs, input_count},
                                        output_count, body->outputs);
    for (int i = 0; !b->status && i < output_count; i++) {
        const rn_value *x = body->outputs[i];
        if (i >= state.count && rn_onnx_is_container(body->n->node->scope->model, x))
            rn_onnx_refuse(body->n, "only tensors can be stacked");
        outputs[i] = i < state.count ? rn_onnx_to_list(body->n, x, initial[i]) : x;
    }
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
    body.initial = body.loop.state;
    body.outputs = rn_new_values(n->b, body.initial.count + body.loop.row_count);
    const rn_value **packed = rn_new_values(n->b, body.initial.count);
    if (!body.outputs || !packed)
        return RN_NONE;
    for (int i = 0; i < body.initial.count; i++)
        packed[i] = rn_onnx_to_list(n, body.initial.items[i], body.initial.items[i]);
    body.loop.state.items = packed;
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
        outputs[i] = i < body.loop.state.count
                         ? RN_VAL(rn_onnx_from_list(n, results.items[i], body.outputs[i],
                                                    body.initial.items[i]))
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

/* The state is a list for each output. An input that is a tensor is the same in each step. */
static rn_values import_mapped_body(const void *context, const rn_value *t, rn_values lists) {
    const body_loop *body = context;
    rn_onnx_call *n = body->n;
    rn_term inputs = RN_VALS(body->sequences.items, body->sequences.count);
    rn_values items =
        rn_eval_tensors(&n->scope, rn_eval_def(&n->scope, "items_at", RN_TERMS(inputs, RN_VAL(t))));
    const rn_value **next = rn_new_values(n->b, lists.count);
    n->b->status = rn_onnx_import_subgraph(n->node, "body", items, lists.count, body->outputs);
    for (int i = 0; !n->b->status && i < lists.count; i++)
        next[i] = RN_CALL(n->b, tensor_list_set_item, RN_VAL(lists.items[i]), RN_VAL(t),
                          RN_VAL(body->outputs[i]));
    return (rn_values){next, lists.count};
}

static rn_term map_sequences(rn_onnx_call *n) {
    int count = n->node->output_count;
    body_loop body = {
        .loop.step = import_mapped_body, .n = n, .outputs = rn_new_values(n->b, count)};
    const rn_value **lists = rn_new_values(n->b, count);
    for (int i = 0; lists && i < count; i++)
        lists[i] = RN_CALL(n->b, tensor_list, RN_INT(0));
    body.sequences = rn_eval_tensors(&n->scope, rn_onnx_argument(n, "inputs"));
    body.loop.count = rn_eval_tensor(&n->scope, rn_eval(&n->scope, "SequenceLength(inputs[0])"));
    body.loop.state = (rn_values){lists, count};
    body.loop.context = &body;
    rn_values results = rn_counted_loop_build(rn_graph_of(n->b), &body.loop);
    for (int i = 0; lists && i < results.count; i++)
        lists[i] = rn_onnx_sequence(n, results.items[i], body.outputs[i]->dtype);
    return RN_VALS(lists, results.count);
}

const rn_onnx_op rn_onnx_control_ops[] = {
    {.signature = "If(condition)", .build = rn_onnx_branch},
    {.signature = "Loop(trips=none, condition=none, inputs=none)",
     .build = loop,
     .containers = INT_MAX},
    {.signature = "Scan(lengths=none, inputs=none, num_scan_inputs=none, directions=none)",
     .formula = "scan_each_example(lengths, inputs, num_scan_inputs, directions)",
     .before = 9},
    {.signature = "Scan"},
    {.signature = "SequenceMap(inputs)", .build = map_sequences, .containers = INT_MAX},
    {0}};
