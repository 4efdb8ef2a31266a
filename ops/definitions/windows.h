/* How a window slides over sequences, images or volumes: what convolution and pooling share. */
#ifndef RN_OPS_DEFINITIONS_WINDOWS_H
#define RN_OPS_DEFINITIONS_WINDOWS_H

#include "ops/emit.h"
#include "ops/gradient.h"

#define RN_IMAGES(set, how) \
    { .name = "input", .kind = RN_PARAM_TENSOR, .dtypes = (set), .flags = (how), .alias = "x" }
/* Four parameters that always come together. `layout` says how many spatial axes the op has. */
enum { RN_STRIDES, RN_PADDING, RN_DATA_FORMAT, RN_DILATIONS };
#define RN_STEPS(usual_strides, usual_padding, layout)                   \
    {.name = "strides",                                                  \
     .kind = RN_PARAM_INTS,                                              \
     .default_value = (usual_strides),                                   \
     .alias = "stride"},                                                 \
        {.name = "padding",                                              \
         .kind = RN_PARAM_INTS,                                          \
         .default_value = (usual_padding),                               \
         .flags = RN_OR_CHOICE,                                          \
         .choices = "VALID|SAME|SAME_LOWER"},                            \
        {.name = "data_format",                                          \
         .kind = RN_PARAM_CHOICE,                                        \
         .default_value = (layout),                                      \
         .choices = (layout)},                                           \
    {                                                                    \
        .name = "dilations", .kind = RN_PARAM_INTS, .default_value = "1" \
    }

/* Explicit padding is RN_VALID, with the amounts stored in the window. */
typedef enum rn_padding { RN_VALID, RN_SAME, RN_SAME_LOWER } rn_padding;

/* A window along one spatial axis; an image has its height at 0 and its width at 1. Sizes may be
 * unknown. */
typedef struct rn_slide {
    rn_window window;
    int axis;
    const char *axis_name;
    rn_padding padding;
    int64_t span, pad_after;
} rn_slide;

/* The number of axes between the batch and the channels, for an op with RN_STEPS. */
int rn_spatial_rank(const rn_call *call);
/* Reads one spatial axis of an INTS parameter that has one number for all those axes, one for each,
 * or one for the batch and the channels too. */
rn_status rn_spatial_number(const rn_call *call, int param, int axis, int least, int64_t *out);
/* Reads the RN_STEPS that start at parameter `steps`, for a window of `size` cells. */
rn_status rn_slide_read(const rn_call *call, int steps, int axis, int64_t size, rn_slide *out);
/* Divides `total` between the two ends, for SAME padding. */
void rn_slide_pad(rn_slide *slide, int64_t total);
/* Computes the output size. With `round_up`, the last window may extend beyond the padding. */
rn_status rn_slide_over(rn_slide *slide, int64_t input, bool round_up);

#endif
