/* The kernels that a GPU fuses as a group: a direct convolution and the 2x2 max pool after it. */
#ifndef RN_DEVICES_CUDA_ROUTES_GROUPS_H
#define RN_DEVICES_CUDA_ROUTES_GROUPS_H

#include "devices/cuda/routes/route.h"
#include "devices/group.h"

/* A copy over the bus that is larger than this is left out of a CUDA graph. It takes so much longer
 * than its launch that nothing is lost. */
enum { RN_CUDA_MAX_GRAPH_COPY = 16 << 20 };

extern const rn_cuda_route rn_cuda_direct_route, rn_cuda_pooled_conv_route;

/* As `choose_groups` in rn_device_vtable, for an offer of RN_GROUP_FUSED. */
void rn_cuda_choose_fused(rn_device *device, const rn_cuda_card *card,
                          const rn_cuda_inquiry *inquiry, const rn_group *offer, int *out_last);

/* Gives the descriptor by which rn_cuda_pooled_conv_route takes a chosen group. It points to
 * `operands`. */
rn_kernel_desc rn_cuda_fused_desc(const rn_group *group, rn_operand operands[RN_CUDA_BUFFERS]);

#endif
