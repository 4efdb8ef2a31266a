/* What training reports: a line for each epoch, a CSV table of the same, and the plot. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/library.h"
#include "cli/commands/train/trainer.h"
#include "cli/io/files.h"
#include "cli/io/output.h"

static size_t count_columns(const cli_trainer *t) {
    return t->metric_count * (t->validation_feeds ? 2 : 1);
}

static const char *prefix_of(const cli_trainer *t, size_t column) {
    return column < t->metric_count ? "" : "validation_";
}

static const cli_metric *metric_of(const cli_trainer *t, size_t column) {
    return &t->metrics[column < t->metric_count ? column : column - t->metric_count];
}

static double value_of(const cli_trainer *t, size_t column) {
    const cli_metric *metric = metric_of(t, column);
    return cli_mean_of(column < t->metric_count ? metric->training : metric->validation);
}

/* An apostrophe keeps a spreadsheet from taking a name for a formula. */
static void append_heading(rn_text *text, const char *prefix, const char *name) {
    const char *quote = strpbrk(name, ",;\"\t\r\n") ? "\"" : "";
    bool is_formula = !*prefix && strspn(name, "=+-@\t\r");
    cli_text_printf(text, ",%s%s%s", quote, is_formula ? "'" : "", prefix);
    for (; *name; name++)
        cli_text_printf(text, *name == '"' ? "\"%c" : "%c", *name);
    cli_text_printf(text, "%s", quote);
}

static cli_status table_error(const char *path, int error) {
    return cli_fail("cannot write %s: %s", path, strerror(error));
}

/* `text` holds the headings. This appends the old file's complete rows for the finished epochs. */
static cli_status keep_old_rows(const cli_trainer *t, const char *path, rn_text *text) {
    rn_text old = {0};
    cli_status status = cli_read_file(path, &old);
    bool has_rows = !status && old.length;
    if (has_rows && strncmp(old.chars, text->chars, text->length) != 0)
        status = cli_fail("%s has other columns than this run; name another --metrics file", path);
    const char *row = has_rows && !status ? old.chars + text->length : "";
    for (const char *end; (end = strchr(row, '\n')); row = end + 1)
        if (strtoll(row, NULL, 10) <= t->position.epochs)
            cli_text_append(text, row, (size_t)(end + 1 - row));
    rn_text_release(&old);
    return status;
}

cli_status cli_report_open(cli_trainer *t) {
    const char *path = cli_value(&t->call, "metrics");
    if (!path)
        return CLI_DONE;
    rn_text text = {0};
    cli_text_printf(&text, "epoch,step");
    for (size_t i = 0; i < count_columns(t); i++)
        append_heading(&text, prefix_of(t, i), metric_of(t, i)->name);
    cli_text_printf(&text, "\n");
    if (t->position.epochs && rn_path_is_file(path) && keep_old_rows(t, path, &text)) {
        rn_text_release(&text);
        return CLI_FAILED;
    }
    CLI_TRY(cli_output_save(path, &text));
    t->table = fopen(path, "ab");
    if (!t->table)
        return table_error(path, errno);
    setvbuf(t->table, NULL, _IONBF, 0);
    return CLI_DONE;
}

static cli_status append_row(const cli_trainer *t) {
    rn_text row = {0};
    cli_text_printf(&row, "%" PRId64 ",%" PRId64, t->position.epochs, t->position.steps);
    for (size_t i = 0; i < count_columns(t); i++)
        cli_text_printf(&row, ",%.9g", value_of(t, i));
    cli_text_printf(&row, "\n");
    int error = cli_file_append(t->table, row.chars, row.length);
    rn_text_release(&row);
    return error ? table_error(cli_value(&t->call, "metrics"), error) : CLI_DONE;
}

cli_status cli_report_epoch(const cli_trainer *t) {
    printf("epoch %" PRId64 "/%" PRId64, t->position.epochs, t->epochs);
    for (size_t i = 0; i < count_columns(t); i++)
        printf("  %s%s %.6g", prefix_of(t, i), metric_of(t, i)->name, value_of(t, i));
    printf("\n");
    cli_flush_stdout();
    return t->table ? append_row(t) : CLI_DONE;
}

cli_status cli_report_plot(const cli_trainer *t) {
    const char *path = cli_value(&t->call, "plot");
    if (!path)
        return CLI_DONE;
    rn_text svg = {0};
    const char *model = t->call.operands[0];
    cli_plot(&svg, rn_path_file_name(model), t->metrics[0].name, &t->training_curve,
             &t->validation_curve);
    return cli_output_save(path, &svg);
}
