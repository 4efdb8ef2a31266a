/* Choosing some columns of a text table, as in iris.csv:1..4 or iris.csv:length,width. */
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
        CLI_PUSH(table->chosen, column);
    return true;
}

static bool try_header(cli_table *table, attempt *a, const cli_row *items) {
    table->chosen.count = 0;
    for (size_t i = 0; i < items->count; i++)
        if (!add_item(table, a, items->cells[i]))
            return false;
    return true;
}

cli_status cli_table_choose_columns(cli_table *table, size_t *after_header) {
    size_t width = 0;
    for (size_t i = 0; i < table->line_count; i++) {
        size_t count = cli_table_whole_row(table, i)->count;
        width = RN_MAX(width, count);
    }
    cli_row items = {0};
    cli_row_split(&items, table->source->member, ',');
    attempt best = {0};
    bool found = false;
    for (size_t i = 0; i < table->line_count && !found; i++) {
        attempt a = {.header = cli_table_whole_row(table, i), .width = width};
        found = try_header(table, &a, &items);
        if (!i || a.names > best.names)
            best = a;
        *after_header = a.names ? i + 1 : 0;
    }
    cli_row_release(&items);
    if (found || !table->line_count)
        return CLI_DONE;
    return cli_fail("%s:%s: %s", table->source->path, table->source->member, best.problem.text);
}
