/* What all of the command line shares: exit statuses, error messages, memory and strings. */
#ifndef CLI_COMMON_H
#define CLI_COMMON_H

#include <stdarg.h>
#include <stdbool.h>

#include "runnel.h"

#if defined(__MINGW32__) && !defined(__clang__) /* where "printf" means Microsoft's old one */
#define CLI_PRINTF(format_at, first_at) __attribute__((format(gnu_printf, format_at, first_at)))
#elif defined(__GNUC__)
#define CLI_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#else
#define CLI_PRINTF(format_at, first_at)
#endif

#define CLI_COUNT(array) (sizeof(array) / sizeof(array)[0])
#define CLI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CLI_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The exit status. Whoever first returns a failure has already printed why. */
typedef enum cli_status { CLI_DONE = 0, CLI_FAILED = 1, CLI_MISUSED = 2 } cli_status;

#define CLI_TRY(expression)                      \
    do {                                         \
        cli_status tried_status_ = (expression); \
        if (tried_status_)                       \
            return tried_status_;                \
    } while (0)

/* One line on stderr, like those of the library's log: "runnel error: ...". */
void cli_say(rn_log_level level, const char *format, ...) CLI_PRINTF(2, 3);

/* These are macros so that the static analyser sees which status comes out. */
#define cli_fail(...) (cli_say(RN_LOG_ERROR, __VA_ARGS__), CLI_FAILED)
#define cli_misuse(...) (cli_say(RN_LOG_ERROR, __VA_ARGS__), CLI_MISUSED)
/* Turns a library call's failure into ours, with its message. */
#define cli_check(call) ((call) == RN_OK ? CLI_DONE : cli_fail("%s", rn_error_message()))
#define cli_check_in(place, call) \
    ((call) == RN_OK ? CLI_DONE : cli_fail("%s: %s", place, rn_error_message()))

/* Out of memory, these say so and exit. Release with free. */
void *cli_alloc(size_t count, size_t item_size); /* zeroed */
void *cli_resize(void *memory, size_t count, size_t item_size);
char *cli_copy(const char *chars, size_t length);

/* Growing bytes with a NUL after them, empty when zeroed. Release with free(text.chars). */
typedef struct cli_text {
    char *chars;
    size_t length, capacity;
} cli_text;

/* Makes room for `more` bytes and the NUL, and gives the place where they go. */
char *cli_text_reserve(cli_text *text, size_t more);
/* Counts in bytes that were written there. */
void cli_text_commit(cli_text *text, size_t length);
void cli_text_append(cli_text *text, const void *bytes, size_t length);
void cli_text_printf(cli_text *text, const char *format, ...) CLI_PRINTF(2, 3);
void cli_text_vprintf(cli_text *text, const char *format, va_list args) CLI_PRINTF(2, 0);

/* A short string returned by value, for use inside a call: cli_bytes_label(n).text. */
typedef struct cli_label {
    char text[256];
} cli_label;

cli_label cli_label_printf(const char *format, ...) CLI_PRINTF(1, 2);
/* Adds to the end, cutting what does not fit. */
void cli_label_append(cli_label *label, const char *format, ...) CLI_PRINTF(2, 3);
/* "12.5 MiB" */
cli_label cli_bytes_label(uint64_t bytes);
/* "1.25 ms" */
cli_label cli_seconds_label(double seconds);
/* "s", or "" for 1. */
const char *cli_plural(uint64_t count);

bool cli_equal_ignoring_case(const char *a, const char *b);
/* Whether `word`, in any case, is one of `choices`, such as "true|yes". */
bool cli_is_among(const char *word, const char *choices);
/* Reads all of `digits`. False on overflow. */
bool cli_parse_count(const char *digits, int64_t *count);

/* Start it as {.typo = word}, offer it every known word, then ask for the hint. */
typedef struct cli_guess {
    const char *typo;
    cli_label best;
    size_t distance;
} cli_guess;

void cli_guess_offer(cli_guess *guess, const char *candidate);
/* "; did you mean 'x'?", or `otherwise` if nothing was near. */
cli_label cli_guess_hint(const cli_guess *guess, const char *otherwise);

#endif
