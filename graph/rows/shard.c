/* rn_graph_shard: SPMD partitioning along the rows, as a changed copy of the graph.
 *
 * Every rank runs the copy on its share of a batch. Whatever has rows is computed for that share
 * alone, and whatever has none is the same on every rank as in one process:
 *
 *     loss = reduce_sum(e * m) / reduce_sum(m)
 *     loss = sum_over_ranks(reduce_sum(e * m)) / sum_over_ranks(reduce_sum(m))
 *
 * Backward passes are built again. Since every rank has the same loss, that loss is also the mean
 * of the ranks' losses, so its gradient is the mean of theirs, which is what an optimiser's
 * all_reduce gives. That holds for a regulariser as for a sum, and whatever the sizes of the
 * shares.
 */
#include "graph/clone_map.h"
#include "graph/names.h"
#include "graph/op_table.h"
#include "graph/rows/analysis.h"
#include "graph/rows/reductions.h"
#include "ops/gradient.h"

typedef struct sharder {
    rn_row_analysis a;
    const rn_fetch *fetches;
    size_t fetch_count;
    rn_cloner *c;
    rn_ranks ranks;
    const rn_value *first, *own, *total; /* the elements of the input RN_SHARE */
    /* For each port that is computed from the number of rows, its value for the whole batch. Its
     * copy is that for the share, and sizes the share's tensors. */
    const rn_value **wholes;
} sharder;

static const rn_value *whole_of(const sharder *s, const rn_value *value) {
    return rn_fact_of(&s->a, value)->counts ? s->wholes[rn_port_of(value)->id]
                                            : rn_cloner_find(s->c, value);
}

static rn_status adopt(const sharder *s, const rn_value *value, const rn_value *copy) {
    rn_builder *b = s->ranks.b;
    copy = rn_cast(b, copy, value->dtype);
    RN_TRY(b->status);
    return rn_record_copy(s->c, value, RN_UNARY(b, identity, copy));
}

/* ---- Arguments ---- */

/* The copy of a call, which reads the whole batch's counts in place of the share's. */
static rn_status copy_call(const sharder *s, const rn_node *node, bool with_wholes, rn_call *out) {
    RN_TRY(rn_counterpart_call(s->c, &node->call, out));
    for (int p = 0; with_wholes && out->op->params[p].name; p++) {
        const rn_arg *arg = &node->call.args[p];
        for (int i = 0; !(out->op->params[p].flags & RN_SHAPE_ONLY) && i < arg->tensor_count; i++)
            ((const rn_value **)out->args[p].tensors)[i] = whole_of(s, arg->tensors[i]);
    }
    return RN_OK;
}

/* Binding the arguments again reads the numbers among them afresh. */
static const rn_value *const *apply(const sharder *s, const rn_call *call) {
    rn_arguments arguments = rn_arguments_of(call);
    return rn_apply(s->ranks.b, call->op, arguments.terms, (size_t)rn_op_param_count(call->op))
        .values;
}

/* A count that has passed through a cond or a loop has no value for the whole batch. */
static rn_status check_wholes(const sharder *s, const rn_node *node, const rn_call *call) {
    for (int p = 0; call->op->params[p].name; p++)
        for (int i = 0; i < call->args[p].tensor_count; i++)
            if (!(call->op->params[p].flags & RN_SHAPE_ONLY) &&
                !whole_of(s, call->args[p].tensors[i]))
                return rn_rows_explain(&(rn_row_fact){.kind = RN_ROWS_MIXED, .cause = node},
                                       node->name);
    return RN_OK;
}

/* ---- Each role ---- */

static rn_status add_whole_counts(const sharder *s, const rn_node *node) {
    rn_builder *b = s->ranks.b;
    const rn_op_def *op = node->call.op;
    const rn_value **wholes = &s->wholes[node->results->id];
    if (op == &rn_op_shape || op == &rn_op_size || op == &rn_op_count_true) {
        const rn_value *own = rn_cloner_find(s->c, &node->results->value);
        *wholes = rn_sum_across_ranks(&s->ranks, own);
        if (op != &rn_op_shape)
            return b->status;
        const rn_row_fact *x = rn_fact_of(&s->a, rn_call_tensor(&node->call, 0));
        const rn_value *axes = RN_CALL(b, range, RN_INT(x->value.shape.rank));
        *wholes = rn_select(b, RN_CALL(b, equal, RN_VAL(axes), RN_INT(x->axis)), *wholes, own);
        return b->status;
    }
    if (check_wholes(s, node, &node->call))
        return RN_OK;
    rn_call call;
    RN_TRY(copy_call(s, node, true, &call));
    const rn_value *const *results = apply(s, &call);
    for (int i = 0; results && i < node->result_count; i++)
        wholes[i] = results[i];
    return b->status;
}

/* The names go to the whole batch's values, which are what a fetch should get. */
static rn_status add_counts(const sharder *s, const rn_node *node) {
    for (int i = 0; i < node->result_count; i++)
        RN_TRY(rn_cloner_drop_names(s->c, &node->results[i].value));
    RN_TRY(rn_clone_node(s->c, node));
    RN_TRY(add_whole_counts(s, node));
    for (int i = 0; i < node->result_count; i++) {
        const rn_value *value = &node->results[i].value, *whole = whole_of(s, value);
        RN_TRY(rn_graph_copy_names(s->c->target, whole ? whole : rn_cloner_find(s->c, value), value,
                                   NULL));
    }
    return RN_OK;
}

/* Scales a number of the share's rows to that of as many rows as `rows`. */
static const rn_value *rescale(const sharder *s, const rn_value *size, const rn_value *rows) {
    rn_builder *b = s->ranks.b;
    return rn_mul(b, RN_BINARY(b, floordiv, rn_cast(b, size, RN_I64), s->own), rows);
}

static const rn_value *length_of(const sharder *s, const rn_row_fact *fact, const rn_value *rows) {
    return rn_mul(s->ranks.b, rows, rn_integer(s->ranks.b, RN_I64, fact->places));
}

/* A mean or a bound that has rows is padded to the whole batch. A shape is scaled up. */
static const rn_value *enlarge(const sharder *s, const rn_row_fact *fact, const rn_value *copy,
                               int axis) {
    rn_builder *b = s->ranks.b;
    if (fact->kind != RN_ROWS_APART) {
        const rn_value *axes = RN_CALL(b, range, RN_INT(rn_shape_count(&fact->value.shape)));
        return rn_select(b, RN_CALL(b, equal, RN_VAL(axes), RN_INT(axis)),
                         rescale(s, copy, s->total), rn_cast(b, copy, RN_I64));
    }
    const rn_value *after = rn_sub(b, s->total, rn_add(b, s->first, s->own));
    const rn_value *paddings[] = {length_of(s, fact, s->first), length_of(s, fact, after)};
    return RN_CALL(b, pad, RN_VAL(copy), RN_VALS(paddings, 2), RN_STRING("EDGE"), RN_NONE,
                   RN_INTS((int64_t[]){fact->axis}, 1));
}

/* Every rank draws the numbers of the whole batch, from the stream that one process would use, and
 * keeps those of its own rows. The stream goes by the op's name, so that stays with the draw. */
static rn_status add_draw(const sharder *s, const rn_node *node, rn_call *call) {
    rn_builder *b = s->ranks.b;
    const rn_value *value = &node->results->value;
    const rn_row_fact *drawn = rn_fact_of(&s->a, value);
    for (int p = 0; call->op->params[p].name; p++) {
        const rn_value *given = rn_call_tensor(&node->call, p);
        const rn_row_fact *fact = given ? rn_fact_of(&s->a, given) : NULL;
        bool is_shape = fact && fact->counts && call->op->params[p].kind == RN_PARAM_INTS;
        if (is_shape || (fact && fact->kind == RN_ROWS_APART))
            *(const rn_value **)call->args[p].tensors =
                enlarge(s, fact, rn_call_tensor(call, p), drawn->axis);
    }
    RN_TRY(b->status);
    const rn_value *const *all = apply(s, call);
    RN_TRY(b->status);
    RN_TRY(rn_record_copy(s->c, value, *all));
    const rn_value *begin = length_of(s, drawn, s->first);
    const rn_value *end = length_of(s, drawn, rn_add(b, s->first, s->own));
    rn_term axes = RN_INTS((int64_t[]){drawn->axis}, 1);
    axes.keyword = "axes";
    const rn_value *own =
        RN_CALL(b, strided_slice, RN_VAL(*all), RN_VALS(&begin, 1), RN_VALS(&end, 1), axes);
    return own ? rn_cloner_substitute(s->c, value, own) : b->status;
}

static rn_status add_changed_op(const sharder *s, const rn_node *node) {
    rn_builder *b = s->ranks.b;
    const rn_row_note *note = &s->a.notes[node->id];
    if (note->reads_count)
        RN_TRY(check_wholes(s, node, &node->call));
    rn_call call;
    RN_TRY(copy_call(s, node, note->reads_count, &call));
    if (note->role == RN_ROLE_DRAWS)
        return add_draw(s, node, &call);
    const rn_value **reduced = rn_new_values(b, node->result_count);
    const rn_value *const *results = reduced;
    if (reduced && note->role == RN_ROLE_REDUCES)
        rn_reduce_across_ranks(&s->ranks, &call, reduced);
    else
        results = apply(s, &call);
    for (int i = 0; !b->status && i < node->result_count; i++) {
        const rn_value *value = &node->results[i].value;
        if (note->role == RN_ROLE_NONE)
            RN_TRY(rn_record_copy(s->c, value, results[i]));
        else
            RN_TRY(adopt(s, value,
                         note->role == RN_ROLE_SUMS ? rn_sum_across_ranks(&s->ranks, results[i])
                                                    : results[i]));
    }
    return b->status;
}

/* ---- Backward passes ---- */

/* A loss that has rows counts as their sum, which is the mean of the ranks' sums times the number
 * of shares. The substitutes last only while the call is made. */
static rn_status call_again(const sharder *s, const rn_expansion *expansion) {
    rn_builder *b = s->ranks.b;
    const rn_call *call = &expansion->call;
    rn_call plain;
    RN_TRY(rn_counterpart_call(s->c, call, &plain));
    for (int p = 0; call->op->params[p].name; p++) {
        for (int i = 0; i < call->args[p].tensor_count; i++) {
            const rn_value *value = call->args[p].tensors[i], *copy = whole_of(s, value);
            if (p == 0 && rn_fact_of(&s->a, value)->kind == RN_ROWS_APART)
                copy = rn_mul(b, copy, rn_cast(b, s->ranks.shares, value->dtype));
            RN_TRY(copy ? rn_cloner_substitute(s->c, value, copy) : b->status);
        }
    }
    RN_TRY(rn_clone_expansion(s->c, expansion));
    for (int p = 0; call->op->params[p].name; p++)
        for (int i = 0; i < call->args[p].tensor_count; i++)
            RN_TRY(rn_cloner_substitute(s->c, call->args[p].tensors[i], plain.args[p].tensors[i]));
    return RN_OK;
}

/* An optimiser averages its gradients by itself. Those that `gradients` gives are averaged here, in
 * one exchange, but for those of values with rows, which only lose the factor of the shares. */
static rn_status add_gradients(const sharder *s, const rn_expansion *expansion) {
    rn_builder *b = s->ranks.b;
    int count = expansion->call.result_count, shared_count = 0;
    const rn_value **own = rn_new_values(b, count), **shared = rn_new_values(b, count);
    for (int i = 0; i < count; i++)
        RN_TRY(rn_cloner_drop_names(s->c, expansion->results[i]));
    RN_TRY(b->status ? b->status : call_again(s, expansion));
    for (int i = 0; i < count; i++) {
        own[i] = rn_cloner_find(s->c, expansion->results[i]);
        if (rn_fact_of(&s->a, expansion->results[i])->kind != RN_ROWS_APART)
            shared[shared_count++] = own[i];
    }
    const rn_value **means = NULL;
    if (shared_count)
        means = rn_apply(b, &rn_op_all_reduce, RN_TERMS(RN_VALS(shared, shared_count))).values;
    for (int i = 0; i < count && !b->status; i++) {
        const rn_value *value = expansion->results[i];
        const rn_value *whole = rn_fact_of(&s->a, value)->kind != RN_ROWS_APART
                                    ? *means++
                                    : rn_div(b, own[i], rn_cast(b, s->ranks.shares, value->dtype));
        if (!whole || rn_cloner_find(s->c, value) != own[i])
            continue;
        RN_TRY(rn_graph_copy_names(s->c->target, whole, value, NULL));
        RN_TRY(rn_cloner_substitute(s->c, value, whole));
    }
    return b->status;
}

/* ---- The copy ---- */

static rn_status add_node(const sharder *s, const rn_node *node) {
    const rn_row_note *note = &s->a.notes[node->id];
    const rn_expansion *backward = rn_backward_pass_at(s->a.graph, node->id);
    if (backward) {
        RN_TRY(check_wholes(s, node, &backward->call));
        return backward->call.op == &rn_op_gradients ? add_gradients(s, backward)
                                                     : call_again(s, backward);
    }
    bool is_sound = !rn_fact_failed(&s->a.facts[node->results->id]);
    if (is_sound && note->role != RN_ROLE_COUNTS && (note->role || note->reads_count))
        return add_changed_op(s, node);
    return is_sound && note->role == RN_ROLE_COUNTS ? add_counts(s, node)
                                                    : rn_clone_node(s->c, node);
}

/* What is added for a node goes in its region, asks for its device, and is named after it. */
static rn_status add_in_its_place(const sharder *s, const rn_node *node) {
    rn_graph *target = s->c->target;
    if (!s->a.notes[node->id].is_visited)
        return rn_clone_node(s->c, node);
    const rn_request *request = NULL;
    RN_TRY(rn_counterpart_request(s->c, node->request, &request));
    RN_TRY(rn_open_counterpart_region(s->c, node->region));
    RN_TRY(rn_graph_enter_part(target, request, "across_ranks"));
    rn_status status = add_node(s, node);
    rn_graph_leave_part(target);
    target->region = NULL;
    return status;
}

static rn_status add_share(sharder *s) {
    rn_graph *target = s->c->target;
    rn_builder *b = s->ranks.b = &target->builder;
    const rn_value *share = rn_graph_add_input(target, &(rn_type){RN_I64, {1, {3}}});
    RN_TRY(b->status);
    RN_TRY(rn_graph_name(target, share, RN_SHARE));
    RN_TRY(rn_graph_enter_part(target, rn_graph_request(target), "across_ranks"));
    const rn_value **parts = rn_apply(b, &rn_op_unstack, RN_TERMS(RN_VAL(share))).values;
    RN_TRY(b->status);
    s->first = parts[0];
    s->own = parts[1];
    s->total = parts[2];
    s->ranks.shares = rn_select(b, RN_BINARY(b, equal, s->own, s->total), rn_real(b, RN_F64, 1),
                                rn_real(b, RN_F64, s->ranks.count));
    rn_graph_leave_part(target);
    target->is_sharded = true;
    return b->status;
}

static rn_status check_fetches(const sharder *s) {
    for (const rn_fetch *fetch = s->fetches; fetch < s->fetches + s->fetch_count; fetch++) {
        const rn_value *value = NULL;
        RN_TRY(rn_graph_find(s->a.graph, fetch->name, &value));
        rn_row_fact fact = *rn_fact_of(&s->a, value);
        if (fact.counts && !whole_of(s, value))
            rn_fact_fail(&fact, RN_ROWS_MIXED, rn_port_of(value)->node);
        if (rn_fact_failed(&fact))
            return rn_rows_explain(&fact, fetch->name);
    }
    return RN_OK;
}

static rn_status fill(rn_cloner *c, void *context) {
    sharder *s = context;
    const rn_graph *graph = c->source;
    s->c = c;
    s->wholes = RN_NEW(&c->arena, const rn_value *, graph->ports.count);
    bool *is_rebuilt = RN_NEW(&c->arena, bool, graph->nodes.count);
    if (!s->wholes || !is_rebuilt)
        return RN_OUT_OF_MEMORY;
    for (size_t id = 0; id < graph->nodes.count; id++) {
        const rn_expansion *backward =
            s->a.notes[id].is_visited ? rn_backward_pass_at(graph, id) : NULL;
        for (size_t inner = backward ? backward->first_node : id; inner < id; inner++)
            is_rebuilt[inner] = true;
    }
    RN_TRY(add_share(s));
    for (size_t id = 0; id < graph->nodes.count; id++)
        if (!is_rebuilt[id])
            RN_TRY(add_in_its_place(s, graph->nodes.items[id].node));
    return check_fetches(s);
}

rn_status rn_graph_shard(const rn_graph *graph, const rn_feed *feeds, const int *feed_axes,
                         size_t feed_count, const rn_fetch *fetches, size_t fetch_count, int rank,
                         int ranks, rn_graph **copy) {
    RN_REQUIRE(copy);
    *copy = NULL;
    RN_REQUIRE(graph);
    RN_REQUIRE(fetches);
    if (rank < 0 || rank >= ranks)
        return rn_fail(RN_INVALID_ARGUMENT, "there is no rank %d among %d", rank, ranks);
    sharder s = {.a = {.graph = graph, .across_ranks = true},
                 .fetches = fetches,
                 .fetch_count = fetch_count,
                 .ranks = {.rank = rank, .count = ranks}};
    rn_status status = rn_rows_start(&s.a, feeds, feed_axes, feed_count);
    if (!status)
        status = rn_graph_clone_with(graph, fill, &s, copy);
    rn_rows_release(&s.a);
    return status;
}
