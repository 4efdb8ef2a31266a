/* Inferring a text table's layout: its separator, its header and its columns. */
#ifndef CLI_IO_TABLE_LAYOUT_H
#define CLI_IO_TABLE_LAYOUT_H

#include "cli/io/source.h"
#include "cli/io/table/cells.h"

#define CLI_EMPTY_ROW "this row is empty; if such rows are not data, pass --skip-empty-rows"

typedef struct cli_table {
    const cli_source *source;
    cli_line *lines; /* once laid out, only the rows of numbers */
    size_t line_count;
    char separator;
    cli_notation notation;
    cli_line header; /* the line above the rows; its `chars` are NULL if there is none */
    /* The columns to read, in order. Until the layout is settled, only those of FILE:COLUMNS. */
    RN_LIST(size_t) columns;
    size_t after_names; /* if FILE:COLUMNS has names, the index of the line after their header */
    /* The line that sets the width of the rows, and its number of cells. */
    size_t reference_line, reference_cells;
    cli_row row; /* the line that was split last */
} cli_table;

/* Splits a line into its cells. The row is valid until the next call. */
static inline const cli_row *cli_table_row(cli_table *table, size_t index) {
    cli_row_split(&table->row, table->lines[index].chars, table->separator);
    return &table->row;
}

/* A cell past the end of a row is empty. */
static inline const char *cli_cell_at(const cli_row *row, size_t column) {
    return column < row->count ? row->cells[column] : "";
}

/* layout.c: finds the separator, the header and the rows. `row_size` is what the target wants, or
 * RN_UNKNOWN. */
cli_status cli_table_find_rows(cli_table *table, int64_t row_size);

/* columns.c: the first fills in `columns` and `after_names` from FILE:COLUMNS. The second, once the
 * rows are found, settles the columns and their order. */
cli_status cli_table_choose_columns(cli_table *table);
cli_status cli_table_settle_columns(cli_table *table, int64_t row_size);

#endif
