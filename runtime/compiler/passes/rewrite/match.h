/* Where a pattern was found among the steps. */
#ifndef RN_RUNTIME_COMPILER_PASSES_REWRITE_MATCH_H
#define RN_RUNTIME_COMPILER_PASSES_REWRITE_MATCH_H

#include "runtime/compiler/passes/rewrite/patterns.h"
#include "runtime/compiler/passes/rewrite/rewrite.h"

/* An input of a step. */
typedef struct rn_use {
    const rn_step *step;
    int input;
} rn_use;

typedef struct rn_match {
    rn_use names[RN_NAME_COUNT]; /* with no step for a name that was not met */
    rn_shape frame;              /* [outer, length, inner], once an axis has been met */
    int step_count;
    unsigned dtypes; /* a bit for that of each step's result */
} rn_match;

static inline rn_buffer *rn_match_buffer(const rn_match *match, rn_pattern_token name) {
    const rn_use *use = &match->names[name - RN_T_X];
    return use->step ? use->step->operands[use->input] : NULL;
}

/* Reads a result along the frame's axis at each point of the frame. */
static inline rn_view rn_frame_spread(const rn_shape *frame) {
    return (rn_view){.strides = {frame->dims[2], 0, 1}};
}

static inline int rn_pattern_token_arity(int token) {
    if (token < RN_OPCODE_COUNT)
        return rn_opcodes[token].arity;
    return token == RN_T_EITHER ? 2 : token < RN_T_X;
}

/* The step that computes the buffer, if it is only a cast from a float. Otherwise NULL. */
const rn_step *rn_cast_nearby(const rn_rewriter *r, const rn_buffer *buffer);
/* Goes back past casts to wider floats, but stops at a buffer of the dtype that is `far_enough`. */
rn_buffer *rn_before_widening(const rn_rewriter *r, rn_buffer *buffer, rn_dtype far_enough);

/* Whether the step is the root of the pattern, and nothing else reads the steps within it. */
bool rn_match_find(rn_rewriter *r, const uint8_t *pattern, rn_match *out);

#endif
