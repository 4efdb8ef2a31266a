/* The compiler: turns one segment of a program into a plan, for one set of input shapes. */
#ifndef RN_RUNTIME_COMPILER_COMPILE_H
#define RN_RUNTIME_COMPILER_COMPILE_H

#include "runtime/plan.h"
#include "runtime/resources/context.h"
#include "runtime/resources/refcounted.h"

typedef struct rn_output_request {
    int wanted_device; /* RN_NO_DEVICE for wherever it is computed */
} rn_output_request;

/* What a plan is specialised to. */
typedef struct rn_signature {
    const rn_plan_input *inputs;      /* one for each of the segment's */
    const rn_output_request *outputs; /* likewise */
    const int *feed_devices;          /* one for each of the program's feeds */
    const rn_free_lists *free_lists;  /* memory that the caller already has for outputs */
} rn_signature;

/* Call it under the compile lock. Constants are evaluated and uploaded on the context's streams.
 * The new plan is known to fit, since the context's arenas have been grown to hold it. */
rn_status rn_compile(rn_resources *resources, rn_context *context, const rn_program *program,
                     const rn_segment *segment, const rn_signature *signature, rn_plan **out);

#endif
