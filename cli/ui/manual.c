/* Generates the manual page, in roff, from the definitions of the commands and the options. */
#include <stdio.h>

#include "cli/ui/command.h"

/* Prints `before` as roff and `text` escaped. A blank line in `text` starts a paragraph. */
static void print_line(const char *before, const char *text) {
    fputs(before, stdout);
    for (const char *at = text; *at; at++) {
        bool starts_line = at == text ? !*before : at[-1] == '\n';
        if (starts_line && *at == '\n')
            fputs(".PP", stdout);
        if (starts_line && (*at == '.' || *at == '\''))
            fputs("\\&", stdout);
        if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '-')
            fputs("\\-", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else if (*at == '"')
            fputs("\\(dq", stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void print_item(const char *term, const char *value, const char *meaning) {
    print_line(".TP\n.B ",
               rn_label_printf("%s%s%s", term, value ? " " : "", value ? value : "").text);
    print_line("", meaning);
}

static void print_command(const cli_command *command) {
    print_line(".SS runnel ", cli_usage_label(command).text);
    print_line("", rn_label_printf("%s.", command->summary).text);
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++)
        print_item(cli_flag_label(flag->name).text, flag->value, flag->summary);
    if (command->details)
        print_line(".PP\n\\&", command->details);
}

void cli_print_manual(const cli_command *const *commands, size_t count) {
    printf(".TH RUNNEL 1 \"\" \"runnel %s\" \"User Commands\"\n", rn_version());
    print_line(".SH NAME\nrunnel \\- ", "run tensor graphs on CPUs and GPUs");
    print_line(".SH SYNOPSIS\n.B runnel\n", "COMMAND [FLAG...]");
    print_line(".SH DESCRIPTION\n", "Results go to standard output, and logs to standard error. A "
                                    "flag is written as --key value or --key=value.");
    puts(".SH COMMANDS");
    for (size_t i = 0; i < count; i++)
        print_command(commands[i]);
    print_line(".SH OPTIONS\n", "Every command takes these.");
    const rn_option_info *option;
    for (size_t i = 0; (option = rn_option_at(i)); i++) {
        print_item(cli_flag_label(option->key).text, option->values, option->summary);
        print_line("", rn_label_printf("(default: %s)", cli_option_default(option)).text);
    }
    puts(".SH ENVIRONMENT");
    print_item("RUNNEL_*", NULL, "Each option, such as RUNNEL_THREADS. A flag beats it.");
    print_item("NO_COLOR", NULL, "Turns colour off.");
    print_line(".SH EXIT STATUS\n", CLI_EXIT_STATUSES);
    print_line(".SH EXAMPLES\n", CLI_EXAMPLE);
}
