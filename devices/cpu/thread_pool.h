/* The thread pool, and a parallel for over ranges of independent items, with work stealing. */
#ifndef RN_DEVICES_CPU_THREAD_POOL_H
#define RN_DEVICES_CPU_THREAD_POOL_H

#include "base/status.h"

typedef struct rn_cpu_thread_pool rn_cpu_thread_pool;

/* How a parallel for is divided. The items are cut into `grains` nearly equal ranges, each of which
 * one thread runs whole, and at most `workers` threads take part. Always workers <= grains <=
 * items. */
typedef struct rn_cpu_split {
    int64_t items;
    int grains, workers;
    double nanoseconds; /* a rough time for all the items on one thread */
    bool is_coarse;     /* from rn_cpu_split_work_coarsely */
} rn_cpu_split;

/* Computes items [first, end). Each thread of one parallel for has a different `worker`. */
typedef void rn_cpu_range_task(void *context, int64_t first, int64_t end, int worker);

/* `threads` includes the caller. The others start when work first needs them. Returns NULL if there
 * is no memory. */
rn_cpu_thread_pool *rn_cpu_thread_pool_create(int threads);
void rn_cpu_thread_pool_free(rn_cpu_thread_pool *pool);

/* The next three take a NULL pool, for work that is to stay on its caller's thread. */
/* How many threads are worth using for work that would take one thread this long. */
int rn_cpu_useful_threads(const rn_cpu_thread_pool *pool, double nanoseconds);
/* Divides the items into several grains for each useful thread, so that stealing can even out their
 * loads. */
rn_cpu_split rn_cpu_split_work(const rn_cpu_thread_pool *pool, int64_t items, double nanoseconds);
/* Makes one grain for each useful thread. This is for a task that has a cost for each range, and
 * that gives the same bits however its items are divided. */
rn_cpu_split rn_cpu_split_work_coarsely(const rn_cpu_thread_pool *pool, int64_t items,
                                        double nanoseconds);
/* Runs the task on every item, and returns when all are done. The caller takes part. It does all of
 * the work itself if too many others are using the pool, if the work is not worth waking a thread
 * for, if no thread could start, or in the child of a fork.
 *
 * Unless the split is coarse, the ranges are the same even then. So timing cannot move an element
 * between a loop's vector body and its tail, which may give different bits for a NaN. */
void rn_cpu_parallel_for(rn_cpu_thread_pool *pool, const rn_cpu_split *split,
                         rn_cpu_range_task *task, void *context);

#endif
