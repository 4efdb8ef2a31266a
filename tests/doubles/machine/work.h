/* A unit of work for a GPU, which either waits in a stream or is a node of a graph. */
#ifndef RN_TESTS_DOUBLES_MACHINE_WORK_H
#define RN_TESTS_DOUBLES_MACHINE_WORK_H

#include "tests/doubles/machine/object.h"

/* The numbers are those of the driver's CUgraphNodeType. */
typedef enum dbl_work_type {
    DBL_KERNEL = 0,
    DBL_MEMCPY = 1,
    DBL_MEMSET = 2,
    DBL_WAIT = 6,
    DBL_ALLOC = 10,
    DBL_FREE = 11
} dbl_work_type;

/* A replay copies the work byte for byte, so its arguments must not point into themselves. */
typedef struct dbl_work {
    struct dbl_work *next;
    uint64_t number;    /* rises with each work that enters any stream */
    const char *origin; /* the call that made it */
    dbl_work_type type;
    /* Does the work, once something waits for it. It is NULL for work that has no effect. */
    void (*run)(void *arguments);
    /* If there is one, it is called each time the work is about to enter a stream. */
    void (*prepare)(struct dbl_work *work);
    dbl_reference owner; /* a module, generator or event that must still be alive at a replay */
    uint64_t replays;    /* how often this node has been launched before */
    dbl_range host;      /* the host memory that a copy touches */
    bool names_pinned;   /* a kernel's arguments point into pinned memory */
    size_t size;         /* of the arguments */
    max_align_t arguments[];
} dbl_work;

/* The work holds a copy of the arguments, or zeros if they are NULL. */
dbl_work *dbl_work_create(dbl_work_type type, void (*run)(void *), const void *arguments,
                          size_t size);
dbl_work *dbl_work_copy(const dbl_work *work);
/* Whether any aligned word of the arguments is an address in that range. */
bool dbl_work_points_into(const dbl_work *work, const void *start, size_t size);

#endif
