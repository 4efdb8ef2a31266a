/* The doctor's report as text: the verdict, the findings worst first, and then all of the
 * evidence. */
#include "cli/commands/doctor/report.h"

#include <ctype.h>
#include <string.h>

#include "cli/commands/doctor/rules.h"
#include "cli/io/system.h"
#include "cli/ui/console.h"

enum { INDENT = 11, WIDEST = 110 };

/* Expands a text and masks its control characters, because a file name may hold escape codes. */
static const char *shown(const doctor_fact *fact, const char *text) {
    char *chars = doctor_format(fact->evidence, "%s", doctor_expand(fact, text));
    for (char *at = chars; *at; at++)
        if (iscntrl((unsigned char)*at) && *at != '\n')
            *at = '?';
    return chars;
}

/* Lines are broken only for a terminal, so that a search of saved output finds any phrase. A
 * command is never broken, so that it can be pasted. */
static void print_paragraph(cli_style style, const char *label, const char *text) {
    size_t width = (size_t)RN_MIN(cli_terminal_width(stdout), WIDEST), column = INDENT;
    if (doctor_starts(text, "$ "))
        width = 0;
    fputs("  ", stdout);
    cli_print_styled(stdout, style, rn_label_printf("%-*s", INDENT - 2, label).text);
    for (size_t length; *text; text += length, column += length) {
        length = 1 + strcspn(text + 1, " ");
        if (width && column > INDENT && column + length >= width) {
            printf("\n%*s", INDENT - 1, "");
            column = INDENT - 1;
        }
        printf("%.*s", (int)length, text);
    }
    putchar('\n');
}

typedef enum part { WANTED, PROBLEMS, NOTES } part;

static void print_findings(const doctor_evidence *evidence, part wanted, const char *title) {
    DOCTOR_EACH(finding, evidence->first, KIND_finding) {
        bool is_note = doctor_is(finding, FIELD_severity, "note");
        if ((doctor_has(finding, FIELD_want) ? WANTED : is_note ? NOTES : PROBLEMS) != wanted)
            continue;
        if (title)
            cli_print_heading(title, false);
        else
            putchar('\n');
        title = NULL;
        cli_style style = is_note                                       ? CLI_PLAIN
                          : doctor_is(finding, FIELD_severity, "error") ? CLI_RED
                                                                        : CLI_YELLOW;
        print_paragraph(style, shown(finding, "{severity}"), shown(finding, "{cause}"));
        const char *fix = shown(finding, "{fix}"), *label = "fix";
        for (const char *line; (line = doctor_next_item(finding->evidence, &fix, "\n")); label = "")
            print_paragraph(CLI_GREEN, label, line);
    }
}

/* ---- The evidence ---- */

/* `cells` are texts as in the rules, with '|' between them. */
static void add_row(cli_grid *grid, const doctor_fact *fact, const char *cells) {
    for (const char *at = cells;; at++) {
        size_t length = strcspn(at, "|");
        cli_grid_add(grid, "%s",
                     shown(fact, doctor_format(fact->evidence, "%.*s", (int)length, at)));
        if (!*(at += length))
            return;
    }
}

static void add_rows(cli_grid *grid, const doctor_evidence *evidence, doctor_kind kind,
                     const char *cells, const char *otherwise) {
    DOCTOR_EACH(fact, evidence->first, kind)
        add_row(grid, fact, cells);
    if (!doctor_count(evidence, kind))
        cli_grid_add_row(grid, otherwise);
}

static void print_machine(const doctor_evidence *evidence, const doctor_fact *machine) {
    static const doctor_field traits[] = {FIELD_wsl, FIELD_container, FIELD_jetson, FIELD_musl,
                                          FIELD_secure_boot};
    cli_grid grid = {.alignment = "ll"};
    cli_print_heading("Machine", false);
    rn_label system = rn_label_printf("system|{system}[ {kernel}][, under {root}]");
    for (size_t i = 0; i < RN_COUNT(traits); i++)
        if (doctor_has(machine, traits[i]))
            rn_label_append(&system, ", %s", doctor_field_name(traits[i]));
    add_row(&grid, machine, system.text);
    bool is_linux = doctor_is(machine, FIELD_system, "linux");
    if (is_linux || (doctor_has(machine, FIELD_probed) && !doctor_has(machine, FIELD_root)))
        add_rows(&grid, evidence, KIND_card,
                 "PCI bus|NVIDIA GPU {id}[ at {address}][, bound to {driver}]",
                 "PCI bus|no NVIDIA GPU");
    if (is_linux) {
        add_row(&grid, machine,
                doctor_has(machine, FIELD_module) ? "kernel module|nvidia {module}[, {module_kind}]"
                                                  : "kernel module|not loaded");
        add_row(&grid, machine,
                doctor_has(machine, FIELD_wsl)
                    ? "device files|/dev/dxg {dxg}"
                    : "device files|/dev/nvidiactl {control}, /dev/nvidia-uvm {uvm}");
    }
    if (doctor_has(machine, FIELD_driver_cuda))
        add_row(&grid, machine,
                "driver|supports CUDA up to {driver_cuda}, which is all that nvidia-smi's \"CUDA "
                "Version\" means");
    else
        add_row(&grid, machine,
                doctor_has(machine, FIELD_driver) ? "driver|{driver}" : "driver|none");
    add_rows(&grid, evidence, KIND_toolkit, "toolkit|CUDA {version} in {folder}[, {used}]",
             "toolkit|none");
    cli_grid_flush(&grid);
}

static void print_libraries(const doctor_evidence *evidence, bool needed, const char *title) {
    cli_grid grid = {.alignment = "llll"};
    cli_print_heading(title, false);
    DOCTOR_EACH(library, evidence->first, KIND_library) {
        if (doctor_has(library, FIELD_work) != needed)
            continue;
        add_row(&grid, library, "{library}|{status}|{version}|{path}[, with {kernels} kernels]");
        DOCTOR_EACH(copy, evidence->first, KIND_copy)
            if (doctor_is(copy, FIELD_library, doctor_get(library, FIELD_library)) &&
                !doctor_is(copy, FIELD_path, doctor_get(library, FIELD_path)))
                add_row(&grid, copy, "|{status}|{version}|{path}");
    }
    cli_grid_flush(&grid);
}

static void print_table(const doctor_evidence *evidence, const char *title, doctor_kind kind,
                        const char *alignment, const char *cells) {
    if (!doctor_count(evidence, kind))
        return;
    cli_grid grid = {.alignment = alignment};
    cli_print_heading(title, false);
    add_rows(&grid, evidence, kind, cells, "");
    cli_grid_flush(&grid);
}

void doctor_print_report(const doctor_evidence *evidence) {
    const doctor_fact *machine = doctor_seek(evidence->first, KIND_machine);
    cli_print_styled(stdout, doctor_has(machine, FIELD_usable) ? CLI_BOLD : CLI_RED,
                     shown(machine, "{verdict}"));
    putchar('\n');
    print_findings(evidence, WANTED, "Wanted");
    print_findings(evidence, PROBLEMS, "Problems, worst first");
    print_findings(evidence, NOTES, "Notes");
    print_machine(evidence, machine);
    print_libraries(evidence, true, "Libraries");
    print_libraries(evidence, false, "Libraries not needed by runnel");
    print_table(evidence, "Devices", KIND_device, "lll",
                "{name}|{description}|[compute capability {compute_capability}, ]{memory}[, PCI "
                "{pci_bus_id}]");
    print_table(evidence,
                doctor_has(machine, FIELD_tf32) ? "Where ops run (TF32 is on)"
                                                : "Where ops run (TF32 is off)",
                KIND_op, "lll", "{work}|{device}|{kernel}");
    print_table(evidence, "Environment", KIND_variable, "l", "{name}={value}");
}
