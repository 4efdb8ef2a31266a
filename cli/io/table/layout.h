/* Inferring a text table's layout: its separator, its header and its columns. */
#ifndef CLI_IO_TABLE_LAYOUT_H
#define CLI_IO_TABLE_LAYOUT_H

#include "cli/io/source.h"
#include "cli/io/table/cells.h"

typedef struct cli_table {
    const cli_source *source;
    cli_line *lines; /* once laid out, only the rows of numbers */
    size_t line_count;
    char separator;
    bool has_header;
    cli_notation notation;
    RN_LIST(size_t) chosen;          /* the columns that FILE:COLUMNS asks for, if any */
    size_t first_column, end_column; /* the range of columns that hold the numbers */
    /* The line that sets the width of the rows, and its number of cells. */
    size_t reference_line, reference_cells;
    cli_row whole, picked; /* the line that was split last */
} cli_table;

/* Fills in all that follows `line_count`. `row_size` is what the target wants, or RN_UNKNOWN. */
cli_status cli_table_lay_out(cli_table *table, int64_t row_size);
/* Fills in `chosen`. If a column is named, `after_header` gets the index of the line after the one
 * that names it. */
cli_status cli_table_choose_columns(cli_table *table, size_t *after_header);
/* These split a line into all of its cells, or only the chosen ones. The row is valid until the
 * next call. */
const cli_row *cli_table_whole_row(cli_table *table, size_t index);
const cli_row *cli_table_row(cli_table *table, size_t index);

#endif
