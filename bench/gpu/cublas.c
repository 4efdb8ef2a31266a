/* Calls cuBLAS as a program of its own would, with no CUDA headers to build against. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gpu/measure.h"

/* X(library, symbol, parameters) */
#define FUNCTIONS(X)                                                                         \
    X("cuda", cuDeviceGetByPCIBusId, (int *, const char *))                                  \
    X("cuda", cuDevicePrimaryCtxRetain, (void **, int))                                      \
    X("cuda", cuDevicePrimaryCtxRelease_v2, (int))                                           \
    X("cuda", cuCtxSetCurrent, (void *))                                                     \
    X("cuda", cuStreamCreate, (void **, unsigned))                                           \
    X("cuda", cuStreamSynchronize, (void *))                                                 \
    X("cuda", cuStreamDestroy_v2, (void *))                                                  \
    X("cublas", cublasCreate_v2, (void **))                                                  \
    X("cublas", cublasSetStream_v2, (void *, void *))                                        \
    X("cublas", cublasDestroy_v2, (void *))                                                  \
    X("cublas", cublasSgemm_v2,                                                              \
      (void *, int, int, int, int, int, const float *, const void *, int, const void *, int, \
       const float *, void *, int))

#define AS_POINTER(library, symbol, parameters) int(*symbol) parameters;
struct direct_cublas {
    FUNCTIONS(AS_POINTER)
    int device;
    void *stream, *handle;
};

#define CALL(symbol, ...) check(#symbol, cublas->symbol(__VA_ARGS__))

static void check(const char *symbol, int status) {
    if (status)
        die("%s failed with status %d", symbol, status);
}

static void find_symbol(rn_session *session, const char *name, const char *symbol, void *pointer) {
    const rn_library_info *library;
    for (size_t i = 0; (library = rn_session_library(session, i)); i++)
        if (strcmp(library->name, name) == 0)
            break;
    if (!library || strcmp(library->status, "ok") != 0)
        die("runnel has not opened %s", name);
    void *file = dlopen(library->path, RTLD_NOW), *address = file ? dlsym(file, symbol) : NULL;
    if (!address)
        die("%s", dlerror());
    memcpy(pointer, &address, sizeof address);
}

direct_cublas *direct_cublas_open(rn_session *session) {
    direct_cublas *cublas = calloc(1, sizeof *cublas);
    if (!cublas)
        die("out of memory");
#define BIND(library, symbol, parameters) find_symbol(session, library, #symbol, &cublas->symbol);
    FUNCTIONS(BIND)
    /* runnel skips GPUs that are too old, so its first need not be the driver's. */
    const rn_device_info *gpu = rn_session_device(session, 1, 0);
    if (!gpu)
        die("there is no GPU");
    void *context;
    CALL(cuDeviceGetByPCIBusId, &cublas->device, gpu->pci_bus_id);
    CALL(cuDevicePrimaryCtxRetain, &context, cublas->device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuStreamCreate, &cublas->stream, 0);
    CALL(cublasCreate_v2, &cublas->handle);
    CALL(cublasSetStream_v2, cublas->handle, cublas->stream);
    return cublas;
}

/* To column-major cuBLAS, the matrices are their transposes, so they change places. */
void direct_cublas_multiply(direct_cublas *cublas, int size, const void *a, const void *b,
                            void *c) {
    const float one = 1, zero = 0;
    CALL(cublasSgemm_v2, cublas->handle, 0, 0, size, size, size, &one, b, size, a, size, &zero, c,
         size);
    CALL(cuStreamSynchronize, cublas->stream);
}

void direct_cublas_close(direct_cublas *cublas) {
    CALL(cublasDestroy_v2, cublas->handle);
    CALL(cuStreamDestroy_v2, cublas->stream);
    CALL(cuCtxSetCurrent, NULL);
    CALL(cuDevicePrimaryCtxRelease_v2, cublas->device);
    free(cublas);
}
