/* Contexts, and the registry of live handles, by which stale handles and leaks are found. */
#ifndef RN_TESTS_DOUBLES_MACHINE_OBJECT_H
#define RN_TESTS_DOUBLES_MACHINE_OBJECT_H

#include "tests/doubles/machine/call.h"

enum { DBL_MAX_GPUS = 16, DBL_MAX_CONTEXT_DEPTH = 16 };

/* A GPU's primary context. */
typedef struct dbl_context {
    int ordinal, capability;
    int references;
    int fault; /* the status of a sticky error, which lasts until the last release */
    size_t memory, used;
} dbl_context;

extern dbl_context dbl_contexts[DBL_MAX_GPUS];

typedef struct dbl_context_stack {
    dbl_context *items[DBL_MAX_CONTEXT_DEPTH];
    int depth;
} dbl_context_stack;

/* The calling thread's stack of contexts. */
dbl_context_stack *dbl_thread_contexts(void);
/* The calling thread's context. Having none is a finding. */
dbl_context *dbl_current(void);
/* Whether cuInit has succeeded in this very process. */
bool dbl_is_initialized(void);
void dbl_initialize(int driver_version);
/* Whether a library built with that toolkit, such as 12040, can work with the driver and the
 * current GPU. Without a driver it returns false, and reports no finding. */
bool dbl_can_start(int toolkit);

/* X(name, in words) */
#define DBL_KINDS(X)                         \
    X(CAPTURE, "stream capture")             \
    X(GRAPH, "graph")                        \
    X(EXECUTABLE, "graph executable")        \
    X(MEMORY, "device allocation")           \
    X(PINNED, "pinned allocation")           \
    X(STREAM, "stream")                      \
    X(EVENT, "event")                        \
    X(MODULE, "module")                      \
    X(FUNCTION, "function")                  \
    X(PROGRAM, "NVRTC program")              \
    X(CUBLAS, "cuBLAS handle")               \
    X(LT, "cuBLASLt handle")                 \
    X(LT_OPERATION, "cuBLASLt operation")    \
    X(LT_LAYOUT, "cuBLASLt layout")          \
    X(LT_PREFERENCE, "cuBLASLt preference")  \
    X(CUDNN, "cuDNN handle")                 \
    X(TENSOR, "tensor descriptor")           \
    X(FILTER, "filter descriptor")           \
    X(CONVOLUTION, "convolution descriptor") \
    X(ACTIVATION, "activation descriptor")   \
    X(POOLING, "pooling descriptor")         \
    X(GENERATOR, "cuRAND generator")

#define DBL_AS_KIND(name, words) DBL_##name,
typedef enum dbl_kind { DBL_KINDS(DBL_AS_KIND) DBL_KIND_COUNT } dbl_kind;

/* The header with which every handle's struct starts. */
typedef struct dbl_object {
    struct dbl_object *next;
    dbl_kind kind;
    uint64_t serial;      /* unlike its address, this is never used again */
    dbl_context *context; /* NULL if it belongs to no context */
    const char *origin;
} dbl_object;

/* A weak reference to an object, which may since have been destroyed. A zeroed one names none. */
typedef struct dbl_reference {
    dbl_kind kind;
    uint64_t serial;
} dbl_reference;

/* The live objects of each kind. */
extern dbl_object *dbl_objects[DBL_KIND_COUNT];

/* Registers a new object of `bytes` bytes, including its header. The rest of it is zeroed. */
void *dbl_create(dbl_kind kind, size_t bytes, dbl_context *context);
/* The object behind a handle, which must be alive and of that kind. */
void *dbl_find(dbl_kind kind, const void *handle);
/* Like dbl_find, but the object's context must also be current. */
void *dbl_use(dbl_kind kind, const void *handle);
void dbl_destroy(void *object);
uint64_t dbl_new_serial(void);
dbl_reference dbl_refer_to(const dbl_object *object);
/* The object, or NULL if it has been destroyed. */
void *dbl_resolve(dbl_reference reference);
const char *dbl_kind_name(dbl_kind kind);
/* Reports a leak if anything is alive in that context, or with NULL in any. */
void dbl_check_leaks(const dbl_context *context);

#endif
