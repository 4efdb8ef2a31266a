/* Building strings, and guessing at typos. */
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static bool make_room(rn_text *text, size_t length) {
    if (!text->failed)
        text->failed = rn_list_reserve(&text->chars, &text->capacity, text->length + length + 1, 1);
    return !text->failed;
}

void rn_text_append(rn_text *text, const char *chars, size_t length) {
    if (!length || !make_room(text, length))
        return;
    memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

void rn_text_printf(rn_text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    if (length < 0)
        text->failed = true;
    if (!make_room(text, (size_t)length))
        return;
    va_start(args, format);
    vsnprintf(text->chars + text->length, (size_t)length + 1, format, args);
    va_end(args);
    text->length += (size_t)length;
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

/* tolower would follow the locale. */
static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool starts_alike(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (lower(a[i]) != lower(b[i]))
            return false;
    return true;
}

bool rn_equal_ignoring_case(const char *a, const char *b) {
    return strlen(a) == strlen(b) && starts_alike(a, b, strlen(a));
}

int rn_choice_index(const char *choices, const char *word) {
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(word) && starts_alike(choices, word, length))
            return index;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

enum { LONGEST_GUESS = 128 };

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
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
    size_t distance = edit_distance(guess->typo, typo_length, candidate, length);
    /* "sum" for "reduce_sum": a part of a name is a weaker match than any slip of the hand. */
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
