/* If, Loop and Scan. */
#include "graph/control.h"

#include "formats/onnx/expansion.h"

static rn_values join(rn_onnx_call *n, rn_values first, rn_values second) {
    const rn_value **all = rn_new_values(n->b, first.count + second.count);
    if (!all || !first.items || !second.items)
        return (rn_values){0};
    for (int i = 0; i < first.count; i++)
        all[i] = first.items[i];
    for (int i = 0; i < second.count; i++)
        all[first.count + i] = second.items[i];
    return (rn_values){all, first.count + second.count};
}

static void let_values(rn_onnx_call *n, const char *name, rn_values values) {
    rn_onnx_let(n, name, RN_VALS(values.items, values.count));
}

/* Runs the rule on each item of a list, as x, with its number as i. */
static rn_values each(rn_onnx_call *n, const char *list, rn_onnx_rule *rule) {
    rn_values given = rn_onnx_values(n, list);
    const rn_value **changed = rn_new_values(n->b, given.count);
    for (int i = 0; changed && i < given.count; i++) {
        rn_onnx_let(n, "x", RN_VAL(given.items[i]));
        rn_onnx_let(n, "i", RN_INT(i));
        rule(n);
        changed[i] = rn_onnx_value_of(n, "x");
    }
    return n->b->status ? (rn_values){0} : (rn_values){changed, given.count};
}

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

/* Exporters branch on shapes, and the branch that is not taken need not suit them. So where the
 * condition is worked out at load, only the other is imported. */
static void branch(rn_onnx_call *n) {
    const rn_value *condition = rn_onnx_value_of(n, "condition");
    int count = n->node->output_count;
    const rn_value **results = rn_new_values(n->b, count);
    if (!results || !condition)
        return;
    const rn_node *giver = rn_port_of(condition)->node;
    if (rn_is_known_number(condition) && (giver->kind == RN_NODE_OP || !giver->named_by_user))
        n->b->status =
            build_branch(n, rn_is_number(condition, 0) ? "else_branch" : "then_branch", results);
    else if (count)
        rn_graph_add_cond(n->node->scope->model->graph, condition, build_then, build_else, n, count,
                          results);
    rn_onnx_let(n, "y", RN_VALS(results, count));
}

/* ---- Loop ---- */

/* Of a body's outputs, the first `carried` become the state, and the next `row_count` the rows. */
static void run_body(rn_onnx_call *n, rn_values inputs) {
    int carried = (int)rn_onnx_int(n, "carried"), row_count = (int)rn_onnx_int(n, "row_count");
    const rn_value **outputs = rn_new_values(n->b, carried + row_count);
    if (!outputs)
        return;
    n->b->status = rn_onnx_import_subgraph(n->node, "body", inputs, carried + row_count, outputs);
    rn_onnx_let(n, "state", RN_VALS(outputs, carried));
    rn_onnx_let(n, "rows", RN_VALS(outputs + carried, row_count));
}

/* After no steps, only the body's declaration can tell the shape of a row whose rank is unknown.
 * It counts only then, since exporters get it wrong. */
static void shape_empty_rows(rn_onnx_call *n) {
    rn_message body =
        rn_message_body(rn_onnx_find_attribute(n->node, "body").proto, ATTRIBUTE_GRAPH);
    rn_values rows = rn_onnx_values(n, "rows");
    const rn_value **shaped = rn_new_values(n->b, rows.count);
    rn_field output;
    for (int64_t i = -rn_onnx_int(n, "carried");
         i < rows.count && rn_message_seek(&body, GRAPH_OUTPUT, &output); i++) {
        rn_type type;
        if (i < 0 || !shaped)
            continue;
        shaped[i] = rows.items[i];
        if (n->b->status || rows.items[i]->shape.rank != RN_UNKNOWN ||
            rn_onnx_declared_type(output.body, NULL, &type) || type.shape.rank <= 0)
            continue;
        rn_onnx_let(n, "x", RN_VAL(rows.items[i]));
        rn_onnx_let(n, "declared", RN_DIMS(&type.shape));
        rn_onnx_do(n, "sizes = concat([shape(x, i64), relu(constant(declared, i64))])");
        shaped[i] =
            rn_onnx_value_of(n, "reshape(x, sizes[:where(sizes[0] == 0, size(sizes), rank(x))])");
    }
    if (!n->b->status)
        n->b->status = rn_proto_status(&n->node->scope->model->file);
    rn_onnx_let(n, "rows", RN_VALS(shaped, rows.count));
}

/* A node may leave out its last outputs, but the body still gives all of the state. */
static int count_rows(rn_onnx_call *n, int64_t carried, int64_t carried_out) {
    int row_count = (int)RN_MAX(n->node->output_count - carried_out, 0);
    rn_onnx_let(n, "carried", RN_INT(carried));
    rn_onnx_let(n, "row_count", RN_INT(row_count));
    return row_count;
}

static void loop_step(rn_onnx_call *n) {
    run_body(n, join(n, rn_onnx_values(n, "[t]"), rn_onnx_values(n, "state")));
}

/* As in ONNX Runtime, the body can end even a loop that was given no condition. */
static void loop(rn_onnx_call *n) {
    if (!rn_onnx_has(n, "condition"))
        rn_onnx_do(n, "condition = true");
    rn_values inputs = rn_onnx_values(n, "inputs");
    let_values(n, "state", join(n, rn_onnx_values(n, "[condition]"), inputs));
    rn_onnx_repeat(n, &(rn_onnx_loop){.count = "trips",
                                      .step = loop_step,
                                      .row_count = count_rows(n, 1 + inputs.count, inputs.count),
                                      .is_open = true});
    shape_empty_rows(n);
    let_values(n, "y", join(n, rn_onnx_values(n, "state[1:]"), rn_onnx_values(n, "rows")));
}

/* ---- Scan ---- */

static void pick_step(rn_onnx_call *n) {
    rn_onnx_do(n, "x = gather(x, t)");
}

static void scan_step(rn_onnx_call *n) {
    run_body(n, join(n, rn_onnx_values(n, "state"), each(n, "scanned", pick_step)));
}

/* Entry i of an attribute, or 0 where that is left out. */
static int64_t entry(rn_onnx_call *n, const char *list) {
    rn_onnx_let(n, "list", rn_onnx_get(n, list));
    return rn_onnx_length(n, "list") ? rn_onnx_int(n, "list[i]") : 0;
}

static void orient_input(rn_onnx_call *n) {
    rn_onnx_let(n, "axis", RN_INT(entry(n, "scan_input_axes")));
    rn_onnx_axis_to_front(n);
    if (entry(n, "scan_input_directions"))
        rn_onnx_do(n, "x = reverse(x, 0)");
}

static void orient_output(rn_onnx_call *n) {
    if (entry(n, "scan_output_directions"))
        rn_onnx_do(n, "x = reverse(x, 0)");
    rn_onnx_let(n, "axis", RN_INT(entry(n, "scan_output_axes")));
    rn_onnx_axis_from_front(n);
}

/* Binds `state` and `scanned` to their parts of the inputs, and gives the number of rows. */
static int divide_inputs(rn_onnx_call *n) {
    int64_t all = rn_onnx_length(n, "inputs"), scanned = rn_onnx_int(n, "num_scan_inputs");
    if (scanned < 1 || scanned > all) {
        rn_onnx_refuse(n, "'num_scan_inputs' must be from 1 to the number of inputs");
        return 0;
    }
    int row_count = count_rows(n, all - scanned, all - scanned);
    rn_onnx_do(n, "state = inputs[:carried]; scanned = inputs[carried:]");
    return row_count;
}

static void scan_along(rn_onnx_call *n, int row_count) {
    let_values(n, "scanned", each(n, "scanned", orient_input));
    rn_onnx_repeat(n, &(rn_onnx_loop){.count = "shape(scanned[0], i64)[0]",
                                      .step = scan_step,
                                      .row_count = row_count});
    shape_empty_rows(n);
}

static void scan(rn_onnx_call *n) {
    scan_along(n, divide_inputs(n));
    let_values(n, "y", join(n, rn_onnx_values(n, "state"), each(n, "rows", orient_output)));
}

/* ---- Scan in opset 8, which scans each example of a batch, up to its own length ---- */

static void cut_to_length(rn_onnx_call *n) {
    rn_onnx_do(n, "x = x[:length]");
}

static void pad_to_longest(rn_onnx_call *n) {
    rn_onnx_do(n, "x = pad(x, [0, longest - length], axes=0)");
}

static void scan_example(rn_onnx_call *n) {
    rn_onnx_do(n, "longest = shape(batches[-1], i64)[1]");
    rn_onnx_do(n, rn_onnx_has(n, "lengths") ? "length = gather(lengths, t)" : "length = longest");
    let_values(n, "inputs", each(n, "batches", pick_step));
    int row_count = divide_inputs(n);
    let_values(n, "scanned", each(n, "scanned", cut_to_length));
    scan_along(n, row_count);
    let_values(n, "rows", join(n, rn_onnx_values(n, "state"), each(n, "rows", pad_to_longest)));
    rn_onnx_do(n, "state = []");
}

static void scan_batch(rn_onnx_call *n) {
    int row_count = divide_inputs(n);
    row_count += (int)rn_onnx_int(n, "carried");
    rn_onnx_do(n, "batches = inputs; state = []; scan_input_axes = none;"
                  "scan_input_directions = directions");
    rn_onnx_repeat(n, &(rn_onnx_loop){.count = "shape(batches[0], i64)[0]",
                                      .step = scan_example,
                                      .row_count = row_count});
}

const rn_onnx_op rn_onnx_control_ops[] = {
    {.signature = "If(condition)", .rule = branch},
    {.signature = "Loop(trips=none, condition=none, inputs=none)", .rule = loop},
    {.signature = "Scan(lengths=none, inputs=none, num_scan_inputs=none, directions=none)",
     .rule = scan_batch,
     .formula = "y = rows",
     .before = 9},
    {.signature = "Scan(inputs, num_scan_inputs, scan_input_axes=none, scan_input_directions=none,"
                  "scan_output_axes=none, scan_output_directions=none)",
     .rule = scan},
    {0}};
