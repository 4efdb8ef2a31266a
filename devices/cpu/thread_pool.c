/* The thread pool: a parallel for by work stealing, whose idle threads spin and then sleep.
 *
 * The items are cut into grains, and each worker gets an equal range of grains. It takes grains
 * from the front of its own range, and when that is empty steals from the back of the others':
 *
 *     worker 0 (the caller)    worker 1                 worker 2
 *     [ 0 | 1 | 2 | 3 ]        [ 4 | 5 | 6 | 7 ]        [ 8 | 9 | 10 | 11 ]
 *       ^ 0 takes                ^ 1 takes   ^ 0 steals   ^ 2 takes
 *
 * A worker starts on the same part of each kernel, so it finds the previous kernel's results in its
 * own cache. A range is one atomic word, so taking or stealing a grain is one compare-and-swap.
 *
 * On a crowded machine the system may deschedule a thread at any time. The caller therefore waits
 * for grains and not for threads: it steals whatever a late worker has not taken. A waiting thread
 * spins and then sleeps, but never yields, since that would give a whole time slice to another
 * process for every kernel. */
#include "devices/cpu/thread_pool.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/platform/system.h"
#include "base/platform/thread.h"
#include "devices/cpu/compiler.h"

enum {
    WORKER_NANOSECONDS = 1200,   /* the least work that is worth giving to a spinning thread */
    WAKING_NANOSECONDS = 100000, /* the least work that is worth waking a sleeping thread for */
    GRAIN_NANOSECONDS = 2000,    /* the least work that is worth a grain of its own */
    GRAINS_PER_WORKER = 16,      /* at most */
    SPINS_PER_CLOCK = 32         /* a spinning thread reads the clock once in so many spins */
};

/* An idle worker spins long enough to bridge the gap between two kernels of a run. Each time that
 * no work comes, it halves its time down to the minimum, because it may be spinning on the very
 * processor that the caller needs. */
#define SPIN_SECONDS 400e-6
#define MIN_SPIN_SECONDS 25e-6

/* A range holds its next grain in the high 32 bits and its end in the low 32. ASLEEP and STOP are
 * empty ranges that no job produces, so they can stand for the worker's state. */
#define ASLEEP ((uint64_t)1 << 32)
#define STOP ((uint64_t)2 << 32)

typedef struct parallel_job {
    rn_cpu_range_task *task;
    void *context;
    int64_t items;
    int grains, workers;
} parallel_job;

typedef struct worker {
    _Alignas(RN_ALIGNMENT) atomic_uint_least64_t range;
    parallel_job job; /* read only while holding a grain, which keeps the job from ending */
    rn_cpu_thread_pool *pool;
    bool started;
    rn_thread thread;
    rn_condition wakeup;
} worker;

struct rn_cpu_thread_pool {
    atomic_int unfinished_grains;
    atomic_bool caller_sleeps;

    /* A try-lock, which one parallel for holds. It guards the next three fields, and `started`. */
    _Alignas(RN_ALIGNMENT) atomic_bool is_busy;
    int64_t process; /* the one that started the threads, or 0 */
    /* The work that the caller has lately done alone, and the time until which it still counts. */
    double serial_until, serial_nanoseconds;

    int threads;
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
        pool->workers[i] = (worker){.range = i ? ASLEEP : 0, .pool = pool};
        rn_condition_init(&pool->workers[i].wakeup);
    }
    return pool;
}

/* The child of a fork has none of the threads, and may have a mutex that one of them held. */
static bool is_orphaned(const rn_cpu_thread_pool *pool) {
    return pool->process && pool->process != rn_system_process_id();
}

/* Taking the mutex waits out a worker that has decided to sleep but is not yet waiting, so that the
 * signal is not lost. */
static void wake(worker *w) {
    rn_mutex_lock(&w->pool->mutex);
    rn_mutex_unlock(&w->pool->mutex);
    rn_condition_wake_all(&w->wakeup);
}

void rn_cpu_thread_pool_free(rn_cpu_thread_pool *pool) {
    if (!pool)
        return;
    if (!is_orphaned(pool)) {
        worker *end = pool->workers + pool->threads;
        for (worker *w = pool->workers; w < end; w++) {
            w->range = STOP;
            wake(w);
        }
        for (worker *w = pool->workers; w < end; w++)
            if (w->started)
                rn_thread_join(&w->thread);
        for (worker *w = pool->workers; w < end; w++)
            rn_condition_destroy(&w->wakeup);
        rn_mutex_destroy(&pool->mutex);
    }
    rn_aligned_free(pool);
}

int rn_cpu_useful_threads(const rn_cpu_thread_pool *pool, double nanoseconds) {
    if (!pool)
        return 1;
    /* The caller hands work to the threads one after another, so each further one must be worth
     * more: beyond the first two, it needs four times as much. */
    double affordable = nanoseconds / WORKER_NANOSECONDS;
    double useful = RN_MIN(affordable, 2 + affordable / 4);
    return (int)RN_MAX(1, RN_MIN(useful, pool->threads));
}

rn_cpu_split rn_cpu_split_work(const rn_cpu_thread_pool *pool, int64_t items, double nanoseconds) {
    int workers = (int)RN_MIN(rn_cpu_useful_threads(pool, nanoseconds), items);
    double grains_each = RN_MIN(nanoseconds / GRAIN_NANOSECONDS / workers, GRAINS_PER_WORKER);
    int grains = (int)RN_MIN(workers * (int)RN_MAX(grains_each, 1), items);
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

static bool has_grain(uint64_t range) {
    return range >> 32 < (range & UINT32_MAX);
}

typedef enum range_side { BACK, FRONT } range_side;

/* Takes a grain from one side of a worker's range. Returns -1 if the range is empty. */
static int take_grain(worker *owner, range_side side) {
    uint64_t range = owner->range;
    while (has_grain(range)) {
        uint64_t rest = side == FRONT ? range + ((uint64_t)1 << 32) : range - 1;
        if (atomic_compare_exchange_weak(&owner->range, &range, rest))
            return (int)(side == FRONT ? range >> 32 : rest & UINT32_MAX);
    }
    return -1;
}

/* Grain g starts at item g * items / grains, which is computed in two parts lest it overflow. */
static void run_grain(const parallel_job *job, int grain, int self) {
    int64_t each = job->items / job->grains, extra = job->items % job->grains;
    int64_t first = grain * each + grain * extra / job->grains;
    int64_t end = (grain + 1) * each + (grain + 1) * extra / job->grains;
    job->task(job->context, first, end, self);
}

/* Runs `grain` unless it is -1, then the rest of the worker's own range, and then all that it can
 * steal. Returns how many grains it ran. */
static int run_and_steal(rn_cpu_thread_pool *pool, int self, int grain) {
    const parallel_job *job = &pool->workers[self].job;
    int done = 0;
    while (grain >= 0) {
        run_grain(job, grain, self);
        done++;
        grain = take_grain(&pool->workers[self], FRONT);
    }
    for (int i = 1; i < job->workers; i++) {
        worker *victim = &pool->workers[(self + i) % job->workers];
        while ((grain = take_grain(victim, BACK)) >= 0) {
            run_grain(job, grain, self);
            done++;
        }
    }
    return done;
}

typedef struct spin_wait {
    double seconds, since;
    unsigned spins;
} spin_wait;

/* Spins once. Returns false when the time to spin is over. */
static bool spin(spin_wait *s) {
    RN_CPU_PAUSE();
    if (++s->spins % SPINS_PER_CLOCK)
        return true;
    double now = rn_system_seconds();
    if (s->spins == SPINS_PER_CLOCK)
        s->since = now;
    return now - s->since < s->seconds;
}

static void sleep_until_woken(worker *self) {
    rn_mutex_lock(&self->pool->mutex);
    uint64_t range = self->range;
    bool is_idle = !has_grain(range) && range != STOP;
    if (is_idle && atomic_compare_exchange_strong(&self->range, &range, ASLEEP))
        while (self->range == ASLEEP)
            rn_condition_wait(&self->wakeup, &self->pool->mutex);
    rn_mutex_unlock(&self->pool->mutex);
}

static void worker_main(void *context) {
    worker *self = context;
    rn_cpu_thread_pool *pool = self->pool;
    spin_wait wait = {.seconds = SPIN_SECONDS};
    while (self->range != STOP) {
        int grain = take_grain(self, FRONT);
        if (grain >= 0) {
            int done = run_and_steal(pool, (int)(self - pool->workers), grain);
            bool was_last = atomic_fetch_sub(&pool->unfinished_grains, done) == done;
            if (was_last && pool->caller_sleeps)
                wake(&pool->workers[0]);
            /* If spinning caught this job, it has earned its full time again. */
            wait = (spin_wait){.seconds = wait.spins ? SPIN_SECONDS : wait.seconds};
        } else if (!spin(&wait)) {
            sleep_until_woken(self);
            wait = (spin_wait){.seconds = RN_MAX(wait.seconds / 2, MIN_SPIN_SECONDS)};
        }
    }
}

/* Jobs that follow each other closely count together, since the woken threads will serve
 * them all. */
static bool is_worth_waking(rn_cpu_thread_pool *pool, double nanoseconds) {
    double now = rn_system_seconds();
    if (now > pool->serial_until)
        pool->serial_nanoseconds = 0;
    pool->serial_nanoseconds += nanoseconds;
    pool->serial_until = now + nanoseconds * 1e-9 + SPIN_SECONDS;
    if (pool->serial_nanoseconds < WAKING_NANOSECONDS)
        return false;
    pool->serial_nanoseconds = 0;
    return true;
}

/* A failure here is harmless: the caller steals the range of a worker that never runs. */
static void start_or_wake(worker *w) {
    if (is_orphaned(w->pool))
        return;
    if (!w->pool->process)
        w->pool->process = rn_system_process_id();
    if (w->started)
        wake(w);
    else
        w->started = rn_thread_start(&w->thread, worker_main, w) == RN_OK;
    if (w->started)
        rn_thread_move_away(&w->thread);
}

static void wait_for_workers(rn_cpu_thread_pool *pool) {
    spin_wait wait = {.seconds = SPIN_SECONDS};
    while (pool->unfinished_grains && spin(&wait))
        continue;
    if (!pool->unfinished_grains)
        return;
    rn_mutex_lock(&pool->mutex);
    pool->caller_sleeps = true;
    while (pool->unfinished_grains)
        rn_condition_wait(&pool->workers->wakeup, &pool->mutex);
    pool->caller_sleeps = false;
    rn_mutex_unlock(&pool->mutex);
}

static void run_on_workers(rn_cpu_thread_pool *pool, parallel_job job) {
    atomic_store_explicit(&pool->unfinished_grains, job.grains, memory_order_relaxed);
    for (int i = 0; i < job.workers; i++)
        pool->workers[i].job = job;
    for (int i = 0; i < job.workers; i++) {
        uint64_t first = (uint64_t)((int64_t)job.grains * i / job.workers);
        uint64_t end = (uint64_t)((int64_t)job.grains * (i + 1) / job.workers);
        if (atomic_exchange(&pool->workers[i].range, first << 32 | end) == ASLEEP)
            start_or_wake(&pool->workers[i]);
    }
    pool->unfinished_grains -= run_and_steal(pool, 0, take_grain(&pool->workers[0], FRONT));
    wait_for_workers(pool);
}

void rn_cpu_parallel_for(rn_cpu_thread_pool *pool, const rn_cpu_split *split,
                         rn_cpu_range_task *task, void *context) {
    parallel_job job = {task, context, split->items, split->grains, split->workers};
    bool has_pool = split->workers > 1 && !atomic_exchange(&pool->is_busy, true);
    bool is_awake = has_pool && pool->workers[1].range != ASLEEP;
    if (is_awake || (has_pool && is_worth_waking(pool, split->nanoseconds)))
        run_on_workers(pool, job);
    else if (split->workers <= 1 || split->is_coarse)
        task(context, 0, split->items, 0);
    else
        for (int grain = 0; grain < job.grains; grain++)
            run_grain(&job, grain, 0);
    if (has_pool)
        atomic_store_explicit(&pool->is_busy, false, memory_order_release);
}
