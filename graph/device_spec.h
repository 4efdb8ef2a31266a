/* Device strings, as tf.device reads and merges them. */
#ifndef RN_GRAPH_DEVICE_SPEC_H
#define RN_GRAPH_DEVICE_SPEC_H

#include "base/text.h"

enum { RN_UNSET = -1 };

/* A field that was not written, or was "*", is "" or RN_UNSET. */
typedef struct rn_device_spec {
    char job[64];
    char type[32]; /* in capitals */
    int replica, task, index;
} rn_device_spec;

rn_status rn_device_spec_parse(const char *text, rn_device_spec *out);
/* The inner scope's fields win. If it changes the device type, the outer index is dropped too. */
rn_device_spec rn_device_spec_merge(const rn_device_spec *outer, const rn_device_spec *inner);
/* The canonical form: "/job:ps/device:GPU:0", "/device:CPU:*", or "" if nothing is set. */
rn_label rn_device_spec_label(const rn_device_spec *spec);

#endif
