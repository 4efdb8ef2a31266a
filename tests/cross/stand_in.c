/* A DLL that stands in for one of NVIDIA's. It has the names that runnel binds and a version, and
 * computes nothing. SYMBOLS chooses the library, and the other macros give it a fault. */
#include "devices/cuda/api.h"

#define EXPORT __declspec(dllexport)

#ifndef MAJOR
#define MAJOR 13
#endif
#ifndef INIT
#define INIT 0
#endif

static int fail(void) { return 1; }
static int init(void) { return INIT; }
static int driver_version(int *out) { return *out = 13000, 0; }
static int no_devices(int *out) { return *out = 0; }
static int property(int which, int *out) { return *out = which ? 4 : MAJOR, 0; }
static int pair(int *major, int *minor) { return *major = MAJOR, *minor = 0; }
static int curand_version(int *out) { return *out = 10400, 0; }
static size_t cudnn_version(void) { return MAJOR == 8 ? 8900 : 91900; }
static size_t cudart_version(void) { return MAJOR == 8 ? 11080 : 13000; }

typedef void function(void);

#define IS(symbol, name) __builtin_strcmp(#symbol, #name) == 0
#define BODY_OF(symbol)                                               \
    (IS(symbol, cuInit)                  ? (function *)init           \
     : IS(symbol, cuDriverGetVersion)    ? (function *)driver_version \
     : IS(symbol, cuDeviceGetCount)      ? (function *)no_devices     \
     : IS(symbol, cublasGetProperty)     ? (function *)property       \
     : IS(symbol, cusolverGetProperty)   ? (function *)property       \
     : IS(symbol, nvrtcVersion)          ? (function *)pair           \
     : IS(symbol, curandGetVersion)      ? (function *)curand_version \
     : IS(symbol, cudnnGetVersion)       ? (function *)cudnn_version  \
     : IS(symbol, cudnnGetCudartVersion) ? (function *)cudart_version \
                                         : (function *)fail)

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
EXPORT int use_the_part(void) { return part(); }
#endif
