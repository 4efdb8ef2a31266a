/* runnel doctor: gathers evidence, applies the rules, and prints the report. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/doctor/gather.h"
#include "cli/commands/doctor/host.h"
#include "cli/commands/doctor/report.h"
#include "cli/commands/doctor/rules.h"
#include "cli/ui/command.h"

enum { DEFAULT_TIME_LIMIT = 10, LONGEST_TIME_LIMIT = 86400 };

static cli_status read_flags(const cli_call *call, doctor_visit *visit) {
    static const char *const systems[] = {"linux", "macos", "windows"};
    const char *system = cli_value(call, "system"), *limit = cli_value(call, "time-limit");
    for (size_t i = 0; i < RN_COUNT(systems); i++)
        if (rn_equal_ignoring_case(system ? system : doctor_host_system(), systems[i]))
            visit->system = systems[i];
    if (!visit->system)
        return cli_misuse("--system is linux, macos or windows, not '%s'", system);
    char *end = "";
    visit->time_limit = limit ? strtod(limit, &end) : DEFAULT_TIME_LIMIT;
    if (*end || !(visit->time_limit > 0 && visit->time_limit <= LONGEST_TIME_LIMIT))
        return cli_misuse("--time-limit takes a number of seconds, not '%s'", limit);
    for (size_t i = 0; cli_value_at(call, "want", i); i++) {
        const char *file = cli_value_at(call, "want", i);
        if (!*file || strchr("/\\", file[strlen(file) - 1]) || strchr(file, '*'))
            return cli_misuse("--want takes a file's name, such as libcudnn.so.8, not '%s'", file);
    }
    return CLI_DONE;
}

static void ignore_file(void *context, const rn_file_info *file) {
    (void)context;
    (void)file;
}

static cli_status read_options(const cli_call *call, doctor_visit *visit) {
    /* A bad value in the environment would otherwise fail each search in turn. */
    CLI_TRY(cli_check(rn_library_find(call->options, "libcuda.so.1", ignore_file, NULL)));
    const char *root = cli_option(call, "sysroot"), *disable = cli_option(call, "disable");
    if (*root && !doctor_is_folder(root))
        return cli_fail("the sysroot '%s' is not a folder", root);
    visit->root = *root && strcmp(root, "/") != 0 ? doctor_resolve(visit, root) : "";
    visit->library_path = cli_option(call, "library_path");
    visit->disable = rn_equal_ignoring_case(disable, "none") ? "" : disable;
    visit->can_load_cuda =
        strcmp(visit->system, doctor_host_system()) == 0 && strcmp(visit->system, "macos") != 0;

    doctor_fact *machine = visit->machine = doctor_add(visit->evidence, KIND_machine);
    doctor_set(machine, FIELD_system, visit->system);
    doctor_set(machine, FIELD_root, visit->root);
    doctor_set(machine, FIELD_library_path, visit->library_path);
    doctor_set(machine, FIELD_search_path,
               *visit->library_path                    ? "library_path"
               : strcmp(visit->system, "windows") == 0 ? "PATH"
                                                       : "LD_LIBRARY_PATH");
    doctor_flag(machine, FIELD_probed, visit->can_load_cuda);
    doctor_flag(machine, FIELD_tf32, cli_is_among(cli_option(call, "tf32"), "true|1|yes|on"));
    return CLI_DONE;
}

static cli_status examine(const cli_call *call, doctor_visit *visit) {
    CLI_TRY(read_flags(call, visit));
    CLI_TRY(read_options(call, visit));
    doctor_child_serve(visit);
    doctor_gather_libraries(visit);
    for (size_t i = 0; cli_value_at(call, "want", i); i++)
        doctor_gather_want(visit, cli_value_at(call, "want", i));
    doctor_gather_installs(visit);
    doctor_gather_machine(visit);
    doctor_diagnose(visit->evidence);
    if (cli_is_set(call, "json"))
        doctor_print_json(visit->evidence);
    else
        doctor_print_report(visit->evidence);
    if (cli_is_set(call, "require-gpu") && !doctor_has(visit->machine, FIELD_usable))
        return cli_fail("--require-gpu: no GPU can be used");
    return CLI_DONE;
}

static cli_status doctor(const cli_call *call) {
    doctor_evidence evidence = {0};
    cli_status status =
        examine(call, &(doctor_visit){.evidence = &evidence, .options = call->options});
    doctor_release(&evidence);
    return status;
}

static const cli_flag flags[] = {
    {"json", NULL, "Print JSON"},
    {"require-gpu", NULL, "Exit with 1 unless a GPU can be used"},
    {"want", "FILE",
     "Explain why a library that any program asks for does not load; may be repeated"},
    {"time-limit", "SECONDS", "How long a library may take to answer (default: 10)"},
    {"system", "linux|macos|windows", "Diagnose the files as that system's (default: this one's)"},
    {0},
};

const cli_command cli_doctor = {
    .name = "doctor",
    .summary = "Say why the GPU is not used, and how to fix it",
    .details =
        "Libraries are loaded only in child processes, and nothing is changed. With --sysroot,\n"
        "/proc, /sys, /dev and the install folders are read under that folder.",
    .flags = flags,
    .takes_options = true,
    .run = doctor,
};
