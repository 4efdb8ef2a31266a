/* The thread pool. Each worker starts on its own stretch of the items, which keeps data in the same
 * cache from one kernel to the next, and then helps from the far end of the others' stretches.
 *
 * On a crowded machine a thread may be off its processor at any time. So the caller waits only for
 * grains that have been taken, and a wait spins and then sleeps: one that yielded would give a
 * whole time slice to some other process for each kernel. */
#include "devices/cpu/thread_pool.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/platform/system.h"
#include "base/platform/thread.h"
#include "devices/cpu/compiler.h"

enum {
    WORKER_NANOSECONDS = 1200,   /* the least work that is worth a thread that is awake */
    WAKING_NANOSECONDS = 100000, /* and one that is asleep */
    GRAIN_NANOSECONDS = 2000,
    GRAINS_PER_WORKER = 16,
    SPINS_PER_CLOCK = 32
};

/* Long enough to bridge the gaps between the kernels of a run. A worker that keeps spinning in
 * vain, perhaps on the very processor that the caller needs, goes down to the least. */
#define SPIN_SECONDS 400e-6
#define LEAST_SPIN_SECONDS 25e-6

/* A stretch has its next grain in the high half and its end in the low. These two hold no grain. */
#define ASLEEP ((uint64_t)1 << 32)
#define STOP ((uint64_t)2 << 32)

typedef struct job {
    rn_cpu_range_task *task;
    void *context;
    int64_t items;
    int grains, workers;
} job;

typedef struct worker {
    _Alignas(RN_ALIGNMENT) atomic_uint_least64_t stretch;
    job job; /* read only with a grain in hand, which keeps the job from ending */
    rn_cpu_thread_pool *pool;
    bool started;
    rn_thread thread;
    rn_condition alarm;
} worker;

struct rn_cpu_thread_pool {
    atomic_int unfinished; /* grains */
    atomic_bool caller_sleeps;

    _Alignas(RN_ALIGNMENT) atomic_bool held; /* guards the next three, and `started` */
    int64_t process;                         /* that started the threads, or 0 */
    double alone_until, alone_nanoseconds;   /* the latest spell of work without them */

    int threads;
    atomic_int plans_alone;
    rn_mutex mutex;
    worker workers[]; /* the first is the caller */
};

rn_cpu_thread_pool *rn_cpu_thread_pool_create(int threads) {
    rn_cpu_thread_pool *pool = rn_aligned_alloc(sizeof *pool + (size_t)threads * sizeof(worker));
    if (!pool)
        return NULL;
    *pool = (rn_cpu_thread_pool){.threads = threads};
    rn_mutex_init(&pool->mutex);
    for (int i = 0; i < threads; i++) {
        pool->workers[i] = (worker){.stretch = i ? ASLEEP : 0, .pool = pool};
        rn_condition_init(&pool->workers[i].alarm);
    }
    return pool;
}

/* The child of a fork has none of the threads, and perhaps a mutex that one of them held. */
static bool is_orphaned(const rn_cpu_thread_pool *pool) {
    return pool->process && pool->process != rn_system_process_id();
}

static void wake(worker *w) {
    rn_mutex_lock(&w->pool->mutex); /* waits for it to have fallen asleep */
    rn_mutex_unlock(&w->pool->mutex);
    rn_condition_wake_all(&w->alarm);
}

void rn_cpu_thread_pool_free(rn_cpu_thread_pool *pool) {
    if (!pool)
        return;
    if (!is_orphaned(pool)) {
        worker *end = pool->workers + pool->threads;
        for (worker *w = pool->workers; w < end; w++) {
            w->stretch = STOP;
            wake(w);
        }
        for (worker *w = pool->workers; w < end; w++)
            if (w->started)
                rn_thread_join(&w->thread);
        for (worker *w = pool->workers; w < end; w++)
            rn_condition_destroy(&w->alarm);
        rn_mutex_destroy(&pool->mutex);
    }
    rn_aligned_free(pool);
}

void rn_cpu_thread_pool_plan_alone(rn_cpu_thread_pool *pool, int change) {
    pool->plans_alone += change;
}

int rn_cpu_useful_threads(const rn_cpu_thread_pool *pool, double nanoseconds) {
    if (pool->plans_alone)
        return 1;
    /* Each further thread also takes longer to reach. */
    double worth = nanoseconds / WORKER_NANOSECONDS;
    return (int)RN_MAX(1, RN_MIN(RN_MIN(worth, 2 + worth / 4), pool->threads));
}

rn_cpu_split rn_cpu_split_work(const rn_cpu_thread_pool *pool, int64_t items, double nanoseconds) {
    int workers = (int)RN_MIN(rn_cpu_useful_threads(pool, nanoseconds), items);
    double each = RN_MIN(nanoseconds / GRAIN_NANOSECONDS / workers, GRAINS_PER_WORKER);
    int grains = (int)RN_MIN(workers * (int)RN_MAX(each, 1), items);
    return (rn_cpu_split){
        .items = items, .grains = grains, .workers = workers, .nanoseconds = nanoseconds};
}

rn_cpu_split rn_cpu_split_work_coarsely(const rn_cpu_thread_pool *pool, int64_t items,
                                        double nanoseconds) {
    rn_cpu_split split = rn_cpu_split_work(pool, items, nanoseconds);
    split.grains = split.workers;
    split.is_coarse = true;
    return split;
}

static bool has_grain(uint64_t stretch) {
    return stretch >> 32 < (stretch & UINT32_MAX);
}

/* Takes the first or the last grain of a stretch, or returns -1. */
static int take(worker *owner, bool first) {
    for (uint64_t stretch = owner->stretch; has_grain(stretch);)
        if (atomic_compare_exchange_weak(&owner->stretch, &stretch,
                                         first ? stretch + ((uint64_t)1 << 32) : stretch - 1))
            return (int)(first ? stretch >> 32 : (stretch - 1) & UINT32_MAX);
    return -1;
}

static void run_grain(const job *j, int grain, int self) {
    int64_t each = j->items / j->grains, extra = j->items % j->grains;
    j->task(j->context, grain * each + grain * extra / j->grains,
            (grain + 1) * each + (grain + 1) * extra / j->grains, self);
}

/* Goes on from a grain in hand, or -1, until none is left. Returns how many it did. */
static int work(rn_cpu_thread_pool *pool, int self, int grain) {
    const job *j = &pool->workers[self].job;
    int done = 0;
    for (; grain >= 0; grain = take(&pool->workers[self], true), done++)
        run_grain(j, grain, self);
    for (int i = 1; i < j->workers; i++)
        for (; (grain = take(&pool->workers[(self + i) % j->workers], false)) >= 0; done++)
            run_grain(j, grain, self);
    return done;
}

typedef struct spinner {
    double seconds, since;
    unsigned turns;
} spinner;

/* One turn of a wait. False when its time is up. */
static bool spin(spinner *s) {
    RN_CPU_PAUSE();
    if (++s->turns % SPINS_PER_CLOCK)
        return true;
    double now = rn_system_seconds();
    if (s->turns == SPINS_PER_CLOCK)
        s->since = now;
    return now - s->since < s->seconds;
}

static void sleep_until_called(worker *self) {
    rn_mutex_lock(&self->pool->mutex);
    uint64_t stretch = self->stretch;
    if (!has_grain(stretch) && stretch != STOP &&
        atomic_compare_exchange_strong(&self->stretch, &stretch, ASLEEP))
        while (self->stretch == ASLEEP)
            rn_condition_wait(&self->alarm, &self->pool->mutex);
    rn_mutex_unlock(&self->pool->mutex);
}

static void serve(void *context) {
    worker *self = context;
    rn_cpu_thread_pool *pool = self->pool;
    spinner wait = {.seconds = SPIN_SECONDS};
    while (self->stretch != STOP) {
        int grain = take(self, true);
        if (grain >= 0) {
            int done = work(pool, (int)(self - pool->workers), grain);
            if (atomic_fetch_sub(&pool->unfinished, done) == done && pool->caller_sleeps)
                wake(pool->workers);
            wait = (spinner){.seconds = wait.turns ? SPIN_SECONDS : wait.seconds};
        } else if (!spin(&wait)) {
            sleep_until_called(self);
            wait = (spinner){.seconds = RN_MAX(wait.seconds / 2, LEAST_SPIN_SECONDS)};
        }
    }
}

/* Small jobs that follow each other closely add up. */
static bool is_worth_waking(rn_cpu_thread_pool *pool, double nanoseconds) {
    double now = rn_system_seconds();
    if (now > pool->alone_until)
        pool->alone_nanoseconds = 0;
    pool->alone_nanoseconds += nanoseconds;
    pool->alone_until = now + nanoseconds * 1e-9 + SPIN_SECONDS;
    if (pool->alone_nanoseconds < WAKING_NANOSECONDS)
        return false;
    pool->alone_nanoseconds = 0;
    return true;
}

/* Whatever fails here only leaves the caller more to do. */
static void rouse(worker *w) {
    if (is_orphaned(w->pool))
        return;
    if (!w->pool->process)
        w->pool->process = rn_system_process_id();
    if (w->started)
        wake(w);
    else
        w->started = rn_thread_start(&w->thread, serve, w) == RN_OK;
    if (w->started)
        rn_thread_move_away(&w->thread);
}

static void await_workers(rn_cpu_thread_pool *pool) {
    for (spinner wait = {.seconds = SPIN_SECONDS}; pool->unfinished && spin(&wait);)
        continue;
    if (!pool->unfinished)
        return;
    rn_mutex_lock(&pool->mutex);
    pool->caller_sleeps = true;
    while (pool->unfinished)
        rn_condition_wait(&pool->workers->alarm, &pool->mutex);
    pool->caller_sleeps = false;
    rn_mutex_unlock(&pool->mutex);
}

static void share(rn_cpu_thread_pool *pool, job j) {
    atomic_store_explicit(&pool->unfinished, j.grains, memory_order_relaxed);
    for (int i = 0; i < j.workers; i++)
        pool->workers[i].job = j;
    for (int i = 0; i < j.workers; i++) {
        uint64_t first = (uint64_t)((int64_t)j.grains * i / j.workers),
                 end = (uint64_t)((int64_t)j.grains * (i + 1) / j.workers);
        if (atomic_exchange(&pool->workers[i].stretch, first << 32 | end) == ASLEEP)
            rouse(&pool->workers[i]);
    }
    pool->unfinished -= work(pool, 0, take(pool->workers, true));
    await_workers(pool);
}

void rn_cpu_parallel_for(rn_cpu_thread_pool *pool, const rn_cpu_split *split,
                         rn_cpu_range_task *task, void *context) {
    job j = {task, context, split->items, split->grains, split->workers};
    bool holds = split->workers > 1 && !atomic_exchange(&pool->held, true);
    if (holds && (pool->workers[1].stretch != ASLEEP || is_worth_waking(pool, split->nanoseconds)))
        share(pool, j);
    else if (split->workers <= 1 || split->is_coarse)
        task(context, 0, split->items, 0);
    else
        for (int grain = 0; grain < j.grains; grain++)
            run_grain(&j, grain, 0);
    if (holds)
        atomic_store_explicit(&pool->held, false, memory_order_release);
}
