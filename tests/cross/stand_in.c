/* A DLL that stands in for one of NVIDIA's. It has the names that runnel binds and a version, and
 * computes nothing. SYMBOLS chooses the library, and the other macros give it a fault. */
#include "devices/cuda/loader/api.h"

#define EXPORT __declspec(dllexport)

#ifndef MAJOR
#define MAJOR 13
#endif
#ifndef INIT
#define INIT 0
#endif

static int succeed(void) {
    return 0;
}
static int init(void) {
    return INIT;
}
static int driver_version(int *out) {
    *out = 13000;
    return 0;
}
static int no_devices(int *out) {
    return *out = 0;
}
static int property(int which, int *out) {
    *out = which ? 4 : MAJOR;
    return 0;
}
static int pair(int *major, int *minor) {
    return *major = MAJOR, *minor = 0;
}
static int one_target(int *out) {
    *out = 1;
    return 0;
}
static int target(int *out) {
    *out = 90;
    return 0;
}
static int curand_version(int *out) {
    *out = 10400;
    return 0;
}
static size_t cudnn_version(void) {
    return MAJOR == 8 ? 8900 : 91900;
}
static size_t cudart_version(void) {
    return MAJOR == 8 ? 11080 : 13000;
}

typedef void function(void);

/* clang-format off */
#define IF_IT_IS(symbol, name, body) __builtin_strcmp(#symbol, #name) == 0 ? (function *)body :
#define BODY_OF(symbol) ( \
    IF_IT_IS(symbol, cuInit, init) \
    IF_IT_IS(symbol, cuDriverGetVersion, driver_version) \
    IF_IT_IS(symbol, cuDeviceGetCount, no_devices) \
    IF_IT_IS(symbol, cublasGetProperty, property) \
    IF_IT_IS(symbol, cusolverGetProperty, property) \
    IF_IT_IS(symbol, nvrtcVersion, pair) \
    IF_IT_IS(symbol, nvrtcGetNumSupportedArchs, one_target) \
    IF_IT_IS(symbol, nvrtcGetSupportedArchs, target) \
    IF_IT_IS(symbol, curandGetVersion, curand_version) \
    IF_IT_IS(symbol, cudnnGetVersion, cudnn_version) \
    IF_IT_IS(symbol, cudnnGetCudartVersion, cudart_version) \
    (function *)succeed)
/* clang-format on */

/* The first two arguments are in registers, whatever they are. */
#define DEFINE(symbol, result, parameters)                         \
    EXPORT size_t symbol(void *a, void *b) {                       \
        return ((size_t(*)(void *, void *))BODY_OF(symbol))(a, b); \
    }

#define SOLVER_SYMBOLS(X) X(cusolverGetProperty, int, ())
#define PART_SYMBOLS(X) X(part, int, ())

SYMBOLS(DEFINE)

#ifdef IMPORTS_A_PART
int part(void);
EXPORT int use_the_part(void) {
    return part();
}
#endif
