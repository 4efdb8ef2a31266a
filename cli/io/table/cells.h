/* The pieces of a text table: lines, the cells in a line, and the number in a cell. */
#ifndef CLI_IO_TABLE_CELLS_H
#define CLI_IO_TABLE_CELLS_H

#include "cli/io/tensors.h"

typedef struct cli_line {
    const char *chars; /* ends with a NUL */
    size_t number;     /* in the file, from 1 */
} cli_line;

/* Cuts `text` into lines, leaving out blank ones, comments and Markdown's fences. A line break in
 * a quoted cell stays in its line. The caller frees the array. */
cli_line *cli_split_lines(char *text, size_t *count);

/* The cells of one line, trimmed and unquoted. Empty when zeroed, and reusable. */
typedef struct cli_row {
    const char **cells;
    size_t count;  /* of all cells */
    size_t filled; /* up to the last that is not empty */
    size_t capacity;
    rn_text storage;
} cli_row;

/* The separator ' ' stands for any run of spaces and tabs. */
void cli_row_split(cli_row *row, const char *line, char separator);
/* Those columns of `from`, whose storage it shares. One that is missing is empty. */
void cli_row_pick(cli_row *row, const cli_row *from, const size_t *columns, size_t count);
void cli_row_release(cli_row *row);

/* How a table writes its numbers. */
typedef struct cli_notation {
    char decimal_mark; /* '.' or ','; the other, and the apostrophe, group thousands */
    bool spaces_group; /* "1 000" is one number */
} cli_notation;

/* Whether the cell is a number, true or false. If so, `plain`, which may be NULL, gets it as strtod
 * reads it. */
bool cli_cell_is_number(const char *cell, cli_notation notation, rn_text *plain);
/* Whether it stands where a number should, as "NA" and "12.5%" do, and is no column's name. */
bool cli_cell_is_broken_number(const char *cell);
/* Reads what cli_cell_is_number wrote. False if an integer dtype cannot hold it exactly, or if it
 * is too large even for f64. */
bool cli_parse_scalar(const char *plain, rn_dtype dtype, cli_scalar *out);

#endif
