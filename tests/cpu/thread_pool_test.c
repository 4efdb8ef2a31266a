/* The thread pool: the parallel for, sleeping, several callers, and forks. */
#include <dirent.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/platform/system.h"
#include "base/platform/thread.h"
#include "tests/cpu/support.h"

enum { THREADS = 4, MOST_ITEMS = 300, PATIENCE_SECONDS = 60 };

typedef struct tally {
    int visits[MOST_ITEMS];
    atomic_bool busy[THREADS], clashed;
} tally;

static void visit(void *context, int64_t first, int64_t end, int worker) {
    tally *t = context;
    if (atomic_exchange(&t->busy[worker], true))
        t->clashed = true;
    for (int64_t i = first; i < end; i++)
        t->visits[i]++;
    t->busy[worker] = false;
}

static bool visits_each_item_once(rn_cpu_thread_pool *pool, int rounds) {
    bool right = true;
    for (int round = 0; round < rounds; round++) {
        tally t = {0};
        int items = 1 + round * 7 % MOST_ITEMS;
        rn_cpu_split split = rn_cpu_split_work(pool, items, 1000.0 * (round % 100));
        rn_cpu_parallel_for(pool, &split, visit, &t);
        for (int i = 0; i < MOST_ITEMS; i++)
            right &= t.visits[i] == (i < items) && !t.clashed;
    }
    return right;
}

typedef struct meeting {
    atomic_int arrived;
    int wanted;
} meeting;

/* Each item waits for all the others, so it ends early only if every thread takes one. */
static void meet(void *context, int64_t first, int64_t end, int worker) {
    (void)first;
    (void)end;
    (void)worker;
    meeting *m = context;
    m->arrived++;
    double start = rn_system_seconds();
    while (m->arrived < m->wanted && rn_system_seconds() - start < PATIENCE_SECONDS)
        usleep(100);
    if (m->arrived < m->wanted)
        m->arrived = -m->wanted;
}

static void join_meeting(rn_cpu_thread_pool *pool, int workers, meeting *m) {
    const rn_cpu_split split = {
        .items = workers, .grains = workers, .workers = workers, .nanoseconds = 1e9};
    rn_cpu_parallel_for(pool, &split, meet, m);
}

static void gather_all_threads(rn_cpu_thread_pool *pool) {
    meeting m = {.wanted = THREADS};
    join_meeting(pool, THREADS, &m);
    assert_int_equal(m.arrived, THREADS);
}

static int running_threads(void) {
    DIR *folder = opendir("/proc/self/task");
    if (!folder)
        skip_because("this system does not list a process's threads");
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void threads_start_only_for_work_that_needs_them(void **pool) {
    int before = running_threads();
    rn_cpu_thread_pool *single = rn_cpu_thread_pool_create(1);
    require(single && visits_each_item_once(single, 100));
    require(visits_each_item_once(*pool, 3));
    assert_int_equal(running_threads(), before);
    gather_all_threads(*pool);
    assert_true(running_threads() >= before + THREADS - 1);
    rn_cpu_thread_pool_free(single);
}

static void idle_threads_sleep_and_wake_again(void **pool) {
    gather_all_threads(*pool);
    bool quiet = false;
    for (int tries = 0; !quiet && tries < 100; tries++) {
        clock_t before = clock();
        usleep(50000);
        quiet = clock() - before < CLOCKS_PER_SEC / 2000;
    }
    assert_true(quiet);
    gather_all_threads(*pool);
}

static void note_range(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    ((int64_t *)context)[first] = end;
}

/* The caller runs all of a job that is too small to wake a thread for. */
static void ranges_do_not_depend_on_who_takes_them(void **pool) {
    for (int is_shared = 0; is_shared < 2; is_shared++) {
        int64_t ends[8] = {0};
        rn_cpu_parallel_for(
            *pool,
            &(rn_cpu_split){.items = 8, .grains = 4, .workers = 2, .nanoseconds = is_shared * 1e9},
            note_range, ends);
        assert_memory_equal(ends, ((int64_t[]){2, 0, 4, 0, 6, 0, 8, 0}), sizeof ends);
    }
}

typedef struct caller {
    rn_thread thread;
    rn_cpu_thread_pool *pool;
    bool right;
} caller;

static void call(void *context) {
    caller *c = context;
    c->right = visits_each_item_once(c->pool, 3000);
}

static void several_callers_share_one_pool(void **pool) {
    caller callers[3];
    for (size_t i = 0; i < RN_COUNT(callers); i++) {
        callers[i].pool = *pool;
        assert_ok(rn_thread_start(&callers[i].thread, call, &callers[i]));
    }
    for (size_t i = 0; i < RN_COUNT(callers); i++)
        rn_thread_join(&callers[i].thread);
    for (size_t i = 0; i < RN_COUNT(callers); i++)
        assert_true(callers[i].right);
}

typedef struct guest {
    rn_cpu_thread_pool *pool;
    meeting meeting;
} guest;

static void bring_one_helper(void *context) {
    guest *g = context;
    join_meeting(g->pool, 2, &g->meeting);
}

/* All four items are under way at once only if each caller gets a thread of the pool. */
static void callers_get_helpers_at_the_same_time(void **pool) {
    guest g = {*pool, {.wanted = 4}};
    rn_thread other;
    assert_ok(rn_thread_start(&other, bring_one_helper, &g));
    bring_one_helper(&g);
    rn_thread_join(&other);
    assert_int_equal(g.meeting.arrived, 4);
}

static void a_tree_of_sleepers_wakes_whole(void **state) {
    enum { MANY = 37 };
    rn_cpu_thread_pool *pool = rn_cpu_thread_pool_create(MANY);
    require(pool);
    for (int round = 0; round < 3; round++) {
        meeting m = {.wanted = MANY};
        join_meeting(pool, MANY, &m);
        assert_int_equal(m.arrived, MANY);
        usleep(30000);
    }
    rn_cpu_thread_pool_free(pool);
}

static void a_forked_child_works_alone(void **pool) {
    for (int pause = 0; pause <= 4000; pause += 2000) { /* the threads spin, and then sleep */
        gather_all_threads(*pool);
        usleep(pause);
        pid_t child = fork();
        if (child == 0) {
            alarm(PATIENCE_SECONDS);
            bool right = visits_each_item_once(*pool, 200);
            rn_cpu_thread_pool_free(*pool);
            _exit(!right);
        }
        int status = -1;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
}

static int create_pool(void **pool) {
    return !(*pool = rn_cpu_thread_pool_create(THREADS));
}

static int free_pool(void **pool) {
    rn_cpu_thread_pool_free(*pool);
    return 0;
}

#define pool_test(test) cmocka_unit_test_setup_teardown(test, create_pool, free_pool)

int main(void) {
    const struct CMUnitTest tests[] = {
        pool_test(threads_start_only_for_work_that_needs_them),
        pool_test(idle_threads_sleep_and_wake_again),
        pool_test(ranges_do_not_depend_on_who_takes_them),
        pool_test(several_callers_share_one_pool),
        pool_test(callers_get_helpers_at_the_same_time),
        cmocka_unit_test(a_tree_of_sleepers_wakes_whole),
        pool_test(a_forked_child_works_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
