/* Building strings, reading numbers whatever the locale, and guessing at typos. */
#ifndef RN_BASE_TEXT_H
#define RN_BASE_TEXT_H

#include "base/status.h"

/* A growing string, empty when zeroed. After a failed allocation it ignores what is added. */
typedef struct rn_text {
    char *chars;
    size_t length, capacity;
    bool failed;
} rn_text;

void rn_text_append(rn_text *text, const char *chars, size_t length);
void rn_text_printf(rn_text *text, const char *format, ...) RN_PRINTF(2, 3);
/* Never NULL. */
const char *rn_text_chars(const rn_text *text);
rn_status rn_text_status(const rn_text *text);
void rn_text_release(rn_text *text);

/* A short string returned by value, for use inside a call: rn_bytes_label(n).text. */
typedef struct rn_label {
    char text[200];
} rn_label;

rn_label rn_label_printf(const char *format, ...) RN_PRINTF(1, 2);
/* Adds to the end, cutting what does not fit. */
void rn_label_append(rn_label *label, const char *format, ...) RN_PRINTF(2, 3);
/* "12.5 MiB" */
rn_label rn_bytes_label(uint64_t bytes);
/* "1.25 ms" */
rn_label rn_seconds_label(double seconds);
/* The shortest decimal that reads back as `number`, with a point whatever the locale. */
rn_label rn_number_label(double number);

/* Reads all of `chars` as a decimal such as "-1.5e3", correctly rounded. */
bool rn_parse_number(const char *chars, size_t length, double *out);
/* Reads all of `chars` as digits. False on overflow. */
bool rn_parse_unsigned(const char *chars, size_t length, uint64_t *out);
bool rn_equal_ignoring_case(const char *a, const char *b);
/* Where `word` stands in `choices`, such as "SAME|VALID", ignoring case; or -1. */
int rn_choice_index(const char *choices, const char *word);

/* Start it as {.typo = name}, offer it every known name, then ask for the hint. */
typedef struct rn_guess {
    const char *typo, *best;
    size_t distance;
} rn_guess;

void rn_guess_offer(rn_guess *guess, const char *candidate);
/* "; did you mean 'x'?", or "" if nothing was near. */
rn_label rn_guess_hint(const rn_guess *guess);

#endif
