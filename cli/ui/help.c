/* Generates the help from the definitions of the commands and the library's options. */
#include "cli/ui/command.h"
#include "cli/ui/console.h"

rn_label cli_usage_label(const cli_command *command) {
    return rn_label_printf("%s%s%s", command->name, command->operands ? " " : "",
                           command->operands ? command->operands : "");
}

const char *cli_option_default(const rn_option_info *option) {
    return rn_equal_ignoring_case(option->key, "log") ? "info" : option->fallback;
}

static void print_options(void) {
    cli_print_heading("Options, which are also read from variables such as RUNNEL_THREADS:", false);
    const rn_option_info *option;
    for (size_t i = 0; (option = rn_option_at(i)); i++)
        printf("  %s %s  (default: %s)\n      %s\n", cli_flag_label(option->key).text,
               cli_option_is_boolean(option) ? "[true|false]" : option->values,
               cli_option_default(option), option->summary);
}

void cli_print_overview(const cli_command *const *commands, size_t count) {
    puts("runnel runs tensor graphs on CPUs and GPUs.\n\nUsage: runnel COMMAND [FLAG...]");
    cli_print_heading("Commands:", false);
    cli_grid grid = {.alignment = "ll"};
    for (size_t i = 0; i < count; i++) {
        cli_grid_add(&grid, "%s", cli_usage_label(commands[i]).text);
        cli_grid_add(&grid, "%s", commands[i]->summary);
    }
    cli_grid_flush(&grid);
    cli_print_heading("Example:", false);
    puts("  " CLI_EXAMPLE);
    print_options();
    puts("\nExit status: " CLI_EXIT_STATUSES);
}

void cli_print_help(const cli_command *command) {
    printf("%s.\n\nUsage: runnel %s%s\n", command->summary, cli_usage_label(command).text,
           command->flags || command->takes_options ? " [FLAG...]" : "");
    if (command->flags)
        cli_print_heading("Flags:", false);
    cli_grid grid = {.alignment = "ll"};
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++) {
        cli_grid_add(&grid, "--%s %s", flag->name, flag->value ? flag->value : "");
        cli_grid_add(&grid, "%s", flag->summary);
    }
    cli_grid_flush(&grid);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->takes_options)
        print_options();
}
