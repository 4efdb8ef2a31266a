/* The report for programs. */
#include <string.h>

#include "cli/commands/doctor/report.h"
#include "cli/ui/console.h"

/* Members have spaces between them. "key=field" renames; a '#' first makes it a number, and a '?' a
 * boolean. */
static void print_members(const doctor_fact *fact, const char *members) {
    const char *before = "";
    for (const char *member; (member = doctor_next_item(fact->evidence, &members, " "));
         before = ", ") {
        const char *key = member + strspn(member, "#?"), *equals = strchr(key, '=');
        const char *field = equals ? equals + 1 : key;
        printf("%s\"%.*s\": ", before, (int)strcspn(key, "="), key);
        if (*member == '#')
            printf("%lld", doctor_number(fact, field));
        else if (*member == '?')
            fputs(doctor_has(fact, field) ? "true" : "false", stdout);
        else
            cli_print_json_string(doctor_get(fact, field));
    }
}

typedef struct list {
    const char *key, *kind, *members;
    const char *severities; /* of the findings to take */
} list;

static void print_list(const doctor_evidence *evidence, const list *l) {
    size_t count = 0;
    printf(",\n  \"%s\": [", l->key);
    DOCTOR_EACH (fact, evidence->first, l->kind) {
        if (l->severities && !cli_is_among(doctor_get(fact, "severity"), l->severities))
            continue;
        printf("%s\n    {", count++ ? "," : "");
        print_members(fact, l->members);
        putchar('}');
    }
    fputs(count ? "\n  ]" : "]", stdout);
}

void doctor_print_json(const doctor_evidence *evidence) {
    static const list lists[] = {
        {"problems", "finding", "id severity cause fix", "error|warning"},
        {"notes", "finding", "id cause fix", "note"},
        {"libraries", "library", "name=library status path version ?needed=work reason", NULL},
        {"copies", "copy", "name=library status path version origin reason", NULL},
        {"devices", "device",
         "name type description pci_bus_id compute_capability #processors #clock_mhz #memory_bytes "
         "#bandwidth ?simulated",
         NULL},
        {"ops", "op", "work device kernel reason", NULL},
        {"wanted", "want", "name=file ?at_fault path version soname=own_name instead=other_path",
         NULL},
        {"hardware", "card", "address id driver", NULL},
        {"toolkits", "toolkit", "folder version ?used", NULL},
        {"environment", "variable", "name value", NULL},
    };
    const doctor_fact *machine = doctor_seek(evidence->first, "machine");
    fputs("{\n  ", stdout);
    print_members(machine, "?gpu_usable=usable verdict");
    for (size_t i = 0; i < CLI_COUNT(lists); i++)
        print_list(evidence, &lists[i]);
    fputs(",\n  \"machine\": {", stdout);
    print_members(machine, "system kernel ?wsl ?container module module_kind driver_cuda ?tf32");
    puts("}\n}");
}
