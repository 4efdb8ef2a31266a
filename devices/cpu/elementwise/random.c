/* Random numbers from the counter-based generator Philox. Each number depends only on its position
 * in the stream, so the threads can divide the work in any way. */
#include <string.h>

#include "devices/cpu/cpu.h"

enum { BLOCK = 4 }; /* the numbers that Philox makes at once */

static const double nanoseconds_per_number = 1;

/* An item is a number. Whole blocks go straight to the output, and a partial block at either end
 * goes through a buffer. */
static rn_fault draw(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    const uint64_t *stream = call->operands[0];
    rn_distribution distribution = kernel->desc->distribution;
    while (first < end) {
        uint64_t seed = stream[0], position = stream[1] + (uint64_t)first;
        uint32_t *out = (uint32_t *)call->operands[1] + first;
        int64_t skipped = (int64_t)(position % BLOCK);
        int64_t whole_blocks = skipped ? 0 : (end - first) / BLOCK;
        if (whole_blocks) {
            kernel->isa->random(distribution, out, seed, position / BLOCK, whole_blocks);
            first += whole_blocks * BLOCK;
        } else {
            uint32_t block[BLOCK];
            int64_t count = RN_MIN(end - first, BLOCK - skipped);
            kernel->isa->random(distribution, block, seed, position / BLOCK, 1);
            memcpy(out, block + skipped, (size_t)count * sizeof *out);
            first += count;
        }
    }
    return RN_NO_FAULT;
}

static rn_status prepare_random(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    int64_t count = kernel->desc->operands[1].count;
    rn_cpu_set_task(kernel, draw, count, nanoseconds_per_number * (double)count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_random_method = {"Philox", sizeof(rn_cpu_kernel), NULL, prepare_random};
