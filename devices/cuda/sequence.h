/* Sequences: the runs of adjacent kernels and copies that a GPU takes as groups, to replay them. */
#ifndef RN_DEVICES_CUDA_SEQUENCE_H
#define RN_DEVICES_CUDA_SEQUENCE_H

#include "devices/cuda/stream.h"
#include "devices/group.h"

/* An operand in host memory. Its address may change at every run, so a graph uses a pinned copy. */
typedef struct rn_cuda_host_operand {
    size_t operand; /* its place among the sequence's operands */
    size_t bytes;
    bool is_output;
} rn_cuda_host_operand;

/* An operand in the GPU's memory that, with zero-copy access, is the pinned copy of a host operand
 * instead. The upload or download between the two then disappears. */
typedef struct rn_cuda_alias {
    size_t operand, host_operand;
} rn_cuda_alias;

typedef struct rn_cuda_sequence {
    rn_kernel base;
    rn_cuda_gpu *gpu;
    const rn_group *group;
    size_t operand_count;
    RN_LIST(rn_cuda_host_operand) host_operands;
    RN_LIST(rn_cuda_alias) aliases;
    size_t kernel_count;
    const rn_kernel *last_kernel;
    bool can_fault;
    bool wants_zero_copy; /* for aliases, for the fault record, or because it needs it */
    bool needs_zero_copy; /* a kernel reads a host operand itself, as a random draw does */
    bool wants_overlap;   /* it has several launches, on a GPU that can overlap them */
    bool is_check;        /* it is part of a known-answer check, and so waits for no verdict */
    rn_cuda_graph_sets graph_sets;
} rn_cuda_sequence;

/* As in rn_device_vtable. */
rn_status rn_cuda_choose_groups(rn_device *device, const rn_group *offer, int *out_last);
rn_status rn_cuda_prepare_group(rn_device *device, const rn_group *group,
                                rn_constant *const *constants, rn_kernel **out);

/* The part of rn_cuda_prepare_group that any thread may call. */
rn_status rn_cuda_sequence_create(rn_cuda_gpu *gpu, const rn_group *group, rn_cuda_sequence **out);

/* A sequence's `launch`, in replay.c. */
rn_status rn_cuda_sequence_launch(const rn_kernel *kernel, rn_stream *queue, void *const *operands,
                                  void *scratch);

#endif
