/* Tokenising a text table: its lines, the cells in a line, and the number in a cell. */
#include "cli/io/table/cells.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static bool ends_cell(char c, char separator) {
    return !c || c == separator || (separator == ' ' && c == '\t');
}

/* Returns the next quote of the same kind as *opening, skipping doubled ones, or NULL. */
static char *matching_quote(char *opening) {
    char *quote = strchr(opening + 1, *opening);
    while (quote && quote[1] == *opening)
        quote = strchr(quote + 2, *opening);
    return quote;
}

/* If a cell in double quotes starts at `at`, returns its closing quote, and otherwise `at`. Such a
 * cell may hold a '#' or a line break. The separator is not known yet, so any is accepted. */
static char *skip_quoted_cell(const char *line, char *at) {
    static const char borders[] = ",;|\n" BLANKS;
    if (*at != '"' || (at > line && !strchr(borders, at[-1])))
        return at;
    char *quote = matching_quote(at);
    return quote && (!quote[1] || strchr(borders, quote[1])) ? quote : at;
}

/* A spreadsheet's errors, such as #N/A, #WERT! and ####, are cells and not comments. */
static bool starts_comment(const char *line, const char *at) {
    return *at == '#' && at > line + strspn(line, BLANKS) && is_blank(at[-1]) &&
           (at[1] == ' ' || islower((unsigned char)at[1]));
}

/* Terminates the line before its comment, and returns the next line or NULL. */
static char *cut_line(char *line) {
    char *at = line + strcspn(line, strncmp(line, "# ", 2) ? "\"#\n" : "\n");
    while (*at && *at != '\n' && !starts_comment(line, at)) {
        at = skip_quoted_cell(line, at) + 1;
        at += strcspn(at, "\"#\n");
    }
    char *end = strchr(at, '\n');
    *at = '\0';
    return end ? end + 1 : NULL;
}

cli_line *cli_split_lines(char *text, size_t *count) {
    RN_LIST(cli_line) lines = {0};
    for (size_t number = 1; text; number++) {
        char *line = text;
        text = cut_line(line);
        CLI_PUSH(lines, (cli_line){.chars = line, .number = number});
        for (const char *at = line; (at = strchr(at, '\n')); at++)
            number++;
    }
    *count = lines.count;
    return lines.items;
}

/* Returns the closing quote of a quoted cell, or NULL if the cell is not quoted. */
static char *closing_quote(char *cell, char separator) {
    char *quote = *cell == '"' || *cell == '\'' ? matching_quote(cell) : NULL;
    if (!quote)
        return NULL;
    const char *after = quote + 1;
    while (is_blank(*after) && !ends_cell(*after, separator))
        after++;
    return ends_cell(*after, separator) ? quote : NULL;
}

static const char *trim(char *start, char *end) {
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    *end = '\0';
    return start;
}

static void add_cell(cli_row *row, const char *cell) {
    if (rn_list_reserve(&row->cells, &row->capacity, row->count + 1, sizeof *row->cells))
        cli_out_of_memory();
    row->cells[row->count++] = cell;
    if (*cell)
        row->filled = row->count;
}

void cli_row_split(cli_row *row, const char *line, char separator) {
    row->count = row->filled = row->storage.length = 0;
    cli_text_append(&row->storage, line, strlen(line));
    for (char *at = row->storage.chars; at;) {
        while (is_blank(*at) && (*at != separator || separator == ' '))
            at++;
        if (!*at && separator == ' ')
            return;
        char *quote = closing_quote(at, separator), *end = quote ? quote + 1 : at;
        while (!ends_cell(*end, separator))
            end++;
        char *next = *end ? end + 1 : NULL;
        add_cell(row, quote ? trim(at + 1, quote) : trim(at, end));
        at = next;
    }
}

void cli_row_release(cli_row *row) {
    rn_free(row->cells);
    rn_text_release(&row->storage);
}

static size_t count_digits(const char *at) {
    size_t count = 0;
    while (at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

static const char *skip_sign(const char *at) {
    return at + (*at == '-' || *at == '+');
}

/* Skips "1234" or "1,234". */
static const char *skip_whole_part(const char *at, cli_notation notation) {
    size_t leading = count_digits(at);
    char mark = at[leading];
    bool groups = mark == (notation.decimal_mark == '.' ? ',' : '.') || mark == '\'' ||
                  (mark == ' ' && notation.spaces_group);
    groups = groups && leading >= 1 && leading <= 3 && *at != '0';
    for (at += leading; groups && *at == mark && count_digits(at + 1) == 3;)
        at += 4;
    return at;
}

static bool is_decimal(const char *cell, cli_notation notation) {
    const char *start = skip_sign(cell), *at = skip_whole_part(start, notation);
    size_t fraction = *at == notation.decimal_mark ? count_digits(at + 1) : 0;
    if (at == start && !fraction)
        return false;
    if (fraction || (*at == '.' && notation.decimal_mark == '.'))
        at += 1 + fraction;
    /* Fortran writes the exponent of a double with a D. */
    if (!*at || (tolower(*at) != 'e' && (tolower(*at) != 'd' || !strpbrk(cell, ".,"))))
        return !*at;
    at = skip_sign(at + 1);
    return *at && !at[count_digits(at)];
}

/* Returns what strtod reads for a number that is written as a word, or NULL. The forms with
 * brackets and with a '#' are those of Microsoft's C libraries. */
static const char *plain_word(const char *cell) {
    const char *word = skip_sign(cell);
    if (cli_is_among(cell, "true|false"))
        return tolower(*cell) == 't' ? "1" : "0";
    if (cli_is_among(word, "inf|infinity") || strncmp(word, "1.#INF", 6) == 0)
        return *cell == '-' ? "-inf" : "inf";
    bool is_nan = cli_is_among(word, "nan|nan(ind)|nan(snan)") || strncmp(word, "1.#IND", 6) == 0 ||
                  strncmp(word, "1.#QNAN", 7) == 0 || strncmp(word, "1.#SNAN", 7) == 0;
    return is_nan ? "nan" : NULL;
}

bool cli_cell_is_number(const char *cell, cli_notation notation, rn_text *plain) {
    if (!is_decimal(cell, notation))
        cell = plain_word(cell);
    if (!cell)
        return false;
    if (!plain)
        return true;
    plain->length = 0;
    char *start = cli_text_reserve(plain, strlen(cell)), *to = start;
    for (; *cell; cell++) {
        if (*cell == notation.decimal_mark)
            *to++ = '.';
        else if (*cell != '.' && *cell != ',' && *cell != '\'' && *cell != ' ')
            *to++ = *cell == 'd' || *cell == 'D' ? 'e' : *cell;
    }
    rn_text_commit(plain, (size_t)(to - start));
    return true;
}

bool cli_cell_is_broken_number(const char *cell) {
    bool is_error = cell[0] == '#' && cell[1] && !strpbrk(cell, " abcdefghijklmnopqrstuvwxyz");
    if (is_error || cli_is_among(cell, "na|n/a|<na>|null|none|missing|?|-|--|."))
        return true;
    size_t digits = 0, letters = 0;
    for (const char *at = cell; *at; at++) {
        digits += isdigit((unsigned char)*at) != 0;
        letters += isalpha((unsigned char)*at) != 0;
        if (letters && !digits)
            return false;
    }
    return digits && digits >= letters;
}

/* This works on the decimal digits, because a double would round integers above 2^53. */
static bool parse_magnitude(const char *at, uint64_t *magnitude) {
    const char *end = at + strcspn(at, "eE");
    long exponent = *end ? strtol(end + 1, NULL, 10) : 0;
    int64_t whole = (int64_t)count_digits(at) + RN_MAX(RN_MIN(exponent, INT32_MAX), INT32_MIN);
    for (*magnitude = 0; at < end || (whole > 0 && *magnitude);) {
        int digit = at < end ? *at++ : '0';
        if (digit == '.')
            continue;
        uint64_t value = (uint64_t)(digit - '0');
        if (!isdigit(digit) || (whole <= 0 && value))
            return false;
        if (whole-- <= 0)
            continue;
        if (*magnitude > (UINT64_MAX - value) / 10)
            return false;
        *magnitude = *magnitude * 10 + value;
    }
    return true;
}

bool cli_parse_scalar(const char *plain, rn_dtype dtype, cli_scalar *out) {
    if (cli_is_float(dtype)) {
        /* rn_parse_number is the quicker for a short decimal, and strtod for a long one. */
        size_t length = strlen(plain);
        if (length > DBL_DIG || !rn_parse_number(plain, length, &out->f))
            out->f = strtod(plain, NULL);
        return isfinite(out->f) || isalpha((unsigned char)*skip_sign(plain));
    }
    size_t bits = dtype == RN_BOOL ? 1 : 8 * rn_dtype_size(dtype) - cli_is_signed(dtype);
    uint64_t magnitude, most = UINT64_MAX >> (64 - bits);
    if (*plain == '-')
        most = cli_is_signed(dtype) ? most + 1 : 0;
    if (!parse_magnitude(skip_sign(plain), &magnitude) || magnitude > most)
        return false;
    out->u = *plain == '-' ? 0 - magnitude : magnitude;
    return true;
}
