/* Pruning: which of a graph's values some fetches need, given some feeds. */
#ifndef RN_RUNTIME_PROGRAM_PRUNING_H
#define RN_RUNTIME_PROGRAM_PRUNING_H

#include "graph/snapshot.h"

/* What is known of one port of the graph. Indices are kept plus one, so that zero means none. */
typedef struct rn_port_facts {
    const rn_port *needed_for; /* a fetch that needs it, or NULL */
    /* The same tensor, from before any identities and any loops that leave it as it is. */
    const rn_port *origin;
    bool is_overridden;   /* a feed upstream may contradict what was known of it at load */
    bool is_in_cone;      /* of a node's first port */
    bool is_followed;     /* of a node's first port: its inputs have been marked */
    bool is_loop_variant; /* it may change from one iteration of a loop to the next */
    bool is_run_variant;  /* it may change from one run to the next, for the same shapes */
    uint8_t fed_flag;     /* RN_FED_FALSE, RN_FED_TRUE or 0 */
    int feed, value;
    int update;                 /* of a variable: the value that it last got */
    const rn_node *only_reader; /* if it is needed, and by just one operand of one node */
    /* If it is also computed before its loop, for all the steps at once: that value, and the node
     * that gives the body one step's part of it, or NULL if its reader is hoisted too. */
    int hoisted;
    const rn_node *row_reader;
    /* These are of a node's first port. */
    const rn_node *twin; /* that is computed in place of this cond or loop, or NULL */
    bool is_assembled, is_twin_assembled;
} rn_port_facts;

enum { RN_FACTS_PER_PAGE = 32 };

typedef struct rn_pruning {
    const rn_snapshot *graph;
    bool initializes; /* a variable stands for its initial value */
    /* A constant or an op is fed. That may contradict any part of the graph, so all is looked at.
     */
    bool feeds_inner_values;
    RN_LIST(const rn_node *) nodes; /* the cone, in the graph's order */
    rn_port_facts **pages;          /* a page table, by port id, that covers the cone */
    rn_arena arena;
} rn_pruning;

/* cone.c: finds the cone of the feeds and fetches. The caller then notes the feeds in the facts. */
rn_status rn_pruning_open(rn_pruning *pruning, const rn_port *const *ports, size_t count);
/* Also after a failure. */
void rn_pruning_release(rn_pruning *pruning);

/* twins.c: the second gives the node that computes this one's results, or NULL if it has no twin.
 */
void rn_pruning_choose_twins(const rn_pruning *pruning);
const rn_node *rn_chosen_twin(const rn_pruning *pruning, const rn_node *node);

/* Fills in the facts. Fails if an input that is needed is not fed, or an op is not supported. */
rn_status rn_pruning_mark(rn_pruning *pruning, const rn_port *const *fetches, size_t count);
/* A fetch for which the node must be computed, or NULL. */
const rn_port *rn_node_needed_for(const rn_pruning *pruning, const rn_node *node);
/* The branch of a cond whose predicate is known already, or NULL. */
const rn_region *rn_known_branch(const rn_pruning *pruning, const rn_node *cond);
/* Whether the node is an assert of one bool that is known to be true. */
bool rn_is_known_assert(const rn_pruning *pruning, const rn_node *node);
/* Whether the node is a slice whose bounds may change from one iteration of a loop to the next, or
 * a gather at a loop's counter. */
bool rn_is_dynamic_slice(const rn_pruning *pruning, const rn_node *node);
/* Whether a loop's body gives that variable back as it got it. */
bool rn_is_loop_invariant(const rn_pruning *pruning, const rn_node *loop, int variable);

/* The value's origin, also from before the loops around it that leave it as it is. */
const rn_port *rn_source_of(const rn_pruning *pruning, const rn_value *value);
/* Whether it is an induction variable: an integer scalar to which each step of its loop adds a
 * constant.
 */
bool rn_is_counter(const rn_pruning *pruning, const rn_value *value);

static inline rn_port_facts *rn_facts_of(const rn_pruning *pruning, const rn_value *value) {
    size_t id = rn_port_of(value)->id;
    return &pruning->pages[id / RN_FACTS_PER_PAGE][id % RN_FACTS_PER_PAGE];
}

#endif
