/* A choice among any number of branches, as a balanced tree of conds. */
#include "formats/graphdef/importer.h"
#include "ops/formula.h"

typedef struct choice {
    const rn_value *selector;
    int first, end; /* the sides that are left */
    rn_tf_side_builder *build;
    void *context;
    int count;
} choice;

static int middle(const choice *c) {
    return c->first + (c->end - c->first) / 2;
}

static rn_status choose(rn_graph *graph, const choice *c, const rn_value **out);

static rn_status build_lower(rn_graph *graph, void *context, const rn_value *const *variables,
                             const rn_value **out) {
    (void)variables;
    choice lower = *(const choice *)context;
    lower.end = middle(&lower);
    return choose(graph, &lower, out);
}

static rn_status build_upper(rn_graph *graph, void *context, const rn_value *const *variables,
                             const rn_value **out) {
    (void)variables;
    choice upper = *(const choice *)context;
    upper.first = middle(&upper);
    return choose(graph, &upper, out);
}

static rn_status choose(rn_graph *graph, const choice *c, const rn_value **out) {
    rn_builder *b = &graph->builder;
    if (c->end - c->first == 1) {
        c->build(c->context, c->first, out);
        return b->status;
    }
    const rn_value *is_upper = c->selector;
    /* A negative index converts to a large unsigned one, so it too selects the last branch. */
    if (is_upper->dtype != RN_BOOL)
        is_upper =
            RN_CALL(b, greater_equal, RN_VAL(rn_cast(b, is_upper, RN_U32)), RN_INT(middle(c)));
    return rn_graph_add_cond(graph, is_upper, build_upper, build_lower, (void *)c, c->count, out);
}

void rn_tf_choose(rn_graph *graph, const rn_value *selector, int side_count,
                  rn_tf_side_builder *build, void *context, int count, const rn_value **out) {
    if (!graph->builder.status)
        choose(graph, &(choice){selector, 0, side_count, build, context, count}, out);
}
