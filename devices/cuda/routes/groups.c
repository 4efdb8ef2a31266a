/* Finds the convolutions that take their pool. The kernel applies its epilogue to the maximum of
 * four sums, which is the same for a bias and a clamp, as those are monotonic. */
#include "devices/cuda/routes/groups.h"

#include "ops/epilogue.h"

static bool can_take_pool(const rn_member *member, const rn_kernel_desc *pool) {
    const rn_kernel_desc *convolution = member->desc;
    if (member->readers != 1 || !rn_pool_halves(convolution, pool))
        return false;
    rn_bias_clamp epilogue = rn_match_bias_clamp(convolution, convolution->image.out_channels);
    return epilogue.is_whole && !epilogue.residual;
}

void rn_cuda_choose_fused(rn_device *device, const rn_cuda_card *card,
                          const rn_cuda_inquiry *inquiry, const rn_group *offer, int *out_last) {
    for (int i = 0; i < offer->count; i++) {
        const rn_member *pool = &offer->members[i];
        bool is_pool = pool->desc && pool->desc->family == RN_POOL;
        int producer = is_pool ? pool->producers[0] : RN_NO_MEMBER;
        if (producer == RN_NO_MEMBER || !can_take_pool(&offer->members[producer], pool->desc))
            continue;
        const rn_kernel_desc *convolution = offer->members[producer].desc;
        const rn_cuda_route *route;
        if (!rn_cuda_choose_route(device, card, inquiry, convolution, &route) &&
            route == &rn_cuda_direct_route &&
            (!inquiry->confirms ||
             inquiry->confirms(device, &rn_cuda_pooled_conv_route, convolution)))
            out_last[producer] = out_last[i] = i;
    }
}

rn_kernel_desc rn_cuda_fused_desc(const rn_group *group, rn_operand operands[RN_CUDA_BUFFERS]) {
    return rn_absorb_pool(group->members[0].desc, group->members[1].desc, operands);
}
