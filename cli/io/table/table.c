/* Text tables: from the rows of numbers to a tensor of the shape that its input wants. */
#include <inttypes.h>
#include <string.h>

#include "cli/io/table/layout.h"
#include "cli/ui/console.h"

enum { LONG_TABLE = 1 << 20 }; /* a table with this many cells gets a progress bar */

/* Returns the product of the known sizes after the first, and counts the unknown ones. */
static int64_t known_row_size(const rn_value *target, int *unknown) {
    int64_t size = 1;
    *unknown = rn_value_rank(target) == RN_UNKNOWN;
    for (int axis = 1; axis < rn_value_rank(target); axis++) {
        if (rn_value_dim(target, axis) == RN_UNKNOWN)
            ++*unknown;
        else
            size *= rn_value_dim(target, axis);
    }
    return size;
}

static int64_t wanted_row_size(const rn_value *target) {
    int unknown;
    int64_t size = known_row_size(target, &unknown);
    return unknown ? RN_UNKNOWN : size;
}

/* A column of decimal commas reads as two columns. */
static const char *comma_advice(const cli_table *table, size_t width) {
    bool possible = table->separator == ',' && width == 2 && !strchr(table->lines[0].chars, '.') &&
                    wanted_row_size(table->source->target) == 1;
    return possible ? "; if the commas are decimal marks, pass --decimal comma" : "";
}

static cli_status choose_shape(const cli_table *table, int *rank, int64_t *dims) {
    const rn_value *target = table->source->target;
    int64_t rows = (int64_t)table->line_count, columns = (int64_t)table->columns.count;
    int unknown;
    int64_t known = known_row_size(target, &unknown);
    bool fits = known && columns % known == 0 && (unknown == 1 || columns == known);
    *rank = rn_value_rank(target) == RN_UNKNOWN ? 2 : rn_value_rank(target);
    dims[0] = *rank == 1 ? rows * columns : rows;
    if (*rank < 2)
        fits = *rank ? rows == 1 || columns == 1 : rows * columns == 1;
    for (int axis = 1; fits && axis < *rank; axis++) {
        bool open = rn_value_rank(target) == RN_UNKNOWN || rn_value_dim(target, axis) == RN_UNKNOWN;
        dims[axis] = open ? columns / known : rn_value_dim(target, axis);
    }
    if (fits)
        return CLI_DONE;
    return cli_fail("%s:%zu: a table of %" PRId64 " row%s and %" PRId64
                    " column%s does not fit '%s', which is %s%s",
                    table->source->path, table->lines[0].number, rows, cli_plural((uint64_t)rows),
                    columns, cli_plural((uint64_t)columns), rn_value_name(target),
                    cli_value_type(target).text, comma_advice(table, table->columns.count));
}

/* The first cell that can be read in only one way decides the mark. */
static cli_status choose_decimal_mark(cli_table *table) {
    cli_notation *notation = &table->notation;
    *notation = (cli_notation){table->source->hints.decimal_mark, table->separator == ';'};
    rn_label doubt = {""};
    for (size_t i = 0; i < table->line_count && !notation->decimal_mark; i++) {
        /* Between commas, only a quoted cell can hold a comma. */
        if (!strpbrk(table->lines[i].chars, table->separator == ',' ? ".\"'" : ".,"))
            continue;
        const cli_row *row = cli_table_row(table, i);
        for (size_t c = 0; c < table->columns.count && !notation->decimal_mark; c++) {
            const char *cell = cli_cell_at(row, table->columns.items[c]);
            if (!strpbrk(cell, ".,"))
                continue;
            bool point =
                cli_cell_is_number(cell, (cli_notation){'.', notation->spaces_group}, NULL);
            if (point !=
                cli_cell_is_number(cell, (cli_notation){',', notation->spaces_group}, NULL))
                notation->decimal_mark = point ? '.' : ',';
            else if (point && !*doubt.text && (strchr(cell, ',') || table->separator == ';'))
                doubt = rn_label_printf("%zu: '%s'", table->lines[i].number, cell);
        }
    }
    if (!notation->decimal_mark && *doubt.text)
        return cli_fail("%s:%s may be a fraction or thousands; say which mark starts a fraction "
                        "with --decimal point or --decimal comma",
                        table->source->path, doubt.text);
    notation->decimal_mark = notation->decimal_mark == ',' ? ',' : '.';
    return CLI_DONE;
}

static cli_status refuse_cell(cli_table *table, size_t index, size_t column, const char *why) {
    const char *path = table->source->path, *cell = cli_table_row(table, index)->cells[column];
    size_t line = table->lines[index].number;
    if (!*cell)
        return cli_fail("%s:%zu: column %zu is empty", path, line, column + 1);
    return cli_fail("%s:%zu: '%.60s' in column %zu %s", path, line, cell, column + 1, why);
}

static bool is_number_at(cli_table *table, size_t index, size_t column, cli_notation notation) {
    return cli_cell_is_number(cli_cell_at(cli_table_row(table, index), column), notation, NULL);
}

static rn_label why_no_number(cli_table *table, size_t index, size_t column) {
    cli_notation other = table->notation;
    other.decimal_mark = other.decimal_mark == '.' ? ',' : '.';
    if (is_number_at(table, index, column, other))
        return rn_label_printf("is not written with the table's decimal mark, '%c'",
                               table->notation.decimal_mark);
    rn_label why = rn_label_printf("is not a number");
    if (index)
        return why;
    if (!table->source->member &&
        !is_number_at(table, table->line_count - 1, column, table->notation))
        rn_label_append(&why, "; to read only some columns, add their numbers or names to the "
                              "file's, as in FILE:1..3,5 or FILE:width,height");
    else if (!table->header.chars && table->line_count > 1)
        rn_label_append(&why, "; if this line is a header, pass --skip-lines %zu",
                        table->lines[0].number);
    return why;
}

static cli_status refuse_ragged(const cli_table *table, size_t index, size_t cells, size_t wanted) {
    return cli_fail("%s:%zu: this row has %zu cell%s, but line %zu has %zu%s", table->source->path,
                    table->lines[index].number, cells, cli_plural(cells), table->reference_line,
                    wanted, comma_advice(table, RN_MAX(cells, wanted)));
}

static cli_status parse_cell(cli_table *table, size_t index, size_t column, rn_text *plain,
                             cli_scalar *out) {
    const rn_value *target = table->source->target;
    if (!cli_cell_is_number(table->row.cells[column], table->notation, plain))
        return refuse_cell(table, index, column, why_no_number(table, index, column).text);
    if (cli_parse_scalar(plain->chars, rn_value_dtype(target), out))
        return CLI_DONE;
    rn_label why = rn_label_printf("does not fit '%s', which is %s", rn_value_name(target),
                                   rn_dtype_name(rn_value_dtype(target)));
    return refuse_cell(table, index, column, why.text);
}

static cli_status parse_row(cli_table *table, size_t index, rn_text *plain, cli_scalar *out) {
    const cli_row *row = cli_table_row(table, index);
    if (!row->filled)
        return cli_fail("%s:%zu: " CLI_EMPTY_ROW, table->source->path, table->lines[index].number);
    /* One separator too many, in a column that is not read, would shift those that are. */
    if (table->source->member && row->count != table->reference_cells)
        return refuse_ragged(table, index, row->count, table->reference_cells);
    size_t end = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        size_t column = table->columns.items[i];
        end = RN_MAX(end, column + 1);
        if (column < row->count)
            CLI_TRY(parse_cell(table, index, column, plain, &out[i]));
    }
    if (row->count >= end && (row->filled <= end || table->source->member))
        return CLI_DONE;
    return refuse_ragged(table, index, row->filled, end);
}

/* The elements grow with the rows that are read, so a ragged file cannot cause a huge
 * allocation. */
static cli_status parse_rows(cli_table *table, rn_text *elements) {
    size_t width = table->columns.count;
    cli_scalar *scalars = cli_alloc(width, sizeof *scalars);
    rn_dtype dtype = rn_value_dtype(table->source->target);
    rn_text plain = {0};
    bool quiet = table->source->quiet || table->line_count * width < LONG_TABLE;
    cli_progress progress = cli_progress_start("rows read", (int64_t)table->line_count, quiet);
    cli_status status = CLI_DONE;
    for (size_t i = 0; i < table->line_count && !status; i++) {
        status = parse_row(table, i, &plain, scalars);
        if (!status)
            status = cli_elements_append(elements, dtype, width, scalars);
        cli_progress_update(&progress, (int64_t)i + 1);
    }
    cli_progress_finish(&progress);
    rn_text_release(&plain);
    rn_free(scalars);
    return status;
}

/* Leaving out a header or a column rests on a guess, so the log reports it. */
static void report_omissions(const cli_table *table) {
    size_t first = SIZE_MAX, last = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        first = RN_MIN(first, table->columns.items[i] + 1);
        last = RN_MAX(last, table->columns.items[i] + 1);
    }
    if (table->header.chars || first > 1)
        cli_say(RN_LOG_INFO, "%s: the numbers start at line %zu, column %zu", table->source->path,
                table->lines[0].number, first);
    if (!table->source->member && table->reference_cells > last)
        cli_say(RN_LOG_INFO, "%s: the numbers end at column %zu; the cells after it are empty",
                table->source->path, last);
}

/* A row of totals looks like any other row when its label is in a column that is not read. */
static void warn_of_total(cli_table *table) {
    size_t last = table->line_count - 1;
    const char *label = cli_table_row(table, last)->cells[0];
    if (cli_is_among(label, "total|total:|totals|grand total|sum|mean|average"))
        cli_say(RN_LOG_WARNING, "%s:%zu: the row '%s' is read as data; if it is not, delete it",
                table->source->path, table->lines[last].number, label);
}

static cli_status read_lines(cli_table *table, rn_text *elements, rn_tensor **out) {
    const rn_value *target = table->source->target;
    CLI_TRY(cli_table_find_rows(table, wanted_row_size(target)));
    CLI_TRY(cli_table_settle_columns(table, wanted_row_size(target)));
    CLI_TRY(choose_decimal_mark(table));
    CLI_TRY(parse_rows(table, elements));
    int rank;
    int64_t dims[RN_MAX_RANK];
    CLI_TRY(choose_shape(table, &rank, dims));
    if (!table->source->quiet)
        report_omissions(table);
    warn_of_total(table);
    CLI_TRY(cli_check(rn_tensor_create(rn_value_dtype(target), rank, dims, out)));
    memcpy(rn_tensor_data(*out), rn_text_chars(elements), elements->length);
    return CLI_DONE;
}

cli_status cli_read_table(cli_source *source, rn_tensor **out) {
    cli_table table = {.source = source};
    table.lines = cli_split_lines(source->bytes.chars, &table.line_count);
    rn_text elements = {0};
    cli_status status = read_lines(&table, &elements, out);
    rn_text_release(&elements);
    cli_row_release(&table.row);
    rn_free(table.columns.items);
    rn_free(table.lines);
    return status;
}
