/* What all of the command line shares: error messages, memory and strings. */
#include "cli/common.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/ui/console.h"

void cli_say(rn_log_level level, const char *format, ...) {
    static const struct {
        const char *name;
        cli_style style;
    } kinds[] = {
        [RN_LOG_DEBUG] = {"debug", CLI_PLAIN},
        [RN_LOG_INFO] = {"info", CLI_PLAIN},
        [RN_LOG_WARNING] = {"warning", CLI_YELLOW},
        [RN_LOG_ERROR] = {"error", CLI_RED},
    };
    cli_flush_stdout();
    cli_wipe_line();
    fputs("runnel ", stderr);
    cli_print_styled(stderr, kinds[level].style, kinds[level].name);
    fputs(": ", stderr);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
}

static void *require_memory(void *memory) {
    if (!memory)
        exit(cli_fail("out of memory"));
    return memory;
}

void *cli_alloc(size_t count, size_t item_size) {
    return require_memory(calloc(CLI_MAX(count, 1), CLI_MAX(item_size, 1)));
}

void *cli_resize(void *memory, size_t count, size_t item_size) {
    bool possible = count <= PTRDIFF_MAX / item_size;
    return require_memory(possible ? realloc(memory, CLI_MAX(count, 1) * item_size) : NULL);
}

char *cli_copy(const char *chars, size_t length) {
    return memcpy(cli_alloc(length + 1, 1), chars, length);
}

char *cli_text_reserve(cli_text *text, size_t more) {
    if (!text->chars || more >= text->capacity - text->length) {
        text->capacity = CLI_MAX(text->length + more + 1, text->capacity * 2);
        text->chars = cli_resize(text->chars, text->capacity, 1);
    }
    text->chars[text->length] = '\0';
    return text->chars + text->length;
}

void cli_text_append(cli_text *text, const void *bytes, size_t length) {
    memcpy(cli_text_reserve(text, length), bytes, length);
    cli_text_commit(text, length);
}

void cli_text_commit(cli_text *text, size_t length) {
    text->length += length;
    text->chars[text->length] = '\0';
}

void cli_text_vprintf(cli_text *text, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    int measured = vsnprintf(NULL, 0, format, again);
    va_end(again);
    size_t length = (size_t)CLI_MAX(measured, 0);
    vsnprintf(cli_text_reserve(text, length), length + 1, format, args);
    cli_text_commit(text, length);
}

void cli_text_printf(cli_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    cli_text_vprintf(text, format, args);
    va_end(args);
}

cli_label cli_label_printf(const char *format, ...) {
    cli_label label;
    va_list args;
    va_start(args, format);
    vsnprintf(label.text, sizeof label.text, format, args);
    va_end(args);
    return label;
}

void cli_label_append(cli_label *label, const char *format, ...) {
    size_t used = strlen(label->text);
    va_list args;
    va_start(args, format);
    vsnprintf(label->text + used, sizeof label->text - used, format, args);
    va_end(args);
}

cli_label cli_bytes_label(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < CLI_COUNT(units); unit++)
        size /= 1024;
    return cli_label_printf("%.*f %s", unit ? 1 : 0, size, units[unit]);
}

cli_label cli_seconds_label(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < CLI_COUNT(units); unit++)
        seconds *= 1000;
    return cli_label_printf("%.*f %s", (seconds < 10) + (seconds < 100), seconds, units[unit]);
}

const char *cli_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

bool cli_equal_ignoring_case(const char *a, const char *b) {
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

bool cli_is_among(const char *word, const char *choices) {
    for (const char *at = choices;; at++) {
        const char *letter = word;
        while (*at && *at != '|' && *at == tolower((unsigned char)*letter)) {
            at++;
            letter++;
        }
        if (!*letter && (!*at || *at == '|'))
            return true;
        at = strchr(at, '|');
        if (!at)
            return false;
    }
}

bool cli_parse_count(const char *digits, int64_t *count) {
    *count = 0;
    for (const char *at = digits; *at; at++) {
        if (!isdigit((unsigned char)*at) || *count > (INT64_MAX - (*at - '0')) / 10)
            return false;
        *count = *count * 10 + (*at - '0');
    }
    return *digits != '\0';
}

enum { LONGEST_GUESS = 48 };

/* The letters to add, drop, change or swap with a neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t cost[LONGEST_GUESS + 1][LONGEST_GUESS + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++)
        cost[i][0] = i;
    for (size_t j = 0; j <= b_length; j++)
        cost[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        for (size_t j = 1; j <= b_length; j++) {
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            size_t best = CLI_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = CLI_MIN(best, cost[i - 1][j - 1] + !same);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = CLI_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void cli_guess_offer(cli_guess *guess, const char *candidate) {
    size_t typed = strlen(guess->typo), length = strlen(candidate);
    if (typed > LONGEST_GUESS || length > LONGEST_GUESS)
        return;
    size_t distance = edit_distance(guess->typo, typed, candidate, length);
    size_t letters = typed - strspn(guess->typo, "-");
    bool near = distance <= (letters + 1) / 3 ||
                (letters >= 3 && strncmp(candidate, guess->typo, typed) == 0);
    if (!near || (guess->best.text[0] && distance >= guess->distance))
        return;
    guess->best = cli_label_printf("%s", candidate);
    guess->distance = distance;
}

cli_label cli_guess_hint(const cli_guess *guess, const char *otherwise) {
    if (!guess->best.text[0])
        return cli_label_printf("%s", otherwise);
    return cli_label_printf("; did you mean '%s'?", guess->best.text);
}
