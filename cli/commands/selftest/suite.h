/* The state of `runnel selftest`, for all the files of this folder. */
#ifndef CLI_COMMANDS_SELFTEST_SUITE_H
#define CLI_COMMANDS_SELFTEST_SUITE_H

#include "cli/commands/selftest/cases.h"
#include "cli/ui/command.h"

/* A trial is a case in one dtype. Its inputs are the graph's from `first_input` up to
 * `end_input`. */
typedef struct selftest_trial {
    const selftest_case *source;
    size_t op;
    rn_dtype dtype;
    size_t first_input, end_input;
} selftest_trial;

/* All trials go in one graph, because a session on a GPU is slow to start. */
typedef struct selftest_suite {
    const cli_call *call;
    bool *chosen; /* for each op */
    size_t op_count;
    selftest_trial *trials; /* in the order of the ops */
    size_t trial_count;
    rn_text file; /* the path of a file for `load` to read, while the graph is being built */
    rn_graph *graph;
    rn_session *tested, *reference;
} selftest_suite;

/* ---- trials.c ---- */

/* Lists the cases and dtypes that the command asks for. */
cli_status selftest_choose_trials(selftest_suite *s, const char *device);

/* ---- source.c ---- */

/* Builds the graph of all trials on that device, and sets each trial's range of inputs. The graph
 * also has a node `selftest`, which copies the input `probe`. */
cli_status selftest_build_graph(const selftest_suite *s, const char *device, rn_graph **out);
int selftest_result_count(const selftest_trial *t);
rn_label selftest_result_name(size_t number, int index);

#endif
