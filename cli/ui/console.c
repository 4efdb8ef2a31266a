/* Terminal output: colour, aligned columns and progress bars. */
#include "cli/ui/console.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/system.h"
#include "base/unicode.h"
#include "cli/io/escape.h"
#include "cli/io/system.h"

int cli_flush_stdout(void) {
    static int error;
    if ((fflush(stdout) != 0 || ferror(stdout)) && !error)
        error = errno ? errno : EIO;
    return error;
}

void cli_print_styled(FILE *stream, cli_style style, const char *text) {
    static const char *const codes[] = {
        [CLI_BOLD] = "1", [CLI_RED] = "1;31", [CLI_GREEN] = "32", [CLI_YELLOW] = "33"};
    const char *refusal = getenv("NO_COLOR");
    if (style == CLI_PLAIN || (refusal && *refusal) || !cli_terminal_width(stream))
        fputs(text, stream);
    else
        fprintf(stream, "\033[%sm%s\033[0m", codes[style], text);
}

void cli_print_heading(const char *title, bool first) {
    if (!first)
        putchar('\n');
    cli_print_styled(stdout, CLI_BOLD, title);
    putchar('\n');
}

void cli_grid_add(cli_grid *grid, const char *format, ...) {
    va_list args;
    va_start(args, format);
    cli_text_vprintf(&grid->cells, format, args);
    va_end(args);
    cli_text_append(&grid->cells, "", 1);
}

void cli_grid_add_row(cli_grid *grid, const char *cells) {
    do {
        size_t length = strcspn(cells, "|");
        cli_grid_add(grid, "%.*s", (int)length, cells);
        cells += length;
    } while (*cells++);
}

static size_t display_width(const char *text) {
    size_t width = 0;
    for (; *text; text++)
        width += !rn_utf8_is_continuation(*text);
    return width;
}

/* An imported name may hold control characters, which must not move the cursor. */
static void escape_cells(rn_text *cells) {
    rn_text escaped = {0};
    for (size_t at = 0; at < cells->length; at += strlen(cells->chars + at) + 1) {
        cli_escape(&escaped, CLI_TERMINAL, cells->chars + at);
        cli_text_append(&escaped, "", 1);
    }
    rn_text_release(cells);
    *cells = escaped;
}

void cli_grid_flush(cli_grid *grid) {
    enum { GAP = 2 };
    escape_cells(&grid->cells);
    size_t columns = RN_MAX(strlen(grid->alignment), 1),
           *widths = cli_alloc(columns, sizeof *widths);
    const char *cells = grid->cells.chars;
    for (size_t at = 0, i = 0; at < grid->cells.length; at += strlen(cells + at) + 1, i++)
        widths[i % columns] = RN_MAX(widths[i % columns], display_width(cells + at));

    size_t pending_spaces = 0; /* spaces are deferred, so that no line ends with them */
    for (size_t at = 0, i = 0; at < grid->cells.length; at += strlen(cells + at) + 1, i++) {
        size_t column = i % columns, slack = widths[column] - display_width(cells + at);
        bool right = grid->alignment[column] == 'r';
        pending_spaces =
            (column ? pending_spaces : 0) + (widths[column] ? GAP : 0) + (right ? slack : 0);
        if (cells[at]) {
            printf("%*s%s", (int)pending_spaces, "", cells + at);
            pending_spaces = 0;
        }
        pending_spaces += right ? 0 : slack;
        if (column + 1 == columns)
            putchar('\n');
    }
    rn_free(widths);
    rn_text_release(&grid->cells);
}

static bool bar_is_on_screen; /* global, because any message must wipe the bar first */

cli_progress cli_progress_start(const char *unit, int64_t total, bool quiet) {
    bool visible = !quiet && total > 0 && cli_terminal_width(stderr);
    return (cli_progress){
        .unit = unit, .total = total, .started = rn_system_seconds(), .visible = visible};
}

void cli_progress_update(cli_progress *progress, int64_t done) {
    static const char full[] = "##############################";
    const double redraw_seconds = 0.1;
    double now = progress->visible ? rn_system_seconds() : 0;
    if (!progress->visible || now < progress->next_draw)
        return;
    progress->next_draw = now + redraw_seconds;

    double fraction = RN_MIN((double)done / (double)progress->total, 1);
    int length = (int)sizeof full - 1;
    rn_label line = rn_label_printf("[%-*.*s] %3d%%  %" PRId64 "/%" PRId64 " %s", length,
                                    (int)(fraction * length), full, (int)(fraction * 100), done,
                                    progress->total, progress->unit);
    if (done)
        rn_label_append(&line, ", %.0f s left", (now - progress->started) * (1 / fraction - 1));
    fprintf(stderr, "\r%.*s\033[K", cli_terminal_width(stderr) - 1, line.text);
    bar_is_on_screen = true;
}

void cli_progress_finish(cli_progress *progress) {
    if (progress->visible)
        cli_wipe_line();
}

void cli_wipe_line(void) {
    if (bar_is_on_screen)
        fputs("\r\033[K", stderr);
    bar_is_on_screen = false;
}
