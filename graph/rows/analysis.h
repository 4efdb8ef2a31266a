/* The row analysis: which axis of each value holds the rows of a batch, and which ops mix them.
 *
 * It is an abstract interpretation of the graph. The feeds that hold rows are given a prime number
 * of them, so that an axis holds rows just if that prime divides its size. Each op is then lowered
 * for those shapes, and each of its kernels says where the rows go. So an op needs no rule of its
 * own, and a kernel that has none mixes. With 1013 rows:
 *
 *     x = input                f32[1013, 4, 3]   ROWS, on axis 0
 *     t = transpose(x)         f32[3, 4, 1013]   ROWS, on axis 2
 *     r = reshape(x, [-1, 3])  f32[4052, 3]      ROWS, on axis 0, with 4 places for each
 *     s = shape(x)             [1013, 4, 3]      SHARED, and element 0 is a count of rows
 *     c = cumsum(x)            f32[1013, 4, 3]   MIXED, by the node c */
#ifndef RN_GRAPH_ROWS_ANALYSIS_H
#define RN_GRAPH_ROWS_ANALYSIS_H

#include "graph/graph.h"

/* From RN_ROWS_MIXED on these are failures, and each outranks those before it. */
typedef enum rn_row_kind {
    RN_ROWS_SHARED,  /* it is the same for any part of the batch */
    RN_ROWS_APART,   /* each element belongs to one row, and depends on no other */
    RN_ROWS_PARTIAL, /* the batch's value is the sum of its parts'; only within one op */
    RN_ROWS_MIXED,
    RN_ROWS_LOST,    /* its shape is known only to a run */
    RN_ROWS_CONFLICT /* it cannot be computed for just any number of rows */
} rn_row_kind;

/* What is known of one value. For a tensor list, the shape and the rows are those of an item. */
typedef struct rn_row_fact {
    rn_value value; /* with the prime's shape, and the data if that is small and known */
    rn_row_kind kind;
    int64_t stride;  /* element e belongs to row e / stride % prime */
    int axis;        /* that holds the rows */
    int64_t places;  /* how many adjacent places along that axis each row has */
    uint64_t counts; /* a bit for each element of the data that depends on the number of rows */
    uint64_t feeds;  /* a bit for each whole feed whose size may be the rows', and reaches here */

    const rn_node *cause; /* of a failure */
    const char *error;    /* of a conflict, if the op could not be lowered */
    bool is_lookup;       /* the conflict is that a feed's numbers pick rows, as from a table */
    bool is_effect;       /* it failed at an update, which even readers of its shape depend on */

    bool is_sample;   /* the data is that of one step of a loop, and serves only to find shapes */
    bool is_selected; /* a mask chose its rows, so only a run knows how many there are */
    /* If not 0, it holds positions along an axis of rows that has this size, as range(n) does. With
     * `in_first_column`, only the first of its columns does. */
    int64_t span;
    bool in_first_column;
    /* Bounds on its elements; for positions, on how far each is from the start of its own row. */
    bool is_bounded;
    int64_t least, most;
    int64_t length; /* of a list */
    bool is_blank;  /* a list that has no item yet */
} rn_row_fact;

/* What a node must do differently when each rank has only its own rows. */
typedef enum rn_row_role {
    RN_ROLE_NONE,
    RN_ROLE_COUNTS,  /* it computes sizes from the number of rows */
    RN_ROLE_SUMS,    /* its results are partial sums */
    RN_ROLE_REDUCES, /* it is a reduction over the rows */
    RN_ROLE_DRAWS    /* it draws random numbers for each row */
} rn_row_role;

typedef struct rn_row_note {
    rn_row_role role;
    bool reads_count; /* it computes with the number of rows, and not only sizes an axis by it */
    bool is_visited;
} rn_row_note;

typedef struct rn_row_analysis {
    const rn_graph *graph;
    /* If so, a sum over the rows is SHARED, since the ranks can add theirs up. The facts then also
     * hold whatever flags are fed, because validation feeds others. */
    bool across_ranks;
    int64_t prime;
    int64_t rows;       /* how many the feeds really have */
    rn_row_fact *facts; /* for each port */
    bool *is_fed;       /* for each port */
    rn_row_note *notes; /* for each node */
    size_t visits;
    rn_arena arena, scratch;
} rn_row_analysis;

static inline rn_row_fact *rn_fact_of(const rn_row_analysis *a, const rn_value *value) {
    return &a->facts[rn_port_of(value)->id];
}

static inline bool rn_fact_failed(const rn_row_fact *fact) {
    return fact->kind >= RN_ROWS_MIXED;
}

static inline bool rn_is_size_of_rows(const rn_row_analysis *a, int64_t size) {
    return size > 0 && size % a->prime == 0;
}

/* Whether a value that is taken whole has a size which the real number of rows divides. */
static inline bool rn_may_hide_rows(const rn_row_analysis *a, const rn_row_fact *fact) {
    return fact->kind == RN_ROWS_SHARED && a->rows &&
           rn_shape_count(&fact->value.shape) % a->rows == 0;
}

/* ---- analysis.c ---- */

/* `axes` has the axis that holds each feed's rows, or -1. The caller sets `graph` and
 * `across_ranks`, and releases the analysis even after a failure. It may be run again. */
rn_status rn_rows_analyse(rn_row_analysis *a, const rn_feed *feeds, const int *axes, size_t count);
void rn_rows_release(rn_row_analysis *a);
/* Visits the nodes of a region in order. */
rn_status rn_rows_visit_region(rn_row_analysis *a, const rn_region *region);
/* Makes `node` the cause of a failure, unless the fact has one that ranks as high. */
void rn_fact_fail(rn_row_fact *fact, rn_row_kind kind, const rn_node *node);
/* Passes on the failure of `from`, if it outranks that of `fact`. */
void rn_fact_inherit(rn_row_fact *fact, const rn_row_fact *from);
/* Replaces what is known of a result, unless it is fed. */
void rn_rows_record(rn_row_analysis *a, const rn_port *port, const rn_row_fact *fact);
/* The expansion of `gradients` or an optimiser that ends at this node, or NULL. */
const rn_expansion *rn_backward_pass_at(const rn_graph *graph, size_t id);

/* ---- ops.c and control_flow.c: each finds the facts of a node's results ---- */

rn_status rn_rows_visit_op(rn_row_analysis *a, const rn_node *node);
/* For the ops that are marked RN_ACTS. */
rn_status rn_rows_visit_action(rn_row_analysis *a, const rn_node *node);

/* ---- kernels.c ---- */

/* A builder that lowers one op, whose values are facts. */
typedef struct rn_row_tracer {
    rn_builder builder;
    rn_row_analysis *analysis;
    bool sees_rows;   /* some argument has rows or a count of them */
    bool makes_count; /* the lowering put the number of rows in a constant */
    bool reads_count; /* a kernel that could not be evaluated read such a number */
} rn_row_tracer;

rn_row_tracer rn_row_tracer_start(rn_row_analysis *a);

/* ---- loop_nests.c ---- */

/* Sets the kind and the stride of a kernel's results, which all have their rows alike. */
void rn_rows_through_kernel(const rn_row_analysis *a, const rn_kernel_desc *desc,
                            const rn_row_fact *const *inputs, rn_row_fact *result);

/* ---- find.c ---- */

/* The error for a fact that failed. `name` is the fetch that it belongs to. */
rn_status rn_rows_explain(const rn_row_fact *fact, const char *name);
/* Checks the arguments that the public calls share, and then analyses the graph. */
rn_status rn_rows_start(rn_row_analysis *a, const rn_feed *feeds, const int *axes, size_t count);

#endif
