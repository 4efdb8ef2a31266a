/* Random numbers. Each depends only on its position in the stream, so threads can share them. */
#include <string.h>

#include "devices/cpu/cpu.h"

enum { BLOCK = 4 }; /* the numbers that Philox makes at once */

/* An item is a number. */
static rn_fault draw(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    const uint64_t *stream = call->operands[0];
    rn_distribution distribution = kernel->desc->distribution;
    for (int64_t count; first < end; first += count) {
        uint64_t position = stream[1] + (uint64_t)first;
        uint32_t *out = (uint32_t *)call->operands[1] + first, block[BLOCK];
        int64_t skipped = (int64_t)(position % BLOCK), whole = skipped ? 0 : (end - first) / BLOCK;
        kernel->isa->random(distribution, whole ? out : block, stream[0], position / BLOCK,
                            RN_MAX(whole, 1));
        count = whole ? whole * BLOCK : RN_MIN(end - first, BLOCK - skipped);
        if (!whole)
            memcpy(out, block + skipped, (size_t)count * sizeof *out);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_random(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    int64_t count = kernel->desc->operands[1].count;
    rn_cpu_set_task(kernel, draw, count, (double)count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_random_method = {"Philox", sizeof(rn_cpu_kernel), NULL, prepare_random};
