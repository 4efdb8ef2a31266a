/* Every op against what TensorFlow or PyTorch gave for it, in the files that record.py and
 * record_torch.py write, or against the example in its row of the selftest. */
#include <stdio.h>
#include <string.h>

#include "graph/op_table.h"
#include "tests/ops/expression.h"
#include "tests/ops/rows.h"

static char text[1 << 17];

#define FROM_TENSORFLOW RUNNEL_SOURCE_DIR "/tests/ops/recorded.txt"
#define FROM_PYTORCH RUNNEL_SOURCE_DIR "/tests/ops/recorded_torch.txt"

static void read_recording(const char *path) {
    FILE *file = fopen(path, "r");
    require(file);
    size_t length = fread(text, 1, sizeof text, file);
    fclose(file);
    require(length < sizeof text);
    text[length] = '\0';
}

/* The cases after the lines of a graph are steps, and what is recorded is its variable v. */
static void check_steps(const char *graph, const expression_case *c) {
    enum { STEP_COUNT = 5 };
    rn_text source = {0};
    rn_text_printf(&source, "%sstep = %s\n", graph, c->expression);
    rn_session *session = session_for(rn_text_chars(&source), "disable=cuda");
    for (int i = 0; i < STEP_COUNT; i++)
        assert_ok(run_status(session, "", "step"));
    rn_tensor *v = fetched(session, "", "v");
    check_result(c->expression, v, c->expected);
    rn_tensor_free(v);
    rn_session_free(session);
    rn_text_release(&source);
}

static void check_recording(const char *path) {
    read_recording(path);
    expression_case c = {0};
    size_t input_count = 0;
    rn_text graph = {0};
    for (char *line = strtok(text, "\r\n"); line; line = strtok(NULL, "\r\n")) {
        if (*line == '#')
            continue;
        if (!strncmp(line, "graph ", strlen("graph "))) {
            rn_text_printf(&graph, "%s\n", line + strlen("graph "));
            continue;
        }
        char *arrow = strstr(line, " => ");
        if (!arrow) {
            require(input_count < MOST_INPUTS);
            c.inputs[input_count++] = line + strlen("input ");
            continue;
        }
        *arrow = '\0';
        c.expression = line;
        c.expected = arrow + strlen(" => ");
        if (graph.length)
            check_steps(graph.chars, &c);
        else
            check_expression(&c);
    }
    rn_text_release(&graph);
}

static void results_are_tensorflows(void **state) {
    check_recording(FROM_TENSORFLOW);
}

static void composite_ops_give_pytorchs_results(void **state) {
    check_recording(FROM_PYTORCH);
}

static void check_example(const selftest_case *row) {
    rn_text example = {0};
    rn_text_printf(&example, "%s", row->example);
    char *arrow = strstr(example.chars, "=> ");
    require(arrow);
    rn_label expression = rn_label_printf(row->results > 1 ? "(%s)[0]" : "%s",
                                          in_dtype(row->expression, RN_F32).text);
    expression_case c = {expression.text, arrow + strlen("=> ")};
    arrow[arrow > example.chars ? -1 : 0] = '\0';
    size_t count = 0;
    for (char *input = strtok(example.chars, ";"); input; input = strtok(NULL, ";"))
        c.inputs[count++] = input + strspn(input, " ");
    check_expression(&c);
    rn_text_release(&example);
}

static void rows_give_their_examples(void **state) {
    for (size_t i = 0; i < selftest_case_count; i++)
        if (selftest_cases[i].example)
            check_example(&selftest_cases[i]);
}

static bool has_example(const char *op) {
    for (size_t i = 0; i < selftest_case_count; i++)
        if (selftest_cases[i].example && begins_with_op(selftest_cases[i].expression, op))
            return true;
    return false;
}

/* TensorFlow's random streams are not cuRAND's, and the rest act on files and sessions or are
 * recorded from PyTorch; other tests have them. */
static void every_op_is_recorded(void **state) {
    const char *others =
        "random_uniform|random_normal|truncated_normal|glorot_uniform|glorot_normal|"
        "random_categorical|"
        "he_uniform|he_normal|dropout|load|assign|assign_add|assign_sub|attention|rms_norm";
    read_recording(FROM_TENSORFLOW);
    for (size_t op = 0; rn_op_name(op); op++) {
        /* A list cannot be fetched, so an op that gives one stands inside another. */
        char before = rn_op_find(rn_op_name(op))->flags & RN_GIVES_LIST ? '(' : '\n';
        if (rn_choice_index(others, rn_op_name(op)) < 0 && !has_example(rn_op_name(op)) &&
            !strstr(text, rn_label_printf("%c%s(", before, rn_op_name(op)).text))
            fail_test("the row of %s in cli/commands/selftest/cases.c needs an .example",
                      rn_op_name(op));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(results_are_tensorflows),
                                       cmocka_unit_test(composite_ops_give_pytorchs_results),
                                       cmocka_unit_test(rows_give_their_examples),
                                       cmocka_unit_test(every_op_is_recorded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
