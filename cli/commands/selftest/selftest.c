/* `runnel selftest`: every op on a device, against the reference kernels. */
#include <stdlib.h>
#include <string.h>

#include "base/platform/file.h"
#include "base/platform/system.h"
#include "cli/commands/selftest/suite.h"
#include "cli/io/interruption.h"
#include "cli/ui/console.h"
#include "cli/ui/tracks.h"

enum { MOST_TENSORS = 8 };

static cli_status write_file(selftest_suite *s) {
    const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : getenv("TEMP");
    cli_text_printf(&s->file, "%s/runnel-selftest-%llx.npy", folder && *folder ? folder : "/tmp",
                    (unsigned long long)rn_system_entropy());
    rn_tensor *tensor;
    CLI_TRY(cli_check(rn_tensor_parse("[1.5, -2, 3]", RN_F32, &tensor)));
    cli_status status =
        cli_check_in("the test of 'load' needs TMPDIR", rn_tensor_save_npy(s->file.chars, tensor));
    rn_tensor_free(tensor);
    return status;
}

static bool loads_a_file(const selftest_suite *s) {
    for (size_t i = 0; i < s->trial_count; i++)
        if (strstr(s->trials[i].source->expression, "(F)"))
            return true;
    return false;
}

/* An interruption waits until the file has gone again. */
static cli_status build_graph(selftest_suite *s, const char *device) {
    cli_begin_cancellable(NULL);
    cli_status status = loads_a_file(s) ? write_file(s) : CLI_DONE;
    if (!status)
        status = selftest_build_graph(s, device, &s->graph);
    if (s->file.length)
        rn_file_remove(s->file.chars);
    rn_text_release(&s->file);
    cli_end_cancellable();
    return status;
}

static cli_status open_session(selftest_suite *s, const char *device, const rn_options *options,
                               rn_session **out) {
    rn_graph_free(s->graph);
    s->graph = NULL;
    CLI_TRY(build_graph(s, device));
    return cli_check(rn_session_create(s->graph, options, out));
}

static cli_status open_reference(selftest_suite *s) {
    static const char *const settings[][2] = {{"cpu_kernels", "reference"},
                                              {"optimize", "false"},
                                              {"disable", "cuda,openblas"},
                                              {"threads", "1"},
                                              {"log", "error"},
                                              {"log_device_placement", "false"}};
    rn_options *options;
    CLI_TRY(cli_check(rn_options_create(&options)));
    cli_status status = CLI_DONE;
    for (size_t i = 0; !status && i < RN_COUNT(settings); i++)
        status = cli_check(rn_options_set(options, settings[i][0], settings[i][1]));
    if (!status)
        status = open_session(s, "CPU:0", options, &s->reference);
    rn_options_free(options);
    return status;
}

typedef struct tensors {
    rn_tensor *inputs[MOST_TENSORS];
    rn_feed feeds[MOST_TENSORS];
    rn_label names[MOST_TENSORS];
    rn_fetch got[MOST_TENSORS], wanted[MOST_TENSORS];
} tensors;

/* The second run reuses the plan, and sees updated variables and advanced random streams. */
static cli_status run_twice(const selftest_suite *s, size_t number, tensors *all,
                            rn_label *problem) {
    const selftest_trial *t = &s->trials[number];
    size_t feed_count = t->end_input - t->first_input,
           fetch_count = (size_t)selftest_result_count(t);
    for (size_t i = 0; i < feed_count; i++) {
        const rn_value *input = rn_graph_at(s->graph, RN_INPUTS, t->first_input + i);
        CLI_TRY(selftest_make_input(input, i + 1, &all->inputs[i]));
        all->feeds[i] = (rn_feed){rn_value_name(input), all->inputs[i]};
    }
    for (size_t i = 0; i < fetch_count; i++) {
        all->names[i] = selftest_result_name(number, (int)i);
        all->got[i].name = all->wanted[i].name = all->names[i].text;
    }
    for (int run = 0; run < 2 && !*problem->text; run++) {
        CLI_TRY(cli_check_in(
            "on the reference kernels",
            rn_session_run(s->reference, all->feeds, feed_count, all->wanted, fetch_count)));
        if (rn_session_run(s->tested, all->feeds, feed_count, all->got, fetch_count))
            *problem = rn_label_printf("%s", rn_error_message());
        for (size_t i = 0; i < fetch_count && !*problem->text; i++)
            CLI_TRY(selftest_compare(all->got[i].tensor, all->wanted[i].tensor,
                                     t->source->tolerance, problem));
    }
    return CLI_DONE;
}

/* Adds a line to `problems` if the device gets it wrong. */
static cli_status run_trial(const selftest_suite *s, size_t number, rn_text *problems) {
    tensors all = {0};
    rn_label problem = {""};
    cli_status status = run_twice(s, number, &all, &problem);
    for (int i = 0; i < MOST_TENSORS; i++) {
        rn_tensor_free(all.inputs[i]);
        rn_tensor_free(all.got[i].tensor);
        rn_tensor_free(all.wanted[i].tensor);
    }
    const selftest_trial *t = &s->trials[number];
    if (*problem.text)
        cli_text_printf(problems, "        %s in %s: %s\n", t->source->expression,
                        rn_dtype_name(t->dtype), problem.text);
    return status;
}

/* Runs this op's trials, which start at *next, and prints the op's line. */
static cli_status run_op(const selftest_suite *s, size_t op, size_t *next, size_t *failures) {
    rn_text problems = {0};
    cli_status status = CLI_DONE;
    size_t first = *next;
    for (; !status && *next < s->trial_count && s->trials[*next].op == op; ++*next)
        status = run_trial(s, *next, &problems);
    if (*next == first)
        cli_text_printf(&problems, "        there is no case for it\n");
    if (!status) {
        cli_print_styled(stdout, problems.length ? CLI_RED : CLI_GREEN,
                         problems.length ? "FAILED" : "ok    ");
        printf("  %s\n%s", rn_op_name(op), problems.length ? problems.chars : "");
        cli_flush_stdout();
    }
    *failures += problems.length != 0;
    rn_text_release(&problems);
    return status;
}

static cli_status check_spelling(const char *device) {
    rn_graph *graph;
    CLI_TRY(cli_check(rn_graph_create(&graph)));
    rn_graph_push_device(graph, device);
    cli_status status = rn_graph_status(graph) ? cli_misuse("%s", rn_error_message()) : CLI_DONE;
    rn_graph_free(graph);
    return status;
}

/* Runs a trivial op first, so that a missing device is reported once and not for every op. */
static cli_status probe(const selftest_suite *s) {
    float number = 0;
    rn_tensor *tensor;
    CLI_TRY(cli_check(rn_tensor_wrap(RN_F32, 0, NULL, &number, &tensor)));
    rn_fetch result = {"selftest", NULL};
    cli_status status =
        cli_check(rn_session_run(s->tested, &(rn_feed){"probe", tensor}, 1, &result, 1));
    rn_tensor_free(result.tensor);
    rn_tensor_free(tensor);
    return status;
}

static cli_status run_suite(selftest_suite *s, const char *device) {
    CLI_TRY(check_spelling(device));
    CLI_TRY(selftest_choose_trials(s, device));
    CLI_TRY(open_reference(s));
    CLI_TRY(open_session(s, device, s->call->options, &s->tested));
    CLI_TRY(probe(s));
    size_t next = 0, failures = 0, tested = 0;
    for (size_t op = 0; op < s->op_count; op++) {
        if (s->chosen[op])
            CLI_TRY(run_op(s, op, &next, &failures));
        tested += s->chosen[op];
    }
    printf("%zu of %zu ops agree with the reference kernels on %s%s (%zu case%s)\n",
           tested - failures, tested, device,
           cli_is_simulated(s->tested) ? ", with simulated GPUs" : "", s->trial_count,
           cli_plural(s->trial_count));
    return failures ? CLI_FAILED : CLI_DONE;
}

static cli_status selftest(const cli_call *call) {
    const char *device = cli_value(call, "device");
    CLI_TRY(cli_check(rn_options_set(call->options, "soft_placement", "false")));
    selftest_suite s = {.call = call};
    cli_status status = run_suite(&s, device ? device : "CPU:0");
    rn_session_free(s.tested);
    rn_session_free(s.reference);
    rn_graph_free(s.graph);
    rn_free(s.trials);
    rn_free(s.chosen);
    return status;
}

const cli_command cli_selftest = {
    .name = "selftest",
    .operands = "[OP,...]",
    .summary = "Check every op on a device against the reference kernels",
    .details =
        "Runs small seeded cases of each op, or of those listed, with no falling back to another\n"
        "device, and compares the results with those of plain loops that compute in f64.",
    .flags =
        (const cli_flag[]){
            {"device", "DEVICE", "The device to check, such as GPU:0 (default: CPU:0)"},
            {"all-dtypes", NULL, "Run each case in every dtype that its op takes"},
            {0}},
    .takes_options = true,
    .run = selftest,
};
