/* runnel doctor: gathers evidence, applies the rules, and prints the report. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/doctor/gather.h"
#include "cli/commands/doctor/host.h"
#include "cli/commands/doctor/report.h"
#include "cli/commands/doctor/rules.h"
#include "cli/ui/command.h"

enum { DEFAULT_TIME_LIMIT = 10, LONGEST_TIME_LIMIT = 86400 };

static cli_status read_flags(const cli_call *call, doctor_context *context) {
    static const char *const systems[] = {"linux", "macos", "windows"};
    const char *system = cli_value(call, "system"), *limit = cli_value(call, "time-limit");
    for (size_t i = 0; i < RN_COUNT(systems); i++)
        if (rn_equal_ignoring_case(system ? system : doctor_host_system(), systems[i]))
            context->system = systems[i];
    if (!context->system)
        return cli_misuse("--system is linux, macos or windows, not '%s'", system);
    char *end = "";
    context->time_limit = limit ? strtod(limit, &end) : DEFAULT_TIME_LIMIT;
    if (*end || !(context->time_limit > 0 && context->time_limit <= LONGEST_TIME_LIMIT))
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

static cli_status read_options(const cli_call *call, doctor_context *context) {
    /* A bad value in the environment would otherwise fail each search in turn. */
    CLI_TRY(cli_check(rn_library_find(call->options, "libcuda.so.1", ignore_file, NULL)));
    const char *root = cli_option(call, "sysroot"), *disable = cli_option(call, "disable");
    if (*root && !doctor_is_folder(root))
        return cli_fail("the sysroot '%s' is not a folder", root);
    context->root = *root && strcmp(root, "/") != 0 ? doctor_resolve(context, root) : "";
    context->library_path = cli_option(call, "library_path");
    context->disable = rn_equal_ignoring_case(disable, "none") ? "" : disable;
    context->can_load_cuda =
        strcmp(context->system, doctor_host_system()) == 0 && strcmp(context->system, "macos") != 0;

    doctor_fact *machine = context->machine = doctor_add(context->evidence, KIND_machine);
    doctor_set(machine, FIELD_system, context->system);
    doctor_set(machine, FIELD_root, context->root);
    doctor_set(machine, FIELD_library_path, context->library_path);
    doctor_set(machine, FIELD_search_path,
               *context->library_path                    ? "library_path"
               : strcmp(context->system, "windows") == 0 ? "PATH"
                                                         : "LD_LIBRARY_PATH");
    doctor_flag(machine, FIELD_probed, context->can_load_cuda);
    doctor_flag(machine, FIELD_tf32, cli_is_among(cli_option(call, "tf32"), "true|1|yes|on"));
    return CLI_DONE;
}

static cli_status examine(const cli_call *call, doctor_context *context) {
    CLI_TRY(read_flags(call, context));
    CLI_TRY(read_options(call, context));
    doctor_child_serve(context);
    doctor_gather_libraries(context);
    for (size_t i = 0; cli_value_at(call, "want", i); i++)
        doctor_gather_want(context, cli_value_at(call, "want", i));
    doctor_gather_installs(context);
    doctor_gather_machine(context);
    doctor_diagnose(context->evidence);
    if (cli_is_set(call, "json"))
        doctor_print_json(context->evidence);
    else
        doctor_print_report(context->evidence);
    if (cli_is_set(call, "require-gpu") && !doctor_has(context->machine, FIELD_usable))
        return cli_fail("--require-gpu: no GPU can be used");
    return CLI_DONE;
}

static cli_status doctor(const cli_call *call) {
    doctor_evidence evidence = {0};
    cli_status status =
        examine(call, &(doctor_context){.evidence = &evidence, .options = call->options});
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
