/* Where each cell of a resized axis lies in the original one, and which cells it is made of. */
#ifndef RN_OPS_DEFINITIONS_SAMPLING_H
#define RN_OPS_DEFINITIONS_SAMPLING_H

#include "ops/kernel.h"

/* Each enum follows the order of its choices. */
#define RN_FILTER_CHOICES "bilinear|bicubic|lanczos1|lanczos3|lanczos5|gaussian|mitchellcubic|box"
#define RN_METHOD_CHOICES "nearest|" RN_FILTER_CHOICES "|area"
typedef enum rn_interpolation {
    RN_NEAREST,
    RN_LINEAR_BLEND,
    RN_CUBIC_BLEND,
    RN_LANCZOS_1,
    RN_LANCZOS_3,
    RN_LANCZOS_5,
    RN_GAUSSIAN,
    RN_MITCHELL_CUBIC,
    RN_BOX,
    RN_AREA
} rn_interpolation;

#define RN_COORDINATE_CHOICES                                                      \
    "half_pixel|asymmetric|align_corners|pytorch_half_pixel|half_pixel_symmetric|" \
    "tf_half_pixel_for_nn|tf_crop_and_resize"
typedef enum rn_coordinates {
    RN_HALF_PIXEL,
    RN_ASYMMETRIC,
    RN_ALIGN_CORNERS,
    RN_PYTORCH_HALF_PIXEL,
    RN_HALF_PIXEL_SYMMETRIC,
    RN_HALF_PIXEL_FOR_NN,
    RN_CROP,
    RN_TRANSLATED /* not a choice: half-pixel centres as scale_and_translate computes them */
} rn_coordinates;

#define RN_ROUNDING_CHOICES "round_prefer_floor|round_prefer_ceil|floor|ceil"
typedef enum rn_rounding {
    RN_HALVES_DOWN,
    RN_HALVES_UP,
    RN_DOWN,
    RN_UP,
    RN_AS_TENSORFLOW
} rn_rounding;

typedef struct rn_sampling {
    int64_t input, output;
    double scale;       /* about output / input */
    double region[2];   /* for RN_CROP, where 0 is the first cell and 1 the last */
    double translation; /* for RN_TRANSLATED, in output cells */
    rn_interpolation method;
    rn_coordinates coordinates;
    rn_rounding rounding;
    double cubic_coefficient;
    bool antialias, exclude_outside;
} rn_sampling;

/* Whether every cell stays where it is. */
bool rn_sampling_is_identity(const rn_sampling *s);
/* Whether an output cell lies outside the input, which only RN_CROP and RN_TRANSLATED allow. */
bool rn_sampling_is_outside(const rn_sampling *s, int64_t cell);
/* How many input cells make one output cell. */
int64_t rn_sampling_taps(const rn_sampling *s);
/* The input cell of a tap, and its weight before the weights are made to sum to 1. */
int64_t rn_sampling_tap(const rn_sampling *s, int64_t cell, int64_t tap, double *out_weight);

#endif
