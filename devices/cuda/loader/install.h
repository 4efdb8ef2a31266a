/* What CUDA's files are called and where they get installed, as tables. */
#ifndef RN_DEVICES_CUDA_LOADER_INSTALL_H
#define RN_DEVICES_CUDA_LOADER_INSTALL_H

#include <stdbool.h>

/* In the order of rn_library_bits. */
typedef enum rn_cuda_component {
    RN_DRIVER,
    RN_CUBLAS,
    RN_CUDNN,
    RN_CURAND,
    RN_NVRTC,
    RN_CUDA_COMPONENTS
} rn_cuda_component;

enum { RN_CUDA_MAX_FILES = 3, RN_CUDA_MAX_COMPANIONS = 7 };

/* A companion is a file that a library loads by name, such as one of cuDNN's sub-libraries. */
typedef struct rn_cuda_companion {
    const char *pattern; /* a file name, which may hold a '*' */
    bool required;
} rn_cuda_companion;

/* One major version of a library. */
typedef struct rn_cuda_file {
    const char *name;
    int major;   /* its own major version, which it must also report */
    int toolkit; /* the major version of CUDA that it belongs to; 0 if the name does not tell */
    /* These lie beside it, and are listed so that each comes after those that it depends on. */
    rn_cuda_companion companions[RN_CUDA_MAX_COMPANIONS];
} rn_cuda_file;

typedef struct rn_cuda_install {
    const char *name, *title;              /* "cudnn", "cuDNN" */
    const char *const *places;             /* as in rn_search; NULL to search only System32 */
    rn_cuda_file files[RN_CUDA_MAX_FILES]; /* newest first; an unused one has no name */
} rn_cuda_install;

extern const rn_cuda_install rn_cuda_installs[RN_CUDA_COMPONENTS];

/* Compute capabilities: 50 is 5.0. */
enum {
    RN_CUDA_MIN_CAPABILITY = 50, /* of cublasGemmEx */
    RN_CUDA_AMPERE = 80,         /* the first with bf16 and TF32 */
    RN_CUDA_HOPPER = 90
};

/* The oldest GPU that a major version of CUDA runs on. */
static inline int rn_cuda_min_capability(int toolkit) {
    return toolkit >= 13 ? 75 : RN_CUDA_MIN_CAPABILITY;
}

#endif
