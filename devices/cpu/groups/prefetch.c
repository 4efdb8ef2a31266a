/* Software prefetching for very long plans. The kernels of such a plan leave the caches between two
 * runs, and a small one would then spend most of its time waiting for its own tables and weights.
 */
#include <stddef.h>

#include "devices/cpu/groups/groups.h"

enum {
    LONG_PLAN = 4096, /* steps; fewer stay in the caches */
    DISTANCE = 2,     /* how many launches ahead each of the two stages of prefetching works */
    MAX_MEMBERS = 512 /* so that the addresses of a sequence fit in the L1 cache */
};

typedef struct sequence_kernel {
    rn_kernel base;
    const rn_group *group;
} sequence_kernel;

void rn_cpu_choose_sequences(const rn_group *offer, int *out_last) {
    for (int first = 0; offer->count > LONG_PLAN && first < offer->count; first += MAX_MEMBERS) {
        int end = RN_MIN(first + MAX_MEMBERS, offer->count);
        for (int i = first; end - first > 2 * DISTANCE && i < end; i++)
            out_last[i] = end - 1;
    }
}

/* The first stage: a kernel must have arrived before it can say what else it reads. */
static void prefetch_kernel(const rn_member *member) {
    rn_prefetch((rn_extent){member->kernel, offsetof(rn_cpu_kernel, cpu)});
    /* Of a descriptor, most launches read only the counts and pointers at its start. */
    rn_prefetch((rn_extent){member->desc, offsetof(rn_kernel_desc, pieces)});
}

static void prefetch_data(const rn_member *member, void *const *operands) {
    const rn_cpu_kernel *kernel = (const rn_cpu_kernel *)member->kernel;
    if (!kernel)
        return;
    rn_prefetch((rn_extent){kernel, kernel->size});
    rn_prefetch(kernel->tables);
    rn_prefetch(kernel->weights);
    for (int i = 0; i < member->input_count; i++)
        RN_PREFETCH(operands[i]);
}

static rn_status launch_sequence(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                                 void *scratch) {
    (void)scratch;
    const rn_group *group = ((const sequence_kernel *)kernel)->group;
    const rn_member *members = group->members;
    void *const *ahead = operands;
    for (int i = 0; i < DISTANCE; i++)
        ahead += rn_member_operand_count(&members[i]);
    for (int i = 0; i < group->count; i++) {
        if (i + 2 * DISTANCE < group->count)
            prefetch_kernel(&members[i + 2 * DISTANCE]);
        if (i + DISTANCE < group->count) {
            prefetch_data(&members[i + DISTANCE], ahead);
            ahead += rn_member_operand_count(&members[i + DISTANCE]);
        }
        stream->failed_member = &members[i]; /* also if it is cancelled */
        if (stream->cancellation)
            RN_TRY(rn_check_cancellation(stream->cancellation));
        RN_TRY(rn_member_launch(&members[i], stream, operands));
        operands += rn_member_operand_count(&members[i]);
    }
    return RN_OK;
}

static void destroy_sequence(rn_kernel *kernel) {
    rn_free(kernel);
}

rn_status rn_cpu_prepare_sequence(const rn_group *group, rn_kernel **out) {
    sequence_kernel *kernel = rn_alloc(sizeof *kernel);
    if (!kernel)
        return rn_out_of_memory();
    kernel->base =
        (rn_kernel){.name = "prefetching", .launch = launch_sequence, .destroy = destroy_sequence};
    kernel->group = group;
    *out = &kernel->base;
    return RN_OK;
}
