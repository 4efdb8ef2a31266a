/* The reference random numbers. Each is computed from its position in the stream alone. */
#include "ops/philox.h"
#include "ops/reference/families.h"

static rn_scalar draw(rn_distribution distribution, uint64_t seed, uint64_t position) {
    uint32_t words[4];
    rn_philox_block(seed, position / 4, words);
    if (distribution == RN_RANDOM_BITS)
        return (rn_scalar){.u = words[position % 4]};
    if (distribution == RN_RANDOM_UNIFORM)
        return (rn_scalar){.f = rn_philox_uniform(words[position % 4])};
    float normals[2];
    rn_philox_normals(words + (position & 2), normals);
    return (rn_scalar){.f = normals[position % 2]};
}

rn_status rn_reference_random(const rn_kernel_desc *desc, void *const *operands) {
    const uint64_t *stream = operands[0];
    for (int64_t i = 0; i < rn_core_result(desc).count; i++)
        rn_core_store(desc, operands, i,
                      draw(desc->distribution, stream[0], stream[1] + (uint64_t)i));
    return RN_OK;
}
