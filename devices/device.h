/* The device interface, which IREE calls a HAL and TensorFlow a StreamExecutor. A device sees
 * kernel descriptors, never a graph. The compiler asks whether it `supports` one, and has it
 * `prepare` a kernel once. Each run then calls that kernel's `launch` on a stream.
 *
 * Each session has its own backends. It calls supports, prepare, their twins for groups, a kernel's
 * destroy and a backend's library one at a time. The rest may be called from many threads, each
 * with its own stream, and several may launch one kernel at once. The runtime adds offsets to a
 * pointer to device memory, but never reads through it. */
#ifndef RN_DEVICES_DEVICE_H
#define RN_DEVICES_DEVICE_H

#include <stdatomic.h>

#include "base/cancellation.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "devices/card.h"
#include "devices/constant.h"
#include "ops/kernel.h"

typedef struct rn_device rn_device;
typedef struct rn_kernel rn_kernel;
typedef struct rn_group rn_group; /* in devices/group.h */

/* A queue of work on one device. Devices keep it at the start of a struct of their own. */
typedef struct rn_stream {
    rn_device *device;
    /* A sequence that takes the host long looks here between its members. May be NULL. */
    const rn_cancellation *cancellation;
    /* When the launch of a sequence fails, it says here which member did, if it knows. */
    const struct rn_member *failed_member;
} rn_stream;

/* Work that is ready to launch. Devices keep it at the start of a struct of their own. */
struct rn_kernel {
    const char *name;                /* for reports: "cuBLAS gemm", "AVX2 convolution" */
    const char *const *member_names; /* of a fused group, if its members' differ; or NULL */
    size_t scratch_bytes;
    int64_t launches; /* on a GPU, of our own kernels and of library calls, in a steady run */
    /* Bit i says that it keeps its own form of constant input i, and gets NULL for that operand. */
    uint32_t absorbed_inputs;
    /* Allocates nothing once the stream has run it before. `scratch` is aligned as alloc's memory;
     * operands are aligned only for their dtype. */
    rn_status (*launch)(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                        void *scratch);
    void (*destroy)(rn_kernel *kernel);
};

typedef struct rn_device_vtable {
    /* May open a library. On false, *out_reason says why, as "cuDNN is missing: ...", and lives as
     * long as the device. A device that does not gain from an epilogue refuses one. */
    bool (*supports)(rn_device *device, const rn_kernel_desc *desc, const char **out_reason);
    /* Does all the slow work. constants[i] is input i if that never changes, or else NULL. The
     * constants, the descriptor and what it points to outlive the kernel. */
    rn_status (*prepare)(rn_device *device, const rn_kernel_desc *desc,
                         rn_constant *const *constants, rn_kernel **out);
    /* Optional: is told of the kernels that are about to be prepared, to compile them in parallel.
     * It only saves time, so `prepare` is left to meet and report any failure. */
    void (*precompile)(rn_device *device, const rn_kernel_desc *const *descs, size_t count);
    /* Optional: these two are `supports` and `prepare` for groups of kernels. The first chooses
     * groups among the members on offer, by setting out_last[i] to the last member of i's group.
     * It leaves RN_NO_MEMBER for a member that is to run alone. */
    rn_status (*choose_groups)(rn_device *device, const rn_group *offer, int *out_last);
    /* `group` has only the members that were chosen, and outlives the kernel, as they do. A fused
     * group gets a constant or NULL for each of its inputs; a sequence gets no list. */
    rn_status (*prepare_group)(rn_device *device, const rn_group *group,
                               rn_constant *const *constants, rn_kernel **out);
    /* Call these two through rn_device_alloc and rn_device_free. */
    rn_status (*alloc)(rn_device *device, size_t bytes, void **out);
    void (*free)(rn_device *device, void *memory);
    /* Of a real GPU: gives CUDA's number for the GPU on which another library allocated that
     * memory, or -1 if it cannot tell. */
    int (*ordinal_of)(rn_device *device, const void *memory);

    rn_status (*stream_create)(rn_device *device, rn_stream **out);
    void (*stream_destroy)(rn_stream *stream);
    /* Copies take their turn on the stream, and are never of 0 bytes. An upload has finished with
     * its host memory when it returns; a download's is valid only after a wait. */
    rn_status (*upload)(rn_stream *stream, void *to, const void *host, size_t bytes);
    rn_status (*download)(rn_stream *stream, void *host, const void *from, size_t bytes);
    rn_status (*copy)(rn_stream *stream, void *to, const void *from, size_t bytes);
    /* Finishes the stream's work and leaves it usable, also after a failed launch. A failure that
     * only shows now sets *out_culprit to the kernel at fault, if that is known. */
    rn_status (*wait)(rn_stream *stream, const rn_kernel **out_culprit);
} rn_device_vtable;

/* Devices keep it at the start of a struct of their own. */
struct rn_device {
    const rn_device_vtable *vtable;
    rn_device_info info;
    int gpu;          /* n for /device:GPU:n, or RN_HOST */
    int ordinal;      /* CUDA's own number for it, which DLPack uses */
    size_t alignment; /* of alloc's memory; the runtime keeps it for what it lays out inside */
    /* RN_U8 or RN_I8, if its integer products must first convert a left factor of the other. */
    rn_dtype activation_dtype;
    uint64_t memory_limit;
    atomic_uint_least64_t memory_used;
    const rn_card *card; /* of a simulated GPU */
    /* Optional: stands in for the vtable in making kernels that will never be launched. */
    const rn_device_vtable *outline;
    rn_device *real; /* that a meta device stands for; see devices/meta.h */
};

/* Its name for messages: "/device:GPU:0 (simulated)". */
rn_label rn_device_label(const rn_device *device);

/* Counts against the device's limit, so a device takes its own large blocks this way too. A refusal
 * is RN_OUT_OF_MEMORY. */
rn_status rn_device_alloc(rn_device *device, uint64_t bytes, void **out);
/* `bytes` is as it was asked for. Takes NULL. */
void rn_device_free(rn_device *device, void *memory, uint64_t bytes);

/* The streams of a device whose launches have finished by the time they return. */
rn_status rn_synchronous_stream_create(rn_device *device, rn_stream **out);
void rn_synchronous_stream_destroy(rn_stream *stream);
rn_status rn_synchronous_stream_wait(rn_stream *stream, const rn_kernel **out_culprit);

#endif
