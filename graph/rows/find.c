/* rn_graph_find_rows: which feeds must be cut together, and whether the fetches can be joined. */
#include <inttypes.h>

#include "base/platform/float_mode.h"
#include "graph/rows/analysis.h"
#include "graph/unsupported.h"
#include "ops/table.h"

typedef struct search {
    rn_row_analysis a;
    const rn_feed *feeds;
    int *axes;
    size_t feed_count;
    const rn_fetch *fetches;
    size_t fetch_count;
} search;

rn_status rn_rows_explain(const rn_row_fact *fact, const char *name) {
    static const char *const deeds[] = {
        [RN_ROWS_MIXED] = "mixes the rows, or depends on their number or order",
        [RN_ROWS_LOST] = "has a shape that only a run decides, so its rows cannot be followed",
        [RN_ROWS_CONFLICT] = "works only on some numbers of rows"};
    const rn_node *node = fact->cause;
    if (node->kind == RN_NODE_INPUT)
        return rn_fail(RN_INVALID_ARGUMENT, "missing feed for input '%s', which '%s' needs",
                       node->name, name);
    rn_unsupported lacking = {0};
    rn_unsupported_note(&lacking, node);
    RN_TRY(rn_unsupported_finish(&lacking));
    const char *deed = deeds[fact->kind];
    if (fact->is_lookup)
        deed = "picks rows by their place in the whole of the data";
    else if (node->call.op->params[0].flags & RN_UPDATED && fact->kind == RN_ROWS_MIXED)
        deed = "changes a variable in every batch";
    else if (rn_node_is_random(node) && fact->kind == RN_ROWS_MIXED)
        deed = "draws numbers that cannot be shared out by row";
    return rn_fail(RN_UNSUPPORTED, "'%s' needs the op %s at '%s'%s%s%s, which %s", name,
                   rn_node_op_name(node), node->name, node->location ? " (" : "",
                   node->location ? node->location : "", node->location ? ")" : "", deed);
}

rn_status rn_rows_start(rn_row_analysis *a, const rn_feed *feeds, const int *axes, size_t count) {
    RN_TRY(rn_graph_status(a->graph));
    bool has_rows = false;
    for (size_t i = 0; i < count; i++) {
        if (!feeds || !axes || !feeds[i].name || !feeds[i].tensor)
            return rn_fail(RN_INVALID_ARGUMENT, "feed %zu is NULL, or has no axis", i);
        const rn_shape *shape = &feeds[i].tensor->shape;
        if (axes[i] < -1 || axes[i] >= shape->rank)
            return rn_fail(RN_INVALID_ARGUMENT, "feed '%s' has no axis %d", feeds[i].name, axes[i]);
        if (axes[i] < 0)
            continue;
        if (has_rows && shape->dims[axes[i]] != a->rows)
            return rn_fail(RN_INVALID_ARGUMENT, "feed '%s' has %" PRId64 " rows, and not %" PRId64,
                           feeds[i].name, shape->dims[axes[i]], a->rows);
        a->rows = shape->dims[axes[i]];
        has_rows = true;
    }
    if (!has_rows)
        return rn_fail(RN_INVALID_ARGUMENT, "no feed is said to hold rows");
    rn_float_mode host;
    rn_float_mode_enter(&host);
    return rn_float_mode_leave(&host, rn_rows_analyse(a, feeds, axes, count));
}

/* The worst of the fetches' failures, and the first fetch that has it. */
static rn_status find_worst(const search *s, rn_row_fact *out, const char **out_name) {
    *out = (rn_row_fact){0};
    for (size_t i = 0; i < s->fetch_count; i++) {
        const rn_value *value = NULL;
        RN_TRY(rn_graph_find(s->a.graph, s->fetches[i].name, &value));
        if (rn_fact_of(&s->a, value)->kind > out->kind)
            *out_name = s->fetches[i].name;
        rn_fact_inherit(out, rn_fact_of(&s->a, value));
    }
    return RN_OK;
}

/* A whole feed's first open axis that is as long as the rows, or with `any` of any length; or -1.
 */
static int open_axis(const search *s, size_t feed, bool any) {
    const rn_value *value = NULL;
    const rn_shape *shape = &s->feeds[feed].tensor->shape;
    if (s->axes[feed] >= 0 || rn_graph_find(s->a.graph, s->feeds[feed].name, &value))
        return -1;
    for (int axis = 0; axis < shape->rank; axis++)
        if ((any || shape->dims[axis] == s->a.rows) && rn_value_dim(value, axis) == RN_UNKNOWN)
            return axis;
    return -1;
}

static int suspect_axis(const search *s, uint64_t suspects, size_t feed) {
    return suspects >> feed % 64 & 1 ? open_axis(s, feed, false) : -1;
}

/* A feed that is as long as the rows, and clashes with any other number of them, holds rows too.
 * Only those that reach the first clash are taken, since it hides what comes after it. */
static bool cut_clashing_feeds(const search *s, const rn_row_fact *worst) {
    bool found = false;
    if (worst->kind != RN_ROWS_CONFLICT || worst->is_lookup)
        return false;
    uint64_t suspects = s->a.facts[worst->cause->results->id].feeds;
    for (size_t i = 0; i < s->feed_count; i++) {
        int axis = suspect_axis(s, suspects, i);
        s->axes[i] = axis < 0 ? s->axes[i] : axis;
        found |= axis >= 0;
    }
    return found;
}

/* Fails if the feeds do not fit each other even when they are whole, as a run would. */
static rn_status check_whole_feeds(const search *s) {
    search whole = *s;
    whole.a = (rn_row_analysis){.graph = s->a.graph, .across_ranks = s->a.across_ranks};
    rn_row_fact worst = {0};
    const char *name = NULL;
    rn_float_mode host;
    rn_float_mode_enter(&host);
    rn_status status = rn_rows_analyse(&whole.a, s->feeds, NULL, s->feed_count);
    status = rn_float_mode_leave(&host, status);
    if (!status)
        status = find_worst(&whole, &worst, &name);
    if (!status && worst.kind == RN_ROWS_CONFLICT)
        status = rn_fail(RN_INVALID_ARGUMENT, "'%s': %s", worst.cause->name, worst.error);
    rn_rows_release(&whole.a);
    return status;
}

/* A step of training may mix its rows as it likes, so long as each feed is cut that should be. */
static rn_status check_feeds(const search *s, const rn_row_fact *worst, const char *name) {
    if (worst->is_lookup)
        return rn_rows_explain(worst, name);
    if (worst->kind < RN_ROWS_LOST || worst->cause->kind == RN_NODE_INPUT)
        return RN_OK;
    bool has_open_feed = false;
    for (size_t i = 0; i < s->feed_count; i++) {
        has_open_feed |= open_axis(s, i, true) >= 0;
        if (suspect_axis(s, worst->feeds, i) >= 0)
            return rn_fail(RN_INVALID_ARGUMENT,
                           "feed '%s' is as long as the rows, and the op %s at '%s' hides whether "
                           "it holds them; if it does, give the two sizes one name",
                           s->feeds[i].name, rn_node_op_name(worst->cause), worst->cause->name);
    }
    return has_open_feed && worst->kind == RN_ROWS_CONFLICT ? check_whole_feeds(s) : RN_OK;
}

static rn_status find_axis_of_fetch(const search *s, const char *name, int *out_axis) {
    const rn_value *value = NULL;
    RN_TRY(rn_graph_find(s->a.graph, name, &value));
    const rn_row_fact *fact = rn_fact_of(&s->a, value);
    if (fact->kind == RN_ROWS_CONFLICT)
        RN_TRY(check_whole_feeds(s));
    if (rn_fact_failed(fact))
        return rn_rows_explain(fact, name);
    *out_axis = fact->axis;
    if (fact->kind == RN_ROWS_APART && fact->value.shape.dims[fact->axis] == s->a.prime &&
        !fact->is_selected && !fact->span && !rn_port_of(value)->is_list)
        return RN_OK;
    return rn_fail(RN_UNSUPPORTED, "the op %s does not give '%s' one row for each row of the feeds",
                   rn_value_op(value), name);
}

static rn_status find_rows(search *s, int *fetch_axes) {
    rn_row_fact worst;
    const char *name = NULL;
    do {
        RN_TRY(rn_rows_start(&s->a, s->feeds, s->axes, s->feed_count));
        RN_TRY(find_worst(s, &worst, &name));
    } while (cut_clashing_feeds(s, &worst));
    if (!fetch_axes)
        return check_feeds(s, &worst, name);
    for (size_t i = 0; i < s->fetch_count; i++) {
        rn_status status = find_axis_of_fetch(s, s->fetches[i].name, &fetch_axes[i]);
        if (status == RN_UNSUPPORTED)
            rn_prefix_error("cannot join '%s'", s->fetches[i].name);
        RN_TRY(status);
    }
    return RN_OK;
}

rn_status rn_graph_find_rows(const rn_graph *graph, const rn_feed *feeds, int *feed_axes,
                             size_t feed_count, const rn_fetch *fetches, int *fetch_axes,
                             size_t fetch_count) {
    RN_REQUIRE(graph);
    RN_REQUIRE(fetches);
    search s = {.a = {.graph = graph, .across_ranks = !fetch_axes},
                .feeds = feeds,
                .feed_count = feed_count,
                .fetches = fetches,
                .fetch_count = fetch_count};
    s.axes = feed_axes;
    rn_status status = find_rows(&s, fetch_axes);
    rn_rows_release(&s.a);
    return status;
}
