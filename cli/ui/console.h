/* Output for people: colour, columns and progress bars. And strings for JSON. */
#ifndef CLI_UI_CONSOLE_H
#define CLI_UI_CONSOLE_H

#include <stdio.h>

#include "cli/common.h"

typedef enum cli_style { CLI_PLAIN, CLI_BOLD, CLI_RED, CLI_GREEN, CLI_YELLOW } cli_style;

/* 0, or the value of errno from the first write to stdout that failed. */
int cli_flush_stdout(void);
/* Colours `text` only on a terminal, and not under NO_COLOR. */
void cli_print_styled(FILE *stream, cli_style style, const char *text);
/* A blank line unless `first`, then the title in bold. */
void cli_print_heading(const char *title, bool first);

/* Rows whose columns line up. Start it as {.alignment = "llr"}: a letter for each column. */
typedef struct cli_grid {
    const char *alignment;
    rn_text cells; /* each ends with a NUL */
} cli_grid;

/* Adds the next cell, row by row. Text appended to `cells` beforehand becomes its start. */
void cli_grid_add(cli_grid *grid, const char *format, ...) RN_PRINTF(2, 3);
/* Adds a row of plain cells, written as "name|type". */
void cli_grid_add_row(cli_grid *grid, const char *cells);
/* Prints it, indented and with control characters escaped, and releases it. */
void cli_grid_flush(cli_grid *grid);

/* A bar on stderr, drawn only on a terminal. */
typedef struct cli_progress {
    const char *unit; /* "rows" */
    int64_t total;
    double started, next_draw;
    bool visible;
} cli_progress;

cli_progress cli_progress_start(const char *unit, int64_t total, bool quiet);
void cli_progress_update(cli_progress *progress, int64_t done);
/* Wipes the bar. */
void cli_progress_finish(cli_progress *progress);
/* Clears whatever bar is on stderr, to make way for a message. */
void cli_wipe_line(void);

#endif
