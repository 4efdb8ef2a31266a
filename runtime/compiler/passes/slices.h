/* Chains of CPU kernels that walk a large batch in slices. Each thread takes a slice through the
 * whole chain, so what passes between the kernels stays in its cache and no thread waits. */
#ifndef RN_RUNTIME_COMPILER_PASSES_SLICES_H
#define RN_RUNTIME_COMPILER_PASSES_SLICES_H

#include "runtime/compiler/ir.h"

enum { RN_LONGEST_CHAIN = 12, RN_MOST_CHAIN_INPUTS = 32 };

/* The step that runs a chain has its links' other inputs, in order, and the last link's output. */
struct rn_chain {
    rn_step *links[RN_LONGEST_CHAIN]; /* each but the first reads the output of the one before */
    int length, workers;
    /* A batch of sequences is first cut into `rounds`, one for each, as its heads are not evenly
     * spaced. Any other has one round. */
    int64_t rounds;
    rn_kernel_desc *of_round[RN_LONGEST_CHAIN]; /* each link's share of one */
    int64_t units, slice; /* images, heads or rows: in a round, and in each slice but its last */
};

/* Whether an input of a link is the output of the link before. */
static inline bool rn_chain_passes(const rn_chain *chain, int link, int input) {
    return link && chain->links[link]->operands[input] == rn_step_output(chain->links[link - 1]);
}

/* How far an operand moves on from one of `units` equal parts of a kernel to the next. */
int64_t rn_unit_stride(const rn_kernel_desc *desc, int operand, int64_t units);
/* A descriptor that does only the first `count` of them; NULL when out of memory. */
rn_kernel_desc *rn_kernel_part(const rn_kernel_desc *whole, int64_t units, int64_t count,
                               rn_arena *arena);

/* sliced_kernel.c: as a device's prepare. It also gives each link a kernel, for its name. */
rn_status rn_chain_prepare(rn_device *cpu, const rn_chain *chain, rn_constant *const *constants,
                           rn_arena *arena, rn_kernel **out);

#endif
