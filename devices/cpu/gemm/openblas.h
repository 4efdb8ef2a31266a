/* OpenBLAS, loaded at run time and held to one thread while we call it. */
#ifndef RN_DEVICES_CPU_GEMM_OPENBLAS_H
#define RN_DEVICES_CPU_GEMM_OPENBLAS_H

#include "devices/backend.h"
#include "devices/library.h"

/* It has a fixed number of buffers, so at most this many threads of the process call it at
 * once. */
enum { RN_CPU_OPENBLAS_MAX_CALLERS = 32 };

/* The values that openblas_get_parallel returns. */
typedef enum rn_cpu_openblas_threading {
    RN_CPU_OPENBLAS_SERIAL,
    RN_CPU_OPENBLAS_PTHREADS,
    RN_CPU_OPENBLAS_OPENMP
} rn_cpu_openblas_threading;

typedef struct rn_cpu_openblas_api {
    rn_function *sgemm, *dgemm; /* their types depend on the width of the build's integers */
    const char *(*get_config)(void);
    const char *(*get_corename)(void);
    int (*get_parallel)(void);
    /* These two are OpenMP's own in a build that uses it, and NULL if there are none. */
    int (*get_num_threads)(void);
    void (*set_num_threads)(int);
} rn_cpu_openblas_api;

/* A zeroed one has not been opened yet. */
typedef struct rn_cpu_openblas {
    rn_library library;
    rn_cpu_openblas_api api;
    const char *title; /* "OpenBLAS", or on a Mac that has none "Accelerate" */
    bool wide_integers;
    rn_cpu_openblas_threading threading;
    int max_callers;
    bool is_threaded_for_host; /* the program had loaded it, and runs it on several threads */
    const char *core;          /* the processor whose kernels it chose: "Haswell" */
    int vector_bits;           /* of those kernels, or 0 if they are AVX-512 or unknown */
} rn_cpu_openblas;

/* The arguments of one BLAS call: c = a b, row-major. The strides are the leading dimensions. */
typedef struct rn_cpu_blas_call {
    rn_dtype dtype; /* f32 or f64 */
    bool a_transposed, b_transposed;
    int64_t m, n, k, a_stride, b_stride,
        c_stride; /* each at most INT32_MAX without wide integers */
    const void *a, *b;
    void *c;
} rn_cpu_blas_call;

/* Why the process cannot safely use OpenBLAS just now, or NULL. */
const char *rn_cpu_openblas_hazard(void);
/* Whether OpenBLAS is usable. The first call searches for it, and logs what it finds. */
bool rn_cpu_openblas_open(rn_cpu_openblas *openblas, const rn_device_config *config);
/* Computes on the calling thread. Several threads may call it at once. */
void rn_cpu_openblas_gemm(const rn_cpu_openblas *openblas, const rn_cpu_blas_call *gemm);

#endif
