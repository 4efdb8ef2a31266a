/* What the rules of tensor lists share with the runtime that carries them out. */
#ifndef RN_OPS_TENSOR_LIST_H
#define RN_OPS_TENSOR_LIST_H

#include "ops/op.h"

/* Gives the shape that an `element_shape` argument stands for. The rank is unknown if the argument
 * is left out or is a bare -1. A negative size is an unknown dimension. */
rn_status rn_element_shape(const rn_arg *arg, rn_shape *out);

enum {
    RN_LIST_GROWS = 3
}; /* the parameter `grow` of tensor_list_set_item and tensor_list_scatter */

#endif
