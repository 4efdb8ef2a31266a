/* Growable strings, locale-independent numbers as text, and "did you mean" suggestions. */
#ifndef RN_BASE_TEXT_H
#define RN_BASE_TEXT_H

#include <stdarg.h>

#include "base/status.h"

/* A growable string. A zeroed one is empty. After a failed allocation it ignores further additions,
 * so the caller checks rn_text_status once, at the end. */
typedef struct rn_text {
    char *chars;
    size_t length, capacity;
    bool failed;
} rn_text;

void rn_text_append(rn_text *text, const char *chars, size_t length);
void rn_text_printf(rn_text *text, const char *format, ...) RN_PRINTF(2, 3);
void rn_text_vprintf(rn_text *text, const char *format, va_list args) RN_PRINTF(2, 0);
/* Makes room for `more` bytes and a NUL, and returns where they go, or NULL if it has failed. */
char *rn_text_reserve(rn_text *text, size_t more);
/* Adds to the text the `length` bytes that the caller has written in the reserved room. */
void rn_text_commit(rn_text *text, size_t length);
/* Returns "" rather than NULL for an empty text. */
const char *rn_text_chars(const rn_text *text);
rn_status rn_text_status(const rn_text *text);
void rn_text_release(rn_text *text);

/* A label is a short string that is returned by value, so that it can be used as an argument
 * without being freed: rn_bytes_label(n).text. */
typedef struct rn_label {
    char text[200];
} rn_label;

rn_label rn_label_printf(const char *format, ...) RN_PRINTF(1, 2);
/* Appends to a label, and truncates what does not fit. */
void rn_label_append(rn_label *label, const char *format, ...) RN_PRINTF(2, 3);
/* Formats a size, such as "512 bytes" or "12.5 MiB". */
rn_label rn_bytes_label(uint64_t bytes);
/* Formats a duration with up to three digits, such as "1.25 ms". */
rn_label rn_seconds_label(double seconds);
/* Formats the shortest decimal that reads back as `number`. The point is "." in every locale. */
rn_label rn_number_label(double number);

/* Rounds to the nearest value of a float dtype, as if the dtype never overflowed. */
double rn_round_to_dtype(double number, rn_dtype dtype);

typedef struct rn_decimal {
    int digits;    /* the significant digits in `text`, which may end with zeros */
    char text[32]; /* as "%e" prints it in the current locale, so that strtod can read it */
} rn_decimal;

/* Finds the shortest decimal that reads back as `number`, a finite value of a float dtype. */
rn_decimal rn_shortest_decimal(double number, rn_dtype dtype);

/* Parses all of `chars` as a decimal such as "-1.5e3", with correct rounding. */
bool rn_parse_number(const char *chars, size_t length, double *out);
/* Parses all of `chars` as digits. Returns false on overflow too. */
bool rn_parse_unsigned(const char *chars, size_t length, uint64_t *out);
bool rn_equal_ignoring_case(const char *a, const char *b);
/* Returns the index of `word` in `choices`, such as "SAME|VALID", ignoring case; or -1. */
int rn_choice_index(const char *choices, const char *word);

/* Finds the known name that is nearest to a misspelt one. Initialise it as {.typo = name}, offer it
 * every known name, then ask for the hint. The names are not copied. */
typedef struct rn_guess {
    const char *typo, *best;
    size_t distance;
} rn_guess;

void rn_guess_offer(rn_guess *guess, const char *candidate);
/* Returns "; did you mean 'x'?", or "" if no name was near enough. */
rn_label rn_guess_hint(const rn_guess *guess);

#endif
