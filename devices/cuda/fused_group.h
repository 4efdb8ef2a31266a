/* The fused groups of routes/groups.h, on a real GPU. */
#ifndef RN_DEVICES_CUDA_FUSED_GROUP_H
#define RN_DEVICES_CUDA_FUSED_GROUP_H

#include "devices/group.h"

/* As `choose_groups` and `prepare_group` in rn_device_vtable, for RN_GROUP_FUSED. */
rn_status rn_cuda_fused_choose(rn_device *device, const rn_group *offer, int *out_last);
rn_status rn_cuda_fused_prepare(rn_device *device, const rn_group *group,
                                rn_constant *const *constants, rn_kernel **out);

#endif
