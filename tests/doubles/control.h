/* How a test steers and watches the CUDA doubles. README.md lists the settings. */
#ifndef RN_TESTS_DOUBLES_CONTROL_H
#define RN_TESTS_DOUBLES_CONTROL_H

#include <stdint.h>

/* The exit status of a process in which the doubles found a bug. */
enum { DOUBLES_FINDING_STATUS = 86 };

/* Sets what CUDA_DOUBLES_KEY would, as in doubles_set("GPUS", "2"). NULL gives back the default.
 * Setting FAIL starts its count of calls again.
 *
 * doubles_set("SPOIL", "1") spoils the next capture, as another library's cuCtxSynchronize would.
 * That happens once it has SPOIL_AFTER nodes, or at its end if it has fewer. */
void doubles_set(const char *key, const char *value);

/* X(name). Work is counted at the call that asks for it, whether that runs it or captures it. A
 * replay adds only to graph_launches and replayed_nodes. */
#define DOUBLES_COUNTERS(X)                                                                     \
    X(calls)            /* into any of the libraries */                                         \
    X(allocations)      /* of device or pinned memory, and of every kind of handle */           \
    X(compilations)     /* by NVRTC, even when the doubles have the object in their cache */    \
    X(uploads)          /* copies to a device */                                                \
    X(downloads)        /* copies from one */                                                   \
    X(copies)           /* within or between devices */                                         \
    X(fills)            /* memsets */                                                           \
    X(launches)         /* of compiled kernels */                                               \
    X(overlaps)         /* those of them that may start before the launch ahead has ended */    \
    X(library_work)     /* computations by cuBLAS, cuDNN and cuRAND */                          \
    X(waits)            /* calls that block until a stream, event or context has finished */    \
    X(library_waits)    /* for a whole context, in cublasDestroy and after a seed for cuRAND */ \
    X(captures)         /* that began */                                                        \
    X(spoiled_captures) /* that a forbidden call, a missing join or SPOIL invalidated */        \
    X(allocation_nodes) /* that cuBLAS added to captures for lack of a workspace */             \
    X(instantiations)   /* of graphs */                                                         \
    X(graph_updates)    /* calls of cuGraphExecUpdate that succeeded */                         \
    X(graph_launches)   /* replays */                                                           \
    X(replayed_nodes)   /* the nodes of those replays, of every type */                         \
    X(failures)         /* calls that failed because FAIL said so */                            \
    X(live_bytes)       /* of device memory, now */                                             \
    X(live_graphs)      /* graphs and executable graphs, now */                                 \
    X(live_objects)     /* allocations, handles and references to contexts, now */

#define DOUBLES_AS_FIELD(name) int64_t name;
typedef struct doubles_counts {
    DOUBLES_COUNTERS(DOUBLES_AS_FIELD)
} doubles_counts;

doubles_counts doubles_count(void);
/* Zeroes the counts, except those whose names start with live_. */
void doubles_reset_counts(void);
/* The function that FAIL last made fail, or "". */
const char *doubles_failed_call(void);

#endif
