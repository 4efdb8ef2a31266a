/* A graph that reaches all that threads share: plans, the pool, OpenBLAS, variables and loops. */
#ifndef RN_TESTS_HOST_WORKLOAD_H
#define RN_TESTS_HOST_WORKLOAD_H

#include "tests/support/check.h"

static const char workload_source[] =
    "input x: f32[n, 64]\n"
    "var runs = constant(0)\n"
    "def more(i, sum) { return i < 3 }\n"
    "def add_row(i, sum) { return i + 1, sum + x[0, i] }\n"
    "i, looped = while_loop(more, add_row, [0, 0.0])\n"
    "with device('/GPU:0') { image = reshape(x + 1, [-1, 8, 8, 1]) }\n"
    "cells = reduce_sum(conv2d(image, ones([1, 1, 1, 16]))) / 16\n"
    "gram = reduce_max(matmul(x + 1, x + 1, transpose_b=true))\n"
    "total = looped + cells + gram + cast(size(where(x == 0)), f32)\n"
    "step = assign_add(runs, 1)\n";

/* Feeds it rows of zeros, and gives RN_INTERNAL for a wrong total. Any thread may call it. */
static inline rn_status run_workload(rn_session *session, int64_t rows, bool updates) {
    rn_tensor *x = NULL;
    rn_fetch fetches[] = {{"total", NULL}, {"step", NULL}};
    rn_status status = rn_tensor_create(RN_F32, 2, (int64_t[]){rows, 64}, &x);
    if (!status)
        status = rn_session_run(session, &(rn_feed){"x", x}, 1, fetches, 1 + updates);
    if (!status && *(float *)rn_tensor_data(fetches[0].tensor) != (float)(64 * (3 * rows + 1)))
        status = RN_INTERNAL;
    rn_tensor_free(fetches[0].tensor);
    rn_tensor_free(fetches[1].tensor);
    rn_tensor_free(x);
    return status;
}

#endif
