/* Fusing two kernel descriptors into one, by concatenating their elementwise code. The value that
 * passed between them through memory stays in a register:
 *
 *     t = elementwise(x, b)  { r0 = x; r1 = b; r2 = add r0, r1; store r2 }
 *     y = elementwise(t)     { r0 = t; r1 = 0; r2 = max r0, r1; store r2 }
 *
 *     y = elementwise(x, b)  { r0 = x; r1 = b; r2 = add r0, r1; r3 = 0; r4 = max r2, r3; store r4 }
 *
 * These functions say only whether that can be done. Whether it pays is for their callers. */
#ifndef RN_OPS_FUSION_H
#define RN_OPS_FUSION_H

#include "ops/view.h"

/* A kernel, with a number for each input that is equal only for the same array. */
typedef struct rn_fusee {
    const rn_kernel_desc *desc;
    int ids[RN_MAX_MAP_INPUTS];
} rn_fusee;

/* The result. `desc` points into the struct itself, so rn_kernel_keep it before copying. */
typedef struct rn_fusion {
    rn_kernel_desc desc;
    int ids[RN_MAX_MAP_INPUTS]; /* of its inputs; its outputs are those of the later kernel */

    rn_operand operands[RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS];
    rn_view_set reads;
    rn_instr code[RN_MAX_CODE];
    rn_instr prologue[RN_MAX_CODE];
    int first_loaded; /* the inputs before it are the core's own */
    bool is_too_large;
} rn_fusion;

/* Rewrites a map so that it reads no input twice, and has as constants in its code those inputs
 * whose one element is given in `scalars`. The others have NULL there. */
bool rn_fuse_scalars(const rn_fusee *map, const void *const *scalars, rn_fusion *out);
/* The producer is a map with one output, which the consumer reads as that input. */
bool rn_fuse_maps(const rn_fusee *producer, const rn_fusee *consumer, int input, rn_fusion *out);
/* Which families the next two functions are for. */
bool rn_family_takes_epilogue(rn_family family);
bool rn_family_takes_prologue(rn_family family);
/* Appends a map to the epilogue of the kernel whose result it reads as that input. The new inputs
 * are the kernel's and then the map's others, in order, but for repeats. The kernel must not have a
 * prologue yet. */
bool rn_fuse_epilogue(const rn_fusee *kernel, const rn_fusee *map, int input, rn_fusion *out);
/* Moves a map with one output into the prologue of the kernel that reads it as that input. With
 * `keeps`, the map's result is still stored, as one more output of the kernel. */
bool rn_fuse_prologue(const rn_fusee *map, const rn_fusee *kernel, int input, bool keeps,
                      rn_fusion *out);

#endif
