/* The doctor's report as JSON. */
#include "cli/commands/doctor/report.h"

#include <stdio.h>

#include "cli/io/json.h"

typedef enum member_type { STRING, NUMBER, BOOLEAN } member_type;

/* A member of a JSON object, and the field of a fact that gives its value. */
typedef struct member {
    const char *key;
    doctor_field field;
    member_type type;
} member;

#define SAME(name, type) \
    { #name, FIELD_##name, type }
#define RENAMED(key, field, type) \
    { #key, FIELD_##field, type }
#define MEMBERS(...) ((const member[]){__VA_ARGS__, {0}})

/* An array with an object for each fact of one kind. */
typedef struct list {
    const char *key;
    doctor_kind kind;
    const char *severities; /* which findings to include, or NULL for every fact */
    const member *members;
} list;

/* clang-format off */
static const list lists[] = {
    {"problems", KIND_finding, "error|warning", MEMBERS(
        SAME(id, STRING), SAME(severity, STRING), SAME(cause, STRING), SAME(fix, STRING))},
    {"notes", KIND_finding, "note", MEMBERS(
        SAME(id, STRING), SAME(cause, STRING), SAME(fix, STRING))},
    {"libraries", KIND_library, NULL, MEMBERS(
        RENAMED(name, library, STRING), SAME(status, STRING), SAME(path, STRING),
        SAME(version, STRING), RENAMED(needed, work, BOOLEAN), SAME(reason, STRING))},
    {"copies", KIND_copy, NULL, MEMBERS(
        RENAMED(name, library, STRING), SAME(status, STRING), SAME(path, STRING),
        SAME(version, STRING), SAME(origin, STRING), SAME(reason, STRING))},
    {"devices", KIND_device, NULL, MEMBERS(
        SAME(name, STRING), SAME(type, STRING), SAME(description, STRING), SAME(pci_bus_id, STRING),
        SAME(compute_capability, STRING), SAME(processors, NUMBER), SAME(clock_mhz, NUMBER),
        SAME(memory_bytes, NUMBER), SAME(bandwidth, NUMBER), SAME(simulated, BOOLEAN))},
    {"ops", KIND_op, NULL, MEMBERS(
        SAME(work, STRING), SAME(device, STRING), SAME(kernel, STRING), SAME(reason, STRING))},
    {"wanted", KIND_want, NULL, MEMBERS(
        RENAMED(name, file, STRING), SAME(at_fault, BOOLEAN), SAME(path, STRING),
        SAME(version, STRING), RENAMED(soname, own_name, STRING),
        RENAMED(instead, other_path, STRING))},
    {"hardware", KIND_card, NULL, MEMBERS(
        SAME(address, STRING), SAME(id, STRING), SAME(driver, STRING))},
    {"toolkits", KIND_toolkit, NULL, MEMBERS(
        SAME(folder, STRING), SAME(version, STRING), SAME(used, BOOLEAN))},
    {"environment", KIND_variable, NULL, MEMBERS(SAME(name, STRING), SAME(value, STRING))},
};

static const member *const summary_members = MEMBERS(
    RENAMED(gpu_usable, usable, BOOLEAN), SAME(verdict, STRING));

static const member *const machine_members = MEMBERS(
    SAME(system, STRING), SAME(kernel, STRING), SAME(wsl, BOOLEAN), SAME(container, BOOLEAN),
    SAME(module, STRING), SAME(module_kind, STRING), SAME(driver_cuda, STRING),
    SAME(tf32, BOOLEAN));
/* clang-format on */

static void write_members(cli_json *json, const doctor_fact *fact, const member *members) {
    for (const member *m = members; m->key; m++) {
        if (m->type == NUMBER)
            cli_json_number(json, m->key, "%lld", doctor_number(fact, m->field));
        else if (m->type == BOOLEAN)
            cli_json_bool(json, m->key, doctor_has(fact, m->field));
        else
            cli_json_string(json, m->key, "%s", doctor_get(fact, m->field));
    }
}

static void write_object(cli_json *json, const char *key, const doctor_fact *fact,
                         const member *members) {
    cli_json_open_line(json, key, '{');
    write_members(json, fact, members);
    cli_json_close(json, '}');
}

static void write_list(cli_json *json, const doctor_evidence *evidence, const list *l) {
    cli_json_open_line(json, l->key, '[');
    DOCTOR_EACH(fact, evidence->first, l->kind) {
        if (l->severities && !cli_is_among(doctor_get(fact, FIELD_severity), l->severities))
            continue;
        write_object(json, NULL, fact, l->members);
        cli_json_break(json); /* an empty list stays on one line */
    }
    cli_json_close(json, ']');
}

void doctor_print_json(const doctor_evidence *evidence) {
    const doctor_fact *machine = doctor_seek(evidence->first, KIND_machine);
    cli_json json = {.indent = 2};
    cli_json_open(&json, NULL, '{');
    cli_json_break(&json);
    write_members(&json, machine, summary_members);
    for (size_t i = 0; i < RN_COUNT(lists); i++)
        write_list(&json, evidence, &lists[i]);
    write_object(&json, "machine", machine, machine_members);
    cli_json_close_line(&json, '}');
    fputs(json.text.chars, stdout);
    rn_text_release(&json.text);
}
