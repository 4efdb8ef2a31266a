/* Writing a graph as source in the language: first an outline of what goes where, then the text. */
#ifndef RN_FORMATS_EXPORT_EXPORT_H
#define RN_FORMATS_EXPORT_EXPORT_H

#include "graph/dsl/operators.h"
#include "graph/names.h"

/* What is written as one call: a node, or all that an op such as `adam` expanded to. */
typedef struct rn_unit {
    const rn_node *node;           /* its last */
    const rn_expansion *expansion; /* NULL for a single node */
    const rn_call *call;           /* NULL for an input, a constant, a variable or a parameter */
    const rn_request *request;
    bool is_statement, is_inline;
    const char *statement; /* the first name that its statement binds */
    int depth;             /* within that statement */
} rn_unit;

typedef struct rn_port_outline {
    rn_unit *producer;
    const rn_unit *reader; /* the first that is written */
    size_t reads;
    bool needs_name, is_bound, has_all_names;
    bool is_leader;         /* of a colocation, and so named if it is written at all */
    const char *local_name; /* of a loop's parameter */
    const char *key;        /* among the weights */
} rn_port_outline;

typedef struct rn_export {
    const rn_graph *graph;
    rn_arena arena;
    rn_unit *units;         /* for each node */
    rn_port_outline *ports; /* for each port */
    RN_LIST(const char *) keys;
    RN_LIST(const rn_tensor *) weights; /* for each key; they borrow the graph's data */
    const char *weights_file;

    rn_text text;
    int indent;
    rn_map dims;            /* the names that have been written, and where */
    size_t generated_names; /* counts the names of defs and parameters */
    rn_status status;
} rn_export;

static inline rn_port_outline *rn_outline_of(const rn_export *e, const rn_value *value) {
    return &e->ports[rn_port_of(value)->id];
}

static inline bool rn_same_request(const rn_request *a, const rn_request *b) {
    return a->colocated == b->colocated && !strcmp(a->text, b->text);
}

/* ---- outline.c ---- */

/* Release it even after a failure. */
rn_status rn_export_start(rn_export *e, const rn_graph *graph);
void rn_export_release(rn_export *e);
/* Decides what is dropped, inline or a statement, and lists the weights. */
rn_status rn_export_outline(rn_export *e);
int rn_unit_result_count(const rn_unit *unit);
const rn_value *rn_unit_result(const rn_unit *unit, int index);
/* Whether its results come as a list, even if there is one. */
bool rn_unit_gives_list(const rn_unit *unit);
/* Of the names that a value was given, the one that its statement binds. */
const char *rn_first_name(const rn_export *e, const rn_value *value);

/* ---- weights.c ---- */

/* Whether a constant is small enough to be written as its elements. */
bool rn_fits_in_source(const rn_value *constant);
/* Gives a key to each other constant that is written. */
rn_status rn_export_list_weights(rn_export *e);

/* ---- tokens.c ---- */

void rn_write(rn_export *e, const char *text);
void rn_write_name(rn_export *e, const char *name);
void rn_write_string(rn_export *e, const char *string);
void rn_write_dtype(rn_export *e, rn_dtype dtype);
void rn_write_number(rn_export *e, rn_scalar number, rn_dtype dtype);
/* Whether a string can hold it unchanged. */
bool rn_is_printable(const char *text);
/* A constant's elements. With `says_dtype` they are wrapped in constant(). */
void rn_write_literal(rn_export *e, const rn_value *constant, bool says_dtype);
/* Whether its elements alone would be read as its own dtype. */
bool rn_literal_shows_dtype(const rn_value *constant);

/* ---- expression.c and subscript.c ---- */

/* Whether it is written as its elements wherever it is read. */
bool rn_is_literal(const rn_export *e, const rn_value *value);
/* Its name, or its expression, in parentheses if that binds less tightly than `weakest`. */
void rn_write_value(rn_export *e, const rn_value *value, int min_precedence);
/* Values that each keep their own dtype, with commas between them. */
void rn_write_values(rn_export *e, rn_values values);
/* What follows the = of its statement. */
void rn_write_unit(rn_export *e, const rn_unit *unit);
/* A strided_slice or a gather as x[...], if it can be. */
bool rn_write_subscript(rn_export *e, const rn_call *call);

enum { RN_PRECEDENCE_OPERAND = RN_PRECEDENCE_POWER + 1 };

/* ---- statement.c ---- */

/* Fills e->text from the outline. */
rn_status rn_export_write(rn_export *e);

#endif
