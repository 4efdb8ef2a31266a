/* The exporter: a pretty-printer that writes a graph as source in the language. It first makes an
 * outline of which values get statements and which are inlined, and then writes the text. */
#ifndef RN_FORMATS_EXPORT_EXPORT_H
#define RN_FORMATS_EXPORT_EXPORT_H

#include "graph/dsl/operators.h"
#include "graph/names.h"

/* A unit is what is written as one call: a node, or the whole expansion of an op such as `adam`. */
typedef struct rn_unit {
    const rn_node *node;           /* its last node */
    const rn_expansion *expansion; /* NULL for a single node */
    const rn_call *call;           /* NULL for an input, a constant, a variable or a parameter */
    const rn_request *request;
    bool is_statement, is_inline;
    const char *statement; /* the first name that its statement binds */
    int depth;             /* how deeply it is inlined in that statement */
} rn_unit;

typedef struct rn_port_outline {
    rn_unit *producer;
    const rn_unit *reader; /* the earliest reader that is written */
    size_t reads;
    bool needs_name, is_bound, has_all_names;
    bool is_leader;         /* a node is colocated with it, so it is never inlined */
    const char *local_name; /* of a loop's parameter */
    const char *key;        /* its name in the file of weights */
} rn_port_outline;

typedef struct rn_export {
    const rn_graph *graph;
    rn_arena arena;
    rn_unit *units;         /* for each node */
    rn_port_outline *ports; /* for each port */
    RN_LIST(const char *) keys;
    RN_LIST(const rn_tensor *) weights; /* for each key; they borrow the graph's data */
    RN_LIST(rn_blob *) pinned;          /* the deferred ones among them */
    const char *weights_file;

    rn_text text;
    int indent;
    rn_map dims;            /* from each dimension name that has been written to its first use */
    size_t generated_names; /* counts the names given to defs and parameters */
    rn_status status;
} rn_export;

static inline rn_port_outline *rn_outline_of(const rn_export *e, const rn_value *value) {
    return &e->ports[rn_port_of(value)->id];
}

static inline bool rn_same_request(const rn_request *a, const rn_request *b) {
    return a->colocated == b->colocated && !strcmp(a->text, b->text);
}

/* ---- outline.c ---- */

/* `graph` must have been pruned (graph/prune.h). Release the export even after a failure. */
rn_status rn_export_start(rn_export *e, const rn_graph *graph);
void rn_export_release(rn_export *e);
/* Decides whether each unit is dropped, inlined or given a statement, and lists the weights. */
rn_status rn_export_outline(rn_export *e);
int rn_unit_result_count(const rn_unit *unit);
const rn_value *rn_unit_result(const rn_unit *unit, int index);
/* Whether a unit's results come as a list, even if there is only one. */
bool rn_unit_gives_list(const rn_unit *unit);
/* Of the names that a value was given, the one that its statement binds. */
const char *rn_first_name(const rn_export *e, const rn_value *value);

/* ---- weights.c ---- */

/* Whether a constant is small enough to be written as its elements. */
bool rn_fits_in_source(const rn_value *constant);
/* Gives a key to each larger constant that is written. */
rn_status rn_export_list_weights(rn_export *e);

/* ---- tokens.c ---- */

void rn_write(rn_export *e, const char *text);
void rn_write_name(rn_export *e, const char *name);
void rn_write_string(rn_export *e, const char *string);
void rn_write_dtype(rn_export *e, rn_dtype dtype);
void rn_write_number(rn_export *e, rn_scalar number, rn_dtype dtype);
/* Whether a string literal can hold the text unchanged. */
bool rn_is_printable(const char *text);
/* Writes a constant's elements. With `says_dtype` they are wrapped in constant(). */
void rn_write_literal(rn_export *e, const rn_value *constant, bool says_dtype);
/* Whether a constant's bare elements would be read back with its own dtype. */
bool rn_literal_shows_dtype(const rn_value *constant);

/* ---- expression.c and subscript.c ---- */

/* Whether a value is written as its elements wherever it is read. */
bool rn_is_literal(const rn_export *e, const rn_value *value);
/* Writes a value's name or its expression, in parentheses if that is below `min_precedence`. */
void rn_write_value(rn_export *e, const rn_value *value, int min_precedence);
/* Writes values that each keep their own dtype, with commas between them. */
void rn_write_values(rn_export *e, rn_values values);
/* Writes the right-hand side of a unit's statement. */
void rn_write_unit(rn_export *e, const rn_unit *unit);
/* Writes a strided_slice or a gather as x[...]. Returns false if that cannot express the call. */
bool rn_write_subscript(rn_export *e, const rn_call *call);

enum { RN_PRECEDENCE_OPERAND = RN_PRECEDENCE_POWER + 1 };

/* ---- statement.c ---- */

/* Fills e->text from the outline, and checks that the text loads. */
rn_status rn_export_write(rn_export *e);

#endif
