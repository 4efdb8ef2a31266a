/* Cost placement, against brute force: first the bare cut, and then whole graphs. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "runtime/compiler/passes/place/min_cut.h"
#include "runtime/session.h"
#include "tests/doubles/use.h"
#include "tests/support/session.h"

#define CPU "/device:CPU:0"
#define GPU0 "/device:GPU:0"
#define GPU1 "/device:GPU:1"

/* ---- The cut ---- */

enum { MOST_ITEMS = 10, MOST_TENSORS = 12 };

typedef struct problem {
    rn_cut_item items[MOST_ITEMS];
    rn_cut_tensor tensors[MOST_TENSORS];
    size_t readers[MOST_TENSORS][MOST_ITEMS];
} problem;

static rn_cut random_cut(problem *p, uint64_t *seed) {
    *p = (problem){0};
    rn_cut cut = {p->items, (size_t)random_between(seed, RN_SIDES, MOST_ITEMS), p->tensors,
                  (size_t)random_between(seed, 0, MOST_TENSORS)};
    for (size_t i = RN_SIDES; i < cut.item_count; i++) {
        p->items[i].cost[RN_HOST_SIDE] = random_between(seed, 0, 30);
        p->items[i].cost[RN_GPU_SIDE] =
            random_between(seed, 0, 7) ? random_between(seed, 0, 20) : RN_CUT_NEVER;
    }
    for (size_t i = 0; i < cut.tensor_count; i++) {
        rn_cut_tensor *t = &p->tensors[i];
        for (int side = 0; side < RN_SIDES; side++)
            t->cost[side] = random_between(seed, 0, 15);
        t->maker = (size_t)random_between(seed, 0, (int64_t)cut.item_count - 1);
        t->readers = p->readers[i];
        for (size_t item = 0; item < cut.item_count; item++)
            if (item != t->maker && !random_between(seed, 0, 3))
                p->readers[i][t->reader_count++] = item;
    }
    return cut;
}

/* Bit i of `split` is the side of item i. INT64_MAX if that is forbidden. */
static int64_t cost_of_split(const rn_cut *cut, unsigned split) {
    int64_t total = 0;
    for (size_t i = 0; i < cut->item_count; i++) {
        if (cut->items[i].cost[split >> i & 1] == RN_CUT_NEVER)
            return INT64_MAX;
        total += cut->items[i].cost[split >> i & 1];
    }
    for (const rn_cut_tensor *t = cut->tensors; t < cut->tensors + cut->tensor_count; t++) {
        unsigned away = !(split >> t->maker & 1);
        bool is_copied = false;
        for (size_t i = 0; i < t->reader_count; i++)
            is_copied |= (split >> t->readers[i] & 1) == away;
        total += is_copied ? t->cost[away] : 0;
    }
    return total;
}

static void check_cut(const rn_cut *cut) {
    unsigned found = 0;
    for (size_t i = 0; i < cut->item_count; i++)
        found |= (unsigned)cut->items[i].side << i;
    assert_int_equal(found & 3, 1 << RN_GPU_SIDE);
    int64_t least = cost_of_split(cut, found);
    assert_true(cut->total == (double)least);
    for (unsigned split = found & 3; split < 1U << cut->item_count; split += 4) {
        assert_true(cost_of_split(cut, split) >= least);
        if (cost_of_split(cut, split) == least)
            assert_int_equal(found & ~split, 0);
    }
    /* An item's estimates differ by what moving it alone would cost. */
    for (size_t i = RN_SIDES; i < cut->item_count; i++) {
        const rn_cut_item *item = &cut->items[i];
        if (item->cost[RN_GPU_SIDE] == RN_CUT_NEVER)
            continue;
        assert_int_equal(item->estimate[!item->side] - item->estimate[item->side],
                         cost_of_split(cut, found ^ 1U << i) - least);
    }
}

static void the_cut_is_the_least_of_all_splits(void **state) {
    (void)state;
    for (uint64_t i = 0, seed = 1; i < (full_run() ? 100000U : 2000U); i++) {
        problem p;
        rn_cut cut = random_cut(&p, &seed);
        assert_ok(rn_cut_solve(&cut));
        check_cut(&cut);
    }
}

/* ---- Whole graphs ---- */

enum { STATEMENTS = 7 };

static const char *const devices[] = {CPU, GPU0, GPU1};

/* Statement i is `text`, under `scope` if it has one. */
typedef struct sketch {
    int64_t size;
    int gpu_count;
    const char *variable_device;
    rn_label texts[STATEMENTS], scopes[STATEMENTS];
} sketch;

static rn_label random_value(uint64_t *seed, int statement) {
    int64_t index = random_between(seed, RN_MAX(-2, statement - 4), statement - 1);
    return index < 0 ? rn_label_printf(index == -1 ? "x" : "w")
                     : rn_label_printf("v%d", (int)index);
}

static void random_sketch(sketch *s, uint64_t seed) {
    *s = (sketch){32 << random_between(&seed, 1, 3), (int)random_between(&seed, 1, 2)};
    s->variable_device = devices[random_between(&seed, 0, s->gpu_count)];
    for (int i = 0; i < STATEMENTS; i++) {
        rn_label a = random_value(&seed, i), b = random_value(&seed, i);
        int64_t kind = random_between(&seed, 0, 5), scope = random_between(&seed, 0, 7);
        if (kind < 2)
            s->texts[i] = rn_label_printf("%s @ %s", a.text, b.text);
        else if (kind < 4)
            s->texts[i] = rn_label_printf("%s + %s", a.text, b.text);
        else if (kind == 4)
            s->texts[i] = rn_label_printf("softmax(%s)", a.text);
        else
            s->texts[i] = rn_label_printf("random_normal([%d, %d])", (int)s->size, (int)s->size);
        if (scope == 0)
            s->scopes[i] =
                rn_label_printf("device('%s')", devices[random_between(&seed, 0, s->gpu_count)]);
        else if (scope == 1 && kind < 5)
            s->scopes[i] = rn_label_printf("colocate_with(%s)", a.text);
    }
}

/* What cost placement minimises, read off the timeline: all the work, the copies and their
 * launches, and a wait for each download. */
static double cost_in(const rn_report *report) {
    double seconds = 0;
    const rn_event_info *event;
    for (size_t i = 0; (event = rn_report_event(report, i)); i++)
        if (event->kind != RN_EVENT_WAIT)
            seconds += event->seconds;
    for (size_t i = 0; rn_report_copy(report, i); i++)
        if (!strcmp(rn_report_copy(report, i)->to, CPU))
            seconds += 4e-6;
    return seconds;
}

/* A tensor on each GPU starts it. The caller frees them. */
static void start_gpus(rn_session *session, rn_tensor *tensors[2]) {
    for (size_t i = 0; i < 2; i++) {
        const rn_device_info *gpu = rn_session_device(session, 1, i);
        tensors[i] = NULL;
        if (gpu)
            assert_ok(rn_tensor_create_on(session, gpu->name, RN_F32, 0, NULL, &tensors[i]));
    }
}

static rn_report *explain_when_started(rn_session *session, const rn_tensor *x,
                                       const rn_fetch *fetches, size_t count) {
    rn_tensor *tensors[2];
    rn_report *report;
    start_gpus(session, tensors);
    assert_ok(rn_session_explain(session, &(rn_feed){"x", x}, 1, fetches, count, &report));
    rn_tensor_free(tensors[0]);
    rn_tensor_free(tensors[1]);
    return report;
}

/* With a `gpu`, the statements that have no scope are pinned: to it if their bit is set. */
static double cost_of_sketch(const sketch *s, const rn_tensor *x, const char *gpu, unsigned bits) {
    rn_text source = {0};
    rn_text_printf(&source, "input x: f32[%d, %d]\n", (int)s->size, (int)s->size);
    rn_text_printf(&source, "with device('%s') { var w = zeros([%d, %d]) }\n", s->variable_device,
                   (int)s->size, (int)s->size);
    for (int i = 0; i < STATEMENTS; i++) {
        rn_label scope = s->scopes[i];
        if (!*scope.text && gpu)
            scope = rn_label_printf("device('%s')", bits >> i & 1 ? gpu : CPU);
        rn_text_printf(&source, "with %s { v%d = %s }\n", *scope.text ? scope.text : "device(none)",
                       i, s->texts[i].text);
    }
    rn_label settings = rn_label_printf(
        "sim_gpus=%s placement=cost gpu_replay=false optimize=false threads=1 log=off",
        s->gpu_count == 1 ? "t4" : "rtx3050,h100");
    rn_session *session = session_for(rn_text_chars(&source), settings.text);
    const rn_fetch fetches[] = {{"v6", NULL}, {"v5", NULL}, {"v3", NULL}};
    rn_report *report = explain_when_started(session, x, fetches, 3);
    double seconds = cost_in(report);
    rn_report_free(report);
    rn_session_free(session);
    rn_text_release(&source);
    return seconds;
}

static void no_pinning_of_a_graph_is_cheaper(void **state) {
    (void)state;
    int mixed = 0;
    for (uint64_t seed = 0; seed < (full_run() ? 600U : 25U); seed++) {
        sketch s;
        random_sketch(&s, seed);
        rn_tensor *x;
        assert_ok(rn_tensor_create(RN_F32, 2, (int64_t[]){s.size, s.size}, &x));
        unsigned scoped = 0;
        for (int i = 0; i < STATEMENTS; i++)
            scoped |= (unsigned)(*s.scopes[i].text != 0) << i;
        double least = INFINITY, least_unmixed = INFINITY;
        for (int gpu = 1; gpu <= s.gpu_count; gpu++)
            for (unsigned bits = 0; bits < 1U << STATEMENTS; bits++) {
                double cost = bits & scoped ? INFINITY : cost_of_sketch(&s, x, devices[gpu], bits);
                least = fmin(least, cost);
                if (!bits || (bits | scoped) + 1 == 1U << STATEMENTS)
                    least_unmixed = fmin(least_unmixed, cost);
            }
        double found = cost_of_sketch(&s, x, NULL, 0);
        /* Each cost is rounded to a nanosecond. */
        if (fabs(found - least) > 20e-9)
            fail_test("seed %d: %g, not %g", (int)seed, found, least);
        mixed += least < least_unmixed;
        rn_tensor_free(x);
    }
    assert_true(mixed > 0);
}

/* Plans y for a square x. */
static rn_report *plan_for(const char *source, const char *settings, int64_t size) {
    rn_session *session = session_for(source, settings);
    rn_tensor *x;
    assert_ok(rn_tensor_create(RN_F32, 2, (int64_t[]){size, size}, &x));
    rn_report *report = explain_when_started(session, x, &(rn_fetch){"y", NULL}, 1);
    rn_tensor_free(x);
    rn_session_free(session);
    return report;
}

static void each_case_goes_where_it_should(void **state) {
    (void)state;
    static const struct {
        const char *source, *settings;
        int64_t size;
        const char *name, *device, *reason;
    } cases[] = {
        {"y = x @ x", "", 128, "y", CPU, "20.8 us on the CPU and 40.2 us on " GPU0 " (simulated)"},
        {"y = x @ x", "", 512, "y", GPU0, "753 us on the CPU and 349 us on " GPU0},
        {"y = x @ x", "sim_gpus=t4,h100", 512, "y", GPU1, "cheapest"},
        {"y = x + 1", "", 1024, "y", CPU, "cheapest"},
        {"y = sigmoid(x) * tanh(x) + relu(x) * x", "sim_gpus=h100", 2048, "y", CPU, "cheapest"},
        {"h = x @ x + 1; y = h @ x", "", 1024, "h", GPU0, "cheapest"},
        {"y = x @ x", "disable=cublas", 512, "y", CPU, "cuBLAS is disabled"},
        {"y = x @ x", "disable=cuda", 512, "y", CPU, "there is no GPU"},
        {"y = x @ x", "gpu_memory_limit=1M", 512, "y", CPU, "out of memory"},
        {"with device('GPU') { y = x + 1 }", "", 2, "y", GPU0, "pinned"},
        {"h = x @ x; with colocate_with(h) { y = tanh(h) }", "disable=nvrtc soft_placement=false",
         512, "h", CPU, "colocated with it"},
        {"h = x + 1; r = reshape(h, [512, 512]); with colocate_with(r) { y = r @ r }", "", 512, "y",
         GPU0, "colocated with 'r'"},
        {"h = x + 1; k = h[h > 0]; with colocate_with(h) { y = k * 2 }", "", 2, "h", GPU0,
         "first GPU"},
        {"var w = ones([2, 2]); y = assign_add(w, x)", "", 2, "w", CPU, "to update all variables"},
        {"var w = ones([512, 512]); y = assign_add(w, x)", "", 512, "y", GPU0, "its variable"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_report *report = plan_for(
            rn_label_printf("input x: f32[n, n]; %s", cases[i].source).text,
            rn_label_printf("sim_gpus=1 placement=cost %s", cases[i].settings).text, cases[i].size);
        const rn_placement_info *info = placement_of(report, cases[i].name);
        if (strcmp(info->device, cases[i].device) != 0 || !strstr(info->reason, cases[i].reason))
            fail_test("%s: '%s' is on %s: %s", cases[i].source, info->name, info->device,
                      info->reason);
        rn_report_free(report);
    }
}

static void a_long_graph_is_cut_in_the_middle(void **state) {
    (void)state;
    enum { LENGTH = 5000 };
    rn_text source = {0};
    rn_text_printf(&source, "input x: f32[n, n]; a0 = x @ x\n");
    for (int i = 0; i < LENGTH; i++)
        rn_text_printf(&source, "a%d = a%d @ a%d\n", i + 1, i, i / 2);
    rn_text_printf(&source, "b0 = reduce_sum(a%d)\n", LENGTH);
    for (int i = 0; i < LENGTH; i++)
        rn_text_printf(&source, "b%d = tanh(b%d)\n", i + 1, i);
    rn_text_printf(&source, "y = -b%d", LENGTH);
    rn_report *report = plan_for(rn_text_chars(&source), "sim_gpus=1 placement=cost", 128);
    assert_string_equal(rn_report_copy(report, 1)->tensor, "b0");
    assert_null(rn_report_copy(report, 2));
    rn_report_free(report);
    rn_text_release(&source);
}

static void cuda_is_weighed_too_and_left_shut_for_a_tiny_graph(void **state) {
    (void)state;
    use_doubles("13");
    for (int64_t size = 4; size <= 1024; size *= 256) {
        rn_report *report =
            plan_for("input x: f32[n, n]; y = x @ x", "placement=cost threads=1 log=info", size);
        assert_string_equal(placement_of(report, "y")->device, size > 4 ? GPU0 : CPU);
        assert_int_equal(count_occurrences(session_log(), "library libcublas."), size > 4);
        rn_report_free(report);
    }
}

/* ---- Starting a GPU ---- */

typedef struct repeated {
    rn_session *session;
    rn_tensor *x;
    rn_fetch y;
} repeated;

static repeated repeat(const char *settings, int64_t size) {
    repeated r = {.session = session_for("input x: f32[n, n]; y = x @ x", settings),
                  .y = {"y", NULL}};
    assert_ok(rn_tensor_create(RN_F32, 2, (int64_t[]){size, size}, &r.x));
    return r;
}

/* Gives the device and the reason of the next run's y. */
static rn_label next_place(repeated *r) {
    rn_report *report;
    assert_ok(rn_session_explain(r->session, &(rn_feed){"x", r->x}, 1, &r->y, 1, &report));
    const rn_placement_info *y = placement_of(report, "y");
    rn_label place = rn_label_printf("%s: %s", y->device, y->reason);
    rn_report_free(report);
    return place;
}

static void run_again(repeated *r) {
    assert_ok(rn_session_run(r->session, &(rn_feed){"x", r->x}, 1, &r->y, 1));
}

static void stop(repeated *r) {
    rn_tensor_free(r->x);
    rn_tensor_free(r->y.tensor);
    rn_session_free(r->session);
}

/* The model has a run take 753 us on the CPU and 349 us on the GPU. So that the test is quick, a
 * start takes 3.5 ms here, which the ninth run repays. */
static void a_gpu_is_started_by_the_run_that_repays_it(void **state) {
    (void)state;
    repeated r = repeat("sim_gpus=1 placement=cost", 512);
    r.session->resources.devices->speeds[RN_FIRST_GPU].start_up = 3.5e-3;
    assert_contains(next_place(&r).text, "which takes 3.5 ms to start and so waits for run 9 ");
    for (int run = 1; run < 9; run++) {
        assert_contains(next_place(&r).text, CPU ": ");
        run_again(&r);
    }
    run_again(&r);
    require(atomic_load(&r.session->resources.devices->items[RN_FIRST_GPU]->memory_used));
    assert_contains(next_place(&r).text, GPU0 ": ");
    stop(&r);
}

/* An update takes a modelled 157 us on the CPU and 21 us on the GPU, and the start 1 ms. */
static void variables_wait_too_and_move_with_their_values(void **state) {
    (void)state;
    enum { RUNS = 10 };
    rn_session *session =
        session_for("var w = ones([512, 512])\nwith colocate_with(w) { var n = 0.0 }\n"
                    "y = reduce_max(assign_add(w, ones([512, 512]))) + assign_add(n, 1)",
                    "sim_gpus=1 placement=cost");
    const rn_device_set *set = session->resources.devices;
    session->resources.devices->speeds[RN_FIRST_GPU].start_up = 1e-3;
    for (int run = 1; run <= RUNS; run++) {
        assert_gives(session, "", "y", rn_label_printf("%d", 2 * run + 1).text);
        if (run < 3)
            assert_int_equal(atomic_load(&set->items[RN_FIRST_GPU]->memory_used), 0);
    }
    rn_report *report = explained(session, "", "y");
    assert_string_equal(placement_of(report, "w")->device, GPU0);
    assert_string_equal(placement_of(report, "n")->device, GPU0);
    rn_report_free(report);
    rn_session_free(session);
}

static void a_run_that_repays_it_alone_starts_at_once(void **state) {
    (void)state;
    repeated r = repeat("sim_gpus=1 placement=cost", 6144);
    assert_contains(next_place(&r).text, GPU0 ": ");
    stop(&r);
}

static void without_deferring_the_first_run_starts_it(void **state) {
    (void)state;
    repeated r = repeat("sim_gpus=1 placement=cost defer_gpu_start=false", 512);
    assert_contains(next_place(&r).text, "900 ms to start, and repays that by run 22");
    run_again(&r);
    require(atomic_load(&r.session->resources.devices->items[RN_FIRST_GPU]->memory_used));
    stop(&r);
}

static void until_then_there_is_no_context_and_no_library(void **state) {
    (void)state;
    use_doubles("13");
    repeated r = repeat("placement=cost threads=1 log=info", 512);
    run_again(&r);
    run_again(&r);
    assert_contains(next_place(&r).text, "to start");
    assert_int_equal(doubles_count().allocations + doubles_count().live_objects, 0);
    assert_int_equal(count_occurrences(session_log(), "library libcublas."), 0);
    /* Once something else has started the GPU, there is nothing to wait for. */
    rn_tensor *tensors[2];
    start_gpus(r.session, tensors);
    assert_contains(next_place(&r).text, GPU0 ": ");
    rn_tensor_free(tensors[0]);
    stop(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cut_is_the_least_of_all_splits),
        cmocka_unit_test(no_pinning_of_a_graph_is_cheaper),
        cmocka_unit_test(each_case_goes_where_it_should),
        cmocka_unit_test(a_long_graph_is_cut_in_the_middle),
        cmocka_unit_test(cuda_is_weighed_too_and_left_shut_for_a_tiny_graph),
        cmocka_unit_test(a_gpu_is_started_by_the_run_that_repays_it),
        cmocka_unit_test(variables_wait_too_and_move_with_their_values),
        cmocka_unit_test(a_run_that_repays_it_alone_starts_at_once),
        cmocka_unit_test(without_deferring_the_first_run_starts_it),
        cmocka_unit_test(until_then_there_is_no_context_and_no_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
