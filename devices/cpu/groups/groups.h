/* What the CPU does with groups of kernels (devices/group.h):
 *
 *   conv_pool.c   a convolution does the 2x2 max pool after it, and the maps after that;
 *   tiling.c      a chain of kernels runs depth first, on one cache-sized tile after another;
 *   prefetch.c    a very long sequence prefetches each kernel a little before it is launched.
 *
 * The first two combine: a fused group is a chain of one or more stages. */
#ifndef RN_DEVICES_CPU_GROUPS_GROUPS_H
#define RN_DEVICES_CPU_GROUPS_GROUPS_H

#include "devices/cpu/cpu.h"
#include "devices/group.h"

/* As in rn_device_vtable. */
rn_status rn_cpu_choose_groups(rn_device *device, const rn_group *offer, int *out_last);
rn_status rn_cpu_prepare_group(rn_device *device, const rn_group *group,
                               rn_constant *const *constants, rn_kernel **out);

/* One kernel of a fused group: a member, or a convolution with the members that it has absorbed.
 * Stages are listed by their last member. */
typedef struct rn_cpu_stage {
    const rn_kernel_desc *desc; /* NULL for a member that belongs to a later stage */
    bool is_pooled;
    const rn_member *first; /* whose inputs are the first of the stage's */
} rn_cpu_stage;

/* conv_pool.c: one stage for each member. It sets out_next[i] to the next member of i's stage, if
 * there is one. */
rn_status rn_cpu_find_stages(rn_cpu *cpu, const rn_group *group, rn_arena *arena, int *out_next,
                             rn_cpu_stage **out);

enum { RN_CPU_MAX_CHAIN = 12 };

/* Stages of which each but the first reads the output of the one before. Their work is cut along
 * the outermost axis into `units`, such as images, attention heads or rows, and a tile is some
 * units. A batch of sequences is first cut into `rounds`, one for each sequence, because its heads
 * are not evenly spaced in memory. Any other chain has one round. */
typedef struct rn_cpu_chain {
    int length;
    const rn_cpu_stage *stages[RN_CPU_MAX_CHAIN];
    int last_members[RN_CPU_MAX_CHAIN];               /* of each stage, in the group */
    int passed[RN_CPU_MAX_CHAIN];                     /* the input that the stage before writes */
    const rn_kernel_desc *of_round[RN_CPU_MAX_CHAIN]; /* each stage's work in one round */
    int64_t rounds;
    int64_t units, tile; /* in a round, and in each of its tiles but the last */
} rn_cpu_chain;

/* tiling.c: the longest chain that ends with stage `last` and is worth tiling. Its length is 0 if
 * there is none. */
rn_status rn_cpu_find_chain(const rn_cpu *cpu, const rn_group *group, const rn_cpu_stage *stages,
                            int last, rn_arena *arena, rn_cpu_chain *out);
/* How many elements an operand moves on from one of `units` equal parts of a kernel to the next. */
int64_t rn_cpu_unit_stride(const rn_kernel_desc *desc, int operand, int64_t units);
/* A descriptor that does only the first `count` of those parts; NULL when out of memory. */
rn_kernel_desc *rn_cpu_kernel_part(const rn_kernel_desc *whole, int64_t units, int64_t count,
                                   rn_arena *arena);

/* tiled_kernel.c */
rn_status rn_cpu_prepare_chain(rn_cpu *cpu, const rn_cpu_chain *chain,
                               rn_constant *const *constants, rn_kernel **out);

/* prefetch.c */
void rn_cpu_choose_sequences(const rn_group *offer, int *out_last);
rn_status rn_cpu_prepare_sequence(const rn_group *group, rn_kernel **out);

#endif
