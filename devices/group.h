/* Groups: a device may take several kernels, and give back one kernel that runs them all.
 *
 * This is how a backend gains from seeing more than one kernel, while the compiler knows nothing of
 * any backend. ONNX Runtime's GetCapability and LiteRT's delegates do the same for parts of a
 * graph. The compiler makes three offers, and a device may decline any:
 *
 *   RN_GROUP_FUSED      [conv] -> a -> [pool] -> b          "a" is never stored whole
 *   RN_GROUP_PARALLEL   [update w] | [update b]              none reads another
 *   RN_GROUP_SEQUENCE   [upload] [matmul] [relu] [download]  each still writes its own buffer
 *
 * The CPU fuses a convolution with its pool, and tiles chains of kernels to stay in its cache. It
 * takes long sequences in order to prefetch. CUDA runs parallel maps in one launch, and replays
 * each sequence as one graph.
 */
#ifndef RN_DEVICES_GROUP_H
#define RN_DEVICES_GROUP_H

#include "devices/device.h"

typedef enum rn_group_kind {
    /* Offered before memory is planned, with all of the device's kernels as descriptors. Each
     * member that is taken, but the last, must have one output, which one later member alone reads.
     * The group's operands are its members' other inputs, in order, and the last one's outputs. */
    RN_GROUP_FUSED,
    /* Offered next, and only to a GPU, with the kernels whose outputs no step reads. The members of
     * a group must have equally many inputs and outputs; rn_parallel_operand has their order. */
    RN_GROUP_PARALLEL,
    /* Offered at the end, with each unbroken run of the device's prepared kernels and copies. The
     * members that are taken must be neighbours. The group's operands are those of each member in
     * turn, each followed by that member's scratch. Members may reuse each other's memory, so they
     * run in order. Host memory that they read is ready before the group is launched. */
    RN_GROUP_SEQUENCE
} rn_group_kind;

typedef enum rn_member_kind {
    RN_MEMBER_KERNEL,
    /* These three have two operands, the source and the destination, and no scratch: it is NULL. */
    RN_MEMBER_UPLOAD,
    RN_MEMBER_DOWNLOAD,
    RN_MEMBER_COPY
} rn_member_kind;

enum { RN_NO_MEMBER = -1 };

typedef struct rn_member {
    rn_member_kind kind;
    int input_count, output_count;
    const rn_kernel_desc *desc; /* NULL for a copy, and for a kernel that is itself a fused group */
    const rn_kernel *kernel;    /* in a sequence; NULL for a copy */
    size_t bytes;               /* of a copy */
    const int *producers;       /* for each input, the member that writes it, or RN_NO_MEMBER */
    /* How many operands read its outputs, in the group or out of it. A result of the plan counts
     * as one more. */
    int readers;
} rn_member;

struct rn_group {
    rn_group_kind kind;
    const rn_member *members; /* in the order in which they would run */
    int count;
};

/* Starts a member of a sequence by itself. `operands` are its own, and then its scratch. */
rn_status rn_member_launch(const rn_member *member, rn_stream *stream, void *const *operands);

/* Where a member's operand is among those of a parallel group: all the inputs, then the outputs. */
static inline int rn_parallel_operand(const rn_group *group, int member, int operand) {
    int inputs = group->members->input_count;
    if (operand < inputs)
        return member * inputs + operand;
    return group->count * inputs + member * group->members->output_count + operand - inputs;
}

/* How many of a sequence's operands are this member's, with its scratch. */
static inline int rn_member_operand_count(const rn_member *member) {
    return member->input_count + member->output_count + 1;
}

#endif
