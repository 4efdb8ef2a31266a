/* The evidence: a list of facts, each with a kind and with text fields, which names.h lists. A
 * field that was never set reads as "", which also means false. */
#ifndef CLI_COMMANDS_DOCTOR_EVIDENCE_H
#define CLI_COMMANDS_DOCTOR_EVIDENCE_H

#include "cli/commands/doctor/names.h"

typedef struct doctor_evidence doctor_evidence;

typedef struct doctor_fact {
    doctor_kind kind;
    const char *values[DOCTOR_FIELD_COUNT]; /* NULL where never set */
    struct doctor_fact *next;
    doctor_evidence *evidence;
} doctor_fact;

/* A zeroed one is empty. It owns every fact and string that the functions below return. */
struct doctor_evidence {
    doctor_fact *first, *last;
    rn_arena arena;
};

/* doctor_new creates a fact that is in no list, and doctor_add one that is in the evidence. */
doctor_fact *doctor_new(doctor_evidence *evidence, doctor_kind kind);
doctor_fact *doctor_add(doctor_evidence *evidence, doctor_kind kind);
void doctor_set(doctor_fact *fact, doctor_field field, const char *value);
void doctor_setf(doctor_fact *fact, doctor_field field, const char *format, ...) RN_PRINTF(3, 4);
void doctor_flag(doctor_fact *fact, doctor_field field, bool value);
/* Appends an item to a field that holds a list, such as "a, b". */
void doctor_append(doctor_fact *fact, doctor_field field, const char *item);
/* Copies the fields that `fact` does not have yet. */
void doctor_merge(doctor_fact *fact, const doctor_fact *from);

/* These accept a NULL fact, which has no fields. */
const char *doctor_get(const doctor_fact *fact, doctor_field field);
bool doctor_has(const doctor_fact *fact, doctor_field field);
bool doctor_is(const doctor_fact *fact, doctor_field field, const char *value);
long long doctor_number(const doctor_fact *fact, doctor_field field);

/* Returns the first fact of that kind from `from` on, or NULL. */
doctor_fact *doctor_seek(doctor_fact *from, doctor_kind kind);
#define DOCTOR_EACH(fact, from, kind) \
    for (doctor_fact *fact = doctor_seek(from, kind); fact; fact = doctor_seek(fact->next, kind))
/* Returns the first fact of that kind whose field has that value, or NULL. */
doctor_fact *doctor_find(const doctor_evidence *evidence, doctor_kind kind, doctor_field field,
                         const char *value);
size_t doctor_count(const doctor_evidence *evidence, doctor_kind kind);
void doctor_release(doctor_evidence *evidence);

/* ---- Strings ---- */

char *doctor_format(doctor_evidence *evidence, const char *format, ...) RN_PRINTF(2, 3);
/* Moves a text into the evidence, and leaves it empty. */
char *doctor_keep(doctor_evidence *evidence, rn_text *text);
/* Returns the next non-empty item of a list and advances past it, or returns NULL at the end. */
char *doctor_next_item(doctor_evidence *evidence, const char **list, const char *separators);
bool doctor_starts(const char *text, const char *start);
bool doctor_ends(const char *text, const char *end);

#endif
