/* Meta devices, after PyTorch's device of that name. One plans just as the real device that it
 * stands for, but only counts the memory that it is asked for, and does no work. */
#ifndef RN_DEVICES_META_H
#define RN_DEVICES_META_H

#include "devices/device.h"

/* `real` outlives it. Planning on it counts as planning on `real`, so the same lock guards both. */
void rn_meta_device_init(rn_device *meta, rn_device *real);

#endif
