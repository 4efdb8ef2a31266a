/* The rules: tables of evidence, cause and fix, and how they are applied.
 *
 * A name is a field of the current fact. With "kind." before it, it is a field of the first fact of
 * that kind. Both must be listed in names.h.
 *
 * A rule's evidence is a list of conditions, separated by ", ", all of which must hold:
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
    DOCTOR_QUIET /* another rule reports it */
} doctor_severity;

typedef struct doctor_rule {
    const char *id;
    doctor_severity severity;
    const char *evidence, *cause, *fix;
} doctor_rule;

#define DOCTOR_KIND_BIT(kind) (1U << (kind))

/* For each fact of these kinds, the first rule that fits gives a finding. */
typedef struct doctor_rule_set {
    unsigned kinds;           /* a set of DOCTOR_KIND_BIT */
    const char *evidence;     /* conditions that apply to all of its rules */
    const doctor_rule *rules; /* ends with a zeroed row */
} doctor_rule_set;

/* The rule sets, in the order of the report and ending with a zeroed row. Once a set has explained
 * a fact, later sets skip that fact, unless it is the machine. */
extern const doctor_rule_set doctor_rule_sets[];
/* These rules are about the machine, and the last always matches. */
extern const doctor_rule doctor_verdicts[];

/* Adds a fact of the kind `finding` for each problem or note, worst first. It has `id`, `severity`
 * (error, warning or note), `cause`, `fix`, and the `want` that it answers. This also sets the
 * machine's `verdict`. */
void doctor_diagnose(doctor_evidence *evidence);
/* Expands a text in the notation above. */
const char *doctor_expand(const doctor_fact *fact, const char *text);
/* Evaluates conditions in the notation above. */
bool doctor_all_hold(const doctor_fact *fact, const char *conditions);

#endif
