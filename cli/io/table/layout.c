/* Finding a text table's rows by heuristics. A wrong guess must end in an error, never in wrong
 * numbers, so a line that might be damaged data is kept as data, and a doubt is refused. */
#include "cli/io/table/layout.h"

#include <string.h>

enum { SAMPLED_LINES = 200, FIRST_YEAR = 1900, LAST_YEAR = 2100 };

/* How many cells of each kind a line has, in the chosen columns or else in all. */
typedef struct cell_counts {
    size_t numbers, fractions, years, broken, words, filled;
    size_t width; /* all of its cells */
    bool starts_with_number;
    bool rises, counts_up; /* they are integers that rise, or are just 0, 1, 2 and so on */
} cell_counts;

static bool is_number(const char *cell, bool spaces_group) {
    return cli_cell_is_number(cell, (cli_notation){'.', spaces_group}, NULL) ||
           cli_cell_is_number(cell, (cli_notation){',', spaces_group}, NULL);
}

static cell_counts count_cells(cli_table *table, size_t index) {
    const cli_row *row = cli_table_row(table, index);
    cell_counts c = {.width = row->count, .rises = true, .counts_up = true};
    size_t count = table->columns.count ? table->columns.count : row->filled;
    for (int64_t i = 0, last = -1, next = 0; i < (int64_t)count; i++, last = next) {
        const char *cell =
            cli_cell_at(row, table->columns.count ? table->columns.items[i] : (size_t)i);
        if (is_number(cell, table->separator == ';'))
            c.numbers++;
        else if (cli_cell_is_broken_number(cell))
            c.broken++;
        else
            c.words += *cell != '\0';
        c.filled = *cell ? (size_t)i + 1 : c.filled;
        c.starts_with_number |= !i && c.numbers;
        c.fractions += strpbrk(cell, ".,eE") != NULL;
        next = cli_parse_count(cell, &next) ? next : -1;
        c.years += next >= FIRST_YEAR && next <= LAST_YEAR;
        c.rises &= next > last;
        c.counts_up &= next == i;
    }
    return c;
}

static const char *comment_in(const char *line) {
    line += strspn(line, " ");
    return line[0] == '#' && (line[1] == ' ' || !line[1]) ? line + 1 : NULL;
}

/* Chooses the separator that yields the most numbers. A line that has other cells too scores
 * low. */
static void choose_separator(cli_table *table) {
    char best = '\t';
    size_t best_score = 0, step = (table->line_count / SAMPLED_LINES) | 1;
    for (const char *candidate = "\t;|, "; *candidate; candidate++) {
        if (*candidate == ',' && table->source->hints.decimal_mark == ',')
            continue;
        table->separator = *candidate;
        size_t score = 0;
        for (size_t i = 0; i < table->line_count; i += step) {
            cell_counts c = count_cells(table, i);
            if (!comment_in(table->lines[i].chars))
                score += c.broken || c.words ? c.numbers > 0 : 2 * c.numbers;
        }
        if (score <= best_score)
            continue;
        best = *candidate;
        best_score = score;
    }
    table->separator = best;
}

/* Excel's "sep=;", Markdown's fences, and the rule under a header. */
static bool is_decoration(const char *line) {
    return strncmp(line, "sep=", 4) == 0 || strncmp(line, "```", 3) == 0 ||
           (strstr(line, "---") && strchr(line, '|') && !line[strspn(line, "|-+: ")]);
}

/* Where rows start with a label, as the last line shows, a label may start with "# " too. */
static bool may_be_row(cli_table *table, size_t index, size_t last) {
    cell_counts own = count_cells(table, index), row = count_cells(table, last);
    return row.numbers && !row.starts_with_number && own.width == row.width &&
           own.numbers == row.numbers;
}

static cli_status drop_comments_and_blanks(cli_table *table) {
    cli_line above = {0};
    size_t kept = 0;
    for (size_t i = 0; i < table->line_count; i++) {
        const cli_line *line = &table->lines[i];
        const char *blanks = table->separator == '\t' ? " " : " \t";
        if (table->source->hints.skips_empty_rows)
            blanks = "\t;|, \"";
        if (!line->chars[strspn(line->chars, blanks)]) {
            above.blank = line->number;
        } else if (comment_in(line->chars)) {
            above.comment = comment_in(line->chars);
            size_t last = table->line_count - 1;
            if (kept && may_be_row(table, i, *table->lines[last].chars ? last : last - 1))
                return cli_fail("%s:%zu: this may be a comment or a row; delete it, or put its "
                                "first cell in quotes",
                                table->source->path, line->number);
        } else if (!is_decoration(line->chars)) {
            table->lines[kept++] =
                (cli_line){line->chars, line->number, above.blank, above.comment};
            above = (cli_line){0};
        }
    }
    table->line_count = kept;
    return CLI_DONE;
}

/* ---- Where the rows begin ---- */

static cli_status refuse_line(const cli_table *table, size_t index, const char *doubt) {
    size_t number = table->lines[index].number;
    return cli_fail("%s:%zu: this line may be data or %s; pass --skip-lines %zu if it is data, or "
                    "--skip-lines %zu if not",
                    table->source->path, number, doubt, number - 1, number);
}

/* Returns whether a line above the first clean row is a damaged row rather than a title or
 * header. */
static bool is_faulty_row(const cli_table *table, cell_counts c, cell_counts row) {
    size_t numeric = c.numbers + c.broken;
    if (!c.filled)
        return c.width == row.width;
    if (c.filled != row.filled)
        return c.starts_with_number && numeric >= c.words;
    return numeric && (table->separator != ' ' || numeric >= c.words);
}

static bool is_header(cli_table *table, size_t index, cell_counts row) {
    cell_counts c = count_cells(table, index);
    const char *first = cli_cell_at(&table->row, 0);
    bool is_label = *first && first[strlen(first) - 1] == ':';
    return c.width == row.width && c.filled >= row.filled && c.words && !c.numbers && !c.broken &&
           !is_label && *first != '#';
}

/* pandas numbers the columns from 0. Other headers of numbers, such as years and wavelengths, show
 * by being unlike the rows below them. A count that the next row repeats or carries on is data. */
static bool may_name_columns(cli_table *table, size_t index) {
    cell_counts top = count_cells(table, index), next = count_cells(table, index + 1);
    if (top.numbers != top.filled)
        return false;
    const char *after = cli_cell_at(&table->row, 0);
    bool counts_on = next.counts_up ||
                     (next.rises && strcmp(after, rn_label_printf("%zu", top.filled).text) == 0);
    bool are_years = top.years == top.filled && !next.years;
    if (top.filled > 1 && (are_years || (top.counts_up && !counts_on)))
        return true;
    size_t numbers = 0, fractions = 0;
    for (size_t i = index + 1; i < RN_MIN(table->line_count, index + SAMPLED_LINES); i++) {
        cell_counts c = count_cells(table, i);
        numbers += c.numbers;
        fractions += c.fractions;
    }
    if (top.filled == 1)
        return are_years || (top.counts_up && fractions >= numbers);
    return top.rises && 4 * fractions > 3 * numbers;
}

/* pandas heads its index with nothing, and unnamed columns with their numbers. */
static bool is_numbered_header(cli_table *table, size_t index) {
    if (index + 1 == table->line_count || !*cli_cell_at(cli_table_row(table, index + 1), 0))
        return false;
    const cli_row *row = cli_table_row(table, index);
    bool is = row->filled > 1 && !*row->cells[0];
    for (size_t i = 1; is && i < row->filled; i++)
        is = strcmp(row->cells[i], rn_label_printf("%zu", i - 1).text) == 0;
    return is;
}

/* Leaves `first` at the line count if no line has numbers. */
static cli_status guess_first_row(cli_table *table, size_t *first) {
    cell_counts row = {0};
    for (*first = 0; *first < table->line_count; ++*first) {
        row = count_cells(table, *first);
        /* If no line is clean, each row may start with a label. */
        if (row.numbers && ((!row.broken && !row.words) || *first + 1 == table->line_count))
            break;
    }
    if (*first == table->line_count)
        return CLI_DONE;
    while (*first && is_faulty_row(table, count_cells(table, *first - 1), row))
        --*first;
    if (is_numbered_header(table, *first)) {
        ++*first;
        return CLI_DONE;
    }
    for (size_t i = *first; i > 1 && !table->lines[i - 1].blank && count_cells(table, i - 1).filled;
         i--)
        if (is_header(table, i - 2, row))
            return refuse_line(table, *first - 1, "a second header");
    bool has_header = *first && is_header(table, *first - 1, row);
    if (!has_header && *first + 1 < table->line_count && may_name_columns(table, *first))
        return refuse_line(table, *first, "the numbers of the columns");
    return CLI_DONE;
}

static cli_status find_first_row(cli_table *table, size_t *first) {
    int64_t skip = table->source->hints.skip_lines;
    *first = table->after_names;
    while (*first < table->line_count && (int64_t)table->lines[*first].number <= skip)
        ++*first;
    if (skip == CLI_GUESS && !table->after_names)
        CLI_TRY(guess_first_row(table, first));
    if (*first < table->line_count)
        return CLI_DONE;
    return cli_fail("%s holds no rows of numbers%s", table->source->path,
                    table->columns.count ? " in those columns" : "");
}

/* ---- The rows ---- */

/* Under one heading, "1,5" and "1 234" are one number each. */
static cli_status join_lone_column(cli_table *table, size_t first, int64_t row_size) {
    size_t width = cli_table_row(table, first)->count;
    if (!first || table->columns.count || (row_size != 1 && row_size != RN_UNKNOWN) ||
        cli_table_row(table, first - 1)->count != 1)
        return CLI_DONE;
    for (size_t i = first; i < table->line_count; i++) {
        if (!is_number(table->lines[i].chars, true))
            return CLI_DONE;
        width = RN_MAX(width, cli_table_row(table, i)->count);
    }
    if (width > 1 && row_size != 1 && !table->source->hints.decimal_mark)
        return cli_fail("%s:%zu: the rows under this one heading may be one number or %zu; pass "
                        "--decimal comma or --decimal point for one, or choose the columns, as in "
                        "FILE:1..%zu",
                        table->source->path, table->lines[first - 1].number, width, width);
    if (width > 1)
        table->separator = ';';
    return CLI_DONE;
}

/* Repeats of the header appear where files have been concatenated. In a lone column a blank line is
 * a row, whose cell is empty. */
static cli_status keep_rows(cli_table *table, size_t first) {
    bool has_words = first && count_cells(table, first - 1).words;
    bool keeps_blanks = table->reference_cells == 1 && !table->source->hints.skips_empty_rows;
    size_t kept = 0;
    for (size_t i = first; i < table->line_count; i++) {
        const cli_line *line = &table->lines[i];
        if (keeps_blanks && line->blank && i &&
            (int64_t)line->blank > table->source->hints.skip_lines)
            return cli_fail("%s:%zu: " CLI_EMPTY_ROW, table->source->path, line->blank);
        if (!has_words || !kept || strcmp(line->chars, table->header.chars) != 0)
            table->lines[kept++] = *line;
    }
    table->line_count = kept;
    return CLI_DONE;
}

cli_status cli_table_find_rows(cli_table *table, int64_t row_size) {
    choose_separator(table);
    CLI_TRY(drop_comments_and_blanks(table));
    if (table->source->member)
        CLI_TRY(cli_table_choose_columns(table));
    size_t first;
    CLI_TRY(find_first_row(table, &first));
    CLI_TRY(join_lone_column(table, first, row_size));
    size_t reference = table->after_names ? table->after_names - 1 : first;
    table->reference_line = table->lines[reference].number;
    table->reference_cells = cli_table_row(table, reference)->count;
    if (first)
        table->header = table->lines[table->after_names ? reference : first - 1];
    return keep_rows(table, first);
}
