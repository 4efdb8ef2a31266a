/* Growable strings, fixed-size labels, and "did you mean" suggestions by edit distance. */
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *rn_text_reserve(rn_text *text, size_t more) {
    if (!text->failed)
        text->failed = rn_list_reserve(&text->chars, &text->capacity, text->length + more + 1, 1);
    if (text->failed)
        return NULL;
    text->chars[text->length] = '\0';
    return text->chars + text->length;
}

void rn_text_commit(rn_text *text, size_t length) {
    text->length += length;
    text->chars[text->length] = '\0';
}

void rn_text_append(rn_text *text, const char *chars, size_t length) {
    char *end = length ? rn_text_reserve(text, length) : NULL;
    if (!end)
        return;
    memcpy(end, chars, length);
    rn_text_commit(text, length);
}

void rn_text_vprintf(rn_text *text, const char *format, va_list args) {
    rn_label first; /* most texts are short, and so are formatted only once */
    va_list measured;
    va_copy(measured, args);
    int length = vsnprintf(first.text, sizeof first.text, format, measured);
    va_end(measured);
    if (length < 0)
        text->failed = true;
    char *end = rn_text_reserve(text, (size_t)length);
    if (!end)
        return;
    if ((size_t)length < sizeof first.text)
        memcpy(end, first.text, (size_t)length);
    else
        vsnprintf(end, (size_t)length + 1, format, args);
    rn_text_commit(text, (size_t)length);
}

void rn_text_printf(rn_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    rn_text_vprintf(text, format, args);
    va_end(args);
}

const char *rn_text_chars(const rn_text *text) {
    return text->chars ? text->chars : "";
}

rn_status rn_text_status(const rn_text *text) {
    return text->failed ? rn_out_of_memory() : RN_OK;
}

void rn_text_release(rn_text *text) {
    rn_free(text->chars);
    *text = (rn_text){0};
}

rn_label rn_label_printf(const char *format, ...) {
    rn_label label;
    va_list args;
    va_start(args, format);
    vsnprintf(label.text, sizeof label.text, format, args);
    va_end(args);
    return label;
}

void rn_label_append(rn_label *label, const char *format, ...) {
    size_t length = strlen(label->text);
    va_list args;
    va_start(args, format);
    vsnprintf(label->text + length, sizeof label->text - length, format, args);
    va_end(args);
}

/* tolower depends on the locale, and this does not. */
static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool prefix_equal_ignoring_case(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (lower(a[i]) != lower(b[i]))
            return false;
    return true;
}

bool rn_equal_ignoring_case(const char *a, const char *b) {
    return strlen(a) == strlen(b) && prefix_equal_ignoring_case(a, b, strlen(a));
}

int rn_choice_index(const char *choices, const char *word) {
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && prefix_equal_ignoring_case(choices, word, length))
            return index;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

enum { LONGEST_GUESS = 128 };

/* Returns the Damerau-Levenshtein distance (optimal string alignment), ignoring case: the fewest
 * insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_GUESS + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = RN_MIN(above[j], row[j - 1]) + 1;
            row[j] = RN_MIN(row[j], above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = RN_MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void rn_guess_offer(rn_guess *guess, const char *candidate) {
    size_t typo_length = strlen(guess->typo), length = strlen(candidate);
    if (!typo_length || typo_length > LONGEST_GUESS || length > LONGEST_GUESS)
        return;
    size_t allowed = RN_MAX(typo_length, length) / 3 + (typo_length < 3);
    size_t distance = RN_MAX(typo_length, length) - RN_MIN(typo_length, length); /* at least */
    if (distance <= allowed)
        distance = edit_distance(guess->typo, typo_length, candidate, length);
    /* A substring also matches, such as "sum" for "reduce_sum", but it ranks below any typo. */
    if (distance > allowed) {
        if (typo_length < 3 || !strstr(candidate, guess->typo))
            return;
        distance += LONGEST_GUESS;
    }
    if (guess->best && distance >= guess->distance)
        return;
    guess->best = candidate;
    guess->distance = distance;
}

rn_label rn_guess_hint(const rn_guess *guess) {
    return guess->best ? rn_label_printf("; did you mean '%s'?", guess->best) : (rn_label){""};
}
