/* Tokenising a text table: its lines, the cells in a line, and the number in a cell. */
#ifndef CLI_IO_TABLE_CELLS_H
#define CLI_IO_TABLE_CELLS_H

#include "cli/io/tensors.h"

typedef struct cli_line {
    const char *chars; /* ends with a NUL */
    size_t number;     /* the line's number in the file, from 1 */
    /* What was left out just above it: the number of a blank line or 0, and a comment or NULL. */
    size_t blank;
    const char *comment;
} cli_line;

/* Cuts `text` into lines, without the comments at their ends. A line break in a quoted cell stays
 * in its line. The caller frees the array. */
cli_line *cli_split_lines(char *text, size_t *count);

/* The cells of one line, trimmed and unquoted. A zeroed row is empty, and a row can be reused. */
typedef struct cli_row {
    const char **cells;
    size_t count;  /* all of the cells */
    size_t filled; /* the cells up to the last that is not empty */
    size_t capacity;
    rn_text storage;
} cli_row;

/* The separator ' ' stands for any run of spaces and tabs. */
void cli_row_split(cli_row *row, const char *line, char separator);
void cli_row_release(cli_row *row);

/* How a table writes its numbers. */
typedef struct cli_notation {
    char decimal_mark; /* '.' or ','; the other, and the apostrophe, group thousands */
    bool spaces_group; /* "1 000" is one number */
} cli_notation;

/* Returns whether the cell is a number, true or false. If so, and `plain` is not NULL, it also
 * writes the number there in the form that strtod reads. */
bool cli_cell_is_number(const char *cell, cli_notation notation, rn_text *plain);
/* Returns whether the cell looks like a missing or malformed number, such as "NA" or "12.5%",
 * rather than like a column's name. */
bool cli_cell_is_broken_number(const char *cell);
/* Parses what cli_cell_is_number wrote. Returns false if an integer dtype cannot hold it exactly,
 * or if it is too large even for f64. */
bool cli_parse_scalar(const char *plain, rn_dtype dtype, cli_scalar *out);

#endif
