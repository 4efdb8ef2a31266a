/* Many small pieces of work in one launch: the updates of a model's variables, or the copies that
 * stack the steps of a loop. Each would otherwise cost a launch, which is longer than its work. */
#ifndef RN_DEVICES_CUDA_ROUTES_FOREACH_H
#define RN_DEVICES_CUDA_ROUTES_FOREACH_H

#include "devices/cuda/routes/route.h"
#include "devices/group.h"

/* It takes an assembly of many contiguous pieces. For a group it is given the first member's map.
 */
extern const rn_cuda_route rn_cuda_foreach_route;

/* Chooses among an RN_GROUP_PARALLEL: maps with the same code over contiguous arrays go together.
 * Says whether there are any. */
rn_status rn_cuda_foreach_choose(const rn_group *offer, int *out_last, bool *out_has_groups);
int64_t rn_cuda_foreach_launches(const rn_group *group);
/* As the vtable's prepare_group. */
rn_status rn_cuda_foreach_prepare(rn_device *device, const rn_group *group, rn_kernel **out);

#endif
