/* Backends: each finds a session's devices of one kind, and the libraries behind them. */
#ifndef RN_DEVICES_BACKEND_H
#define RN_DEVICES_BACKEND_H

#include "devices/device.h"

/* In the order of the bits below. */
#define RN_LIBRARY_NAMES "cuda|cublas|cudnn|curand|nvrtc|openblas"
enum rn_library_bits {
    RN_LIBRARY_CUDA = 1,
    RN_LIBRARY_CUBLAS = 2,
    RN_LIBRARY_CUDNN = 4,
    RN_LIBRARY_CURAND = 8,
    RN_LIBRARY_NVRTC = 16,
    RN_LIBRARY_OPENBLAS = 32
};

#define RN_BLAS_NAMES "auto|openblas|builtin"
typedef enum rn_blas { RN_BLAS_AUTO, RN_BLAS_OPENBLAS, RN_BLAS_BUILTIN } rn_blas;

#define RN_CPU_KERNELS_NAMES "auto|avx512|avx2|plain|reference"
typedef enum rn_cpu_kernels {
    RN_CPU_AUTO,
    RN_CPU_AVX512,
    RN_CPU_AVX2,
    RN_CPU_PLAIN,
    RN_CPU_REFERENCE
} rn_cpu_kernels;

enum { RN_MAX_GPUS = 16 };

typedef struct rn_sim_gpus {
    int count;
    rn_card cards[RN_MAX_GPUS];
} rn_sim_gpus;

/* The machine's GPUs that a session uses, in order. With a count of 0 it uses them all. */
typedef struct rn_visible_gpus {
    int count;
    uint8_t ordinals[RN_MAX_GPUS];
} rn_visible_gpus;

/* Steps `*position`, which starts at 0, through the visible GPUs of a machine that has `count`. */
static inline bool rn_next_visible_gpu(const rn_visible_gpus *visible, int count, int *position,
                                       int *out_ordinal) {
    while (*position < (visible->count ? visible->count : count)) {
        *out_ordinal = visible->count ? visible->ordinals[*position] : *position;
        ++*position;
        if (*out_ordinal < count)
            return true;
    }
    return false;
}

#define RN_NO_VISIBLE_GPU "the option 'visible_gpus' names no GPU that the machine has"

/* The options that concern devices. It outlives the backends opened with it. */
typedef struct rn_device_config {
    rn_logger logger;
    int threads;                             /* 0 for as many as the system allows */
    uint64_t memory_limit, gpu_memory_limit; /* 0 for all there is */
    unsigned disabled;                       /* rn_library_bits */
    int blas;                                /* rn_blas */
    int cpu_kernels;                         /* rn_cpu_kernels */
    bool winograd, tf32, gpu_replay, gpu_plain_kernels;
    char *library_path; /* folders, separated as in PATH; NULL for the usual places */
    char *sysroot;      /* stands for "/" in the usual places; NULL for "/" itself */
    char *cache_dir;    /* for compiled kernels; NULL for the user's cache, "off" for none */
    char *dump;         /* a folder for the IR and for generated source, or NULL */
    rn_sim_gpus sim_gpus;
    rn_visible_gpus visible_gpus;
} rn_device_config;

/* Backends keep it at the start of a struct of their own. */
typedef struct rn_backend {
    rn_device *devices[RN_MAX_GPUS];
    int device_count;
    const char *absence; /* with no devices, why: "the CUDA driver is missing: ..." */
    /* Opens library `index` if need be, and describes it. NULL past the last. */
    const rn_library_info *(*library)(struct rn_backend *backend, size_t index);
    /* Frees the devices too. Their kernels, streams and memory are gone by then. */
    void (*destroy)(struct rn_backend *backend);
} rn_backend;

/* Gives one device. Kernels that this processor cannot run are RN_UNAVAILABLE. */
rn_status rn_cpu_open(const rn_device_config *config, rn_backend **out);
/* Finding no GPU is not a failure. */
rn_status rn_cuda_open(const rn_device_config *config, rn_backend **out);
/* Simulated GPUs that compute on `cpu`, which outlives them. */
rn_status rn_sim_open(const rn_device_config *config, rn_device *cpu, rn_backend **out);

#endif
