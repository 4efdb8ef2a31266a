/* Applies the rules to the evidence. */
#include <ctype.h>
#include <string.h>

#include "cli/commands/doctor/rules.h"

/* Returns the value of "field" or "kind.field". */
static const char *look_up(const doctor_fact *fact, const char *name, size_t length) {
    const char *end = name + length, *point = memchr(name, '.', length);
    if (point) {
        fact = doctor_seek(fact->evidence->first, doctor_kind_named(name, (size_t)(point - name)));
        name = point + 1;
    }
    return doctor_get(fact, doctor_field_named(name, (size_t)(end - name)));
}

/* ---- Texts ---- */

static void add_quoted(rn_text *text, const char *value, bool for_windows) {
    if (for_windows) {
        cli_text_printf(text, "\"%s\"", value);
        return;
    }
    const char *at = value;
    while (isalnum((unsigned char)*at) || (*at && strchr("/._+-", *at)))
        at++;
    bool is_plain = !*at;
    if (!is_plain)
        cli_text_append(text, "'", 1);
    for (at = value; *at; at++)
        if (*at == '\'')
            cli_text_printf(text, "'\\''");
        else
            cli_text_append(text, at, 1);
    if (!is_plain)
        cli_text_append(text, "'", 1);
}

const char *doctor_expand(const doctor_fact *fact, const char *text) {
    rn_text out = {0};
    size_t optional_from = 0;
    bool has_gap = false;
    bool for_windows =
        doctor_is(doctor_seek(fact->evidence->first, KIND_machine), FIELD_system, "windows");
    cli_text_reserve(&out, 0);
    for (const char *at = text; *at; at++) {
        if (strchr(DOCTOR_EITHER("", ""), *at)) {
            if (*at == *(for_windows ? DOCTOR_IF_POSIX : DOCTOR_IF_WINDOWS))
                at = strpbrk(at + 1, DOCTOR_EITHER("", ""));
        } else if (*at == '{') {
            bool quoted = at[1] == '\'';
            const char *name = at + 1 + quoted;
            at = strchr(name, '}');
            const char *value = look_up(fact, name, (size_t)(at - name));
            has_gap |= !*value;
            if (quoted)
                add_quoted(&out, value, for_windows);
            else
                cli_text_printf(&out, "%s", value);
        } else if (*at == '[') {
            optional_from = out.length;
            has_gap = false;
        } else if (*at != ']') {
            cli_text_append(&out, at, 1);
        } else if (has_gap) {
            out.length = optional_from;
        }
    }
    return doctor_keep(fact->evidence, &out);
}

/* ---- Conditions ---- */

static bool is_one_of(const doctor_fact *fact, const char *value, const char *choices) {
    bool found = false;
    for (const char *choice; (choice = doctor_next_item(fact->evidence, &choices, "|"));)
        found |= strcmp(value, doctor_expand(fact, choice)) == 0;
    return found;
}

static bool holds(const doctor_fact *fact, const char *condition) {
    if (*condition == '!')
        return !holds(fact, condition + 1);
    const char *sign = condition + strcspn(condition, "=~");
    const char *value = look_up(fact, condition, (size_t)(sign - condition));
    switch (*sign) {
    case '=':
        return is_one_of(fact, value, sign + 1);
    case '~':
        return strstr(value, sign + 1) != NULL;
    default:
        return *value != '\0';
    }
}

/* It does not stop at the first that fails, so that every name is looked up and so checked. */
bool doctor_all_hold(const doctor_fact *fact, const char *conditions) {
    bool all = true;
    for (const char *condition; (condition = doctor_next_item(fact->evidence, &conditions, ","));)
        all &= holds(fact, condition + strspn(condition, " "));
    return all;
}

static const doctor_rule *first_match(const doctor_rule *rules, const doctor_fact *fact) {
    while (rules->id && !doctor_all_hold(fact, rules->evidence))
        rules++;
    return rules->id ? rules : NULL;
}

/* ---- Findings ---- */

/* Expands a text, drops its empty lines, and capitalises a library's title at its start. */
static const char *sentence(const doctor_fact *fact, const char *text) {
    const char *lines = doctor_expand(fact, text);
    rn_text joined = {0};
    for (const char *line; (line = doctor_next_item(fact->evidence, &lines, "\n"));)
        cli_text_printf(&joined, "%s%s", joined.length ? "\n" : "", line);
    char *chars = doctor_keep(fact->evidence, &joined);
    if (doctor_starts(chars, "the "))
        *chars = 'T';
    return chars;
}

static void add_match(const doctor_rule *rule, const doctor_fact *fact) {
    static const char *const names[] = {"error", "error", "warning", "note", ""};
    const char *cause = sentence(fact, rule->cause);
    bool is_wanted = fact->kind == KIND_want;
    if (!is_wanted && doctor_find(fact->evidence, KIND_match, FIELD_cause, cause))
        return;
    doctor_severity severity = rule->severity == DOCTOR_ERROR && doctor_has(fact, FIELD_minor)
                                   ? DOCTOR_WARNING
                                   : rule->severity;
    doctor_fact *match = doctor_add(fact->evidence, KIND_match);
    doctor_set(match, FIELD_id, rule->id);
    doctor_setf(match, FIELD_rank, "%d", (int)severity);
    doctor_set(match, FIELD_severity, names[severity]);
    doctor_set(match, FIELD_cause, cause);
    doctor_set(match, FIELD_fix, sentence(fact, rule->fix));
    if (is_wanted)
        doctor_set(match, FIELD_want, doctor_get(fact, FIELD_file));
}

static void apply(const doctor_rule_set *set, doctor_fact *fact) {
    if (!(set->kinds & DOCTOR_KIND_BIT(fact->kind)) || doctor_has(fact, FIELD_explained) ||
        !doctor_all_hold(fact, set->evidence))
        return;
    const doctor_rule *rule = first_match(set->rules, fact);
    if (!rule)
        return;
    if (rule->severity != DOCTOR_QUIET)
        add_match(rule, fact);
    if (fact->kind != KIND_machine)
        doctor_set(fact, FIELD_explained, rule->id);
    doctor_flag(fact, FIELD_at_fault, rule->severity < DOCTOR_NOTE);
}

void doctor_diagnose(doctor_evidence *evidence) {
    /* The files that --want asks about go first, so that a later fact about the same file adds no
     * repeat. */
    for (int wanted = 1; wanted >= 0; wanted--)
        for (const doctor_rule_set *set = doctor_rule_sets; set->kinds; set++)
            for (doctor_fact *fact = evidence->first; fact; fact = fact->next)
                if ((fact->kind == KIND_want) == wanted)
                    apply(set, fact);
    for (int rank = DOCTOR_NO_GPU; rank < DOCTOR_QUIET; rank++)
        DOCTOR_EACH(match, evidence->first, KIND_match)
            if (doctor_number(match, FIELD_rank) == rank)
                doctor_merge(doctor_add(evidence, KIND_finding), match);
    doctor_fact *machine = doctor_seek(evidence->first, KIND_machine);
    doctor_set(machine, FIELD_verdict,
               sentence(machine, first_match(doctor_verdicts, machine)->cause));
}
