/* The epilogue of an integer product: a requantisation as the sums leave the cache, perhaps a
 * lookup table, and then the elementwise interpreter for whatever that did not match, such as gelu.
 */
#ifndef RN_DEVICES_CPU_INTEGER_EPILOGUE_H
#define RN_DEVICES_CPU_INTEGER_EPILOGUE_H

#include "devices/cpu/gemm/epilogue.h"
#include "devices/cpu/integer/lookup.h"
#include "devices/cpu/integer/requantize.h"

typedef struct rn_cpu_integer_epilogue {
    rn_cpu_requantizer requantizer;
    int64_t columns;       /* of the whole result */
    rn_cpu_lookup *lookup; /* NULL if there is none */
    rn_cpu_program *rest;  /* likewise */
    /* The rest reads the output in place, or if their elements differ in size a copy in the shared
     * scratch. */
    bool is_in_place;
    size_t buffer;
} rn_cpu_integer_epilogue;

/* It takes the start of the workspace, so call it before reserving any. */
rn_status rn_cpu_integer_epilogue_prepare(rn_cpu_kernel *kernel, rn_cpu_integer_epilogue *out);
/* Requantises a rectangle of the result from job.from. `job` is bound to its columns. */
void rn_cpu_integer_epilogue_store(const rn_cpu_integer_epilogue *epilogue, const rn_cpu_call *call,
                                   rn_cpu_requantization *job, const rn_cpu_rect *rect);
/* Runs the rest on a rectangle that has been stored. */
void rn_cpu_integer_epilogue_finish(const rn_cpu_integer_epilogue *epilogue,
                                    const rn_cpu_call *call, const rn_cpu_rect *rect);

#endif
