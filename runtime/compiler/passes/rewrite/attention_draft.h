/* An attention kernel in the making, in a form that lets an operand be traced back through the
 * steps that compute it. Batches, heads and queries are all just axes of the `rows` here, which
 * split as a transpose needs. One of them becomes the queries again at the end. */
#ifndef RN_RUNTIME_COMPILER_PASSES_REWRITE_ATTENTION_DRAFT_H
#define RN_RUNTIME_COMPILER_PASSES_REWRITE_ATTENTION_DRAFT_H

#include "ops/attention.h"
#include "runtime/compiler/passes/rewrite/rewrite.h"

/* The slots of a draft's operands that follow the queries, keys, values and masks. */
enum {
    RN_APPENDED_KEYS = RN_FIRST_MASK + RN_MAX_MASKS,
    RN_APPENDED_VALUES,
    RN_ATTENDED, /* the result */
    RN_POSITION, /* not an operand: the number of each query, if the attention is causal */
    RN_SCORES,   /* likewise: the scores or weights that a search has reached */
    RN_DRAFT_SLOTS
};

/* What each of the draft's rows reads of a buffer. Only keys and values are more than one row. */
typedef struct rn_draft_operand {
    rn_buffer *buffer;
    rn_view start; /* over the draft's rows */
    rn_head_matrix matrix;
} rn_draft_operand;

typedef struct rn_attention_draft {
    rn_shape rows;
    rn_draft_operand operands[RN_DRAFT_SLOTS];
    rn_attention_desc desc; /* but for its batch, heads, queries and result */
    int mask_count;
} rn_attention_draft;

/* ---- attention_draft.c ---- */

rn_attention_draft rn_draft_of(const rn_step *attention);
/* The operand in that slot reads a dense array, whose points are those of `source`. This gives, for
 * each view of `source`, what the operand would read through it. The rows may be split, so the
 * results hold only until the next call, unless they are put in slots. */
bool rn_draft_compose(rn_attention_draft *draft, int slot, rn_view_set source,
                      rn_draft_operand *out);
/* Replaces the rewriter's step by the kernel, if its device takes that. */
bool rn_draft_finish(rn_rewriter *r, const rn_attention_draft *draft);

/* ---- attention_operands.c ---- */

/* Traces the inputs back past whatever the kernel can do itself: moves, scales, concatenations, and
 * casts from `dtype`. Gives whether any has changed. */
bool rn_draft_absorb(rn_rewriter *r, rn_attention_draft *draft, rn_dtype dtype);
/* Whether a map multiplies that input by a constant of moderate size, which is then *factor. */
bool rn_map_scales(rn_rewriter *r, const rn_step *map, int input, double *factor);

#endif
