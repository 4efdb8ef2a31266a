/* The route that windows.c adds to those of convolutions. */
#ifndef RN_DEVICES_CUDA_ROUTES_WINDOWS_H
#define RN_DEVICES_CUDA_ROUTES_WINDOWS_H

#include "devices/cuda/routes/route.h"

extern const rn_cuda_route rn_cuda_depthwise_route;

#endif
