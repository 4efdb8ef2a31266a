/* Inferring a text table's layout by heuristics. A wrong guess must end in an error, never in wrong
 * numbers, so a line that might be damaged data is kept as data. */
#include "cli/io/table/layout.h"

#include <string.h>

enum { SAMPLED_LINES = 200 };

/* How many cells of each kind a line has. */
typedef struct cell_counts {
    size_t numbers, broken, words, filled;
    bool starts_with_number;
} cell_counts;

const cli_row *cli_table_whole_row(cli_table *table, size_t index) {
    cli_row_split(&table->whole, table->lines[index].chars, table->separator);
    return &table->whole;
}

const cli_row *cli_table_row(cli_table *table, size_t index) {
    const cli_row *whole = cli_table_whole_row(table, index);
    if (!table->chosen.count)
        return whole;
    cli_row_pick(&table->picked, whole, table->chosen.items, table->chosen.count);
    return &table->picked;
}

static bool is_number_with(const cli_table *table, const char *cell, char decimal_mark) {
    return cli_cell_is_number(cell, (cli_notation){decimal_mark, table->separator == ';'}, NULL);
}

static cell_counts count_cells(cli_table *table, size_t index) {
    const cli_row *row = cli_table_row(table, index);
    cell_counts c = {.filled = row->filled};
    for (size_t i = 0; i < row->filled; i++) {
        const char *cell = row->cells[i];
        if (is_number_with(table, cell, '.') || is_number_with(table, cell, ','))
            c.numbers++;
        else if (cli_cell_is_broken_number(cell))
            c.broken++;
        else if (*cell)
            c.words++;
        if (i == 0)
            c.starts_with_number = c.numbers;
    }
    return c;
}

static void drop_lines(cli_table *table, size_t count) {
    table->line_count -= count;
    if (count)
        memmove(table->lines, table->lines + count, table->line_count * sizeof *table->lines);
}

/* Chooses the separator that yields the most numbers. A line that has other cells too scores
 * low. */
static void choose_separator(cli_table *table) {
    char best = '\t';
    size_t best_score = 0, step = table->line_count / SAMPLED_LINES + 1;
    for (const char *candidate = "\t;|, "; *candidate; candidate++) {
        if (*candidate == ',' && table->source->hints.decimal_mark == ',')
            continue;
        table->separator = *candidate;
        size_t score = 0;
        for (size_t i = 0; i < table->line_count; i += step) {
            cell_counts c = count_cells(table, i);
            score += c.broken || c.words ? c.numbers > 0 : 2 * c.numbers;
        }
        if (score <= best_score)
            continue;
        best = *candidate;
        best_score = score;
    }
    table->separator = best;
}

/* Drops empty rows, which spreadsheets write as ",,". A lone "" is kept, because that is how pandas
 * writes a missing value in a table of one column. */
static void drop_empty_rows(cli_table *table) {
    size_t kept = 0;
    for (size_t i = 0; i < table->line_count; i++) {
        const char *line = table->lines[i].chars;
        bool has_content = line[strspn(line, "\t;|, \"'")] != '\0';
        if (has_content || cli_table_row(table, i)->count == 1)
            table->lines[kept++] = table->lines[i];
    }
    table->line_count = kept;
}

/* Returns whether a line above the first clean row is a damaged row rather than a title or
 * header. */
static bool is_faulty_row(const cli_table *table, cell_counts c, size_t width) {
    size_t numeric = c.numbers + c.broken;
    if (!c.filled)
        return width == 1 || table->chosen.count;
    if (c.filled != width)
        return c.starts_with_number && numeric >= c.words;
    return numeric && (table->separator != ' ' || numeric >= c.words);
}

/* Returns the index of the first row of data, or the line count if no line has numbers. */
static size_t guess_first_row(cli_table *table) {
    size_t first = 0, count = table->line_count;
    for (; first < count; first++) {
        cell_counts c = count_cells(table, first);
        if (c.numbers && !c.broken && !c.words)
            break;
    }
    if (first == count)
        first = count - 1; /* each row may start with a label */
    size_t width = cli_table_row(table, first)->filled;
    if (!count_cells(table, first).numbers)
        return count;
    while (first && is_faulty_row(table, count_cells(table, first - 1), width))
        first--;
    return first;
}

static bool is_integer(const char *cell, size_t number) {
    int64_t value;
    return cli_parse_count(cell, &value) && (uint64_t)value == number;
}

/* Returns whether the cells from `column` on are 0, 1, 2 and so on, as pandas names columns. */
static bool is_numbered(const cli_row *row, size_t column) {
    for (size_t i = column; i < row->filled; i++)
        if (!is_integer(row->cells[i], i - column))
            return false;
    return row->filled > column;
}

static bool has_only_fractions(cli_table *table, size_t first) {
    for (size_t i = first; i < table->line_count; i++) {
        const cli_row *row = cli_table_row(table, i);
        for (size_t column = 0; column < row->filled; column++)
            if (!strpbrk(row->cells[column], ".,eE"))
                return false;
    }
    return true;
}

/* Skips a first row that only numbers the columns. If that is in doubt, it fails or warns. */
static cli_status skip_column_numbers(cli_table *table, size_t *first) {
    if (*first + 1 >= table->line_count)
        return CLI_DONE;
    const cli_row *row = cli_table_whole_row(table, *first);
    size_t width = row->filled, number = table->lines[*first].number;
    if (width && !*row->cells[0] && is_numbered(row, 1)) {
        *first += *cli_table_whole_row(table, *first + 1)->cells[0] != '\0';
        return CLI_DONE;
    }
    if (*first || !is_numbered(row, 0) || !has_only_fractions(table, 1))
        return CLI_DONE;
    const char *path = table->source->path;
    if (width > 1)
        return cli_fail("%s:%zu: this line may be data or the numbers of the columns; pass "
                        "--skip-lines 0 if it is data, or --skip-lines %zu if not",
                        path, number, number);
    if (!table->source->quiet)
        cli_say(RN_LOG_WARNING,
                "%s:%zu: '0' is read as data; if it is a header, pass --skip-lines %zu", path,
                number, number);
    return CLI_DONE;
}

static cli_status find_first_row(cli_table *table, size_t after_header, size_t *first) {
    int64_t skip = table->source->hints.skip_lines;
    *first = after_header;
    if (skip != CLI_GUESS) {
        while (*first < table->line_count && table->lines[*first].number <= (uint64_t)skip)
            ++*first;
    } else if (table->line_count && !after_header) {
        *first = guess_first_row(table);
        CLI_TRY(skip_column_numbers(table, first));
    }
    if (*first < table->line_count)
        return CLI_DONE;
    return cli_fail("%s holds no rows of numbers%s", table->source->path,
                    table->chosen.count ? " in those columns" : "");
}

/* Drops repeats of the header, which appear when files have been concatenated. */
static void drop_repeats(cli_table *table, const char *header) {
    size_t kept = 1;
    for (size_t i = 1; i < table->line_count; i++)
        if (strcmp(table->lines[i].chars, header) != 0)
            table->lines[kept++] = table->lines[i];
    table->line_count = kept;
}

/* Leaves out the empty columns on either side. */
static void find_columns(cli_table *table) {
    const cli_row *top = cli_table_row(table, 0);
    size_t top_count = top->count;
    table->end_column = RN_MAX(top->filled, 1);
    table->first_column = table->line_count > 1 ? SIZE_MAX : 0;
    for (size_t i = 0; i < table->line_count; i++) {
        const cli_row *row = cli_table_row(table, i);
        size_t first = 0;
        while (first < row->filled && !*row->cells[first])
            first++;
        table->first_column = RN_MIN(table->first_column, first);
        if (row->filled <= top_count)
            table->end_column = RN_MAX(table->end_column, row->filled);
    }
}

static bool first_column_counts_rows(cli_table *table) {
    size_t start = is_integer(cli_table_row(table, 0)->cells[0], 1);
    for (size_t i = 0; i < table->line_count; i++)
        if (!is_integer(cli_table_row(table, i)->cells[0], start + i))
            return false;
    return true;
}

/* A header widens the table to every column that it names, and may mark the first as an index. */
static void apply_header(cli_table *table, const cli_row *header, int64_t row_size) {
    if (!header->filled)
        return;
    size_t width = table->end_column;
    if (header->filled > width && header->filled <= cli_table_row(table, 0)->count)
        table->end_column = header->filled;
    if (header->filled >= width && *header->cells[0])
        table->first_column = 0;
    if (table->first_column || width < 2)
        return;
    bool nameless = header->filled == width && cli_is_among(header->cells[0], "|unnamed: 0");
    bool plausible = header->filled == width
                         ? cli_is_among(header->cells[0], "index|id|row")
                         : header->filled + 1 == width && table->separator != ',';
    table->first_column = nameless || (plausible && row_size == (int64_t)width - 1 &&
                                       first_column_counts_rows(table));
}

static void settle_columns(cli_table *table, const char *header_line, int64_t row_size) {
    table->end_column = table->chosen.count;
    if (table->chosen.count)
        return;
    find_columns(table);
    cli_row header = {0};
    cli_row_split(&header, header_line, table->separator);
    apply_header(table, &header, row_size);
    cli_row_release(&header);
}

/* The first cell that can be read in only one way decides the mark. */
static cli_status choose_decimal_mark(cli_table *table) {
    rn_label doubtful = {""};
    size_t doubtful_line = 0;
    table->notation.decimal_mark = '.';
    for (size_t i = 0; i < table->line_count; i++) {
        const cli_row *row = cli_table_row(table, i);
        for (size_t column = table->first_column; column < row->filled; column++) {
            const char *cell = row->cells[column];
            if (!strpbrk(cell, ".,"))
                continue;
            bool point = is_number_with(table, cell, '.'), comma = is_number_with(table, cell, ',');
            if (point != comma) {
                table->notation.decimal_mark = point ? '.' : ',';
                return CLI_DONE;
            }
            if (!point || doubtful_line || (!strchr(cell, ',') && table->separator != ';'))
                continue;
            doubtful = rn_label_printf("%s", cell);
            doubtful_line = table->lines[i].number;
        }
    }
    if (!doubtful_line)
        return CLI_DONE;
    return cli_fail("%s:%zu: '%s' may be a fraction or thousands; say which mark starts a fraction "
                    "with --decimal point or --decimal comma",
                    table->source->path, doubtful_line, doubtful.text);
}

cli_status cli_table_lay_out(cli_table *table, int64_t row_size) {
    choose_separator(table);
    drop_empty_rows(table);
    size_t after_header = 0, first;
    if (table->source->member)
        CLI_TRY(cli_table_choose_columns(table, &after_header));
    CLI_TRY(find_first_row(table, after_header, &first));
    size_t reference = after_header ? after_header - 1 : first;
    table->reference_line = table->lines[reference].number;
    table->reference_cells = cli_table_whole_row(table, reference)->count;

    const char *header_line = first ? table->lines[first - 1].chars : "";
    table->has_header = after_header || (first && count_cells(table, first - 1).words);
    drop_lines(table, first);
    if (table->has_header)
        drop_repeats(table, header_line);
    settle_columns(table, header_line, row_size);

    table->notation = (cli_notation){table->source->hints.decimal_mark, table->separator == ';'};
    return table->notation.decimal_mark ? CLI_DONE : choose_decimal_mark(table);
}
