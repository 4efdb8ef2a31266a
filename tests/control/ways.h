/* Checks that hold however a graph is run: optimised or not, and on the CPU or on GPUs. */
#ifndef RN_TESTS_CONTROL_WAYS_H
#define RN_TESTS_CONTROL_WAYS_H

#include "tests/support/session.h"

static const char *const ways[] = {"", "constant_folding=false", "optimize=false",
                                   "sim_gpus=2 disable=none",
                                   "sim_gpus=1 disable=none placement=cost"};

/* Runs the statements once for each way, with a `session` of the source. */
#define IN_EVERY_WAY(source, ...)                                   \
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) { \
        rn_session *session = session_for(source, ways[way]);       \
        __VA_ARGS__;                                                \
        rn_session_free(session);                                   \
    }

#define GIVES(feeds, fetches, literal) assert_gives(session, feeds, fetches, literal)
#define REFUSES(feeds, fetches, part) \
    assert_fails(run_status(session, feeds, fetches), RN_INVALID_ARGUMENT, part)

static inline rn_status parse_status(const char *source) {
    rn_graph *graph;
    rn_status status = rn_graph_parse(source, &graph);
    rn_graph_free(graph);
    return status;
}

#define assert_refused(source, part) assert_fails(parse_status(source), RN_INVALID_ARGUMENT, part)

#endif
