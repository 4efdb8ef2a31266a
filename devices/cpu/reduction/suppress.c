/* Non-max suppression. The greedy choice is sequential, and ops/reference/suppress.c has the one
 * implementation of it. This gives each image and class to a thread. */
#include "devices/cpu/cpu.h"
#include "ops/reference.h"

static const double nanoseconds_per_box = 20;

static rn_fault suppress_classes(const rn_cpu_call *call, int64_t first, int64_t end) {
    rn_kernel_desc one = *((const rn_cpu_kernel *)call->kernel)->desc;
    int64_t classes = one.suppress.classes, count = one.suppress.count;
    one.suppress.batch = one.suppress.classes = 1;
    for (int64_t i = first; i < end; i++)
        (void)rn_reference_run(&one,
                               (void *[]){(float *)call->operands[0] + i / classes * count * 4,
                                          (float *)call->operands[1] + i * count,
                                          (int32_t *)call->operands[2] + i * count});
    return RN_NO_FAULT;
}

static rn_status prepare_suppress(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_suppress_desc *d = &kernel->desc->suppress;
    rn_cpu_set_task(kernel, suppress_classes, d->batch * d->classes,
                    nanoseconds_per_box * (double)kernel->desc->operands[1].count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_suppress_method = {"non-max suppression", sizeof(rn_cpu_kernel), NULL,
                                              prepare_suppress};
