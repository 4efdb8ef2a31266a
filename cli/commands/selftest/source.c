/* Writes the trials of `runnel selftest` as one graph. */
#include <ctype.h>
#include <string.h>

#include "cli/commands/selftest/suite.h"
#include "cli/ui/console.h"

static void append_quoted(rn_text *text, const char *string) {
    cli_text_printf(text, "\"");
    for (; *string; string++)
        cli_text_printf(text, "%s%c", strchr("\"\\", *string) ? "\\" : "", *string);
    cli_text_printf(text, "\"");
}

static bool is_word_char(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* Substitutes T and F, and adds the trial's number to each one-letter name to make it unique. */
static void append_line(rn_text *text, const selftest_suite *s, size_t number, const char *line,
                        size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool alone = (i == 0 || !is_word_char(line[i - 1])) && !is_word_char(line[i + 1]) &&
                     line[i + 1] != '=';
        if (alone && line[i] == 'T')
            cli_text_printf(text, "%s", rn_dtype_name(s->trials[number].dtype));
        else if (alone && line[i] == 'F')
            append_quoted(text, s->file.chars);
        else if (alone && islower((unsigned char)line[i]))
            cli_text_printf(text, "%c_%zu", line[i], number);
        else
            cli_text_append(text, &line[i], 1);
    }
    cli_text_printf(text, "\n");
}

int selftest_result_count(const selftest_trial *t) {
    return RN_MAX(t->source->results, 1);
}

rn_label selftest_result_name(size_t number, int index) {
    return rn_label_printf("result_%zu_%d", number, index);
}

static void append_trial(rn_text *text, const selftest_suite *s, size_t number) {
    selftest_trial *t = &s->trials[number];
    t->first_input = t->end_input = number ? t[-1].end_input : 1; /* after the probe */
    for (const char *at = t->source->declarations; *at; at += strspn(at, "; ")) {
        size_t length = strcspn(at, ";");
        bool is_input = strncmp(at, "var ", 4) != 0;
        if (is_input)
            t->end_input++;
        cli_text_printf(text, "%s", is_input ? "input " : "");
        append_line(text, s, number, at, length);
        at += length;
    }
    for (int i = 0; i < selftest_result_count(t); i++)
        cli_text_printf(text, "%s%s", selftest_result_name(number, i).text,
                        i + 1 < selftest_result_count(t) ? ", " : " = ");
    append_line(text, s, number, t->source->expression, strlen(t->source->expression));
}

cli_status selftest_build_graph(const selftest_suite *s, const char *device, rn_graph **out) {
    rn_text text = {0};
    cli_text_printf(&text, "input probe: f32[]\nwith device(");
    append_quoted(&text, device);
    cli_text_printf(&text, ") {\nselftest = identity(probe)\n");
    for (size_t i = 0; i < s->trial_count; i++)
        append_trial(&text, s, i);
    cli_text_printf(&text, "}\n");
    cli_status status = cli_check(rn_graph_parse(text.chars, out));
    rn_text_release(&text);
    return status;
}
