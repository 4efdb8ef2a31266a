/* Terminal output: colour, aligned columns and progress bars. */
#ifndef CLI_UI_CONSOLE_H
#define CLI_UI_CONSOLE_H

#include <stdio.h>

#include "cli/common.h"

typedef enum cli_style { CLI_PLAIN, CLI_BOLD, CLI_RED, CLI_GREEN, CLI_YELLOW } cli_style;

/* Flushes stdout. Returns 0, or the value of errno from the first write to it that failed. */
int cli_flush_stdout(void);
/* Colours `text` only on a terminal, and not under NO_COLOR. */
void cli_print_styled(FILE *stream, cli_style style, const char *text);
/* Prints a title in bold, after a blank line unless it is the first. */
void cli_print_heading(const char *title, bool first);

/* A grid is a table whose columns line up. Initialise it with 'l' or 'r' for each column, as in
 * {.alignment = "llr"}. */
typedef struct cli_grid {
    const char *alignment;
    rn_text cells; /* each ends with a NUL */
} cli_grid;

/* Adds the next cell, row by row. Text that was appended to `cells` beforehand starts the cell. */
void cli_grid_add(cli_grid *grid, const char *format, ...) RN_PRINTF(2, 3);
/* Adds a row of plain cells, written as "name|type". */
void cli_grid_add_row(cli_grid *grid, const char *cells);
/* Prints the grid, indented and with control characters escaped, and then empties it. */
void cli_grid_flush(cli_grid *grid);

/* A progress bar on stderr, which is drawn only on a terminal. */
typedef struct cli_progress {
    const char *unit; /* what is counted, such as "rows" */
    int64_t total;
    double started, next_draw;
    bool visible;
} cli_progress;

cli_progress cli_progress_start(const char *unit, int64_t total, bool quiet);
void cli_progress_update(cli_progress *progress, int64_t done);
/* Erases the bar. */
void cli_progress_finish(cli_progress *progress);
/* Erases any bar that is on stderr, to make way for a message. */
void cli_wipe_line(void);

#endif
