/* The evidence: a list of facts with text fields, allocated in an arena. */
#include "cli/commands/doctor/evidence.h"

#include <stdlib.h>
#include <string.h>

void doctor_release(doctor_evidence *evidence) {
    rn_arena_release(&evidence->arena);
    *evidence = (doctor_evidence){0};
}

/* ---- Strings ---- */

char *doctor_keep(doctor_evidence *evidence, rn_text *text) {
    char *chars = cli_require(RN_NEW(&evidence->arena, char, text->length + 1));
    memcpy(chars, rn_text_chars(text), text->length);
    rn_text_release(text);
    return chars;
}

char *doctor_format(doctor_evidence *evidence, const char *format, ...) {
    rn_text text = {0};
    va_list args;
    va_start(args, format);
    cli_text_vprintf(&text, format, args);
    va_end(args);
    return doctor_keep(evidence, &text);
}

char *doctor_next_item(doctor_evidence *evidence, const char **list, const char *separators) {
    const char *start = *list + strspn(*list, separators);
    size_t length = strcspn(start, separators);
    *list = start + length;
    return length ? doctor_format(evidence, "%.*s", (int)length, start) : NULL;
}

bool doctor_starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool doctor_ends(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

/* ---- Facts ---- */

doctor_fact *doctor_new(doctor_evidence *evidence, doctor_kind kind) {
    doctor_fact *fact = cli_require(RN_NEW(&evidence->arena, doctor_fact, 1));
    *fact = (doctor_fact){.kind = kind, .evidence = evidence};
    return fact;
}

doctor_fact *doctor_add(doctor_evidence *evidence, doctor_kind kind) {
    doctor_fact *fact = doctor_new(evidence, kind);
    *(evidence->last ? &evidence->last->next : &evidence->first) = fact;
    evidence->last = fact;
    return fact;
}

void doctor_set(doctor_fact *fact, doctor_field field, const char *value) {
    fact->values[field] = doctor_format(fact->evidence, "%s", value);
}

void doctor_setf(doctor_fact *fact, doctor_field field, const char *format, ...) {
    rn_text text = {0};
    va_list args;
    va_start(args, format);
    cli_text_vprintf(&text, format, args);
    va_end(args);
    doctor_set(fact, field, text.chars);
    rn_text_release(&text);
}

void doctor_flag(doctor_fact *fact, doctor_field field, bool value) {
    doctor_set(fact, field, value ? "yes" : "");
}

void doctor_append(doctor_fact *fact, doctor_field field, const char *item) {
    doctor_setf(fact, field, "%s%s%s", doctor_get(fact, field), doctor_has(fact, field) ? ", " : "",
                item);
}

void doctor_merge(doctor_fact *fact, const doctor_fact *from) {
    for (doctor_field field = 0; field < DOCTOR_FIELD_COUNT; field++)
        if (!doctor_has(fact, field) && doctor_has(from, field))
            doctor_set(fact, field, doctor_get(from, field));
}

const char *doctor_get(const doctor_fact *fact, doctor_field field) {
    return fact && fact->values[field] ? fact->values[field] : "";
}

bool doctor_has(const doctor_fact *fact, doctor_field field) {
    return *doctor_get(fact, field) != '\0';
}

bool doctor_is(const doctor_fact *fact, doctor_field field, const char *value) {
    return strcmp(doctor_get(fact, field), value) == 0;
}

long long doctor_number(const doctor_fact *fact, doctor_field field) {
    return strtoll(doctor_get(fact, field), NULL, 10);
}

doctor_fact *doctor_seek(doctor_fact *from, doctor_kind kind) {
    while (from && from->kind != kind)
        from = from->next;
    return from;
}

doctor_fact *doctor_find(const doctor_evidence *evidence, doctor_kind kind, doctor_field field,
                         const char *value) {
    DOCTOR_EACH(fact, evidence->first, kind)
        if (doctor_is(fact, field, value))
            return fact;
    return NULL;
}

size_t doctor_count(const doctor_evidence *evidence, doctor_kind kind) {
    size_t count = 0;
    DOCTOR_EACH(fact, evidence->first, kind)
        count++;
    return count;
}
