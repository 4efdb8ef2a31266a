/* What ONNX's convolutions and pools share: their windows, and the transposes to and from runnel's
 * layout, in which the channels come last. */
#ifndef RN_FORMATS_ONNX_WINDOWS_H
#define RN_FORMATS_ONNX_WINDOWS_H

#include "formats/onnx/expansion.h"

enum { RN_ONNX_MOST_SPATIAL_AXES = RN_MAX_RANK - 2 };

/* The parameters of a signature that a window is read from. It may also have `channels_last`. */
#define RN_ONNX_STEPS "strides=none, dilations=none, pads=none"
#define RN_ONNX_WINDOW "kernel_shape=none, auto_pad='NOTSET', " RN_ONNX_STEPS

/* A node's attributes, with an entry for each spatial axis. */
typedef struct rn_onnx_window {
    int rank;
    int64_t sizes[RN_ONNX_MOST_SPATIAL_AXES];
    int64_t strides[RN_ONNX_MOST_SPATIAL_AXES], dilations[RN_ONNX_MOST_SPATIAL_AXES];
    int64_t pads[2 * RN_ONNX_MOST_SPATIAL_AXES]; /* before each axis, and then after each */
    /* runnel's padding mode, or NULL if `pads` gives the amounts */
    const char *padding;
    bool has_auto_pad;
    bool channels_last; /* the node's tensors have runnel's layout already */
} rn_onnx_window;

/* After a failure its rank may be 0. */
rn_onnx_window rn_onnx_read_window(rn_onnx_call *n, int64_t rank);
/* A list that is left out or is empty gives `otherwise` for each entry. */
void rn_onnx_read_list(rn_onnx_call *n, const char *name, int count, int64_t otherwise,
                       int64_t *out);
/* Sets the padding mode, which must be done again after a change to `pads`. */
void rn_onnx_choose_padding(rn_onnx_call *n, rn_onnx_window *w);

/* A window as runnel's ops take it, on the two axes of an image or the three of a volume. */
typedef struct rn_onnx_steps {
    int rank;
    int64_t sizes[3], strides[3], dilations[3], pads[5][2];
    const char *padding;
} rn_onnx_steps;

/* For a window of up to three axes. With one, an image has one row. */
rn_onnx_steps rn_onnx_whole_steps(const rn_onnx_window *w);
/* For an image of one column, whose rows are that axis of the window. */
rn_onnx_steps rn_onnx_steps_along(const rn_onnx_window *w, int axis);

static inline rn_term rn_onnx_keyword(const char *name, rn_term term) {
    term.keyword = name;
    return term;
}

/* The three arguments that every op on windows takes. */
#define RN_ONNX_STEPS_OF(s)                                                    \
    RN_INTS((s)->strides, (s)->rank),                                          \
        (s)->padding ? RN_STRING((s)->padding)                                 \
                     : RN_INTS((const int64_t *)(s)->pads, 2 * (s)->rank + 4), \
        rn_onnx_keyword("dilations", RN_INTS((s)->dilations, (s)->rank))

/* These take the node's tensors to the images or volumes that those steps are for, and back. */
rn_term rn_onnx_to_images(rn_onnx_call *n, rn_term x, const rn_onnx_window *w);
rn_term rn_onnx_from_images(rn_onnx_call *n, rn_term y, const rn_onnx_window *w);

/* ---- convolution.c ---- */

rn_onnx_window rn_onnx_read_convolution(rn_onnx_call *n);
/* Takes a filter of [output, input, window...] to runnel's [window..., input, output]. */
rn_term rn_onnx_filter(rn_onnx_call *n, rn_term filter, const rn_onnx_window *w);

/* ---- pooling.c ---- */

/* These pool x by the node's attributes. */
rn_term rn_onnx_average_pool(rn_onnx_call *n, rn_term x);
rn_term rn_onnx_max_pool(rn_onnx_call *n, rn_term x);

#endif
