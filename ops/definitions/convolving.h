/* The kernels that convolutions lower to. */
#ifndef RN_OPS_DEFINITIONS_CONVOLVING_H
#define RN_OPS_DEFINITIONS_CONVOLVING_H

#include "ops/builder.h"

/* A convolution over one, two or three axes. Those that it lacks come first, and have size 1. */
typedef struct rn_convolution {
    rn_image_desc image;
    rn_window depth;
} rn_convolution;

/* For a transposed convolution, this describes the ordinary one whose input gradient that is. */
rn_status rn_describe_convolution(const rn_call *call, rn_convolution *c);
/* Emits RN_CONV or one of its two gradients, with the inputs that the family lists. */
const rn_value *rn_emit_convolution(rn_builder *b, const rn_convolution *c, rn_family family,
                                    const rn_value *first, const rn_value *second,
                                    const rn_type *type);

#endif
