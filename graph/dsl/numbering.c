/* Numbers the statements that bind one name inside `for` and `if` blocks, in a walk of the syntax
 * tree. parser.h says why. */
#include "graph/dsl/parser.h"

#include "base/hash.h"

/* A name in the graph shows how many loops are around it, so each depth counts for itself. The
 * depths past these share the last count. */
enum { DEPTHS = 8 };

/* The state for the top level, or for the body of one def. */
typedef struct numbering {
    rn_arena arena;
    rn_map counters; /* from a name to its next ordinal at each depth */
} numbering;

typedef enum step {
    ASSIGN,
    REWIND, /* takes a branch's ordinals back, for the other branch to use */
    RESTORE /* and then makes sure that they are used up */
} step;

static rn_status visit_name(numbering *n, rn_expr *name, int loops, step what) {
    size_t *counters = rn_map_get(&n->counters, name->name, strlen(name->name));
    if (!counters) {
        counters = RN_NEW(&n->arena, size_t, DEPTHS);
        if (!counters)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_map_put(&n->counters, name->name, strlen(name->name), counters));
    }
    size_t *next = &counters[RN_MIN(loops, DEPTHS - 1)];
    if (what == ASSIGN)
        name->ordinal = (*next)++;
    else
        *next = what == REWIND ? RN_MIN(*next, name->ordinal) : RN_MAX(*next, name->ordinal + 1);
    return RN_OK;
}

static rn_status visit(numbering *n, rn_statement *statement, bool in_block, int loops, step what) {
    for (; statement; statement = statement->next) {
        for (rn_expr *name = rn_bound_names(statement); in_block && name; name = name->next)
            RN_TRY(visit_name(n, name, loops, what));
        if (statement->kind == RN_STATEMENT_DEF) {
            RN_TRY(what == ASSIGN ? rn_number_bindings(statement->body) : RN_OK);
            continue;
        }
        RN_TRY(visit(n, statement->body, in_block || statement->kind != RN_STATEMENT_WITH,
                     loops + (statement->kind == RN_STATEMENT_FOR), what));
        bool shares = what == ASSIGN && statement->otherwise;
        RN_TRY(visit(n, shares ? statement->body : NULL, true, loops, REWIND));
        RN_TRY(visit(n, statement->otherwise, true, loops, what));
        RN_TRY(visit(n, shares ? statement->body : NULL, true, loops, RESTORE));
    }
    return RN_OK;
}

rn_status rn_number_bindings(rn_statement *statements) {
    numbering n = {0};
    rn_status status = visit(&n, statements, false, 0, ASSIGN);
    rn_map_release(&n.counters);
    rn_arena_release(&n.arena);
    return status;
}
