/* The rules: tables of evidence, cause and fix, and how they are applied.
 *
 * A name is a field of the fact in hand, or with "kind." before it, of the first fact of that kind.
 *
 * Evidence is conditions with ", " between them, all of which must hold:
 *   name        is not empty          name~text   contains that
 *   name=a|b    is one of those       !condition  the opposite
 *
 * In a cause, a fix or the right side of an '=':
 *   {name}      its value             {'name}     the same, quoted for a shell
 *   [text]      left out if a value in it is empty
 *   DOCTOR_EITHER(a, b)   a, or for Windows b
 *
 * A fix has a line for each step, and a command's starts with "$ ". */
#ifndef CLI_COMMANDS_DOCTOR_RULES_H
#define CLI_COMMANDS_DOCTOR_RULES_H

#include "cli/commands/doctor/evidence.h"

#define DOCTOR_IF_POSIX "\1"
#define DOCTOR_IF_WINDOWS "\2"
#define DOCTOR_END_IF "\3"
#define DOCTOR_EITHER(posix, windows) DOCTOR_IF_POSIX posix DOCTOR_IF_WINDOWS windows DOCTOR_END_IF

/* Worst first. An error is only a warning for a fact that is `minor`. */
typedef enum doctor_severity {
    DOCTOR_NO_GPU,
    DOCTOR_ERROR,
    DOCTOR_WARNING,
    DOCTOR_NOTE, /* not a problem */
    DOCTOR_QUIET /* another rule has said it */
} doctor_severity;

typedef struct doctor_rule {
    const char *id;
    doctor_severity severity;
    const char *evidence, *cause, *fix;
} doctor_rule;

#define DOCTOR_KIND_BIT(kind) (1U << (kind))

/* For each fact of these kinds, the first rule that fits gives a finding. */
typedef struct doctor_chapter {
    unsigned kinds;           /* a set of DOCTOR_KIND_BIT */
    const char *evidence;     /* that all its rules share */
    const doctor_rule *rules; /* ends with a zeroed row */
} doctor_chapter;

/* In the order of the report. Once a chapter has explained a fact, later ones pass it over, unless
 * it is the machine. It ends with a zeroed row. */
extern const doctor_chapter doctor_chapters[];
/* About the machine; the last always fits. */
extern const doctor_rule doctor_verdicts[];

/* Adds a fact of the kind "finding" for each, worst first, with `id`, `severity` (error, warning or
 * note), `cause`, `fix`, and the `want` that it answers. Sets the machine's `verdict`. */
void doctor_diagnose(doctor_evidence *evidence);
/* Fills in a text as above. */
const char *doctor_expand(const doctor_fact *fact, const char *text);
/* Evaluates conditions in the notation above. */
bool doctor_all_hold(const doctor_fact *fact, const char *conditions);

#endif
