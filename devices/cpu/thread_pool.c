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
 * Each caller posts its job on a board of its own, and an idle thread looks at every board, so runs
 * that overlap share the threads. Sleeping threads are woken as a binary tree: worker i wakes
 * workers 2i + 1 and 2i + 2, so the caller makes two system calls however many there are.
 *
 * On a crowded machine the system may deschedule a thread at any time. The caller therefore waits
 * for grains and not for threads: it steals whatever a late worker has not taken. A waiting thread
 * spins and then sleeps, but never yields, since that would give a whole time slice to another
 * process for every kernel. */
#include "devices/cpu/thread_pool.h"

#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"
#include "base/platform/system.h"
#include "devices/cpu/waiting.h"

enum {
    WORKER_NANOSECONDS = 1200,   /* the least work that is worth giving to a spinning thread */
    WAKING_NANOSECONDS = 100000, /* the least work that is worth waking a sleeping thread for */
    GRAIN_NANOSECONDS = 2000,    /* the least work that is worth a grain of its own */
    GRAINS_PER_WORKER = 16,      /* at most */
    MAX_BOARDS = 8 /* an idle thread reads a cache line for each; further callers work alone */
};

/* An idle worker spins long enough to bridge the gap between two kernels of a run. Each time that
 * no work comes, it halves its time down to the minimum, because it may be spinning on the very
 * processor that the caller needs. */
#define SPIN_SECONDS 400e-6
#define MIN_SPIN_SECONDS 25e-6

typedef struct parallel_job {
    rn_cpu_range_task *task;
    void *context;
    int64_t items;
    int grains, workers;
} parallel_job;

/* One thread's part in the job on a board. */
typedef struct worker {
    /* The next grain is in the high 32 bits, and the end in the low 32. */
    _Alignas(RN_ALIGNMENT) atomic_uint_least64_t range;
    parallel_job job; /* read only while holding a grain, which keeps the job from ending */
} worker;

/* One of the pool's own threads. */
typedef struct helper {
    _Alignas(RN_ALIGNMENT) rn_cpu_sleeper sleeper;
    atomic_bool is_being_woken; /* a try-lock, as only one thread may change its affinity */
    rn_cpu_thread_pool *pool;
    bool started;
    rn_thread thread;
} helper;

typedef struct board {
    _Alignas(RN_ALIGNMENT) atomic_int unfinished_grains;
    rn_cpu_sleeper caller;

    /* A try-lock, which one parallel for holds. It guards the next three fields. */
    _Alignas(RN_ALIGNMENT) atomic_bool is_busy;
    int started_helpers; /* of its workers from 1 on */
    /* The work that callers have lately done alone, and the time until which it still counts. */
    double serial_until, serial_nanoseconds;
} board;

struct rn_cpu_thread_pool {
    int threads, board_count;
    worker *workers; /* `threads` for each board, of which the first is the caller */
    atomic_bool is_stopping;
    atomic_int_least64_t process; /* the one that started the threads, or 0 */
    /* The helper that is worker 1 of each board. They differ, so that small jobs do not all want
     * the same threads. */
    int first_helpers[MAX_BOARDS];
    board boards[MAX_BOARDS];
    helper helpers[];
};

rn_cpu_thread_pool *rn_cpu_thread_pool_create(int threads) {
    /* In eighths of the helpers: each board starts in the widest gap that the earlier ones left. */
    static const int starts[MAX_BOARDS] = {0, 4, 2, 6, 1, 5, 3, 7};
    const int helpers = threads - 1, boards = RN_MIN(helpers, MAX_BOARDS);
    const size_t bytes = sizeof(rn_cpu_thread_pool) + (size_t)helpers * sizeof(helper);
    const size_t workers = (size_t)boards * (size_t)threads;
    rn_cpu_thread_pool *pool = rn_aligned_alloc(bytes + workers * sizeof(worker));
    if (!pool)
        return NULL;
    memset(pool, 0, bytes + workers * sizeof(worker));
    pool->threads = threads;
    pool->board_count = boards;
    pool->workers = (worker *)((char *)pool + bytes);
    for (int i = 0; i < boards; i++) {
        pool->first_helpers[i] = helpers * starts[i] / MAX_BOARDS;
        rn_cpu_sleeper_init(&pool->boards[i].caller);
    }
    for (int i = 0; i < helpers; i++) {
        pool->helpers[i].pool = pool;
        rn_cpu_sleeper_init(&pool->helpers[i].sleeper);
    }
    return pool;
}

/* The child of a fork has none of the threads, and may have a mutex that one of them held. */
static bool is_orphaned(const rn_cpu_thread_pool *pool) {
    return pool->process && pool->process != rn_system_process_id();
}

void rn_cpu_thread_pool_free(rn_cpu_thread_pool *pool) {
    if (!pool)
        return;
    if (!is_orphaned(pool)) {
        helper *end = pool->helpers + pool->threads - 1;
        pool->is_stopping = true;
        for (helper *h = pool->helpers; h < end; h++)
            rn_cpu_wake(&h->sleeper);
        for (helper *h = pool->helpers; h < end; h++)
            if (h->started)
                rn_thread_join(&h->thread);
        for (helper *h = pool->helpers; h < end; h++)
            rn_cpu_sleeper_destroy(&h->sleeper);
        for (int i = 0; i < pool->board_count; i++)
            rn_cpu_sleeper_destroy(&pool->boards[i].caller);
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

static worker *workers_of(const rn_cpu_thread_pool *pool, int on_board) {
    return pool->workers + (size_t)on_board * (size_t)pool->threads;
}

/* The thread that is a worker of a board, other than worker 0. */
static helper *helper_of(rn_cpu_thread_pool *pool, int on_board, int index) {
    int at = pool->first_helpers[on_board] + index - 1;
    return &pool->helpers[at < pool->threads - 1 ? at : at - (pool->threads - 1)];
}

/* A thread that falls asleep just as its range is posted may be missed. That is harmless: the range
 * is stolen, and the next job wakes it. */
static void wake_children(rn_cpu_thread_pool *pool, int on_board, int parent, int workers) {
    for (int child = 2 * parent + 1; child <= 2 * parent + 2 && child < workers; child++) {
        helper *h = helper_of(pool, on_board, child);
        if (!h->sleeper.sleeps || is_orphaned(pool) || atomic_exchange(&h->is_being_woken, true))
            continue;
        rn_cpu_wake(&h->sleeper);
        rn_thread_move_away(&h->thread);
        h->is_being_woken = false;
    }
}

/* Runs `grain` unless it is -1, then the rest of the worker's own range, and then all that it can
 * steal. Returns how many grains it ran. */
static int run_and_steal(worker *workers, int self, int grain) {
    const parallel_job *job = &workers[self].job;
    int done = 0;
    while (grain >= 0) {
        run_grain(job, grain, self);
        done++;
        grain = take_grain(&workers[self], FRONT);
    }
    for (int i = 1; i < job->workers; i++) {
        worker *victim = &workers[(self + i) % job->workers];
        while ((grain = take_grain(victim, BACK)) >= 0) {
            run_grain(job, grain, self);
            done++;
        }
    }
    return done;
}

/* Takes the thread's part in the job on each board, and gives whether there was any. */
static bool help(const helper *self) {
    rn_cpu_thread_pool *pool = self->pool;
    bool has_worked = false;
    for (int i = 0; i < pool->board_count; i++) {
        worker *workers = workers_of(pool, i);
        int index = (int)(self - pool->helpers) - pool->first_helpers[i];
        index += index < 0 ? pool->threads : 1;
        int grain = take_grain(&workers[index], FRONT);
        if (grain < 0)
            continue;
        wake_children(pool, i, index, workers[index].job.workers);
        int done = run_and_steal(workers, index, grain);
        board *b = &pool->boards[i];
        if (atomic_fetch_sub(&b->unfinished_grains, done) == done && b->caller.sleeps)
            rn_cpu_wake(&b->caller);
        has_worked = true;
    }
    return has_worked;
}

static void helper_main(void *context) {
    helper *self = context;
    /* Its starter holds this until it has filled in `thread`, which a waker reads. */
    rn_mutex_lock(&self->sleeper.mutex);
    rn_mutex_unlock(&self->sleeper.mutex);
    rn_cpu_spin_wait wait = {.seconds = SPIN_SECONDS};
    while (!self->pool->is_stopping) {
        if (help(self)) {
            /* If spinning caught this job, it has earned its full time again. */
            wait = (rn_cpu_spin_wait){.seconds = wait.spins ? SPIN_SECONDS : wait.seconds};
        } else if (!rn_cpu_spin(&wait)) {
            self->sleeper.sleeps = true;
            if (self->pool->is_stopping || help(self))
                self->sleeper.sleeps = false;
            rn_cpu_sleep_until_woken(&self->sleeper);
            wait = (rn_cpu_spin_wait){.seconds = RN_MAX(wait.seconds / 2, MIN_SPIN_SECONDS)};
        }
    }
}

/* Jobs that follow each other closely count together, since the woken threads will serve
 * them all. */
static bool is_worth_waking(board *b, double nanoseconds) {
    double now = rn_system_seconds();
    if (now > b->serial_until)
        b->serial_nanoseconds = 0;
    b->serial_nanoseconds += nanoseconds;
    b->serial_until = now + nanoseconds * 1e-9 + SPIN_SECONDS;
    if (b->serial_nanoseconds < WAKING_NANOSECONDS)
        return false;
    b->serial_nanoseconds = 0;
    return true;
}

/* A failure here is harmless: the caller steals the range of a worker that never runs. */
static void start(helper *h) {
    if (is_orphaned(h->pool))
        return;
    h->pool->process = rn_system_process_id();
    rn_mutex_lock(&h->sleeper.mutex);
    if (!h->started && rn_thread_start(&h->thread, helper_main, h) == RN_OK) {
        h->started = true;
        rn_thread_move_away(&h->thread);
    }
    rn_mutex_unlock(&h->sleeper.mutex);
}

static void wait_for_workers(board *b) {
    rn_cpu_spin_wait wait = {.seconds = SPIN_SECONDS};
    while (b->unfinished_grains && rn_cpu_spin(&wait))
        continue;
    /* The last worker of an earlier job may still be about to wake its caller, hence the loop. */
    while (b->unfinished_grains) {
        b->caller.sleeps = true;
        if (b->unfinished_grains)
            rn_cpu_sleep_until_woken(&b->caller);
        b->caller.sleeps = false;
    }
}

/* The ranges are posted by plain stores, whose cache misses overlap. */
static void run_on_workers(rn_cpu_thread_pool *pool, int on_board, parallel_job job) {
    board *b = &pool->boards[on_board];
    worker *workers = workers_of(pool, on_board);
    atomic_store_explicit(&b->unfinished_grains, job.grains, memory_order_relaxed);
    for (int i = 0; i < job.workers; i++) {
        uint64_t first = (uint64_t)((int64_t)job.grains * i / job.workers);
        uint64_t end = (uint64_t)((int64_t)job.grains * (i + 1) / job.workers);
        workers[i].job = job;
        atomic_store_explicit(&workers[i].range, first << 32 | end, memory_order_release);
    }
    int grain = take_grain(workers, FRONT);
    while (b->started_helpers < job.workers - 1)
        start(helper_of(pool, on_board, ++b->started_helpers));
    wake_children(pool, on_board, 0, job.workers);
    b->unfinished_grains -= run_and_steal(workers, 0, grain);
    wait_for_workers(b);
}

/* Gives the number of a board that it has locked, or -1 if all are taken. */
static int take_board(rn_cpu_thread_pool *pool) {
    for (int i = 0; i < pool->board_count; i++)
        if (!pool->boards[i].is_busy && !atomic_exchange(&pool->boards[i].is_busy, true))
            return i;
    return -1;
}

void rn_cpu_parallel_for(rn_cpu_thread_pool *pool, const rn_cpu_split *split,
                         rn_cpu_range_task *task, void *context) {
    parallel_job job = {task, context, split->items, split->grains, split->workers};
    const int taken = split->workers > 1 ? take_board(pool) : -1;
    board *b = taken < 0 ? NULL : &pool->boards[taken];
    bool is_awake = b && b->started_helpers && !helper_of(pool, taken, 1)->sleeper.sleeps;
    if (is_awake || (b && is_worth_waking(b, split->nanoseconds)))
        run_on_workers(pool, taken, job);
    else if (split->workers <= 1 || split->is_coarse)
        task(context, 0, split->items, 0);
    else
        for (int grain = 0; grain < job.grains; grain++)
            run_grain(&job, grain, 0);
    if (b)
        atomic_store_explicit(&b->is_busy, false, memory_order_release);
}
