/* Generates bash completion from the definitions of the commands and the options. */
#include <stdio.h>
#include <string.h>

#include "cli/ui/command.h"

/* If a flag's value is one of a few words, such as "auto|builtin", bash offers those words. */
static void print_choices(const char *name, const char *values) {
    if (!values || !strchr(values, '|') ||
        values[strspn(values, "abcdefghijklmnopqrstuvwxyz0123456789-_|")])
        return;
    printf("    %s) words='", cli_flag_label(name).text);
    for (const char *at = values; *at; at++)
        putchar(*at == '|' ? ' ' : *at);
    puts("' ;;");
}

static void print_command(const cli_command *command) {
    printf("        %s) command=$word flags=\"--help", command->name);
    for (const cli_flag *flag = command->flags; flag && flag->name; flag++)
        printf(" %s", cli_flag_label(flag->name).text);
    printf("%s\" && break ;;\n", command->takes_options ? " $options" : "");
}

void cli_print_completion(const cli_command *const *commands, size_t count) {
    const rn_option_info *option;
    puts("# Completion for bash, from `runnel help --completion`. What has no words completes as a "
         "file.\n"
         "_runnel() {\n"
         "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
         "    local word words='' command='' flags='--help --version'");
    printf("    local commands='");
    for (size_t i = 0; i < count; i++)
        printf("%s%s", i ? " " : "", commands[i]->name);
    printf("'\n    local options='");
    for (size_t i = 0; (option = rn_option_at(i)); i++)
        printf("%s%s", i ? " " : "", cli_flag_label(option->key).text);
    puts("'\n"
         "    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
         "    [[ $current != = ]] || current=''\n"
         "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
         "        case $word in");
    for (size_t i = 0; i < count; i++)
        print_command(commands[i]);
    puts("        esac\n"
         "    done\n"
         "    [[ $command && $command != help ]] || words=$commands\n"
         "    case $previous in");
    for (size_t i = 0; i < count; i++)
        for (const cli_flag *flag = commands[i]->flags; flag && flag->name; flag++)
            print_choices(flag->name, flag->value);
    for (size_t i = 0; (option = rn_option_at(i)); i++)
        if (!cli_option_is_boolean(option))
            print_choices(option->key, option->values);
    puts("    esac\n"
         "    [[ $current != -* ]] || words=$flags\n"
         "    COMPREPLY=()\n"
         "    for word in $words; do [[ $word != \"$current\"* ]] || COMPREPLY+=(\"$word\"); done\n"
         "}\n"
         "complete -o default -F _runnel runnel");
}
