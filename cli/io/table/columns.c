/* A text table's columns: those that FILE:COLUMNS chooses, as in iris.csv:1..4 or
 * iris.csv:length,width, or else all but an index; and their order. */
#include <string.h>

#include "cli/io/table/layout.h"

/* An attempt to resolve the list of columns, with one line as the header. */
typedef struct attempt {
    const cli_row *header;
    size_t width;     /* the cells in the widest line */
    size_t names;     /* how many named columns were found */
    rn_label problem; /* why the first missing column was not found */
} attempt;

static bool find_numbered(attempt *a, int64_t number, size_t *column) {
    *column = (size_t)number - 1;
    if (number >= 1 && (uint64_t)number <= a->width)
        return true;
    a->problem = rn_label_printf("its columns are numbered from 1 to %zu", a->width);
    return false;
}

/* Case matters only where it tells columns apart. */
static size_t count_named(const cli_row *header, const char *name, size_t *column) {
    size_t count = 0, exact = 0;
    for (size_t i = 0; i < header->filled; i++) {
        if (!rn_equal_ignoring_case(header->cells[i], name))
            continue;
        bool is_exact = strcmp(header->cells[i], name) == 0;
        if (is_exact || !exact)
            *column = i;
        exact += is_exact;
        count++;
    }
    return exact ? exact : count;
}

static bool find_column(attempt *a, const char *word, size_t *column) {
    int64_t number;
    if (cli_parse_count(word, &number))
        return find_numbered(a, number, column);
    size_t count = count_named(a->header, word, column);
    a->names += count > 0;
    if (count == 1)
        return true;
    a->problem =
        rn_label_printf("%s named '%s'", count ? "several columns are" : "no column is", word);
    return false;
}

/* Adds one item of the list, which is a column or a range FIRST..LAST. */
static bool add_item(cli_table *table, attempt *a, const char *item) {
    size_t first = 0, last = 0;
    const char *dots = count_named(a->header, item, &first) ? NULL : strstr(item, "..");
    char *start = cli_copy(item, dots ? (size_t)(dots - item) : strlen(item));
    bool found = find_column(a, start, &first) && find_column(a, dots ? dots + 2 : item, &last);
    rn_free(start);
    if (found && first > last)
        a->problem = rn_label_printf("'%s' runs backwards", item);
    if (!found || first > last)
        return false;
    for (size_t column = first; column <= last; column++)
        CLI_PUSH(table->columns, column);
    return true;
}

static bool try_header(cli_table *table, attempt *a, const cli_row *items) {
    table->columns.count = 0;
    for (size_t i = 0; i < items->count; i++)
        if (!add_item(table, a, items->cells[i]))
            return false;
    return true;
}

cli_status cli_table_choose_columns(cli_table *table) {
    size_t width = 0;
    for (size_t i = 0; i < table->line_count; i++) {
        size_t count = cli_table_row(table, i)->count;
        width = RN_MAX(width, count);
    }
    cli_row items = {0};
    cli_row_split(&items, table->source->member, ',');
    attempt best = {0};
    bool found = false;
    for (size_t i = 0; i < table->line_count && !found; i++) {
        attempt a = {.header = cli_table_row(table, i), .width = width};
        found = try_header(table, &a, &items);
        if (!i || a.names > best.names)
            best = a;
        table->after_names = a.names ? i + 1 : 0;
    }
    cli_row_release(&items);
    if (found || !table->line_count)
        return CLI_DONE;
    return cli_fail("%s:%s: %s", table->source->path, table->source->member, best.problem.text);
}

/* ---- Without a choice ---- */

static bool first_column_counts_rows(cli_table *table) {
    int64_t start = 0, number = 0;
    for (size_t i = 0; i < table->line_count; i++) {
        if (!cli_parse_count(cli_cell_at(cli_table_row(table, i), 0), &number))
            return false;
        start = i ? start : number == 1;
        if (number != start + (int64_t)i)
            return false;
    }
    return true;
}

/* R leaves the index out of its header, and pandas heads it with nothing. */
static bool has_index(cli_table *table, const cli_row *header, size_t width, int64_t row_size) {
    if (width < 2 || !header->filled)
        return false;
    if (header->filled == width && cli_is_among(header->cells[0], "|unnamed: 0"))
        return true;
    bool is_plausible = header->filled == width
                            ? cli_is_among(header->cells[0], "index|id|row")
                            : header->filled + 1 == width && table->separator != ',';
    return is_plausible && row_size == (int64_t)width - 1 && first_column_counts_rows(table);
}

/* Leaves out an index, and the empty columns on either side that the header does not name. */
static cli_status take_all_columns(cli_table *table, const cli_row *header, int64_t row_size) {
    size_t first = table->line_count > 1 ? SIZE_MAX : 0, end = 1;
    for (size_t i = 0; i < table->line_count && (first || end < table->reference_cells); i++) {
        const cli_row *row = cli_table_row(table, i);
        size_t column = 0;
        while (column < row->filled && !*row->cells[column])
            column++;
        first = row->filled ? RN_MIN(first, column) : first;
        end = row->filled <= table->reference_cells ? RN_MAX(end, row->filled) : end;
    }
    if (header->filled <= table->reference_cells)
        end = RN_MAX(end, header->filled);
    if (first >= end || (header->filled >= end && *header->cells[0]))
        first = 0;
    bool is_indexed = !first && has_index(table, header, end, row_size);
    for (size_t column = first + is_indexed; column < end; column++)
        CLI_PUSH(table->columns, column);
    /* A title has one cell, or is set apart. With spaces between the cells, it may have any. */
    if (header->filled < 2 || header->filled == end || is_indexed || table->separator == ' ' ||
        table->lines->blank || *header->cells[0] == '#' ||
        table->source->hints.skip_lines != CLI_GUESS)
        return CLI_DONE;
    return cli_fail("%s:%zu: this line names %zu columns, but the rows have %zu; if it is a title, "
                    "pass --skip-lines %zu",
                    table->source->path, table->header.number, header->filled, end,
                    table->header.number);
}

/* ---- Matching another file ---- */

/* Moves the column that has each wanted name to that name's place. Returns false if one has none.
 */
static bool reorder(cli_table *table, const cli_row *header, const char *wanted) {
    size_t *columns = table->columns.items, placed = 0;
    for (; *wanted; wanted += strlen(wanted) + 1, placed++) {
        size_t i = placed;
        while (i < table->columns.count &&
               !rn_equal_ignoring_case(header->cells[columns[i]], wanted))
            i++;
        if (i >= table->columns.count)
            return false;
        size_t column = columns[i];
        columns[i] = columns[placed];
        columns[placed] = column;
    }
    return true;
}

static cli_status match_names(cli_table *table, const cli_row *header) {
    rn_text *names = table->source->column_names;
    size_t *columns = table->columns.items, count = table->columns.count;
    for (size_t i = 0; i < count; i++)
        if (!names || header->filled > table->reference_cells || !*cli_cell_at(header, columns[i]))
            return CLI_DONE;
    if (!names->length) {
        for (size_t i = 0; i < count; i++)
            cli_text_append(names, header->cells[columns[i]],
                            strlen(header->cells[columns[i]]) + 1);
        return CLI_DONE;
    }
    size_t *given = memcpy(cli_alloc(count, sizeof *given), columns, count * sizeof *given);
    bool matches = reorder(table, header, names->chars);
    if (!matches)
        memcpy(columns, given, count * sizeof *given);
    rn_free(given);
    /* Columns that the user has named, and a lone one, cannot be mistaken for others. */
    if (matches || table->after_names || !table->header.chars || table->reference_cells == 1)
        return CLI_DONE;
    return cli_fail("%s:%zu: these columns have other names than those of the feed, which start "
                    "with '%.60s'; list the ones to take in their place, as in FILE:width,height",
                    table->source->path, table->header.number, names->chars);
}

/* NumPy writes its header as a comment. */
cli_status cli_table_settle_columns(cli_table *table, int64_t row_size) {
    cli_row header = {0};
    cli_row_split(&header, table->header.chars ? table->header.chars : "", table->separator);
    cli_status status =
        table->columns.count ? CLI_DONE : take_all_columns(table, &header, row_size);
    if (!table->header.chars && table->lines->comment)
        cli_row_split(&header, table->lines->comment, table->separator);
    if (!status)
        status = match_names(table, &header);
    cli_row_release(&header);
    return status;
}
