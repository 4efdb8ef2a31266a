/* The state of one backward pass, which the files of automatic differentiation share.
 *
 * The functions here that give a value or nothing keep their error in the builder. */
#ifndef RN_GRAPH_TRAINING_BACKWARD_H
#define RN_GRAPH_TRAINING_BACKWARD_H

#include "graph/clone.h"
#include "graph/control.h"
#include "ops/gradient.h"

/* How a partial gradient is held. The three after the first are for a tensor that a loop reads at
 * every step. They are as small as what one step reads, and two of one form are added by
 * concatenating their keys and their values, which are vectors. */
typedef enum rn_partial_form {
    RN_PARTIAL_WHOLE,    /* `value` is shaped like the tensor, or is a list like the list */
    RN_PARTIAL_ELEMENTS, /* `value` is for the elements whose flat positions are `key` */
    RN_PARTIAL_ROWS,     /* `value` is for the rows whose indices are `key` */
    RN_PARTIAL_FACTORS,  /* of a matrix: it is transpose(key) @ value */
    RN_PARTIAL_ITEM,     /* of a list: `value` is for item `key` */
    RN_PARTIAL_ITEMS     /* of a list: the rows of `value` are for the items `key` */
} rn_partial_form;

typedef struct rn_partial {
    rn_partial_form form;
    const rn_value *value, *key;
    struct rn_partial *next;
} rn_partial;

/* A queue, in the order of arrival. */
typedef struct rn_partials {
    rn_partial *first, *last;
} rn_partials;

typedef struct rn_port_state {
    bool requires_grad;   /* it is a differentiable function of some x */
    bool reaches_y;       /* some y is a differentiable function of it */
    bool is_live;         /* its region's results need it */
    bool varies;          /* it may differ between two runs of its region */
    const rn_value *item; /* of a list: something written to it that requires a gradient */
    rn_partials partials; /* one from each reader, until they are replaced by their sum */
    /* These are for a node's first port. A cond or a loop has a twin, whose results are `records`
     * as the backward pass sees them. A node in a region is on the records from `first_record`. */
    const rn_node *twin;
    const rn_value **records;
    int first_record;
} rn_port_state;

/* The pass covers only the nodes from the first x to the last y. */
typedef struct rn_backward {
    rn_graph *graph;
    rn_builder *b;
    size_t first_node, end_node, first_port, end_port;
    const rn_value *loss_scale; /* multiplies the seeds; or NULL */
    rn_port_state *ports;
    rn_port_state unrelated; /* stands for every port before the first */
    /* Maps the values of a forward region to what the backward region has of them. */
    rn_cloner recalled;
    const rn_region *region; /* the forward one that is being reversed, or NULL */
    int open_loops;          /* the backward loops that are being built */
    rn_arena arena;
} rn_backward;

static inline rn_port_state *rn_state_of(rn_backward *s, const rn_value *value) {
    size_t id = rn_port_of(value)->id;
    return id < s->first_port ? &s->unrelated : &s->ports[id - s->first_port];
}

static inline bool rn_requires_grad(rn_backward *s, const rn_value *value) {
    return rn_state_of(s, value)->requires_grad;
}

static inline const rn_value *rn_recall(const rn_backward *s, const rn_value *value) {
    return rn_cloner_find(&s->recalled, value);
}

/* Said of a value that has a gradient, which is either a float or a list's handle. */
static inline bool rn_is_handle(const rn_value *value) {
    return value->dtype == RN_I64;
}

/* ---- activity.c ---- */

/* Sets `requires_grad`, `reaches_y` and `item`. */
void rn_find_activity(rn_backward *s, rn_values ys, rn_values xs);
/* Moves g->param and g->item on to the next tensor of the call that requires a gradient. */
bool rn_next_differentiable(rn_backward *s, rn_grad *g);
bool rn_passes_gradients(rn_backward *s, const rn_node *node);
/* The value from before the identities that only pass it on. */
const rn_value *rn_skip_identities(const rn_value *value);

/* ---- autodiff.c ---- */

/* Turns the partial gradients of a node's results into ones for its inputs. */
rn_status rn_backpropagate(rn_backward *s, const rn_node *node);

/* ---- partials.c ---- */

/* The value that holds this one's partials, from before the identities that only pass it on. */
const rn_value *rn_receiver_of(const rn_backward *s, const rn_value *value);
/* A partial with no value adds nothing. */
void rn_add_partial(rn_backward *s, const rn_value *to, rn_partial partial);
/* Replaces a value's partial gradients by their sum. Gives NULL if it has none. */
const rn_value *rn_accumulate(rn_backward *s, const rn_value *value);
/* The same, but gives zeros if it has none. */
const rn_value *rn_gradient_or_zeros(rn_backward *s, const rn_value *value);
/* Takes a tensor's partials of one of the three small forms, as one, which may have no value. */
rn_partial rn_take_partials(rn_backward *s, const rn_value *value, rn_partial_form form);
/* The partial for g's tensor in a small form, if it has one and a loop would gain by it. */
rn_partial rn_small_partial(rn_backward *s, const rn_grad *g);

/* ---- list_gradients.c ---- */

/* The gradient of a list is a list, at least as long, whose unwritten items stand for zeros. */
const rn_value *rn_sum_list_partials(rn_backward *s, const rn_value *list);
const rn_value *rn_zero_list(rn_backward *s, const rn_value *list);
/* For a call that reads or gives a list. `g` has the recalled values. */
rn_status rn_reverse_list_op(rn_backward *s, const rn_node *node, const rn_grad *g);

/* ---- tape.c ---- */

/* Adds a twin of a cond or a loop: a copy that also gives what its regions compute. */
rn_status rn_add_twin(rn_backward *s, const rn_node *owner);
/* How many steps a loop took. */
const rn_value *rn_step_count(rn_backward *s, const rn_node *loop);
/* Recalls a region's values in the open region. `step` is NULL for a branch. */
rn_status rn_recall_region(rn_backward *s, const rn_region *region, const rn_value *step);
/* Gives a new op's result the shape that is known of a forward value. */
const rn_value *rn_declared_like(rn_backward *s, const rn_value *fresh, const rn_value *forward);
/* Lists the nodes that a region's results need, in order. */
rn_status rn_live_nodes(rn_backward *s, const rn_region *region, const rn_node ***out_nodes,
                        int *out_count);
/* Whether a loop's body gives that variable back as it got it. */
bool rn_keeps_variable(const rn_node *loop, int position);

/* ---- control_gradients.c ---- */

rn_status rn_reverse_cond(rn_backward *s, const rn_node *cond);
rn_status rn_reverse_loop(rn_backward *s, const rn_node *loop);

#endif
