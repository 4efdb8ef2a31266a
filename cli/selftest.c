/* `runnel selftest`: every op on a device, against the reference kernels. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/lanes.h"
#include "cli/selftest.h"

enum { MOST_TENSORS = 8 };

/* A case in one dtype. Its inputs are those of the graph from `first_input` up to `end_input`. */
typedef struct trial {
    const selftest_case *source;
    size_t op;
    rn_dtype dtype;
    size_t first_input, end_input;
} trial;

/* All trials share one graph, since a session on a GPU is slow to start. */
typedef struct suite {
    const cli_call *call;
    bool *chosen; /* for each op */
    size_t op_count;
    trial *trials; /* in the order of the ops */
    size_t trial_count;
    cli_label file; /* for `load` to read; empty if there is none */
    rn_graph *graph;
    rn_session *tested, *reference;
} suite;

/* ---- Choosing the trials ---- */

static cli_status choose_op(suite *s, const char *name) {
    cli_guess guess = {.typo = name};
    for (size_t op = 0; op < s->op_count; op++) {
        cli_guess_offer(&guess, rn_op_name(op));
        if (strcmp(rn_op_name(op), name) != 0) continue;
        s->chosen[op] = true;
        return CLI_DONE;
    }
    return cli_fail("there is no op '%s'%s", name,
                    cli_guess_hint(&guess, "; see 'runnel ops'").text);
}

static cli_status choose_ops(suite *s) {
    while (rn_op_name(s->op_count)) s->op_count++;
    s->chosen = cli_alloc(s->op_count, sizeof *s->chosen);
    const char *list = s->call->operands[0];
    for (size_t op = 0; op < s->op_count; op++) s->chosen[op] = !list;
    for (size_t length; list; list = list[length] ? list + length + 1 : NULL) {
        length = strcspn(list, ",");
        CLI_TRY(choose_op(s, cli_label_printf("%.*s", (int)CLI_MIN(length, 100), list).text));
    }
    return CLI_DONE;
}

/* A list cannot be fetched, so an op that gives one is tested inside another. */
static bool tests_op(const selftest_case *source, size_t op) {
    cli_label nested = cli_label_printf("(%s(", rn_op_name(op));
    const char *call = nested.text + 1;
    if (!strncmp(source->expression, call, strlen(call))) return true;
    return strstr(call, "tensor_list") && strstr(source->expression, nested.text);
}

static bool names_a_gpu(const char *device) {
    cli_label lower = cli_label_printf("%s", device);
    for (char *at = lower.text; *at; at++) *at = (char)tolower((unsigned char)*at);
    return strstr(lower.text, "gpu");
}

static void skip_cpu_only_ops(suite *s) {
    for (size_t row = 0; row < selftest_case_count; row++) {
        for (size_t op = 0; selftest_cases[row].cpu_only && op < s->op_count; op++) {
            if (!s->chosen[op] || !tests_op(&selftest_cases[row], op)) continue;
            s->chosen[op] = false;
            printf("skipped %s, which runs only on the CPU\n", rn_op_name(op));
        }
    }
}

static void list_trials(suite *s) {
    static const rn_dtype dtypes[] = {RN_F32, RN_I32, RN_BOOL, RN_F64, RN_F16, RN_BF16, RN_I8,
                                      RN_I16, RN_I64, RN_U8,   RN_U16, RN_U32, RN_U64};
    s->trials = cli_alloc(selftest_case_count * CLI_COUNT(dtypes), sizeof *s->trials);
    for (size_t op = 0; op < s->op_count; op++) {
        for (size_t row = 0; s->chosen[op] && row < selftest_case_count; row++) {
            const selftest_case *source = &selftest_cases[row];
            bool varies = strchr(source->expression, 'T') || strchr(source->declarations, 'T');
            for (size_t i = 0; tests_op(source, op) && i < CLI_COUNT(dtypes); i++) {
                if (!rn_op_accepts(op, dtypes[i])) continue;
                s->trials[s->trial_count++] = (trial){source, op, .dtype = dtypes[i]};
                if (!varies || !cli_is_set(s->call, "all-dtypes")) break;
            }
        }
    }
}

static cli_status write_file(suite *s) {
    const char *folder = getenv("TMPDIR") ? getenv("TMPDIR") : getenv("TEMP");
    cli_label path =
        cli_label_printf("%s/runnel-selftest-%llx-%p.npy", folder && *folder ? folder : "/tmp",
                         (unsigned long long)time(NULL), (void *)s);
    rn_tensor *tensor;
    CLI_TRY(cli_check(rn_tensor_parse("[1.5, -2, 3]", RN_F32, &tensor)));
    cli_status status =
        cli_check_in("the test of 'load' needs TMPDIR", rn_tensor_save_npy(path.text, tensor));
    rn_tensor_free(tensor);
    if (!status) s->file = path;
    return status;
}

/* ---- Writing them as one graph ---- */

static void append_quoted(cli_text *text, const char *string) {
    cli_text_printf(text, "\"");
    for (; *string; string++)
        cli_text_printf(text, "%s%c", strchr("\"\\", *string) ? "\\" : "", *string);
    cli_text_printf(text, "\"");
}

static bool is_word_char(char c) { return isalnum((unsigned char)c) || c == '_'; }

/* Fills in T and F, and gives each one-letter name the trial's number. */
static void append_line(cli_text *text, const suite *s, size_t number, const char *line,
                        size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool alone = (i == 0 || !is_word_char(line[i - 1])) && !is_word_char(line[i + 1]) &&
                     line[i + 1] != '=';
        if (alone && line[i] == 'T')
            cli_text_printf(text, "%s", rn_dtype_name(s->trials[number].dtype));
        else if (alone && line[i] == 'F') append_quoted(text, s->file.text);
        else if (alone && islower((unsigned char)line[i]))
            cli_text_printf(text, "%c_%zu", line[i], number);
        else cli_text_append(text, &line[i], 1);
    }
    cli_text_printf(text, "\n");
}

static int result_count(const trial *t) { return CLI_MAX(t->source->results, 1); }

static cli_label result_name(size_t number, int index) {
    return cli_label_printf("result_%zu_%d", number, index);
}

static void append_trial(cli_text *text, const suite *s, size_t number) {
    trial *t = &s->trials[number];
    t->first_input = t->end_input = number ? t[-1].end_input : 1; /* after the probe */
    for (const char *at = t->source->declarations; *at; at += strspn(at, "; ")) {
        size_t length = strcspn(at, ";");
        bool is_input = strncmp(at, "var ", 4) != 0;
        if (is_input) t->end_input++;
        cli_text_printf(text, "%s", is_input ? "input " : "");
        append_line(text, s, number, at, length);
        at += length;
    }
    for (int i = 0; i < result_count(t); i++)
        cli_text_printf(text, "%s%s", result_name(number, i).text,
                        i + 1 < result_count(t) ? ", " : " = ");
    append_line(text, s, number, t->source->expression, strlen(t->source->expression));
}

static cli_status open_session(suite *s, const char *device, const rn_options *options,
                               rn_session **out) {
    cli_text text = {0};
    cli_text_printf(&text, "input probe: f32[]\nwith device(");
    append_quoted(&text, device);
    cli_text_printf(&text, ") {\nselftest = identity(probe)\n");
    for (size_t i = 0; i < s->trial_count; i++) append_trial(&text, s, i);
    cli_text_printf(&text, "}\n");
    rn_graph_free(s->graph);
    cli_status status = cli_check(rn_graph_parse(text.chars, &s->graph));
    free(text.chars);
    CLI_TRY(status);
    return cli_check(rn_session_create(s->graph, options, out));
}

static cli_status open_reference(suite *s) {
    static const char *const settings[][2] = {{"cpu_kernels", "reference"},
                                              {"optimize", "false"},
                                              {"disable", "cuda,openblas"},
                                              {"threads", "1"},
                                              {"log", "error"},
                                              {"log_device_placement", "false"}};
    rn_options *options;
    CLI_TRY(cli_check(rn_options_create(&options)));
    cli_status status = CLI_DONE;
    for (size_t i = 0; !status && i < CLI_COUNT(settings); i++)
        status = cli_check(rn_options_set(options, settings[i][0], settings[i][1]));
    if (!status) status = open_session(s, "CPU:0", options, &s->reference);
    rn_options_free(options);
    return status;
}

/* ---- Running them ---- */

typedef struct tensors {
    rn_tensor *inputs[MOST_TENSORS];
    rn_feed feeds[MOST_TENSORS];
    cli_label names[MOST_TENSORS];
    rn_fetch got[MOST_TENSORS], wanted[MOST_TENSORS];
} tensors;

/* The second run reuses the plan, and moves variables and random streams on. */
static cli_status run_twice(const suite *s, size_t number, tensors *all, cli_label *problem) {
    const trial *t = &s->trials[number];
    size_t feed_count = t->end_input - t->first_input, fetch_count = (size_t)result_count(t);
    for (size_t i = 0; i < feed_count; i++) {
        const rn_value *input = rn_graph_at(s->graph, RN_INPUTS, t->first_input + i);
        CLI_TRY(selftest_make_input(input, i + 1, &all->inputs[i]));
        all->feeds[i] = (rn_feed){rn_value_name(input), all->inputs[i]};
    }
    for (size_t i = 0; i < fetch_count; i++) {
        all->names[i] = result_name(number, (int)i);
        all->got[i].name = all->wanted[i].name = all->names[i].text;
    }
    for (int run = 0; run < 2 && !*problem->text; run++) {
        CLI_TRY(cli_check_in(
            "on the reference kernels",
            rn_session_run(s->reference, all->feeds, feed_count, all->wanted, fetch_count)));
        if (rn_session_run(s->tested, all->feeds, feed_count, all->got, fetch_count))
            *problem = cli_label_printf("%s", rn_error_message());
        for (size_t i = 0; i < fetch_count && !*problem->text; i++)
            CLI_TRY(selftest_compare(all->got[i].tensor, all->wanted[i].tensor,
                                     t->source->tolerance, problem));
    }
    return CLI_DONE;
}

/* Adds a line to `problems` if the device gets it wrong. */
static cli_status run_trial(const suite *s, size_t number, cli_text *problems) {
    tensors all = {0};
    cli_label problem = {""};
    cli_status status = run_twice(s, number, &all, &problem);
    for (int i = 0; i < MOST_TENSORS; i++) {
        rn_tensor_free(all.inputs[i]);
        rn_tensor_free(all.got[i].tensor);
        rn_tensor_free(all.wanted[i].tensor);
    }
    const trial *t = &s->trials[number];
    if (*problem.text)
        cli_text_printf(problems, "        %s in %s: %s\n", t->source->expression,
                        rn_dtype_name(t->dtype), problem.text);
    return status;
}

/* Runs the trials from *next on that are of this op, and prints its line. */
static cli_status run_op(const suite *s, size_t op, size_t *next, size_t *failures) {
    cli_text problems = {0};
    cli_status status = CLI_DONE;
    size_t first = *next;
    for (; !status && *next < s->trial_count && s->trials[*next].op == op; ++*next)
        status = run_trial(s, *next, &problems);
    if (*next == first) cli_text_printf(&problems, "        there is no case for it\n");
    if (!status) {
        cli_print_styled(stdout, problems.length ? CLI_RED : CLI_GREEN,
                         problems.length ? "FAILED" : "ok    ");
        printf("  %s\n%s", rn_op_name(op), problems.length ? problems.chars : "");
        cli_flush_stdout();
    }
    *failures += problems.length != 0;
    free(problems.chars);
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

/* Says once that the device is missing, and not again for every op. */
static cli_status probe(const suite *s) {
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

static cli_status run_suite(suite *s, const char *device) {
    CLI_TRY(check_spelling(device));
    CLI_TRY(choose_ops(s));
    if (names_a_gpu(device)) skip_cpu_only_ops(s);
    list_trials(s);
    for (size_t i = 0; i < s->trial_count && !*s->file.text; i++)
        if (strstr(s->trials[i].source->expression, "(F)")) CLI_TRY(write_file(s));
    CLI_TRY(open_reference(s));
    CLI_TRY(open_session(s, device, s->call->options, &s->tested));
    CLI_TRY(probe(s));
    size_t next = 0, failures = 0, tested = 0;
    for (size_t op = 0; op < s->op_count; op++) {
        if (s->chosen[op]) CLI_TRY(run_op(s, op, &next, &failures));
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
    suite s = {.call = call};
    cli_status status = run_suite(&s, device ? device : "CPU:0");
    if (*s.file.text) remove(s.file.text);
    rn_session_free(s.tested);
    rn_session_free(s.reference);
    rn_graph_free(s.graph);
    free(s.trials);
    free(s.chosen);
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
