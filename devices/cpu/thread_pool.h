/* A device's threads, which share out ranges of independent items. */
#ifndef RN_DEVICES_CPU_THREAD_POOL_H
#define RN_DEVICES_CPU_THREAD_POOL_H

#include "base/status.h"

typedef struct rn_cpu_thread_pool rn_cpu_thread_pool;

/* How some items are shared out: in `grains` even ranges, among at most `workers` threads. There
 * are no more workers than grains, and no more grains than items. */
typedef struct rn_cpu_split {
    int64_t items;
    int grains, workers;
    double nanoseconds; /* a rough time for all the items on one thread */
    bool is_coarse;     /* from rn_cpu_split_work_coarsely */
} rn_cpu_split;

/* Does items [first, end). No two threads of one run have the same `worker`. */
typedef void rn_cpu_range_task(void *context, int64_t first, int64_t end, int worker);

/* `threads` counts the caller. The others start when work first needs them. NULL without memory. */
rn_cpu_thread_pool *rn_cpu_thread_pool_create(int threads);
void rn_cpu_thread_pool_free(rn_cpu_thread_pool *pool);

/* While the changes add up to more than 0, the next two give one thread. */
void rn_cpu_thread_pool_plan_alone(rn_cpu_thread_pool *pool, int change);
/* How many threads it pays to give work that takes one thread this long. */
int rn_cpu_useful_threads(const rn_cpu_thread_pool *pool, double nanoseconds);
rn_cpu_split rn_cpu_split_work(const rn_cpu_thread_pool *pool, int64_t items, double nanoseconds);
/* For a task that pays for each range, and gives the same bits however it is cut. Each thread that
 * takes part gets one range. */
rn_cpu_split rn_cpu_split_work_coarsely(const rn_cpu_thread_pool *pool, int64_t items,
                                        double nanoseconds);
/* Returns when every item is done. The caller takes part, and does everything itself if another
 * run holds the pool, if the work is not worth waking a thread for, if no thread could start, or in
 * the child of a fork. The ranges are the same then, so timing cannot move an element between a
 * loop's vectors and its tail, which may differ in the bits of a NaN. */
void rn_cpu_parallel_for(rn_cpu_thread_pool *pool, const rn_cpu_split *split,
                         rn_cpu_range_task *task, void *context);

#endif
