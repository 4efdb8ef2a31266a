/* Times a session as a server uses it: with a length that keeps changing, or from two threads.
 *
 * The model is fed zeros. The last unknown dimension of an input is the length, and others are 1.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/clock.h"
#include "runnel.h"

enum { MAX_FEEDS = 8, SHORTEST = 8, LONGEST = 128, PASSES = 4, ROUNDS = 7, CALLERS = 2 };
static const double ROUND_SECONDS = 0.15;

static rn_graph *graph;
static rn_session *session;

typedef struct {
    rn_feed feeds[MAX_FEEDS];
    size_t feed_count;
    rn_fetch fetch;
    cpu_set_t processor;
    double runs_a_second;
} caller;

static void check(rn_status status) {
    if (!status)
        return;
    fprintf(stderr, "%s\n", rn_error_message());
    exit(1);
}

static void set_length(caller *c, int64_t length) {
    c->fetch.name = rn_value_name(rn_graph_at(graph, RN_OUTPUTS, 0));
    c->feed_count = rn_graph_count(graph, RN_INPUTS);
    if (c->feed_count > MAX_FEEDS)
        c->feed_count = MAX_FEEDS;
    for (size_t i = 0; i < c->feed_count; i++) {
        const rn_value *input = rn_graph_at(graph, RN_INPUTS, i);
        int64_t dims[RN_MAX_RANK], unknown = length;
        for (int axis = rn_value_rank(input); axis-- > 0;) {
            dims[axis] = rn_value_dim(input, axis);
            if (dims[axis] == RN_UNKNOWN) {
                dims[axis] = unknown;
                unknown = 1;
            }
        }
        rn_tensor *zeros;
        check(rn_tensor_create(rn_value_dtype(input), rn_value_rank(input), dims, &zeros));
        rn_tensor_free((rn_tensor *)c->feeds[i].tensor);
        c->feeds[i] = (rn_feed){rn_value_name(input), zeros};
    }
}

static void run(caller *c) {
    check(rn_session_run(session, c->feeds, c->feed_count, &c->fetch, 1));
}

static double timed_run(caller *c) {
    double start = now();
    run(c);
    return now() - start;
}

static double resident_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || !fgets(line, sizeof line, file) || fclose(file))
        exit(1);
    return strtod(line + strcspn(line, " "), NULL) * (double)sysconf(_SC_PAGESIZE);
}

/* A pass has more lengths than a session keeps plans for. For each it prints the seconds of the
 * runs that met a new length and of those that repeated it, and the memory. */
static void change_lengths(void) {
    static caller c;
    for (int pass = 0; pass < PASSES; pass++) {
        double fresh = 0, repeated = 0;
        for (int64_t length = SHORTEST; length <= LONGEST; length++) {
            set_length(&c, length);
            fresh += timed_run(&c);
            repeated += timed_run(&c);
        }
        printf("%e %e %e\n", fresh, repeated, resident_bytes());
    }
}

static void *keep_calling(void *context) {
    caller *c = context;
    if (sched_setaffinity(0, sizeof c->processor, &c->processor))
        exit(1);
    double start = now(), elapsed;
    int64_t runs = 0;
    do {
        for (int64_t end = runs + runs / 8 + 1; runs < end; runs++)
            run(c);
    } while ((elapsed = now() - start) < ROUND_SECONDS);
    c->runs_a_second = (double)runs / elapsed;
    return NULL;
}

/* Linux may leave a new thread on its parent's processor for longer than a round. */
static void share_out_processors(caller *callers) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed))
        exit(1);
    for (size_t cpu = 0, given = 0; given < CALLERS; cpu = (cpu + 1) % CPU_SETSIZE)
        if (CPU_ISSET(cpu, &allowed))
            CPU_SET(cpu, &callers[given++].processor);
}

/* For each round it prints the runs a second of one caller, and of two together. */
static void call_together(void) {
    static caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        set_length(&callers[i], LONGEST);
        run(&callers[i]);
    }
    share_out_processors(callers);
    for (int round = 0; round < ROUNDS; round++) {
        keep_calling(callers);
        double alone = callers->runs_a_second;
        pthread_t other;
        if (pthread_create(&other, NULL, keep_calling, &callers[1]))
            exit(1);
        keep_calling(callers);
        pthread_join(other, NULL);
        printf("%e %e\n", alone, callers[0].runs_a_second + callers[1].runs_a_second);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("arguments: lengths|callers MODEL\n", stderr);
        return 2;
    }
    check(rn_graph_load(argv[2], &graph));
    check(rn_session_create(graph, NULL, &session));
    (strcmp(argv[1], "lengths") == 0 ? change_lengths : call_together)();
    return 0;
}
