/* Routes: the ways in which a GPU can run a kernel, and the rules that choose among them.
 *
 * Each family has a list of routes, best first, and a descriptor takes the first that will have it.
 * The rules are pure functions of the descriptor and the card, and make no CUDA call. Simulated
 * GPUs follow the same lists, and so they plan exactly as CUDA does. */
#ifndef RN_DEVICES_CUDA_ROUTES_ROUTE_H
#define RN_DEVICES_CUDA_ROUTES_ROUTE_H

#include "devices/backend.h"
#include "devices/cuda/codegen/codegen.h"
#include "devices/cuda/loader/install.h"

typedef struct rn_cuda_engine rn_cuda_engine;

/* A small descriptor that a route takes. Its inputs will hold whole numbers, from -4 to 4 for
 * floats and from 0 to 8 for integers, and are constants where `constant_inputs` says so. */
typedef struct rn_cuda_problem {
    const rn_kernel_desc *desc;
    double tolerance; /* a float may be off by this times 1 + |wanted| */
    /* Stands in for rn_reference_run, where the kernel does the work of a group. May be NULL. */
    rn_status (*solve)(const rn_kernel_desc *desc, void *const *operands);
} rn_cuda_problem;

/* A known-answer check. Before a GPU first uses a fast route, that must solve these problems as the
 * reference kernels do. Each is a kernel to compile, or to find in the cache, so one is best. */
typedef struct rn_cuda_route_check {
    const char *name; /* for the warning "NAME is turned off on /device:GPU:0 ..." */
    rn_cuda_problem problems[2];
} rn_cuda_route_check;

struct rn_cuda_route {
    const char *name; /* for reports */
    /* NULL takes every descriptor of the family, but for those with an epilogue. */
    bool (*takes)(const rn_cuda_card *card, const rn_kernel_desc *desc);
    bool takes_prologue; /* without this, `takes` is not even asked about one */
    /* Both are rn_library_bits. If a library that it `wants` is missing, the next route is tried.
     * If one that it `needs` is missing, the work is refused, so that a broken install is reported
     * rather than hidden by a slow kernel. */
    unsigned wants, needs;
    rn_cuda_generator *generate; /* writes our own kernels for it; may be NULL */
    /* Makes its library calls. With NULL, the generated launches simply run in turn. */
    const rn_cuda_engine *engine;
    /* The kernel comes with the route's name and the launches and scratch of the generated code.
     * This adds what the engine does. May be NULL. */
    void (*outline)(const rn_cuda_card *card, const rn_kernel_desc *desc, rn_kernel *kernel);
    /* If the check fails, the route is skipped from then on. Routes may share one, which then runs
     * on whichever is used first. NULL for a plain route. */
    const rn_cuda_route_check *check;
    /* Whether the generator writes plain code for the same descriptors once the check has failed:
     * see rn_cuda_jit. No plan then depends on the check, so it waits for a kernel to be prepared.
     */
    bool has_plain_form;
};

/* What only a device can say. Where a function is NULL, all is taken to be well. */
typedef struct rn_cuda_inquiry {
    /* Returns why a library cannot be used, or NULL. */
    const char *(*refusal)(rn_device *device, rn_cuda_component component);
    /* Whether the route really works on this device, once its libraries are open. */
    bool (*confirms)(rn_device *device, const rn_cuda_route *route, const rn_kernel_desc *desc);
} rn_cuda_inquiry;

rn_cuda_card rn_cuda_card_of(const rn_device *device, const rn_device_config *config);

/* Returns why there is no route, or else NULL. */
const char *rn_cuda_choose_route(rn_device *device, const rn_cuda_card *card,
                                 const rn_cuda_inquiry *inquiry, const rn_kernel_desc *desc,
                                 const rn_cuda_route **out);
/* Sets a kernel's name, launches and scratch. `jit` is empty for a route that generates nothing. */
void rn_cuda_outline(const rn_cuda_route *route, const rn_cuda_card *card,
                     const rn_kernel_desc *desc, const rn_cuda_jit *jit, rn_kernel *kernel);

/* ---- For the lists ---- */

typedef const rn_cuda_route *const rn_cuda_routes[]; /* ends with NULL */

/* generated.c, axis.c and indexing.c */
extern rn_cuda_routes rn_cuda_map_routes, rn_cuda_assemble_routes, rn_cuda_reduce_routes,
    rn_cuda_arg_reduce_routes, rn_cuda_scan_routes, rn_cuda_normalize_routes, rn_cuda_gather_routes,
    rn_cuda_top_k_routes, rn_cuda_compact_routes, rn_cuda_scatter_routes;
extern const rn_cuda_route rn_cuda_elementwise_route;

/* resample.c */
extern rn_cuda_routes rn_cuda_resample_routes;

/* windows.c */
extern const rn_cuda_route rn_cuda_depthwise_route;
extern rn_cuda_routes rn_cuda_pool_routes, rn_cuda_pool_grad_routes;

/* products.c */
extern rn_cuda_routes rn_cuda_matmul_routes, rn_cuda_narrow_routes;
extern const rn_cuda_route rn_cuda_gemm_route;

/* integer.c */
extern rn_cuda_routes rn_cuda_integer_matmul_routes, rn_cuda_integer_conv_routes;

/* convolutions.c */
extern rn_cuda_routes rn_cuda_conv_routes, rn_cuda_input_grad_routes, rn_cuda_filter_grad_routes;
extern const rn_cuda_route rn_cuda_cudnn_conv_route;

/* attention.c */
extern rn_cuda_routes rn_cuda_attention_routes;

/* random.c */
extern rn_cuda_routes rn_cuda_random_routes;
extern const rn_cuda_route rn_cuda_philox_route, rn_cuda_curand_route;

/* A route that is nothing but generated code. */
#define RN_CUDA_GENERATED(title, generator) \
    { .name = "NVRTC " title, .needs = RN_LIBRARY_NVRTC, .generate = (generator) }

#endif
